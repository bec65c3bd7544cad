//! LLVM's `llvm.func_attr.*`: the functions that have one attribute, as four bytes each.

use wasmparser::{BinaryReader, Result};

use super::update::{Output, Updated};

pub(super) fn update(section: &[u8], output: &Output<'_>) -> Result<Updated> {
    let mut reader = BinaryReader::new(section, 0);
    let mut data = Vec::new();
    while !reader.eof() {
        if let Some(moved) = output.moves.of(reader.read_u32()?) {
            data.extend(moved.index.to_le_bytes());
        }
    }
    Ok(Updated { data, loss: None })
}
