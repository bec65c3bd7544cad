//! The `name` section: read for the IR's names, and written again for renumbered functions.
//!
//! Compilers ship its parts out of order, and engines ignore a broken one, so neither is an error.

use rustc_hash::{FxHashMap, FxHashSet};
use wasm_encoder::Encode;
use wasmparser::{BinaryReader, Result};

use super::encoding::{read_bytes, read_map, write_map};
use super::update::{Output, Updated};
use crate::formats::wasm::moves::Change;
use crate::ir::Symbol;

const FUNCTIONS: u8 = 1;
const LOCALS: u8 = 2;
const LABELS: u8 = 3;
const TYPES: u8 = 4;
const GLOBALS: u8 = 7;
const FIELDS: u8 = 10;
/// The last part that is known. Of those up to it, only 1 to 3 go by function.
const TAG_PARAMETERS: u8 = 13;

type NameMap<'a> = Vec<(u32, &'a str)>;

/// The parts of the section, each with its id.
fn subsections(section: &[u8]) -> Result<Vec<(u8, &[u8])>> {
    let mut reader = BinaryReader::new(section, 0);
    let mut parts: Vec<(u8, &[u8])> = Vec::new();
    while !reader.eof() {
        parts.push((reader.read_u8()?, read_bytes(&mut reader)?));
    }
    Ok(parts)
}

fn read_names<'a>(reader: &mut BinaryReader<'a>) -> Result<NameMap<'a>> {
    read_map(reader, BinaryReader::read_unlimited_string)
}

/// Hands out a distinct name for every function, type and global.
#[derive(Default)]
pub(in crate::formats::wasm) struct Names<'a> {
    given: FxHashMap<(u8, u32), &'a str>,
    taken: FxHashSet<(u8, Symbol)>,
    fields: FxHashMap<u32, NameMap<'a>>,
}

impl<'a> Names<'a> {
    /// Takes the names that can be read from `section`.
    pub fn add(&mut self, section: &'a [u8]) {
        for (id, part) in subsections(section).unwrap_or_default() {
            let reader = &mut BinaryReader::new(part, 0);
            if matches!(id, FUNCTIONS | TYPES | GLOBALS) {
                let names = read_names(reader).unwrap_or_default();
                self.given.extend(names.into_iter().map(|(index, name)| ((id, index), name)));
            } else if id == FIELDS {
                self.fields.extend(read_map(reader, read_names).unwrap_or_default());
            }
        }
    }

    pub fn of_function(&mut self, index: u32) -> Symbol {
        self.name(FUNCTIONS, "f", index)
    }

    /// What the section calls the function at `index`.
    pub fn given_to(&self, index: u32) -> Option<Symbol> {
        self.given.get(&(FUNCTIONS, index)).filter(|name| !name.is_empty()).map(|&name| name.into())
    }

    pub fn of_type(&mut self, index: u32) -> Symbol {
        self.name(TYPES, "t", index)
    }

    /// What the section calls a field of the type at `index`.
    pub fn of_field(&self, index: u32, field: u32) -> Option<Symbol> {
        let names = self.fields.get(&index)?;
        let &(_, name) = names.get(names.binary_search_by_key(&field, |it| it.0).ok()?)?;
        if name.is_empty() { None } else { Some(name.into()) }
    }

    pub fn of_global(&mut self, index: u32) -> Symbol {
        self.name(GLOBALS, "g", index)
    }

    /// Keeps `name` for a built-in type.
    pub fn reserve_type(&mut self, name: &str) -> Symbol {
        self.taken.insert((TYPES, name.into()));
        name.into()
    }

    fn name(&mut self, kind: u8, prefix: &str, index: u32) -> Symbol {
        let mut name = match self.given.get(&(kind, index)) {
            Some(&name) if !name.is_empty() => name.into(),
            _ => format!("{prefix}{index}").into(),
        };
        while !self.taken.insert((kind, name)) {
            name = format!("{name}_{index}").into();
        }
        name
    }
}

pub(super) fn update(section: &[u8], output: &Output<'_>) -> Result<Updated> {
    let moves = output.moves;
    let mut parts = subsections(section)?;
    parts.sort_by_key(|&(id, _)| id);
    let (mut data, mut loss) = (Vec::new(), None);
    for (id, part) in parts {
        let mut reader = BinaryReader::new(part, 0);
        let mut encoded = Vec::new();
        match id {
            FUNCTIONS => {
                let old = read_names(&mut reader)?.into_iter();
                let kept = old.filter_map(|(index, name)| Some((moves.of(index)?.index, name)));
                let added = moves.added.iter().map(|added| (added.index, added.name));
                write_names(kept.chain(added).collect(), &mut encoded);
            }
            LOCALS | LABELS => {
                let mut maps = Vec::new();
                for (index, mut names) in read_map(&mut reader, read_names)? {
                    let Some(moved) = moves.of(index) else { continue };
                    if let Change::Rewritten { params, .. } = moved.change {
                        names.retain(|&(at, _)| id == LOCALS && at < params);
                    }
                    if !names.is_empty() {
                        maps.push((moved.index, names));
                    }
                }
                write_map(maps, &mut encoded, write_names);
            }
            ..=TAG_PARAMETERS => encoded.extend(part),
            _ => {
                loss = Some("names of an unknown kind".to_owned());
                continue;
            }
        }
        data.push(id);
        encoded.encode(&mut data);
    }
    Ok(Updated { data, loss })
}

fn write_names(names: NameMap<'_>, sink: &mut Vec<u8>) {
    write_map(names, sink, |name, sink| name.encode(sink));
}
