//! The `producers` section: the languages and tools that made a module, each with its version.

use wasm_encoder::Encode;
use wasmparser::{BinaryReader, Result};

use super::encoding::read_vector;
use super::update::{Output, Updated};

const TOOLS: &str = "processed-by";
const EGGRESS: (&str, &str) = (env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"));

/// A field's name, and its names with their versions.
type Field<'a> = (&'a str, Vec<(&'a str, &'a str)>);

fn read_field<'a>(reader: &mut BinaryReader<'a>) -> Result<Field<'a>> {
    let name = reader.read_string()?;
    Ok((name, read_vector(reader, |reader| Ok((reader.read_string()?, reader.read_string()?)))?))
}

pub(super) fn update(section: &[u8], _: &Output<'_>) -> Result<Updated> {
    let mut fields = read_vector(&mut BinaryReader::new(section, 0), read_field)?;
    match fields.iter_mut().find(|(name, _)| *name == TOOLS) {
        Some((_, tools)) => {
            // LLVM refuses a field that names a tool twice.
            tools.retain(|&(tool, _)| tool != EGGRESS.0);
            tools.push(EGGRESS);
        }
        None => fields.push((TOOLS, vec![EGGRESS])),
    }
    let mut data = Vec::new();
    fields.len().encode(&mut data);
    for (name, values) in fields {
        name.encode(&mut data);
        values.len().encode(&mut data);
        for (value, version) in values {
            value.encode(&mut data);
            version.encode(&mut data);
        }
    }
    Ok(Updated { data, loss: None })
}
