//! Small modules, checked by their text and by the interpreter. They need no engine.

use eggress::Level;
use eggress::formats::wasm::{self, Rewrite};
use eggress::formats::{Format, Written};
use eggress::interp::{Interpreter, Outcome};
use eggress::ir::Const;
use libtest_mimic::Trial;

use crate::{assemble, optimize, read, trials};

pub fn trials() -> Vec<Trial> {
    trials![&[];
        an_invalid_module_is_refused_with_offset_and_cause,
        a_cut_or_damaged_module_never_panics,
        bad_text_is_refused_with_line_and_column,
        a_module_that_gains_nothing_is_unchanged,
        a_function_that_gains_nothing_keeps_its_bytes,
        a_function_that_cannot_be_written_is_copied_and_reported,
        the_caller_of_a_copy_that_cannot_be_written_keeps_its_code,
        growth_is_limited_and_the_least_gain_goes_first,
        names_follow_renumbered_functions,
        expressions_need_no_locals,
        a_local_assigned_while_on_the_stack_keeps_its_old_value,
        a_reference_assigned_in_both_arms_is_valid,
        method_tables_fold,
        an_object_inside_a_global_is_found_again,
        array_copy_changes_what_a_load_sees,
        a_length_keeps_the_cast_that_gave_an_array,
        imported_globals_may_be_one,
        handlers_keep_their_form,
        a_tail_call_by_reference_stays_one,
        multiple_results_can_be_turned_off,
        deep_nesting_is_ordinary_input,
    ]
}

/// A function that gains something, to make the writer assemble a new module.
pub const GAINS: &str = r#"(type $box (struct (field i32)))
    (func $gains (export "gains") (param $x i32) (result i32)
      (struct.get $box 0 (struct.new $box (local.get $x))))"#;

pub fn improve(text: &str) -> (Written, String) {
    let written = optimize(read(&assemble(text)), Level::O2, Rewrite::Improved);
    let text = wasm::print(&written.bytes).unwrap();
    (written, text)
}

/// What `$f` gives on `x`, and how much it allocates.
pub fn run(binary: &[u8], x: i32) -> (Outcome, u64) {
    let module = read(binary);
    let run = Interpreter::new(&module).run(module.func_named("f").unwrap(), &[Const::I32(x)]);
    (run.observation().outcome, run.counts.allocs)
}

/// Checks that `$f` gives these results, as read and when rewritten, and gives the optimized text.
pub fn behaves(text: &str, cases: &[(i32, i32)]) -> String {
    let original = assemble(text);
    let rewrite = |level| optimize(read(&original), level, Rewrite::All).bytes;
    let binaries = [original.clone(), rewrite(Level::O0), rewrite(Level::O2)];
    for (binary, &(x, result)) in
        binaries.iter().flat_map(|it| cases.iter().map(move |case| (it, case)))
    {
        assert_eq!(run(binary, x).0, Outcome::Returned(vec![result.to_string()]), "on {x}");
    }
    wasm::print(&binaries[2]).unwrap()
}

fn an_invalid_module_is_refused_with_offset_and_cause() {
    let binary = assemble("(func $bad (result i32) i64.const 1)");
    let refused = wasm::read(&binary).unwrap_err();
    let fault = &refused.faults()[0];
    assert!(fault.message.contains("`bad`") && fault.message.contains("type mismatch"), "{fault}");
    assert_eq!(binary[fault.pos.column as usize], 0x0b, "the offset is that of the `end`");
    assert!(wasm::read(b"(module)").unwrap_err().to_string().contains(".wat"));
    assert!(wasm::read(b"\0asm\x0d\0\x01\0").unwrap_err().to_string().contains("component"));
}

fn a_cut_or_damaged_module_never_panics() {
    let binary = assemble(GAINS);
    let mut refused = 0;
    for at in 0..binary.len() {
        let mut damaged = binary.clone();
        damaged[at] ^= 0x41;
        for input in [&binary[..at], &damaged] {
            match wasm::read(input) {
                Ok(module) => _ = optimize(module, Level::O1, Rewrite::All),
                Err(_) => refused += 1,
            }
        }
    }
    assert!(refused > binary.len());
}

fn bad_text_is_refused_with_line_and_column() {
    let refused = Format::Wat.read("\u{feff}(module\r\n  (; é ;) (func i32.nope))".as_bytes());
    assert_eq!(refused.unwrap_err().faults()[0].pos.to_string(), "2:17");
}

