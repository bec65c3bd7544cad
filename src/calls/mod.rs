//! Optimization across calls, and the order in which calls and loops are worked on.
//!
//! Nothing here knows how straight-line code is simplified. That is the [`Host`]'s business, so
//! both pipelines get the same inlining, unboxing and loop passes.

mod defer;
mod host;
mod inline;
mod ledger;
mod program;
mod site;
mod unbox;
mod unused;

pub(crate) use self::host::{Host, Step};
use self::ledger::Ledger;
use self::program::{Program, Work};
use self::site::Site;
use crate::flow::loops;
use crate::ir::Module;

/// How often unrolling is repeated, since it can make the trip count of another loop constant.
const UNROLL_ROUNDS: usize = 3;

/// Optimizes the calls and loops of a module whose bodies are in SSA form and simplified.
///
/// Finished functions stay as they are, though others may inline them.
pub(crate) fn optimize(module: &mut Module, host: &dyn Host) {
    let mut program = Program::new(module, host);
    program.each(|work| work.settle());
    program.when(Step::Inline, Program::inline);
    program.when(Step::Unbox, Program::unbox);
    program.when(Step::Defer, |program| program.each(defer::defer_allocations));
    program.when(Step::InlineRecursion, Program::inline_recursion);
    program.each(shape_loops);
    program.when(Step::RemoveFunctions, Program::remove_unused_functions);
}

fn shape_loops(work: &mut Work<'_>) {
    for _ in 0..UNROLL_ROUNDS {
        if !work.apply(Step::Unroll, loops::unroll_loops) {
            break;
        }
        work.settle();
    }
    if work.apply(Step::Rotate, loops::rotate_loops) {
        work.settle();
    }
    work.apply(Step::Hoist, loops::hoist_invariants);
    work.apply(Step::Peel, loops::peel_loops);
    work.simplify();
    work.apply(Step::ReduceStrength, loops::reduce_strength);
    work.apply(Step::Hoist, loops::hoist_invariants);
    work.simplify();
    work.apply(Step::DuplicateTails, loops::duplicate_tails);
    work.simplify();
}
