//! What each instruction does to the state. Loads and stores are in `access.rs`.

use std::rc::Rc;

use rustc_hash::FxHashSet;
use smallvec::smallvec;

use super::engine::Engine;
use super::facts::Fact;
use super::memory::Address;
use super::objects::{Layout, Object, Part, Shape};
use super::region::{Origin, Purpose, Region};
use super::walk::Walk;
use crate::flow::remarks::{Cause, Reason};
use crate::ir::{Const, Effects, HeapType, Inst, Op, Slot, Type, Value, ValueData, Values};

const MOST_FIELDS: usize = 128;
const MOST_ELEMENTS: usize = 32;
/// How many objects are searched for a cycle before one is assumed.
const MOST_SEARCHED: usize = 64;

impl<E: Engine> Walk<'_, E> {
    pub fn transfer(&mut self, inst: &Inst) {
        let mut args = self.start_operation(&inst.args, inst.pos);
        let first = inst.results.first().map(|&old| self.input.body.values[old]);
        self.out.name = first.and_then(|data| data.name);
        self.out.purpose = Purpose::Op(inst.op);
        let functional = inst.op.effects(self.out.cx.module).is_functional();
        let result = match (inst.op, first) {
            (Op::Const, _) => args[0],
            (op, Some(data)) if op.is_load() => self.load(op, &args, Some(data.ty)),
            (op, Some(data)) if op.is_allocation() => self.allocate(op, &args, data),
            (op @ (Op::CastPointer(to) | Op::CheckedCast(to)), _) => self.cast(op, args[0], to),
            (Op::Select, Some(data)) => self.select(&args, inst.results[0], data.ty),
            (op, Some(data)) if functional && inst.results.len() == 1 => {
                self.compute(op, &args, data.ty)
            }
            (op, _) if op.is_store() => return self.store(op, &args),
            (op @ (Op::Free | Op::IncRef | Op::DecRef | Op::KeepAlive), _) => {
                return self.manage(op, args[0]);
            }
            (op, _) => {
                let op = self.devirtualized(op, &mut args);
                self.run_as_is(op, &args, &inst.results);
                return;
            }
        };
        self.bind(inst.results[0], result);
    }

    /// Emits an operation that the walk has nothing to say about.
    pub fn run_as_is(&mut self, op: Op, args: &[Value], results: &[Value]) -> Values {
        let args = self.out.operands(op, args);
        let results = self.define(results);
        self.out.push(op, args, &results, false);
        self.clobber(op);
        results
    }

    /// Forgets what `op` may overwrite.
    pub fn clobber(&mut self, op: Op) {
        let cx = self.out.cx;
        if cx.summaries.effects(op, cx.module).intersects(Effects::WRITES) {
            let may_write = |slot: Slot| cx.summaries.may_write(op, slot, cx.module);
            self.out.state.memory.forget(|cell| may_write(cell.at.slot));
            self.out.state.spoil_mirrors(cx.module, |_, slot| may_write(slot));
        }
    }

    pub fn compute(&mut self, op: Op, args: &[Value], ty: Type) -> Value {
        // A constant in place of a copied variable would only cost an instruction.
        let sharpen = |&arg: &Value| if op == Op::SameAs { arg } else { self.out.sharpened(arg) };
        let args: Values = args.iter().map(sharpen).collect();
        let ty = match op {
            Op::Prim(prim) => match self.out.decided(prim, &args) {
                Some(truth) => return self.out.constant(ty, Const::Bool(truth)),
                None => ty,
            },
            Op::SameAs => self.out.body.ty(args[0]),
            _ => ty,
        };
        self.engine.compute(&mut self.out, op, &args, ty)
    }

    fn select(&mut self, args: &[Value], old: Value, ty: Type) -> Value {
        let objects: Values =
            args.iter().copied().filter(|&arg| self.out.is_virtual(arg)).collect();
        let result = self.compute(Op::Select, args, ty);
        let forced = objects.iter().any(|&object| !self.out.is_virtual(object));
        if forced && !self.input.escapes_at_once(old, self.visiting) {
            self.selections.insert(old);
        }
        result
    }

    /// A cast's result is its operand. The static type is kept beside it as a view, so that the
    /// one cast serves all later uses, and goes if none needs it.
    fn cast(&mut self, op: Op, value: Value, to: Type) -> Value {
        let result = self.engine.compute(&mut self.out, op, &[value], to);
        if result == value {
            if !self.out.is_virtual(value) {
                self.out.view(value, to);
            }
        } else if self.out.info[result].definition == Some((Op::CheckedCast(to), value, value)) {
            self.out.learn(value, Fact::Instance(to, true));
            self.out.learn(value, Fact::View(result));
            return value;
        }
        result
    }

    fn allocate(&mut self, op: Op, args: &[Value], data: ValueData) -> Value {
        let module = self.out.cx.module;
        let count = args.first().and_then(|&arg| self.out.int(arg)?.try_into().ok());
        let (layout, ty, len) = match op {
            Op::Malloc(ty) | Op::New(ty) => {
                (Layout::Struct, ty, Some(module.types.fields(ty).len()))
            }
            Op::NewArray(ty) => (Layout::Array, ty, Some(args.len())),
            Op::MallocArray(ty) => (Layout::Array, ty, count),
            Op::Alloc(ty) => (Layout::Cells, ty, count.filter(|&count| count > 0)),
            _ => unreachable!("only allocations come here"),
        };
        let most = if layout == Layout::Struct { MOST_FIELDS } else { MOST_ELEMENTS };
        let shape = len.filter(|&len| len <= most).map(|len| Shape { layout, ty, len: len as u32 });
        let entry = self.out.ledger.add_site(self.out.pos, data.name, ty);
        let name = self.out.name_object(ty, data, Origin::Site, shape);
        let Some(shape) = shape.filter(|_| self.engine.defers_allocation(&mut self.out, name, ty))
        else {
            let reason = if shape.is_some() { Reason::NoRule } else { Reason::Limit };
            self.out.ledger.force(entry, Cause { pos: self.out.pos, reason });
            self.out.run(op, args, &[name], false);
            if let Op::MallocArray(_) = op {
                let at = Address { slot: Slot::Length, object: name.into(), index: None.into() };
                self.out.remember(at, args[0], false);
            }
            return name;
        };
        let cost = module.target.cost;
        let mut object = Object {
            shape,
            parts: smallvec![Part::Unwritten; shape.len as usize],
            count: 1,
            mirror: None,
            interior: Vec::new(),
            allowance: cost(op) + shape.len * cost(Op::SetItem(ty)),
            depth: self.input.loops.depth(self.visiting),
            entry,
        };
        if matches!(op, Op::New(_) | Op::NewArray(_)) {
            for (index, &arg) in args.iter().enumerate() {
                object.parts[index] =
                    Part::Holds(self.narrowed(arg, self.out.storage_of(shape, index)));
            }
        }
        self.out.state.insert(name, Rc::new(object));
        name
    }

    /// Frees, counts or keeps alive. On a virtual object that may pass on to what it holds.
    fn manage(&mut self, op: Op, value: Value) {
        let types = &self.out.cx.module.types;
        let mut pending: Values = smallvec![value];
        let mut kept_alive = FxHashSet::default();
        while let Some(value) = pending.pop() {
            let alive = |object: &Object| object.mirror.is_none() && object.count > 0;
            let deferred = self.out.object(value).is_some_and(alive)
                && self.engine.defers(&mut self.out, op, value);
            let Some(object) = self.out.state.edit(value).filter(|_| deferred) else {
                self.out.run(op, &[value], &[], false);
                continue;
            };
            match op {
                Op::IncRef => object.count += 1,
                Op::KeepAlive if kept_alive.insert(value) => {
                    let body = &self.out.body;
                    let is_object = |&held: &Value| {
                        body.ty(held).referent().is_some() && body.as_const(held).is_none()
                    };
                    pending.extend(object.values().rev().filter(is_object));
                }
                Op::KeepAlive => {}
                _ if object.count > 1 => object.count -= 1,
                _ => {
                    object.count = 0;
                    let (shape, len) = (object.shape, object.parts.len());
                    let parts =
                        std::mem::replace(&mut object.parts, smallvec![Part::Unwritten; len]);
                    for (index, part) in parts.iter().enumerate().rev().filter(|_| op == Op::DecRef)
                    {
                        let ty = self.out.storage_of(shape, index).ty;
                        let owned = |&held: &Value| {
                            types.is_counted(ty)
                                && self.out.body.as_const(held) != Some(Const::Null)
                        };
                        if let Some(held) = part.value().filter(owned) {
                            pending.push(if self.out.is_virtual(held) {
                                held
                            } else {
                                self.out.view(held, ty)
                            });
                        }
                    }
                }
            }
        }
    }
}

