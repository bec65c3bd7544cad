//! Facts computed from a body or a module. None of them changes its input.

mod cfg;
mod dominators;
mod loops;

pub use cfg::{Cfg, Incoming};
pub use dominators::Dominators;
pub use loops::{Loop, Loops};
