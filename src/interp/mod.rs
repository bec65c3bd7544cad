//! The reference interpreter: what a program means, and what running it costs.
//!
//! It runs bodies in either form, so a test can compare a program with itself after any pass.
//! `docs/semantics.md` describes what it does in words.

mod control;
mod counting;
mod error;
mod generators;
mod heap;
mod machine;
mod observation;
mod operations;
mod profiler;
mod run;
mod text;

pub use error::{Cause, Error, Fault, Limit};
pub use heap::{Datum, Heap, Object};
pub use observation::{Observation, Outcome};
pub use run::{Counts, Interpreter, Interrupt, Run};
pub use text::{ArgumentError, parse_arguments};
