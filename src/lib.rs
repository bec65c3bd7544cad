//! A compiler optimizer that makes heap allocations disappear.

pub mod analysis;
mod calls;
pub mod diagnostic;
pub mod flow;
pub mod formats;
pub mod interp;
pub mod ir;
pub mod rules;

pub use egg;
