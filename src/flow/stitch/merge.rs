//! Finds one description for the values and objects that the edges into a join bring.
//!
//! Whatever the join can reach is a *tuple*: one value for each edge.
//!
//! - A tuple of real values becomes a parameter, unless they are all the same.
//! - A tuple of virtual objects of one shape becomes one virtual object, whose parts are tuples in
//!   turn.
//! - Any other tuple with a virtual object becomes a mirror if it can, and is a *conflict* if not.
//!
//! Identity is exact only if objects correspond one to one. Say that one edge passes `(x, x)` and
//! the other `(y, z)`. Then the tuples are `[x, y]` and `[x, z]`, and two merged objects would
//! split `x` in two. So the first tuple *claims* `x`, and the second cannot have it.

use std::collections::VecDeque;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::cursor::Source;
use super::engine::Engine;
use super::guesses::{Claim, Route};
use super::object::{Blueprint, Layout, Object, Part};
use super::objects::State;
use super::ranges::Ranges;
use super::references::Origin;
use super::walk::{Arrival, Walk};
use crate::ir::{Block, Type, Value, ValueData, Values};

/// One value per edge.
pub(super) type Tuple = Values;

/// One attempt at a merge.
pub(super) struct Merge<'m, 'w, 'a, E> {
    pub walk: &'m mut Walk<'w, 'a, E>,
    pub source: Source<'a>,
    /// The join, in the input.
    pub block: Block,
    pub edges: &'m mut [Arrival],
    pub params: Vec<(Value, Tuple)>,
    pub state: State,
    /// The tuples that have to be real.
    pub conflicts: Vec<(Tuple, Route)>,
    merged: FxHashMap<Tuple, Value>,
    /// The objects, by edge, that already correspond to a merged object.
    claimed: FxHashSet<(usize, Value)>,
    /// Merged objects whose parts are still to be merged.
    unfinished: VecDeque<(Value, Tuple, Route, Object)>,
    /// How many mirrors have been made.
    mirrored: usize,
}

impl<'m, 'w, 'a, E: Engine> Merge<'m, 'w, 'a, E> {
    pub fn new(
        walk: &'m mut Walk<'w, 'a, E>,
        source: Source<'a>,
        block: Block,
        edges: &'m mut [Arrival],
    ) -> Self {
        let (params, state, conflicts, merged, claimed, unfinished, mirrored) = Default::default();
        Self {
            walk,
            source,
            block,
            edges,
            params,
            state,
            conflicts,
            merged,
            claimed,
            unfinished,
            mirrored,
        }
    }

    /// Merges all that the block can reach. Objects that it knows by name go first, so that they
    /// keep their identity if a parameter competes for them.
    pub fn reach_all(&mut self, roots: &[Value]) -> Values {
        let body = self.walk.input.body;
        for &root in roots {
            let tuple = Tuple::from_elem(self.walk.value(root), self.edges.len());
            self.merge(tuple, body.values[root], Route::of(root), false);
        }
        self.finish_objects();
        let mut args = Values::new();
        for (index, &param) in body.blocks[self.block].params.iter().enumerate() {
            let tuple: Tuple = self.edges.iter().map(|edge| edge.args[index]).collect();
            args.extend(self.merge(tuple, body.values[param], Route::of(param), false));
        }
        self.finish_objects();
        args
    }

    fn object(&self, edge: usize, value: Value) -> Option<&Rc<Object>> {
        self.walk.objects.get_in(&self.edges[edge].state, value)
    }

    pub fn is_virtual(&self, edge: usize, value: Value) -> bool {
        self.object(edge, self.walk.out.base(value)).is_some()
    }

