//! The dataflow layer: everything about control flow. It never names egg.

pub(crate) mod clean;
pub(crate) mod loops;
mod phis;

pub use clean::clean_up;
pub use phis::place_phis;
