//! Which functions are worth their bytes, the budgets, and the writer's short forms.

use eggress::formats::wasm::{self, Rewrite, WriteOptions};
use eggress::formats::{Format, Written};
use eggress::rules::RuleSet;
use eggress::{Level, Optimizer, Pass};
use libtest_mimic::Trial;
use miniz_oxide::deflate::compress_to_vec;
use wasmparser::{Parser, Payload};

use crate::modules::{GAINS, behaves, improve, run};
use crate::{assemble, optimize, read, trials};

pub fn trials() -> Vec<Trial> {
    trials![&[];
        a_small_gain_is_not_worth_new_code,
        work_that_leaves_a_loop_is,
        a_users_rule_is_always_written,
        the_download_has_a_budget_and_none_for_size,
        max_growth_replaces_the_budgets,
        tests_of_references_are_fused_with_their_branches,
        a_reference_that_passes_is_taken_along_by_its_branch,
        a_reference_that_is_needed_when_it_fails_keeps_its_local,
        values_reach_joins_on_the_stack,
        operands_are_written_in_the_order_in_which_they_are_made,
        a_program_from_text_is_no_larger_for_size_than_unoptimized,
        neighbouring_calls_share_a_try,
        a_call_with_no_handler_parts_two_tries,
        constants_and_allocations_need_no_locals,
        copies_that_came_out_the_same_are_one,
        threads_write_the_same_bytes,
        a_long_caller_inlines_the_calls_that_became_direct,
        a_long_function_folds_what_saturation_showed_to_be_equal,
    ]
}

/// The compressed size of all but the custom sections.
pub fn download(binary: &[u8]) -> usize {
    let mut shipped = Vec::new();
    for payload in Parser::new(0).parse_all(binary).map(Result::unwrap) {
        if let Some((_, range)) = payload.as_section()
            && !matches!(payload, Payload::CustomSection(_))
        {
            shipped.extend(&binary[range.start as usize..range.end as usize]);
        }
    }
    compress_to_vec(&shipped, 9).len()
}

fn write(binary: &[u8], optimizer: Optimizer) -> Written {
    let mut module = read(binary);
    optimizer.threads(1).optimize(&mut module).unwrap();
    wasm::write(&module, Rewrite::Improved).unwrap()
}

/// A function `$f` that has `code` and much else that cannot be improved.
fn padded(code: &str) -> String {
    let stores = (0..40).map(|n| format!("(i32.store offset={n} (local.get 0) (local.get 0))"));
    format!(
        r#"(memory 1) (func $f (export "f") (param i32) {code} {})"#,
        stores.collect::<String>()
    )
}

fn a_small_gain_is_not_worth_new_code() {
    let text = padded("(local.set 0 (i32.add (local.get 0) (i32.const 0)))");
    assert_eq!(improve(&text).0.bytes, assemble(&text));
    assert_eq!(improve(&format!("{GAINS} {text}")).0.kept, 1);
    assert_eq!(optimize(read(&assemble(&text)), Level::O2, Rewrite::All).rewritten, 1);
}

fn work_that_leaves_a_loop_is() {
    let quotient = "(i32.div_u (i32.const 99) (local.get 0))";
    let code =
        format!("(i32.store (local.get 0) {quotient}) loop (br_if 0 (i32.load {quotient})) end");
    let (_, text) = improve(&format!("{GAINS} {}", padded(&code)));
    assert_eq!(text.matches("i32.div_u").count(), 1, "{text}");
}

fn a_users_rule_is_always_written() {
    let original = assemble(&padded("(local.set 0 (i32.popcnt (local.get 0)))"));
    let mut rules = RuleSet::shipped();
    rules.add_text("mine.rules", "rule mine: (popcnt ?x) => (clz (ctz ?x))").unwrap();
    let text = wasm::print(&write(&original, Optimizer::new().rules(rules)).bytes).unwrap();
    assert!(text.contains("i32.clz") && !text.contains("popcnt"), "{text}");
}

