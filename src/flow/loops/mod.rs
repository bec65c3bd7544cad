//! Reshaping loops and branches. Each pass takes SSA, leaves SSA, and tells whether it did anything.
//!
//! Most passes only copy and move code. The folding that makes a copy worthwhile is left to the next
//! walk over the regions.

mod carry;
mod closed_form;
mod copy;
mod counters;
mod dispatch;
mod hoist;
mod idle;
mod invariants;
mod partly;
mod peel;
mod places;
mod predict;
mod recursion;
mod rescale;
mod strength;
mod switch;
mod tails;
mod thread;
mod twins;
mod unroll;
mod unswitch;

pub(crate) use carry::{carry_loads, loads_in_innermost_loops};
pub(crate) use copy::landing_for;
pub(crate) use counters::equate_counters;
pub(crate) use dispatch::separate_calls;
pub(crate) use hoist::hoist_invariants;
pub(crate) use idle::remove_idle_loops;
pub(crate) use partly::unroll_partly;
pub(crate) use peel::peel_loops;
pub(crate) use recursion::loop_tail_recursion;
pub(crate) use strength::reduce_strength;
pub(crate) use switch::form_switches;
pub(crate) use tails::{duplicate_tails, rotate_loops};
pub(crate) use thread::thread_jumps;
pub(crate) use unroll::unroll_loops;
pub(crate) use unswitch::unswitch_loops;
