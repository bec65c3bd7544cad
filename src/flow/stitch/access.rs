//! Loads and stores: finding what the location holds, and acting on the engine's answer.

use super::engine::{Engine, StoreFate};
use super::facts::Fact;
use super::memory::{Address, Cell, Contents};
use super::objects::{Layout, Object, Part, Shape};
use super::region::{Origin, Region};
use super::walk::Walk;
use crate::ir::{Const, Op, Packing, Prim, Slot, Storage, Type, Value, Values};

impl Region<'_> {
    /// The location that a load or a store with these operands touches.
    pub(super) fn address(&mut self, op: Op, args: &[Value]) -> Address {
        let slot = op.slot(&self.cx.module.types).unwrap_or(Slot::Length);
        let (object, index) = match slot {
            Slot::Global(_) => (None, None),
            Slot::Field(_) | Slot::Length => (Some(args[0]), None),
            Slot::Item(_) => (Some(args[0]), Some(self.sharpened(args[1]))),
            Slot::Cell(_) => match self.info[args[0]].definition {
                Some((Op::PtrAdd, from, offset)) => (Some(from), Some(offset)),
                _ => (Some(args[0]), Some(self.int_constant(Type::I64, 0))),
            },
        };
        Address { slot, object: object.into(), index: index.into() }
    }

    /// Which part of an object of `shape` is `at`. Code that never runs may ask for one it lacks.
    fn part_at(&self, shape: Shape, at: Address) -> Option<usize> {
        let types = &self.cx.module.types;
        let index = match at.slot {
            Slot::Field(field) if types.extends(shape.ty, types[field].owner) => {
                types[field].index as usize
            }
            Slot::Item(ty) | Slot::Cell(ty) if types.extends(shape.ty, ty) => {
                self.int(at.index.expand()?)?.try_into().ok()?
            }
            _ => return None,
        };
        (index < shape.len as usize).then_some(index)
    }

    /// The virtual object that `at` lies in, and the part.
    fn virtual_part(&self, at: Address) -> Option<(Value, &Object, usize)> {
        let name = at.object.expand()?;
        let object = self.object(name).filter(|object| object.count > 0)?;
        Some((name, object, self.part_at(object.shape, at)?))
    }

    fn contents(&mut self, at: Address) -> Contents {
        if let Some((_, object, index)) = self.virtual_part(at) {
            return match object.parts[index] {
                Part::Unwritten => Contents::Fresh,
                Part::Holds(value) => Contents::Deferred(value),
                Part::Stale => Contents::Unknown,
            };
        }
        match self.fixed_contents(at) {
            Some(constant) => {
                Contents::Known(self.constant(self.cx.module.storage(at.slot).ty, constant))
            }
            None => self.state.memory.get(at).map_or(Contents::Unknown, Cell::contents),
        }
    }

    /// What `at` holds for the whole run, if that is known.
    fn fixed_contents(&self, at: Address) -> Option<Const> {
        let module = self.cx.module;
        let length = |len: usize| Const::int(module.target.index_type, len as i64);
        let constant = match (at.slot, at.object.expand().map(|object| self.body.as_const(object)))
        {
            (Slot::Global(global), _) => module.globals[global].initial?,
            (Slot::Length, Some(None)) => length(self.info[at.object.expand()?].length?.into())?,
            (_, Some(Some(Const::Object(object)))) => {
                let data = &module.prebuilt[object];
                let shape =
                    Shape { layout: Layout::Struct, ty: data.ty, len: data.contents.len() as u32 };
                match at.slot {
                    Slot::Length => {
                        module.types.element(data.ty).and(length(data.contents.len()))?
                    }
                    _ => data.contents[self.part_at(shape, at)?],
                }
            }
            _ => return None,
        };
        let Storage { ty, packing, .. } = module.storage(at.slot);
        let narrowed = packing
            .zip(constant.as_int())
            .and_then(|(packing, value)| Const::int(ty, packing.narrow(value)));
        let usable = constant != Const::Undef && (module.target.has_const)(constant);
        (usable && self.cx.summaries.is_frozen(at.slot, module))
            .then_some(narrowed.unwrap_or(constant))
    }

    /// Emits a load or a store. Afterwards its object is known not to be null.
    fn access(&mut self, op: Op, args: &[Value], results: &[Value], at: Address) {
        let object = at.object.expand().filter(|_| !matches!(at.slot, Slot::Cell(_)));
        let nonnull = object.is_some_and(|object| self.is_nonnull(object));
        let in_bounds = |index: Value| {
            let length = object.and_then(|object| self.info[object].length);
            let known = self.int(index).zip(length);
            known.is_some_and(|(index, length)| (0..length.into()).contains(&index))
                || self.state.memory.get(at).is_some()
        };
        let safe = nonnull && at.index.expand().is_none_or(in_bounds);
        self.run(op, args, results, safe);
        if let Some(object) = object.filter(|_| !nonnull) {
            self.learn(object, Fact::NonNull);
        }
    }
}

