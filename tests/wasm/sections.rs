//! Custom sections are true of the output, or dropped with a warning.

use eggress::formats::wasm::{self, Rewrite};
use eggress::interp::Outcome;
use eggress::rules::RuleSet;
use eggress::{Level, Optimizer};
use libtest_mimic::Trial;
use serde_json::json;
use wasmparser::{Parser, Payload};

use crate::binaryen::wasm_opt;
use crate::engine::{self, hex};
use crate::modules::{FIBONACCI, GAINS, improve, run};
use crate::{NODE, REAL, assemble, optimize, read, trials};

pub fn trials() -> Vec<Trial> {
    let mut all = trials![&[];
        what_cannot_be_updated_is_dropped_with_a_warning,
        what_holds_no_index_stays_in_its_place,
        a_broken_section_is_dropped_with_a_warning,
        annotations_follow_their_functions,
        annotations_follow_their_instructions,
        attributes_follow_their_functions,
        names_of_an_unknown_kind_are_dropped,
        eggress_is_listed_once_among_the_producers,
        multiple_results_are_listed_once_they_are_used,
        forbidden_multiple_results_are_not_added,
        a_feature_that_a_rule_brings_is_listed,
    ];
    all.extend(trials![&[NODE, REAL];
        wasm_opt_removes_only_the_marked_call,
        wasm_opt_accepts_the_listed_features,
    ]);
    all
}

/// A custom section in the text format.
fn custom(name: &str, data: &[u8]) -> String {
    let data: String = data.iter().map(|byte| format!("\\{byte:02x}")).collect();
    format!(r#"(@custom "{name}" "{data}")"#)
}

pub fn contents(binary: &[u8], name: &str) -> Option<Vec<u8>> {
    Parser::new(0).parse_all(binary).find_map(|payload| match payload.unwrap() {
        Payload::CustomSection(section) if section.name() == name => Some(section.data().to_vec()),
        _ => None,
    })
}

/// The section `name` that had `data` in the module `text`, once that is improved with no warning.
fn updated(text: &str, name: &str, data: &[u8]) -> Vec<u8> {
    let (written, _) = improve(&format!("{text} {}", custom(name, data)));
    assert!(written.rewritten > 0 && written.warnings.is_empty(), "{:?}", written.warnings);
    contents(&written.bytes, name).unwrap()
}

fn assert_dropped(name: &str, data: &[u8], warning: &str) {
    let text = format!("{GAINS} {}", custom(name, data));
    let written = optimize(read(&assemble(&text)), Level::O2, Rewrite::Improved);
    assert_eq!(contents(&written.bytes, name), None, "{name}");
    let [given] = &written.warnings[..] else { panic!("{name}: {:?}", written.warnings) };
    assert!(given.starts_with(&format!("{warning} `{name}`: ")), "{given}");
}

fn what_cannot_be_updated_is_dropped_with_a_warning() {
    let names = ".debug_info sourceMappingURL external_debug_info linking reloc.CODE build_id
        signature signature_delimiter compilationHints teavm_line
        binaryen.next metadata.code.call_targets metadata.code.next llvm.next";
    for name in names.split_whitespace() {
        assert_dropped(name, b"\0", "dropped the section");
    }
}

fn what_holds_no_index_stays_in_its_place() {
    let text = format!(
        r#"(@custom "dylink.0" (before first) "") (@custom "go:buildid" (after type) "id") {GAINS}
           (@custom "teavm.imports" (before code) "[]") (@custom "signatures" (after last) "mine")"#
    );
    let layout = |binary: &[u8]| -> Vec<String> {
        let describe = |payload: Payload<'_>| match payload {
            Payload::CustomSection(it) => Some(format!("{} {:?}", it.name(), it.data())),
            other => Some(other.as_section()?.0.to_string()),
        };
        Parser::new(0).parse_all(binary).filter_map(|it| describe(it.unwrap())).collect()
    };
    let (written, _) = improve(&text);
    assert_eq!((written.rewritten, written.warnings), (1, vec![]));
    assert_eq!(layout(&written.bytes), layout(&assemble(&text)));
}

