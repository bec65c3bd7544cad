//! Source maps, symbol maps, hints, and the functions that the user wants left alone.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use eggress::Optimizer;
use eggress::formats::Written;
use eggress::formats::wasm::{self, Rewrite, SourceMap, WriteOptions};
use libtest_mimic::Trial;
use oxc_sourcemap::Token;
use wasmparser::{Operator, Parser, Payload};

use crate::modules::{FIBONACCI, GAINS, improve, run};
use crate::{NODE, REAL, assemble, path_in, read, trials};

pub fn trials() -> Vec<Trial> {
    let mut all = trials![&[];
        calls_and_traps_keep_their_source_positions,
        a_module_that_stays_keeps_its_map_and_gets_the_url,
        a_store_that_takes_over_a_trap_takes_its_position,
        a_missing_map_or_url_is_warned_of,
        a_bad_source_map_is_refused,
        a_map_that_is_too_long_for_its_module_is_warned_of,
        a_source_is_found_under_the_root_of_its_map,
        symbols_name_every_function_and_copies_after_their_originals,
        a_branch_hint_follows_the_sense_of_its_condition,
        inline_hints_are_obeyed_and_kept,
        inline_hints_are_read_from_text,
        patterns_forbid_inlining_and_skip_functions,
    ];
    all.extend(trials![&[NODE, REAL]; a_dart_stack_trace_shows_the_same_lines]);
    all.extend(trials![&[REAL]; a_real_programs_calls_and_traps_map_to_their_like]);
    all
}

fn ship(binary: &[u8], optimizer: Optimizer, options: &WriteOptions) -> Written {
    let mut module = read(binary);
    optimizer.threads(1).verify_each(true).optimize(&mut module).unwrap();
    wasm::write_with(&module, options).unwrap()
}

fn instructions(binary: &[u8]) -> Vec<(Operator<'_>, u32)> {
    let mut all = Vec::new();
    for payload in Parser::new(0).parse_all(binary) {
        if let Payload::CodeSectionEntry(body) = payload.unwrap() {
            let operators = body.get_operators_reader().unwrap().into_iter_with_offsets();
            all.extend(operators.map(Result::unwrap).map(|(it, offset)| (it, offset as u32)));
        }
    }
    all
}

/// A map that gives each instruction a line of its own.
fn line_for_each(binary: &[u8]) -> SourceMap {
    let token = |(line, (_, offset))| Token::new(0, offset, line, 0, Some(0), None);
    let tokens = (0..).zip(instructions(binary)).map(token).collect();
    let sources = vec![Some("a.src".into())];
    let map = oxc_sourcemap::SourceMap::new(None, vec![], None, sources, vec![], tokens, None);
    SourceMap::read(map.to_json_string().as_bytes()).unwrap()
}

/// The kind and the source position of each instruction that a stack trace could show.
fn traceable(binary: &[u8], map: &SourceMap) -> BTreeSet<(&'static str, String)> {
    let placed = |(operator, offset): (Operator<'_>, u32)| {
        let kind = match operator {
            Operator::Call { function_index: 0 } => "import",
            Operator::Call { .. } => "call",
            Operator::I32DivU => "div",
            Operator::I32RemU => "rem",
            Operator::I32Load { .. } => "load",
            Operator::RefCastNonNull { .. } => "cast",
            Operator::Unreachable => "unreachable",
            _ => return None,
        };
        Some((kind, map.locate(offset).unwrap()))
    };
    instructions(binary).into_iter().filter_map(placed).collect()
}

/// `$far` gets a shorter index, which moves what follows the call in `$kept`.
fn traps() -> Vec<u8> {
    assemble(&format!(
        r#"(type $box (struct (field i32))) (import "m" "f" (func $outside)) (memory 1) {}
           (func $far (export "far") call $outside)
           (func $kept (export "kept") (param i32) (result i32)
             call $far (i32.load (i32.div_u (i32.const 1) (local.get 0))))
           (func $callee (param (ref $box)) (result i32)
             (if (i32.eq (struct.get $box 0 (local.get 0)) (i32.const 9)) (then unreachable))
             call $outside (i32.div_u (i32.const 7) (struct.get $box 0 (local.get 0))))
           (func (export "f") (param i32 anyref) (result i32)
             call $far (drop (ref.cast (ref $box) (local.get 1)))
             (i32.rem_u (call $callee (struct.new $box (i32.load (local.get 0)))) (local.get 0)))"#,
        "(func)".repeat(200)
    ))
}

