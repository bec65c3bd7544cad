//! What real objects are known to hold on one path: a table from addresses to values.
//!
//! A load that finds its address here need not run. A store removes the cells that it may alias, and
//! a call those that it may write, so a cell is always the last word on its location. The table is
//! bounded, so that copying and merging it at every edge keeps the walk linear.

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

/// Cells sorted by address, and shared between paths until one of them writes.
#[derive(Clone, Debug, Default)]
pub(super) struct Memory {
    cells: Rc<Vec<Cell>>,
    /// The current version of each slot that has one yet, sorted by slot.
    heads: Rc<Vec<(Slot, Version)>>,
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
        cells.sort_by_key(|cell| cell.at);
        cells.dedup_by_key(|cell| cell.at);
        let mut memory = Self { cells: Rc::new(cells), heads: self.heads.clone(), clock };
        memory.keep_heads(stays);
        memory
    }

    pub fn head(&self, slot: Slot) -> Option<Version> {
        self.heads.binary_search_by_key(&slot, |head| head.0).ok().map(|at| self.heads[at].1)
    }

    pub fn set_head(&mut self, slot: Slot, version: Version) {
        let heads = Rc::make_mut(&mut self.heads);
        match heads.binary_search_by_key(&slot, |head| head.0) {
            Ok(at) => heads[at].1 = version,
            Err(at) => heads.insert(at, (slot, version)),
        }
    }

    fn keep_heads(&mut self, stays: impl Fn(Slot, Version) -> bool) {
        if !self.heads.iter().all(|&(slot, version)| stays(slot, version)) {
            Rc::make_mut(&mut self.heads).retain(|&(slot, version)| stays(slot, version));
        }
    }

    /// Forgets all about the slots that something `may_write`.
    pub fn clobber(&mut self, may_write: impl Fn(Slot) -> bool) {
        self.forget(|cell| may_write(cell.at.slot));
        self.keep_heads(|slot, _| !may_write(slot));
    }

    pub fn cells(&self) -> &[Cell] {
        &self.cells
    }

    pub fn is_shared_with(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.cells, &other.cells)
            && Rc::ptr_eq(&self.heads, &other.heads)
            && self.clock == other.clock
    }

    pub fn get(&self, at: Address) -> Option<&Cell> {
        self.cells.binary_search_by_key(&at, |cell| cell.at).ok().map(|index| &self.cells[index])
    }

    pub fn set(&mut self, cell: Cell) {
        let cells = Rc::make_mut(&mut self.cells);
        match cells.binary_search_by_key(&cell.at, |cell| cell.at) {
            Ok(index) => cells[index] = cell,
            Err(index) => cells.insert(index, cell),
        }
    }

    /// Forgets the cells of `slot` that a store may have `reached`.
    pub fn forget_in(&mut self, slot: Slot, reached: impl Fn(Address) -> bool) {
        let start = self.cells.partition_point(|cell| cell.at.slot < slot);
        let end = self.cells.partition_point(|cell| cell.at.slot <= slot);
        if let Some(first) = (start..end).find(|&index| reached(self.cells[index].at)) {
            Rc::make_mut(&mut self.cells)
                .extract_if(first..end, |cell| reached(cell.at))
                .for_each(drop);
        }
    }

    fn forget(&mut self, unwanted: impl Fn(&Cell) -> bool) {
        if self.cells.iter().any(&unwanted) {
            Rc::make_mut(&mut self.cells).retain(|cell| !unwanted(cell));
        }
    }

    /// Past `most` cells, keeps the newest three quarters, so that trimming is rare.
    pub fn trim(&mut self, most: usize) {
        if self.cells.len() > most {
            let mut ages: Vec<u32> = self.cells.iter().map(|cell| cell.age).collect();
            let cut = ages.len() - most * 3 / 4;
            let oldest_kept = *ages.select_nth_unstable(cut).1;
            self.forget(|cell| cell.age < oldest_kept);
        }
        if self.heads.len() > most {
            let cells = self.cells.clone();
            self.keep_heads(|slot, _| {
                cells.binary_search_by_key(&slot, |cell| cell.at.slot).is_ok()
            });
        }
    }
}
