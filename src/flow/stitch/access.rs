//! Loads and stores: finding the memory that they meet, and acting on the engine's answer.
//!
//! This is where a load is forwarded. The walk looks the address up, in the description of a
//! virtual object or else in the table of known cells, and hands the engine the versions of memory
//! that it finds. The load goes only if the engine answers, which for the e-graph means that a rule
//! matched.

use super::aliasing::Aliasing;
use super::cursor::Cursor;
use super::engine::{Engine, Owed, StoreFate};
use super::object::{Blueprint, Layout, Object, Part};
use super::references::{Fact, Origin};
use super::step::Step;
use super::versions::{Access, Address, Heap, Version, Write};
use crate::ir::{Const, Effects, Op, Prim, Slot, Storage, Type, Value, Values};

impl<E: Engine> Step<'_, '_, E> {
    /// The result of a load. If it has to run, that is of type `ty`, or else of the type stored.
    pub fn load(&mut self, op: Op, args: &[Value], ty: Option<Type>) -> Value {
        let at = self.address(op, args);
        let stored = self.at.module().storage(at.slot).ty;
        if let Some(shape) = self.selectable(at, 1) {
            return self.load_by_selection(op, args, shape);
        }
        let access = self.look_up(at);
        if let Some((value, owed)) = self.engine.load(&mut self.at, access) {
            // A rule may have changed the value, so the one that it started from counts too.
            self.gaps.note_load(value);
            if let Some(Heap::Written { value, .. }) = access.last.map(|it| self.at.heap(it)) {
                self.gaps.note_load(value);
            }
            if access.last.is_none() && self.may_trap(at, owed) {
                let unused = self.at.out.add_loaded(ty.unwrap_or(stored), None);
                self.access(op, args, &[unused], at);
            }
            return value;
        }
        let result = self.at.out.add_loaded(ty.unwrap_or(stored), self.at.source.name);
        if let Some(bounds) = self.at.module().bounds_in(at.slot) {
            self.at.ranges.define(self.at.out, result, bounds);
        }
        self.access(op, args, &[result], at);
        self.at.objects.remember(at, result, None);
        self.engine.loaded(&mut self.at, access, result);
        result
    }

    /// Whether a load from `at` has to run for its trap, though a rule knows its value.
    fn may_trap(&self, at: Address, owed: Owed) -> bool {
        let may_be_null = || at.object.expand().is_some_and(|it| !self.at.is_nonnull(it));
        let is_checked = match at.slot {
            Slot::Field(_) | Slot::Length => owed == Owed::NullAndBounds && may_be_null(),
            Slot::Item(_) => owed != Owed::Nothing,
            Slot::Global(_) | Slot::Cell(_) => false,
        };
        is_checked && !self.at.module().target.unchecked
    }

    pub fn store(&mut self, op: Op, args: &[Value]) {
        let module = self.at.module();
        let at = self.address(op, args);
        let Some(&given) = args.last() else { return };
        self.at.objects.tick(Effects::WRITES);
        if let Some(shape) = self.selectable(at, 2)
            && !self.at.is_virtual(given)
        {
            return self.store_by_selection(op, args, shape);
        }
        let held = self.narrowed(given, module.storage(at.slot));
        if let Some(object) = at.object.expand()
            && !self.can_defer(at, held)
        {
            self.at.materialize(object);
        }
        let access = self.look_up(at);
        let fate = self.engine.store(&mut self.at, access, held);
        let (StoreFate::Run(value) | StoreFate::Defer(value)) = fate else { return };

        // An object allocated after a mirror was made cannot be its original.
        let site = at.object.expand().filter(|&object| self.at.refs.origin(object) == Origin::Site);
        self.at.objects.spoil_mirrors(module, |mirror, slot| {
            slot == at.slot && site.is_none_or(|site| site <= mirror)
        });

        let part = self.virtual_part(at).map(|(name, _, index)| (name, index));
        if let (StoreFate::Defer(_), Some((name, index))) = (fate, part) {
            let version = self.written(Write::Deferred, access.heap, at, value);
            if let Some(object) = self.at.objects.edit(name) {
                object.write(index, value, version);
            }
            return;
        }
        // The store narrows for itself, so it keeps its operand unless a rule changed the value.
        let mut args: Values = args.into();
        if let Some(last) = args.last_mut()
            && value != held
        {
            *last = value;
        }
        self.access(op, &args, &[], at);
        let Cursor { out, refs, ranges, objects, .. } = &mut self.at;
        objects.forget_in(at.slot, |objects, other| {
            other != at && Aliasing { out, refs, ranges, objects }.may_alias(at, other)
        });
        let before = self.at.objects.head(at.slot);
        let version = self.written(Write::Stored, before, at, value);
        self.at.objects.remember(at, value, Some(version));
    }

