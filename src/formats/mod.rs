//! Readers and writers. No pass knows which format a program came from.

pub mod bril;
