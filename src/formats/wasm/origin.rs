//! What the reader leaves on a module for the writer: everything that the IR does not model.
//!
//! A function's id is its index in the input, and so is a global's.

use std::ops::Range;
use std::sync::Arc;

use cranelift_entity::{EntityRef, PrimaryMap};
use wasm_encoder::Encode;

use super::moves::{Mark, Shift};
use super::sketch::Sketch;
use super::types::TypeMap;
use crate::ir::{Field, Func, Global, HeapType, Module, Opaque, Prebuilt, Symbol};

#[derive(Debug)]
pub(super) struct Origin {
    /// The whole input.
    pub bytes: Vec<u8>,
    pub features: Features,
    pub types: TypeMap,
    /// How many functions are imported. They come first.
    pub imports: usize,
    /// The functions after those.
    pub functions: Vec<Original>,
    /// What the `name` section calls each function.
    pub names: Vec<Option<Symbol>>,
    /// The functions that sections other than the code name, and so declare for `ref.func`.
    pub roots: Vec<Func>,
    pub start: Option<Func>,
    /// The encoding of each opaque operator.
    pub instructions: PrimaryMap<Opaque, Box<[u8]>>,
    /// The operator for the legacy `rethrow`, if the input has it. Its operand is the exception.
    pub rethrow: Option<Opaque>,
    pub paths: PrimaryMap<Prebuilt, ObjectPath>,
}

pub(super) fn origin_of(module: &Module) -> Option<Arc<Origin>> {
    module.origin.clone()?.downcast().ok()
}

impl Origin {
    /// `func` as it was read, if it was defined in the input.
    pub(super) fn original(&self, func: Func) -> Option<&Original> {
        self.functions.get(func.index().checked_sub(self.imports)?)
    }

    /// The function of the input that `func` is, or is a copy of. A copy has its position.
    pub(super) fn source_of(&self, module: &Module, func: Func) -> Option<Func> {
        if func.index() < self.imports + self.functions.len() {
            return Some(func);
        }
        let start = module.funcs[func].pos.column;
        let at = self.functions.binary_search_by_key(&start, |original| original.start).ok()?;
        Some(Func::new(self.imports + at))
    }
}

/// The features that the writer would use unasked, and whether the input has them.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Features {
    pub gc: bool,
    pub multiple_results: bool,
    pub typed_references: bool,
    pub sign_extension: bool,
    pub return_call: bool,
    pub return_call_ref: bool,
    pub try_table: bool,
    pub legacy_try: bool,
}

/// A function of the input.
#[derive(Debug)]
pub(super) struct Original {
    /// The offset of its body in the input.
    pub start: u32,
    pub code: Code,
    /// Its sketch, or the reason why it has no body in the IR.
    pub sketch: Result<Sketch, &'static str>,
    /// The offsets into its body of the branches that can have a hint.
    pub branches: Vec<u32>,
    /// Its handlers are `try` blocks and not `try_table`s.
    pub legacy_try: bool,
}

/// An encoded function body, whose function indices can still change.
#[derive(Clone, Debug, Default)]
pub(super) struct Code {
    pub bytes: Vec<u8>,
    /// In the order of their places.
    pub mentions: Vec<Mention>,
    /// For new code: offsets into it, in order, with where the instructions there came from.
    pub marks: Vec<(u32, Mark)>,
}

/// A function index in a [`Code`].
#[derive(Clone, Debug)]
pub(super) struct Mention {
    pub place: Range<usize>,
    pub func: Func,
    /// It is a `ref.func`, for which the function must be declared outside the code.
    pub reference: bool,
}

impl Code {
    /// The bytes with each function at its `index`, and how that shifts them.
    pub(super) fn link(&self, index: impl Fn(Func) -> u32) -> (Vec<u8>, Vec<Shift>) {
        let mut shifts = Vec::new();
        let mut linked = Vec::with_capacity(self.bytes.len());
        let mut done = 0;
        for Mention { place, func, .. } in &self.mentions {
            if index(*func) != func.as_u32() {
                linked.extend(&self.bytes[done..place.start]);
                index(*func).encode(&mut linked);
                done = place.end;
                shifts.push(Shift { old: done as u32, new: linked.len() as u32 });
            }
        }
        linked.extend(&self.bytes[done..]);
        (linked, shifts)
    }
}

/// Where code finds a prebuilt object. Every step is immutable.
#[derive(Clone, Copy, Debug)]
pub(super) enum ObjectPath {
    Global(Global),
    Field(Prebuilt, Field),
    Item(Prebuilt, HeapType, u32),
}
