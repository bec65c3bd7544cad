//! At an engine's limit the output runs. Past it, it still runs, or the old code or a refusal comes.

use eggress::Level;
use eggress::formats::Written;
use eggress::formats::wasm::Rewrite;
use eggress::ir::Const;
use libtest_mimic::Trial;

use crate::backend::{Batch, parse, refusal};
use crate::modules::{FIBONACCI, GAINS};
use crate::{NODE, assemble, optimize, read, trials};

pub fn trials() -> Vec<Trial> {
    let mut all = trials![&[];
        declarations_past_a_limit_are_refused_by_name,
        too_many_locals_are_refused_by_name,
        a_function_that_would_have_too_many_locals_keeps_its_code,
        a_list_of_too_many_elements_keeps_its_code,
        a_call_under_too_many_handlers_keeps_its_code,
        a_handler_adds_no_multiple_results_if_they_are_off,
        a_module_with_no_room_for_a_type_is_unchanged,
        a_module_with_no_room_for_a_segment_is_unchanged,
    ];
    all.extend(trials![&[NODE];
        declarations_at_a_limit_run,
        long_arrays_run,
        long_switches_run,
        large_prebuilt_objects_run,
    ]);
    all
}

fn joined(count: usize, separator: &str, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<String>>().join(separator)
}

fn each_of(numbers: &[i64]) -> Vec<Vec<Const>> {
    numbers.iter().map(|&number| vec![Const::I64(number)]).collect()
}

fn with_fields(count: usize) -> String {
    let fields = joined(count, ", ", |at| format!("f{at}: i64"));
    format!("struct Wide {{ {fields} }}\nfunc @main() {{\n p = malloc Wide\n print p\n return\n}}")
}

fn with_supertypes(count: usize) -> String {
    let types = joined(count, "\n", |at| format!("struct T{} : T{at} {{}}", at + 1));
    format!("struct T0 {{}}\n{types}\nfunc @main() {{\n p = malloc T{count}\n print p\n return\n}}")
}

fn with_params(count: usize) -> String {
    let params = joined(count, ", ", |at| format!("p{at}: i64"));
    let args = joined(count, ", ", |at| at.to_string());
    format!(
        "func @wide({params}) {{\n print p999\n return\n}}
         func @main() {{\n call @wide({args})\n return\n}}"
    )
}

fn with_results(count: usize) -> String {
    let (types, values) = (vec!["i64"; count].join(", "), joined(count, ", ", |at| at.to_string()));
    let results = joined(count, ", ", |at| format!("r{at}"));
    format!(
        "func @wide() -> ({types}) {{\n return {values}\n}}
         func @main() {{\n {results} = call @wide()\n print r999\n return\n}}"
    )
}

fn with_export(bytes: usize) -> String {
    let name = "x".repeat(bytes);
    format!("export func @{name}() {{\n return\n}}\nfunc @main() {{\n print 1\n return\n}}")
}

