//! Counting modules count what ran, and the optimizer acts on that.

use eggress::Level;
use eggress::formats::wasm::{self, Rewrite};
use eggress::profile::{Callee, Profile};
use libtest_mimic::Trial;
use serde_json::{Value, json};

use crate::engine::{observe, take_profile};
use crate::{NODE, assemble, optimize, optimize_with, read, trials};

pub fn trials() -> Vec<Trial> {
    let mut all = trials![&[]; a_counting_module_is_not_counted_again];
    all.extend(trials![&[NODE];
        every_kind_of_count_is_exact,
        a_common_target_is_found_however_late_it_comes,
        a_dominant_target_gets_a_guard_and_the_others_still_work,
        only_the_hot_part_of_a_callee_is_inlined,
        cold_functions_keep_their_code,
        biased_branches_get_hints,
    ]);
    all
}

fn calls(arguments: &[u32]) -> Vec<Value> {
    let call =
        |n: &u32| json!({ "name": "run", "args": [{ "type": "i32", "bits": n.to_string() }] });
    arguments.iter().map(call).collect()
}

/// What `run` gives for each of the `arguments`, and the profile of those calls.
fn count(binary: &[u8], arguments: &[u32]) -> (Vec<String>, Profile) {
    let (counting, calls) = (wasm::instrument(binary).unwrap(), calls(arguments));
    let mut seen = observe([(&counting[..], &calls[..]), (binary, &calls)]);
    let profile = take_profile(&mut seen[0]);
    assert_eq!(seen[0], seen[1]);
    (seen.remove(0), profile)
}

fn trained(binary: &[u8], arguments: &[u32]) -> Vec<u8> {
    optimize_with(binary, count(binary, arguments).1, Rewrite::Improved)
}

/// The allocations of `input` and of `output`, which must give the same.
fn allocations(input: &[u8], output: &[u8], argument: u32) -> [u64; 2] {
    let [before, after] = [input, output].map(|binary| count(binary, &[argument]));
    assert_eq!(before.0, after.0, "on {argument}");
    [before.1.total_allocations(), after.1.total_allocations()]
}

fn a_counting_module_is_not_counted_again() {
    let counting = wasm::instrument(&assemble("(module)")).unwrap();
    assert!(wasm::instrument(&counting).unwrap_err().to_string().contains("this is one already"));
}

fn every_kind_of_count_is_exact() {
    let binary = assemble(
        r#"(type $f (func)) (type $box (struct)) (tag $oops)
        (table 2 funcref) (elem (i32.const 0) $quiet $loud)
        (func $quiet (type $f))
        (func $loud (type $f) (throw $oops))
        (func (export "run") (param $n i32)
          (loop $again
            (if (i32.eqz (i32.rem_u (local.get $n) (i32.const 4))) (then (drop (struct.new $box))))
            (block $b (block $a (br_table $a $b $a (local.get $n))))
            (block $caught (try_table (catch_all $caught)
              (call_indirect (type $f) (i32.gt_u (local.get $n) (i32.const 7)))))
            (call_ref $f (ref.func $quiet))
            (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1))))))"#,
    );
    let (_, profile) = count(&binary, &[10]);
    let values =
        |counts: &std::collections::BTreeMap<_, u64>| Vec::from_iter(counts.values().copied());
    assert_eq!(values(&profile.entries), [17, 3, 1]);
    assert_eq!((values(&profile.allocations), values(&profile.calls)), (vec![2], vec![10, 10]));
    let edges: Vec<&[u64]> = profile.edges.values().map(Vec::as_slice).collect();
    assert_eq!(edges, [&[2, 8][..], &[0, 1, 9], &[7, 3], &[9, 1]]);
    let targets: Vec<_> = profile.calls.keys().map(|&pos| profile.commonest_targets(pos)).collect();
    let by_index = vec![(Callee::TableEntry(0), 7), (Callee::TableEntry(1), 3)];
    assert_eq!(targets, [by_index, vec![(Callee::Function(0), 10)]]);
    assert_eq!(profile.program, read(&binary).fingerprint());
}

/// `run` passes a new box to one of eight methods a hundred times. The last keeps it.
fn methods() -> Vec<u8> {
    let method = |n: u32| {
        format!(
            "(func $m{n} (type $method) (i32.mul (struct.get $box 0 (local.get 0)) (i32.const {})))",
            2 * n + 3
        )
    };
    assemble(&format!(
        r#"(type $box (struct (field i32))) (type $method (func (param (ref $box)) (result i32)))
        (global $kept (export "kept") (mut anyref) (ref.null any))
        (table 9 funcref) (elem (i32.const 0) $m0 $m1 $m2 $m3 $m4 $m5 $m6 $keep)
        {}
        (func $keep (type $method) (global.set $kept (local.get 0)) (i32.const 1))
        (func (export "run") (param $which i32) (result i32) (local $i i32) (local $sum i32)
          (loop $again
            (call_indirect (type $method) (struct.new $box (local.get $i)) (local.get $which))
            (local.set $sum (i32.add (local.get $sum)))
            (br_if $again (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const 100))))
          (local.get $sum))"#,
        (0..7).map(method).collect::<String>()
    ))
}