fn a_module_that_gains_nothing_is_unchanged() {
    let text = r#"(@custom ".debug_line" "x") (func (export "f") (param i32) (result i32) nop local.get 0)"#;
    let (written, _) = improve(text);
    assert_eq!((written.bytes, written.kept, written.warnings), (assemble(text), 1, vec![]));
}

fn a_function_that_gains_nothing_keeps_its_bytes() {
    let (written, text) =
        improve(&format!(r#"{GAINS} (func (export "idle") (local f64) nop nop)"#));
    assert_eq!((written.rewritten, written.kept), (1, 1));
    assert!(text.matches("nop").count() == 2 && !text.contains("struct.new"), "{text}");
}

/// A `rethrow` cannot share a function with a clause that takes an `exnref`.
const BOTH_FORMS: &str = "try call $callee catch_all rethrow 0 end
    block (result exnref) try_table (catch_all_ref 0) call $callee end return end throw_ref";

fn a_function_that_cannot_be_written_is_copied_and_reported() {
    let (written, text) = improve(&format!(
        r#"(import "m" "f" (func $callee)) (func $unused) {GAINS}
           (func $again (export "again") (drop (struct.new $box (i32.const 1))) {BOTH_FORMS})"#
    ));
    let [copied] = &written.copied[..] else { panic!("{:?}", written.copied) };
    assert!(copied.function == "again" && copied.reason.contains("`rethrow`"), "{copied:?}");
    assert!(text.contains("call $callee") && !text.contains("$unused"), "{text}");
}

fn the_caller_of_a_copy_that_cannot_be_written_keeps_its_code() {
    let mut module = read(&assemble(&format!(
        r#"(import "m" "f" (func $callee)) {GAINS} (global $g (export "g") (mut i32) (i32.const 0))
           (func $both (param (ref $box)) (global.set $g (struct.get $box 0 (local.get 0))) {BOTH_FORMS})
           (func $caller (export "caller") (call $both (struct.new $box (i32.const 1))))"#
    )));
    module.funcs.values_mut().for_each(|function| function.noinline = true);
    let written = optimize(module, Level::O2, Rewrite::Improved);
    let [copied] = &written.copied[..] else { panic!("{:?}", written.copied) };
    assert!(copied.function == "caller" && copied.reason.contains("needs `both."), "{copied:?}");
    assert!(!wasm::print(&written.bytes).unwrap().contains("both."));
}

fn growth_is_limited_and_the_least_gain_goes_first() {
    // Each caller sheds its box by inlining a callee of few operations and many bytes.
    let sum = "f64.const 1.5 f64.mul f64.const 0.1 f64.add ".repeat(10);
    let call = "(global.set $g (call $long (struct.new $real (global.get $g))))";
    let callers = (0..400).map(|n| match n {
        200 => {
            format!(r#"(func $hot (export "hot") loop {call} (br_if 0 (global.get $again)) end)"#)
        }
        _ => format!(r#"(func (export "{n}") {call})"#),
    });
    let original = assemble(&format!(
        r#"(type $real (struct (field f64))) (global $g (mut f64) (f64.const 0))
           (global $again (export "again") (mut i32) (i32.const 0))
           (func $long (param (ref $real)) (result f64) (struct.get $real 0 (local.get 0)) {sum})
           {} (data "{}")"#,
        callers.collect::<String>(),
        "x".repeat(100_000),
    ));
    let write = |rewrite| {
        let mut module = read(&original);
        module.target.growth_percent = 1000;
        optimize(module, Level::O1, rewrite)
    };
    let percent = |written: &Written| written.bytes.len() as f64 / original.len() as f64 * 100.0;
    let (unlimited, limited) = (write(Rewrite::All), write(Rewrite::Improved));
    assert!(percent(&unlimited) > 150.0, "{}", percent(&unlimited));
    assert!((108.5..109.5).contains(&percent(&limited)), "{}", percent(&limited));
    let text = wasm::print(&limited.bytes).unwrap();
    let hot = text.split("(func $hot (").nth(1).unwrap().split("(func ").next().unwrap();
    assert!(limited.kept > 300 && !hot.contains("struct.new"), "{hot}");
}

fn names_follow_renumbered_functions() {
    let (_, text) = improve(&format!(
        r#"(import "a" "b" (func $outside)) (func $unused (local $gone i32)) {GAINS}
           (table 1 funcref) (elem (i32.const 0) $listed) (start $first)
           (func $listed (local $kept i32) (block $label call $outside)) (func $first call $outside)"#
    ));
    for part in [
        "(func $gains (;1;)",
        "(param $x i32)",
        "func $listed)",
        "(start $first)",
        "$kept",
        "$label",
    ] {
        assert!(text.contains(part), "{part} in {text}");
    }
    assert!(!text.contains("$gone"), "{text}");
}

fn expressions_need_no_locals() {
    let text = behaves(
        r#"(global $g (mut i32) (i32.const 5))
           (func $f (export "f") (param i32) (result i32) (local i32 i32)
             (global.set $g (i32.const 5))
             (local.set 1 (i32.mul (local.get 0) (global.get $g)))
             (global.set $g (i32.const 1))
             (local.set 2 (i32.div_u (i32.const 100) (local.get 0)))
             (i32.sub (local.get 1) (local.get 2)))"#,
        &[(2, -40)],
    );
    assert!(!text.contains("(local "), "{text}");
}

fn a_local_assigned_while_on_the_stack_keeps_its_old_value() {
    behaves(
        r#"(func $f (export "f") (param i32) (result i32)
             local.get 0
             (if (i32.gt_s (local.get 0) (i32.const 3)) (then (local.set 0 (i32.const 100))))
             local.get 0
             (local.tee 0 (i32.const 1000))
             i32.add i32.sub)"#,
        &[(1, -1000), (7, -1093)],
    );
}

fn a_reference_assigned_in_both_arms_is_valid() {
    behaves(
        r#"(type $box (struct (field (mut i32))))
           (global $a (export "a") (mut (ref $box)) (struct.new $box (i32.const 1)))
           (func $f (export "f") (param i32) (result i32) (local $p (ref $box)) (local $q (ref $box))
             (local.set $p (struct.new $box (i32.const 2)))
             (local.set $q (struct.new $box (i32.const 3)))
             (global.set $a (local.get $p))
             (global.set $a (local.get $q))
             (if (local.get 0) (then local.get $p local.get $q local.set $p local.set $q))
             (global.set $a (local.get $p))
             (i32.sub (struct.get $box 0 (local.get $p)) (struct.get $box 0 (local.get $q))))"#,
        &[(0, -1), (1, 1)],
    );
}

const CLASSES: &str = r#"
    (rec (type $method (func (param (ref $object)) (result i32)))
         (type $table (struct (field (ref $method))))
         (type $object (struct (field (ref $table)) (field i32))))
    (type $class (struct (field (ref any))))
    (func $get (type $method) (struct.get $object 1 (local.get 0)))
    (global $class (ref $class) (struct.new $class (struct.new $table (ref.func $get))))"#;

fn method_tables_fold() {
    let text = behaves(
        &format!(
            r#"{CLASSES} (func $f (export "f") (param i32) (result i32) (local $o (ref $object))
                 (local.set $o (struct.new $object
                   (ref.cast (ref $table) (struct.get $class 0 (global.get $class))) (local.get 0)))
                 (call_ref $method (local.get $o) (struct.get $table 0 (struct.get $object 0 (local.get $o)))))"#
        ),
        &[(4, 4)],
    );
    assert!(!text.contains("call_ref") && !text.contains("struct.new $object"), "{text}");
}

fn an_object_inside_a_global_is_found_again() {
    let text = behaves(
        &format!(
            r#"{CLASSES} (global $out (export "out") (mut (ref null $table)) (ref.null none))
               (func $f (export "f") (param i32) (result i32)
                 (global.set $out (ref.cast (ref $table) (struct.get $class 0 (global.get $class))))
                 (ref.eq (global.get $out) (ref.cast eqref (struct.get $class 0 (global.get $class)))))"#
        ),
        &[(0, 1)],
    );
    assert_eq!(text.matches("struct.new").count(), 2, "only the global allocates: {text}");
}

fn array_copy_changes_what_a_load_sees() {
    let (_, text) = improve(&format!(
        r#"{GAINS} (type $ints (array (mut i32)))
           (func (export "f") (param $from (ref $ints)) (result i32) (local $a (ref $ints))
             (local.set $a (array.new_fixed $ints 1 (i32.const 7)))
             (array.copy $ints $ints (local.get $a) (i32.const 0) (local.get $from) (i32.const 0) (i32.const 1))
             (array.get $ints (local.get $a) (i32.const 0)))"#
    ));
    assert!(text.contains("array.get"), "{text}");
}

fn a_length_keeps_the_cast_that_gave_an_array() {
    let text = behaves(
        r#"(type $box (struct (field i32))) (type $ints (array i32))
           (func $size (export "size") (param $it eqref) (param $asked i32) (result i32)
             (if (i32.eqz (local.get $asked)) (then (return (i32.const -1))))
             (array.len (ref.cast (ref $ints) (local.get $it))))
           (func $f (export "f") (param i32) (result i32)
             (call $size (struct.new $box (i32.const 1)) (local.get 0)))"#,
        &[(0, -1)],
    );
    assert!(text.contains("array.len") && !text.contains("arrayref"), "{text}");
}

fn imported_globals_may_be_one() {
    let original = assemble(
        r#"(import "m" "g" (global $a (mut i32))) (import "m" "g" (global $b (mut i32)))
           (func (export "f") (result i32)
             (global.set $a (i32.const 1)) (global.set $b (i32.const 2)) (global.get $a))"#,
    );
    let text = wasm::print(&optimize(read(&original), Level::O2, Rewrite::All).bytes).unwrap();
    assert!(text.contains("global.get $a"), "{text}");
}

fn handlers_keep_their_form() {
    let forms = [
        ("try (result i32) call $risky i32.const 0 catch $e end", "try_table"),
        ("block (result i32) try_table (catch $e 0) call $risky end i32.const 0 end", "  catch $e"),
    ];
    for (handler, other) in forms {
        let (written, text) = improve(&format!(
            r#"(import "m" "risky" (func $risky)) (tag $e (param i32)) (type $box (struct (field i32)))
               (func (export "f") (result i32) (struct.new $box (i32.const 1)) {handler}
                 return)"#
        ));
        assert_eq!(written.rewritten, 1);
        assert!(text.contains("catch $e") && !text.contains(other), "{text}");
    }
}

fn a_tail_call_by_reference_stays_one() {
    let text = behaves(
        r#"(type $step (func (param i32) (result i32))) (elem declare func $down)
           (func $down (type $step)
             (if (i32.eqz (local.get 0)) (then (return (i32.const 7))))
             (i32.add (call $down (i32.sub (local.get 0) (i32.const 1))) (call $down (i32.const 0))))
           (func $f (export "f") (type $step) (return_call_ref $step (local.get 0) (ref.func $down)))"#,
        &[(2, 21)],
    );
    assert!(text.contains("return_call_ref") && !text.contains("return_call "), "{text}");
}

/// `$f` allocates nothing if `$fib` can give two results. On 20 it gives 6765.
pub const FIBONACCI: &str = r#"(type $pair (struct (field i32) (field i32)))
    (func $fib (param i32) (result (ref $pair)) (local $p (ref $pair))
      (if (i32.eqz (local.get 0)) (then (return (struct.new $pair (i32.const 0) (i32.const 1)))))
      (local.set $p (call $fib (i32.sub (local.get 0) (i32.const 1))))
      (struct.new $pair (struct.get $pair 1 (local.get $p))
        (i32.add (struct.get $pair 0 (local.get $p)) (struct.get $pair 1 (local.get $p)))))
    (func $f (export "f") (param i32) (result i32) (struct.get $pair 0 (call $fib (local.get 0))))"#;

fn multiple_results_can_be_turned_off() {
    let mut has_them =
        read(&assemble(r#"(func (export "f") (result i32 i32) i32.const 1 i32.const 2)"#));
    has_them.target.multiple_results = false;
    assert_eq!(optimize(has_them, Level::O2, Rewrite::All).rewritten, 1);

    let original = assemble(FIBONACCI);
    for allowed in [true, false] {
        let mut module = read(&original);
        module.target.multiple_results = allowed;
        let binary = optimize(module, Level::O2, Rewrite::Improved).bytes;
        let (outcome, allocations) = run(&binary, 20);
        assert_eq!(outcome, Outcome::Returned(vec!["6765".to_owned()]));
        assert_eq!(wasm::print(&binary).unwrap().contains("(result i32 i32)"), allowed);
        assert_eq!(allocations == 0, allowed);
    }
}

fn deep_nesting_is_ordinary_input() {
    let level = "local.get 0 if local.get 0 i32.const 1 i32.sub local.set 0 ";
    let (open, close) = (level.repeat(5000), "end ".repeat(5000));
    let binary = assemble(&format!(
        r#"(func $f (export "f") (param i32) (result i32) {open} {close} local.get 0)"#
    ));
    let binary = optimize(read(&binary), Level::O0, Rewrite::All).bytes;
    assert_eq!(run(&binary, 5007).0, Outcome::Returned(vec!["7".to_owned()]));
}