fn a_broken_section_is_dropped_with_a_warning() {
    for name in ["binaryen.js.called", "llvm.func_attr.x", "producers", "target_features"] {
        assert_dropped(name, b"\xff\xff\x7f", "dropped the broken section");
    }
}

/// Of its functions 0 to 3, the import stays, the next goes, and the others move up.
fn renumbered() -> String {
    format!(r#"(import "m" "f" (func)) (func $unused) {GAINS} (func (export "idle"))"#)
}

fn annotations_follow_their_functions() {
    let names = "binaryen.removable.if.unused binaryen.js.called binaryen.idempotent
        binaryen.inline metadata.code.inline";
    // Each entry is a function, and one annotation at offset 0 with one byte.
    let entry = |function: u8, payload: u8| [function, 1, 0, 1, payload];
    let before = [entry(0, 10), entry(1, 11), entry(2, 12), entry(3, 13), entry(99, 14)];
    let after = [entry(0, 10), entry(1, 12), entry(2, 13)];
    for name in names.split_whitespace() {
        let section = updated(&renumbered(), name, &[&[5], before.as_flattened()].concat());
        assert_eq!(section, [&[3], after.as_flattened()].concat(), "{name}");
    }
}

/// The index of `$far` goes from two bytes to one, which moves all that follows a call of it.
fn annotations_follow_their_instructions() {
    let hinted = |hint: u8| {
        format!(r#"local.get 0 (@metadata.code.branch_hint "\0{hint}") if call $far end"#)
    };
    let (written, text) = improve(&format!(
        r#"(import "m" "f" (func $outside)) (type $box (struct)) {}
           (func $far (export "far") {})
           (func (export "kept") (param i32) {} {} {})
           (func (export "new") (param i32) (drop (struct.new $box)) {})"#,
        "(func)".repeat(200),
        "call $outside ".repeat(200),
        hinted(1),
        hinted(0),
        hinted(1),
        hinted(0),
    ));
    let lines: Vec<&str> = text.lines().map(str::trim).collect();
    let hints: Vec<String> = lines
        .windows(2)
        .filter_map(|pair| Some(pair[0].split('"').nth(1)?.to_owned() + " " + pair[1].get(..2)?))
        .filter(|hint| hint.starts_with('\\'))
        .collect();
    assert_eq!(hints, [r"\01 if", r"\00 if", r"\01 if", r"\00 if"], "{text}");
    assert!(written.rewritten == 1 && written.warnings.is_empty());
}

fn attributes_follow_their_functions() {
    let list = |all: &[u32]| -> Vec<u8> { all.iter().flat_map(|it| it.to_le_bytes()).collect() };
    // The linker leaves -1 for a function that it has dropped.
    let section = updated(&renumbered(), "llvm.func_attr.annotate.x", &list(&[3, 1, u32::MAX, 0]));
    assert_eq!(section, list(&[2, 0]));
}

fn names_of_an_unknown_kind_are_dropped() {
    let text = format!(r#"(func (export "f")) {}"#, custom("name", b"\0\x02\x01m\x63\x01\0"));
    let written = optimize(read(&assemble(&text)), Level::O0, Rewrite::All);
    assert_eq!(contents(&written.bytes, "name").unwrap(), b"\0\x02\x01m");
    assert_eq!(written.warnings, ["dropped from the section `name`: names of an unknown kind"]);
}

fn eggress_is_listed_once_among_the_producers() {
    let us = format!(r#"(processed-by "eggress" "{}")"#, env!("CARGO_PKG_VERSION"));
    let (language, clang) = (r#"(language "C" "11")"#, r#"(processed-by "clang" "20")"#);
    for (before, after) in [
        (language.to_owned(), format!("{language} {us}")),
        (format!("{language} {clang}"), format!("{language} {clang} {us}")),
        (format!(r#"(processed-by "eggress" "0.0.1") {clang}"#), format!("{clang} {us}")),
    ] {
        let (written, _) = improve(&format!("{GAINS} (@producers {before})"));
        let expected = assemble(&format!("(module (@producers {after}))"));
        assert_eq!(contents(&written.bytes, "producers"), contents(&expected, "producers"));
    }
    assert_eq!(contents(&improve(GAINS).0.bytes, "producers"), None);
}

const FEATURES: &str = "target_features";
const GC: &[u8] = b"\x02+\x02gc+\x0freference-types";

fn multiple_results_are_listed_once_they_are_used() {
    let listed = b"\x03+\x02gc+\x0freference-types+\x0amultivalue";
    assert_eq!(updated(FIBONACCI, FEATURES, GC), listed);
    assert_eq!(updated(FIBONACCI, FEATURES, listed), listed);
    assert_eq!(updated(GAINS, FEATURES, GC), GC);
}

fn forbidden_multiple_results_are_not_added() {
    let forbidden = b"\x01-\x0amultivalue";
    let text = format!("{FIBONACCI} {GAINS} {}", custom(FEATURES, forbidden));
    let (written, printed) = improve(&text);
    assert!(written.rewritten > 0 && !printed.contains("(result i32 i32)"), "{printed}");
    assert_eq!(contents(&written.bytes, FEATURES).unwrap(), forbidden);

    let mut overruled = read(&assemble(&text));
    overruled.target.multiple_results = true;
    let written = optimize(overruled, Level::O2, Rewrite::Improved);
    assert_eq!(contents(&written.bytes, FEATURES).unwrap(), b"\x01+\x0amultivalue");
}

fn a_feature_that_a_rule_brings_is_listed() {
    let mut module = read(&assemble(&format!(
        r#"(func $f (export "f") (param i32) (result i32) (i32.rotl (local.get 0) (i32.const 0)))
           {}"#,
        custom(FEATURES, b"\0")
    )));
    let mut rules = RuleSet::empty();
    rules.add_text("mine", "rule by-float: (rotl ?x:i32 0) => (to_i32 (to_f64 ?x))").unwrap();
    Optimizer::new().rules(rules).level(Level::O1).optimize(&mut module).unwrap();
    let binary = wasm::write(&module, Rewrite::All).unwrap().bytes;
    assert_eq!(contents(&binary, FEATURES).unwrap(), b"\x01+\x13nontrapping-fptoint");
    assert_eq!(run(&binary, -7).0, Outcome::Returned(vec!["-7".to_owned()]));
}

/// What can be seen on Node when `f` is called with `x`.
fn observe(binary: &[u8], x: &str) -> serde_json::Value {
    let calls = json!([{ "name": "f", "args": [{ "type": "i32", "bits": x }] }]);
    engine::run("observe", json!([{ "binary": hex(binary), "calls": calls }]))[0].take()
}

/// The mark is on `$marked`, whose index `$counts` takes over.
fn wasm_opt_removes_only_the_marked_call() {
    let add = |n: i32| format!("(global.set $g (i32.add (global.get $g) (i32.const {n})))");
    let mut module = read(&assemble(&format!(
        r#"(global $g (export "g") (mut i32) (i32.const 0)) (func $unused)
           (func $marked {}) (func $counts {}) {GAINS}
           (func (export "f") (param i32) (result i32) call $marked call $counts local.get 0) {}"#,
        add(10),
        add(1),
        custom("binaryen.removable.if.unused", b"\x01\x01\x01\0\0"),
    )));
    module.funcs.values_mut().for_each(|function| function.noinline = true);
    let ours = optimize(module, Level::O2, Rewrite::Improved).bytes;
    assert_eq!(observe(&ours, "5"), json!(["\"f\": gives 5", "11"]));
    let theirs = wasm_opt(&ours, "--enable-gc --enable-reference-types --vacuum");
    assert_eq!(observe(&theirs, "5"), json!(["\"f\": gives 5", "1"]));
}

fn wasm_opt_accepts_the_listed_features() {
    let (written, text) = improve(&format!("{FIBONACCI} {}", custom(FEATURES, GC)));
    assert!(text.contains("(result i32 i32)"), "{text}");
    assert_eq!(observe(&wasm_opt(&written.bytes, "-O1"), "20"), json!(["\"f\": gives 6765"]));
}
