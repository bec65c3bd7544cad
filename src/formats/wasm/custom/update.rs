//! What the update of a custom section is told, and what it gives back.

use crate::formats::wasm::moves::Moves;
use crate::formats::wasm::origin::Origin;

/// The module that is being written.
pub(in crate::formats::wasm) struct Output<'a> {
    /// All of it but the custom sections.
    pub binary: &'a [u8],
    pub moves: &'a Moves,
    pub origin: &'a Origin,
    /// The input's source map was given.
    pub has_source_map: bool,
    /// The output names a map of its own.
    pub has_source_map_url: bool,
}

/// The new contents of a section.
pub(super) struct Updated {
    pub data: Vec<u8>,
    /// The part that had to go, though what it described is still there.
    pub loss: Option<String>,
}
