//! A rule that a gain depends on is credited with it.

use std::collections::BTreeMap;

use eggress::formats::eir;
use eggress::ir::Module;
use eggress::report::Explanation;
use eggress::rules::RuleSet;
use eggress::{Coverage, Optimizer, Pass, Report};

use crate::samples::samples;

fn without(names: &[&str]) -> Optimizer {
    let mut rules = RuleSet::shipped();
    names.iter().for_each(|name| rules.disable(name).unwrap());
    Optimizer::new().rules(rules).threads(1)
}

fn optimize(optimizer: &Optimizer, input: &Module) -> (Module, Report) {
    let mut output = input.clone();
    let report = optimizer.optimize(&mut output).unwrap();
    (output, report)
}

fn price(module: &Module) -> u32 {
    let insts = module.bodies().flat_map(|(_, body)| body.insts());
    insts.map(|inst| module.target.cost(inst.op)).sum()
}

/// The rules that coverage has as winning, once `explain` is seen to have just the same.
fn credited(optimizer: &Optimizer, input: &Module) -> Vec<String> {
    let (output, report) = optimize(&optimizer.clone().trace(), input);
    let text = Explanation::new(input, &output, &report, optimizer.rule_set()).text();
    let mut coverage = Coverage::new(optimizer.rule_set());
    coverage.add(&optimize(optimizer, input).1.stats);
    for usage in coverage.rules() {
        assert_eq!(usage.won > 0, text.contains(&format!("  {}: ", usage.rule)), "{usage:?}{text}");
        assert!(usage.fired >= usage.won, "{usage:?}");
    }
    coverage.rules().iter().filter(|it| it.won > 0).map(|it| it.rule.clone()).collect()
}

#[test]
fn a_rule_whose_removal_changes_the_output_is_credited() {
    let (rules, all) = (RuleSet::shipped(), without(&[]));
    let mut lacking: BTreeMap<&str, Optimizer> = BTreeMap::new();
    let (mut winners, mut losers) = (0, 0);
    for (text, input) in samples(30) {
        let (output, Report { stats, .. }) = optimize(&all, &input);
        let (credited, printed) = (credited(&all, &input), eir::print(&output));
        let was_cut = stats.saturation.values().any(|effort| effort.hit_budget > 0);
        winners += stats.saturation.values().filter(|effort| effort.won > 0).count();
        // The `=>` rules that never applied are many, and are removed all at once.
        let mut unused = Vec::new();
        for rule in rules.iter().filter(|rule| credited.iter().all(|it| it != rule.name())) {
            let (name, applied) = (rule.name(), stats.saturation.contains_key(rule.name()));
            if rule.is_eager() && !applied {
                unused.push(name);
                continue;
            }
            losers += usize::from(applied);
            let other = optimize(lacking.entry(name).or_insert_with(|| without(&[name])), &input).0;
            // A rule that only uses up the budget is owed nothing.
            let was_in_the_way = applied && was_cut && price(&other) <= price(&output);
            assert!(eir::print(&other) == printed || was_in_the_way, "`{name}` in\n{text}");
        }
        assert_eq!(eir::print(&optimize(&without(&unused), &input).0), printed, "{text}");
    }
    assert!(winners > 50 && losers > 50, "{winners} {losers}");
}

fn own(rules: &str, code: &str) -> (Optimizer, Module) {
    let mut set = RuleSet::empty();
    set.add_text("mine.rules", rules).unwrap();
    let text = format!("export func @f(a: i64, b: i64) -> i64 {{\n{code}\nreturn r\n}}");
    (Optimizer::new().rules(set).passes([Pass::Saturate]), eir::parse(&text).unwrap())
}

/// Checks that just the `needed` ones among `rules` are credited, and that each of them is needed.
#[track_caller]
fn assert_credits(rules: &str, code: &str, needed: &[&str]) {
    let (optimizer, input) = own(rules, code);
    assert_eq!(credited(&optimizer, &input), needed);
    let best = price(&optimize(&optimizer, &input).0);
    for name in needed {
        let mut fewer = optimizer.rule_set().clone();
        fewer.disable(name).unwrap();
        assert!(price(&optimize(&optimizer.clone().rules(fewer), &input).0) > best, "{name}");
    }
}

#[test]
fn every_step_of_a_detour_is_credited_and_none_beside_it() {
    let rules = "rule turn: (sub (add ?x ?y) ?z) ~> (add ?x (sub ?y ?z))
        rule aside: (add ?x ?y) ~> (sub ?x (neg ?y))
        rule cancel: (sub ?x ?x) => 0
        rule zero: (add ?x 0) => ?x";
    assert_credits(rules, "s = add a, b\nr = sub s, b", &["turn", "cancel", "zero"]);
}

#[test]
fn a_rule_that_only_makes_a_guard_true_is_credited() {
    let rules = "rule small: (rotl (and ?x 7) 1) ~> (shl (and ?x 7) 1)
        rule halve: (div ?x 2) ~> (shr_u ?x 1) if nonneg(?x)";
    assert_credits(rules, "m = and a, 7\nt = rotl m, 1\nr = div t, 2", &["small", "halve"]);
}

#[test]
fn a_rule_that_only_gets_a_window_searched_is_credited() {
    let rules = "rule never: (xor ?x ?y) ~> (or ?x ?y) if distinct(?x, ?x)
        rule cancel: (xor ?x ?x) => 0";
    assert_credits(rules, "r = xor a, a", &["never", "cancel"]);
    let (optimizer, input) = own(rules, "r = xor a, a");
    let (output, report) = optimize(&optimizer.clone().watch("never"), &input);
    let text = Explanation::new(&input, &output, &report, optimizer.rule_set()).rule("never");
    assert!(text.unwrap().contains("caused a search in which other rules gained (1)"));
}
