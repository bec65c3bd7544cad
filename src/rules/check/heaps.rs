//! What the operators on memory mean, as writes and reads of the model in `memory.rs`.

use super::formula::{Formula, Id, carrier};
use super::linear;
use super::memory::{Address, Heap, Memory, Source, Space, Span, Start, per_object, widened};
use super::undef::Scalar;
use crate::ir::{Const, Prim, Type};
use crate::rules::operator::Operator;

/// What a term stands for.
#[derive(Clone)]
pub(super) enum Meaning {
    Scalar(Scalar),
    Heap(Heap),
}

/// The memory of one claim.
pub(super) struct Heaps {
    pub memory: Memory,
    has_undef: bool,
    /// The type of the elements that a copy moves.
    element: Type,
    /// The lengths of arrays, with those of the new ones.
    lengths: Heap,
    /// The objects that have been freed.
    pub freed: Vec<Id>,
    /// That each object whose count has changed was alive before either side ran.
    pub alive: Vec<Id>,
}

impl Heaps {
    pub fn new(has_undef: bool, element: Type) -> Self {
        let (memory, freed, alive) = Default::default();
        Self { memory, has_undef, element, lengths: Heap::new(Start::Fixed), freed, alive }
    }

    pub fn length(&mut self, f: &mut Formula, array: Id, ty: Type) -> Id {
        let address = per_object(f, Space::Lengths, array);
        let length = self.memory.read(f, &self.lengths, address);
        if ty == Type::I32 { f.prim(Prim::Wrap, &[length]) } else { length }
    }

    /// That `array` had no fewer than no elements before either side ran.
    pub fn was_sized(&mut self, f: &mut Formula, array: Id) -> Id {
        let address = per_object(f, Space::Lengths, array);
        let length = self.memory.read(f, &Heap::new(Start::Fixed), address);
        f.with(Prim::Ge, length, Const::I64(0))
    }

    /// The name of a new array of `length` elements, and that it is none of the `others`.
    pub fn new_array(&mut self, f: &mut Formula, length: Id, mut others: Vec<Id>) -> (Id, Vec<Id>) {
        let array = f.input(Type::I64);
        others.extend(self.lengths.writes.iter().map(|write| write.0.object));
        others.push(f.constant(Const::I64(0)));
        self.lengths.writes.push((per_object(f, Space::Lengths, array), widened(f, length)));
        (array, others.into_iter().map(|other| f.prim(Prim::Ne, &[array, other])).collect())
    }

    /// What `operator` makes of `heap` and the `rest` of its operands. A load gives a `ty`.
    pub fn apply(
        &mut self,
        f: &mut Formula,
        operator: Operator,
        mut heap: Heap,
        rest: &[Scalar],
        ty: Type,
    ) -> Meaning {
        let object = rest[0].bits;
        Meaning::Heap(match operator {
            Operator::GetField => {
                let key = widened(f, rest[1].bits);
                let at = |space: Space| Address { space, object, key };
                let bits = self.memory.read(f, &heap, at(Space::Cells(carrier(ty))));
                let mut loaded = Scalar::defined(f, bits);
                if self.has_undef {
                    loaded.is_undef = self.memory.read(f, &heap, at(Space::Undefs(carrier(ty))));
                }
                return Meaning::Scalar(loaded);
            }
            Operator::SetField | Operator::VSet | Operator::Known => {
                let (key, Scalar { bits, is_undef }) = (widened(f, rest[1].bits), rest[2]);
                for (space, value) in self.spaces(f.ty(bits)).zip([bits, is_undef]) {
                    heap.writes.push((Address { space, object, key }, value));
                }
                heap
            }
            Operator::ArrayFill | Operator::ArrayCopy => self.spanned(f, heap, rest),
            Operator::MemoryLoad => {
                let place = linear::place(f, object, rest[1].bits);
                let bits = linear::load(f, &mut self.memory, &heap, place, ty);
                return Meaning::Scalar(Scalar::defined(f, bits));
            }
            Operator::MemoryStore => {
                let place = linear::place(f, object, rest[1].bits);
                linear::store(f, heap, place, rest[2].bits)
            }
            Operator::Free | Operator::VFree => {
                self.freed.push(object);
                let frees = per_object(f, Space::Frees, object);
                self.memory.counted(f, heap, frees, 1)
            }
            Operator::IncRef | Operator::VIncRef => {
                let count = self.living_count(f, &heap, object);
                self.memory.counted(f, heap, count, 1)
            }
            Operator::DecRef | Operator::VDecRef => {
                let count = self.living_count(f, &heap, object);
                self.memory.released(f, heap, count)
            }
            // Keeping an object alive twice does no more than once.
            _ => {
                heap.writes.push((per_object(f, Space::Keeps, object), f.constant(Const::I64(1))));
                heap
            }
        })
    }

    /// Where the bits of a `ty` are kept, and whether it is `undef`, if that is modelled.
    fn spaces(&self, ty: Type) -> impl Iterator<Item = Space> + use<> {
        [Space::Cells(ty), Space::Undefs(ty)].into_iter().take(1 + usize::from(self.has_undef))
    }

    /// The place of the count of `object`, which is noted as alive.
    fn living_count(&mut self, f: &mut Formula, heap: &Heap, object: Id) -> Address {
        let address = per_object(f, Space::Count, object);
        if let Start::Var(_) = heap.start {
            let count = self.memory.read(f, &Heap::new(heap.start), address);
            self.alive.push(f.with(Prim::Gt, count, Const::I64(0)));
        }
        address
    }

    /// `heap` after a fill or a copy with the operands `rest`.
    fn spanned(&self, f: &Formula, mut heap: Heap, rest: &[Scalar]) -> Heap {
        let (ty, sources) = match *rest {
            [_, _, from, first, _] => (self.element, [Source::Array(from.bits, first.bits); 2]),
            _ => (f.ty(rest[2].bits), [rest[2].bits, rest[2].is_undef].map(Source::Value)),
        };
        let [object, first, count] = [0, 1, rest.len() - 1].map(|at| rest[at].bits);
        for (space, source) in self.spaces(ty).zip(sources) {
            heap.spans.push(Span { after: heap.writes.len(), space, object, first, count, source });
        }
        heap
    }
}
