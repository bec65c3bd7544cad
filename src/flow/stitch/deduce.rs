//! What is known about a value in part of the body only: from a branch, a cast or an access.
//!
//! A fact holds in the block that learned it and in those that block dominates. Facts reach the
//! engine by substitution and through guards, never as equalities, which would hold everywhere.

use super::facts::{ANY, EQUAL, Fact, GREATER, LESS, Outcomes};
use super::region::Region;
use crate::ir::{Const, Op, Prim, Type, Value};

/// How many of a value's newest facts are looked at.
const MOST_CONSULTED: usize = 12;
/// How many conditions are taken apart for one branch.
const MOST_DERIVED: usize = 8;

fn outcomes_of(prim: Prim) -> Option<Outcomes> {
    match prim {
        Prim::Eq => Some(EQUAL),
        Prim::Ne => Some(LESS | GREATER),
        Prim::Lt => Some(LESS),
        Prim::Le => Some(LESS | EQUAL),
        Prim::Gt => Some(GREATER),
        Prim::Ge => Some(GREATER | EQUAL),
        _ => None,
    }
}

fn swapped(outcomes: Outcomes) -> Outcomes {
    outcomes & EQUAL | (outcomes & LESS) << 2 | (outcomes & GREATER) >> 2
}

/// How a number can compare with `other`, if it has one of the `known` outcomes against `bound`.
fn implied(known: Outcomes, bound: i64, other: i64) -> Outcomes {
    let (bound, other) = (bound.into(), other.into());
    let ranges =
        [(LESS, i128::MIN, bound - 1), (EQUAL, bound, bound), (GREATER, bound + 1, i128::MAX)];
    ranges.into_iter().filter(|range| known & range.0 != 0).fold(0, |all, (_, low, high)| {
        all | (u8::from(low < other) * LESS)
            | (u8::from(low <= other && other <= high) * EQUAL)
            | (u8::from(high > other) * GREATER)
    })
}

impl Region<'_> {
    pub(super) fn learn(&mut self, value: Value, fact: Fact) {
        let older = self.facts.newest[value];
        self.facts.newest[value] = self.facts.links.push((fact, self.block, older)).into();
    }

    /// The facts about `value` that hold here, newest first.
    #[inline]
    pub(super) fn facts_of(&self, value: Value) -> impl Iterator<Item = Fact> {
        let links = &self.facts.links;
        std::iter::successors(self.facts.newest[value].expand(), |&link| links[link].2.expand())
            .take(MOST_CONSULTED)
            .filter(|&link| self.scopes.dominates(links[link].1, self.block))
            .map(|link| links[link].0)
    }

    pub(super) fn views(&self, value: Value) -> impl Iterator<Item = Value> {
        self.facts_of(value)
            .filter_map(|fact| if let Fact::View(view) = fact { Some(view) } else { None })
    }

    /// The constant that `value` is here, or else `value`.
    #[inline]
    pub(super) fn sharpened(&self, value: Value) -> Value {
        let constant =
            |fact: Fact| if let Fact::Equals(constant) = fact { Some(constant) } else { None };
        self.facts_of(value).find_map(constant).unwrap_or(value)
    }

    /// Learns that the branch condition `condition` is `truth`, and what follows from that.
    pub(super) fn assume(&mut self, condition: Value, truth: bool) {
        let mut pending: smallvec::SmallVec<[(Value, bool); 4]> =
            smallvec::smallvec![(condition, truth)];
        for _ in 0..MOST_DERIVED {
            let Some((condition, truth)) = pending.pop() else { break };
            if self.body.as_const(condition).is_some() {
                continue;
            }
            let constant = self.body.constant(Type::Bool, Const::Bool(truth));
            self.learn(condition, Fact::Equals(constant));
            match (self.info[condition].definition, truth) {
                (Some((Op::Prim(Prim::Not), a, _)), _) => pending.push((a, !truth)),
                (Some((Op::Prim(Prim::And), a, b)), true)
                | (Some((Op::Prim(Prim::Or), a, b)), false) => {
                    pending.extend([(a, truth), (b, truth)])
                }
                (Some((Op::Prim(prim), a, b)), _) => {
                    if let Some(outcomes) = outcomes_of(prim) {
                        let outcomes = if truth { outcomes } else { ANY ^ outcomes };
                        self.assume_order(a, outcomes, b);
                        self.assume_order(b, swapped(outcomes), a);
                    }
                }
                (Some((Op::IsInstance(ty), a, _)), _) => self.learn(a, Fact::Instance(ty, truth)),
                (Some((Op::PtrEq, a, b)), _) => {
                    for (value, other) in [(a, b), (b, a)] {
                        if self.body.as_const(other) == Some(Const::Null) {
                            self.learn(
                                value,
                                if truth { Fact::Equals(other) } else { Fact::NonNull },
                            );
                        }
                    }
                }
                _ => {}
            }
        }
    }

    fn assume_order(&mut self, value: Value, outcomes: Outcomes, other: Value) {
        if self.body.as_const(value).is_none() {
            let fixed = outcomes == EQUAL && self.body.as_const(other).is_some();
            self.learn(
                value,
                if fixed { Fact::Equals(other) } else { Fact::Compares(outcomes, other) },
            );
        }
    }

    /// How `value` can compare with `other`, or with `other_int`, as far as the branches tell.
    fn order(&self, value: Value, other: Option<Value>, other_int: Option<i64>) -> Outcomes {
        self.facts_of(value).fold(ANY, |possible, fact| match fact {
            Fact::Compares(known, with) if Some(with) == other => possible & known,
            Fact::Compares(known, with) => match self.int(with).zip(other_int) {
                Some((bound, other)) => possible & implied(known, bound, other),
                None => possible,
            },
            _ => possible,
        })
    }

    /// The result of a comparison, if the branches taken decide it.
    pub(super) fn decided(&self, prim: Prim, args: &[Value]) -> Option<bool> {
        let (asked, &[a, b]) = (outcomes_of(prim)?, args) else { return None };
        let possible =
            self.order(a, Some(b), self.int(b)) & swapped(self.order(b, Some(a), self.int(a)));
        (possible & asked == 0 || possible & !asked == 0).then_some(possible & asked != 0)
    }

    /// Whether the branches taken show that the integer `value` is not negative.
    pub fn is_nonneg(&self, value: Value) -> bool {
        self.order(value, None, Some(0)) & LESS == 0
    }

    /// Whether the branches taken show that the integer `value` is not zero.
    pub fn is_nonzero(&self, value: Value) -> bool {
        self.order(value, None, Some(0)) & EQUAL == 0
    }
}
