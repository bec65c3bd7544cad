//! Sections in the code metadata format: for each function, payloads at offsets into its body.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use wasm_encoder::Encode;
use wasmparser::{BinaryReader, Result};

use super::encoding::{read_bytes, read_map, write_map};
use super::update::{Output, Updated};
use crate::formats::wasm::moves::{Change, Role, shifted};
use crate::ir::Func;

pub(super) const BRANCH_HINTS: &str = "metadata.code.branch_hint";
pub(super) const INLINE_HINTS: [&str; 2] = ["metadata.code.inline", "binaryen.inline"];

/// No instruction is at this offset, which stands for the function itself. New code does what the
/// old did, so what is said of the function still holds.
pub(in crate::formats::wasm) const WHOLE_FUNCTION: u32 = 0;

type Annotations<'a> = Vec<(u32, &'a [u8])>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Subject {
    Branches,
    /// Advice on calls, which holds for a copy of the callee too.
    Inlining,
    /// Facts about calls, which may depend on the arguments that the callee takes.
    Calls,
}

pub(super) fn read(section: &[u8]) -> Result<Vec<(u32, Annotations<'_>)>> {
    read_map(&mut BinaryReader::new(section, 0), |it| read_map(it, read_bytes))
}

pub(super) fn write<'a>(functions: impl IntoIterator<Item = (u32, Annotations<'a>)>) -> Vec<u8> {
    let (functions, mut data) = (functions.into_iter().collect(), Vec::new());
    write_map(functions, &mut data, |placed, sink| write_map(placed, sink, <[u8]>::encode));
    data
}

pub(super) fn update(section: &[u8], output: &Output<'_>, subject: Subject) -> Result<Updated> {
    let mut functions: BTreeMap<u32, Annotations<'_>> = BTreeMap::new();
    let mut add = |index: u32, annotation| functions.entry(index).or_default().push(annotation);
    // By offset into the whole input.
    let mut payloads: FxHashMap<u32, &[u8]> = FxHashMap::default();
    let start = |function: u32| Some(output.origin.original(Func::from_bits(function))?.start);
    for (function, annotations) in read(section)? {
        for (offset, payload) in annotations {
            if let Some(source) = start(function).and_then(|start| start.checked_add(offset)) {
                payloads.insert(source, payload);
            }
            let Some(moved) = output.moves.of(function) else { continue };
            match &moved.change {
                Change::Relinked(shifts) => add(moved.index, (shifted(shifts, offset), payload)),
                _ if offset == WHOLE_FUNCTION => add(moved.index, (offset, payload)),
                _ => {}
            }
        }
    }
    for added in output.moves.added.iter().filter(|_| subject == Subject::Inlining) {
        if let Some(&payload) = added.source.and_then(start).and_then(|it| payloads.get(&it)) {
            add(added.index, (WHOLE_FUNCTION, payload));
        }
    }
    for (index, marks) in output.moves.new_code() {
        for &(offset, mark) in marks {
            match (subject, mark.role, payloads.get(&mark.source)) {
                (Subject::Branches, Role::Branch(true), _) => add(index, (offset, &[1])),
                (Subject::Branches, Role::Branch(false), _) => add(index, (offset, &[0])),
                (Subject::Inlining, Role::Call | Role::CallOfCopy, Some(payload))
                | (Subject::Calls, Role::Call, Some(payload)) => add(index, (offset, payload)),
                _ => {}
            }
        }
    }
    Ok(Updated { data: write(functions), loss: None })
}
