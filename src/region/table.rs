//! The one-way rules of a set, compiled once and indexed by their root operator.

use super::rewrite::{Entry, Index};
use super::sieve::Sieve;
use crate::rules::{Operator, RuleSet, Suspects};

pub(crate) struct RuleTable {
    /// The cases in priority order. Saturation shares them.
    pub(super) index: Index,
    /// For each operator, the sieves of its cases.
    sieves: Vec<Vec<Sieve>>,
    /// The name of every rule in the set, two-way ones included.
    names: Vec<String>,
    /// Some rule is a user's, and so may be false.
    pub(super) has_unshipped: bool,
    pub suspects: Suspects,
}

impl RuleTable {
    pub fn new(rules: &RuleSet) -> Self {
        let index = Index::new(rules.iter().enumerate().filter(|(_, rule)| rule.is_eager()));
        let sieve = |cases: &[Entry]| {
            Sieve::new(cases.iter().map(|case| (case.matcher.shapes, case.matcher.hints)))
        };
        Self {
            sieves: index
                .by_root()
                .map(|all| all.chunks(Sieve::CASES).map(sieve).collect())
                .collect(),
            index,
            names: rules.iter().map(|rule| rule.name().to_owned()).collect(),
            has_unshipped: rules.iter().any(|rule| !rule.is_shipped()),
            suspects: Suspects::new(rules),
        }
    }

    pub(super) fn rooted_at(&self, operator: Operator) -> &[Entry] {
        self.index.rooted_at(operator)
    }

    /// The cases rooted at `operator` in groups, each with its sieve.
    #[inline]
    pub(super) fn sieved(&self, operator: Operator) -> impl Iterator<Item = (&Sieve, &[Entry])> {
        self.sieves[operator.index()].iter().zip(self.rooted_at(operator).chunks(Sieve::CASES))
    }

    /// The names of the rules, in the order of their set.
    pub fn names(&self) -> &[String] {
        &self.names
    }
}
