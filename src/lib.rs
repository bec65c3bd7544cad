//! A compiler optimizer that makes heap allocations disappear.

pub mod analysis;
mod calls;
mod classic;
pub mod compare;
pub mod diagnostic;
pub mod flow;
pub mod formats;
pub mod interp;
pub mod ir;
mod pipeline;
pub mod region;
pub mod report;
pub mod rules;

pub use egg;
pub use pipeline::{
    Coverage, Error, Level, Optimizer, Pass, Pipeline, Report, Snapshot, Stats, UnknownName, Usage,
};
