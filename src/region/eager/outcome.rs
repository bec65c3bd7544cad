//! The record of what the one-way rules did in a walk.

use crate::ir::{Const, Pos};
use crate::region::Event;

/// One application of a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Firing {
    /// The rule's place in its set.
    pub rule: usize,
    /// The operation that it was applied for.
    pub pos: Pos,
}

/// Two rules say that one term is two different constants, and one of them is false.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{pos}: rule `{}` gives {}, but rule `{}` gives {}; `eggress rules check` shows which is false", rules[0], values[0], rules[1], values[1])]
#[non_exhaustive]
pub struct Contradiction {
    /// The operation that they disagree about.
    pub pos: Pos,
    /// Their names.
    pub rules: [String; 2],
    /// What each gives.
    pub values: [Const; 2],
}

/// What the rules did in the last walk.
#[derive(Default)]
pub(crate) struct Outcome {
    pub firings: Vec<Firing>,
    /// Rules that were still applying when the budget for one operation ran out.
    pub over_budget: Vec<usize>,
    pub contradiction: Option<Contradiction>,
    /// Under a [`Tracing`], what each firing did.
    pub steps: Vec<Event>,
    /// Under a [`Tracing`], where the watched rule did not fire.
    pub misses: Vec<Event>,
    /// A rule looked into a run or a conversion, or brought one in. An object may now be spared.
    pub spared_objects: bool,
}

impl Outcome {
    /// Takes back all but the first `count` firings, since nothing came of the others.
    pub(super) fn keep(&mut self, count: usize) {
        self.firings.truncate(count);
        self.steps.truncate(count);
    }
}
