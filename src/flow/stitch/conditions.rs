//! What the branches taken say about scalars.
//!
//! In the first arm of `branch (lt i n)`, the condition is true and `i` is below `n`. Such facts
//! reach the engine by substitution and through guards. They never become equalities in the
//! e-graph, since those would hold everywhere.

use super::output::Output;
use super::references::{Fact, References};
use super::scoped::Scoped;
use crate::ir::{Const, Op, Prim, Type, Value};

/// How many conditions are taken apart for one branch.
const MOST_DERIVED: usize = 8;

/// A set of the outcomes less, equal and greater.
type Outcomes = u8;
const LESS: Outcomes = 1;
const EQUAL: Outcomes = 2;
const GREATER: Outcomes = 4;
const ANY: Outcomes = LESS | EQUAL | GREATER;

#[derive(Clone, Copy, Debug)]
enum Condition {
    Equals(Value),
    /// How it can compare, signed, with another value.
    Compares(Outcomes, Value),
}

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

#[derive(Default)]
pub(super) struct Conditions(Scoped<Condition>);

impl Conditions {
    pub fn learn_equal(&mut self, out: &Output<'_>, value: Value, constant: Value) {
        self.0.learn(out, value, Condition::Equals(constant));
    }

    /// The constant that `value` is here, if it is known to be one.
    #[inline]
    pub fn as_constant(&self, out: &Output<'_>, value: Value) -> Option<Value> {
        self.0
            .of(out, value)
            .find_map(|it| if let Condition::Equals(it) = it { Some(it) } else { None })
    }

    /// Learns that the branch condition `condition` is `truth`, and what follows from that.
    pub fn assume(
        &mut self,
        out: &mut Output<'_>,
        refs: &mut References,
        condition: Value,
        truth: bool,
    ) {
        let mut pending: smallvec::SmallVec<[(Value, bool); 4]> =
            smallvec::smallvec![(condition, truth)];
        for _ in 0..MOST_DERIVED {
            let Some((condition, truth)) = pending.pop() else { break };
            if out.as_const(condition).is_some() {
                continue;
            }
            let constant = out.constant(Type::Bool, Const::Bool(truth));
            self.learn_equal(out, condition, constant);
            match (out.definition(condition), truth) {
                (Some((Op::Prim(Prim::Not), a, _)), _) => pending.push((a, !truth)),
                (Some((Op::Prim(Prim::And), a, b)), true)
                | (Some((Op::Prim(Prim::Or), a, b)), false) => {
                    pending.extend([(a, truth), (b, truth)])
                }
                (Some((Op::Prim(prim), a, b)), _) => {
                    if let Some(outcomes) = outcomes_of(prim) {
                        let outcomes = if truth { outcomes } else { ANY ^ outcomes };
                        self.assume_order(out, a, outcomes, b);
                        self.assume_order(out, b, swapped(outcomes), a);
                    }
                }
                (Some((Op::IsInstance(ty), a, _)), _) => {
                    refs.learn(out, a, Fact::Instance(ty, truth))
                }
                (Some((Op::PtrEq, a, b)), _) => {
                    for (value, other) in [(a, b), (b, a)] {
                        if out.as_const(other) == Some(Const::Null) {
                            refs.learn(
                                out,
                                value,
                                if truth { Fact::Null(other) } else { Fact::NonNull },
                            );
                        }
                    }
                }
                _ => {}
            }
        }
    }

    fn assume_order(&mut self, out: &Output<'_>, value: Value, outcomes: Outcomes, other: Value) {
        if out.as_const(value).is_none() {
            let fixed = outcomes == EQUAL && out.as_const(other).is_some();
            self.0.learn(
                out,
                value,
                if fixed { Condition::Equals(other) } else { Condition::Compares(outcomes, other) },
            );
        }
    }

    /// How `value` can compare with `other`, or with `other_int`, as far as the branches tell.
    fn order(
        &self,
        out: &Output<'_>,
        value: Value,
        other: Option<Value>,
        other_int: Option<i64>,
    ) -> Outcomes {
        self.0.of(out, value).fold(ANY, |possible, fact| match fact {
            Condition::Compares(known, with) if Some(with) == other => possible & known,
            Condition::Compares(known, with) => match out.int(with).zip(other_int) {
                Some((bound, other)) => possible & implied(known, bound, other),
                None => possible,
            },
            _ => possible,
        })
    }

    /// The result of a comparison, if the branches taken decide it.
    pub fn decided(&self, out: &Output<'_>, prim: Prim, args: &[Value]) -> Option<bool> {
        let (asked, &[a, b]) = (outcomes_of(prim)?, args) else { return None };
        let possible = self.order(out, a, Some(b), out.int(b))
            & swapped(self.order(out, b, Some(a), out.int(a)));
        (possible & asked == 0 || possible & !asked == 0).then_some(possible & asked != 0)
    }

    /// Whether the branches taken show that the integer `value` is not negative.
    pub fn is_nonneg(&self, out: &Output<'_>, value: Value) -> bool {
        self.order(out, value, None, Some(0)) & LESS == 0
    }

    /// Whether the branches taken show that the integer `value` is not zero.
    pub fn is_nonzero(&self, out: &Output<'_>, value: Value) -> bool {
        self.order(out, value, None, Some(0)) & EQUAL == 0
    }
}