fn a_common_target_is_found_however_late_it_comes() {
    let (_, profile) = count(&methods(), &[0, 1, 2, 3, 4, 5, 5, 5, 5, 5, 5, 5, 5]);
    let (callee, runs) = profile.commonest_targets(*profile.targets.keys().next().unwrap())[0];
    assert!(callee == Callee::TableEntry(5) && (700..=800).contains(&runs), "{profile:?}");
}

fn a_dominant_target_gets_a_guard_and_the_others_still_work() {
    let input = methods();
    let blind = optimize(read(&input), Level::O2, Rewrite::Improved).bytes;
    assert_eq!(allocations(&input, &blind, 2), [100, 100]);
    let output = trained(&input, &[2, 2, 2, 5, 5, 1]);
    // Entry 8 is null, and 9 is past the table.
    for (which, expected) in
        [(2, [100, 0]), (5, [100, 0]), (1, [100, 100]), (7, [100, 100]), (8, [1, 1]), (9, [1, 1])]
    {
        assert_eq!(allocations(&input, &output, which), expected, "{which}");
    }
}

fn only_the_hot_part_of_a_callee_is_inlined() {
    let noise =
        "(global.set $log (i32.rotl (i32.mul (global.get $log) (global.get $log)) (local.get 1)))";
    let input = assemble(&format!(
        r#"(type $box (struct (field (mut i32))))
        (global $kept (export "kept") (mut (ref null $box)) (ref.null $box))
        (global $log (export "log") (mut i32) (i32.const 3))
        (func $use (export "use") (param (ref $box) i32)
          (if (i32.lt_u (struct.get $box 0 (local.get 0)) (local.get 1))
            (then (global.set $kept (local.get 0)) {})
            (else (struct.set $box 0 (local.get 0) (i32.const 7)))))
        (func (export "run") (param $few i32) (result i32) (local $i i32) (local $sum i32) (local $b (ref $box))
          (loop $again
            (call $use (local.tee $b (struct.new $box (local.get $i))) (local.get $few))
            (local.set $sum (i32.add (local.get $sum) (struct.get $box 0 (local.get $b))))
            (br_if $again (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const 100))))
          (local.get $sum))"#,
        noise.repeat(100)
    ));
    let output = trained(&input, &[0, 1]);
    for few in [0, 3, 100] {
        assert_eq!(allocations(&input, &output, few), [100, few.into()]);
    }
}

fn cold_functions_keep_their_code() {
    let input = assemble(
        r#"(type $box (struct (field i32)))
        (func (export "run") (param i32) (result i32) (struct.get $box 0 (struct.new $box (local.get 0))))
        (func (export "idle") (param i32) (result i32) (struct.get $box 0 (struct.new $box (local.get 0))))"#,
    );
    let text = wasm::print(&trained(&input, &[1])).unwrap();
    assert_eq!(text.matches("struct.new").count(), 1, "{text}");
    assert_eq!(allocations(&input, &trained(&input, &[1]), 5), [1, 0]);
}

fn biased_branches_get_hints() {
    let text = r#"(global $seen (export "seen") (mut i32) (i32.const 0))
        (func (export "run") (param $n i32)
          (loop $again
            (if (i32.eq (local.get $n) (i32.const 50)) (then (global.set $seen (i32.const 1))))
            (if (i32.and (local.get $n) (i32.const 1)) (then (global.set $seen (local.get $n))))
            (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1))))))"#;
    // Hints are all that changes here, and no budget can take them back.
    let padding =
        format!(r#"(data "{}")"#, Vec::from_iter((0..9000).map(|it| it.to_string())).concat());
    let input = assemble(&format!("{text} {padding}"));
    let text = wasm::print(&trained(&input, &[100])).unwrap();
    let lines: Vec<&str> = text.lines().map(str::trim).collect();
    let hinted = lines.windows(2).filter_map(|pair| {
        Some((pair[0].strip_prefix("(@metadata.code.branch_hint ")?, pair[1].split(' ').next()?))
    });
    assert_eq!(Vec::from_iter(hinted), [(r#""\00")"#, "if"), (r#""\01")"#, "br_if")], "{text}");
}
