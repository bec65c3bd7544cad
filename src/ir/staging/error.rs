//! What can go wrong in staged building. Types are held as `.eir` spells them.

use crate::ir::{BuildError, LayoutError, Symbol};

/// A mistake in staged building.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum StageError {
    /// The builder refused some code.
    #[error(transparent)]
    Build(#[from] BuildError),
    /// The table of types refused a layout.
    #[error(transparent)]
    Layout(#[from] LayoutError),
    /// No helper has this name.
    #[error("there is no helper `@{0}`")]
    UnknownHelper(Symbol),
    /// A variable was passed where the key needs a value.
    #[error("argument {number} of `@{helper}` is part of its key, so it must be a constant")]
    #[non_exhaustive]
    NotConstant {
        /// The helper.
        helper: Symbol,
        /// The place of the argument, from 1.
        number: usize,
    },
    /// A policy gave a key that does not describe the argument.
    #[error("the policy of `@{helper}` gave a key that argument {number} does not fit")]
    #[non_exhaustive]
    BadPolicy {
        /// The helper.
        helper: Symbol,
        /// The place of the argument, from 1.
        number: usize,
    },
    /// Copies keep asking for further copies.
    #[error("the key of `@{helper}` keeps growing: stopped after {limit} copies")]
    #[non_exhaustive]
    Unbounded {
        /// The helper.
        helper: Symbol,
        /// How many copies are allowed.
        limit: usize,
    },
    /// A definition differs from its declaration.
    #[error("`{name}` is declared as `{declared}` but defined as `{defined}`")]
    #[non_exhaustive]
    Mismatch {
        /// What was declared.
        name: String,
        /// The type that it was declared with.
        declared: String,
        /// The type of its definition.
        defined: String,
    },
    /// A declaration has no definition.
    #[error("`{name}` is declared as `{declared}` but never defined")]
    #[non_exhaustive]
    Undefined {
        /// What was declared.
        name: String,
        /// The type that it was declared with.
        declared: String,
    },
    /// Something was defined that is not waiting for a definition.
    #[error("`{0}` is not waiting for a definition")]
    NotPending(String),
    /// The value of a delayed constant was asked for too early.
    #[error("`{name}` is still a delayed `{declared}`, and only `finish` makes it a `{declared}`")]
    #[non_exhaustive]
    Unfinished {
        /// What was declared.
        name: Symbol,
        /// The type that it was declared with.
        declared: String,
    },
    /// A type lacks a method.
    #[error("`{ty}` has no method `{method}`")]
    #[non_exhaustive]
    UnknownMethod {
        /// The type.
        ty: String,
        /// The method that was asked for.
        method: Symbol,
    },
    /// Two types do not have one representation.
    #[error("`{from}` cannot be viewed as `{to}`")]
    #[non_exhaustive]
    Inconvertible {
        /// The type that the value has.
        from: String,
        /// The type that was asked for.
        to: String,
    },
}
