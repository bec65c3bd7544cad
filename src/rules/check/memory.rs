//! The model of memory that heap rules are checked against.
//!
//! A heap is an unknown starting state and a list of writes. Reading one is a chain of selections
//! that ends in an unknown, and two such unknowns agree if their addresses do (Ackermann's
//! reduction). So a heap rule becomes a formula over scalars like any other.

use super::formula::{Formula, Id};
use crate::ir::{Const, Prim, Type};
use crate::rules::pattern::Var;

/// A part of the state. Parts never overlap, since one key holds one type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Space {
    Cells(Type),
    /// Whether each cell of this type holds `undef`.
    Undefs(Type),
    /// Each object's reference count.
    Count,
    /// How often each object was freed.
    Frees,
    /// How often each object was kept alive.
    Keeps,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Address {
    pub space: Space,
    pub object: Id,
    pub key: Id,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Start {
    Var(Var),
    /// This object holds only zeros.
    Fresh(Id),
}

#[derive(Clone, Debug)]
pub(super) struct Heap {
    pub start: Start,
    /// Oldest first.
    pub writes: Vec<(Address, Id)>,
}

/// One read of a heap.
pub(super) struct Read {
    pub heap: Heap,
    pub address: Address,
    /// What the starting state held there.
    pub initial: Id,
    pub result: Id,
}

#[derive(Default)]
pub(super) struct Memory {
    pub reads: Vec<Read>,
    /// Whether each starting state is that of an object not yet allocated.
    private: Vec<(Start, Id)>,
}

fn same_place(formula: &mut Formula, a: Address, b: Address) -> Id {
    let (object, key) = (formula.same(a.object, b.object), formula.same(a.key, b.key));
    formula.and(object, key)
}

impl Memory {
    pub fn read(&mut self, formula: &mut Formula, heap: &Heap, address: Address) -> Id {
        let ty = match address.space {
            Space::Cells(ty) => ty,
            Space::Undefs(_) => Type::Bool,
            _ => Type::I64,
        };
        let mut initial = formula.input(ty);
        for earlier in &self.reads {
            if earlier.heap.start == heap.start && earlier.address.space == address.space {
                let there = same_place(formula, earlier.address, address);
                initial = formula.select(there, earlier.initial, initial);
            }
        }
        if let (Start::Fresh(object), Space::Cells(_) | Space::Undefs(_)) =
            (heap.start, address.space)
        {
            let inside = formula.same(object, address.object);
            let zero = formula.constant(Const::zero(ty));
            initial = formula.select(inside, zero, initial);
        }
        let mut result = initial;
        for &(written, value) in heap.writes.iter().filter(|write| write.0.space == address.space) {
            let there = same_place(formula, written, address);
            result = formula.select(there, value, result);
        }
        self.reads.push(Read { heap: heap.clone(), address, initial, result });
        result
    }

    /// Each object that a heap which was read has been made with, or is read at.
    pub fn objects(&self) -> impl Iterator<Item = Id> {
        self.reads.iter().flat_map(|Read { heap, address, .. }| {
            let fresh = if let Start::Fresh(object) = heap.start { Some(object) } else { None };
            heap.writes.iter().map(|write| write.0.object).chain(fresh).chain([address.object])
        })
    }

    /// `heap` after `change` is added to a counter of `object`.
    pub fn counted(
        &mut self,
        formula: &mut Formula,
        mut heap: Heap,
        (space, change): (Space, i64),
        object: Id,
    ) -> Heap {
        let address = Address { space, object, key: formula.constant(Const::I64(0)) };
        let before = self.read(formula, &heap, address);
        let change = formula.constant(Const::I64(change));
        heap.writes.push((address, formula.prim(Prim::Add, &[before, change])));
        heap
    }

    /// `heap` after a reference to `object` is dropped. Dropping the last one frees it.
    pub fn released(&mut self, formula: &mut Formula, heap: Heap, object: Id) -> Heap {
        let heap = self.counted(formula, heap, (Space::Count, -1), object);
        let (address, left) = heap.writes[heap.writes.len() - 1];
        let before = self.read(formula, &heap, Address { space: Space::Frees, ..address });
        let mut heap = self.counted(formula, heap, (Space::Frees, 1), object);
        let last = formula.is_zero(left);
        if let Some((_, frees)) = heap.writes.last_mut() {
            *frees = formula.select(last, *frees, before);
        }
        heap
    }

    pub fn is_private(&mut self, formula: &mut Formula, heap: &Heap) -> Id {
        if let Some(&(_, flag)) = self.private.iter().find(|known| known.0 == heap.start) {
            return flag;
        }
        let flag = formula.input(Type::Bool);
        self.private.push((heap.start, flag));
        flag
    }

    /// What two heaps hold at one arbitrary address, in each space. They are equal if all agree.
    pub fn probe(&mut self, formula: &mut Formula, a: &Heap, b: &Heap) -> Vec<(Space, Id, Id)> {
        let (object, key) = (formula.input(Type::I64), formula.input(Type::I64));
        let written = a.writes.iter().chain(&b.writes).map(|write| write.0.space);
        let mut spaces = Vec::new();
        for space in written.chain([Space::Cells(Type::I64)]) {
            if !spaces.contains(&space) {
                spaces.push(space);
            }
        }
        let both = |space: Space| {
            let address = Address { space, object, key };
            (space, self.read(formula, a, address), self.read(formula, b, address))
        };
        spaces.into_iter().map(both).collect()
    }
}
