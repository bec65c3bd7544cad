use eggress::rules::{RuleError, RuleSet};

use crate::load;

/// Each fault as `line:column message [help]`.
fn faults(text: &str) -> Vec<String> {
    let Err(RuleError::Invalid(files)) = RuleSet::empty().add_text("bad.rules", text) else {
        panic!("accepted: {text}")
    };
    let show = |fault: &eggress::diagnostic::Diagnostic| match &fault.help {
        Some(help) => format!("{} {} [{help}]", fault.pos, fault.message),
        None => format!("{} {}", fault.pos, fault.message),
    };
    files[0].faults().iter().map(show).collect()
}

#[test]
fn all_faults_come_in_one_run_with_places_and_suggestions() {
    let text = "\
rule a: (ad ?x 0) => ?x
rule b: (add ?x) => ?x
rule c: (fadd ?x 1) => ?x
rule d: (add ?p 0) => ?q
rule e: (add ?x 0 => ?x
rule a: (neg ?x:i46) => ?x if pwo2(?x)
rule f: (lt ?x ?y) => (add ?x ?y)
";
    let expected = [
        "1:10 unknown operator `ad` [did you mean `add`?]",
        "2:10 `add` takes 2 operands, not 1",
        "3:18 expected f64 or f32, found i64 or i32",
        "4:23 `?q` is not bound by the left side [did you mean `?p`?]",
        "5:9 this `(` is never closed",
        "6:6 there is already a rule `a` [the other is at bad.rules:1:6]",
        "6:17 unknown type `i46` [did you mean `i64`?]",
        "6:31 unknown function `pwo2` [did you mean `pow2`?]",
        "7:24 expected bool, found i64 or i32",
    ];
    assert_eq!(faults(text), expected);
}

#[test]
fn rules_that_could_not_be_applied_soundly_are_refused() {
    for (rule, message) in [
        ("?x => (add ?x 0)", "must start with an operator"),
        ("(add ?x 0) <=> ?x", "also runs from right to left"),
        ("(mul ?x _) <=> (mul ?x _)", "`_` is not bound"),
        ("(add ?x {1}) => ?x", "only stand on a rule's right side"),
        ("(ptr_eq ?p ?q) => true if not distinct(?p, ?q)", "may still be true"),
        ("(abs ?x) => (select {nonneg(?x)} ?x ?x)", "may still be true"),
        ("(lt ?x ?y) => false if not below(?x, ?y)", "may still be true"),
        ("(abs ?x) => ?x if below(0, ?x)", "`below` takes variables only"),
        ("(abs ?x) => ?x if lowest(?x + 1) > 0", "`lowest` takes variables only"),
        ("(abs ?x) => ?x if lowest(?x, ?x) > 0", "takes 1 operand, not 2"),
        ("(fabs ?x) => ?x if lowest(?x) > 0", "expected i64 or i32, found f64 or f32"),
        ("(add (extend ?x) ?y) => ?y if below(?x, ?y)", "expected i32, found i64"),
        ("(lt ?x:char ?y) => true if below_u(?x, ?y)", "found char"),
        ("(feq ?x ?y) => false if distinct(?x, ?y)", "objects, keys, integers or characters"),
        ("(lt 1 2) => true", "nothing fixes this constant's type"),
        ("(add ?x:i32 0x1_0000_0000) => ?x", "expected i32, found i64"),
        ("(add ?x 99999999999999999999) => ?x", "not a 64-bit number"),
        ("(add x 0) => x", "a variable is written `?x`"),
        ("(getfield ?p ?p 0) => 0", "found a heap"),
        ("(add ?x 0))) junk => ?x", "found `)`"),
        ("(add ?x 0) => ?x ; zero", "comments start with `//`"),
    ] {
        let found = faults(&format!("rule r: {rule}")).join("\n");
        assert!(found.contains(message), "{rule}: {found}");
    }
}

#[test]
fn huge_rules_are_refused_without_overflowing_the_stack() {
    let n = 100_000;
    for body in [
        format!("{}?x{} => ?x", "(neg ".repeat(n), ")".repeat(n)),
        format!("(neg ?x) => ?x if {}true", "(".repeat(n)),
        format!("(neg ?x) => {{{}?x}}", "~".repeat(n)),
        format!("(neg ?x) => {{?x{}}}", " + 1".repeat(n)),
    ] {
        assert!(faults(&format!("rule r: {body}"))[0].contains("split it"));
    }
    let families = "for c in [0, 1, 2, 3] ".repeat(20);
    assert!(faults(&format!("rule r {families}: (neg c) => 0"))[0].contains("members"));
}

#[test]
fn a_damaged_file_never_panics() {
    let words: Vec<&str> = [
        include_str!("../../rewrites/memory.rules"),
        include_str!("../../rewrites/selections.rules"),
        include_str!("../../rewrites/logic.rules"),
    ]
    .iter()
    .flat_map(|text| text.lines().filter(|line| !line.starts_with("//")))
    .flat_map(|line| line.split_inclusive([' ', '(', ')', ':']).chain([" "]))
    .collect();
    let starts: Vec<usize> = (0..words.len()).filter(|&at| words[at] == "rule ").collect();
    let checker = eggress::rules::Checker::new().solver(None).samples(3);
    let mut rng = fastrand::Rng::with_seed(7);
    let mut accepted = 0;
    for _ in 0..3000 {
        let rule = rng.usize(..starts.len() - 1);
        let mut text = words[starts[rule]..starts[rule + 1]].to_vec();
        let at = rng.usize(..text.len());
        text[at] =
            if rng.bool() { words[rng.usize(..words.len())] } else { text[rng.usize(..=at)] };
        let mut rules = RuleSet::empty();
        if rules.add_text("damaged.rules", &text.concat()).is_ok() {
            for rule in rules.iter() {
                checker.check(rule);
                accepted += 1;
            }
        }
    }
    assert!(accepted > 100);
}

#[test]
fn a_family_is_one_rule() {
    let mut rules = load(
        "/// One.\n/// Two.\nrule swap for op in [add, mul] for t in [i32, i64]:\n\
         (op ?x:t // first\n ?y) <=> (op ?y ?x)",
    );
    let rule = rules.named("swap").unwrap();
    assert_eq!((rule.is_two_way(), rule.is_eager()), (true, false));
    assert_eq!((rule.doc(), rule.text()), ("One. Two.", "(op ?x:t ?y) <=> (op ?y ?x)"));
    let unknown = rules.disable("swop").unwrap_err().to_string();
    assert_eq!(unknown, "there is no rule `swop`; did you mean `swap`?");
    rules.disable("swap").unwrap();
    assert_eq!(rules.iter().count(), 0);
}

#[test]
fn a_users_rule_comes_first_and_replaces_a_shipped_namesake() {
    let mut rules = RuleSet::shipped();
    let shipped = rules.iter().count();
    rules.add_text("a.rules", "rule add-zero: (add ?x 0) => ?x").unwrap();
    rules.add_text("b.rules", "rule xor-twice: (xor (xor ?x ?y) ?y) => ?x").unwrap();
    let first: Vec<_> = rules.iter().take(2).map(|rule| (rule.name(), rule.file())).collect();
    assert_eq!(first, [("add-zero", "a.rules"), ("xor-twice", "b.rules")]);
    assert!(
        rules
            .add_text("c.rules", "rule new: (neg ?x) => ?x rule add-zero: (neg ?x) => ?x")
            .is_err()
    );
    assert_eq!(rules.iter().count(), shipped + 1);
}

#[test]
fn files_load_however_they_were_saved() {
    let text = "/// Zéro.\r\nrule zéro:\t(add ?x 0)\r\n  => ?x // no last newline";
    let utf16: Vec<u8> =
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let folder = tempfile::tempdir().unwrap();
    for bytes in [text.into(), format!("\u{feff}{text}").into_bytes(), utf16] {
        std::fs::write(folder.path().join("a.rules"), bytes).unwrap();
        let mut rules = RuleSet::empty();
        rules.add_path(folder.path()).unwrap();
        let rule = rules.named("zéro").unwrap();
        assert_eq!((rule.doc(), rule.text()), ("Zéro.", "(add ?x 0) => ?x"));
    }
}

#[test]
fn a_folder_reports_every_bad_file_and_adds_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let mut rules = RuleSet::empty();
    assert!(matches!(rules.add_path(folder.path()), Err(RuleError::EmptyFolder(_))));
    for (name, text) in [("a", "rule a: (neg ?x) => ?x"), ("b", "rule"), ("c", "nonsense")] {
        std::fs::write(folder.path().join(format!("{name}.rules")), text).unwrap();
    }
    let shown = rules.add_path(folder.path()).unwrap_err().to_string();
    assert!(shown.contains("b.rules:1:5") && shown.contains("c.rules:1:1"), "{shown}");
    assert_eq!(rules.iter().count(), 0);
}
