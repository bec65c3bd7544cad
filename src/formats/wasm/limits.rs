//! The most that engines compile: the limits of the JavaScript API, and V8's on `br_table`.

pub(super) const MODULE_BYTES: usize = 1 << 30;
pub(super) const TYPES: usize = 1_000_000;
/// Those that the module defines. The same goes for globals.
pub(super) const FUNCTIONS: usize = 1_000_000;
pub(super) const GLOBALS: usize = 1_000_000;
pub(super) const IMPORTS: usize = 1_000_000;
pub(super) const EXPORTS: usize = 1_000_000;
/// The limit of `wasmparser`, and so of Wasmtime. The API allows more.
pub(super) const ELEMENT_SEGMENTS: usize = 100_000;
/// The name of an import or an export. This too is `wasmparser`'s.
pub(super) const NAME_BYTES: usize = 100_000;

pub(super) const SUPERTYPES: usize = 63;
pub(super) const FIELDS: usize = 10_000;
pub(super) const PARAMS: usize = 1_000;
pub(super) const RESULTS: usize = 1_000;

pub(super) const BODY_BYTES: usize = 7_654_321;
/// With the parameters.
pub(super) const LOCALS: usize = 50_000;
/// The operands of an `array.new_fixed`.
pub(super) const FIXED_ELEMENTS: usize = 10_000;
/// The labels of a `br_table`, without its default.
pub(super) const CASES: usize = 65_520;
/// The clauses of a `try_table`. This too is `wasmparser`'s.
pub(super) const CATCHES: usize = 10_000;
