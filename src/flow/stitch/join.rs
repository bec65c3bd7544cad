//! Merges the states of the edges into one block.
//!
//! Whatever the block can reach is a *tuple*: one value per edge. A tuple of real values becomes a
//! parameter. A tuple of virtual objects of one shape becomes one virtual object, provided that
//! none of them is in another such tuple: identity is exact only if they correspond one to one.
//! Any other tuple with a virtual object becomes a mirror if it can, and is allocated on its edges
//! if not. That may spoil other tuples, so the merge starts again until nothing is allocated.

use std::collections::VecDeque;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::duplicate::Conflict;
use super::engine::Engine;
use super::guesses::{Claim, Guess, Place};
use super::objects::{Layout, Object, Part, Shape, State};
use super::region::{Origin, Purpose};
use super::walk::{Arrival, Walk};
use crate::flow::remarks::Reason;
use crate::ir::{Block, BlockData, Const, Type, Value, ValueData, Values};

/// Shared and cyclic objects unfold into ever more mirrors, so a block makes only this many.
pub(super) const MOST_MIRRORED: usize = 64;

/// One value per edge.
pub(super) type Tuple = Values;

/// One attempt at a merge.
pub(super) struct Merge<'w, 'a, E> {
    pub walk: &'w mut Walk<'a, E>,
    pub block: Block,
    pub edges: &'w mut [Arrival],
    merged: FxHashMap<Tuple, Value>,
    pub params: Vec<(Value, Tuple)>,
    /// The objects, by edge, that already correspond to a merged object.
    claimed: FxHashSet<(usize, Value)>,
    /// Merged objects whose parts are still to be merged.
    unfinished: VecDeque<(Value, Tuple, Place, Object)>,
    pub state: State,
    /// The tuples that have to be real.
    conflicts: Vec<(Tuple, Place)>,
    /// How many mirrors have been made.
    mirrored: usize,
}

impl<E: Engine> Walk<'_, E> {
    /// Continues in a new output block that all `edges` lead to, and returns the values of the
    /// parameters of `block`.
    pub fn join(&mut self, block: Block, edges: &mut [Arrival]) -> Values {
        self.out.purpose = Purpose::Other(Reason::Join);
        let mut roots: Vec<Value> =
            edges.iter().flat_map(|edge| &edge.state.roots).copied().collect();
        roots.sort_unstable();
        roots.dedup();
        loop {
            let mut merge = Merge {
                walk: self,
                block,
                edges,
                merged: FxHashMap::default(),
                params: Vec::new(),
                claimed: FxHashSet::default(),
                unfinished: VecDeque::new(),
                state: State::default(),
                conflicts: Vec::new(),
                mirrored: 0,
            };
            let args = merge.reach_all(&roots);
            if merge.conflicts.is_empty() {
                merge.state.roots = roots;
                merge.commit();
                return args;
            }
            merge.resolve_conflicts();
        }
    }

    /// What a part of a virtual object holds, with an unwritten one as its default.
    pub fn part_value(&mut self, object: &Object, index: usize) -> Option<Value> {
        let ty = self.out.storage_of(object.shape, index).ty;
        match object.parts[index] {
            Part::Holds(value) => Some(value),
            Part::Unwritten => Some(self.out.body.constant(ty, Const::zero(ty))),
            Part::Stale => None,
        }
    }

    /// Loads part `index` of the real object `value`, which is not null.
    pub fn load_part(&mut self, value: Value, shape: Shape, index: usize) -> Value {
        let position: Value = self.out.index_constant(shape, index);
        let args: &[Value] =
            if shape.layout == Layout::Struct { &[value] } else { &[value, position] };
        self.load(shape.accessors(self.out.cx.module, index).0, args, None)
    }

    /// A description for a variable that holds part `index` of an object of `shape`.
    pub fn part_data(&self, shape: Shape, index: usize) -> ValueData {
        let types = &self.out.cx.module.types;
        let name = types.fields(shape.ty).get(index).map(|&field| types[field].name);
        ValueData { ty: self.out.storage_of(shape, index).ty, name, constant: None }
    }

    /// Whether unwritten parts have no value that could be stored in their place, as with cells
    /// that hold pointers.
    pub fn lacks_default(&self, shape: Shape) -> bool {
        shape.layout == Layout::Cells
            && Const::zero(self.out.storage_of(shape, 0).ty) == Const::Undef
    }

    /// Whether two virtual objects can be one.
    pub fn are_alike(&self, a: &Object, b: &Object) -> bool {
        let written = |part: &Part| *part != Part::Unwritten;
        (a.shape, a.count) == (b.shape, b.count)
            && (!self.lacks_default(a.shape)
                || a.parts.iter().map(written).eq(b.parts.iter().map(written)))
    }

    /// Whether an object may be mirrored under `guess`.
    pub fn may_mirror(&self, guess: Guess, place: Place, object: &Object) -> bool {
        let may_fault = object.shape.layout == Layout::Cells
            || self.out.cx.module.types[object.shape.ty].counted
            || self.input.may_be_undefined(place.root);
        let is_pinned = || place.is_root() && self.input.is_pinned_after(place.root, guess.0);
        !may_fault && !is_pinned() && self.out.guesses.allows(guess)
    }
}

