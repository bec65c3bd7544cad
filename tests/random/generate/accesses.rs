//! Runs of loads and stores in one block, on memory that the walk alone cannot see through: long
//! arrays, indices that are variable or disguised, and references that may be one object.

use eggress::ir::{Op, Prim, Type, Value};

use super::world::Names;
use super::writer::Writer;
use super::{ALL, EIR, INTEGERS, Statement};

pub const STATEMENTS: &[Statement] = &[
    (1, EIR, |w| w.long_array()),
    (40, INTEGERS, |w| w.long_array()),
    (1, EIR, |w| w.array_of_objects()),
    (15, INTEGERS, |w| w.array_of_objects()),
    (1, ALL, |w| w.indexed_cells()),
    (15, INTEGERS, |w| w.indexed_cells()),
    (2, EIR, |w| w.overlapping_fields()),
    (45, INTEGERS, |w| w.overlapping_fields()),
];

/// A load, its store, and the operands that name their location.
type Place = (Op, Op, Vec<Value>);

impl Writer<'_> {
    /// Stores and loads of integers in the places that `place` gives. Values repeat, and some are
    /// stored back.
    fn run_of_accesses(&mut self, mut place: impl FnMut(&mut Self) -> Place) {
        let terms = self.terms();
        let mut values = vec![terms[0], terms[0], self.scalar(Type::I64)];
        for _ in 0..self.rng.u32(2..7) {
            let (load, store, address) = place(self);
            let mut value = self.one_of(&values);
            let action = self.rng.u32(..10);
            if action < 5 {
                value = self.get(load, &address);
                values.push(value);
            }
            if action < 4 {
                self.emit(Op::Print, &[value]);
                continue;
            }
            let stored = if self.chance(15) { self.disguised(value, terms) } else { value };
            self.emit(store, &[&address[..], &[stored]].concat());
            if self.chance(55) {
                let (_, other_store, other) = place(self);
                let value = if self.chance(70) { value } else { self.one_of(&values) };
                self.emit(other_store, &[&other[..], &[value]].concat());
                let again = self.get(load, &address);
                self.emit(Op::Print, &[again]);
            }
        }
    }

    /// An index that is below 8, unless the program dares. Many are equal.
    fn spelled_index(&mut self, terms: [Value; 3], variable: Value) -> Value {
        let constant = self.rng.i64(0..2);
        let constant = self.int(constant);
        match self.rng.u32(..10) {
            _ if self.dares() => self.regrouped(Prim::Add, terms),
            0..2 => constant,
            2..4 => self.disguised(constant, terms),
            4 => self.disguised(variable, terms),
            5..7 => {
                let sum = self.regrouped(Prim::Add, terms);
                self.with_number(Prim::And, sum, 7)
            }
            _ => self.get(Prim::Add, &[variable, constant]),
        }
    }

    fn local_array(&mut self, name: &str) -> Value {
        let mut length = self.int(30);
        if self.chance(40) {
            let more = if self.dares() { self.unknown() } else { self.below(4) };
            length = self.with_number(Prim::Add, more, 8);
        }
        self.get(Op::MallocArray(self.module.heap(name)), &[length])
    }

    fn long_array(&mut self) {
        let name = self.one_of(&["Ints", "Ints", "Ints", "Bytes"]);
        let (heap, terms, variable) = (self.module.heap(name), self.terms(), self.below(4));
        let mut arrays = vec![self.local_array(name)];
        if self.chance(25) {
            let (condition, other) = (self.condition(), self.local_array(name));
            arrays.push(self.get(Op::Select, &[condition, arrays[0], other]));
        }
        for _ in 0..self.rng.u32(1..3) {
            self.run_of_accesses(|w| {
                let address = vec![w.one_of(&arrays), w.spelled_index(terms, variable)];
                (Op::GetItem(heap), Op::SetItem(heap), address)
            });
            match self.rng.u32(..8) {
                0 => drop(self.emit(Op::SetGlobal(self.module.global("last_any")), &arrays[..1])),
                1 => self.statements(),
                2 | 3 => {
                    let length = self.get(Op::Length, &arrays[..1]);
                    self.emit(Op::Print, &[length]);
                }
                _ => {}
            }
        }
    }

    /// New boxes go through an array, and are then changed by either name.
    fn array_of_objects(&mut self) {
        let (heap, field) = (self.module.heap("Boxes"), self.module.field("Box", "value"));
        let (array, terms, variable) = (self.local_array("Boxes"), self.terms(), self.below(4));
        let base = if self.chance(50) { self.int(1) } else { variable };
        let mut boxes = Vec::new();
        for round in 0..self.rng.u32(1..3) {
            let content = self.scalar(Type::I64);
            boxes.push(self.get(Op::New(self.module.heap("Box")), &[content]));
            let index = if round == 0 { base } else { self.spelled_index(terms, variable) };
            self.emit(Op::SetItem(heap), &[array, index, boxes[boxes.len() - 1]]);
        }
        let index = if self.chance(60) { self.disguised(base, terms) } else { base };
        boxes.push(self.get(Op::GetItem(heap), &[array, index]));
        self.run_of_accesses(|w| {
            let object = w.one_of(&boxes);
            match w.rng.u32(..16) {
                0 => drop(w.emit(w.module.outside("keep"), &[object])),
                1 => drop(w.emit(w.module.outside("touch"), &[])),
                2 => drop(w.emit(Op::SetGlobal(w.module.global("last_any")), &[array])),
                _ => {}
            }
            (Op::GetField(field), Op::SetField(field), vec![object])
        });
    }

    fn indexed_cells(&mut self) {
        let (ints, terms, variable) = (self.array_of(Type::I64), self.terms(), self.below(2));
        let base = self.region(4);
        self.run_of_accesses(|w| {
            let constant = w.rng.i64(0..3);
            let mut offsets = [w.int(constant), if w.chance(60) { variable } else { w.int(0) }];
            w.rng.shuffle(&mut offsets);
            if w.chance(25) {
                offsets[0] = w.disguised(offsets[0], terms);
            }
            let cell = if w.chance(50) {
                let between = w.get(Op::PtrAdd, &[base, offsets[0]]);
                w.get(Op::PtrAdd, &[between, offsets[1]])
            } else {
                let offset = w.get(Prim::Add, &offsets);
                w.get(Op::PtrAdd, &[base, offset])
            };
            (Op::Load(ints), Op::Store(ints), vec![cell])
        });
        self.emit(Op::Free, &[base]);
    }

    /// Plain and packed fields of objects that are often real and at times one, and a global.
    fn overlapping_fields(&mut self) {
        let (left, total) = (self.module.reference("Left"), self.module.global("total"));
        let (first, second) = (self.reference(left, false), self.reference(left, false));
        let condition = self.condition();
        let objects = [self.copy(left, first), self.get(Op::Select, &[condition, first, second])];
        if self.chance(60) {
            self.emit(Op::SetGlobal(self.module.global("last_node")), &objects[..1]);
        }
        let place = |w: &mut Self| {
            if w.chance(15) {
                return (Op::GetGlobal(total), Op::SetGlobal(total), Vec::new());
            }
            let field = w.module.field("Left", if w.chance(75) { "value" } else { "small" });
            (Op::GetField(field), Op::SetField(field), vec![w.one_of(&objects)])
        };
        self.run_of_accesses(place);
        if self.chance(50) {
            self.counted_loop(|w| w.run_of_accesses(place));
        } else {
            let condition = self.condition();
            self.when(condition, |w| w.run_of_accesses(place));
        }
        self.run_of_accesses(place);
    }
}
