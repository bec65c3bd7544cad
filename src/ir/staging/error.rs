//! What can go wrong in staged building. Types are held as `.eir` spells them.

use crate::ir::{BuildError, Symbol};

/// A mistake in staged building.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message shows what the fields are")]
pub enum StageError {
    /// The builder refused some code.
    #[error(transparent)]
    Build(#[from] BuildError),
    /// No helper has this name.
    #[error("there is no helper `@{0}`")]
    UnknownHelper(Symbol),
    /// A variable was passed where the key needs a value.
    #[error("argument {number} of `@{helper}` is part of its key, so it must be a constant")]
    #[non_exhaustive]
    NotConstant { helper: Symbol, number: usize },
    /// A policy gave a key that does not describe the argument.
    #[error("the policy of `@{helper}` gave a key that argument {number} does not fit")]
    #[non_exhaustive]
    BadPolicy { helper: Symbol, number: usize },
    /// Copies keep asking for further copies.
    #[error("the key of `@{helper}` keeps growing: stopped after {limit} copies")]
    #[non_exhaustive]
    Unbounded { helper: Symbol, limit: usize },
    /// A definition differs from its declaration.
    #[error("`{name}` is declared as `{declared}` but defined as `{defined}`")]
    #[non_exhaustive]
    Mismatch { name: String, declared: String, defined: String },
    /// A declaration has no definition.
    #[error("`{name}` is declared as `{declared}` but never defined")]
    #[non_exhaustive]
    Undefined { name: String, declared: String },
    /// Something was defined that is not waiting for a definition.
    #[error("`{0}` is not waiting for a definition")]
    NotPending(String),
    /// The value of a delayed constant was asked for too early.
    #[error("`{name}` is still a delayed `{declared}`, and only `finish` makes it a `{declared}`")]
    #[non_exhaustive]
    Unfinished { name: Symbol, declared: String },
    /// A type lacks a method.
    #[error("`{ty}` has no method `{method}`")]
    #[non_exhaustive]
    UnknownMethod { ty: String, method: Symbol },
    /// Two types do not have one representation.
    #[error("`{from}` cannot be viewed as `{to}`")]
    #[non_exhaustive]
    Inconvertible { from: String, to: String },
}
