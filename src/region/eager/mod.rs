//! The first tier: each operation is rewritten by the one-way rules as it enters the e-graph.
//!
//! One graph holds the values, the objects and the versions of memory of a whole walk. Operands are
//! final when an operation enters, so one pass does it, and the first rule that applies decides
//! what is emitted.
//!
//! A guard may use what is known only on the current path. Then the right side *subsumes* the
//! left, which never enters the graph. Where the two are equal everywhere they share a class, so
//! that a later rule matches either spelling.

mod emit;
mod engine;
mod graph;
mod outcome;
mod rewriter;
mod runs;
mod timing;
mod traced;
mod view;

pub(crate) use engine::Eager;
pub(crate) use outcome::Outcome;
pub use outcome::{Contradiction, Firing};
