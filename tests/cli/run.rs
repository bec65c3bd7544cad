//! `eggress run`.

use crate::Folder;

const DIVIDE: &str = "func @main(d: i64) {\n  print d\n  q = div 10, d\n  print q\n  return\n}\n";

#[test]
fn it_prints_and_counts() {
    let folder = Folder::new();
    assert_eq!(folder.ok("run loop.eir --stats s.json -- 10"), "45\n");
    let expected = serde_json::json!({
        "format_version": 1,
        "instructions": 88, "allocs": 11, "loads": 11, "stores": 10, "copies": 0
    });
    assert_eq!(folder.json("s.json"), expected);
}

#[test]
fn arguments_are_checked_and_may_be_negative() {
    let folder = Folder::new().with("d.eir", DIVIDE);
    assert_eq!(folder.ok("run d.eir -- -5"), "-5\n-2\n");
    assert_eq!(folder.ok("run d.eir -5"), "-5\n-2\n");
    folder.fails("run d.eir", 2, "`@main` takes 1 argument, not 0");
    folder.fails("run d.eir -- five", 2, "`five` is not a valid `i64`");
}

#[test]
fn a_trap_exits_with_2_after_the_output_so_far() {
    let folder = Folder::new().with("d.eir", DIVIDE);
    let ended = folder.fails("run d.eir --stats s.json -- 0", 2, "division by zero in `@main`");
    assert!(ended.out == "0\n" && ended.err.contains("d.eir:3:7"));
    assert!(folder.json("s.json")["instructions"].is_u64());
    folder.fails("run loop.eir --fuel 100 -- 1000", 2, "out of fuel");
}

#[test]
fn a_program_that_cannot_run_is_bad_input() {
    let outside = "extern func @f()\nfunc @main() {\n  call @f()\n  return\n}";
    let folder = Folder::new().with("empty.eir", "").with("outside.eir", outside);
    folder.fails("run empty.eir", 1, "empty.eir has no function `@main`");
    folder.fails("run outside.eir", 1, "`f` has no definition");
}
