//! The names of the passes over calls and loops, and what they need from the pipeline.

use crate::analysis::Summaries;
use crate::ir::{Body, Func, Module};

/// A pass over calls or loops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    PruneCalls,
    TailRecursion,
    Thread,
    Inline,
    Unbox,
    Defer,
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

    /// A factor on every size limit.
    fn effort(&self) -> usize;

    /// Whether several functions may be worked on at once.
    fn is_parallel(&self) -> bool;

    /// Whether `step` is to run.
    fn wants(&self, step: Step) -> bool;

    /// Has `work` take `step` on `body`, the code of `func`. Both tell whether that changed it.
    fn run(
        &self,
        step: Step,
        func: Func,
        body: &mut Body,
        module: &Module,
        work: &mut dyn FnMut(&mut Body) -> bool,
    ) -> bool;
}