/// A program of a given size, the most that it may have, and the start of its refusal at one more.
type Limited = (fn(usize) -> String, usize, &'static str);

const DECLARATIONS: [Limited; 5] = [
    (with_fields, 10_000, "`Wide` has 10001 fields"),
    (with_supertypes, 63, "`T64` has 64 supertypes"),
    (with_params, 1000, "`@wide` has 1001 parameters"),
    (with_results, 1000, "`@wide` has 1001 results"),
    (with_export, 100_000, "xxx...` has 100001 bytes"),
];

fn declarations_past_a_limit_are_refused_by_name() {
    for (program, most, start) in DECLARATIONS {
        let refused = refusal(&program(most + 1));
        let expected = format!("{start}, and WebAssembly engines accept {most}");
        assert!(refused.contains(&expected), "{refused}");
    }
}

fn declarations_at_a_limit_run() {
    let mut batch = Batch::default();
    for (program, most, name) in DECLARATIONS {
        batch.add(name, &parse(&program(most)), Level::O0, &[Vec::new()]);
    }
    batch.check();
}

fn too_many_locals_are_refused_by_name() {
    let loads = joined(50_001, "\n", |at| format!("v{at} = getglobal g"));
    let stores = joined(50_001, "\n", |at| format!("setglobal g, v{at}\nsetglobal g, v{at}"));
    let refused =
        refusal(&format!("global g: i64\nfunc @main() {{\n{loads}\n{stores}\nreturn\n}}"));
    let expected = "cannot write `@main`: it would have more than the 50000 locals";
    assert!(refused.contains(expected) && refused.contains("2:"), "{refused}");
}

/// The result of `new_array` is one of its operands too, and the elements are packed.
fn long_arrays_run() {
    let mut batch = Batch::default();
    for count in [10_000, 10_001] {
        let numbers = joined(count - 1, ", ", |at| (at as i64 - 5000).to_string());
        let program = format!(
            "array Shorts [i16]\narray Links [ref any]
             func @main(i: i64) {{
               s = new_array Shorts({numbers}, i)\n x = getitem s, i\n n = length s\n print x, n
               a = new_array Links(s)\n a = new_array Links({}a)
               first = getitem a, 0\n last = getitem a, {}\n same = ptr_eq last, a
               print first, last, same\n return\n}}",
            "null, ".repeat(count - 1),
            count - 1,
        );
        let inputs = each_of(&[0, 9999, 10_000, 10_001]);
        for level in [Level::O0, Level::O1] {
            batch.add(&format!("{count} elements"), &parse(&program), level, &inputs);
        }
    }
    batch.check();
}

fn long_switches_run() {
    let mut batch = Batch::default();
    for edges in [65_521, 65_522, 131_043] {
        let targets = joined(edges - 1, ", ", |at| format!("b{}", at % 7));
        let arms = joined(7, "\n", |at| format!("b{at}:\n print {at}\n return"));
        let program = format!(
            "func @main(i: i64) {{\nentry:\n switch i, {targets}, other
             {arms}\nother:\n print -1\n return\n}}"
        );
        let inputs = [0, 65_519, 65_520, 65_521, 131_039, 131_040, 131_041, 131_042, -1, 1 << 32];
        batch.add(&format!("{edges} edges"), &parse(&program), Level::O0, &each_of(&inputs));
    }
    batch.check();
}

/// It takes two functions to fill the table, and the global moves the border between them.
fn large_prebuilt_objects_run() {
    let contents =
        joined(100_002, ", ", |at| if at < 99_990 { "0".into() } else { at.to_string() });
    let program = format!(
        "object $table: [i64] {{ {contents} }}\nglobal g: i64 = 7
         func @main(i: i64) {{\n x = getitem $table, i\n y = getglobal g\n print x, y\n return\n}}"
    );
    let module = parse(&program);
    let binary = optimize(module.clone(), Level::O0, Rewrite::All).bytes;
    assert!(read(&binary).func_named("eggress.start.1").is_some());
    let mut batch = Batch::default();
    batch.add("table", &module, Level::O0, &each_of(&[0, 99_998, 99_999, 100_000, 100_001]));
    batch.check();
}

fn assert_copied(written: &Written, function: &str, reason: &str) {
    let copied = written.copied.iter().find(|it| it.function == function);
    assert!(copied.is_some_and(|it| it.reason.contains(reason)), "{:?}", written.copied);
}

/// The input keeps these values on the operand stack, which has no limit.
fn a_function_that_would_have_too_many_locals_keeps_its_code() {
    let binary = assemble(&format!(
        r#"{GAINS} (global $g (export "g") (mut i32) (i32.const 0))
           (func $tall (export "tall") {} (if (global.get $g) (then unreachable)) {})"#,
        "global.get $g ".repeat(50_001),
        "global.set $g ".repeat(50_001),
    ));
    let written = optimize(read(&binary), Level::O0, Rewrite::All);
    assert_copied(&written, "tall", "50000 locals");
    assert_eq!(written.rewritten, 1);
}

