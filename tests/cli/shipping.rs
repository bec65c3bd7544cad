//! The flags for release builds.

use crate::Folder;

const APP: &str = r#"(module (type $box (struct (field i32)))
    (global $g (export "g") (mut anyref) (ref.null none))
    (func $get (param (ref $box)) (result i32) (struct.get $box 0 (local.get 0)))
    (func $keep (export "keep") nop (global.set $g (struct.new $box (i32.const 1))))
    (func $run (export "run") (param i32) (result i32) (call $get (struct.new $box (local.get 0))))
    (@custom "sourceMappingURL" "\05a.map"))"#;
const MAP: &str = r#"{"version": 3, "sources": ["app.src"], "names": [], "mappings": "AAIE"}"#;

fn folder() -> Folder {
    Folder::new().with("app.wat", APP).with("a.map", MAP)
}

#[test]
fn maps_are_written_beside_the_module() {
    let folder = folder();
    folder.ok("opt app.wat -o out.wasm --input-source-map a.map --output-source-map b.map
        --output-source-map-url https://example.org/b.map --symbol-map names --no-inline g*");
    assert_eq!(folder.json("b.map")["sources"][0], "app.src");
    assert_eq!(folder.read("names"), "0:get.box\n1:keep\n2:run\n");
    assert!(std::fs::read(folder.path("out.wasm")).unwrap().ends_with(b"example.org/b.map"));
    folder.fails("opt app.wat -o out.wasm", 0, "`--input-source-map`");
}

#[test]
fn a_map_that_is_replaced_in_place_loses_nothing() {
    let map =
        r#"{"version": 3, "sources": ["a"], "names": [], "mappings": "AAAA", "x_own": {"a": 1}}"#;
    let (folder, line) = (
        folder().with("a.map", map),
        "opt app.wat --input-source-map a.map --output-source-map a.map",
    );
    for rest in ["-o none/out.wasm", "-o out.wasm --symbol-map none/names"] {
        folder.fails(&format!("{line} {rest}"), 1, "none");
        assert!(folder.read("a.map") == map && !folder.path("out.wasm").exists());
    }
    folder.ok(&format!("{line} -o out.wasm --output-source-map-url a.map"));
    assert_eq!(folder.json("a.map")["x_own"]["a"], 1);
}

#[test]
fn maps_that_make_no_sense_are_refused() {
    let folder = folder();
    folder.fails("opt app.wat -o o.wasm --output-source-map b.map", 2, "--input-source-map");
    folder.fails(
        "opt app.wat -o o.wasm --output-source-map-url a",
        2,
        "--output-source-map <FILE>",
    );
    folder.fails("opt app.wat --symbol-map -", 2, "only one file can go to standard output");
    folder.fails("opt app.wat -o o.wasm --input-source-map a.map", 2, "--output-source-map");
    folder.fails("opt loop.eir --symbol-map names", 2, "need WebAssembly output");
    folder.fails("opt app.wat -o o.wasm --symbol-map o.wasm", 2, "named twice");
    for (line, status, message) in [
        ("app.wat --input-source-map a.map", 2, "need `.wasm` output"),
        ("app.wat -o o.wasm --input-source-map none.map", 1, "none.map"),
        ("app.wat -o o.wasm --input-source-map loop.eir", 1, "not a source map"),
        ("loop.eir -o o.wasm --input-source-map a.map", 2, "input in WebAssembly"),
    ] {
        folder.fails(&format!("opt {line} --output-source-map b.map"), status, message);
    }
    folder.fails("explain loop.eir --input-source-map a.map", 2, "input in WebAssembly");
    assert!(!folder.path("o.wasm").exists());
}

#[test]
fn skip_wins_over_rewrite_all() {
    let has_nop =
        |flags: &str| folder().piped(&format!("opt app.wat {flags}"), "").out.contains("nop");
    assert!(has_nop("") && !has_nop("--rewrite-all") && has_nop("--rewrite-all --skip k*p"));
}

#[test]
fn a_skipped_function_stays_with_all_that_it_names() {
    let callees = ["a", "b", "c"].map(|name| format!("func @{name}() {{\n return\n}}\n")).concat();
    let rest = "func @unused() {\n call @a()\n return\n}
        func @main() {\nentry:\n print 1\n return\ndead:\n call @b()\n call_indirect @c()\n return\n}";
    let folder = Folder::new().with("a.eir", callees + rest);
    for (skipped, functions) in [("unused", 3), ("main", 3), ("*", 5)] {
        folder.ok(&format!("opt a.eir -o b.eir --skip {skipped}"));
        assert_eq!(folder.read("b.eir").matches("func @").count(), functions, "{skipped}");
        assert_eq!(folder.ok("run b.eir"), "1\n");
    }
}

#[test]
fn a_pattern_that_matches_nothing_is_warned_of() {
    for command in ["opt", "explain"] {
        let line = format!("{command} loop.eir --no-inline x*y --skip @main --skip m*");
        let warnings = folder().fails(&line, 0, "matches `x*y`").err;
        assert!(
            warnings.contains("matches `@main`") && warnings.lines().count() == 2,
            "{warnings}"
        );
    }
}

#[test]
fn no_example_grows_for_size() {
    let folder = folder();
    let mut unboxed = 0;
    for name in ["boxed_loop", "fibonacci", "rare_escape", "vector_calls", "generator", "range_sum"]
    {
        let path = format!("{}/examples/programs/{name}.eir", env!("CARGO_MANIFEST_DIR"));
        std::fs::copy(path, folder.path("in.eir")).unwrap();
        let out = folder.ok("opt in.eir -Os --stats s.json");
        let stats = folder.json("s.json");
        assert!(stats["ops_after"].as_u64() <= stats["ops_before"].as_u64(), "{name}");
        assert_eq!(stats["bytes_after"], out.len());
        assert_eq!(stats["bytes_before"], folder.read("in.eir").len());
        unboxed += usize::from(!out.contains("= new ") && !out.contains("= malloc "));
    }
    assert!(unboxed >= 2, "{unboxed}");
}

#[test]
fn explain_shows_source_positions() {
    let text = folder().ok("explain app.wat --input-source-map a.map");
    assert!(
        text.contains("1. box at app.src:5:3 in @keep\n       is stored at app.src:5:3"),
        "{text}"
    );
}

/// The copy of `$get` that takes no box would be new code, for which there is no room.
#[test]
fn explain_tells_what_was_not_worth_its_bytes() {
    let division = "local.get 0 struct.get $box 0 i32.div_u ".repeat(6);
    let folder = Folder::new().with(
        "app.wat",
        format!(
            r#"(type $box (struct (field i32)))
               (func $get (export "get") (param (ref $box)) (result i32) i32.const 9 {division})
               (func $run (export "run") (param i32) (result i32) (call $get (struct.new $box (local.get 0))))"#
        ),
    );
    assert!(!folder.ok("explain app.wat --no-inline get").contains("allocations that stay"));
    let text = folder.ok("explain app.wat --no-inline get --max-growth 0");
    assert!(text.contains("stays because removing it from @run was not worth the bytes"), "{text}");
}
