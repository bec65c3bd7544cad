//! Reshaping loops and branches. Each pass takes SSA, leaves SSA, and tells whether it did anything.
//!
//! The passes only copy and move code. The folding that makes a copy worthwhile is left to the next
//! walk over the regions, so a wrong guess about what will fold costs size, never correctness.

mod copy;
mod counters;
mod hoist;
mod invariants;
mod peel;
mod predict;
mod recursion;
mod rescale;
mod strength;
mod tails;
mod thread;
mod twins;
mod unroll;

pub(crate) use copy::landing_for;
pub(crate) use counters::equate_counters;
pub(crate) use hoist::hoist_invariants;
pub(crate) use peel::peel_loops;
pub(crate) use recursion::loop_tail_recursion;
pub(crate) use strength::reduce_strength;
pub(crate) use tails::{duplicate_tails, rotate_loops};
pub(crate) use thread::thread_jumps;
pub(crate) use unroll::unroll_loops;
