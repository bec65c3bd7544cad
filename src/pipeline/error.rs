//! Why a module was not optimized.

use super::names::Pass;
use crate::diagnostic::Diagnostics;
use crate::ir::{Const, Pos};
use crate::profile::ProfileError;
use crate::region::{Contradiction, WrongPicks};

/// Why [`Optimizer::optimize`](super::Optimizer::optimize) failed.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The module does not verify. It has not been changed.
    #[error(transparent)]
    Invalid(#[from] Diagnostics),
    /// What a rule file declares does not fit the module, which has not been changed.
    #[error(transparent)]
    Mismatch(Diagnostics),
    /// The profile is not of this module, which has not been changed.
    #[error("cannot use the profile: {0}")]
    Profile(#[from] ProfileError),
    /// Some rule is false.
    #[error("in `@{function}` at {source}")]
    #[non_exhaustive]
    FalseRule {
        /// The function that showed it.
        function: &'static str,
        /// The rules involved.
        source: Contradiction,
    },
    /// Saturation made two different constants equal, so some rule is false.
    #[error(
        "in `@{function}` at {pos}: these rules make {} equal to {}: `{}`; `eggress rules check` shows which is false",
        values[0], values[1], rules.join("`, `")
    )]
    #[non_exhaustive]
    MergedConstants {
        /// The function that showed it.
        function: &'static str,
        /// The operation that showed it.
        pos: Pos,
        /// The two constants.
        values: [Const; 2],
        /// The rules involved, in priority order.
        rules: Vec<String>,
    },
    /// A pass broke the code or gave up, which is a bug in eggress.
    #[error(
        "internal error in pass `{pass}` on {}; please report it with the input\n{message}",
        function.map_or("the whole module".to_owned(), |name| format!("`@{name}`"))
    )]
    #[non_exhaustive]
    Internal {
        /// The function being optimized, unless the pass was at work on all of them.
        function: Option<&'static str>,
        /// The pass at fault.
        pass: Pass,
        /// What went wrong.
        message: String,
    },
    /// A pass of one's own failed, broke the code or panicked.
    #[error("the pass `{name}` failed on `@{function}`\n{message}")]
    #[non_exhaustive]
    OwnPass {
        /// The function being optimized.
        function: &'static str,
        /// The pass at fault.
        name: &'static str,
        /// What went wrong.
        message: String,
    },
    /// The extractor gave a wrong answer or none, or panicked.
    #[error("the extractor failed in `@{function}` at {pos}: {cause}")]
    #[non_exhaustive]
    Extractor {
        /// The function being optimized.
        function: &'static str,
        /// The first operation of the window.
        pos: Pos,
        /// What went wrong.
        cause: WrongPicks,
    },
    /// A pass of one's own was listed but not added. The module has not been changed.
    #[error("no pass called `{0}` was added")]
    UnknownPass(&'static str),
    /// The rule to watch is not in the set. The module has not been changed.
    #[error("there is no rule `{0}` to watch")]
    UnknownRule(String),
    /// The worker threads could not be started.
    #[error("cannot start the worker threads: {0}")]
    Threads(String),
}