/// Each function sheds a box by a copy of its own exported callee, which is full of random numbers.
/// Only `$f` does so in a loop.
fn costly() -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(1);
    let pair = |n: usize| {
        let mix = |_| format!("i32.const {} i32.xor i32.const 3 i32.rotl ", random.i32(..));
        let mixing: String = (0..12).map(mix).collect();
        let call = format!("(local.set 1 (call $callee{n} (struct.new $box (local.get 0))))");
        let caller = match n {
            10 => format!(
                r#"$f (export "f") (param i32) (result i32) (local i32) loop {call}
                   (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1)))) end"#
            ),
            _ => format!(r#"(export "{n}") (param i32) (result i32) (local i32) {call}"#),
        };
        let callee = format!(
            r#"(func $callee{n} (export "c{n}") (param (ref $box)) (result i32)
                 (struct.get $box 0 (local.get 0)) {mixing})"#
        );
        (format!("(func {caller} local.get 1)"), callee)
    };
    let (callers, callees): (String, String) = (0..100).map(pair).unzip();
    // The callees are too far from their callers for a compressor to see the repeats.
    let gap =
        format!(r#"(func (export "gap") {})"#, "(drop (memory.grow (i32.const 0)))".repeat(8000));
    let dead = "(local.set 0 (i32.mul (i32.add (local.get 0) (i32.const 0)) (i32.const 1)))";
    let slack: String =
        (0..60).map(|_| format!("{dead} (drop (i64.const {}))", random.i64(..))).collect();
    assemble(&format!(
        r#"(type $box (struct (field i32))) (memory 1) {callees} {gap} {callers}
           (func (export "slack") (param i32) {slack})"#
    ))
}

fn boxes(written: &Written) -> usize {
    wasm::print(&written.bytes).unwrap().matches("struct.new").count()
}

fn the_download_has_a_budget_and_none_for_size() {
    let original = costly();
    let all = optimize(read(&original), Level::O2, Rewrite::All);
    let [usual, small] =
        [Level::O2, Level::Os].map(|it| write(&original, Optimizer::new().level(it)));
    assert!(download(&all.bytes) > download(&original) + 1200);
    assert!(download(&usual.bytes) <= download(&original) + 650);
    assert!(download(&small.bytes) <= download(&original));
    assert!(boxes(&usual) < boxes(&small) && boxes(&small) < 100);
    for written in [usual, small] {
        assert_eq!(run(&written.bytes, 5), (run(&original, 5).0, 0));
    }
}

fn max_growth_replaces_the_budgets() {
    let original = costly();
    let [tight, loose] =
        [0, 100].map(|percent| write(&original, Optimizer::new().max_growth(percent)));
    assert!(tight.bytes.len() <= original.len() && (1..100).contains(&boxes(&tight)));
    assert_eq!(boxes(&loose), 0);
}

/// `$fill` puts a box in `$g` for 1, one in `$b` for 2, and another object in `$g` for 3.
const OBJECTS: &str = r#"(type $box (struct (field i32))) (type $other (struct (field i64)))
    (global $g (export "g") (mut anyref) (ref.null none))
    (global $b (export "b") (mut (ref null $box)) (ref.null none))
    (func $fill (export "fill") (param i32)
      (global.set $g (ref.null none)) (global.set $b (ref.null none))
      (if (i32.eq (local.get 0) (i32.const 1)) (then (global.set $g (struct.new $box (i32.const 10)))))
      (if (i32.eq (local.get 0) (i32.const 2)) (then (global.set $b (struct.new $box (i32.const 20)))))
      (if (i32.eq (local.get 0) (i32.const 3)) (then (global.set $g (struct.new $other (i64.const 1))))))"#;

fn with_objects(function: &str, cases: &[(i32, i32)]) -> String {
    let text = behaves(&format!("{OBJECTS} {function}"), cases);
    text.split_once("(func $f (").unwrap().1.to_owned()
}

