//! Unmanaged memory, without faults.
//!
//! Every pointer in scope has two written cells ahead of it. A pointer is assigned only from one
//! that lives at least as long, and each region is freed on every way out of its scope.

use eggress::ir::{HeapKind, HeapType, Op, Storage, Type, Value};

use super::world::Names;
use super::writer::{Scope, Writer};
use super::{ALL, BRIL, EIR, Role, Statement};

pub const STATEMENTS: &[Statement] = &[
    (1, ALL, |w| w.with_cells(None)),
    (2, ALL, |w| w.use_cells()),
    (2, EIR, |w| w.with_cells_do(None, Writer::through_field)),
    (10, BRIL, |w| w.with_cells(None)),
    (30, BRIL, |w| w.use_cells()),
];

/// A pointer variable. Those later in the list of a [`Writer`] live no longer than earlier ones.
#[derive(Clone, Copy)]
pub struct Pointer {
    value: Value,
    /// The variable that holds the start of the region that it was made for.
    base: Option<Value>,
}

impl Pointer {
    pub fn borrowed(value: Value) -> Self {
        Self { value, base: None }
    }
}

impl Writer<'_> {
    pub fn array_of(&self, element: Type) -> HeapType {
        let kind = HeapKind::Array(Storage::of(element));
        self.module.types.iter().find(|(_, it)| it.name.is_none() && it.kind == kind).unwrap().0
    }

    fn cell(&mut self, pointer: Value, index: i64) -> Value {
        if index == 0 && self.chance(70) {
            return pointer;
        }
        if self.chance(15) {
            let (out, back) = (self.int(index + 5), self.int(-5));
            let outside = self.get(Op::PtrAdd, &[pointer, out]);
            return self.get(Op::PtrAdd, &[outside, back]);
        }
        let index = self.int(index);
        self.get(Op::PtrAdd, &[pointer, index])
    }

    /// A new region whose first `written` cells are written.
    pub fn region(&mut self, written: i64) -> Value {
        let (ints, spare) = (self.array_of(Type::I64), self.one_of(&[0, 0, 1]));
        let mut count = self.int(written + spare);
        if self.chance(10) {
            let more = self.below(2);
            count = self.get(eggress::ir::Prim::Add, &[count, more]);
        }
        let base = self.get(Op::Alloc(ints), &[count]);
        for index in 0..written {
            let args = [self.cell(base, index), self.scalar(Type::I64)];
            self.emit(Op::Store(ints), &args);
        }
        if spare == 1 && self.chance(50) {
            let condition = self.condition();
            self.when(condition, |w| {
                let args = [w.cell(base, written), w.scalar(Type::I64)];
                w.emit(Op::Store(ints), &args);
            });
        }
        base
    }

    /// Runs statements that can use a new region, or the one that was `given`, and frees it.
    pub fn with_cells(&mut self, given: Option<Value>) {
        self.with_cells_do(given, |w| {
            w.statements();
            w.use_cells();
        });
    }

    pub fn with_cells_do(&mut self, given: Option<Value>, write: impl FnOnce(&mut Self)) {
        // Nothing would free it if the generator were closed.
        if self.this.role == Role::Generator {
            given.into_iter().for_each(|base| drop(self.emit(Op::Free, &[base])));
            return;
        }
        let ty = Type::Ptr(self.array_of(Type::I64));
        let offset = if given.is_some() { 0 } else { self.one_of(&[0, 0, 1, 2]) };
        let base = self.variable(ty);
        let make = |w: &mut Self| {
            let region = given.unwrap_or_else(|| w.region(offset + 2));
            w.assign(base, region);
        };
        if given.is_none() && self.chance(20) {
            let condition = self.condition();
            self.either(condition, make, make);
        } else {
            make(self);
        }
        let first = self.cell(base, offset);
        let value = self.copy(ty, first);
        self.pointers.push(Pointer { value, base: Some(base) });
        self.within(Scope::Cleanup(Op::Free, base), write);
        self.pointers.pop();
    }

    pub fn pointer(&mut self) -> Option<Value> {
        self.pick(self.pointers.clone()).map(|pointer| pointer.value)
    }

    fn use_cells(&mut self) {
        let Some(pointer) = self.pointer() else {
            if self.chance(50) {
                self.with_cells(None);
            }
            return;
        };
        let (ints, action) = (self.array_of(Type::I64), self.rng.u32(..20));
        match action {
            0..2 => return self.repoint(),
            2..4 => return self.renew(),
            4 => return self.through_memory(pointer),
            _ => {}
        }
        let cell = if self.chance(20) {
            let index = self.below(2);
            self.get(Op::PtrAdd, &[pointer, index])
        } else {
            let index = self.rng.i64(0..2);
            self.cell(pointer, index)
        };
        if action < 12 {
            let value = self.scalar(Type::I64);
            self.emit(Op::Store(ints), &[cell, value]);
        } else {
            let value = self.get(Op::Load(ints), &[cell]);
            self.consume(value, false);
        }
    }

    fn repoint(&mut self) {
        let to = self.rng.usize(..self.pointers.len());
        let from = self.rng.usize(..=to);
        self.assign(self.pointers[to].value, self.pointers[from].value);
    }

    /// Moves a region's contents to a new one.
    fn renew(&mut self) {
        let at = self.rng.usize(..self.pointers.len());
        let Pointer { value, base: Some(base) } = self.pointers[at] else { return };
        let ints = self.array_of(Type::I64);
        let (new, old) = (self.region(2), self.get(Op::Load(ints), &[value]));
        let cell = self.cell(new, 1);
        self.emit(Op::Store(ints), &[cell, old]);
        self.emit(Op::Free, &[base]);
        self.assign(base, new);
        for later in at..self.pointers.len() {
            self.assign(self.pointers[later].value, new);
        }
    }

    /// Passes one of two pointers through a cell, into the shortest-lived variable.
    fn through_memory(&mut self, pointer: Value) {
        let (pointers, one) = (self.array_of(self.body.ty(pointer)), self.int(1));
        let holder = self.get(Op::Alloc(pointers), &[one]);
        self.emit(Op::Store(pointers), &[holder, pointer]);
        let (condition, other) = (self.condition(), self.pointer().unwrap());
        self.when(condition, |w| drop(w.emit(Op::Store(pointers), &[holder, other])));
        let last = self.pointers[self.pointers.len() - 1].value;
        self.emit_into(Op::Load(pointers), &[holder], &[last]);
        self.emit(Op::Free, &[holder]);
    }

    /// The same through a field of a struct, which may be replaced or escape on the way.
    fn through_field(&mut self) {
        let (heap, cells) = (self.module.heap("Span"), self.module.field("Span", "cells"));
        let span = self.variable(Type::Ref(heap));
        let make = |w: &mut Self| {
            let args = [w.pointer().unwrap(), w.int(2)];
            w.emit_into(Op::New(heap), &args, &[span]);
        };
        make(self);
        for _ in 0..self.rng.u32(..3) {
            let (condition, other) = (self.condition(), self.pointer().unwrap());
            self.when(condition, |w| match w.rng.u32(..5) {
                0 => drop(w.emit(Op::SetGlobal(w.module.global("last_any")), &[span])),
                1 | 2 => drop(w.emit(Op::SetField(cells), &[span, other])),
                _ => make(w),
            });
        }
        let last = self.pointers[self.pointers.len() - 1].value;
        self.emit_into(Op::GetField(cells), &[span], &[last]);
        (0..3).for_each(|_| self.use_cells());
    }
}
