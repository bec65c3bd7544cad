//! `eggress rules`, and the examples of its manual.

use std::process::Command;

use crate::Folder;

const MANUAL: &str =
    concat!(include_str!("../../docs/rules.md"), include_str!("../../docs/library-rules.md"));
const NO_SOLVER: &str = "note: for proofs, install the `z3` program and put it on the PATH\n";

/// The language and the text of each fenced block of the manual.
fn blocks() -> impl Iterator<Item = (&'static str, &'static str)> {
    MANUAL.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'))
}

#[test]
fn the_manual_shows_what_really_happens() {
    let has_solver = Command::new("z3").arg("-version").output().is_ok();
    let verdict = if has_solver { ": proved" } else { ": tested" };
    let (mut folder, mut commands) = (Folder::new(), 0);
    for (language, text) in blocks() {
        let named = text.strip_prefix("// ").and_then(|rest| rest.lines().next());
        match (language, named) {
            ("console", _) => {
                for (line, shown) in text.split("$ eggress ").filter_map(|run| run.split_once('\n'))
                {
                    let ended = folder.piped(line, "");
                    let printed = (ended.out + &ended.err).replace(NO_SOLVER, "");
                    assert_eq!(printed, shown.replace(": proved", verdict), "{line}");
                    commands += 1;
                }
            }
            (_, Some(name)) => folder = folder.with(name, text),
            ("rules", None) => {
                folder = folder.with("example.rules", text);
                let ended = folder.piped("rules check example.rules", "");
                assert!(ended.status == 0 && ended.out.contains(verdict), "{ended:?}");
            }
            _ => {}
        }
    }
    assert!(commands >= 4);
}

#[test]
fn without_a_solver_rules_are_tested_and_one_line_says_how_to_get_proofs() {
    let folder = Folder::new().with("a.rules", "rule a: (add ?x 0) => ?x\nrule b: (or ?x 0) => ?x");
    let ended = folder.command("rules check a.rules").env("PATH", "").output().unwrap();
    let [out, err] = [ended.stdout, ended.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!((ended.status.code(), &*out, &*err), (Some(0), "a: tested\nb: tested\n", NO_SOLVER));
}

#[test]
fn a_refuted_rule_or_a_bad_file_fails_the_check() {
    let folder = Folder::new()
        .with("a.rules", "rule drop: (setfield ?h _ _ _) => ?h if private(?h)")
        .with("b.rules", "rule b: (ad ?x 0) => ?x")
        .with("c.rules", "rule c: (add ?x 0) => ?y");
    assert!(folder.fails("rules check a.rules", 1, "is wrong").out.starts_with("drop: refuted\n"));
    assert!(
        folder.fails("rules check b.rules c.rules", 1, "b.rules:1:10").err.contains("c.rules:1:23")
    );
    folder.fails("rules check missing.rules", 1, "cannot read missing.rules");
    folder.fails("rules check --rule add-zeor", 2, "did you mean `add-zero`?");
}

#[test]
fn a_strict_check_fails_unless_every_rule_is_proved() {
    let folder = Folder::new()
        .with("true.rules", "rule a: (add ?x 0) => ?x")
        .with("idle.rules", "rule b: (add ?x ?c:const) => ?x if ?c < ?c");
    assert_eq!(folder.piped("rules check true.rules idle.rules", "").status, 0);
    folder.fails("rules check idle.rules --strict", 1, "1 of the 1 checked is not proved");
    let strict = || folder.command("rules check true.rules --strict");
    assert_eq!(strict().env("PATH", "").output().unwrap().status.code(), Some(1));
    let has_solver = Command::new("z3").arg("-version").output().is_ok();
    assert_eq!(strict().output().unwrap().status.success(), has_solver);
}

#[test]
fn a_warning_names_the_rule_and_does_not_fail_the_check() {
    let folder = Folder::new().with("a.rules", "rule plain: (abs ?x) => ?x if ?x >= 0");
    let warning = "warning: in `plain`, the guard computes with `?x`, so it matches only constants
  --> a.rules:1:6
  help: write `?x:const`, or ask for a fact such as `nonneg(?x)` instead\n";
    folder.fails("rules check a.rules", 0, warning);
}

#[test]
fn the_list_follows_the_flags() {
    let folder =
        Folder::new().with("a.rules", "/// Why.\nrule a for op in [add, or]: (op ?x 0) => ?x");
    let listed = folder.ok("rules list -v --no-default-rules --rules a.rules");
    assert_eq!(listed, "a for op in [add, or]: (op ?x 0) => ?x\n  Why.\n  --> a.rules:2:6\n\n");
    assert!(folder.ok("rules list").contains("\nlazy-malloc: "));
    assert!(!folder.ok("rules list --disable-rule lazy-malloc").contains("lazy-malloc"));
}

#[test]
fn coverage_tells_fired_from_won_and_never_fired() {
    let rules = "rule unit: (add ?x 0) => ?x\nrule idle: (or ?x 0) => ?x\n\
        rule dearer: (neg ?x) ~> (mul ?x -1)";
    let program = "func @f(x: i64) -> i64 {\nentry:\n  y = add x, 0\n  z = neg y\n  return z\n}";
    let folder = Folder::new().with("a.rules", rules).with("a.eir", program);
    let table = folder.ok("rules coverage a.eir a.eir --no-default-rules --rules a.rules");
    let expected = "    fired       won  nodes added  programs  rule
        2         2            0         2  unit
        2         0            4         2  dearer

never fired:
  idle

2 of 3 rules fired, and 1 changed the code
";
    assert_eq!(table, expected);
}
