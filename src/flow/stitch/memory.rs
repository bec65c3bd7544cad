//! What real objects are known to hold on one path: a table from addresses to values.
//!
//! A load that finds its address here need not run. A store removes the cells that it may alias, and
//! a call those that it may write, so a cell is always the last word on its location. The table is
//! bounded, so that copying and merging it at every edge keeps the walk linear.

use std::rc::Rc;

use cranelift_entity::packed_option::PackedOption;

use crate::ir::{Slot, Value};

/// One memory location, in terms of the output's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Address {
    pub slot: Slot,
    /// The object, or the pointer that `index` counts from. A global has none.
    pub object: PackedOption<Value>,
    /// The index of an element, or the offset of a cell.
    pub index: PackedOption<Value>,
}

/// What is known about a location just before it is accessed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Contents {
    /// Nothing.
    Unknown,
    /// It is an unwritten part of an object that has not been allocated yet.
    Fresh,
    /// It is part of such an object, and a store of this value to it was put off.
    Deferred(Value),
    /// The last store that may have reached it did, and wrote this value.
    Stored(Value),
    /// It holds this value, as an earlier load, a join or a constant object shows.
    Known(Value),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Cell {
    pub at: Address,
    pub value: Value,
    /// Whether a store put it there.
    pub stored: bool,
    /// When it was learned. The oldest cells are forgotten first.
    pub age: u32,
}

impl Cell {
    pub fn contents(&self) -> Contents {
        if self.stored { Contents::Stored(self.value) } else { Contents::Known(self.value) }
    }
}

/// Cells sorted by address, and shared between paths until one of them writes.
#[derive(Clone, Debug, Default)]
pub(super) struct Memory(Rc<Vec<Cell>>);

impl Memory {
    pub fn cells(&self) -> &[Cell] {
        &self.0
    }

    pub fn is_shared_with(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }

    pub fn get(&self, at: Address) -> Option<&Cell> {
        self.0.binary_search_by_key(&at, |cell| cell.at).ok().map(|index| &self.0[index])
    }

    pub fn set(&mut self, cell: Cell) {
        let cells = Rc::make_mut(&mut self.0);
        match cells.binary_search_by_key(&cell.at, |cell| cell.at) {
            Ok(index) => cells[index] = cell,
            Err(index) => cells.insert(index, cell),
        }
    }

    /// Forgets the cells of `slot` that a store may have `reached`.
    pub fn forget_in(&mut self, slot: Slot, reached: impl Fn(Address) -> bool) {
        let start = self.0.partition_point(|cell| cell.at.slot < slot);
        let end = self.0.partition_point(|cell| cell.at.slot <= slot);
        if let Some(first) = (start..end).find(|&index| reached(self.0[index].at)) {
            Rc::make_mut(&mut self.0)
                .extract_if(first..end, |cell| reached(cell.at))
                .for_each(drop);
        }
    }

    pub fn forget(&mut self, unwanted: impl Fn(&Cell) -> bool) {
        if self.0.iter().any(&unwanted) {
            Rc::make_mut(&mut self.0).retain(|cell| !unwanted(cell));
        }
    }

    /// Past `most` cells, keeps the newest three quarters, so that trimming is rare.
    pub fn trim(&mut self, most: usize) {
        if self.0.len() > most {
            let mut ages: Vec<u32> = self.0.iter().map(|cell| cell.age).collect();
            let cut = ages.len() - most * 3 / 4;
            let oldest_kept = *ages.select_nth_unstable(cut).1;
            self.forget(|cell| cell.age < oldest_kept);
        }
    }
}

impl FromIterator<Cell> for Memory {
    fn from_iter<I: IntoIterator<Item = Cell>>(cells: I) -> Self {
        let mut cells: Vec<Cell> = cells.into_iter().collect();
        cells.sort_by_key(|cell| cell.at);
        cells.dedup_by_key(|cell| cell.at);
        Self(Rc::new(cells))
    }
}
