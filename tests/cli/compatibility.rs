//! Files of version 1 mean the same in every release. Those in `version1/` and `profile1/` are never
//! edited.

use serde_json::Value;

use crate::Folder;

fn frozen() -> Folder {
    let folder = Folder::new();
    let list = |name| std::fs::read_dir(format!("{}/tests/cli/{name}", env!("CARGO_MANIFEST_DIR")));
    for entry in ["version1", "profile1"].into_iter().flat_map(|name| list(name).unwrap()) {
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
