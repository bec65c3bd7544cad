//! A compiler optimizer that makes heap allocations disappear.
//!
//! Straight-line code goes through an [`egg`] e-graph, where allocation removal, load forwarding
//! and algebra are rules in files. A dataflow layer carries objects that were never allocated across
//! joins, loops, calls and yields.
//!
//! ```
//! use eggress::{Optimizer, formats::eir};
//!
//! let mut module = eir::parse(include_str!("../examples/programs/boxed_loop.eir"))?;
//! Optimizer::new().optimize(&mut module)?;
//! assert!(!eir::print(&module).contains("malloc"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | To | Start at |
//! |---|---|
//! | read or write a program | [`formats::Format`] |
//! | build one | [`ir::FunctionBuilder`] |
//! | optimize it, and see what happened | [`Optimizer`], [`Report`], [`report`] |
//! | run it | [`interp::Interpreter`] |
//! | count a run, and optimize for it | [`profile`] |
//! | write and check rules | [`rules::RuleSet`] |
//! | run egg on a region oneself | [`region`] |
//! | run one pass, or add one | [`Optimizer::passes`], [`Optimizer::add_pass`], [`flow`], [`analysis`] |
//! | compare pipelines or rules | [`compare`] |
//!
//! `docs/library.md` is a guide, and `examples/` has a short program for each kind of experiment.

pub mod analysis;
mod budgets;
mod calls;
mod choice;
mod classic;
pub mod compare;
pub mod diagnostic;
pub mod flow;
pub mod formats;
pub mod interp;
pub mod ir;
mod pipeline;
pub mod profile;
pub mod region;
pub mod report;
pub mod rules;
mod workers;

pub use budgets::Level;
pub use choice::UnknownName;
/// The crate whose ids and maps the IR is made of, at the version that eggress uses.
pub use cranelift_entity as entity;
/// The e-graph library, at the version that eggress uses.
pub use egg;
pub use pipeline::{
    Coverage, Error, Optimizer, Pass, PassContext, Pipeline, Report, Snapshot, Stats, Usage,
};

/// Has `cargo test` run the Rust in the manual.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/library.md")]
struct Manual;