impl<E: Engine> Walk<'_, E> {
    /// The result of a load. If it has to run, that is of type `ty`, or else of the type stored.
    pub fn load(&mut self, op: Op, args: &[Value], ty: Option<Type>) -> Value {
        let at = self.out.address(op, args);
        let stored = self.out.cx.module.storage(at.slot).ty;
        if let Some(shape) = self.selectable(at, 1) {
            return self.load_by_selection(op, args, shape);
        }
        let contents = self.out.contents(at);
        if let Contents::Deferred(value) | Contents::Stored(value) | Contents::Known(value) =
            contents
        {
            self.out.info[value].loaded = true;
        }
        if let Some(value) = self.engine.load(&mut self.out, at, contents) {
            return value;
        }
        let result = self.out.body.add_value(ty.unwrap_or(stored), self.out.name);
        self.out.access(op, args, &[result], at);
        self.out.remember(at, result, false);
        result
    }

    pub fn store(&mut self, op: Op, args: &[Value]) {
        let module = self.out.cx.module;
        let at = self.out.address(op, args);
        let Some(&given) = args.last() else { return };
        if let Some(shape) = self.selectable(at, 2).filter(|_| !self.out.is_virtual(given)) {
            return self.store_by_selection(op, args, shape);
        }
        let held = self.narrowed(given, module.storage(at.slot));
        if let Some(object) = at.object.expand().filter(|_| !self.can_defer(at, held)) {
            self.out.materialize(object);
        }
        let contents = self.out.contents(at);
        let fate = self.engine.store(&mut self.out, at, contents, held);
        let (StoreFate::Run(value) | StoreFate::Defer(value)) = fate else { return };

        // An object allocated after a mirror was made cannot be its original.
        let site =
            at.object.expand().filter(|&object| self.out.info[object].origin == Origin::Site);
        self.out.state.spoil_mirrors(module, |mirror, slot| {
            slot == at.slot && site.is_none_or(|site| site <= mirror)
        });

        let part = self.out.virtual_part(at).map(|(name, _, index)| (name, index));
        if let (StoreFate::Defer(_), Some((name, index))) = (fate, part) {
            if let Some(object) = self.out.state.edit(name) {
                object.parts[index] = Part::Holds(value);
            }
            return;
        }
        let mut args: Values = args.into();
        if let Some(last) = args.last_mut().filter(|_| value != held) {
            *last = value;
        }
        self.out.access(op, &args, &[], at);
        let mut memory = std::mem::take(&mut self.out.state.memory);
        memory.forget_in(at.slot, |other| other != at && self.out.may_alias(at, other));
        self.out.state.memory = memory;
        self.out.remember(at, value, true);
    }

    /// Whether `at` is in a virtual object that could still be built once it holds `value`.
    fn can_defer(&self, at: Address, value: Value) -> bool {
        self.out.virtual_part(at).is_some_and(|(name, object, index)| {
            let closes_cycle = || self.out.may_reach(value, name);
            object.mirror.is_none()
                && (self.out.is_patchable(object.shape, index) || !closes_cycle())
        })
    }

    /// What a load gives after `value` was put in `storage`.
    pub fn narrowed(&mut self, value: Value, storage: Storage) -> Value {
        let mut masked = |mask: i64| {
            let mask = self.out.int_constant(storage.ty, mask);
            self.compute(Prim::And.into(), &[value, mask], storage.ty)
        };
        match storage.packing {
            None => value,
            Some(Packing::U8) => masked(0xff),
            Some(Packing::U16) => masked(0xffff),
            Some(Packing::I8) => self.compute(Prim::Extend8.into(), &[value], storage.ty),
            Some(Packing::I16) => self.compute(Prim::Extend16.into(), &[value], storage.ty),
        }
    }

    /// The shape of the virtual array that `at` indexes with a variable, if `weight` selections
    /// among its elements still cost less than allocating it. They are charged to it.
    fn selectable(&mut self, at: Address, weight: u32) -> Option<Shape> {
        let (Slot::Item(ty), Some(index)) = (at.slot, at.index.expand()) else { return None };
        let module = self.out.cx.module;
        let (name, target) = (at.object.expand()?, module.target);
        let object = self.out.object(name).filter(|_| self.out.int(index).is_none())?;
        let each = target.cost(Op::Select) + target.cost(Prim::Eq.into());
        let allowance = object.allowance.checked_sub(each * object.shape.len * weight)?;
        let shape = object.shape;
        let pays = shape.len > 0
            && module.types.extends(shape.ty, ty)
            && (object.mirror, object.count) == (None, 1)
            && self.input.loops.depth(self.visiting) <= object.depth
            && !object.values().any(|value| self.out.is_virtual(value))
            && target.has_op(Op::Select, Type::Bool)
            && target.has_op(Prim::CheckIndex.into(), target.index_type);
        self.out.state.edit(name).filter(|_| pays)?.allowance = allowance;
        Some(shape)
    }

    fn check_index(&mut self, index: Value, shape: Shape) {
        let length = self.out.index_constant(shape, shape.len as usize);
        self.compute(Prim::CheckIndex.into(), &[index, length], self.out.body.ty(index));
    }

    /// `value` if `index` is `position`, and otherwise `other`.
    fn select_at(
        &mut self,
        index: Value,
        position: Value,
        value: Value,
        other: Value,
        shape: Shape,
    ) -> Value {
        let chosen = self.compute(Prim::Eq.into(), &[index, position], Type::Bool);
        self.compute(Op::Select, &[chosen, value, other], self.out.storage_of(shape, 0).ty)
    }

    fn load_by_selection(&mut self, op: Op, args: &[Value], shape: Shape) -> Value {
        self.check_index(args[1], shape);
        let first = self.out.index_constant(shape, 0);
        let mut result = self.load(op, &[args[0], first], None);
        for position in 1..shape.len as usize {
            let position = self.out.index_constant(shape, position);
            let element = self.load(op, &[args[0], position], None);
            result = self.select_at(args[1], position, element, result, shape);
        }
        result
    }

    fn store_by_selection(&mut self, op: Op, args: &[Value], shape: Shape) {
        self.check_index(args[1], shape);
        for position in 0..shape.len as usize {
            let position = self.out.index_constant(shape, position);
            let old = self.load(Op::GetItem(shape.ty), &[args[0], position], None);
            let new = self.select_at(args[1], position, args[2], old, shape);
            self.store(op, &[args[0], position, new]);
        }
    }
}
