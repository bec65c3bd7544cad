//! Structs and arrays: making, aliasing, nesting, testing and losing them.
//!
//! Every array has at least two elements.

use eggress::ir::{Const, Field, HeapKind, HeapType, Op, Prim, Type, Value};

use super::world::Names;
use super::writer::Writer;
use super::{EIR, Role, Statement};

pub const STATEMENTS: &[Statement] = &[
    (12, EIR, |w| w.replace()),
    (10, EIR, |w| w.replace_on_both_arms()),
    (6, EIR, |w| w.alias()),
    (5, EIR, |w| w.shuffle()),
    (14, EIR, |w| w.load()),
    (12, EIR, |w| w.store()),
    (2, EIR, |w| w.restore()),
    (6, EIR, |w| w.interleave()),
    (3, EIR, |w| w.link()),
    (3, EIR, |w| w.test()),
    (2, EIR, |w| w.escape()),
    (5, EIR, |w| w.rare_escape()),
    (2, EIR, |w| w.read_global()),
    (1, EIR, |w| w.pin()),
    (2, EIR, |w| w.initialize_late()),
    (2, EIR, |w| w.hold_narrowly()),
];

const MADE: &[&str] =
    &["Box", "Node", "Left", "Right", "Pair", "Frozen", "File", "Ints", "Bytes", "Boxes"];
const GLOBALS: &[&str] = &["total", "last_box", "last_node", "last_any"];

/// A field or an element.
#[derive(Clone)]
struct Accessor {
    load: Op,
    store: Op,
    address: Vec<Value>,
    ty: Type,
}

