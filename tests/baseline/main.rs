//! The classic pipeline's own passes, the benchmark programs, and the comparison table.
//!
//! The file tests and the random tests put both pipelines through everything else.

mod comparison;
#[path = "../support/figures.rs"]
mod figures;
mod peepholes;
mod programs;
#[path = "../../benches/support/mod.rs"]
#[expect(dead_code, reason = "tests time nothing")]
mod support;
