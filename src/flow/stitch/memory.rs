//! What real objects are known to hold on one path: a table from addresses to values.
//!
//! A load that finds its address here need not run. A store removes the cells that it may alias, and
//! a call those that it may write, so a cell is always the last word on its location. The table is
//! bounded, so that copying and merging it at every edge keeps the walk linear.

use std::ops::Deref;
use std::rc::Rc;

use cranelift_entity::packed_option::PackedOption;

use super::versions::{Address, Version};
use crate::ir::{Effects, Slot, Value};

#[derive(Clone, Copy, Debug)]
pub(super) struct Cell {
    pub at: Address,
    pub value: Value,
    /// The version made by the store that put it there, if one did on every path.
    pub store: PackedOption<Version>,
    /// When it was learned. The oldest cells are forgotten first.
    pub age: u32,
}

/// A list that paths share until one of them writes. An empty one takes no allocation.
#[derive(Clone, Debug)]
struct Shared<T>(Option<Rc<Vec<T>>>);

impl<T> Default for Shared<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> Deref for Shared<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        self.0.as_deref().map_or(&[], Vec::as_slice)
    }
}

impl<T: Copy> Shared<T> {
    fn edit(&mut self) -> &mut Vec<T> {
        let list = self.0.get_or_insert_default();
        if Rc::strong_count(list) > 1 {
            // A clone would have to move again at once, to take one more.
            let mut own = Vec::with_capacity(list.len() + 4);
            own.extend_from_slice(list);
            *list = Rc::new(own);
        }
        Rc::make_mut(list)
    }

    /// Removes the `unwanted` items. The list stays shared if there are none.
    fn remove(&mut self, unwanted: impl Fn(&T) -> bool) {
        if let Some(first) = self.iter().position(&unwanted) {
            self.edit().extract_if(first.., |item| unwanted(item)).for_each(drop);
        }
    }

    fn is(&self, other: &Self) -> bool {
        self.0.as_ref().map(Rc::as_ptr) == other.0.as_ref().map(Rc::as_ptr)
    }
}

/// Cells sorted by address, and shared between paths until one of them writes.
#[derive(Clone, Debug, Default)]
pub(super) struct Memory {
    cells: Shared<Cell>,
    /// The current version of each slot that has one yet, sorted by slot.
    heads: Shared<(Slot, Version)>,
    pub clock: Clock,
}

/// The parts of the current [`Moment`](super::versions::Moment) that have been asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Clock {
    pub heap: PackedOption<Version>,
    pub world: PackedOption<Version>,
}

impl Clock {
    /// The clock after something with `effects` has run.
    #[inline]
    pub fn after(self, effects: Effects) -> Self {
        let kept = |version: PackedOption<Version>, change: Effects| {
            if effects.intersects(change) { None.into() } else { version }
        };
        Self {
            heap: kept(self.heap, Effects::WRITES),
            world: kept(self.world, Effects::WRITES_WORLD),
        }
    }

    /// The clock where a path with this one meets a path with `other`.
    pub fn meet(self, other: Self) -> Self {
        let same = |a: PackedOption<Version>, b| if a == b { a } else { None.into() };
        Self { heap: same(self.heap, other.heap), world: same(self.world, other.world) }
    }
}

impl Memory {
    /// Just `cells`, `clock`, and those versions of `self` that `stays` accepts.
    pub fn with(
        &self,
        mut cells: Vec<Cell>,
        clock: Clock,
        stays: impl Fn(Slot, Version) -> bool,
    ) -> Self {
        cells.sort_by_key(|cell| cell.at.rank());
        cells.dedup_by_key(|cell| cell.at);
        let cells = Shared(Some(Rc::new(cells)));
        let mut memory = Self { cells, heads: self.heads.clone(), clock };
        memory.keep_heads(stays);
        memory
    }

    pub fn head(&self, slot: Slot) -> Option<Version> {
        let at = self.heads.binary_search_by_key(&slot.rank(), |head| head.0.rank()).ok()?;
        Some(self.heads[at].1)
    }

    pub fn set_head(&mut self, slot: Slot, version: Version) {
        let heads = self.heads.edit();
        match heads.binary_search_by_key(&slot.rank(), |head| head.0.rank()) {
            Ok(at) => heads[at].1 = version,
            Err(at) => heads.insert(at, (slot, version)),
        }
    }

    fn keep_heads(&mut self, stays: impl Fn(Slot, Version) -> bool) {
        self.heads.remove(|&(slot, version)| !stays(slot, version));
    }

    /// Forgets all about the slots that something `may_write`.
    pub fn clobber(&mut self, may_write: impl Fn(Slot) -> bool) {
        self.cells.remove(|cell| may_write(cell.at.slot));
        self.keep_heads(|slot, _| !may_write(slot));
    }

    pub fn cells(&self) -> &[Cell] {
        &self.cells
    }

    pub fn is_shared_with(&self, other: &Self) -> bool {
        self.cells.is(&other.cells) && self.heads.is(&other.heads) && self.clock == other.clock
    }

    pub fn get(&self, at: Address) -> Option<&Cell> {
        let index = self.cells.binary_search_by_key(&at.rank(), |cell| cell.at.rank()).ok()?;
        Some(&self.cells[index])
    }

    pub fn set(&mut self, cell: Cell) {
        let cells = self.cells.edit();
        match cells.binary_search_by_key(&cell.at.rank(), |cell| cell.at.rank()) {
            Ok(index) => cells[index] = cell,
            Err(index) => cells.insert(index, cell),
        }
    }

    /// Forgets the cells of `slot` that a store may have `reached`.
    pub fn forget_in(&mut self, slot: Slot, reached: impl Fn(Address) -> bool) {
        let start = self.cells.partition_point(|cell| cell.at.slot < slot);
        let end = self.cells.partition_point(|cell| cell.at.slot <= slot);
        if let Some(first) = (start..end).find(|&index| reached(self.cells[index].at)) {
            self.cells.edit().extract_if(first..end, |cell| reached(cell.at)).for_each(drop);
        }
    }

    /// Past `most` cells, keeps the newest three quarters, so that trimming is rare.
    #[inline]
    pub fn trim(&mut self, most: usize) {
        if self.cells.len() > most {
            let mut ages: Vec<u32> = self.cells.iter().map(|cell| cell.age).collect();
            let cut = ages.len() - most * 3 / 4;
            let oldest_kept = *ages.select_nth_unstable(cut).1;
            self.cells.remove(|cell| cell.age < oldest_kept);
        }
        if self.heads.len() > most {
            let cells = self.cells.clone();
            self.keep_heads(|slot, _| {
                cells.binary_search_by_key(&slot, |cell| cell.at.slot).is_ok()
            });
        }
    }
}
