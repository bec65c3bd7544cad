//! The names of the passes over calls and loops, and what they need from the pipeline.

use crate::analysis::Summaries;
use crate::ir::{Body, Func, Module};

/// A pass over calls or loops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pass {
    PruneCalls,
    TailRecursion,
    Thread,
    Inline,
    Unbox,
    InlineRecursion,
    Unroll,
    Rotate,
    Hoist,
    Peel,
    ReduceStrength,
    DuplicateTails,
    RemoveFunctions,
}

/// What the passes over calls and loops need from the pipeline that runs them.
pub(crate) trait Host: Sync {
    /// Simplifies the straight-line code of `body`, the SSA of `func`, and removes its allocations.
    fn simplify(&self, func: Func, body: &mut Body, module: &Module, summaries: &Summaries);

    /// Whether `pass` is to run.
    fn runs(&self, pass: Pass) -> bool;

    /// Is told that `pass` changed the code of `func` to `body`.
    fn changed(&self, pass: Pass, func: Func, body: &Body, module: &Module);
}
