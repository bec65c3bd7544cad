//! Allocates a virtual object at the point where it is needed, with all that it reaches.
//!
//! Objects are built after those they point at, each with one `new` if it can be. In a cycle some
//! object has to come first, and it is *patched* by a store once the others exist:
//!
//! ```text
//! a.next = b      b = new Node(null)
//! b.next = a      a = new Node(b)
//! escape a        setfield b, Node.next, a
//! ```
//!
//! An immutable or non-null part may not allow that. The walk never lets a cycle form without a
//! part that does.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::object::{Blueprint, Layout, Object};
use super::objects::Objects;
use super::output::Output;
use super::references::References;
use crate::flow::{Cause, Reason};
use crate::ir::{Op, Pos, Symbol, Type, Value, Values};

/// A store that is left for when every object exists: the object, its shape, the part, the value.
type Patch = (Value, Blueprint, usize, Value);

/// What is needed to make objects real at one place.
pub(super) struct Materializer<'w, 'a> {
    pub out: &'w mut Output<'a>,
    pub refs: &'w mut References,
    pub objects: &'w mut Objects<'a>,
    /// The position of the operation that needs them, and the name of its result.
    pub pos: Pos,
    pub name: Option<Symbol>,
}

impl Materializer<'_, '_> {
    /// Makes the virtual object `root` real. The ledger gets `reason` as the cause.
    pub fn run(&mut self, root: Value, reason: Reason) {
        let (order, mut unbuilt) = self.detach(root);
        let objects: SmallVec<[Rc<Object>; 2]> =
            order.iter().map(|name| unbuilt[name].clone()).collect();
        let mut patches = Vec::new();
        for &name in &order {
            // Within a cycle, an object waits for those that it cannot be patched to point at.
            let mut pending: Values = smallvec![name];
            while let Some(&next) = pending.last() {
                let first =
                    unbuilt.get(&next).and_then(|object| self.prerequisite(object, &unbuilt));
                if let Some(first) = first
                    && !pending.contains(&first)
                {
                    pending.push(first);
                    continue;
                }
                pending.pop();
                if let Some(object) = unbuilt.get(&next).cloned() {
                    self.objects.ledger().force(object.entry, Cause { pos: self.pos, reason });
                    self.objects.ledger().add_copy(object.entry);
                    self.build(next, &object, &unbuilt, &mut patches);
                    unbuilt.remove(&next);
                }
            }
        }
        for (name, shape, index, value) in patches {
            let object = order.iter().position(|&it| it == name).map(|at| &*objects[at]);
            self.patch(name, shape, index, value, object);
        }
        for (&name, object) in order.iter().zip(&objects) {
            self.finish(name, object);
        }
    }

    /// Takes what `root` reaches out of the state, and lists it with the pointed-at objects first.
    fn detach(&mut self, root: Value) -> (Vec<Value>, FxHashMap<Value, Rc<Object>>) {
        let mut order = Vec::new();
        let mut detached = FxHashMap::default();
        let mut pending = vec![(root, false)];
        while let Some((name, entered)) = pending.pop() {
            if entered {
                order.push(name);
            } else if let Some(object) = self.objects.remove(name) {
                // A mirror cannot be allocated, so this walk will be thrown away.
                if let Some(mirror) = object.mirror {
                    self.objects.mirrors().refute(mirror);
                    continue;
                }
                pending.push((name, true));
                pending.extend(object.values().rev().map(|value| (self.out.base(value), false)));
                detached.insert(name, object);
            }
        }
        (order, detached)
    }

    /// An object that must be built before `object` can be.
    fn prerequisite(
        &self,
        object: &Object,
        unbuilt: &FxHashMap<Value, Rc<Object>>,
    ) -> Option<Value> {
        let is_needed = |&(index, target): &(usize, Value)| {
            unbuilt.contains_key(&target) && !object.shape.is_patchable(self.out.module(), index)
        };
        let mut targets = object
            .parts
            .iter()
            .enumerate()
            .filter_map(|(index, part)| Some((index, self.out.base(part.value()?))));
        targets.find(is_needed).map(|(_, target)| target)
    }