fn calls_and_traps_keep_their_source_positions() {
    let original = traps();
    let map = line_for_each(&original);
    for rewrite in [Rewrite::Improved, Rewrite::All] {
        let options = WriteOptions::new().rewrite(rewrite).source_map(map.clone());
        for (optimizer, lost_calls) in [(Optimizer::new(), 1), (Optimizer::new().no_inline("*"), 0)]
        {
            let written = ship(&original, optimizer, &options);
            assert!(!wasm::print(&written.bytes).unwrap().contains("struct.new"));
            let moved = SourceMap::read(written.source_map.unwrap().as_bytes()).unwrap();
            let (before, after) = (traceable(&original, &map), traceable(&written.bytes, &moved));
            let lost: Vec<&str> = before.difference(&after).map(|it| it.0).collect();
            assert!(after.is_subset(&before), "{before:?} {after:?}");
            assert_eq!(lost, vec!["call"; lost_calls]);
        }
    }
}

fn a_real_programs_calls_and_traps_map_to_their_like() {
    use Operator as O;
    let kind = |operator: &O<'_>| match operator {
        O::Call { .. } | O::CallIndirect { .. } | O::CallRef { .. } => Some("call"),
        O::I64DivS | O::I64RemS | O::I64DivU | O::I32DivU | O::I32RemU => Some("division"),
        O::ArrayGet { .. } | O::ArrayGetU { .. } | O::ArrayGetS { .. } => Some("array load"),
        O::ArraySet { .. } => Some("array store"),
        O::ArrayCopy { .. } => Some("copy"),
        O::Throw { .. } => Some("throw"),
        _ => None,
    };
    for name in ["stdlib", "stdlib.unopt", "dart_fmt"] {
        let original = fs::read(path_in(REAL).join(format!("modules/{name}.wasm"))).unwrap();
        let options =
            WriteOptions::new().rewrite(Rewrite::All).source_map(line_for_each(&original));
        let written = ship(&original, Optimizer::new(), &options);
        let map = SourceMap::read(written.source_map.unwrap().as_bytes()).unwrap();
        let before = instructions(&original);
        let mut wrong = Vec::new();
        for (operator, offset) in instructions(&written.bytes) {
            if kind(&operator).is_some() {
                let place = map.locate(offset).unwrap();
                let line: usize = place.split(':').nth(1).unwrap().parse().unwrap();
                if kind(&before[line - 1].0) != kind(&operator) {
                    wrong.push((operator, &before[line - 1]));
                }
            }
        }
        assert!(wrong.is_empty(), "{name}: {wrong:?}");
    }
}

const OLD_URL: &str = r#"(@custom "sourceMappingURL" (before first) "\07old.map")"#;