    /// The value that stands for `tuple`. If there is none, that is a conflict unless `optional`.
    pub fn merge(
        &mut self,
        tuple: Tuple,
        like: ValueData,
        route: Route,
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
            // A pointer into a virtual object stays what it is, if that object does.
            return self
                .merge(Tuple::from_elem(base, tuple.len()), like, route, optional)
                .and(Some(tuple[0]));
        } else {
            self.merge_exactly(&tuple, same, like, route)
                .or_else(|| self.mirror(&tuple, same, like, route))
        };
        match merged {
            Some(value) => _ = self.merged.insert(tuple, value),
            None if optional => {}
            None => self.conflicts.push((tuple, route)),
        }
        merged
    }

    fn add_param(&mut self, tuple: &Tuple, like: ValueData) -> Value {
        let param = self.walk.out.add_value(like.ty, like.name);
        if like.ty.referent().is_some() {
            let mut edges = self.edges.iter_mut().zip(tuple);
            if edges.all(|(edge, &value)| self.walk.on_edge(edge, |walk| walk.is_nonnull(value))) {
                self.walk.refs.set_nonnull(param);
            }
        } else if Ranges::covers(like.ty) {
            let edges = self.edges.iter().zip(tuple).map(|(edge, &value)| (edge.block, value));
            self.walk.ranges.define_param(&mut self.walk.out, param, edges);
        }
        self.params.push((param, tuple.clone()));
        param
    }

    /// One virtual object for the objects of `tuple`. It keeps their name if that is the `same`.
    fn merge_exactly(
        &mut self,
        tuple: &Tuple,
        same: bool,
        like: ValueData,
        route: Route,
    ) -> Option<Value> {
        let first: &Object = self.object(0, tuple[0])?;
        for (edge, &value) in tuple.iter().enumerate() {
            let object = self.object(edge, value)?;
            if object.mirror.is_some()
                || !first.is_like(object, self.walk.out.module())
                || self.claimed.contains(&(edge, value))
            {
                return None;
            }
        }
        let mut object = first.clone();
        let has_its_stores =
            |edge: usize| self.object(edge, tuple[0]).is_some_and(|it| it.heap == first.heap);
        if !same || first.heap.is_none() || !(0..tuple.len()).all(has_its_stores) {
            object.forget_stores();
        }
        self.claimed.extend(tuple.iter().copied().enumerate());
        let name = if same {
            let (edges, name) = (&*self.edges, tuple[0]);
            // A pointer into it that only some edges computed is dead from here on.
            object.interior.retain(|pointer| {
                edges.iter().all(|edge| edge.state.objects[&name].interior.contains(pointer))
            });
            name
        } else {
            let entries =
                self.edges.iter().zip(tuple).map(|(edge, value)| edge.state.objects[value].entry);
            object.entry = self.walk.objects.ledger().add_merge(entries);
            object.interior.clear();
            self.walk.name_object(object.shape, like, Origin::Merge)
        };
        self.unfinished.push_back((name, tuple.clone(), route, object));
        Some(name)
    }

    /// A read-only copy of the objects of `tuple`, on the guess that they will only be read.
    fn mirror(
        &mut self,
        tuple: &Tuple,
        same: bool,
        like: ValueData,
        route: Route,
    ) -> Option<Value> {
        let guess = (self.block, Claim::OnlyRead(route));
        let objects =
            tuple.iter().enumerate().filter_map(|(edge, &value)| self.object(edge, value).cloned());
        let objects: SmallVec<[Rc<Object>; 2]> = objects.collect();
        let first: &Object = objects.first()?;
        // A mirror that merely passes through the join rests on its old guess.
        let carried = same
            && objects.len() == tuple.len()
            && objects.iter().all(|other| other.mirror.is_some() && other.mirror == first.mirror);
        self.mirrored += usize::from(!carried);
        if self.mirrored > self.walk.input.cx.budgets.walk.mirrors && !carried {
            return None;
        }
        if !carried && !objects.iter().all(|object| self.walk.may_mirror(guess, route, object)) {
            return None;
        }
        let shape = if same { first.shape } else { self.common_shape(tuple, &objects)? };
        let mut object = Object {
            shape,
            parts: SmallVec::from_elem(Part::Stale, shape.len as usize),
            ..first.clone()
        };
        object.forget_stores();
        if !carried {
            let sources = objects.iter().filter_map(|object| object.mirror);
            object.mirror = Some(self.walk.objects.mirrors().add(guess, sources));
            object.entry =
                self.walk.objects.ledger().add_merge(objects.iter().map(|object| object.entry));
        }
        let name =
            if same { tuple[0] } else { self.walk.name_object(shape, like, Origin::Unknown) };
        self.unfinished.push_back((name, tuple.clone(), route, object));
        Some(name)
    }

    /// The parts that every object of `tuple` has, if the real ones can be read without a trap.
    fn common_shape(&mut self, tuple: &Tuple, objects: &[Rc<Object>]) -> Option<Blueprint> {
        let types = &self.walk.out.module().types;
        let first = objects[0].shape;
        if first.layout == Layout::Array {
            // The length of a real array is unknown.
            let are_alike =
                objects.len() == tuple.len() && objects.iter().all(|it| it.shape == first);
            return if are_alike { Some(first) } else { None };
        }
        let mut common = Type::Ref(first.ty);
        for (edge, &value) in self.edges.iter_mut().zip(tuple) {
            if !self.walk.on_edge(edge, |walk| walk.is_nonnull(value)) {
                return None;
            }
            common = types.join(common, self.walk.out.ty(value))?;
        }
        let ty = common.referent()?;
        Some(Blueprint { layout: Layout::Struct, ty, len: types.fields(ty).len() as u32 })
    }

    /// Merges the parts of the new objects. A real object's parts are loaded on its edge.
    fn finish_objects(&mut self) {
        while let Some((name, tuple, route, mut object)) = self.unfinished.pop_front() {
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
                        None => Some(self.walk.on_edge(edge, |walk| {
                            walk.load_part(self.source, value, object.shape, index)
                        })),
                    },
                );
                let values: Option<Tuple> = values.collect();
                let like = object.shape.part_data(self.walk.out.module(), index);
                let merged = values.and_then(|values| {
                    self.merge(values, like, route.part(index), object.mirror.is_some())
                });
                object.parts[index] = merged.map_or(Part::Stale, Part::Holds);
            }
            self.state.insert(name, Rc::new(object));
        }
    }
}
