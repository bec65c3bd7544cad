//! Which values are offered one local. A grouping only proposes: live ranges and types decide.

use crate::choice::choices;
use crate::ir::{Body, Symbol, Value};

/// A set of values that should share locals where they can.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Group {
    /// No set: the value shares a local only to save a copy.
    Alone,
    /// The set with this name.
    Named(Symbol),
    /// The set with this number.
    Numbered(u64),
}

/// A policy for coalescing. None can make the result wrong.
///
/// ```
/// use eggress::flow::{Group, Grouping};
/// use eggress::ir::{Body, Value};
///
/// /// Packs the unnamed temporaries, and keeps source variables apart for a debugger.
/// struct Temporaries;
///
/// impl Grouping for Temporaries {
///     fn group(&self, body: &Body, value: Value) -> Group {
///         body.values[value].name.map_or(Group::Numbered(0), Group::Named)
///     }
///
///     fn merges_copy(&self, body: &Body, to: Value, from: Value) -> bool {
///         self.group(body, to) == self.group(body, from)
///     }
/// }
/// ```
pub trait Grouping: Send + Sync {
    /// The group of `value`. Values merged to save copies go by the one that names their local.
    fn group(&self, body: &Body, value: Value) -> Group;

    /// Whether the two ends of a copy may share a local, whatever their groups.
    fn merges_copy(&self, _body: &Body, _to: Value, _from: Value) -> bool {
        true
    }

    /// Whether the local of a function parameter may come to hold other values.
    fn writes_parameters(&self) -> bool {
        true
    }
}

choices! {
    /// The built-in groupings. Each merges the two ends of a copy first.
    #[derive(Default)]
    Strategy "strategy" {
        /// Merges the versions of one source variable, and keeps its name.
        #[default]
        RootOperand "root-operand",
        /// Does the same, but never writes a parameter.
        RootOperandExcludingArgs "root-operand-excluding-args",
        /// Merges any locals of one type, and never writes a parameter.
        Aggressive "aggressive",
    }
}

impl Grouping for Strategy {
    fn group(&self, body: &Body, value: Value) -> Group {
        match self {
            Self::Aggressive => Group::Numbered(0),
            _ => body.values[value].name.map_or(Group::Alone, Group::Named),
        }
    }

    fn writes_parameters(&self) -> bool {
        *self == Self::RootOperand
    }
}
