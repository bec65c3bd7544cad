//! A few bits about the operands of a term, which rule out most cases without matching them.
//!
//! Shapes cannot tell one constant from another, or equal operands from different ones, and most
//! identities turn on just that.

use egg::Id;

use crate::ir::Const;
use crate::rules::{Literal, Pattern};

/// What some operand is, or that the first two are equal.
#[derive(Clone, Copy, Debug)]
pub(super) struct Hints(u8);

const EQUAL: u8 = 1 << 4;
const BOOL: u8 = 1 << 5;
const EXTREME: u8 = 1 << 6;

/// The bit of each integer from -1 to 2.
fn small(value: i64) -> u8 {
    if (-1..=2).contains(&value) { 1 << (value + 1) } else { 0 }
}

impl Hints {
    /// What must hold of operands for `patterns` to match them, in either order.
    pub fn needed_by(patterns: &[Pattern]) -> Self {
        let equal: bool = matches!(patterns, [Pattern::Var(a), Pattern::Var(b), ..] if a == b);
        Self(patterns.iter().take(2).fold(u8::from(equal) * EQUAL, |all, pattern| {
            all | match *pattern {
                Pattern::Literal(Literal::Int(value), _) => small(value),
                Pattern::Literal(Literal::Bool(_), _) => BOOL,
                Pattern::Literal(Literal::Min | Literal::Max, _) => EXTREME,
                _ => 0,
            }
        }))
    }

    /// What holds of `operands`.
    #[inline]
    pub fn of(operands: &[Id], constant: impl Fn(Id) -> Option<Const>) -> Self {
        let equal: bool = matches!(operands, [a, b, ..] if a == b);
        Self(operands.iter().take(2).fold(u8::from(equal) * EQUAL, |all, &class| {
            all | match constant(class) {
                Some(Const::Bool(_)) => BOOL,
                Some(Const::I32(i32::MIN | i32::MAX) | Const::I64(i64::MIN | i64::MAX)) => EXTREME,
                other => other.and_then(Const::as_int).map_or(0, small),
            }
        }))
    }

    #[inline]
    pub fn include(self, needed: Self) -> bool {
        needed.0 & !self.0 == 0
    }
}
