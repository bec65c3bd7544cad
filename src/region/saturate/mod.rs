//! The second tier: equality saturation on windows of straight-line code, and extraction by cost.
//!
//! Budgets count nodes and rounds, never seconds, and the windows that run most often go first. A
//! window is replaced only by cheaper code, so running out of budget costs nothing but the gain.

mod accesses;
mod block;
mod chains;
mod choices;
mod cost;
mod credit;
mod definedness;
mod effects;
mod extraction;
mod extractor;
mod function;
mod joins;
mod load;
mod outline;
mod plan;
mod record;
mod region;
mod run;
mod scout;
mod search;
mod selection;
mod surroundings;
mod terms;
mod window;
mod witness;

pub use self::block::{BlockGraph, search_windows};
pub use self::choices::{Choices, Root, Source, Way};
pub use self::cost::{CostModel, Size, Speed};
pub use self::extractor::{Extractor, LocalSearch, Picks, WrongPicks};
pub(crate) use self::record::Record;
pub use self::record::{Effort, Windows};
pub use self::region::{RegionClass, RegionNode, SaturatedRegion};
pub(crate) use self::run::{Search, Searched};
pub(crate) use self::scout::Goal;
pub(crate) use self::search::SearchRules;
