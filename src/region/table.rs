//! The one-way rules of a set, compiled once and indexed by their root operator.

use super::rewrite::Index;
use crate::rules::{Operator, RuleSet, Suspects};

pub(crate) struct RuleTable {
    /// The cases in priority order. Saturation shares them.
    pub(super) index: Index,

    /// The name of every rule in the set, two-way ones included.
    names: Vec<String>,
    /// Some rule is a user's, and so may be false.
    pub(super) has_unshipped: bool,
    /// Some rule has to know whether memory has changed since a load.
    pub(super) times_loads: bool,
    /// Some rule looks into a new array.
    pub(super) sees_arrays: bool,
    pub suspects: Suspects,
}

impl RuleTable {
    pub fn new(rules: &RuleSet) -> Self {
        let index = Index::new(rules.iter().enumerate().filter(|(_, rule)| rule.is_eager()));
        let looks_into = |operator: Operator| {
            index.by_root().flatten().flat_map(|it| &it.matcher.earlier).any(|it| it.1 == operator)
        };
        Self {
            times_loads: looks_into(Operator::GetField),
            sees_arrays: looks_into(Operator::MallocArray),
            index,
            names: rules.iter().map(|rule| rule.name().to_owned()).collect(),
            has_unshipped: rules.iter().any(|rule| !rule.is_shipped()),
            suspects: Suspects::new(rules),
        }
    }

    /// The names of the rules, in the order of their set.
    pub fn names(&self) -> &[String] {
        &self.names
    }
}