    /// Whether `at` is in a virtual object that could still be built once it holds `value`.
    fn can_defer(&self, at: Address, value: Value) -> bool {
        self.virtual_part(at).is_some_and(|(name, object, index)| {
            let closes_cycle = || self.at.objects.may_reach(self.at.out, value, name);
            object.mirror.is_none()
                && (object.shape.is_patchable(self.at.module(), index) || !closes_cycle())
        })
    }

    /// The location that a load or a store with these operands touches.
    pub fn address(&mut self, op: Op, args: &[Value]) -> Address {
        let slot = op.slot(&self.at.module().types).unwrap_or(Slot::Length);
        let (object, index) = match slot {
            Slot::Global(_) => (None, None),
            Slot::Field(_) | Slot::Length => (Some(args[0]), None),
            Slot::Item(_) => (Some(args[0]), Some(self.at.sharpened(args[1]))),
            Slot::Cell(_) => match self.at.out.definition(args[0]) {
                Some((Op::PtrAdd, from, offset)) => (Some(from), Some(offset)),
                _ => (Some(args[0]), Some(self.at.out.int_constant(Type::I64, 0))),
            },
        };
        Address { slot, object: object.into(), index: index.into() }
    }

    /// Which part of an object of `shape` is `at`. Code that never runs may ask for one it lacks.
    fn part_at(&self, shape: Blueprint, at: Address) -> Option<usize> {
        let types = &self.at.module().types;
        let index = match at.slot {
            Slot::Field(field) if types.extends(shape.ty, types[field].owner) => {
                types[field].index as usize
            }
            Slot::Item(ty) | Slot::Cell(ty) if types.extends(shape.ty, ty) => {
                self.at.out.int(at.index.expand()?)?.try_into().ok()?
            }
            _ => return None,
        };
        if index < shape.len as usize { Some(index) } else { None }
    }

    /// The virtual object that `at` lies in, and the part.
    fn virtual_part(&self, at: Address) -> Option<(Value, &Object, usize)> {
        let name = at.object.expand()?;
        let object = self.at.objects.get(name).filter(|object| object.count > 0)?;
        Some((name, object, self.part_at(object.shape, at)?))
    }

    fn written(&mut self, how: Write, before: Version, address: Address, value: Value) -> Version {
        self.at.objects.add_version(Heap::Written { how, before, address, value })
    }

    /// The memory that an access of `address` meets here.
    fn look_up(&mut self, address: Address) -> Access {
        let part = self.virtual_part(address).map(|(name, object, index)| {
            (name, object.parts[index], object.stores.get(index).and_then(|it| it.expand()))
        });
        if let Some((name, part @ (Part::Unwritten | Part::Holds(_)), store)) = part {
            let heap = self.at.objects.head_of(name);
            let last = store.unwrap_or_else(|| match part {
                Part::Holds(value) => self.written(Write::Deferred, heap, address, value),
                _ => self.at.objects.add_version(Heap::Fresh(name)),
            });
            return Access { address, heap, last: Some(last), is_private: true };
        }
        let heap = self.at.objects.head(address.slot);
        let ty = self.at.module().storage(address.slot).ty;
        let known = match self.fixed_contents(address) {
            _ if part.is_some() => None,
            Some(constant) => Some((self.at.constant(ty, constant), None)),
            None => self.at.objects.memory().get(address).map(|it| (it.value, it.store.expand())),
        };
        let last = known.map(|(value, store)| {
            store.unwrap_or_else(|| self.written(Write::Known, heap, address, value))
        });
        Access { address, heap, last, is_private: false }
    }

