//! Reshaping loops and branches. Each pass takes SSA, leaves SSA, and tells whether it did anything.
//!
//! The passes only copy and move code. The folding that makes a copy worthwhile is left to the next
//! walk over the regions, so a wrong guess about what will fold costs size, never correctness.

mod copy;
mod hoist;
mod invariants;
mod peel;
mod predict;
mod recursion;
mod strength;
mod tails;
mod thread;
mod unroll;

pub(crate) use copy::landing_for;
pub(crate) use hoist::hoist_invariants;
pub(crate) use peel::peel_loops;
pub(crate) use recursion::loop_tail_recursion;
pub(crate) use strength::reduce_strength;
pub(crate) use tails::{duplicate_tails, rotate_loops};
pub(crate) use thread::thread_jumps;
pub(crate) use unroll::unroll_loops;

use crate::analysis::Summaries;
use crate::analysis::webs::Webs;
use crate::ir::{Body, Func, Module};

/// The surroundings of the body that a pass works on.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub(crate) module: &'a Module,
    pub(crate) summaries: &'a Summaries,
    pub(crate) func: Func,
    /// A factor on every size limit.
    pub(crate) effort: usize,
}

impl Scope<'_> {
    /// Whether code may grow merely to run fewer instructions.
    pub(crate) fn for_speed(&self) -> bool {
        !self.module.target.optimized_later
    }

    /// The webs of `body`.
    pub(crate) fn webs(&self, body: &Body) -> Webs {
        let results = self.module.signature(self.func).results.len();
        Webs::compute(body, results, self.module, self.summaries)
    }

    /// How much one pass may add to `body`.
    fn room(&self, body: &Body) -> Room {
        let share = body.size() * self.module.target.growth_percent as usize / 100;
        Room((share + SMALL_BODY_ALLOWANCE) * self.effort)
    }
}

/// A percentage of a small function would not pay for a single copy.
const SMALL_BODY_ALLOWANCE: usize = 120;

/// The number of operations that may still be added.
pub(crate) struct Room(pub(crate) usize);

impl Room {
    /// Takes `size` operations, if there is room for them.
    pub(crate) fn take(&mut self, size: usize) -> bool {
        self.0.checked_sub(size).map(|left| self.0 = left).is_some()
    }
}
