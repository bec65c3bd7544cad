//! `run --profile`, `instrument`, and the flag `--profile` of `opt` and `explain`.

use std::fs;

use eggress::profile::Profile;

use crate::Folder;

const METHODS: &str = include_str!("../../examples/programs/methods.eir");

/// With `a.eir`, and its profile `a.profile`.
fn trained() -> Folder {
    let folder = Folder::new().with("a.eir", METHODS);
    folder.ok("run a.eir --profile a.profile -- 200");
    folder
}

fn allocs(folder: &Folder, file: &str) -> u64 {
    assert_eq!(
        folder.ok(&format!("run {file} --stats s.json -- 1000")),
        folder.ok("run a.eir -- 1000")
    );
    folder.json("s.json")["allocs"].as_u64().unwrap()
}

#[test]
fn a_profile_removes_what_nothing_else_can() {
    let folder = trained();
    folder.ok("opt a.eir -o blind.eir");
    folder.ok("opt a.eir --profile a.profile -o trained.eir");
    assert_eq!(
        ["a.eir", "blind.eir", "trained.eir"].map(|it| allocs(&folder, it)),
        [1980, 1980, 80]
    );
}

#[test]
fn an_object_that_a_rare_call_keeps_stays_whole() {
    let folder = Folder::new().with("a.eir", include_str!("kept_by_a_rare_call.eir"));
    assert_eq!(folder.ok("run a.eir --profile a.profile -- 5000"), "13502493\n");
    folder.ok("opt a.eir --profile a.profile -o b.eir");
    assert_eq!(folder.ok("run b.eir -- 5000"), "13502493\n");
}

#[test]
fn runs_add_up_and_explain_says_what_went() {
    let folder = trained();
    folder.ok("run a.eir --profile b.profile -- 800");
    let text = folder.ok("explain a.eir --profile a.profile --profile b.profile");
    assert!(text.starts_with("of the 1980 allocations in the profile, about 96% went\n"), "{text}");
    assert!(text.contains("in @main, about 50 times"), "{text}");
}

#[test]
fn a_run_that_traps_still_writes_its_profile() {
    let folder =
        Folder::new().with("a.bril", "@main(n: int) {\n  q: int = div n n;\n  print q;\n}\n");
    folder.fails("run a.bril --profile a.profile -- 0", 2, "zero");
    let profile = Profile::read(&fs::read(folder.path("a.profile")).unwrap()).unwrap();
    assert_eq!(Vec::from_iter(profile.entries.into_values()), [1]);
    folder.ok("opt a.bril --profile a.profile");
}

#[test]
fn line_endings_do_not_make_another_program() {
    let folder = trained().with("saved.eir", format!("\u{feff}{}", METHODS.replace('\n', "\r\n")));
    assert_eq!(
        folder.ok("opt saved.eir --profile a.profile"),
        folder.ok("opt a.eir --profile a.profile")
    );
}

#[test]
fn the_profile_of_another_program_is_refused() {
    let folder = trained().with("edited.eir", METHODS.replace("i, 100", "i, 101"));
    folder.fails("opt edited.eir --profile a.profile", 1, "belongs to another program");
    folder.fails("explain loop.eir --profile a.profile", 1, "belongs to another program");
    folder.ok("run loop.eir --profile loop.profile -- 3");
    folder.fails("opt a.eir --profile a.profile --profile loop.profile", 1, "than a.profile does");
}

#[test]
fn a_damaged_profile_is_refused_with_the_cause() {
    let good = fs::read(trained().path("a.profile")).unwrap();
    let changed = |at: usize| {
        let mut bytes = good.clone();
        bytes[at] ^= 2;
        bytes
    };
    for (bytes, cause) in [
        (Vec::new(), "it is no profile"),
        (METHODS.into(), "it is no profile"),
        (good[..20].to_vec(), "ends inside its header"),
        (good[..good.len() - 1].to_vec(), "it should have"),
        (good.repeat(2), "it should have"),
        (changed(8), "version 3 of the format"),
        (changed(23), "promises more than it holds"),
        (changed(32), "checksum"),
        (changed(good.len() - 9), "checksum"),
    ] {
        let folder = Folder::new().with("a.eir", METHODS).with("bad.profile", bytes);
        let ended = folder.fails("opt a.eir --profile bad.profile -o out.eir", 1, cause);
        assert!(ended.err.contains("bad.profile") && !folder.path("out.eir").exists());
    }
}

#[test]
fn no_output_replaces_a_profile_or_its_program() {
    let folder = trained();
    for line in [
        "opt a.eir --profile a.profile -o a.profile",
        "opt a.eir --profile a.profile --stats a.profile",
        "explain a.eir --profile a.profile --html a.profile",
        "run a.eir --profile a.eir -- 1",
    ] {
        assert_eq!(folder.piped(line, "").status, 2, "{line}");
    }
    folder.ok("opt a.eir --profile a.profile");
}

#[cfg(feature = "wasm")]
#[test]
fn instrument_takes_only_wasm() {
    let folder = Folder::new().with("a.wat", "(func (export \"f\"))");
    folder.ok("instrument a.wat -o counting.wat");
    assert!(folder.read("counting.wat").contains("(export \"eggress.profile\" (memory 0))"));
    folder.fails("instrument counting.wat -o twice.wasm", 1, "this is one already");
    folder.fails("instrument a.wat -o a.eir", 2, "is WebAssembly");
    folder.fails("instrument loop.eir", 2, "run loop.eir --profile");
    assert_eq!(folder.piped("instrument a.wat -o a.wat", "").status, 2);
}
