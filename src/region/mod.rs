//! Straight-line code in an [`egg::EGraph`]: its language and analysis, the rules as
//! [`egg::Rewrite`]s, and the engine that rewrites each operation as it enters the graph.
//!
//! Effects stay outside the graph, in program order. Heap terms inside it are only knowledge and
//! are never extracted, so a load runs at its own position or not at all.

mod analysis;
mod eager;
mod language;
mod load;
mod matcher;
mod outline;
mod rewrite;
mod saturate;
mod sieve;
mod table;
mod trace;

pub use analysis::{Analysis, Facts};
pub use eager::{Contradiction, Firing};
pub(crate) use eager::{Eager, Outcome};
pub use language::{Apply, Node};
pub use load::BlockGraph;
pub(crate) use outline::{Class, Outline};
pub use rewrite::rewrites;
pub use saturate::{CostModel, Effort, Size, Speed, Windows, search_windows};
pub(crate) use saturate::{Record, SearchRules, saturate};
pub(crate) use table::RuleTable;
pub(crate) use trace::Tracing;
pub use trace::{Event, Verdict};

/// An e-graph of a region.
pub type EGraph = egg::EGraph<Node, Analysis>;
/// A rule, as egg runs it.
pub type Rewrite = egg::Rewrite<Node, Analysis>;