impl<E: Engine> Merge<'_, '_, E> {
    /// Merges all that the block can reach. Objects that it knows by name go first, so that they
    /// keep their identity if a parameter competes for them.
    fn reach_all(&mut self, roots: &[Value]) -> Values {
        let body = self.walk.input.body;
        for &root in roots {
            let tuple = Tuple::from_elem(self.walk.value(root), self.edges.len());
            self.merge(tuple, body.values[root], Place::of(root), false);
        }
        self.finish_objects();
        let mut args = Values::new();
        for (index, &param) in body.blocks[self.block].params.iter().enumerate() {
            let tuple: Tuple = self.edges.iter().map(|edge| edge.args[index]).collect();
            args.extend(self.merge(tuple, body.values[param], Place::of(param), false));
        }
        self.finish_objects();
        args
    }

    fn object(&self, edge: usize, value: Value) -> Option<&Rc<Object>> {
        self.walk.out.info[value].was_virtual.then(|| self.edges[edge].state.objects.get(&value))?
    }

    fn is_virtual(&self, edge: usize, value: Value) -> bool {
        self.object(edge, self.walk.out.base(value)).is_some()
    }

    /// The value that stands for `tuple`. If there is none, that is a conflict unless `optional`.
    pub fn merge(
        &mut self,
        tuple: Tuple,
        like: ValueData,
        place: Place,
        optional: bool,
    ) -> Option<Value> {
        let same = tuple.iter().all(|&value| value == tuple[0]);
        let real = !tuple.iter().enumerate().any(|(edge, &value)| self.is_virtual(edge, value));
        if same && real {
            return Some(tuple[0]);
        }
        if let Some(&known) = self.merged.get(&tuple) {
            return Some(known);
        }
        let base = self.walk.out.base(tuple[0]);
        let merged = if real {
            Some(self.add_param(&tuple, like))
        } else if same && base != tuple[0] {
            return self
                .merge(Tuple::from_elem(base, tuple.len()), like, place, optional)
                .and(Some(tuple[0]));
        } else {
            self.merge_exactly(&tuple, same, like, place)
                .or_else(|| self.mirror(&tuple, same, like, place))
        };
        match merged {
            Some(value) => drop(self.merged.insert(tuple, value)),
            None if optional => {}
            None => self.conflicts.push((tuple, place)),
        }
        merged
    }

    fn add_param(&mut self, tuple: &Tuple, like: ValueData) -> Value {
        let param = self.walk.out.body.add_value(like.ty, like.name);
        if like.ty.referent().is_some() {
            let mut edges = self.edges.iter_mut().zip(tuple);
            self.walk.out.info[param].nonnull = edges
                .all(|(edge, &value)| self.walk.on_edge(edge, |walk| walk.out.is_nonnull(value)));
        }
        self.params.push((param, tuple.clone()));
        param
    }

    fn merge_exactly(
        &mut self,
        tuple: &Tuple,
        same: bool,
        like: ValueData,
        place: Place,
    ) -> Option<Value> {
        let first: &Object = self.object(0, tuple[0])?;
        for (edge, &value) in tuple.iter().enumerate() {
            let object = self.object(edge, value)?;
            if object.mirror.is_some()
                || !self.walk.are_alike(first, object)
                || self.claimed.contains(&(edge, value))
            {
                return None;
            }
        }
        let mut object: Object = first.clone();
        self.claimed.extend(tuple.iter().copied().enumerate());
        let name = if same {
            let (edges, name) = (&*self.edges, tuple[0]);
            object.interior.retain(|pointer| {
                edges.iter().all(|edge| edge.state.objects[&name].interior.contains(pointer))
            });
            name
        } else {
            let entries =
                self.edges.iter().zip(tuple).map(|(edge, value)| edge.state.objects[value].entry);
            object.entry = self.walk.out.ledger.add_merge(entries);
            object.interior.clear();
            self.walk.out.name_object(object.shape.ty, like, Origin::Merge, Some(object.shape))
        };
        self.unfinished.push_back((name, tuple.clone(), place, object));
        Some(name)
    }

