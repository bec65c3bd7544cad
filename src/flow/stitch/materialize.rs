//! Allocates a virtual object at the point where it is needed, with all that it reaches.
//!
//! Objects are built after those they point at. A cycle is closed by stores afterwards, which only
//! a patchable part allows; the walk never lets a cycle form without one.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::memory::{Address, Cell};
use super::objects::{Layout, Object, Shape};
use super::region::{Purpose, Region};
use crate::flow::remarks::{Cause, Reason};
use crate::ir::{Const, Op, Storage, Type, Value, Values};

/// A store that is left for when every object exists: the object, its shape, the part, the value.
type Patch = (Value, Shape, usize, Value);

impl Region<'_> {
    /// Makes `value` real, if it names a virtual object or points into one.
    #[inline]
    pub(super) fn materialize(&mut self, value: Value) {
        if self.is_virtual(value) {
            self.materialize_from(self.base(value));
        }
    }

    fn materialize_from(&mut self, root: Value) {
        let reason = match self.purpose {
            Purpose::Op(op) => Reason::Operation(op.name(self.cx.module)),
            Purpose::Other(reason) => reason,
        };
        let (cause, pos) = (Cause { pos: self.pos, reason }, self.pos);
        let (order, mut unbuilt) = self.detach(root);
        let objects: SmallVec<[Rc<Object>; 2]> =
            order.iter().map(|name| unbuilt[name].clone()).collect();
        let mut patches = Vec::new();
        for &name in &order {
            let mut pending: SmallVec<[Value; 4]> = smallvec![name];
            while let Some(&next) = pending.last() {
                match unbuilt.get(&next).map(|object| self.prerequisite(object, &unbuilt)) {
                    Some(Some(first)) if !pending.contains(&first) => pending.push(first),
                    _ => {
                        pending.pop();
                        if let Some(object) = unbuilt.get(&next).cloned() {
                            self.ledger.force(object.entry, cause);
                            self.pos = self.ledger.pos(object.entry);
                            self.build(next, &object, &unbuilt, &mut patches);
                            unbuilt.remove(&next);
                        }
                    }
                }
            }
        }
        self.pos = pos;
        for (name, shape, index, value) in patches {
            self.patch(
                name,
                shape,
                index,
                value,
                order.iter().position(|&n| n == name).map(|at| &*objects[at]),
            );
        }
        for (&name, object) in order.iter().zip(&objects) {
            self.finish(name, object);
        }
    }

    /// Takes what `root` reaches out of the state, and lists it with the pointed-at objects first.
    fn detach(&mut self, root: Value) -> (Vec<Value>, FxHashMap<Value, Rc<Object>>) {
        let mut order = Vec::new();
        let mut detached: FxHashMap<Value, Rc<Object>> = FxHashMap::default();
        let mut pending = vec![(root, false)];
        while let Some((name, entered)) = pending.pop() {
            if entered {
                order.push(name);
            } else if let Some(object) = self.state.objects.remove(&name) {
                if let Some(mirror) = object.mirror {
                    self.guesses.refute_mirror(mirror);
                    continue;
                }
                pending.push((name, true));
                pending.extend(object.values().rev().map(|value| (self.base(value), false)));
                detached.insert(name, object);
            }
        }
        (order, detached)
    }

    /// Whether a part can be set after its object is allocated.
    pub(super) fn is_patchable(&self, shape: Shape, index: usize) -> bool {
        let Storage { ty, mutable, .. } = self.storage_of(shape, index);
        let types = &self.cx.module.types;
        if types.fields(shape.ty).get(index).is_some_and(|&field| types.is_narrowed(field)) {
            return false;
        }
        shape.layout == Layout::Cells
            || (Const::zero(ty) != Const::Undef
                && (mutable || self.cx.module.target.initializing_stores))
    }

    pub(super) fn storage_of(&self, shape: Shape, index: usize) -> Storage {
        let types = &self.cx.module.types;
        types.element(shape.ty).unwrap_or_else(|| types[types.fields(shape.ty)[index]].storage)
    }

    /// An object that must be built before `object` can be.
    fn prerequisite(
        &self,
        object: &Object,
        unbuilt: &FxHashMap<Value, Rc<Object>>,
    ) -> Option<Value> {
        object.parts.iter().enumerate().find_map(|(index, part)| {
            let target = self.base(part.value()?);
            (unbuilt.contains_key(&target) && !self.is_patchable(object.shape, index))
                .then_some(target)
        })
    }

    fn build(
        &mut self,
        name: Value,
        object: &Object,
        unbuilt: &FxHashMap<Value, Rc<Object>>,
        patches: &mut Vec<Patch>,
    ) {
        let shape = object.shape;
        let written = object.values().count();
        let at_once = match shape.layout {
            Layout::Cells => false,
            Layout::Struct if written > 0 => true,
            Layout::Array if written * 2 > object.parts.len() => true,
            Layout::Array => !self.is_patchable(shape, 0),
            Layout::Struct => (0..object.parts.len()).any(|index| !self.is_patchable(shape, index)),
        };
        let mut args = Values::new();
        for (index, part) in object.parts.iter().enumerate() {
            let ready = |&value: &Value| at_once && !unbuilt.contains_key(&self.base(value));
            let value = part.value().filter(ready);
            patches.extend(
                part.value().filter(|_| value.is_none()).map(|value| (name, shape, index, value)),
            );
            if at_once {
                let ty = self.storage_of(shape, index).ty;
                let value = value.unwrap_or_else(|| self.body.constant(ty, Const::zero(ty)));
                args.push(self.view(value, ty));
            }
        }
        let op = match (shape.layout, at_once) {
            (Layout::Struct, true) => Op::New(shape.ty),
            (Layout::Struct, false) => Op::Malloc(shape.ty),
            (Layout::Array, true) => Op::NewArray(shape.ty),
            (Layout::Array, false) => Op::MallocArray(shape.ty),
            (Layout::Cells, _) => Op::Alloc(shape.ty),
        };
        if !at_once && shape.layout != Layout::Struct {
            args.push(self.index_constant(shape, object.parts.len()));
        }
        self.assign(name, op, args);
        for &pointer in &object.interior {
            if let Some((op, from, offset)) = self.info[pointer].definition {
                self.assign(pointer, op, [from, offset][..].into());
            }
        }
    }

    fn assign(&mut self, name: Value, op: Op, args: Values) {
        self.needs_phis |= std::mem::replace(&mut self.info[name].assigned, true);
        self.push(op, args, &[name], matches!(op, Op::MallocArray(_)));
    }

    fn patch(
        &mut self,
        name: Value,
        shape: Shape,
        index: usize,
        value: Value,
        object: Option<&Object>,
    ) {
        let mut args = smallvec![name];
        match shape.layout {
            Layout::Struct => {}
            Layout::Array => args.push(self.index_constant(shape, index)),
            Layout::Cells if index == 0 => {}
            Layout::Cells => {
                let offset = self.index_constant(shape, index);
                let wanted = Some((Op::PtrAdd, name, offset));
                let mut interior = object.into_iter().flat_map(|object| &object.interior).copied();
                args[0] = interior
                    .find(|&pointer| self.info[pointer].definition == wanted)
                    .unwrap_or_else(|| self.emit(Op::PtrAdd, &[name, offset], Type::Ptr(shape.ty)));
            }
        }
        args.push(self.view(value, self.storage_of(shape, index).ty));
        self.push(
            shape.accessors(self.cx.module, index).1,
            args,
            &[],
            shape.layout != Layout::Cells,
        );
    }

    /// Brings the count up to date, and remembers what the real object holds.
    fn finish(&mut self, name: Value, object: &Object) {
        let shape = object.shape;
        if object.count == 0 {
            let release = if shape.layout == Layout::Cells { Op::Free } else { Op::DecRef };
            return self.push(release, smallvec![name], &[], false);
        }
        for _ in 1..object.count {
            self.push(Op::IncRef, smallvec![name], &[], false);
        }
        for (index, part) in object.parts.iter().enumerate() {
            let ty = self.storage_of(shape, index).ty;
            let at = self.address_in(name, shape, index);
            match part.value() {
                Some(value) => self.remember(at, value, true),
                None if shape.layout == Layout::Cells => {}
                None => {
                    let zero = self.body.constant(ty, Const::zero(ty));
                    self.remember(at, zero, false);
                }
            }
        }
    }

    pub(super) fn index_constant(&mut self, shape: Shape, index: usize) -> Value {
        let cells = shape.layout == Layout::Cells;
        self.int_constant(
            if cells { Type::I64 } else { self.cx.module.target.index_type },
            index as i64,
        )
    }

    fn address_in(&mut self, name: Value, shape: Shape, index: usize) -> Address {
        let slot = shape.slot(self.cx.module, index);
        let index = (shape.layout != Layout::Struct).then(|| self.index_constant(shape, index));
        Address { slot, object: name.into(), index: index.into() }
    }

    pub(super) fn remember(&mut self, at: Address, value: Value, stored: bool) {
        self.clock += 1;
        self.state.memory.set(Cell { at, value, stored, age: self.clock });
    }
}
