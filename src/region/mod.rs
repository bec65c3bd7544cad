//! Straight-line code in an [`egg::EGraph`]: its language and analysis, the rules as
//! [`egg::Rewrite`]s, and the two tiers that apply them.
//!
//! Values, objects and versions of memory are all terms of the graph. Effects keep their order, and
//! heap terms are never extracted, so a load or a store runs at its own position or not at all.

mod analysis;
mod derivation;
mod eager;
mod justify;
mod language;
mod linked;
mod lowering;
mod matcher;
mod names;
mod proof;
mod rewrite;
mod saturate;
mod sieve;
mod table;
mod trace;

pub use analysis::{Analysis, Facts};
pub use eager::{Contradiction, Firing};
pub(crate) use eager::{Eager, Outcome};
pub use language::{Apply, Node};

pub use proof::{Proof, ProofStep, Unproved, with_explanations};
pub use rewrite::rewrites;
pub use saturate::{BlockGraph, CostModel, Effort, Size, Speed, Windows, search_windows};
pub use saturate::{Choices, Extractor, LocalSearch, Picks, Root, Source, Way, WrongPicks};
pub(crate) use saturate::{Goal, Record, Search, SearchRules, Searched};
pub use saturate::{RegionClass, RegionNode, SaturatedRegion};
pub(crate) use table::RuleTable;
pub(crate) use trace::Tracing;
pub use trace::{Event, Verdict};

/// An e-graph of a region.
pub type EGraph = egg::EGraph<Node, Analysis>;
/// A rule, as egg runs it.
pub type Rewrite = egg::Rewrite<Node, Analysis>;