impl Writer<'_> {
    fn fits(&self, sub: Type, sup: Type) -> bool {
        self.module.types.is_subtype(sub.nullable(), sup.nullable())
    }

    /// A variable, a prebuilt object, null or a new object.
    pub fn reference(&mut self, ty: Type, null_allowed: bool) -> Value {
        let null_allowed = matches!(ty, Type::Ref(_)) && (null_allowed || self.dares());
        let module = self.module;
        let fits = |sub: Type| module.types.is_subtype(sub.nullable(), ty.nullable());
        let variable = self.pick_variable(|v| fits(v.ty) && (null_allowed || !v.maybe_null));
        let prebuilt = module.prebuilt.iter().filter(|(_, data)| !module.types[data.ty].counted);
        let prebuilt = self.pick(prebuilt.filter(|(_, data)| fits(Type::Ref(data.ty))));
        match (self.rng.u32(..20), variable, prebuilt) {
            (0..3, ..) if null_allowed => self.constant(ty, Const::Null),
            (3, _, Some((object, data))) => {
                self.constant(Type::NonNull(data.ty), Const::Object(object))
            }
            (..16, Some(variable), _) if module.types.is_subtype(variable.ty, ty) => variable.value,
            // A variable that should not be null may be, in a program that dares.
            (..16, Some(variable), _) => self.get(Op::CheckedCast(ty), &[variable.value]),
            _ => self.allocate(ty),
        }
    }

    fn concrete(&mut self, ty: Type) -> HeapType {
        let made = MADE.iter().map(|name| self.module.heap(name));
        let choices: Vec<HeapType> = made.filter(|&heap| self.fits(Type::Ref(heap), ty)).collect();
        let exact = choices.iter().copied().find(|&heap| Some(heap) == ty.referent());
        match exact {
            Some(exact) if self.chance(60) => exact,
            _ => self.one_of(&choices),
        }
    }

    /// What to put in a new object. Nesting ends, since most references are left null.
    fn content(&mut self, ty: Type) -> Value {
        match ty {
            Type::Ref(_) if self.chance(50) => self.constant(ty, Const::Null),
            _ => self.value(ty, true),
        }
    }

    pub fn allocate(&mut self, ty: Type) -> Value {
        let (heap, types) = (self.concrete(ty), &self.module.types);
        if let Some(element) = types.element(heap) {
            return self.allocate_array(heap, element.ty);
        }
        let fields = types.fields(heap);
        let needs_new = fields.iter().any(|&f| matches!(types[f].storage.ty, Type::NonNull(_)));
        if needs_new || self.chance(50) {
            let args: Vec<Value> =
                fields.iter().map(|&f| self.content(types[f].storage.ty)).collect();
            return self.get(Op::New(heap), &args);
        }
        let object = self.get(Op::Malloc(heap), &[]);
        for &field in fields {
            if self.chance(60) {
                let value = self.content(types[field].storage.ty);
                self.emit(Op::SetField(field), &[object, value]);
            }
        }
        object
    }

    fn allocate_array(&mut self, heap: HeapType, element: Type) -> Value {
        let length = match self.rng.u32(..20) {
            _ if self.dares() => self.unknown(),
            ..9 => {
                let args: Vec<Value> =
                    (0..self.rng.usize(2..5)).map(|_| self.content(element)).collect();
                return self.get(Op::NewArray(heap), &args);
            }
            9 => self.int(1_000_000_000),
            10..13 => {
                let args = [self.below(4), self.int(2)];
                self.get(Prim::Add, &args)
            }
            _ => {
                let length = self.rng.i64(2..5);
                self.int(length)
            }
        };
        self.get(Op::MallocArray(heap), &[length])
    }

    /// Puts `value` in a variable, behind a test if it may not fit.
    pub fn consume_reference(&mut self, value: Value, maybe_null: bool) {
        let (ty, types) = (self.body.ty(value), &self.module.types);
        let related = |other: Type| {
            types.is_subtype(ty.nullable(), other.nullable())
                || types.is_subtype(other.nullable(), ty.nullable())
        };
        let Some(to) = self.pick_variable(|variable| related(variable.ty)) else {
            if maybe_null {
                let is_object = self.get(Op::IsInstance(ty.non_null()), &[value]);
                return self.when(is_object, |w| w.show_object(value));
            }
            return self.show_object(value);
        };
        let wanted = if to.maybe_null { to.ty } else { to.ty.non_null() };
        let surely_fits = self.fits(ty, to.ty) && (to.maybe_null || !maybe_null);
        if surely_fits && types.is_subtype(ty, to.ty) {
            return self.assign(to.value, value);
        }
        if surely_fits || self.dares() {
            return self.emit_into(Op::CheckedCast(wanted), &[value], &[to.value]);
        }
        let cast = if self.chance(50) { Op::CheckedCast(wanted) } else { Op::CastPointer(wanted) };
        let convert = |w: &mut Self| w.emit_into(cast, &[value], &[to.value]);
        if self.fits(ty, to.ty) && self.chance(60) {
            let null = self.constant(ty.nullable(), Const::Null);
            let is_null = self.get(Op::PtrEq, &[value, null]);
            return self.either(is_null, |_| {}, convert);
        }
        let fits = self.get(Op::IsInstance(wanted), &[value]);
        self.when(fits, convert);
    }

    pub fn show_object(&mut self, object: Value) {
        self.with_place(object, false, |w, place| {
            let value = w.get(place.load, &place.address);
            w.emit(Op::Print, &[value]);
        });
    }

    fn some_object(&mut self) -> Value {
        let ty = self.one_of(&self.mix.references);
        self.reference(ty, false)
    }

    /// Chooses a field or an element of `object`, at times behind a type test.
    fn with_place(
        &mut self,
        object: Value,
        mutable: bool,
        write: impl FnOnce(&mut Self, Accessor),
    ) {
        let (ty, types) = (self.body.ty(object), &self.module.types);
        let mut heap = ty.referent().unwrap();
        if types[heap].kind == HeapKind::Abstract || self.chance(25) {
            heap = self.concrete(ty);
        }
        let access = |w: &mut Self, object: Value| {
            if let Some(element) = types.element(heap) {
                let address = vec![object, w.index(object)];
                let (load, store) = (Op::GetItem(heap), Op::SetItem(heap));
                return write(w, Accessor { load, store, address, ty: element.ty });
            }
            let fields = types.fields(heap).iter().copied();
            let fields: Vec<Field> =
                fields.filter(|&f| !mutable || types[f].storage.mutable).collect();
            if let Some(field) = w.pick(fields) {
                let (load, store) = (Op::GetField(field), Op::SetField(field));
                write(
                    w,
                    Accessor { load, store, address: vec![object], ty: types[field].storage.ty },
                );
            }
        };
        if Some(heap) == ty.referent() {
            return access(self, object);
        }
        let fits = self.get(Op::IsInstance(Type::NonNull(heap)), &[object]);
        self.when(fits, |w| {
            let cast = if w.chance(50) { Op::CheckedCast } else { Op::CastPointer };
            let object = w.get(cast(Type::Ref(heap)), &[object]);
            access(w, object);
        });
    }

    fn index(&mut self, array: Value) -> Value {
        match self.rng.i64(0..10) {
            _ if self.dares() => self.scalar(Type::I64),
            0..2 => self.below(2),
            2 => {
                let args = [self.get(Op::Length, &[array]), self.int(1)];
                self.get(Prim::Sub, &args)
            }
            other => self.int(other % 2),
        }
    }

    fn replace(&mut self) {
        let Some(to) = self.pick_variable(|variable| variable.ty.referent().is_some()) else {
            return;
        };
        let object = self.allocate(to.ty);
        self.assign(to.value, object);
    }

    fn replace_on_both_arms(&mut self) {
        let Some(to) = self.pick_variable(|variable| variable.ty.referent().is_some()) else {
            return;
        };
        let (condition, ty) = (self.condition(), Type::Ref(self.concrete(to.ty)));
        let arm = |w: &mut Self| {
            let object =
                if w.chance(75) { w.allocate(ty) } else { w.reference(to.ty, to.maybe_null) };
            w.assign(to.value, object);
            if w.chance(30) {
                w.statements();
            }
        };
        self.either(condition, arm, arm);
    }

    /// Deals new objects out to variables, differently on each arm or trip, and writes through one.
    fn shuffle(&mut self) {
        let ty = self.one_of(&self.mix.references);
        let ty = Type::Ref(self.concrete(ty));
        let names = [(); 3].map(|()| {
            let object = self.allocate(ty);
            self.copy(ty, object)
        });
        let deal = |w: &mut Self| {
            for _ in 0..w.rng.u32(1..3) {
                let from = if w.chance(25) { w.allocate(ty) } else { w.one_of(&names) };
                let to = w.one_of(&names);
                w.assign(to, from);
            }
        };
        if self.chance(30) {
            self.counted_loop(deal);
        } else {
            let condition = self.condition();
            self.either(condition, deal, deal);
        }
        self.store_into(names[0]);
        let same = self.get(Op::PtrEq, &names[..2]);
        self.consume(same, false);
        names.into_iter().for_each(|name| self.show_object(name));
    }

    fn alias(&mut self) {
        let ty = self.one_of(&self.mix.references);
        let maybe_null = self.chance(20);
        let mut object = self.reference(ty, maybe_null);
        if self.chance(20) {
            object = self.get(Op::CastPointer(Type::any()), &[object]);
        }
        self.consume_reference(object, maybe_null);
    }

    fn load(&mut self) {
        let object = self.some_object();
        self.with_place(object, false, |w, place| {
            let value = w.get(place.load, &place.address);
            w.consume(value, matches!(place.ty, Type::Ref(_)));
        });
    }

    fn store(&mut self) {
        let object = self.some_object();
        self.store_into(object);
    }

    fn store_into(&mut self, object: Value) {
        self.with_place(object, true, |w, mut place| {
            let null_allowed = w.chance(20);
            place.address.push(w.value(place.ty, null_allowed));
            w.emit(place.store, &place.address);
        });
    }

    /// Puts back what a place held before other statements ran.
    fn restore(&mut self) {
        let object = self.some_object();
        let object = self.copy(self.body.ty(object), object);
        self.with_place(object, true, |w, mut place| {
            let old = w.get(place.load, &place.address);
            w.statements();
            place.address.push(old);
            w.emit(place.store, &place.address);
        });
    }

    /// Loads and stores one field through references that are often real, and at times equal.
    fn interleave(&mut self) {
        let (ty, field) = (self.module.reference("Box"), self.module.field("Box", "value"));
        let (last, fixed) = (self.module.global("last_box"), self.reference(ty, false));
        let objects =
            [self.get(Op::GetGlobal(last), &[]), self.copy(ty, fixed), self.reference(ty, false)];
        let access = |w: &mut Self| {
            let object = w.one_of(&objects);
            match w.rng.u32(..9) {
                0 => drop(w.emit(Op::SetGlobal(last), &[object])),
                1..5 => {
                    let value = w.scalar(Type::I64);
                    w.emit(Op::SetField(field), &[object, value]);
                }
                _ => {
                    let value = w.get(Op::GetField(field), &[object]);
                    w.emit(Op::Print, &[value]);
                }
            }
        };
        if self.chance(50) {
            self.emit(Op::SetGlobal(last), &[objects[1]]);
        }
        for _ in 0..self.rng.u32(3..7) {
            if self.chance(20) {
                let condition = self.condition();
                self.when(condition, access);
            } else {
                access(self);
            }
        }
    }

    /// Ties a cycle, or pushes on a list.
    fn link(&mut self) {
        let (node, next) = (self.module.reference("Node"), self.module.field("Node", "next"));
        let [a, b] = [self.reference(node, false), self.allocate(node)];
        self.emit(Op::SetField(next), &[b, a]);
        if self.chance(50) {
            let back = self.one_of(&[a, b]);
            self.emit(Op::SetField(next), &[a, back]);
        }
        self.consume_reference(b, false);
    }

    pub fn reference_test(&mut self) -> Value {
        let ty = self.one_of(&self.mix.references);
        let object = self.reference(ty, true);
        if self.chance(60) {
            let other = self.reference(ty, true);
            return self.get(Op::PtrEq, &[object, other]);
        }
        let within = if self.chance(80) { ty } else { Type::any() };
        let tested = Type::Ref(self.concrete(within));
        let tested = if self.chance(50) { tested.non_null() } else { tested };
        self.get(Op::IsInstance(tested), &[object])
    }

    fn test(&mut self) {
        let answer = self.reference_test();
        self.consume(answer, false);
    }

    fn escape(&mut self) {
        if self.chance(20) {
            let object = self.reference(self.module.reference("Box"), false);
            self.emit(self.module.outside("keep"), &[object]);
            return;
        }
        let object = if self.chance(85) { self.some_object() } else { self.scalar(Type::I64) };
        let globals = GLOBALS.iter().map(|name| self.module.global(name));
        let fitting =
            globals.filter(|&g| self.fits(self.body.ty(object), self.module.globals[g].ty));
        let global = self.pick(fitting.collect::<Vec<_>>()).unwrap();
        self.emit(Op::SetGlobal(global), &[object]);
    }

    fn rare_escape(&mut self) {
        let condition = self.condition();
        self.when(condition, Self::escape);
    }

    fn read_global(&mut self) {
        if self.this.role != Role::Method && self.chance(25) {
            self.emit(self.module.outside("touch"), &[]);
        }
        let name = if self.chance(10) { "limit" } else { self.one_of(GLOBALS) };
        let value = self.get(Op::GetGlobal(self.module.global(name)), &[]);
        self.consume(value, true);
    }

    fn pin(&mut self) {
        let object = self.some_object();
        let op = self.one_of(&[Op::KeepAlive, Op::IdentityHash]);
        for hash in self.emit(op, &[object]) {
            self.consume(hash, false);
        }
    }

    /// Reads an immutable field before and after its one store, which may come much later.
    fn initialize_late(&mut self) {
        let id = self.module.field("Left", "id");
        let object = self.get(Op::Malloc(self.module.heap("Left")), &[]);
        if self.chance(60) {
            self.emit(Op::SetGlobal(self.module.global("last_node")), &[object]);
        }
        let (before, value) = (self.get(Op::GetField(id), &[object]), self.scalar(Type::I64));
        let value = self.copy(Type::I64, value);
        if self.chance(70) {
            self.suspend();
        }
        if self.chance(30) {
            self.statements();
        }
        self.emit(Op::SetField(id), &[object, value]);
        let after = self.get(Op::GetField(id), &[object]);
        self.emit(Op::Print, &[before, after]);
        self.consume_reference(object, false);
    }

    /// Reads a field that a subtype narrows, by both of its names.
    fn hold_narrowly(&mut self) {
        let [wide, narrow] = ["Holder", "LeftHolder"].map(|name| self.module.heap(name));
        let holder = self.variable(Type::Ref(wide));
        let make = |w: &mut Self| {
            let new = if w.chance(35) {
                let node = w.reference(w.module.reference("Node"), true);
                w.get(Op::New(wide), &[node])
            } else {
                let left = w.reference(w.module.reference("Left").non_null(), false);
                let tag = w.scalar(Type::I64);
                w.get(Op::New(narrow), &[left, tag])
            };
            w.assign(holder, new);
        };
        make(self);
        let condition = self.condition();
        self.when(condition, make);
        match self.rng.u32(..5) {
            0 => drop(self.emit(Op::SetGlobal(self.module.global("last_any")), &[holder])),
            1 => self.statements(),
            2 => self.suspend(),
            _ => {}
        }
        let node = self.get(Op::GetField(self.module.field("Holder", "held")), &[holder]);
        let is_narrow = self.get(Op::IsInstance(Type::NonNull(narrow)), &[holder]);
        self.when(is_narrow, |w| {
            let cast = w.get(Op::CastPointer(Type::Ref(narrow)), &[holder]);
            let left = w.get(Op::GetField(w.module.field("LeftHolder", "held")), &[cast]);
            let same = w.get(Op::PtrEq, &[left, node]);
            w.emit(Op::Print, &[same]);
            w.show_object(left);
        });
        self.consume_reference(node, true);
    }
}