fn tests_of_references_are_fused_with_their_branches() {
    let text = with_objects(
        r#"(func $f (export "f") (param i32) (result i32) (local $p (ref $box))
             (call $fill (local.get 0))
             (block $null
               (local.set $p (br_on_null $null (global.get $b)))
               (local.set 0 (i32.add (struct.get $box 0 (local.get $p)) (local.get 0)))
               (global.set $b (local.get $p)))
             (drop (block $no (result anyref)
               (return (struct.get $box 0 (br_on_cast_fail $no anyref (ref $box) (global.get $g))))))
             (if (local.get 0) (then (call $fill (i32.const 0))))
             (local.get 0))"#,
        &[(0, 0), (1, 10), (2, 22), (3, 3)],
    );
    assert!(text.contains("br_on_null") && text.contains("br_on_cast_fail"), "{text}");
    assert!(!text.contains("ref.as_non_null") && !text.contains("ref.cast"), "{text}");
}

/// `$f` with `code` after a call of `$fill`.
fn filled(code: &str) -> String {
    format!(
        r#"(func $f (export "f") (param i32) (result i32) (local $p (ref null $box))
             (call $fill (local.get 0)) {code})"#
    )
}

fn a_reference_that_passes_is_taken_along_by_its_branch() {
    let non_null = "(br_on_non_null 0 (global.get $b))";
    let cast = "(drop (br_on_cast 0 anyref (ref $box) (global.get $g)))";
    let other = "(global.set $b (local.tee $p (struct.new $box (i32.const 7))))
        (call $fill (i32.const 0)) (ref.as_non_null (local.get $p))";
    for (name, branch, boxed) in
        [("br_on_non_null", non_null, (2, 20)), ("br_on_cast ", cast, (1, 10))]
    {
        for otherwise in [other, "(return (i32.const 7))"] {
            let code = format!(
                "(global.set $g (local.tee $p (block (result (ref $box)) {branch} {otherwise})))
                 (struct.get $box 0 (local.get $p))"
            );
            let text = with_objects(&filled(&code), &[(0, 7), boxed, (3, 7)]);
            assert!(text.contains(name), "{text}");
            for needless in ["ref.is_null", "ref.test", "ref.cast", "ref.as_non_null"] {
                assert!(!text.contains(needless), "{text}");
            }
        }
    }
}

fn a_reference_that_is_needed_when_it_fails_keeps_its_local() {
    let code = "(local.set $p (global.get $b))
        (if (ref.is_null (local.get $p))
          (then (call $fill (i32.const 2)) (return (ref.eq (local.get $p) (global.get $b)))))
        (struct.get $box 0 (local.get $p))";
    with_objects(&filled(code), &[(0, 0), (2, 20)]);
    let code = "(loop $again
          (if (ref.is_null (local.get $p)) (then) (else (return (struct.get $box 0 (local.get $p)))))
          (local.set $p (global.get $b))
          (if (ref.is_null (local.get $p)) (then (return (i32.const 7))))
          (global.set $g (ref.as_non_null (local.get $p)))
          (br $again))
        unreachable";
    with_objects(&filled(code), &[(0, 7), (2, 20)]);
}

fn values_reach_joins_on_the_stack() {
    let function = |code: &str| {
        format!(
            r#"(global $g (export "g") (mut i32) (i32.const 0))
                   (func $f (export "f") (param i32) (result i32) (local i32) {code})"#
        )
    };
    let text = behaves(
        &function(
            "(local.set 1 (i32.const 5))
             (if (local.get 0) (then (local.set 1 (i32.div_u (i32.const 8) (local.get 0)))
                                     (global.set $g (local.get 0))))
             (i32.div_u (local.get 1) (i32.add (local.get 0) (i32.const 1)))",
        ),
        &[(0, 5), (2, 1)],
    );
    assert!(text.contains("if (result i32)") && !text.contains("local.set"), "{text}");
    // Here the other arm reads the constant too.
    let code = "(local.set 1 (i32.const 5))
        (if (local.get 0) (then (local.set 1 (i32.div_u (local.get 1) (local.get 0))))) (local.get 1)";
    behaves(&function(code), &[(0, 5), (2, 2)]);
}

