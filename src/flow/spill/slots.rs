//! Gives each value that crosses a suspension a slot.
//!
//! Two values can share a slot unless they cross the same suspension. Values are taken in the
//! order of their definitions, in which first fit is optimal for the live ranges of SSA (Hack,
//! "Register Allocation for Programs in SSA Form").

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cranelift_entity::SecondaryMap;
use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

use super::suspensions::{Suspensions, holds};
use crate::analysis::ControlFlow;
use crate::flow::leave::ranges::{Point, Ranges};
use crate::ir::{Block, Body, Type, Types, Value};

pub(super) struct Slots {
    /// The type of each slot. It is counted exactly if the slot owns what it holds, so that
    /// releasing a frame releases the right references.
    pub types: Vec<Type>,
    /// The slot of each value that crosses a suspension or is homed.
    pub of: SecondaryMap<Value, usize>,
}

impl Slots {
    /// There are none if a reference that is not held has no supertype that is not counted.
    pub fn assign(body: &Body, types: &Types, suspensions: &Suspensions) -> Option<Self> {
        let mut slots = Self { types: Vec::new(), of: SecondaryMap::new() };
        let mut taken_at: SecondaryMap<Block, FixedBitSet> = SecondaryMap::new();
        for &value in &suspensions.values {
            let crossed = &suspensions.crossed_by[value];
            let owns = holds(body, crossed[0]).contains(&value);
            let ty = slot_type(types, body.ty(value), owns)?;
            let mut taken = FixedBitSet::with_capacity(slots.types.len());
            crossed.iter().for_each(|&block| taken.union_with(&taken_at[block]));

            let shared = |slot: usize| {
                let both = types.join(slots.types[slot], ty)?;
                let is_alike = types.is_counted(slots.types[slot]) == owns;
                (is_alike && types.is_counted(both) == owns).then_some((slot, both))
            };
            // A slot of the very same type needs no cast.
            let best =
                taken.zeroes().filter_map(shared).min_by_key(|&(slot, _)| slots.types[slot] != ty);
            let (slot, both) = best.unwrap_or((slots.types.len(), ty));
            slots.types.resize(slots.types.len().max(slot + 1), both);
            (slots.types[slot], slots.of[value]) = (both, slot);
            crossed.iter().for_each(|&block| taken_at[block].grow_and_insert(slot));
        }
        slots.add_homes(body, types, &suspensions.homed)?;
        Some(slots)
    }

    /// Gives slots to the `homed` values, in a linear scan over the hulls of their ranges.
    fn add_homes(&mut self, body: &Body, types: &Types, homed: &[Value]) -> Option<()> {
        if homed.is_empty() {
            return Some(());
        }
        let mut hulls: Vec<(Point, Point, Value)> = Vec::new();
        Ranges::compute(body, &ControlFlow::of(body)).for_each(body, |value, range| {
            if let (Ok(_), Some(first), Some(last)) =
                (homed.binary_search(&value), range.first(), range.last())
            {
                hulls.push((first.start, last.end, value));
            }
        });
        hulls.sort_unstable();
        let mut by_end: FxHashMap<Type, BinaryHeap<Reverse<(Point, usize)>>> = FxHashMap::default();
        for (start, end, value) in hulls {
            let ty = slot_type(types, body.ty(value), false)?;
            let slots = by_end.entry(ty).or_default();
            self.of[value] = match slots.peek() {
                Some(&Reverse((until, free))) if until <= start => {
                    slots.pop();
                    free
                }
                _ => {
                    self.types.push(ty);
                    self.types.len() - 1
                }
            };
            slots.push(Reverse((end, self.of[value])));
        }
        Some(())
    }
}

/// The narrowest type for a slot that `owns` a value of type `ty`, or that does not.
pub(super) fn slot_type(types: &Types, ty: Type, owns: bool) -> Option<Type> {
    let Some(heap) = ty.referent() else { return Some(ty) };
    types.ancestors(heap).find(|&it| types[it].counted == owns).map(Type::Ref)
}
