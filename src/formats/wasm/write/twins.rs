//! Where the copies of a function go, and which of them came out the same.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::plan::Plan;
use crate::formats::wasm::origin::Origin;
use crate::ir::{Func, Module};

/// The functions of `plan` as they are written. A copy follows its original, since a compressor
/// only finds repeats that are near.
pub(super) fn in_order(module: &Module, origin: &Origin, plan: &Plan<'_>) -> Vec<Func> {
    let mut order: Vec<Func> = plan.keys().copied().collect();
    order.sort_by_key(|&func| origin.source_of(module, func).unwrap_or(func));
    order
}

/// For each copy that need not be written, an earlier one with the same type, code and positions.
pub(super) fn twins(module: &Module, origin: &Origin, plan: &Plan<'_>) -> BTreeMap<Func, Func> {
    let mut twins = BTreeMap::new();
    loop {
        let mut first = FxHashMap::default();
        let mut found = BTreeMap::new();
        for (&func, chosen) in plan.iter().filter(|&(&func, _)| origin.original(func).is_none()) {
            // Calls of twins are alike, and so are calls that copies make of themselves.
            let index = |it: Func| {
                if it == func { u32::MAX } else { twins.get(&it).unwrap_or(&it).as_u32() }
            };
            let marks: Vec<_> = chosen.code().marks.iter().map(|&(_, mark)| mark).collect();
            let key = (module.funcs[func].ty, chosen.code().link(index).0, marks);
            let earlier = *first.entry(key).or_insert(func);
            if earlier != func {
                found.insert(func, earlier);
            }
        }
        if found.len() <= twins.len() {
            return twins;
        }
        twins = found;
    }
}