fn operands_are_written_in_the_order_in_which_they_are_made() {
    let text = behaves(
        r#"(func $f (export "f") (param i32) (result i32)
             (i32.gt_s (i32.div_s (i32.const 6) (local.get 0)) (i32.rem_s (i32.const 7) (local.get 0))))"#,
        &[(2, 1), (4, 0), (-2, 0)],
    );
    assert!(text.contains("i32.gt_s") && !text.contains("(local "), "{text}");
}

fn a_program_from_text_is_no_larger_for_size_than_unoptimized() {
    let size = |text: &str, level: Level| {
        download(&optimize(crate::backend::parse(text), level, Rewrite::Improved).bytes)
    };
    for text in [
        include_str!("../../examples/programs/fibonacci.eir"),
        include_str!("../../benches/programs/parser.eir"),
    ] {
        assert!(size(text, Level::Os) <= size(text, Level::O0));
    }
    // Wasm has no generators, so the least that can be done is to lower them.
    let text = include_str!("../../examples/programs/range_sum.eir");
    let mut lowered = crate::backend::parse(text);
    Format::Wasm.prepare(&mut lowered);
    Optimizer::new().passes([Pass::Phis, Pass::Spill]).optimize(&mut lowered).unwrap();
    assert!(size(text, Level::Os) < download(&Format::Wasm.write(&lowered).unwrap()));
}

