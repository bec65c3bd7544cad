//! Files and flags of one release mean the same in every later one. The files in `version1/`,
//! `version2/` and `profile1/` are never edited.

use serde_json::Value;

use crate::Folder;

fn frozen() -> Folder {
    copy_of(&["version1", "profile1"])
}

fn copy_of(names: &[&str]) -> Folder {
    let folder = Folder::new();
    let list = |name| std::fs::read_dir(format!("{}/tests/cli/{name}", env!("CARGO_MANIFEST_DIR")));
    for entry in names.iter().flat_map(|name| list(name).unwrap()) {
        let entry = entry.unwrap();
        std::fs::copy(entry.path(), folder.0.path().join(entry.file_name())).unwrap();
    }
    folder
}

#[test]
fn programs_run_as_they_did() {
    let folder = frozen();
    let program =
        "6 4 5 16\n3000 true 1.50000000000000000 0.00000000100000000 a \n Infinity\n2 1\nnull\n";
    let bril = "2 3 1.00000000000000000 97\n";
    let scalars = folder.read("scalars.out").replace('\r', "");
    for (file, args, output) in [
        ("program.eir", "3", program),
        ("scalars.eir", "", &scalars),
        ("program.bril", "3", bril),
        ("program.json", "3", bril),
    ] {
        assert_eq!(folder.ok(&format!("run {file} -- {args}")), output);
        folder.ok(&format!("opt {file} -o new-{file} --rules language.rules"));
        assert_eq!(folder.ok(&format!("run new-{file} -- {args}")), output);
    }
}

#[test]
fn every_declaration_and_operation_is_still_read() {
    let folder = frozen();
    assert!(folder.ok("opt declarations.eir").contains("func @better("));
    assert!(folder.ok("opt operations.eir -O0").contains("generator @echo("));
}

#[test]
fn rules_load_and_pass_their_tests() {
    let folder = frozen();
    let ended = folder.command("rules check language.rules").env("PATH", "").output().unwrap();
    let verdicts = String::from_utf8(ended.stdout).unwrap();
    assert!(ended.status.success() && verdicts.matches(": tested").count() == 27, "{verdicts}");
}

#[test]
fn profiles_still_belong_to_their_programs() {
    let text = frozen().ok("explain methods.eir --profile methods.profile");
    assert!(text.starts_with("of the 396 allocations in the profile, about 96% went"), "{text}");
    #[cfg(feature = "wasm")]
    {
        let text = frozen().ok("explain module.wasm --profile module.profile");
        assert!(text.starts_with("of the 7 allocations in the profile, about 100% went"), "{text}");
    }
}

/// Keys may be added. Those that depend on the optimizer's work, such as the names of rules, were
/// left out of the frozen files.
#[track_caller]
fn assert_has_shape(new: &Value, old: &Value, place: &str) {
    match (new, old) {
        (Value::Object(_), Value::Object(keys)) => {
            keys.iter().for_each(|(key, old)| assert_has_shape(&new[key], old, key))
        }
        (Value::Array(_), Value::Array(items)) => {
            items.iter().take(1).for_each(|old| assert_has_shape(&new[0], old, place))
        }
        _ => assert_eq!(std::mem::discriminant(new), std::mem::discriminant(old), "{place}"),
    }
}

#[test]
fn statistics_keep_their_keys() {
    let folder = frozen();
    for (command, args) in
        [("opt", "program.eir"), ("run", "program.eir 3"), ("compare", "sample.bril")]
    {
        folder.ok(&format!("{command} {args} --stats new.json"));
        let new = folder.json("new.json");
        assert_eq!(new["format_version"], 1);
        assert_has_shape(&new, &folder.json(&format!("{command}-stats.json")), command);
    }
}

#[test]
fn the_syntax_of_the_second_release_means_what_it_did() {
    let folder = copy_of(&["version2"]);
    for (file, flags, output) in
        [("promises.eir", "--explicit", "3 7\n"), ("library.eir", "--rules library.rules", "12\n")]
    {
        assert_eq!(folder.ok(&format!("run {file} 3")), output);
        folder.ok(&format!("opt {file} -o new.eir {flags}"));
        assert_eq!(folder.ok("run new.eir 3"), output);
    }
    assert!(!folder.read("new.eir").contains("call @twice"));

    let mut check = folder.command("rules check guards.rules library.rules --with library.eir");
    let ended = check.env("PATH", "").output().unwrap();
    let verdicts = String::from_utf8(ended.stdout).unwrap();
    assert!(ended.status.success() && verdicts.matches(": tested").count() == 23, "{verdicts}");
    let strict = folder.command("rules check library.rules --strict").env("PATH", "").output();
    assert_eq!(strict.unwrap().status.code(), Some(1));
}

#[test]
fn the_flags_of_the_second_release_do_what_they_did() {
    let folder = copy_of(&["version2"]);
    folder.ok("run library.eir --profile run.profile 3");
    for flags in [
        "-Os",
        "--max-growth 5 --closed-world",
        "--profile run.profile --profile run.profile",
        "--no-inline tw* --skip concat --skip touch",
    ] {
        folder.ok(&format!("opt library.eir -o new.eir --stats new.json {flags}"));
        assert_eq!(folder.ok("run new.eir 3"), "12\n");
        assert_has_shape(&folder.json("new.json"), &folder.json("opt-stats.json"), flags);
        folder.ok(&format!("explain library.eir {flags}"));
        folder.ok(&format!("rules coverage library.eir {flags}"));
    }

    let explain = "explain products.eir --no-default-rules --rules products.rules --function main";
    assert!(folder.ok(&format!("{explain} --regions")).starts_with("region 1 "));
    assert!(folder.ok(&format!("{explain} --region 1")).contains("v2.factor"));
    folder.ok(&format!("{explain} --egraph new.json"));
    assert_has_shape(&folder.json("new.json"), &folder.json("egraph.json"), "egraph");
}

#[cfg(feature = "wasm")]
#[test]
fn the_flags_for_shipping_do_what_they_did() {
    let folder = copy_of(&["version2"]);
    folder.ok("opt app.wat -o new.wasm --rewrite-all --symbol-map names --input-source-map app.map
        --output-source-map new.map --output-source-map-url new.map");
    assert!(folder.read("names").lines().any(|line| line.ends_with(":keep")));
    let map = folder.json("new.map");
    assert!(map["sources"][0] == "app.src" && map["x_own"] == 1, "{map}");
    assert!(folder.ok("explain app.wat --input-source-map app.map").contains("app.src:5:3"));
    folder.ok("instrument app.wat -o counting.wat");
    assert!(folder.read("counting.wat").contains("(export \"eggress.profile\""));
}
