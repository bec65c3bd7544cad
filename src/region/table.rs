//! The one-way rules of a set, compiled once and indexed by their root operator.

use super::matcher::Matcher;
use crate::rules::{Operator, RuleSet};

pub(crate) struct RuleTable {
    /// For each operator, its cases in priority order, each with the index of its rule.
    by_root: Vec<Vec<(usize, Matcher)>>,
    /// The name of every rule in the set, two-way ones included.
    names: Vec<String>,
    /// Some rule is a user's, and so may be false.
    pub(super) has_unshipped: bool,
}

impl RuleTable {
    pub fn new(rules: &RuleSet) -> Self {
        let mut by_root: Vec<Vec<(usize, Matcher)>> = vec![Vec::new(); Operator::INDICES];
        for (index, rule) in rules.iter().enumerate().filter(|(_, rule)| rule.is_eager()) {
            for matcher in rule.cases().iter().filter_map(Matcher::compile) {
                by_root[matcher.operator.index()].push((index, matcher));
            }
        }
        Self {
            by_root,
            names: rules.iter().map(|rule| rule.name().to_owned()).collect(),
            has_unshipped: rules.iter().any(|rule| !rule.is_shipped()),
        }
    }

    pub(super) fn rooted_at(&self, operator: Operator) -> &[(usize, Matcher)] {
        &self.by_root[operator.index()]
    }

    /// The names of the rules, in the order of their set.
    pub fn names(&self) -> &[String] {
        &self.names
    }
}