fn tries(code: &str) -> usize {
    let text = format!(r#"(import "m" "f" (func $risky)) (tag $e) (func (export "f") {code})"#);
    let written = optimize(read(&assemble(&text)), Level::O2, Rewrite::All);
    wasm::print(&written.bytes).unwrap().lines().filter(|it| it.trim().starts_with("try")).count()
}

fn neighbouring_calls_share_a_try() {
    let calls = "call $risky ".repeat(5);
    assert_eq!(tries(&format!("try {calls} catch $e unreachable end")), 1);
    assert_eq!(
        tries(&format!("block try_table (catch $e 0) {calls} end return end unreachable")),
        1
    );
}

fn a_call_with_no_handler_parts_two_tries() {
    let guarded = "try_table (catch $e 0) call $risky end";
    assert_eq!(tries(&format!("block {guarded} call $risky {guarded} return end unreachable")), 2);
}

fn constants_and_allocations_need_no_locals() {
    let original = assemble(
        r#"(type $pair (struct (field anyref) (field anyref)))
           (func (export "f") (result anyref)
             (struct.new $pair (struct.new $pair (ref.i31 (i32.const 7)) (ref.i31 (i32.const 7)))
                               (struct.new $pair (ref.i31 (i32.const 7)) (ref.null none))))"#,
    );
    let text = wasm::print(&optimize(read(&original), Level::O2, Rewrite::All).bytes).unwrap();
    assert!(!text.contains("(local ") && text.matches("ref.i31").count() == 3, "{text}");
}

/// The callee reads only what the two types have in common.
fn copies_that_came_out_the_same_are_one() {
    let original = assemble(
        r#"(type $base (sub (struct (field i32)))) (type $leaf (sub final $base (struct (field i32))))
           (func $get (param (ref $base)) (result i32) (i32.div_u (i32.const 60) (struct.get $base 0 (local.get 0))))
           (func $f (export "f") (param i32) (result i32)
             (i32.add (call $get (struct.new $base (local.get 0))) (call $get (struct.new $leaf (i32.const 2)))))"#,
    );
    let written = write(&original, Optimizer::new().no_inline("*"));
    assert_eq!(run(&written.bytes, 3), (run(&original, 3).0, 0));
    assert_eq!(written.symbol_map, "0:get.base\n1:f\n");
}

fn threads_write_the_same_bytes() {
    // The payload of each handler needs a block type, and those are added in order.
    let handler = |n: usize| {
        let (types, zeros) = ("i64 ".repeat(n), "i64.const 0 ".repeat(n));
        let sum = "i64.add ".repeat(n - 1);
        format!(
            r#"(tag $e{n} (param {types})) (func $throw{n} (export "t{n}") {zeros} throw $e{n})
               (func (export "k{n}") (result i64)
                 block (result {types}) try_table (catch $e{n} 0) call $throw{n} end {zeros} end {sum})"#
        )
    };
    let handlers = assemble(&(2..9).map(handler).collect::<String>());
    for (binary, rewrite) in [(costly(), Rewrite::Improved), (handlers, Rewrite::All)] {
        let mut module = read(&binary);
        Optimizer::new().no_inline("throw*").optimize(&mut module).unwrap();
        let [one, three] = [1, 3].map(|threads| {
            let options = WriteOptions::new().rewrite(rewrite).threads(threads);
            wasm::write_with(&module, &options).unwrap()
        });
        assert!(one.rewritten > 0);
        assert_eq!((one.bytes, one.kept), (three.bytes, three.kept));
    }
}

/// So many stores that stay.
fn stores(count: usize) -> String {
    (0..count)
        .map(|n| format!("(i32.store offset={} (i32.const 0) (local.get 0))", 4 * n))
        .collect()
}

fn a_long_caller_inlines_the_calls_that_became_direct() {
    let step = |n: usize| {
        format!(
            "(func $step{n} (type $step) (local (ref null $list))
               (struct.new $box (i32.add (struct.get $box 0 (local.get 0)) (i32.const {n})))
               (ref.as_non_null (local.tee 2 (struct.get $list 1 (local.get 1))))
               (call_ref $step (struct.get $list 0 (local.get 2))))"
        )
    };
    let link = |rest: String, n| format!("(struct.new $list (ref.func $step{n}) {rest})");
    let list = (0..4).rev().fold("(ref.null $list)".to_owned(), link);
    // With so many others, one function that changes is no reason for another round.
    let others: String = (0..300).map(|n| format!(r#"(func (export "{n}"))"#)).collect();
    let text = format!(
        r#"(memory 1) (type $box (struct (field (mut i32))))
           (rec (type $step (func (param (ref $box) (ref $list)) (result i32)))
                (type $list (struct (field (ref $step)) (field (ref null $list)))))
           (elem declare func $step0 $step1 $step2 $step3) {steps} {others}
           (func $step3 (type $step) (struct.get $box 0 (local.get 0)))
           (func $f (export "f") (param i32) (result i32) {stores}
             (call $step0 (struct.new $box (local.get 0)) {list}))"#,
        steps = (0..3).map(step).collect::<String>(),
        stores = stores(1100),
    );
    let printed = improve(&text).1;
    let caller = &printed[printed.find("(func $f ").unwrap()..];
    let caller = caller.split("(func ").nth(1).unwrap();
    assert!(!caller.contains("struct.new") && !caller.contains("call"), "{caller}");
}

fn a_long_function_folds_what_saturation_showed_to_be_equal() {
    let text = format!(
        r#"(memory 1) (func $f (export "f") (param i32 i32 i32) (local i32 i32) {}
             (local.set 3 (i32.add (i32.mul (local.get 0) (local.get 1)) (i32.mul (local.get 0) (local.get 2))))
             (local.set 4 (i32.mul (local.get 0) (i32.add (local.get 1) (local.get 2))))
             (if (local.get 1) (then (i32.store (local.get 3) (local.get 4))))
             (if (i32.ne (local.get 3) (local.get 4)) (then unreachable)))"#,
        stores(300)
    );
    let written = optimize(read(&assemble(&text)), Level::O2, Rewrite::All);
    assert!(!wasm::print(&written.bytes).unwrap().contains("unreachable"));
}
