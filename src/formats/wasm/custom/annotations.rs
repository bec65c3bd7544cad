//! Sections in the code metadata format: for each function, payloads at offsets into its body.

use wasm_encoder::Encode;
use wasmparser::{BinaryReader, Result};

use super::encoding::{read_bytes, read_map, write_map};
use super::update::{Output, Updated};
use crate::ir::check::counted;

/// No instruction is at this offset, which stands for the function itself. New code does what the
/// old did, so what is said of the function still holds.
const WHOLE_FUNCTION: u32 = 0;

type Annotations<'a> = Vec<(u32, &'a [u8])>;

pub(super) fn update(section: &[u8], output: &Output<'_>) -> Result<Updated> {
    let mut reader = BinaryReader::new(section, 0);
    let mut functions: Vec<(u32, Annotations<'_>)> = Vec::new();
    let mut lost = 0;
    for (function, annotations) in read_map(&mut reader, |it| read_map(it, read_bytes))? {
        let Some(moved) = output.moves.of(function) else { continue };
        let mut kept = Annotations::new();
        for (offset, payload) in annotations {
            if offset == WHOLE_FUNCTION {
                kept.push((offset, payload));
            } else if let Some(offset) = moved.offset(offset) {
                kept.push((offset, payload));
            } else {
                lost += 1;
            }
        }
        if !kept.is_empty() {
            functions.push((moved.index, kept));
        }
    }
    let mut updated = Updated { data: Vec::new(), loss: None };
    write_map(functions, &mut updated.data, |kept, sink| write_map(kept, sink, <[u8]>::encode));
    if lost > 0 {
        updated.loss = Some(format!("{} in code that was rewritten", counted(lost, "annotation")));
    }
    Ok(updated)
}
