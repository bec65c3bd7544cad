//! Counted objects, with every count in balance.
//!
//! A cell always has a leaf, and the global `shared` always has a cell.

use eggress::ir::{Const, Op, Type, Value};

use super::world::Names;
use super::writer::{Scope, Writer};
use super::{GENERATORS, Statement};

pub const STATEMENTS: &[Statement] = &[
    (8, GENERATORS, |w| w.own_one()),
    (12, GENERATORS, |w| w.use_counted()),
    (4, GENERATORS, |w| w.reassign_counted()),
    (5, GENERATORS, |w| w.overwrite_counted()),
    (2, GENERATORS, |w| w.retain_again()),
    (2, GENERATORS, |w| w.maybe_own()),
];

impl Writer<'_> {
    pub fn counted_type(&mut self) -> Type {
        let name = self.one_of(&["Cell", "Leaf"]);
        self.module.reference(name)
    }

    fn counted_variable(&mut self, ty: Type) -> Option<Value> {
        let fitting = self.counted.iter().copied().filter(|&value| self.body.ty(value) == ty);
        self.pick(fitting.collect::<Vec<_>>())
    }

    /// A reference from the heap, which lasts only until its place is overwritten.
    pub fn borrow(&mut self, ty: Type) -> Value {
        let cell = self.module.reference("Cell");
        if ty == cell {
            return self.get(Op::GetGlobal(self.module.global("shared")), &[]);
        }
        let owner = self.counted_variable(cell).unwrap_or_else(|| self.borrow(cell));
        self.get(Op::GetField(self.module.field("Cell", "leaf")), &[owner])
    }

    /// A reference that whoever gets it has to release.
    pub fn acquire(&mut self, ty: Type) -> Value {
        let shared = match (self.rng.u32(..10), self.counted_variable(ty)) {
            (0..3, Some(variable)) => self.copy(ty, variable),
            (3, _) => self.borrow(ty),
            _ => {
                let mut fields = vec![self.scalar(Type::I64)];
                if ty == self.module.reference("Cell") {
                    fields.push(self.acquire(self.module.reference("Leaf")));
                }
                return self.get(Op::New(ty.referent().unwrap()), &fields);
            }
        };
        self.emit(Op::IncRef, &[shared]);
        shared
    }

    /// Runs statements that can use `reference`, and releases it.
    pub fn owning(&mut self, reference: Value) {
        let variable = self.copy(self.body.ty(reference).nullable(), reference);
        self.counted.push(variable);
        self.within(Scope::Cleanup(Op::DecRef, variable), |w| {
            w.statements();
            if w.chance(70) {
                w.read_counted(variable);
            }
        });
        self.counted.pop();
    }

    fn own_one(&mut self) {
        let ty = self.counted_type();
        let reference = self.acquire(ty);
        self.owning(reference);
    }

    fn value_field(&self, object: Value) -> eggress::ir::Field {
        self.module.types.field_named(self.body.ty(object).referent().unwrap(), "value").unwrap()
    }

    pub fn read_counted(&mut self, object: Value) {
        let value = self.get(Op::GetField(self.value_field(object)), &[object]);
        self.consume(value, false);
    }

    fn use_counted(&mut self) {
        let ty = self.counted_type();
        let object = self.counted_variable(ty).unwrap_or_else(|| self.borrow(ty));
        if self.chance(60) {
            return self.read_counted(object);
        }
        let value = self.scalar(Type::I64);
        self.emit(Op::SetField(self.value_field(object)), &[object, value]);
    }

    fn reassign_counted(&mut self) {
        let releases = |value: Value| {
            let is_its = |scope: &&Scope| matches!(scope, Scope::Cleanup(_, v) if *v == value);
            self.scopes.iter().filter(is_its).count()
        };
        let owned_once: Vec<Value> =
            self.counted.iter().copied().filter(|&v| releases(v) == 1).collect();
        let borrowed = &self.body.params;
        let owns = |value: &Value| !borrowed.contains(value) || self.this.consumes;
        let Some(variable) = self.pick(owned_once.into_iter().filter(owns).collect::<Vec<_>>())
        else {
            return;
        };
        let new = self.acquire(self.body.ty(variable));
        self.emit(Op::DecRef, &[variable]);
        self.assign(variable, new);
    }

    fn overwrite_counted(&mut self) {
        let (cell, leaf) = (self.module.reference("Cell"), self.module.field("Cell", "leaf"));
        let shared = self.module.global("shared");
        let (new, mut address, load, store) = match self.counted_variable(cell) {
            Some(owner) if self.chance(60) => {
                let new = self.acquire(self.module.reference("Leaf"));
                (new, vec![owner], Op::GetField(leaf), Op::SetField(leaf))
            }
            _ => (self.acquire(cell), Vec::new(), Op::GetGlobal(shared), Op::SetGlobal(shared)),
        };
        let old = self.get(load, &address);
        address.push(new);
        self.emit(store, &address);
        if self.chance(30) { self.owning(old) } else { drop(self.emit(Op::DecRef, &[old])) }
    }

    fn retain_again(&mut self) {
        let Some(variable) = self.pick(self.counted.clone()) else { return };
        self.emit(Op::IncRef, &[variable]);
        self.within(Scope::Cleanup(Op::DecRef, variable), Self::statements);
    }

    /// Owns an object on some paths, and null on the others.
    fn maybe_own(&mut self) {
        let ty = self.counted_type();
        let (null, condition) = (self.constant(ty, Const::Null), self.condition());
        let variable = self.copy(ty, null);
        self.when(condition, |w| {
            let reference = w.acquire(ty);
            w.assign(variable, reference);
        });
        self.scopes.push(Scope::Cleanup(Op::DecRef, variable));
        self.statements();
        self.scopes.pop();
        let is_null = self.get(Op::PtrEq, &[variable, null]);
        self.either(
            is_null,
            |_| {},
            |w| {
                w.read_counted(variable);
                w.emit(Op::DecRef, &[variable]);
            },
        );
    }
}
