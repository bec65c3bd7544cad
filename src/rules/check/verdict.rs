//! What checking a rule comes to.

use super::counterexample::Counterexample;
use crate::diagnostic::Diagnostic;

/// What is known about a rule after checking.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Verdict {
    /// The solver showed that it holds at every type that it applies to, in every format.
    Proved,
    /// Nothing was found against it, but there is no proof.
    Tested(Doubt),
    /// It is wrong.
    Refuted(Refutation),
}

impl Verdict {
    /// `proved`, `tested` or `refuted`.
    pub fn word(&self) -> &'static str {
        match self {
            Self::Proved => "proved",
            Self::Tested(_) => "tested",
            Self::Refuted(_) => "refuted",
        }
    }
}

/// Why a rule that passed its tests has no proof.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Doubt {
    /// The solver is switched off or not installed.
    #[error("there is no solver")]
    NoSolver,
    /// There is no solver, and the samples say nothing either.
    #[error("there is no solver, and no sample passed the guard")]
    NeverApplied,
    /// It is true only because it applies to nothing.
    #[error("it can never apply: no values pass its guard")]
    Vacuous,
    /// The solver ran out of time.
    #[error("the solver ran out of time")]
    TimedOut,
    /// The solver broke down.
    #[error("the solver failed: {0}")]
    SolverFailed(String),
    /// The rule depends on what a library user's function computes, which the solver cannot see.
    #[error("it depends on a function that the solver cannot see into")]
    UserFunction,
    /// Only some choices of types were checked.
    #[error("it applies at too many combinations of types")]
    TooManyTypes,
    /// The solver answered `unknown`, so more time would not help.
    #[error("the solver gave up")]
    GaveUp,
    /// The rule depends on a program's functions, operators, types or fields.
    #[error("it depends on what a program does, and there is none to try it on")]
    NoProgram,
    /// The same, and this many runs with a [`Trial`](super::Trial)'s program found nothing against it.
    #[error("it depends on what the program does, and held in {0} runs")]
    Tried(usize),
    /// The same, and the interpreter could not run it with the program, for this reason.
    #[error("it depends on what the program does, and could not be tried: {0}")]
    NotTried(String),
}

/// Why a rule is wrong.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Refutation {
    /// Its sides differ.
    #[error("{0}")]
    Counterexample(Box<Counterexample>),
    /// It does not do what one of its `test` lines says.
    #[error("line {}: {}", .0.pos.line, .0)]
    Example(Diagnostic),
}