    fn build(
        &mut self,
        name: Value,
        object: &Object,
        unbuilt: &FxHashMap<Value, Rc<Object>>,
        patches: &mut Vec<Patch>,
    ) {
        let (shape, pos) = (object.shape, self.objects.ledger().pos(object.entry));
        // `new` takes every part. A mostly empty array is cheaper zero-filled, with a few stores.
        let written = object.values().count();
        let at_once = match shape.layout {
            Layout::Cells => false,
            Layout::Struct if written > 0 => true,
            Layout::Array if written * 2 > object.parts.len() => true,
            Layout::Array => !shape.is_patchable(self.out.module(), 0),
            Layout::Struct => {
                (0..object.parts.len()).any(|index| !shape.is_patchable(self.out.module(), index))
            }
        };
        let mut args = Values::new();
        for (index, part) in object.parts.iter().enumerate() {
            let mut value = part.value();
            if let Some(late) =
                value.take_if(|it| !at_once || unbuilt.contains_key(&self.out.base(*it)))
            {
                patches.push((name, shape, index, late));
            }
            if at_once {
                let ty = shape.storage(self.out.module(), index).ty;
                let value = value.unwrap_or_else(|| self.out.zero(ty));
                args.push(self.refs.view(self.out, value, ty, pos));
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
            args.push(self.out.index_constant(shape, object.parts.len()));
        }
        self.out.assign(name, op, args, pos);
        // Pointers into it have only been described so far.
        for &pointer in &object.interior {
            if let Some((op, from, offset)) = self.out.definition(pointer) {
                self.out.assign(pointer, op, [from, offset][..].into(), pos);
            }
        }
    }

    fn patch(
        &mut self,
        name: Value,
        shape: Blueprint,
        index: usize,
        value: Value,
        object: Option<&Object>,
    ) {
        let mut args = smallvec![name];
        match shape.layout {
            Layout::Struct => {}
            Layout::Array => args.push(self.out.index_constant(shape, index)),
            Layout::Cells if index == 0 => {}
            Layout::Cells => {
                let offset = self.out.index_constant(shape, index);
                let wanted = Some((Op::PtrAdd, name, offset));
                let mut interior = object.into_iter().flat_map(|object| &object.interior).copied();
                args[0] = interior
                    .find(|&pointer| self.out.definition(pointer) == wanted)
                    .unwrap_or_else(|| {
                        let pointer = self.out.add_result(
                            Op::PtrAdd,
                            &[name, offset],
                            Type::Ptr(shape.ty),
                            self.name,
                        );
                        self.out.push(
                            Op::PtrAdd,
                            smallvec![name, offset],
                            &[pointer],
                            false,
                            self.pos,
                        );
                        pointer
                    });
            }
        }
        let module = self.out.module();
        args.push(self.refs.view(self.out, value, shape.storage(module, index).ty, self.pos));
        let store = shape.accessors(module, index).1;
        self.out.push(store, args, &[], shape.layout != Layout::Cells, self.pos);
    }

    /// Brings the count up to date, and remembers what the real object holds.
    fn finish(&mut self, name: Value, object: &Object) {
        let shape = object.shape;
        if object.count == 0 {
            let release = if shape.layout == Layout::Cells { Op::Free } else { Op::DecRef };
            return self.out.push(release, smallvec![name], &[], false, self.pos);
        }
        for _ in 1..object.count {
            self.out.push(Op::IncRef, smallvec![name], &[], false, self.pos);
        }
        for (index, part) in object.parts.iter().enumerate() {
            let ty = shape.storage(self.out.module(), index).ty;
            let at = self.out.address_in(name, shape, index);
            match part.value() {
                Some(value) => self.objects.remember(at, value, None),
                None if shape.layout == Layout::Cells => {}
                None => {
                    let zero = self.out.zero(ty);
                    self.objects.remember(at, zero, None);
                }
            }
        }
    }
}
