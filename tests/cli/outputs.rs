//! An output is replaced whole or not at all, and nothing else is touched.

use std::fs;

use crate::{BOXED_LOOP, Folder};

#[test]
fn a_report_never_replaces_the_input_or_the_result() {
    let folder = Folder::new();
    for line in [
        "opt loop.eir --stats ./loop.eir",
        "opt loop.eir -o new.eir --stats new.eir",
        "run loop.eir --stats loop.eir -- 1",
        "explain loop.eir --html loop.eir",
        "compare loop.eir --stats loop.eir",
        "rules check loop.eir --replay loop.eir",
    ] {
        folder.fails(line, 2, "named twice");
    }
    assert_eq!(folder.read("loop.eir"), BOXED_LOOP);
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 1);
}

#[test]
fn no_output_replaces_a_rule_file_or_a_program_in_a_folder() {
    const RULES: &str = "rule wrong: (add ?x 1) => ?x";
    let folder = Folder::new();
    fs::create_dir(folder.path("in")).unwrap();
    let folder = folder.with("in/a.rules", RULES).with("in/b.eir", BOXED_LOOP);
    for rules in ["in", "in/a.rules"] {
        for line in [
            "opt loop.eir -o",
            "opt loop.eir --stats",
            "explain loop.eir --html",
            "explain loop.eir --dot",
            "explain loop.eir --function main --egraph",
            "compare loop.eir --stats",
            #[cfg(feature = "wasm")]
            "opt loop.eir -o new.wasm --symbol-map",
        ] {
            folder.fails(&format!("{line} in/a.rules --rules {rules}"), 2, "would be overwritten");
        }
    }
    for line in [
        "compare in --stats in/b.eir",
        "rules check in --replay in/a.rules",
        "rules check in --with in/b.eir --replay in/b.eir",
    ] {
        folder.fails(line, 2, "would be overwritten");
    }
    assert_eq!([folder.read("in/a.rules"), folder.read("in/b.eir")], [RULES, BOXED_LOOP]);
    folder.ok("compare in --stats in/table.txt");
}

#[cfg(unix)]
#[test]
fn an_output_keeps_its_link_and_its_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = Folder::new().with("real.eir", "old");
    let set_mode =
        |mode| fs::set_permissions(folder.path("real.eir"), fs::Permissions::from_mode(mode));
    set_mode(0o640).unwrap();
    for (link, target) in [("link.eir", "real.eir"), ("ahead.eir", "future.eir")] {
        symlink(target, folder.path(link)).unwrap();
        folder.ok(&format!("opt loop.eir -o {link}"));
        assert!(folder.path(link).is_symlink() && folder.read(target).contains("@main"));
    }
    assert_eq!(fs::metadata(folder.path("real.eir")).unwrap().permissions().mode() & 0o777, 0o640);
    set_mode(0o444).unwrap();
    folder.fails("opt loop.eir -o link.eir", 1, "cannot write link.eir: permission denied");
    symlink("ring.eir", folder.path("ring.eir")).unwrap();
    folder.fails("opt loop.eir -o ring.eir", 1, "loop");
}

#[cfg(unix)]
#[test]
fn a_write_that_fails_half_way_leaves_the_old_output_whole() {
    let long = format!("func @main() {{\n{}return\n}}", "print 1\n".repeat(200));
    let folder = Folder::new().with("long.eir", &long).with("old", "old");
    for line in [
        "opt long.eir -O0 -o old",
        "opt long.eir -O0 -o long.eir",
        "opt loop.eir --stats old",
        "explain loop.eir --html old",
    ] {
        let ended = folder.in_shell("ulimit -f 1", line);
        assert!(ended.status == 1 && ended.err.contains("cannot write"), "{ended:?}");
        assert_eq!((&*folder.read("old"), &folder.read("long.eir")), ("old", &long));
        assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 3);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn devices_and_descriptors_are_written_where_they_are() {
    let folder = Folder::new().with("log", "earlier\n");
    let expected = folder.ok("opt loop.eir");
    assert_eq!(folder.ok("opt loop.eir -o /dev/stdout --stats /dev/null"), expected);
    assert_eq!(folder.in_shell(":", "opt loop.eir -o /dev/stdout >> log").status, 0);
    assert_eq!(folder.read("log"), format!("earlier\n{expected}"));
    for line in
        ["opt loop.eir -o /dev/full", "opt loop.eir > /dev/full", "run loop.eir 1 > /dev/full"]
    {
        let ended = folder.in_shell(":", line);
        assert!(ended.status == 1 && ended.err.contains("No space left"), "{ended:?}");
    }
}
