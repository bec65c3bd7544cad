//! The start and the end of an object: allocating, counting, freeing and keeping alive.
//!
//! The engine says whether each of these can wait. If so it only changes the object's description,
//! and [`materialize`](super::materialize) catches up if the object is ever needed.

use rustc_hash::FxHashSet;
use smallvec::{SmallVec, smallvec};

use super::engine::Engine;
use super::object::{Blueprint, Layout, Object, Part};
use super::references::Origin;
use super::step::Step;
use super::versions::{Address, Heap, Write};
use crate::flow::{Cause, Reason};
use crate::ir::{Const, Op, Slot, Value, ValueData, Values};

impl<E: Engine> Step<'_, '_, E> {
    /// The object that `op` allocates for the variable that `data` describes.
    pub fn allocate(&mut self, op: Op, args: &[Value], data: ValueData) -> Value {
        let (module, budget) = (self.at.module(), &self.at.input.cx.budgets.walk);
        let count = args.first().and_then(|&arg| self.at.out.int(arg)?.try_into().ok());
        let (layout, ty, len) = match op {
            Op::Malloc(ty) | Op::New(ty) => {
                (Layout::Struct, ty, Some(module.types.fields(ty).len()))
            }
            Op::NewArray(ty) => (Layout::Array, ty, Some(args.len())),
            Op::MallocArray(ty) => (Layout::Array, ty, count),
            Op::Alloc(ty) => (Layout::Cells, ty, count.filter(|&count| count > 0)),
            _ => unreachable!("only allocations come here"),
        };
        let most = if layout == Layout::Struct { budget.fields } else { budget.elements };
        let shape =
            len.filter(|&len| len <= most).map(|len| Blueprint { layout, ty, len: len as u32 });
        let pos = self.at.pos();
        let entry = self.at.objects.ledger().add_site(pos, data.name, ty);
        let name = self.at.refs.name_object(self.at.out, ty, data, Origin::Site, shape);
        let is_deferred = shape.is_some() && self.engine.defers_allocation(&mut self.at, name, ty);
        let (Some(shape), true) = (shape, is_deferred) else {
            let reason = if shape.is_some() { Reason::NoRule } else { Reason::Limit };
            self.at.objects.ledger().force(entry, Cause { pos, reason });
            self.at.run(op, args, &[name], false);
            if let Op::MallocArray(_) = op {
                let at = Address { slot: Slot::Length, object: name.into(), index: None.into() };
                self.at.objects.remember(at, args[0], None);
            }
            return name;
        };
        let cost = module.target.cost;
        let mut object = Object {
            shape,
            parts: smallvec![Part::Unwritten; shape.len as usize],
            heap: self.at.objects.add_version(Heap::Fresh(name)).into(),
            stores: SmallVec::new(),
            count: 1,
            mirror: None,
            interior: Vec::new(),
            allowance: cost(op) + shape.len * cost(Op::SetItem(ty)),
            depth: self.depth(),
            entry,
        };
        if let Some(mut before) = object.heap.expand() {
            for index in 0..shape.len as usize {
                let storage = shape.storage(module, index);
                let value = match op {
                    Op::New(_) | Op::NewArray(_) if let Some(&given) = args.get(index) => {
                        self.narrowed(given, storage)
                    }
                    // An unwritten part counts as zero, so a store of zero to it could get lost.
                    Op::Malloc(_) | Op::MallocArray(_)
                        if module.target.initial(storage.ty) != Const::zero(storage.ty) =>
                    {
                        self.at.constant(storage.ty, Const::Undef)
                    }
                    _ => continue,
                };
                let address = self.at.out.address_in(name, shape, index);
                before = self.at.objects.add_version(Heap::Written {
                    how: Write::Deferred,
                    before,
                    address,
                    value,
                });
                object.write(index, value, before);
            }
        }
        self.at.objects.insert(name, object);
        name
    }

    /// Frees, counts or keeps alive. On a virtual object that may pass on to what it holds.
    pub fn manage(&mut self, op: Op, value: Value) {
        let module = self.at.module();
        let mut pending: Values = smallvec![value];
        let mut kept_alive = FxHashSet::default();
        while let Some(value) = pending.pop() {
            let is_alive =
                self.at.objects.get(value).is_some_and(|it| it.mirror.is_none() && it.count > 0);
            let is_deferred = is_alive && {
                let heap = self.at.objects.head_of(value);
                self.engine.defers(&mut self.at, op, value, heap)
            };
            if !is_deferred {
                self.at.run(op, &[value], &[], false);
                continue;
            }
            let Some(object) = self.at.objects.edit(value) else { continue };
            match op {
                Op::IncRef => object.count += 1,
                Op::KeepAlive if kept_alive.insert(value) => {
                    let out = &*self.at.out;
                    let is_object = |&held: &Value| {
                        out.ty(held).referent().is_some() && out.as_const(held).is_none()
                    };
                    pending.extend(object.values().rev().filter(is_object));
                }
                Op::KeepAlive => {}
                _ if object.count > 1 => object.count -= 1,
                // The last reference goes, and with it those that the object holds.
                _ => {
                    let owned: Vec<_> = object.counted_parts(module).rev().collect();
                    object.count = 0;
                    object.parts.fill(Part::Unwritten);
                    object.forget_stores();
                    for (held, ty) in owned {
                        if op == Op::DecRef && self.at.out.as_const(held) != Some(Const::Null) {
                            pending.push(if self.at.is_virtual(held) {
                                held
                            } else {
                                self.at.view(held, ty)
                            });
                        }
                    }
                }
            }
        }
    }
}
