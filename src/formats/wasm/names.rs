//! The `name` section: read for the IR's names, and written again for renumbered functions.
//!
//! Compilers ship its parts out of order, and engines ignore a broken one, so neither is an error.

use std::borrow::Cow;

use rustc_hash::{FxHashMap, FxHashSet};
use wasm_encoder::{CustomSection, Encode};
use wasmparser::{BinaryReader, Result};

use crate::ir::Symbol;

const FUNCTIONS: u8 = 1;
const LOCALS: u8 = 2;
const LABELS: u8 = 3;
const TYPES: u8 = 4;
const GLOBALS: u8 = 7;

type NameMap<'a> = Vec<(u32, &'a str)>;

/// The parts of the section, each with its id.
fn subsections(section: &[u8]) -> Result<Vec<(u8, &[u8])>> {
    let mut reader = BinaryReader::new(section, 0);
    let mut parts: Vec<(u8, &[u8])> = Vec::new();
    while !reader.eof() {
        let (id, length) = (reader.read_u8()?, reader.read_var_u32()?);
        parts.push((id, reader.read_bytes(length as usize)?));
    }
    Ok(parts)
}

fn read_map<'a, T>(
    reader: &mut BinaryReader<'a>,
    entry: impl Fn(&mut BinaryReader<'a>) -> Result<T>,
) -> Result<Vec<(u32, T)>> {
    (0..reader.read_var_u32()?).map(|_| Ok((reader.read_var_u32()?, entry(reader)?))).collect()
}

fn read_names<'a>(reader: &mut BinaryReader<'a>) -> Result<NameMap<'a>> {
    read_map(reader, BinaryReader::read_unlimited_string)
}

/// Hands out a distinct name for every function, type and global.
#[derive(Default)]
pub(super) struct Names<'a> {
    given: FxHashMap<(u8, u32), &'a str>,
    taken: FxHashSet<(u8, Symbol)>,
}

impl<'a> Names<'a> {
    /// Takes the names that can be read from `section`.
    pub(super) fn add(&mut self, section: &'a [u8]) {
        for (id, part) in subsections(section).unwrap_or_default() {
            if matches!(id, FUNCTIONS | TYPES | GLOBALS) {
                let names: NameMap<'a> =
                    read_names(&mut BinaryReader::new(part, 0)).unwrap_or_default();
                self.given.extend(names.into_iter().map(|(index, name)| ((id, index), name)));
            }
        }
    }

    pub(super) fn of_function(&mut self, index: u32) -> Symbol {
        self.name(FUNCTIONS, "f", index)
    }

    pub(super) fn of_type(&mut self, index: u32) -> Symbol {
        self.name(TYPES, "t", index)
    }

    pub(super) fn of_global(&mut self, index: u32) -> Symbol {
        self.name(GLOBALS, "g", index)
    }

    /// Keeps `name` for a built-in type.
    pub(super) fn reserve_type(&mut self, name: &str) -> Symbol {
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

/// What became of a function of the input.
#[derive(Clone, Copy)]
pub(super) struct Moved {
    /// Its index in the output.
    pub index: u32,
    /// If its code is new, the number of its parameters: the only locals that keep their names.
    pub rewritten: Option<u32>,
}

/// `section` for the functions as they `moved`, with the `added` ones named too.
pub(super) fn rewrite<'a>(
    section: &'a [u8],
    moved: impl Fn(u32) -> Option<Moved>,
    added: &[(u32, &'a str)],
) -> Result<CustomSection<'static>> {
    let mut parts = subsections(section)?;
    parts.sort_by_key(|&(id, _)| id);
    let mut data = Vec::new();
    for (id, part) in parts {
        let mut reader = BinaryReader::new(part, 0);
        let mut encoded = Vec::new();
        match id {
            FUNCTIONS => {
                let kept = read_names(&mut reader)?
                    .into_iter()
                    .filter_map(|(index, name)| Some((moved(index)?.index, name)));
                write_names(kept.chain(added.iter().copied()).collect(), &mut encoded);
            }
            LOCALS | LABELS => {
                let update = |(index, mut names): (u32, NameMap<'a>)| {
                    let Moved { index, rewritten } = moved(index)?;
                    names.retain(|&(at, _)| rewritten.is_none_or(|n| id == LOCALS && at < n));
                    (!names.is_empty()).then_some((index, names))
                };
                let maps = read_map(&mut reader, read_names)?.into_iter().filter_map(update);
                write_map(maps.collect(), &mut encoded, write_names);
            }
            _ => encoded.extend(part),
        }
        data.push(id);
        encoded.encode(&mut data);
    }
    Ok(CustomSection { name: "name".into(), data: Cow::Owned(data) })
}

fn write_map<T>(mut entries: Vec<(u32, T)>, sink: &mut Vec<u8>, write: impl Fn(T, &mut Vec<u8>)) {
    entries.sort_by_key(|&(index, _)| index);
    entries.len().encode(sink);
    for (index, entry) in entries {
        index.encode(sink);
        write(entry, sink);
    }
}

fn write_names(names: NameMap<'_>, sink: &mut Vec<u8>) {
    write_map(names, sink, |name, sink| name.encode(sink));
}
