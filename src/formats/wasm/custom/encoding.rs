//! The vectors that custom sections are made of.

use wasm_encoder::Encode;
use wasmparser::{BinaryReader, Result};

pub(super) fn read_vector<'a, T>(
    reader: &mut BinaryReader<'a>,
    item: impl Fn(&mut BinaryReader<'a>) -> Result<T>,
) -> Result<Vec<T>> {
    (0..reader.read_var_u32()?).map(|_| item(reader)).collect()
}

/// A vector of entries that each start with an index or an offset.
pub(super) fn read_map<'a, T>(
    reader: &mut BinaryReader<'a>,
    entry: impl Fn(&mut BinaryReader<'a>) -> Result<T>,
) -> Result<Vec<(u32, T)>> {
    read_vector(reader, |reader| Ok((reader.read_var_u32()?, entry(reader)?)))
}

pub(super) fn read_bytes<'a>(reader: &mut BinaryReader<'a>) -> Result<&'a [u8]> {
    let length = reader.read_var_u32()?;
    reader.read_bytes(length as usize)
}

pub(super) fn write_map<T>(
    mut entries: Vec<(u32, T)>,
    sink: &mut Vec<u8>,
    write: impl Fn(T, &mut Vec<u8>),
) {
    entries.sort_by_key(|&(index, _)| index);
    entries.len().encode(sink);
    for (index, entry) in entries {
        index.encode(sink);
        write(entry, sink);
    }
}
