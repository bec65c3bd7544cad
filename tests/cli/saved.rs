//! Files as people save them give the same result as clean ones, or a message with the cause.

use crate::Folder;

const SAMPLES: &[(&str, &str)] = &[
    ("eir", "// café\nfunc @main(été: i64) {\n  x = add été, 2 // é\n  print x\n  return\n}\n"),
    ("bril", "# café\n@main(été: int) {\n  x: int = add été été; # é\n  print x;\n}\n"),
    (
        "json",
        "{\"functions\": [\n  {\"name\": \"main\", \"args\": [{\"name\": \"été\", \"type\": \"int\"}],\n  \
         \"instrs\": [{\"op\": \"print\", \"args\": [\"été\"]}]}\n]}\n",
    ),
    #[cfg(feature = "wasm")]
    ("wat", ";; café\n(module\n  (func (export \"été\") (result i32) ;; é\n  i32.const 1))\n"),
];
const RULES: &str = "// café\n/// Déjà\n/// vu.\nrule été: (add ?é 0) // é\n  => ?é\n";

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

fn variants(text: &str) -> Vec<Vec<u8>> {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    vec![
        utf16(&windows, u16::to_le_bytes),
        utf16(&windows, u16::to_be_bytes),
        windows.into(),
        text.replace('\n', "\r").into(),
        text.replace("  ", "\t").trim_end().into(),
        text.replace('\n', " \n\n").into(),
    ]
}

#[test]
fn programs_are_read_alike_from_files_and_pipes() {
    for (extension, text) in SAMPLES {
        let (clean, saved) = (format!("a.{extension}"), format!("É.{}", extension.to_uppercase()));
        let expected = Folder::new().with(&clean, text).ok(&format!("opt -O0 {clean}"));
        for bytes in variants(text) {
            let folder = Folder::new().with(&saved, &bytes);
            assert_eq!(folder.ok(&format!("opt -O0 {saved}")), expected);
            assert_eq!(folder.piped(&format!("opt -O0 - --from {extension}"), bytes).out, expected);
        }
    }
}

#[test]
fn rules_are_read_alike_from_a_folder() {
    for bytes in variants(RULES) {
        let listed =
            Folder::new().with("É.RULES", bytes).ok("rules list -v --no-default-rules --rules .");
        assert!(listed.starts_with("été: (add ?é 0) => ?é\n  Déjà vu.\n"), "{listed}");
    }
}

#[test]
fn run_lines_are_read_alike() {
    let program = "// run 3\n// run 4\nfunc @main(x: i64) {\n  print x\n  return\n}\n";
    for bytes in variants(program) {
        let folder = Folder::new().with("a.eir", bytes).with("a.rules", RULES);
        assert!(!folder.ok("compare a.eir").contains("not run"));
        let checked = folder.piped("rules check a.rules --with a.eir", "");
        assert!(checked.status == 0 && !checked.err.contains("`// run`"), "{checked:?}");
    }
}

#[test]
fn an_accent_may_be_a_character_of_its_own() {
    let apart = |text: &str| text.replace('é', "e\u{301}");
    for (extension, text) in SAMPLES {
        let folder = Folder::new().with(&format!("a.{extension}"), text);
        let saved = folder.piped(&format!("opt -O0 - --from {extension}"), apart(text));
        assert_eq!((saved.status, &*saved.err), (0, ""));
    }
    let folder = Folder::new().with("a.rules", apart(RULES));
    assert!(folder.ok("rules list --rules a.rules").starts_with(&apart("été: (add ?é 0)")));
}

#[test]
fn other_encodings_are_refused_by_name() {
    let inputs = SAMPLES.iter().map(|(extension, text)| ("opt", *extension, *text));
    for (command, extension, text) in inputs.chain([("rules check", "rules", RULES)]) {
        let (name, latin) =
            (format!("a.{extension}"), text.chars().map(|c| c as u8).collect::<Vec<u8>>());
        let line = format!("{command} {name}");
        Folder::new().with(&name, latin).fails(&line, 1, "not valid UTF-8");
        Folder::new().with(&name, utf16(text, u16::to_le_bytes)).fails(&line, 1, "UTF-16 with no");
    }
}

#[test]
fn a_fault_is_placed_and_quoted_alike() {
    for (line, name, text) in [
        ("opt a.eir", "a.eir", "// é\nfunc @f() {\né = oops\n}"),
        ("opt a.bril", "a.bril", "# é\n@f {\né = oops;\n}"),
        #[cfg(feature = "wasm")]
        ("opt a.wat", "a.wat", ";; é\n(module (func\n    oops))"),
        ("rules check a.rules", "a.rules", "// é\nrule r:\n   (oops ?é) => ?é"),
    ] {
        let expected = Folder::new().with(name, text).fails(line, 1, &format!("{name}:3:5")).err;
        for bytes in &variants(text)[..4] {
            assert_eq!(Folder::new().with(name, bytes).fails(line, 1, "oops").err, expected);
        }
    }
}
