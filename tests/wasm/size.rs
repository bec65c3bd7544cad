//! Which functions are worth their bytes, the budgets, and the writer's short forms.

use eggress::formats::Written;
use eggress::formats::wasm::{self, Rewrite};
use eggress::rules::RuleSet;
use eggress::{Level, Optimizer};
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
        neighbouring_calls_share_a_try,
        a_call_with_no_handler_parts_two_tries,
        constants_and_allocations_need_no_locals,
        copies_that_came_out_the_same_are_one,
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

fn tests_of_references_are_fused_with_their_branches() {
    let text = behaves(
        r#"(type $box (struct (field i32))) (type $other (struct (field i64)))
           (global $g (export "g") (mut anyref) (ref.null none))
           (global $b (export "b") (mut (ref null $box)) (ref.null none))
           (func $fill (export "fill") (param i32)
             (global.set $g (ref.null none)) (global.set $b (ref.null none))
             (if (i32.eq (local.get 0) (i32.const 1)) (then (global.set $g (struct.new $box (i32.const 10)))))
             (if (i32.eq (local.get 0) (i32.const 2)) (then (global.set $b (struct.new $box (i32.const 20)))))
             (if (i32.eq (local.get 0) (i32.const 3)) (then (global.set $g (struct.new $other (i64.const 1))))))
           (func $f (export "f") (param i32) (result i32) (local $p (ref $box))
             (call $fill (local.get 0))
             (block $null
               (local.set $p (br_on_null $null (global.get $b)))
               (local.set 0 (i32.add (struct.get $box 0 (local.get $p)) (local.get 0)))
               (global.set $b (local.get $p)))
             (drop (block $no (result anyref)
               (return (struct.get $box 0 (br_on_cast_fail $no anyref (ref $box) (global.get $g))))))
             (local.get 0))"#,
        &[(0, 0), (1, 10), (2, 22), (3, 3)],
    );
    assert!(text.contains("br_on_null") && text.contains("br_on_cast_fail"), "{text}");
    assert!(!text.contains("ref.as_non_null") && !text.contains("ref.cast"), "{text}");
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
