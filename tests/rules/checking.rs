use std::time::Duration;

use eggress::interp::Interpreter;
use eggress::ir::{Const, Effects, OpaqueData, Signature, Type};
use eggress::rules::{Checker, Counterexample, Doubt, Refutation, RuleSet, Verdict};

use crate::load;

pub fn check(checker: &Checker, rule: &str) -> Verdict {
    checker.check(load(&format!("rule r: {rule}")).named("r").unwrap())
}

pub fn sampler() -> Checker {
    Checker::new().solver(None)
}

pub fn refute(checker: &Checker, rule: &str) -> Counterexample {
    match check(checker, rule) {
        Verdict::Refuted(Refutation::Counterexample(found)) => *found,
        other => panic!("{rule}: {other:?}"),
    }
}

/// Runs both sides of a counterexample in the interpreter, which must tell them apart.
pub fn replay(found: &Counterexample) {
    let program = found.program.as_ref().unwrap_or_else(|| panic!("no program for {found}"));
    eggress::analysis::verify(program).unwrap();
    let run = |name| {
        let run = Interpreter::new(program).run(program.func_named(name).unwrap(), &[]);
        run.observation()
    };
    assert_ne!(run("left"), run("right"), "{found}");
}

const WRONG: [&str; 17] = [
    "(div ?x 4) => (shr ?x 2)",
    "(div ?x ?x) => 1",
    "(add ?x 1) => (add_ovf ?x 1)",
    "(div_strict ?x -1) => (neg ?x)",
    "(div ?x ?y) => (div (div ?x ?y) (div ?x ?x))",
    "(lt ?x (add ?x 1)) => true",
    "(shl (shl ?x ?a:const) ?b:const) => (shl ?x {?a + ?b})",
    "(shl ?x 32) => ?x",
    "(fadd ?x 0.0) => ?x",
    "(fmul ?x 1.0) => ?x",
    "(not (flt ?x ?y)) => (fge ?x ?y)",
    "(getfield (setfield ?h ?q ?f _) ?p ?f) => (getfield ?h ?p ?f)",
    "(getfield (setfield ?h ?p ?g _) ?p ?f) => (getfield ?h ?p ?f)",
    "(getfield (setfield _ ?q ?f ?v) ?p ?f) => ?v",
    "(getfield (fresh ?q) ?p _) => zero",
    "(setfield ?h ?p ?f ?v) => ?h if private(?h)",
    "(setfield (setfield ?h ?q ?f _) ?p ?f ?v) => (setfield ?h ?p ?f ?v)",
];

const WRONG_ABOUT_OBJECTS: [&str; 9] = [
    "(malloc ?s) => (virtual ?s)",
    "(setfield ?h ?p ?f ?v) => (vset ?h ?p ?f ?v)",
    "(free ?h _) => ?h",
    "(keepalive ?h _) => ?h",
    "(incref (decref ?h ?p) ?p) => ?h",
    "(checked_cast ?p _) => ?p",
    "(is_instance ?p ?t) => true if nonnull(?p)",
    "(ptr_eq ?p ?q) => false",
    "(ptradd (ptradd ?p ?a) ?b) => (ptradd ?p ?b)",
];

fn refutes_the_wrong_rules(checker: &Checker) {
    WRONG.iter().for_each(|rule| replay(&refute(checker, rule)));
    WRONG_ABOUT_OBJECTS.iter().for_each(|rule| drop(refute(checker, rule)));
}

#[test]
fn sampling_refutes_wrong_rules_with_values_that_replay() {
    refutes_the_wrong_rules(&sampler());
}

#[test]
#[ignore = "needs z3"]
fn the_solver_refutes_wrong_rules_with_values_that_replay() {
    refutes_the_wrong_rules(&Checker::new().samples(0));
}

