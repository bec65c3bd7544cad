//! Input past a limit is refused with a short message. `docs/limits.md` lists the limits.

use crate::Folder;

#[track_caller]
fn refused(name: &str, text: String, message: &str) -> String {
    let command = if name.ends_with(".rules") { "rules check" } else { "opt" };
    let ended = Folder::new().with(name, text).fails(&format!("{command} {name}"), 1, message);
    assert!(
        ended.err.len() < 20_000 && ended.err.lines().all(|line| line.len() < 500),
        "{ended:?}"
    );
    ended.err
}

#[cfg(target_os = "linux")]
#[test]
fn an_endless_input_is_refused_within_two_gigabytes() {
    for (line, message) in [
        ("opt - --from eir < /dev/zero", "larger than 256 MiB"),
        ("rules check /dev/zero", "larger than 4 MiB"),
    ] {
        let ended = Folder::new().in_shell("ulimit -v 2000000", line);
        assert!(ended.status == 1 && ended.err.contains(message), "{ended:?}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn many_cores_do_not_use_up_the_address_space() {
    let folder =
        Folder::new().with("a.eir", include_str!("../../examples/programs/vector_calls.eir"));
    let ended = folder.in_shell("ulimit -v 2000000; export RAYON_NUM_THREADS=1024", "opt a.eir");
    assert_eq!((ended.status, ended.out), (0, folder.ok("opt a.eir")));
}

#[cfg(target_os = "linux")]
#[test]
fn running_out_of_memory_is_an_error() {
    let hoard = "func @main() {\n  first = malloc_array [ref any], 1\n  jump again\nagain:\n  \
        next = malloc_array [ref any], 4000000\n  setitem next, 3999999, first\n  \
        first = same_as next\n  jump again\n}";
    let ended = Folder::new().with("a.eir", hoard).in_shell("ulimit -v 120000", "run a.eir");
    assert!(ended.status == 1 && ended.err.starts_with("memory allocation"), "{ended:?}");
}

#[test]
fn readers_give_up_on_a_file_of_faults() {
    let many = |line: &str| line.repeat(3000);
    for (name, text) in [
        ("a.eir", many("?\n")),
        ("a.eir", format!("func @f() {{\n{}}}", many("?\n"))),
        ("a.bril", format!("@f {{\n{}}}", many("?;\n"))),
        ("a.bril", format!("@f {{\n{}}}", many("print x;\njmp .y;\n"))),
        ("a.json", format!("{{\"functions\": [\n{}1]}}", many("1,\n"))),
        ("a.rules", many("rule r: ?\n")),
        ("a.rules", many("rule r: (oops) => 1\n")),
    ] {
        refused(name, text, "and many more errors");
    }
}

#[test]
fn a_message_is_short_however_long_the_name() {
    let name = "é".repeat(20_000);
    refused("a.eir", format!("func @f() {{\n  return {name}\n}}"), "never assigned");
    refused("a.eir", format!("struct {name} {{}}\nstruct {name} {{}}"), "defined twice");
    refused("a.bril", format!("@f {{ print {name}; }}"), "undefined variable");
    refused("a.json", format!("{{\"functions\": \"{name}\"}}"), "not Bril");
    refused("a.rules", format!("rule r: ({name} ?x) => ?x"), "a.rules:1:10");
}

#[test]
fn deep_nesting_is_refused() {
    let deep = |open: &str| open.repeat(50_000);
    refused("a.eir", format!("global g: {}", deep("ref [")), "nest more than 200");
    refused("a.bril", format!("@f(x: {}int", deep("ptr<")), "over 100 pointers");
    let ty = format!("{}1{}", deep("{\"ptr\":"), deep("}"));
    refused(
        "a.json",
        format!("{{\"functions\": [{{\"name\": \"f\", \"type\": {ty}}}]}}"),
        "recursion limit",
    );
    refused("a.rules", format!("rule r: {}", deep("(neg ")), "nested more than 32");
    refused("a.rules", format!("rule r: (neg ?x) => ?x if {}", deep("(")), "nested more than 32");
    refused(
        "a.rules",
        format!("rule r: (neg ?x) => ?x if {}", deep("1 + ")),
        "more than 200 terms",
    );
}

#[test]
fn generic_functions_that_multiply_are_refused() {
    let program = |params: &str, call: &str, start: &str| {
        format!(
            "generic func @f({params}) {{\n  {call}\n  return\n}}\n\
             func @main() {{\n  call @f({start})\n  return\n}}"
        )
    };
    refused("a.eir", program("rest: ...", "call @f(rest, rest)", "1"), "takes at most 1000");
    refused("a.eir", program("T: type", "call @f(type ref [T])", "type i64"), "64");
    // The type doubles in length with each copy, and then a message names it.
    let wide = (0..60).map(|n| {
        format!(
            "generic func @f{n}(T: type) {{\n  call @f{}(type ref func(T, T))\n  return\n}}\n",
            n + 1
        )
    });
    let last = "generic func @f60(T: type) {\n  x = neg T null\n  return\n}\n\
        func @main() {\n  call @f0(type i64)\n  return\n}";
    refused("a.eir", wide.collect::<String>() + last, "ref func(ref func(");
}

#[test]
fn families_that_multiply_are_refused() {
    let family = |name: &str| format!("for {name} in [0, 1, 2, 3, 4, 5, 6, 7, 8, 9] ");
    let cube = family("a") + &family("b") + &family("c");
    refused("a.rules", format!("rule r {cube}{}: (neg ?x) => ?x", family("d")), "1000 members");
    refused(
        "a.rules",
        format!("rule r {}: (neg ?x) => ?x", "for a in [1] ".repeat(40)),
        "32 names",
    );
    let guard = format!("{}1 > a", "1 + ".repeat(150));
    let rules = (0..2).map(|n| format!("rule r{n} {cube}: (neg ?x) => ?x if {guard}\n"));
    refused("a.rules", rules.collect(), "more than 250000 terms");
}

#[test]
fn rules_that_never_stop_run_into_a_budget() {
    let program = "func @main(x: i64, y: i64) {\n  z = sub x, y\n  print z\n  return\n}";
    for rule in [
        "(sub ?x ?y) => (sub (neg ?y) (neg ?x))",
        "(sub ?x ?y) => (sub (sub ?x (sub ?x ?x)) (sub ?y (sub ?y ?y)))",
    ] {
        let folder =
            Folder::new().with("a.eir", program).with("a.rules", format!("rule r: {rule}"));
        let ended = folder.piped("opt a.eir --rules a.rules --no-default-rules", "");
        assert!(ended.err.contains("`r` was still applying"), "{}", ended.err);
        assert_eq!(folder.piped("run - --from eir -- 5 3", ended.out).out, "2\n");
    }
}