    /// What `at` holds for the whole run, if that is known.
    fn fixed_contents(&self, at: Address) -> Option<Const> {
        let module = self.at.module();
        let length = |len: usize| Const::int(module.target.index_type, len as i64);
        let constant =
            match (at.slot, at.object.expand().map(|object| self.at.out.as_const(object))) {
                (Slot::Global(global), _) => module.globals[global].initial?,
                (Slot::Length, Some(None)) => {
                    length(self.at.refs.length(at.object.expand()?)?.into())?
                }
                (_, Some(Some(Const::Object(object)))) => {
                    let data = &module.prebuilt[object];
                    let shape = Blueprint {
                        layout: Layout::Struct,
                        ty: data.ty,
                        len: data.contents.len() as u32,
                    };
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
        if !usable || !self.at.input.cx.summaries.is_frozen(at.slot, module) {
            return None;
        }
        Some(narrowed.unwrap_or(constant))
    }

    /// Emits a load or a store. Afterwards its object is known not to be null.
    fn access(&mut self, op: Op, args: &[Value], results: &[Value], at: Address) {
        // A pointer to cells is never null, and misusing it is no trap.
        let object = if let Slot::Cell(_) = at.slot { None } else { at.object.expand() };
        let nonnull = object.is_some_and(|object| self.at.is_nonnull(object));
        let in_bounds = |index: Value| {
            let length = object.and_then(|object| self.at.refs.length(object));
            let known = self.at.out.int(index).zip(length);
            // A known cell has been accessed before.
            known.is_some_and(|(index, length)| (0..length.into()).contains(&index))
                || self.at.objects.memory().get(at).is_some()
        };
        let safe = nonnull && at.index.expand().is_none_or(in_bounds);
        self.at.run(op, args, results, safe);
        if let Some(object) = object
            && !nonnull
        {
            self.at.refs.learn(self.at.out, object, Fact::NonNull);
        }
    }

    /// The shape of the virtual array that `at` indexes with a variable, if `weight` selections
    /// among its elements still cost less than allocating it. They are charged to it.
    fn selectable(&mut self, at: Address, weight: u32) -> Option<Blueprint> {
        let (Slot::Item(ty), Some(index)) = (at.slot, at.index.expand()) else { return None };
        let module = self.at.module();
        let (name, target) = (at.object.expand()?, module.target);
        let object = self.at.objects.get(name)?;
        let each = target.cost(Op::Select) + target.cost(Prim::Eq.into());
        let allowance = object.allowance.checked_sub(each * object.shape.len * weight)?;
        let shape = object.shape;
        let pays = shape.len > 0
            && self.at.out.int(index).is_none()
            && module.types.extends(shape.ty, ty)
            && (object.mirror, object.count) == (None, 1)
            && self.depth() <= object.depth
            && !object.values().any(|value| self.at.is_virtual(value))
            && target.has_op(Op::Select, Type::Bool)
            && target.has_op(Prim::CheckIndex.into(), target.index_type);
        if !pays {
            return None;
        }
        self.at.objects.edit(name)?.allowance = allowance;
        Some(shape)
    }

    fn check_index(&mut self, index: Value, shape: Blueprint) {
        if self.at.module().target.unchecked {
            return;
        }
        let length = self.at.out.index_constant(shape, shape.len as usize);
        self.compute(Prim::CheckIndex.into(), &[index, length], self.at.out.ty(index));
    }

    /// `value` if `index` is `position`, and otherwise `other`.
    fn select_at(
        &mut self,
        index: Value,
        position: Value,
        value: Value,
        other: Value,
        shape: Blueprint,
    ) -> Value {
        let chosen = self.compute(Prim::Eq.into(), &[index, position], Type::Bool);
        self.compute(Op::Select, &[chosen, value, other], shape.storage(self.at.module(), 0).ty)
    }

    fn load_by_selection(&mut self, op: Op, args: &[Value], shape: Blueprint) -> Value {
        self.check_index(args[1], shape);
        let first = self.at.out.index_constant(shape, 0);
        let mut result = self.load(op, &[args[0], first], None);
        for position in 1..shape.len as usize {
            let position = self.at.out.index_constant(shape, position);
            let element = self.load(op, &[args[0], position], None);
            result = self.select_at(args[1], position, element, result, shape);
        }
        result
    }

    fn store_by_selection(&mut self, op: Op, args: &[Value], shape: Blueprint) {
        self.check_index(args[1], shape);
        for position in 0..shape.len as usize {
            let position = self.at.out.index_constant(shape, position);
            let old = self.load(Op::GetItem(shape.ty), &[args[0], position], None);
            let new = self.select_at(args[1], position, args[2], old, shape);
            self.store(op, &[args[0], position, new]);
        }
    }
}
