//! The second tier: equality saturation on windows of straight-line code, and extraction by cost.
//!
//! Budgets count nodes and rounds, never seconds, and the windows that run most often go first. A
//! window is replaced only by cheaper code, so running out of budget costs nothing but the gain.

mod block;
mod chains;
mod choices;
mod cost;
mod definedness;
mod effects;
mod extraction;
mod function;
mod joins;
mod load;
mod plan;
mod record;
mod run;
mod scout;
mod search;
mod selection;
mod surroundings;
mod terms;
mod window;
mod witness;

pub use self::block::{BlockGraph, search_windows};
pub use self::cost::{CostModel, Size, Speed};
pub(crate) use self::record::Record;
pub use self::record::{Effort, Windows};
pub(crate) use self::run::{Search, Searched};
pub(crate) use self::scout::Goal;
pub(crate) use self::search::SearchRules;
