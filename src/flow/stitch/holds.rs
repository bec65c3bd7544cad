//! What a `yield` holds. Holding a virtual object is no reason to allocate it.
//!
//! A `yield` lists the references that closing the generator there would release. Releasing a
//! virtual object only releases its fields, so the generator can hold those in its place.

use rustc_hash::FxHashMap;

use super::objects::Objects;
use crate::ir::{Module, Type, Value};

/// What releasing `holds` would release for real, each with the type that it is held at. There is
/// no such list if a virtual object would outlive that.
pub(super) fn real_holds(
    module: &Module,
    objects: &Objects<'_>,
    holds: &[(Value, Type)],
) -> Option<Vec<(Value, Type)>> {
    let mut pending: Vec<_> = holds.iter().rev().copied().collect();
    let mut real = Vec::new();
    let mut counts: FxHashMap<Value, u32> = FxHashMap::default();
    while let Some((held, ty)) = pending.pop() {
        let Some(object) = objects.get(held) else {
            real.push((held, ty));
            continue;
        };
        if object.mirror.is_some() {
            return None;
        }
        let count = counts.entry(held).or_insert(object.count);
        *count = count.checked_sub(1)?;
        if *count == 0 {
            pending.extend(object.counted_parts(module).rev());
        }
    }
    if counts.values().all(|&count| count == 0) { Some(real) } else { None }
}
