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
    /// Whether each object was kept alive.
    Keeps,
    /// Each array's length.
    Lengths,
    /// The bytes of linear memory, as one object.
    Bytes,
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
    /// What no store changes.
    Fixed,
}

#[derive(Clone, Debug)]
pub(super) struct Heap {
    pub start: Start,
    /// Oldest first.
    pub writes: Vec<(Address, Id)>,
    pub spans: Vec<Span>,
}

impl Heap {
    pub fn new(start: Start) -> Self {
        Self { start, writes: Vec::new(), spans: Vec::new() }
    }
}

/// A write of consecutive elements. Their indices are `i32`s, and wrap.
#[derive(Clone, Debug)]
pub(super) struct Span {
    /// How many of the heap's single writes came before it.
    pub after: usize,
    pub space: Space,
    pub object: Id,
    pub first: Id,
    pub count: Id,
    pub source: Source,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Source {
    Value(Id),
    /// The elements of this array from this index on, as they were just before.
    Array(Id, Id),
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

/// The place of something that each object has once.
pub(super) fn per_object(f: &mut Formula, space: Space, object: Id) -> Address {
    Address { space, object, key: f.constant(Const::I64(0)) }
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
            Space::Bytes => Type::I32,
            _ => Type::I64,
        };
        let mut initial = formula.input(ty);
        if address.space == Space::Bytes {
            initial = formula.with(Prim::And, initial, Const::I32(0xff));
        }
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
        // A copy reads in turn, and has to agree with this read.
        let place = self.reads.len();
        self.reads.push(Read { heap: heap.clone(), address, initial, result: initial });
        let mut result = initial;
        for done in 0..=heap.writes.len() {
            for (at, span) in heap.spans.iter().enumerate() {
                if (span.after, span.space) == (done, address.space) {
                    result = self.read_span(formula, heap, at, address, result);
                }
            }
            if let Some(&(written, value)) = heap.writes.get(done)
                && written.space == address.space
            {
                let there = same_place(formula, written, address);
                result = formula.select(there, value, result);
            }
        }
        self.reads[place].result = result;
        result
    }

    /// What the span at `place` in `heap` leaves at `address`, where there was `old`.
    fn read_span(
        &mut self,
        f: &mut Formula,
        heap: &Heap,
        place: usize,
        address: Address,
        old: Id,
    ) -> Id {
        let Span { after, object, first, count, source, .. } = heap.spans[place];
        let is_narrow = f.ty(first) == Type::I32;
        let index = if is_narrow { f.prim(Prim::Wrap, &[address.key]) } else { address.key };
        let (key, offset) = (widened(f, index), f.prim(Prim::Sub, &[index, first]));
        let is_element = same_place(f, Address { object, key, ..address }, address);
        let is_within = f.prim(Prim::LtU, &[offset, count]);
        let new = match source {
            Source::Value(value) => value,
            Source::Array(object, first) => {
                let (writes, spans) = (heap.writes[..after].to_vec(), heap.spans[..place].to_vec());
                let index = f.prim(Prim::Add, &[first, offset]);
                let from = Address { object, key: widened(f, index), ..address };
                self.read(f, &Heap { start: heap.start, writes, spans }, from)
            }
        };
        let there = f.and(is_element, is_within);
        f.select(there, new, old)
    }

    /// Each object that a heap which was read has been made with, or is read at.
    pub fn objects(&self) -> impl Iterator<Item = Id> {
        // Asking null for its length is a trap, and no read.
        let reads = self.reads.iter().filter(|read| read.address.space != Space::Lengths);
        reads.flat_map(|Read { heap, address, .. }| {
            let fresh = if let Start::Fresh(object) = heap.start { Some(object) } else { None };
            heap.writes.iter().map(|write| write.0.object).chain(fresh).chain([address.object])
        })
    }

    /// `heap` after `change` is added to the counter `at`.
    pub fn counted(&mut self, f: &mut Formula, mut heap: Heap, at: Address, change: i64) -> Heap {
        let before = self.read(f, &heap, at);
        heap.writes.push((at, f.with(Prim::Add, before, Const::I64(change))));
        heap
    }

    /// `heap` after a reference is taken off `count`. Dropping the last one frees the object.
    pub fn released(&mut self, formula: &mut Formula, heap: Heap, count: Address) -> Heap {
        let heap = self.counted(formula, heap, count, -1);
        let (left, frees) =
            (heap.writes[heap.writes.len() - 1].1, Address { space: Space::Frees, ..count });
        let before = self.read(formula, &heap, frees);
        let mut heap = self.counted(formula, heap, frees, 1);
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

    /// What two heaps hold at one address, in each space.
    pub fn probe(
        &mut self,
        formula: &mut Formula,
        a: &Heap,
        b: &Heap,
        [object, key]: [Id; 2],
    ) -> Vec<(Space, Id, Id)> {
        let written = a.writes.iter().chain(&b.writes).map(|write| write.0.space);
        let written = written.chain(a.spans.iter().chain(&b.spans).map(|span| span.space));
        let mut found: Vec<(Space, Id, Id)> = Vec::new();
        for space in written.chain([Space::Cells(Type::I64)]) {
            if found.iter().all(|it| it.0 != space) {
                let address = Address { space, object, key };
                found.push((space, self.read(formula, a, address), self.read(formula, b, address)));
            }
        }
        found
    }
}

/// `key` as an `i64`.
pub(super) fn widened(f: &mut Formula, key: Id) -> Id {
    match f.ty(key) {
        Type::I32 => f.prim(Prim::Extend, &[key]),
        Type::Char => f.prim(Prim::CharToInt, &[key]),
        _ => key,
    }
}
