//! An e-class analysis that a library user adds, and the facts that guards ask of it.

use std::fmt;
use std::sync::Arc;

use super::function::UserFunction;
use super::operator::Operator;
use crate::ir::{Bounds, Const, Type};

/// What is known of one value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Known {
    /// Its type, unless it is a heap, a key or a type itself.
    pub ty: Option<Type>,
    /// Its value, if it is a constant.
    pub constant: Option<Const>,
    /// Its interval and its known bits, if it is an integer or a character.
    pub bounds: Bounds,
    /// What the [`OwnAnalysis`] says of it.
    pub own: u64,
}

/// An analysis that keeps one word for each e-class, in both tiers. The word means whatever the
/// analysis likes, except that 0 says nothing. It is trusted like a rule.
pub trait OwnAnalysis: Send + Sync {
    /// The word for a new term. A leaf has no `operator`. Of `term`, all else is known already.
    fn make(&self, operator: Option<Operator>, term: &Known, operands: &[Known]) -> u64;

    /// The word for a value of which both `a` and `b` are true.
    fn meet(&self, a: u64, b: u64) -> u64;
}

impl fmt::Debug for dyn OwnAnalysis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("OwnAnalysis")
    }
}

type Question = dyn Fn(&[Known]) -> bool + Send + Sync;

/// A fact that a guard can ask an [`OwnAnalysis`] for.
#[derive(Clone)]
pub struct OwnFact {
    /// Its name and types, and what it says of actual values.
    pub(super) function: UserFunction,
    pub is_known: Arc<Question>,
}

impl PartialEq for OwnFact {
    fn eq(&self, other: &Self) -> bool {
        self.function == other.function
    }
}

impl fmt::Debug for OwnFact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.function.fmt(f)
    }
}
