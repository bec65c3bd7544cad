use std::time::Duration;

use eggress::rules::{Checker, Doubt, RuleSet, Verdict};
use rayon::prelude::*;

fn unexpected(checker: &Checker, expected: impl Fn(&Verdict) -> bool + Sync) -> Vec<String> {
    let rules = RuleSet::shipped();
    let rules: Vec<_> = rules.iter().collect();
    let verdicts = rules.par_iter().map(|rule| (rule.name(), checker.check(rule)));
    verdicts
        .filter(|(_, verdict)| !expected(verdict))
        .map(|(name, verdict)| match verdict {
            Verdict::Refuted(why) => format!("{name}: {why}"),
            _ => format!("{name}: {verdict:?}"),
        })
        .collect()
}

#[test]
fn every_rule_passes_its_examples_and_samples() {
    let checker = Checker::new().solver(None).samples(150);
    let passes = |v: &Verdict| matches!(v, Verdict::Tested(Doubt::NoSolver | Doubt::NeverApplied));
    assert_eq!(unexpected(&checker, passes), [""; 0]);
}

#[test]
#[ignore = "needs z3"]
fn every_rule_is_proved() {
    let checker = Checker::new().samples(0).timeout(Duration::from_secs(120));
    assert_eq!(unexpected(&checker, |verdict| matches!(verdict, Verdict::Proved)), [""; 0]);
}

#[test]
fn every_rule_has_a_reason_and_an_example() {
    let rules = RuleSet::shipped();
    assert!(rules.iter().count() >= 150);
    for rule in rules.iter() {
        assert!(rule.doc().ends_with('.') && rule.example_count() > 0, "{}", rule.name());
        assert_eq!(rule.warnings(), [], "{}", rule.name());
    }
}

#[test]
fn the_embedded_rules_are_those_of_the_folder_in_the_same_order() {
    let mut loaded = RuleSet::empty();
    loaded.add_path(concat!(env!("CARGO_MANIFEST_DIR"), "/rewrites")).unwrap();
    let shipped = RuleSet::shipped();
    assert!(loaded.iter().map(|rule| rule.name()).eq(shipped.iter().map(|rule| rule.name())));
    assert!(shipped.iter().all(|rule| rule.is_shipped()));
    assert!(loaded.iter().all(|rule| !rule.is_shipped()));
}
