//! Generic functions in `.eir`.

use eggress::formats::eir::{parse, print};

use crate::{names, output};

/// Reads `templates` and a `@main` with the lines of `main`, which `;` parts.
fn source(templates: &str, main: &str) -> String {
    format!("{templates}\nfunc @main() {{\n{}\nreturn\n}}\n", main.replace(';', "\n"))
}

#[track_caller]
fn check(templates: &str, main: &str, copies: &[&str], printed: &str) {
    let module = parse(&source(templates, main)).unwrap_or_else(|faults| panic!("{faults}"));
    let mut found = names(&module);
    found.retain(|name| name.contains('.'));
    assert_eq!(found, copies);
    assert_eq!(output(&module).trim_end().replace('\n', ";"), printed);
    assert_eq!(output(&parse(&print(&module)).unwrap()), output(&module));
}

#[track_caller]
fn refused(templates: &str, main: &str, message: &str) {
    let faults = parse(&source(templates, main)).unwrap_err().to_string();
    assert!(faults.contains(message), "{faults}");
}

const SHOW: &str = "generic func @show(x: T) {\nprint x\nreturn\n}";
const SHOW_CONSTANT: &str = "generic func @show(const x: T) {\nprint x\nreturn\n}";

#[test]
fn ordinary_arguments_key_on_their_type() {
    let module = parse(&source(SHOW, "call @show(1); call @show(2); call @show(1.0)")).unwrap();
    assert_eq!(names(&module), ["main", "show.i64", "show.f64"]);
    assert!(output(&module).starts_with("1\n2\n1."));
}

#[test]
fn marked_arguments_key_on_their_bits() {
    let calls =
        ["1", "true", "1.0", "0.0", "-0.0", "nan", "nan"].map(|it| format!("call @show({it})"));
    let module = parse(&source(SHOW_CONSTANT, &calls.join(";"))).unwrap();
    let copies = ["show.1", "show.true", "show.1_0", "show.0_0", "show.minus0_0", "show.NaN"];
    assert_eq!(names(&module)[1..], copies);
    assert_eq!(output(&module).lines().count(), 7);
}

#[test]
fn types_functions_and_null_key_on_their_value() {
    let templates = "struct Box { x: i64 }
        func @one() -> i64 {\nreturn 1\n}
        func @two() -> i64 {\nreturn 2\n}
        generic func @apply(f: F) {\nx = call_indirect f()\nprint x\nreturn\n}
        generic func @missing(p: ref Box) {\nx = ptr_eq p, null\nprint x\nreturn\n}
        generic func @make(T: type, n: i64) -> ref [T] {\na = malloc_array [T], n\nreturn a\n}";
    let main = "call @apply(@one); call @apply(@two); call @apply(@one)
        p = malloc Box; call @missing(p); call @missing(null)
        a = call @make(type bool, 2); x = getitem a, 1; print x";
    let copies = ["apply.one", "apply.two", "missing.Box", "missing.null", "make.bool.i64"];
    check(templates, main, &copies, "1;2;1;false;true;false");
    refused(
        templates,
        "f = same_as @one; call @apply(f)",
        "argument 1 of `@apply` is part of its key",
    );
    refused(templates, "call @make(1, 2)", "must be a type");
    refused(templates, "call @missing(type i64)", "must be a value");
}

#[test]
fn a_variable_in_a_marked_place_is_refused() {
    refused(SHOW_CONSTANT, "x = add 1, 2; call @show(x)", "so it must be a constant");
}

#[test]
fn the_number_of_arguments_is_part_of_the_key() {
    let templates = "generic func @sum(x: T) -> T {\nreturn x\n}
        generic func @sum(x: T, rest: ...) -> T {\ny = call @sum(rest)\nz = add x, y\nreturn z\n}";
    let main = "a = call @sum(1, 2); b = call @sum(1, 2, 3); print a, b";
    check(templates, main, &["sum.i64.i64", "sum.i64.i64.i64", "sum.i64"], "3 6");
    refused(templates, "call @sum()", "no `@sum` takes 0 arguments");
}

#[test]
fn recursion_with_one_key_makes_one_copy_each() {
    let step = |name: &str, other: &str, end: bool| {
        format!(
            "generic func @{name}(n: T) -> bool {{\nz = eq n, 0\nbranch z, end, more\nend:
            return {end}\nmore:\nm = sub n, 1\nr = call @{other}(m)\nreturn r\n}}\n"
        )
    };
    let templates = step("even", "odd", true) + &step("odd", "even", false);
    check(&templates, "x = call @even(i32 7); print x", &["even.i32", "odd.i32"], "false");
}

#[test]
fn a_growing_key_stops_at_a_limit() {
    let grow = "generic func @grow(T: type) {
        call @grow(type ref [T])\ncall @grow(type ptr T)\nreturn\n}";
    refused(grow, "call @grow(type i64)", "the key of `@grow` keeps growing");
}

#[test]
fn a_literal_takes_the_type_of_its_peers() {
    let max = "generic func @max(a: T, b: T) -> T {\nc = gt a, b\nr = select c, a, b\nreturn r\n}";
    check(max, "x = const i32 3; y = call @max(1, x); print y", &["max.i32.i32"], "3");
}

#[test]
fn a_variable_that_widens_gets_only_its_final_copy() {
    let templates = "struct A { x: i64 }\nstruct B : A {}
        generic func @get(p: T) -> i64 {\nx = getfield p, T.x\nreturn x\n}";
    let main = "p = new B(1); x = call @get(p); p = new A(2); y = call @get(p); print x, y";
    check(templates, main, &["get.A"], "1 2");
}

#[test]
fn mistakes_in_templates_are_named() {
    let get = "generic func @get(p: T) {\nx = getfield p, T.x\nreturn\n}";
    refused(get, "call @get(1)", "`T` is `i64`, not a reference");
    refused(get, "call @get(1)", "this is in `@get.i64`, for the call at 6:1");
    refused(get, "f = same_as @get", "is generic, so it can only be called");
    refused(
        "generic func @f(const n: i64) {\nn = add n, 1\nreturn\n}",
        "call @f(1)",
        "`n` is a constant here",
    );
    refused("generic func @f(a: ..., b: T) {\nreturn\n}", "", "only the last parameter");
    refused("generic func @main() {\nreturn\n}", "", "defined twice");
    refused("export generic func @f() {\nreturn\n}", "", "cannot be `export`");
}