/// Some engines take such input.
fn a_list_of_too_many_elements_keeps_its_code() {
    let binary = assemble(&format!(
        r#"{GAINS} (type $ints (array i32))
           (func $long (export "long") (result (ref $ints)) {} array.new_fixed $ints 10001)"#,
        joined(10_001, " ", |at| format!("i32.const {at}")),
    ));
    assert_copied(&optimize(read(&binary), Level::O1, Rewrite::All), "long", "10000 elements");
}

/// Each `try_table` of the input has half of the clauses that the call would get.
fn a_call_under_too_many_handlers_keeps_its_code() {
    let clauses = |first: usize| joined(5001, " ", |at| format!("(catch {} $out)", first + at));
    let binary = assemble(&format!(
        r#"(import "m" "f" (func $callee)) {GAINS} {}
           (func $f (export "f") (block $out (try_table {} (try_table {} call $callee))))"#,
        "(tag)".repeat(10_002),
        clauses(0),
        clauses(5001),
    ));
    assert_copied(&optimize(read(&binary), Level::O0, Rewrite::All), "f", "10000 handlers");
}

/// The clause that takes an `exnref` makes a `try_table` of the `try` too.
fn a_handler_adds_no_multiple_results_if_they_are_off() {
    let mut module = read(&assemble(
        r#"(import "m" "f" (func $callee)) (tag $pair (param i32 i32))
           (func $f (export "f") (result i32)
             block (result exnref) try_table (catch_all_ref 0) call $callee end
               try (result i32) call $callee i32.const 0 catch $pair i32.add end return
             end throw_ref)"#,
    ));
    assert_eq!(optimize(module.clone(), Level::O0, Rewrite::All).rewritten, 1);
    module.target.multiple_results = false;
    assert_copied(&optimize(module, Level::O0, Rewrite::All), "f", "multiple results");
}

/// Unboxing needs one more signature.
fn a_module_with_no_room_for_a_type_is_unchanged() {
    use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
    use wasm_encoder::{RawSection, TypeSection};

    let small = assemble(FIBONACCI);
    let mut full = wasm_encoder::Module::new();
    for payload in wasmparser::Parser::new(0).parse_all(&small).map(Result::unwrap) {
        if let wasmparser::Payload::TypeSection(reader) = payload {
            let mut types = TypeSection::new();
            RoundtripReencoder.parse_type_section(&mut types, reader).unwrap();
            (types.len()..1_000_000).for_each(|_| types.ty().function([], []));
            full.section(&types);
        } else if let Some((id, range)) = payload.as_section() {
            full.section(&RawSection {
                id,
                data: &small[range.start as usize..range.end as usize],
            });
        }
    }
    let written = optimize(read(full.as_slice()), Level::O2, Rewrite::Improved);
    assert_copied(&written, "f", "1000000 types");
    assert!(written.rewritten == 0 && written.bytes == full.as_slice());
}

/// A tail call by reference of the unboxed copy of `$get` needs a segment to declare that.
fn a_module_with_no_room_for_a_segment_is_unchanged() {
    let with_segments = |count: usize| {
        let binary = assemble(&format!(
            r#"(type $box (struct (field i32))) (type $get (func (param (ref $box)) (result i32)))
               (elem declare func $get) {}
               (func $get (type $get) (struct.get $box 0 (local.get 0)))
               (func $f (export "f") (param i32) (result i32)
                 (return_call_ref $get (struct.new $box (local.get 0)) (ref.func $get)))"#,
            "(elem func)".repeat(count - 1)
        ));
        let mut module = read(&binary);
        module.funcs.values_mut().for_each(|function| function.noinline = true);
        (optimize(module, Level::O2, Rewrite::Improved), binary)
    };
    assert_eq!(with_segments(99_999).0.rewritten, 2);
    let (written, binary) = with_segments(100_000);
    assert_copied(&written, "f", "100000 element segments");
    assert!(written.bytes == binary);
}
