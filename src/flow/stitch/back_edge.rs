//! Checks the state on an edge back to a header against what the header assumed.
//!
//! The two states are walked side by side from the header's variables. Where the header has a
//! parameter, the edge supplies its value. Where it has a virtual object, the edge must have one like
//! it, shared in the same way. If not, the guess is refuted. The walk still goes on to its end, so that
//! other loops learn in it too.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};

use super::cursor::Source;
use super::engine::Engine;
use super::guesses::{Claim, Route};
use super::header::{Assumed, Header, claim_for};
use super::object::{Layout, Object};
use super::walk::Walk;
use crate::ir::{Block, Const, Type, Value, Values};

/// What the header has at the end of some route, and what the edge has there.
struct Pair {
    expected: Value,
    actual: Value,
    route: Route,
}

/// The headers that have been entered, by their blocks in the input.
pub(super) type Headers = FxHashMap<Block, Header>;

/// One edge back.
pub(super) struct BackEdge<'e, 'a> {
    pub source: Source<'a>,
    /// The header, in the input.
    pub block: Block,
    pub header: &'e Header,
    /// The headers of other loops.
    pub others: &'e mut Headers,
}

impl<'a, E: Engine> Walk<'_, 'a, E> {
    /// Ends the current output block with `edge`, which passes `args`.
    pub fn close_loop(&mut self, mut edge: BackEdge<'_, 'a>, args: &[Value]) {
        let BackEdge { source, block, header, .. } = edge;
        // Allocating one object may take others along, so the match is then made again.
        let mut supplied = loop {
            let supplied = self.supply(&mut edge, args);
            // What goes into a parameter must be real, and so must an object that the header lacks.
            let roots = self.objects.roots().iter();
            let mut real: Values = roots.filter_map(|&root| self.visited_value(root)).collect();
            real.retain(|root| !header.invariant.contains(&self.out.base(*root)));
            real.extend(supplied.iter().flatten().copied());
            real.retain(|value| self.is_virtual(*value));
            if real.is_empty() {
                break supplied;
            }
            self.counts.allocated_on_edges += real.len();
            real.into_iter().for_each(|value| self.at(source).materialize(value));
        };
        for &(at, param) in &header.cells {
            match self.objects.memory().get(at) {
                Some(cell) => supplied[header.params[&param]] = Some(cell.value),
                None => self.gaps.add(param, (block, Claim::StaysKnown(at.slot))),
            }
        }
        let types = self.out.body().types_of(&self.out.body().blocks[header.block].params);
        let values = supplied
            .iter()
            .zip(types)
            .map(|(value, ty)| value.unwrap_or_else(|| self.out.constant(ty, Const::Undef)));
        let values: Values = values.collect();
        self.at(source).jump(header.block, &values);
    }

    /// Matches the current state against `header`, and returns what its parameters get.
    fn supply(&mut self, edge: &mut BackEdge<'_, 'a>, args: &[Value]) -> Vec<Option<Value>> {
        let (block, header) = (edge.block, edge.header);
        let mut pending = VecDeque::new();
        for &name in &header.invariant {
            pending.push_back(Pair {
                expected: name,
                actual: name,
                route: header.objects[&name].route,
            });
        }
        for (index, &param) in self.input.body.blocks[block].params.iter().enumerate() {
            pending.push_back(Pair {
                expected: header.args[index],
                actual: args[index],
                route: Route::of(param),
            });
        }
        let mut supplied = vec![None; header.params.len()];
        let mut matched = FxHashMap::default();
        let mut claimed = FxHashSet::default();
        while let Some(Pair { expected, actual, route }) = pending.pop_front() {
            if let Some(&index) = header.params.get(&expected) {
                supplied[index] = Some(actual);
            }
            let Some(assumed) = header.objects.get(&expected) else { continue };
            let is_exact = assumed.object.mirror.is_none();
            let holds = match matched.get(&expected) {
                // Two places entered with one object, and must come back with one.
                Some(&earlier) => earlier == actual,
                None if self.fits(&assumed.object, actual)
                    && (!is_exact || claimed.insert(actual)) =>
                {
                    self.pair_parts(edge, assumed, actual, &mut pending)
                }
                None => {
                    self.refute_outside(edge, expected);
                    false
                }
            };
            matched.entry(expected).or_insert(actual);
            if !holds {
                self.guesses.refute((block, claim_for(&assumed.object, route)));
            }
        }
        supplied
    }

    /// Whether `actual` can be what the header describes as `assumed`.
    fn fits(&self, assumed: &Object, actual: Value) -> bool {
        let found = self.objects.get(actual);
        match (assumed.mirror, assumed.shape.layout) {
            (None, _) => found.is_some_and(|found| {
                found.mirror.is_none() && assumed.is_like(found, self.out.module())
            }),
            (Some(_), Layout::Struct) => {
                let ty = self.out.ty(actual);
                self.is_nonnull(actual)
                    && self.out.module().types.is_subtype(ty, Type::Ref(assumed.shape.ty))
            }
            (Some(_), _) => found.is_some_and(|found| found.shape == assumed.shape),
        }
    }

    /// Queues the parts of an object that fits. Returns false if an object among them is unknown.
    fn pair_parts(
        &mut self,
        edge: &BackEdge<'_, 'a>,
        assumed: &Assumed,
        actual: Value,
        pending: &mut VecDeque<Pair>,
    ) -> bool {
        let (Assumed { object, route }, &BackEdge { source, block, header, .. }) = (assumed, edge);
        let found = self.objects.get(actual).cloned();
        if let Some(found) = found.as_ref().filter(|found| found.entry != object.entry) {
            self.objects.ledger().add_source(object.entry, found.entry);
            if let Some((mirror, source)) = object.mirror.zip(found.mirror) {
                self.objects.mirrors().add_source(mirror, source);
            }
        }
        for (index, part) in object.parts.iter().enumerate() {
            let Some(expected) = part.value() else { continue };
            let value = match &found {
                Some(found) => self.part_value(found, index),
                None => Some(self.load_part(source, actual, object.shape, index)),
            };
            match value {
                Some(actual) => {
                    pending.push_back(Pair { expected, actual, route: route.part(index) })
                }
                None if header.params.contains_key(&expected) => {
                    self.gaps.add(expected, (block, claim_for(object, *route)))
                }
                None => return false,
            }
        }
        true
    }

    /// An object from before some loops that escapes in the innermost also does in the others.
    /// Saying so at once saves a walk for each of them.
    fn refute_outside(&mut self, edge: &mut BackEdge<'_, 'a>, name: Value) {
        let block = edge.block;
        let loops = self.input.flow.loops();
        let around = std::iter::successors(loops.innermost(block), |&inner| loops.parent(inner));
        for outer in around.map(|outer| loops.header(outer)).filter(|&outer| outer != block) {
            let header = edge.others.get_mut(&outer);
            let Some(header) = header.filter(|header| header.invariant.contains(&name)) else {
                break;
            };
            header.invariant.retain(|&other| other != name);
            let Assumed { object, route } = &header.objects[&name];
            self.guesses.refute((outer, claim_for(object, *route)));
        }
    }
}
