//! The one-way rules of a set, compiled once and indexed by their root operator.

use super::rewrite::{Entry, Index};
use crate::rules::{Operator, RuleSet};

pub(crate) struct RuleTable {
    /// The cases in priority order. Saturation shares them.
    pub(super) index: Index,
    /// The name of every rule in the set, two-way ones included.
    names: Vec<String>,
    /// Some rule is a user's, and so may be false.
    pub(super) has_unshipped: bool,
}

impl RuleTable {
    pub fn new(rules: &RuleSet) -> Self {
        Self {
            index: Index::new(rules.iter().enumerate().filter(|(_, rule)| rule.is_eager())),
            names: rules.iter().map(|rule| rule.name().to_owned()).collect(),
            has_unshipped: rules.iter().any(|rule| !rule.is_shipped()),
        }
    }

    pub(super) fn rooted_at(&self, operator: Operator) -> &[Entry] {
        self.index.rooted_at(operator)
    }

    /// The names of the rules, in the order of their set.
    pub fn names(&self) -> &[String] {
        &self.names
    }
}
