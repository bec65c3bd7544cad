//! What a writer gives back.

use std::collections::BTreeMap;

use crate::ir::{Func, Pos};

/// A written program, and what became of its input on the way. Only Wasm keeps original code.
#[derive(Clone, Debug, Default, serde::Serialize)]
#[non_exhaustive]
pub struct Written {
    /// The contents of the file.
    #[serde(skip)]
    pub bytes: Vec<u8>,
    /// How many functions have new code.
    pub rewritten: usize,
    /// How many gained nothing, and keep their original code.
    pub kept: usize,
    /// The functions that could not be handled, and keep their original code.
    pub copied: Vec<Copied>,
    /// One line for each part of the input that had to be dropped.
    pub warnings: Vec<String>,
    /// For Wasm, the JSON of the output's source map, if that of the input was given.
    #[serde(skip)]
    pub source_map: Option<String>,
    /// For Wasm, a line `index:name` for each function of the output.
    #[serde(skip)]
    pub symbol_map: String,
    /// The functions that have their original code, each with the positions of the allocations
    /// that its new code would have done without.
    #[serde(skip)]
    pub(crate) old_code: BTreeMap<Func, Vec<Pos>>,
    /// The functions of the module that the written code has no use for.
    #[serde(skip)]
    pub(crate) left_out: Vec<Func>,
}

/// A function that was copied unchanged.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Copied {
    /// Its name, or `f` and its index in the input.
    pub function: String,
    /// Why, as a clause: "it uses `rethrow`".
    pub reason: String,
}
