//! Rules out most cases for a term at a glance, by the shapes of its operands and a few hints.
//!
//! Shapes cannot tell one constant from another, or equal operands from different ones, and most
//! identities turn on just that. The hints can.

use egg::Id;

use super::language::{Apply, Node, Terms};
use crate::ir::Const;
use crate::rules::{Literal, Operator, Pattern};

/// A set of node shapes: a bit for constants, one for other leaves, and one per operator.
pub(super) type Shapes = u128;

const SHAPES: usize = Operator::INDICES + 2;

#[inline]
fn shape_index(node: &Node) -> usize {
    match node {
        Node::Apply(apply) => 2 + apply.operator().index(),
        Node::Const(..) => 0,
        _ => 1,
    }
}

#[inline]
pub(super) fn shape_of(node: &Node) -> Shapes {
    1 << shape_index(node)
}

/// What some operand is, or that the first two are equal.
#[derive(Clone, Copy, Debug)]
pub(super) struct Hints(u8);

const EQUAL: u8 = 1 << 4;
const BOOL: u8 = 1 << 5;
const EXTREME: u8 = 1 << 6;
const HINTS: usize = 1 << 7;

/// The bit of each integer from -1 to 2.
fn small(value: i64) -> u8 {
    if (-1..=2).contains(&value) { 1 << (value + 1) } else { 0 }
}

impl Hints {
    /// What must hold of operands for `patterns` to match them, in either order.
    pub fn needed_by(patterns: &[Pattern]) -> Self {
        let equal = matches!(patterns, [Pattern::Var(a), Pattern::Var(b), ..] if a == b);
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
    fn of(operands: &[Id], constant: impl Fn(Id) -> Option<Const>) -> Self {
        let equal = matches!(operands, [a, b, ..] if a == b);
        Self(operands.iter().take(2).fold(u8::from(equal) * EQUAL, |all, &class| {
            all | match constant(class) {
                Some(Const::Bool(_)) => BOOL,
                Some(Const::I32(i32::MIN | i32::MAX) | Const::I64(i64::MIN | i64::MAX)) => EXTREME,
                other => other.and_then(Const::as_int).map_or(0, small),
            }
        }))
    }
}

/// A bit for each of up to [`Sieve::CASES`] cases.
type Cases = u64;

/// For the cases of one operator, which of them each shape and each set of hints leaves open.
pub(super) struct Sieve {
    by_shape: [[Cases; SHAPES]; 2],
    by_hints: [Cases; HINTS],
}

impl Sieve {
    pub const CASES: usize = Cases::BITS as usize;

    /// The sieve for cases that need these shapes of their first two operands, and these hints.
    pub fn new(cases: impl Iterator<Item = ([Shapes; 2], Hints)>) -> Self {
        let mut sieve = Self { by_shape: [[0; SHAPES]; 2], by_hints: [0; HINTS] };
        for (case, (shapes, needed)) in cases.enumerate() {
            for (open, shapes) in sieve.by_shape.iter_mut().zip(shapes) {
                (0..SHAPES).for_each(|at| open[at] |= Cases::from(shapes >> at & 1 != 0) << case);
            }
            for (hints, open) in (0..).zip(&mut sieve.by_hints) {
                *open |= Cases::from(needed.0 & !hints == 0) << case;
            }
        }
        sieve
    }

    /// The cases that may match `root`, in order.
    #[inline]
    pub fn sift(&self, root: &Apply, terms: &impl Terms) -> Open {
        // For an operand: the cases that are open if it comes first, and if it comes second.
        let [a, b] = [0, 1].map(|at| {
            let Some(&class) = root.operands().get(at) else {
                return self.by_shape.each_ref().map(|it| it[0]);
            };
            let shapes = terms.nodes(class).iter().map(shape_index);
            shapes.fold([0, 0], |[first, second], it| {
                [first | self.by_shape[0][it], second | self.by_shape[1][it]]
            })
        });
        let mut open = a[0] & b[1];
        if root.operator().is_commutative() {
            open |= b[0] & a[1];
        }
        let hints = Hints::of(root.operands(), |class| terms.constant(class));
        Open(open & self.by_hints[usize::from(hints.0)])
    }
}

/// The places of the cases that passed a [`Sieve`].
pub(super) struct Open(Cases);

impl Iterator for Open {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        if self.0 == 0 {
            return None;
        }
        let first = self.0.trailing_zeros() as usize;
        self.0 &= self.0 - 1;
        Some(first)
    }
}
