//! Optimization across calls, and the order in which calls and loops are worked on.
//!
//! Nothing here knows how straight-line code is simplified. That is the [`Host`]'s business, so
//! both pipelines get the same inlining, unboxing and loop passes.

mod inline;
mod ledger;
mod pass;
mod program;
mod site;
mod unbox;
mod unused;

use self::ledger::Ledger;
pub(crate) use self::pass::{Host, Pass};
use self::program::{Program, Work};
use self::site::Site;
use crate::flow::loops;
use crate::ir::{Func, Module};

/// How often unrolling is repeated, since it can make the trip count of another loop constant.
const UNROLL_ROUNDS: usize = 3;

/// Optimizes the calls and loops of a module whose bodies are in SSA form and simplified.
///
/// Functions that `is_frozen` accepts stay as they are, though others may inline them. `effort` is
/// a factor on every size limit.
pub(crate) fn optimize(
    module: &mut Module,
    host: &dyn Host,
    effort: usize,
    is_frozen: &(dyn Fn(Func) -> bool + Sync),
) {
    let mut program: Program<'_> = Program::new(module, host, effort, is_frozen);
    program.each(|work| work.settle());
    program.when(Pass::Inline, Program::inline);
    program.when(Pass::Unbox, Program::unbox);
    program.when(Pass::InlineRecursion, Program::inline_recursion);
    program.each(shape_loops);
    program.when(Pass::RemoveFunctions, Program::remove_unused_functions);
}

fn shape_loops(work: &mut Work<'_>) {
    for _ in 0..UNROLL_ROUNDS {
        if !work.apply(Pass::Unroll, loops::unroll_loops) {
            break;
        }
        work.settle();
    }
    work.apply(Pass::Rotate, loops::rotate_loops);
    work.settle();
    work.apply(Pass::Hoist, loops::hoist_invariants);
    work.apply(Pass::Peel, loops::peel_loops);
    work.simplify();
    work.apply(Pass::ReduceStrength, loops::reduce_strength);
    work.apply(Pass::Hoist, loops::hoist_invariants);
    work.simplify();
    work.apply(Pass::DuplicateTails, loops::duplicate_tails);
    work.simplify();
}
