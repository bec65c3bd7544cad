//! Optimization across calls: what to specialize, guard, inline, unbox, defer, share and remove,
//! and the edits that do it.
//!
//! These edits only insert ordinary allocations, loads and stores. Removing those is left to the
//! next walk over the regions, so both pipelines share everything here.

mod defer;
mod diamond;
pub(crate) mod guard;
pub(crate) mod inline;
mod ledger;
mod program;
mod site;
pub(crate) mod specialize;
mod trim;
pub(crate) mod unbox;
mod unused;
pub(crate) mod whole;

pub(crate) use defer::Deferrals;
pub(crate) use program::Program;
pub(crate) use site::Site;
pub(crate) use trim::trim_copies;
pub(crate) use unused::prune_calls;
