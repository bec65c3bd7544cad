//! `eggress opt`.

use std::fs;

use crate::{BOXED_LOOP, Folder};

const SUM: &str = "func @main(x: i64) {\n  y = add x, 2\n  z = add y, 3\n  print z\n  return\n}\n";

#[test]
fn the_result_runs_without_allocating() {
    let folder = Folder::new();
    assert_eq!(folder.ok("opt loop.eir -o out.eir --stats opt.json --verify-each"), "");
    assert_eq!(folder.ok("run out.eir --stats run.json -- 1000"), "499500\n");
    assert_eq!(folder.json("run.json")["allocs"], 0);
    let stats = folder.json("opt.json");
    assert_eq!(stats["ops_before"], 14);
    assert!(stats["ops_after"].is_u64() && stats["optimize_seconds"].is_f64());
    assert!(stats["frames"].is_object() && !stats["rules"].as_object().unwrap().is_empty());
    assert_eq!(stats["remarks"][0]["fate"], "removed");
}

#[test]
fn pipes_threads_and_upper_case_change_nothing() {
    let folder = Folder::new().with("LOOP2.EIR", BOXED_LOOP).with("loop.txt", BOXED_LOOP);
    let expected = folder.ok("opt loop.eir");
    for line in [
        "opt LOOP2.EIR",
        "opt loop.txt --from EIR",
        "opt loop.eir -j3 -o -",
        "opt loop.eir -O0 -O2",
    ] {
        assert_eq!(folder.ok(line), expected, "{line}");
    }
    assert_eq!(folder.piped("opt - --from eir", BOXED_LOOP).out, expected);
    folder.ok("opt loop.eir -o loop.eir");
    assert_eq!(folder.read("loop.eir"), expected);
}

#[test]
fn flags_choose_what_runs() {
    let folder = Folder::new();
    for line in ["-O0", "--no-default-rules", "--passes phis,clean"] {
        assert!(folder.ok(&format!("opt loop.eir {line}")).contains("malloc"), "{line}");
    }
    assert!(folder.ok("opt loop.eir --passes phis,regions").contains("):"));
    assert!(
        !folder
            .ok("opt loop.eir --passes phis,regions --emit locals --coalesce aggressive")
            .contains("):")
    );
    let ended = folder.piped("opt loop.eir --print-after phis", "");
    assert!(ended.err.starts_with("// after phis\nfunc @main") && ended.err.contains("malloc"));
    assert!(!ended.out.contains("malloc"));
}

#[test]
fn no_multiple_results_forbids_only_new_ones() {
    let folder = Folder::new()
        .with("two.eir", "export func @two() -> (i64, i64) {\n  return 1, 2\n}")
        .with("generator.eir", include_str!("../../examples/programs/generator.eir"));
    assert!(folder.ok("opt two.eir --no-multiple-results").contains("return 1, 2"));
    folder.ok("opt generator.eir --no-multiple-results --verify-each -o out.eir");
    assert!(!folder.read("out.eir").contains("-> ("));
    assert_eq!(folder.ok("run out.eir -- 7"), folder.ok("run generator.eir -- 7"));
}

#[test]
fn rules_come_from_files_and_folders() {
    let twice = "func @main(x: i64) {\n  y = popcnt x\n  z = popcnt y\n  print z\n  return\n}";
    let folder = Folder::new().with("twice.eir", twice);
    let folder = folder.with("a.rules", "rule mine: (popcnt (popcnt ?x)) => (clz ?x)");
    assert!(folder.ok("opt twice.eir --rules a.rules").contains("clz"));
    assert!(folder.ok("opt twice.eir --rules . --no-default-rules").contains("clz"));
    assert!(!folder.ok("opt twice.eir --rules . --disable-rule mine").contains("clz"));
    folder.fails("opt twice.eir --rules gone.rules", 1, "cannot read gone.rules");
    let folder = folder.with("b.rules", "rule bad: (add ?x 0) => ?y");
    folder.fails("opt twice.eir --rules b.rules", 1, "b.rules:1:25");
}

#[test]
fn formats_convert_into_each_other() {
    let folder = Folder::new().with("sum.eir", SUM);
    for level in ["-O0", "-O2"] {
        folder.ok(&format!("opt sum.eir -o sum.bril {level}"));
        folder.ok(&format!("opt sum.bril -o sum.json {level}"));
        let back = folder.ok(&format!("opt sum.json --to eir {level}"));
        assert_eq!(folder.piped("run - --from eir -- 1", &back).out, "6\n");
    }
    folder.fails("opt loop.eir -o loop.bril -O0", 1, "Bril has no `malloc`");
}

#[test]
fn bad_input_names_the_place_and_leaves_the_output_alone() {
    let folder = Folder::new().with("bad.eir", SUM.replace("add y", "ad y")).with("out.eir", "old");
    let ended = folder.fails("opt bad.eir -o out.eir", 1, "bad.eir:3:7");
    assert!(ended.err.contains("z = ad y, 3") && ended.err.contains("did you mean `add`?"));
    folder.fails("opt gone.eir -o out.eir", 1, "cannot read gone.eir");
    folder.fails("opt loop.eir -o out.eir --stats no/such.json", 1, "cannot write no/such.json");
    folder.fails("opt loop.eir -o no/such.eir", 1, "cannot write no/such.eir");
    assert_eq!(folder.read("out.eir"), "old");
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 3);
}

#[test]
fn a_generator_is_printed_as_one_until_it_is_spilled() {
    let folder = Folder::new().with("g.eir", include_str!("../../examples/programs/generator.eir"));
    let ended = folder.piped("opt g.eir --print-after phis", "");
    assert!(ended.err.contains("generator @steps(n: i64) yields i64 {"), "{}", ended.err);
}
