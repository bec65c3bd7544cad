//! Guards that ask for orders and bounds.

use eggress::ir::{Const, Effects, OpaqueData, Signature, Type};
use eggress::rules::{Checker, RuleSet, Verdict};

use crate::checking::{check, refute, replay, sampler};

/// Each would be true if a bound were exact, or if one order were another.
const WRONG: [&str; 15] = [
    "(lt ?x ?y) => true if at_most(?x, ?y)",
    "(lt ?x:char ?y) => true if at_most(?x, ?y)",
    "(lt_u ?x ?y) => true if below(?x, ?y)",
    "(le ?x ?y) => true if at_most_u(?x, ?y)",
    "(lt ?x ?y) => true if below_u(?x, ?y) and nonneg(?x)",
    "(lt ?x:char ?y) => true if distinct(?x, ?y)",
    "(lt ?x ?y) => true if highest(?x) <= lowest(?y)",
    "(lt ?x 0) => true if lowest(?x) < 0",
    "(lt 0 ?x) => true if not (highest(?x) <= 0)",
    "(and ?x 1) => 1 if maybe_ones(?x) & 1 == 1",
    "(and ?x 1) => 0 if sure_ones(?x) & 1 == 0",
    "(and ?x ?m:const) => {sure_ones(?x) & ?m}",
    "(add ?x 0) => {lowest(?x)}",
    "(div (mul ?x ?y) ?y) => ?x if nonzero(?y)",
    "(mul_ovf ?x ?y) => (mul ?x ?y) if nonneg(?x) and nonneg(?y) and clz(highest(?x)) + clz(highest(?y)) >= width",
];

#[test]
fn sampling_refutes_rules_that_trust_an_estimate_too_far() {
    WRONG.iter().for_each(|rule| replay(&refute(&sampler().samples(5000), rule)));
}

#[test]
#[ignore = "needs z3"]
fn the_solver_refutes_rules_that_trust_an_estimate_too_far() {
    WRONG.iter().for_each(|rule| replay(&refute(&Checker::new().samples(0), rule)));
}

#[test]
#[ignore = "needs z3"]
fn the_laws_of_division_prove_nothing_false() {
    for rule in [
        "(add (mul (div ?x ?y) ?y) (rem_u ?x ?y)) => ?x",
        "(add (mul (div ?x ?y) ?y) (rem ?y ?x)) => ?x",
        "(div_u (mul_ovf ?x ?y) ?y) => ?x if nonzero(?y)",
        "(div (mul_ovf ?x ?y) ?y) => ?x",
        "(div (mul_ovf ?x ?y) ?y) => ?y if nonzero(?y)",
        "(sub ?x (rem ?x -1)) => (mul (div_strict ?x -1) -1)",
    ] {
        replay(&refute(&Checker::new().samples(0), rule));
    }
}

#[test]
fn a_counterexample_names_the_estimates() {
    let found = refute(&sampler(), "(lt ?x:i32 0) => true if lowest(?x) == -1");
    let values: Vec<String> =
        found.values.iter().map(|it| format!("{} = {}", it.0, it.1)).collect();
    assert!(values[0] == "?x = 0:i32" || values[0] == "?x = 1:i32", "{found}");
    assert_eq!(values[1..], ["lowest(?x) = -1"]);
}

#[test]
fn a_test_that_misstates_bounds_fails() {
    for (facts, why) in [
        ("lowest(x) >= 0", "bounds are stated as in `lowest(x) == 0`"),
        ("lowest(x) == 5 and highest(x) == 4", "no value is within its bounds"),
        ("lowest(x) == 0", "the rule gives x"),
    ] {
        let rule = format!("(abs ?x) => ?x if lowest(?x) >= 0\n test (abs x) stays if {facts}");
        let Verdict::Refuted(found) = check(&sampler(), &rule) else { panic!("{facts}") };
        assert!(found.to_string().ends_with(why), "{found}");
    }
}

#[test]
fn a_users_function_hides_an_order_or_a_measure_of_its_name() {
    let mut rules = RuleSet::shipped();
    let binary = Signature::new([Type::I64; 2], [Type::I64]);
    let lowest = OpaqueData::new("lowest", binary, Effects::NONE);
    rules.add_operator(&lowest.with_meaning(|c| Ok(c[0].min(c[1])))).unwrap();
    rules.add_predicate("below", &[Type::I64], |c| c[0] == Const::I64(0)).unwrap();
    assert!(rules.add_predicate("below", &[], |_| true).is_err());
    assert!(rules.add_predicate("nonneg", &[], |_| true).is_err());
    let text = "
        rule own-fold: (lowest ?a ?b) => {lowest(?a, ?b)}
          test (lowest 2 5) => 2
        rule own-guard: (add ?x ?c:const) => ?x if below(?c)
          test (add x 0) => x
          test (add x 1) stays";
    rules.add_text("own.rules", text).unwrap();
    for name in ["own-fold", "own-guard", "order-holds", "abs-nonpositive"] {
        assert_eq!(sampler().check(rules.named(name).unwrap()).word(), "tested", "{name}");
    }
}