impl Region<'_> {
    /// A variable for an object of exact type `ty`, in place of the one that `like` describes.
    pub(super) fn name_object(
        &mut self,
        ty: HeapType,
        like: ValueData,
        origin: Origin,
        shape: Option<Shape>,
    ) -> Value {
        let static_type = match like.ty {
            Type::Ref(_) => Type::Ref(ty),
            Type::NonNull(_) => Type::NonNull(ty),
            pointer => pointer,
        };
        let name = self.body.add_value(static_type, like.name);
        let info = &mut self.info[name];
        (info.origin, info.nonnull, info.was_virtual) = (origin, true, shape.is_some());
        info.exact = (origin != Origin::Unknown).then_some(ty).into();
        info.length =
            shape.filter(|shape| shape.layout == Layout::Array).map(|shape| shape.len as u8);
        name
    }

    /// The virtual objects that the values in `pending` name or reach, in a fixed order.
    pub(super) fn reachable(&self, mut pending: Vec<Value>) -> impl Iterator<Item = Value> {
        let mut seen = FxHashSet::default();
        std::iter::from_fn(move || {
            loop {
                let name = self.base(pending.pop()?);
                if let Some(object) = self.object(name).filter(|_| seen.insert(name)) {
                    pending.extend(object.values());
                    return Some(name);
                }
            }
        })
    }

    /// Whether `value` may lead to the virtual object `target`.
    pub(super) fn may_reach(&self, value: Value, target: Value) -> bool {
        self.reachable(vec![value])
            .enumerate()
            .any(|(seen, name)| name == target || seen == MOST_SEARCHED)
    }
}