#[test]
#[ignore = "needs z3"]
fn a_rule_that_is_wrong_for_one_input_in_2_to_the_64_is_refuted() {
    let rule =
        "(eq (xor (add ?x 0x1234_5678_9abc) 0x7777_0000_1111) 0x5555_aaaa_5555_aaaa) => false";
    assert_eq!(check(&sampler(), rule).word(), "tested");
    let found = refute(&Checker::new(), rule);
    let x = (0x5555_aaaa_5555_aaaa_i64 ^ 0x7777_0000_1111) - 0x1234_5678_9abc;
    assert_eq!(found.values, [("?x".to_owned(), format!("{x}:i64"))]);
    replay(&found);
}

#[test]
#[ignore = "needs z3"]
fn a_rule_that_is_wrong_off_the_powers_of_two_is_refuted() {
    let rule = "(mul ?x ?c:const) => (shl ?x {log2(?c)}) if pow2(?c) or ?c == 1000";
    replay(&refute(&Checker::new().samples(0), rule));
}

#[test]
#[ignore = "needs z3"]
fn a_time_out_is_no_proof() {
    let hard = "(div_u (div_u ?x ?y) ?z) => (div_u (div_u ?x ?z) ?y)";
    let verdict = check(&Checker::new().timeout(Duration::from_millis(200)), hard);
    assert!(matches!(verdict, Verdict::Tested(Doubt::TimedOut)), "{verdict:?}");
}

#[cfg(unix)]
#[test]
fn a_solver_that_gives_up_has_not_run_out_of_time() {
    let solver = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/rules/undecided_solver.sh");
    let verdict = check(&Checker::new().solver(Some(solver.into())), "(add ?x 0) => ?x");
    assert!(matches!(verdict, Verdict::Tested(Doubt::GaveUp)), "{verdict:?}");
}

#[test]
fn a_guard_that_makes_a_variable_a_constant_is_warned_about() {
    for (rule, expected) in [
        ("(shr (shl ?x ?n:const) ?n) => ?x if ?x >= 0 and ?x < shr_u(max, ?n)", &["?x"][..]),
        ("(lt ?x ?y) => true if ?x < ?y", &["?x", "?y"]),
        ("(abs ?x) => ?x if ?x == 1 or ?x == 2", &["?x"]),
        ("(abs ?x) => ?x if ?x >= 0 or nonneg(?x)", &[]),
        ("(abs ?x:const) => ?x if ?x >= 0", &[]),
        ("(mul ?x ?c) => (shl ?x {log2(?c)}) if pow2(?c)", &[]),
        ("(ptr_eq ?p ?q) => false if ?p != ?q", &[]),
    ] {
        let warnings = load(&format!("rule r: {rule}")).named("r").unwrap().warnings();
        let named = warnings.iter().map(|warning| warning.message.split('`').nth(1).unwrap());
        assert_eq!(named.collect::<Vec<_>>(), expected, "{rule}");
    }
}

#[test]
fn without_a_solver_a_true_rule_is_only_tested() {
    let checker = Checker::new().solver(Some("a-solver-that-is-not-installed".into()));
    assert!(matches!(check(&checker, "(add ?x 0) => ?x"), Verdict::Tested(Doubt::NoSolver)));
    let never = check(&checker, "(add ?x ?c) => ?x if ?c < ?c");
    assert!(matches!(never, Verdict::Tested(Doubt::NeverApplied)));
}

#[test]
fn a_counterexample_reads_as_a_sentence() {
    let found = refute(&sampler(), "(div ?x:i32 ?x) => 1").to_string();
    let expected = "in (div ?x ?x) with ?x = 0:i32\n\
        the left side traps (division by zero), but the right side gives 1";
    assert_eq!(found, expected);
}

#[test]
fn a_failing_example_refutes_a_true_rule() {
    for (test, did) in [
        ("(mul x 8) => (shl x 2)", "gives (shl x 3)"),
        ("(mul 8 x) stays", "gives (shl x 3)"),
        ("(mul x 6) => (shl x 2)", "does not apply"),
        ("(mul x y) => (shl x y)", "does not apply"),
    ] {
        let rule = format!("(mul ?x ?c) => (shl ?x {{log2(?c)}}) if pow2(?c)\n test {test}");
        let Verdict::Refuted(why) = check(&sampler().samples(10), &rule) else { panic!("{test}") };
        assert_eq!(why.to_string(), format!("line 2: the test `{test}` fails: the rule {did}"));
    }
}