fn a_module_that_stays_keeps_its_map_and_gets_the_url() {
    let original = assemble(&format!(r#"{OLD_URL} (func (export "f") nop unreachable)"#));
    let map = line_for_each(&original);
    let options = WriteOptions::new().source_map(map.clone()).source_map_url("new.map");
    let written = ship(&original, Optimizer::new(), &options);
    assert!(written.rewritten == 0 && written.bytes.ends_with(b"sourceMappingURL\x07new.map"));
    assert_eq!(written.bytes.len(), original.len());
    let moved = SourceMap::read(written.source_map.unwrap().as_bytes()).unwrap();
    assert_eq!(traceable(&written.bytes, &moved), traceable(&original, &map));
}

fn a_store_that_takes_over_a_trap_takes_its_position() {
    let original = assemble(
        r#"(type $cell (struct (field (mut i32))))
           (func (export "f") (param (ref null $cell))
             (struct.set $cell 0 (local.get 0) (i32.const 1))
             (struct.set $cell 0 (local.get 0) (i32.const 2)))"#,
    );
    let map = line_for_each(&original);
    let written = ship(&original, Optimizer::new(), &WriteOptions::new().source_map(map.clone()));
    let moved = SourceMap::read(written.source_map.unwrap().as_bytes()).unwrap();
    let stores = |binary: &[u8], map: &SourceMap| -> Vec<String> {
        let all = instructions(binary).into_iter();
        let stores = all.filter(|it| matches!(it.0, Operator::StructSet { .. }));
        stores.map(|it| map.locate(it.1).unwrap()).collect()
    };
    assert_eq!(stores(&written.bytes, &moved), stores(&original, &map)[..1]);
}

fn a_missing_map_or_url_is_warned_of() {
    let original = assemble(&format!("{OLD_URL} {GAINS}"));
    let warnings = |options: &WriteOptions| ship(&original, Optimizer::new(), options).warnings;
    let with_map = WriteOptions::new().source_map(line_for_each(&original));
    assert!(warnings(&WriteOptions::new())[0].contains("`--input-source-map`"));
    assert!(warnings(&with_map)[0].contains("`--output-source-map-url`"));
    assert!(warnings(&with_map.source_map_url("new.map")).is_empty());
}

fn a_bad_source_map_is_refused() {
    let with =
        |it: &str| format!(r#"{{"version":3,"sources":["a"],"names":[],"mappings":"{it}"}}"#);
    assert!(SourceMap::read(with("AAAA").as_bytes()).is_ok());
    let index = r#"{"version":3,"sections":[]}"#;
    assert!(SourceMap::read(with("").as_bytes()).is_ok());
    for json in [
        "".to_owned(),
        "[]".to_owned(),
        index.to_owned(),
        with("AAAA;AAAA"),
        with("AA"),
        with("AKAA"),
    ] {
        let refused = SourceMap::read(json.as_bytes()).unwrap_err().to_string();
        assert!(refused.contains("not a source map"), "{refused}");
    }
}

fn a_map_that_is_too_long_for_its_module_is_warned_of() {
    let options = WriteOptions::new().source_map(line_for_each(&traps()));
    let written = ship(&assemble(GAINS), Optimizer::new(), &options);
    assert!(written.warnings[0].contains("past the end of the input"), "{:?}", written.warnings);
}

fn a_source_is_found_under_the_root_of_its_map() {
    for (root, found) in [("", "a.c:1:1"), ("src", "src/a.c:1:1"), ("src/", "src/a.c:1:1")] {
        let json =
            format!(r#"{{"version":3,"sourceRoot":"{root}","sources":["a.c"],"mappings":"AAAA"}}"#);
        assert_eq!(SourceMap::read(json.as_bytes()).unwrap().locate(9).unwrap(), found);
    }
}

fn symbols_name_every_function_and_copies_after_their_originals() {
    let text = format!(r#"(import "m" "f" (func)) (func $unused) {FIBONACCI} (func (export "g"))"#);
    let symbols =
        |text: &str| ship(&assemble(text), Optimizer::new(), &WriteOptions::new()).symbol_map;
    let unnamed = text.replace("(func $fib", "(func").replace("$fib", "2");
    assert_eq!(symbols(&text), "0:0\n1:fib._.to.pair\n2:f\n3:4\n");
    assert_eq!(symbols(&unnamed), "0:0\n1:2._.to.pair\n2:f\n3:4\n");
}

/// Each way to write "it is unlikely that x is 5", in a function that is inlined.
fn a_branch_hint_follows_the_sense_of_its_condition() {
    let hint = |likely: u8| format!(r#"(@metadata.code.branch_hint "\0{likely}")"#);
    let (no, yes) = (hint(0), hint(1));
    for test in [
        format!("i32.eq {no} if unreachable end"),
        format!("i32.ne i32.eqz {no} if unreachable end"),
        format!("i32.ne {yes} if else unreachable end"),
        format!("i32.eq i32.eqz {yes} br_if 0 unreachable"),
    ] {
        let (written, text) = improve(&format!(
            r#"(type $box (struct (field i32)))
               (func $check (param (ref $box)) (struct.get $box 0 (local.get 0)) i32.const 5 {test})
               (func (export "f") (param i32) (call $check (struct.new $box (local.get 0))))"#
        ));
        assert!(written.warnings.is_empty() && !text.contains("struct.new"), "{text}");
        let (condition, rest) = text.split_once("(@metadata.code.branch_hint ").expect(&text);
        let is_equality = condition.contains("i32.eq\n") != condition.contains("i32.eqz");
        assert!(rest.starts_with(if is_equality { r#""\00""# } else { r#""\01""# }), "{text}");
        assert!(rest.lines().nth(1).unwrap().contains("if"), "{text}");
    }
}

/// `$f` passes a box to `$divide`.
fn division(section: &str) -> String {
    format!(
        r#"(type $box (struct (field i32))) {section}
           (func $divide (param (ref $box)) (result i32) nop
             (i32.div_u (i32.const 70) (struct.get $box 0 (local.get 0))))
           (func $f (export "f") (param i32) (result i32)
             (struct.new $box (local.get 0)) call $divide)"#
    )
}

/// A section with one annotation.
fn inline_hint(function: u8, offset: u8, payload: u8) -> String {
    let data = format!(r"\01\{function:02x}\01\{offset:02x}\01\{payload:02x}");
    format!(r#"(@custom "metadata.code.inline" (before code) "{data}")"#)
}

fn inline_hints_are_obeyed_and_kept() {
    let calls = |text: &str| improve(text).1.contains("call ");
    assert!(!calls(&division("")));
    // The call is at offset 6 of `$f`, and comes to be at 3. The copy of `$divide` takes its place.
    for (before, after) in [([0, 0], [0, 0]), ([1, 6], [1, 3])] {
        let (written, text) = improve(&division(&inline_hint(before[0], before[1], 0)));
        assert!(text.contains("call $divide.box") && run(&written.bytes, 7).1 == 0, "{text}");
        let section = crate::sections::contents(&written.bytes, "metadata.code.inline");
        assert_eq!(section.unwrap(), [1, after[0], 1, after[1], 1, 0]);
    }
    let scalar = r#"(func $half (export "half") (param i32) (result i32) (i32.div_s (local.get 0) (i32.const 3)))
        (func (export "f") (param i32) (result i32) (call $half (local.get 0)))"#;
    assert!(calls(scalar) && !calls(&format!("{scalar} {}", inline_hint(0, 0, 127))));
}

fn inline_hints_are_read_from_text() {
    let hint = r#"(@metadata.code.inline "\00")"#;
    let import = r#"(import "m" "f" (func))"#;
    let folded = "(struct.new $box (local.get 0)) call $divide";
    for (text, function, offset) in [
        (division(hint), 1, 0),
        (division("").replace("call $divide", &format!("{hint} call $divide")), 2, 6),
        (
            division("")
                .replace(folded, &format!("{hint} (call $divide (struct.new $box (local.get 0)))")),
            2,
            6,
        ),
    ] {
        let text = format!("{import} {text}");
        let spelled = format!("{import} {}", division(&inline_hint(function, offset, 0)));
        assert_eq!(assemble(&text), assemble(&spelled));
        assert!(improve(&text).1.contains("call $divide.box"));
    }
}

fn patterns_forbid_inlining_and_skip_functions() {
    let original = assemble(&division(""));
    let text = |optimizer: Optimizer| {
        let written = ship(&original, optimizer, &WriteOptions::new().rewrite(Rewrite::All));
        assert_eq!(run(&written.bytes, 7).0, run(&original, 7).0);
        wasm::print(&written.bytes).unwrap()
    };
    assert!(!text(Optimizer::new().no_inline("divid?").no_inline("div")).contains("call "));
    assert!(text(Optimizer::new().no_inline("x").no_inline("d*e")).contains("call $divide.box"));
    let skipped = text(Optimizer::new().skip("*ivid*"));
    assert!(skipped.contains("nop") && skipped.contains("call $divide\n"), "{skipped}");
    assert!(text(Optimizer::new().skip("f")).contains("struct.new"));
}

fn a_dart_stack_trace_shows_the_same_lines() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    let output = |command: &mut Command| {
        let ended = command.current_dir(&folder).output().unwrap();
        assert!(ended.status.success(), "{ended:?}");
        String::from_utf8(ended.stdout).unwrap()
    };
    fs::write(path("app.dart"), include_str!("trace.dart")).unwrap();
    fs::write(path("run.mjs"), include_str!("trace.mjs")).unwrap();
    let dart = path_in(REAL).join("env/bin/dart");
    output(Command::new(dart).args("compile wasm -O2 --no-strip-wasm app.dart".split(' ')));
    let lines = |binary: &[u8], map: &SourceMap| -> Vec<Option<String>> {
        fs::write(path("run.wasm"), binary).unwrap();
        let trace = output(Command::new(path_in(NODE)).arg("run.mjs"));
        let offset = |frame: &str| {
            let digits = frame.split_once("]:0x")?.1.trim_end_matches(')');
            u32::from_str_radix(digits, 16).ok()
        };
        trace.lines().filter_map(offset).map(|offset| map.locate(offset)).collect()
    };
    let original = fs::read(path("app.wasm")).unwrap();
    let map = SourceMap::read(&fs::read(path("app.wasm.map")).unwrap()).unwrap();
    let before = lines(&original, &map);
    assert!(
        before.iter().flatten().filter(|it| it.contains("app.dart:")).count() >= 3,
        "{before:?}"
    );
    for rewrite in [Rewrite::Improved, Rewrite::All] {
        let options = WriteOptions::new().rewrite(rewrite).source_map(map.clone());
        let after = |optimizer: Optimizer| {
            let written = ship(&original, optimizer, &options);
            assert!(written.rewritten > 0);
            lines(&written.bytes, &SourceMap::read(written.source_map.unwrap().as_bytes()).unwrap())
        };
        assert_eq!(after(Optimizer::new().no_inline("*")), before);
        assert_eq!(after(Optimizer::new())[0], before[0]);
    }
}
