//! Facts computed from a body or a module. None of them changes its input.

mod ancestry;
pub(crate) mod call_graph;
mod cfg;
mod control_flow;
pub(crate) mod counters;
pub(crate) mod definitions;
pub(crate) mod dispatch;
mod dominators;
pub(crate) mod exposure;
mod frequency;
mod frozen;
pub(crate) mod identity;
mod liveness;
mod loops;
pub(crate) mod ownership;
pub(crate) mod rarity;
pub(crate) mod summaries;
mod summarize;
mod traffic;
mod traits;
pub(crate) mod trends;
mod undefined;
pub(crate) mod uses;
pub(crate) mod verify;
pub(crate) mod webs;

pub(crate) use ancestry::Ancestry;
pub use cfg::{Cfg, Incoming};
pub(crate) use control_flow::{ControlFlow, FlowCache};
pub use dominators::Dominators;
pub(crate) use frequency::{Frequencies, is_less};
pub use liveness::Liveness;
pub use loops::{Loop, Loops};
pub use summaries::Summaries;
pub(crate) use undefined::possibly_undefined;
pub use verify::{verify, verify_body};