    fn mirror(
        &mut self,
        tuple: &Tuple,
        same: bool,
        like: ValueData,
        place: Place,
    ) -> Option<Value> {
        let guess = (self.block, Claim::OnlyRead(place));
        let objects =
            tuple.iter().enumerate().filter_map(|(edge, &value)| self.object(edge, value).cloned());
        let objects: SmallVec<[Rc<Object>; 2]> = objects.collect();
        let first: &Object = objects.first()?;
        let carried = same
            && objects.len() == tuple.len()
            && objects.iter().all(|other| other.mirror.is_some() && other.mirror == first.mirror);
        self.mirrored += usize::from(!carried);
        if self.mirrored > MOST_MIRRORED && !carried {
            return None;
        }
        if !carried && !objects.iter().all(|object| self.walk.may_mirror(guess, place, object)) {
            return None;
        }
        let shape = if same { first.shape } else { self.common_shape(tuple, &objects)? };
        let mut object = Object {
            shape,
            parts: SmallVec::from_elem(Part::Stale, shape.len as usize),
            ..first.clone()
        };
        if !carried {
            let sources = objects.iter().filter_map(|object| object.mirror);
            object.mirror = Some(self.walk.out.guesses.add_mirror(guess, sources));
            object.entry =
                self.walk.out.ledger.add_merge(objects.iter().map(|object| object.entry));
        }
        let name = if same {
            tuple[0]
        } else {
            self.walk.out.name_object(shape.ty, like, Origin::Unknown, Some(shape))
        };
        self.unfinished.push_back((name, tuple.clone(), place, object));
        Some(name)
    }

    /// The parts that every object of `tuple` has, if the real ones can be read without a trap.
    fn common_shape(&mut self, tuple: &Tuple, objects: &[Rc<Object>]) -> Option<Shape> {
        let types = &self.walk.out.cx.module.types;
        let first = objects[0].shape;
        if first.layout == Layout::Array {
            return (objects.len() == tuple.len()
                && objects.iter().all(|other| other.shape == first))
            .then_some(first);
        }
        let mut common = Type::Ref(first.ty);
        for (edge, &value) in self.edges.iter_mut().zip(tuple) {
            let ty = self.walk.on_edge(edge, |walk| {
                walk.out.is_nonnull(value).then(|| walk.out.body.ty(value))
            })?;
            common = types.join(common, ty)?;
        }
        let ty = common.referent()?;
        Some(Shape { layout: Layout::Struct, ty, len: types.fields(ty).len() as u32 })
    }

    fn finish_objects(&mut self) {
        while let Some((name, tuple, place, mut object)) = self.unfinished.pop_front() {
            let sources: SmallVec<[Option<Rc<Object>>; 2]> = tuple
                .iter()
                .enumerate()
                .map(|(edge, &value)| self.object(edge, value).cloned())
                .collect();
            for index in 0..object.parts.len() {
                if sources.iter().all(|source| {
                    source.as_ref().is_some_and(|source| source.parts[index] == Part::Unwritten)
                }) {
                    object.parts[index] = Part::Unwritten;
                    continue;
                }
                let values = sources.iter().zip(&tuple).zip(&mut *self.edges).map(
                    |((source, &value), edge)| match source {
                        Some(source) => self.walk.part_value(source, index),
                        None => Some(
                            self.walk
                                .on_edge(edge, |walk| walk.load_part(value, object.shape, index)),
                        ),
                    },
                );
                let values: Option<Tuple> = values.collect();
                let like = self.walk.part_data(object.shape, index);
                let merged = values.and_then(|values| {
                    self.merge(values, like, place.part(index), object.mirror.is_some())
                });
                object.parts[index] = merged.map_or(Part::Stale, Part::Holds);
            }
            self.state.insert(name, Rc::new(object));
        }
    }

    fn resolve_conflicts(&mut self) {
        for (tuple, place) in std::mem::take(&mut self.conflicts) {
            let mut virtual_on: Vec<usize> =
                (0..tuple.len()).filter(|&edge| self.is_virtual(edge, tuple[edge])).collect();
            self.walk.out.counts.allocated_on_edges += virtual_on.len();
            for &edge in &virtual_on {
                self.walk.on_edge(&mut self.edges[edge], |walk| walk.out.materialize(tuple[edge]));
            }
            if virtual_on.len() == tuple.len() {
                virtual_on.truncate(1);
            }
            let edges = virtual_on.iter().map(|&edge| self.edges[edge].via).collect();
            self.walk.conflicts.push(Conflict { join: self.block, root: place.root, edges });
        }
    }

    fn commit(mut self) {
        self.anticipate_loads();
        self.state.memory = self.merge_memory();
        let Self { walk, block, edges, params, state, .. } = self;
        for (name, object) in &state.objects {
            let differs = |edge: &Arrival| {
                edge.state.objects.get(name).is_none_or(|old| old.parts != object.parts)
            };
            walk.out.counts.merged_objects += usize::from(edges.iter().any(differs));
            if object.mirror.is_some() {
                walk.out.ledger.spare(object.entry);
            }
        }
        let dominator =
            edges.iter().map(|edge| edge.block).reduce(|a, b| walk.out.scopes.common(a, b));
        let data = BlockData {
            params: params.iter().map(|(param, _)| *param).collect(),
            ..walk.input.body.blocks[block].blank_copy()
        };
        let target = walk.add_block(data, dominator, block);
        for (index, edge) in edges.iter_mut().enumerate() {
            let values: Values = params.iter().map(|(_, tuple)| tuple[index]).collect();
            walk.on_edge(edge, |walk| walk.jump(target, &values));
        }
        (walk.out.block, walk.out.state) = (target, state);
    }
}