fn with_own_words() -> RuleSet {
    let mut rules = RuleSet::empty();
    let binary = Signature::new([Type::I64; 2], [Type::I64]);
    let mut larger = OpaqueData::new("larger", binary, Effects::WRITES);
    let refusal = |operator: &_| RuleSet::empty().add_operator(operator).unwrap_err().to_string();
    assert_eq!(refusal(&larger), "rules cannot name `larger`: it has no meaning");
    larger = larger.with_meaning(|c| Ok(c[0].max(c[1])));
    assert_eq!(refusal(&larger), "rules cannot name `larger`: it has effects");
    larger.effects = Effects::NONE;
    rules.add_operator(&larger).unwrap();
    rules.add_predicate("is_zero", &[Type::I64], |c| c[0] == Const::I64(0)).unwrap();
    assert!(rules.add_predicate("add", &[], |_| true).is_err());
    let text = "
        rule own-fold: (larger ?a ?b) => {larger(?a, ?b)}
          test (larger 2 5) => 5
        rule own-self: (larger ?x ?x) => ?x
        rule own-guard: (add ?x ?c) => ?x if is_zero(?c)
        rule own-wrong: (larger ?x _) => ?x";
    rules.add_text("own.rules", text).unwrap();
    rules
}

#[test]
fn own_operators_and_predicates_are_tested_by_their_meaning() {
    let words: Vec<_> = with_own_words().iter().map(|rule| sampler().check(rule).word()).collect();
    assert_eq!(words, ["tested", "tested", "tested", "refuted"]);
}

#[test]
#[ignore = "needs z3"]
fn a_rule_over_own_operators_is_proved_only_if_it_holds_for_any_meaning() {
    let rules = with_own_words();
    let words: Vec<_> = rules.iter().map(|rule| Checker::new().check(rule).word()).collect();
    assert_eq!(words, ["proved", "tested", "tested", "refuted"]);
}

#[test]
fn an_object_that_is_stored_to_is_never_called_null() {
    for rule in WRONG.iter().filter(|rule| rule.contains("field")) {
        let found = refute(&sampler(), rule).to_string();
        assert!(!found.contains("null"), "{found}");
    }
}

#[test]
#[ignore = "needs z3"]
fn a_rule_that_can_never_apply_is_not_called_proved() {
    for guard in ["?c > 5 and ?c < 3", "false", "pow2(?c) and ?c == 6"] {
        let verdict = check(&Checker::new(), &format!("(add ?x ?c) => ?x if {guard}"));
        assert!(matches!(verdict, Verdict::Tested(Doubt::Vacuous)), "{guard}: {verdict:?}");
    }
    // No sample passes this guard, but one value does.
    let rare = "(add ?x ?c:i64) => (sub ?x {-?c}) if ?c * 7 == 864197523084";
    assert_eq!(check(&Checker::new(), rare).word(), "proved");
}

#[test]
fn a_panic_in_a_pass_is_an_error_that_names_the_function_and_the_pass() {
    let mut rules = RuleSet::empty();
    rules.add_predicate("broken", &[Type::I64], |_| panic!("on purpose")).unwrap();
    rules.add_text("a.rules", "rule r: (add ?x ?c) => ?x if broken(?c)").unwrap();
    let text = "export func @f(x: i64) -> i64 {\n  y = add x, 1\n  return y\n}";
    let mut module = eggress::formats::eir::parse(text).unwrap();
    let error = eggress::Optimizer::new().rules(rules).optimize(&mut module).unwrap_err();
    let expected = "internal error in pass `regions` on `@f`; please report it with the input";
    assert_eq!(error.to_string(), format!("{expected}\non purpose"));
}
