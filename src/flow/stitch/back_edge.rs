//! Checks the state on an edge back to a header against what the header assumed.

use std::collections::VecDeque;

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::assumed::{Assumed, Header, claim_for};
use super::engine::Engine;
use super::guesses::{Claim, Place};
use super::objects::{Layout, Object};
use super::region::Purpose;
use super::walk::Walk;
use crate::flow::remarks::Reason;
use crate::ir::{Block, Const, Op, Type, Value, Values};

/// What the header has at some place, and what the edge has there.
struct Pair {
    expected: Value,
    actual: Value,
    place: Place,
}

impl<E: Engine> Walk<'_, E> {
    /// Ends the current output block with an edge back to `block`, which `header` describes.
    pub fn close_loop(&mut self, block: Block, header: &Header, args: &[Value]) {
        self.out.purpose = Purpose::Other(Reason::Loop);
        // Allocating one object may take others along, so the match is then made again.
        let mut supplied = loop {
            let supplied = self.supply(block, header, args);
            let mut real = self.values(&self.out.state.roots.clone());
            real.retain(|root| !header.invariant.contains(&self.out.base(*root)));
            real.extend(supplied.iter().flatten().copied());
            real.retain(|value| self.out.is_virtual(*value));
            if real.is_empty() {
                break supplied;
            }
            self.out.counts.allocated_on_edges += real.len();
            real.into_iter().for_each(|value| self.out.materialize(value));
        };
        for &(at, param) in &header.cells {
            match self.out.state.memory.get(at) {
                Some(cell) => supplied[header.params[&param]] = Some(cell.value),
                None => self.gaps.push((param, (block, Claim::StaysKnown(at.slot)))),
            }
        }
        let body = &mut self.out.body;
        let values = supplied.iter().enumerate().map(|(index, value)| {
            let ty = body.ty(body.blocks[header.block].params[index]);
            value.unwrap_or_else(|| body.constant(ty, Const::Undef))
        });
        let values: Values = values.collect();
        self.jump(header.block, &values);
    }

    /// Matches the current state against `header`, and returns what its parameters get.
    fn supply(&mut self, block: Block, header: &Header, args: &[Value]) -> Vec<Option<Value>> {
        let mut pending = VecDeque::new();
        for &name in &header.invariant {
            pending.push_back(Pair {
                expected: name,
                actual: name,
                place: header.objects[&name].place,
            });
        }
        for (index, &param) in self.input.body.blocks[block].params.iter().enumerate() {
            pending.push_back(Pair {
                expected: header.args[index],
                actual: args[index],
                place: Place::of(param),
            });
        }
        let mut supplied = vec![None; header.params.len()];
        let mut matched: FxHashMap<Value, Value> = FxHashMap::default();
        let mut claimed = FxHashSet::default();
        while let Some(Pair { expected, actual, place }) = pending.pop_front() {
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
                    self.pair_parts(block, header, assumed, actual, &mut pending)
                }
                None => {
                    self.refute_outside(block, expected);
                    false
                }
            };
            matched.entry(expected).or_insert(actual);
            if !holds {
                self.out.guesses.refute((block, claim_for(&assumed.object, place)));
            }
        }
        supplied
    }

    fn fits(&self, assumed: &Object, actual: Value) -> bool {
        let found = self.out.object(actual);
        match (assumed.mirror, assumed.shape.layout) {
            (None, _) => {
                found.is_some_and(|found| found.mirror.is_none() && self.are_alike(assumed, found))
            }
            (Some(_), Layout::Struct) => {
                let ty = self.out.body.ty(actual);
                self.out.is_nonnull(actual)
                    && self.out.cx.module.types.is_subtype(ty, Type::Ref(assumed.shape.ty))
            }
            (Some(_), _) => found.is_some_and(|found| found.shape == assumed.shape),
        }
    }

    /// Queues the parts of an object that fits. Returns false if an object among them is unknown.
    fn pair_parts(
        &mut self,
        block: Block,
        header: &Header,
        assumed: &Assumed,
        actual: Value,
        pending: &mut VecDeque<Pair>,
    ) -> bool {
        let Assumed { object, place } = assumed;
        let found = self.out.state.objects.get(&actual).cloned();
        if let Some(found) = found.as_ref().filter(|found| found.entry != object.entry) {
            self.out.ledger.add_source(object.entry, found.entry);
            if let Some((mirror, source)) = object.mirror.zip(found.mirror) {
                self.out.guesses.add_source(mirror, source);
            }
        }
        for (index, part) in object.parts.iter().enumerate() {
            let Some(expected) = part.value() else { continue };
            let value = match &found {
                Some(found) => self.part_value(found, index),
                None => Some(self.load_part(actual, object.shape, index)),
            };
            match value {
                Some(actual) => {
                    pending.push_back(Pair { expected, actual, place: place.part(index) })
                }
                None if header.params.contains_key(&expected) => {
                    self.gaps.push((expected, (block, claim_for(object, *place))))
                }
                None => return false,
            }
        }
        true
    }

    /// An object from before some loops that escapes in the innermost also does in the others.
    /// Saying so at once saves a walk for each of them.
    fn refute_outside(&mut self, block: Block, name: Value) {
        let loops = &self.input.loops;
        let around = std::iter::successors(loops.innermost(block), |&inner| loops.parent(inner));
        for outer in around.map(|outer| loops.header(outer)).filter(|&outer| outer != block) {
            let header = self.headers.get_mut(&outer);
            let Some(header) = header.filter(|header| header.invariant.contains(&name)) else {
                break;
            };
            header.invariant.retain(|&other| other != name);
            let Assumed { object, place } = &header.objects[&name];
            self.out.guesses.refute((outer, claim_for(object, *place)));
        }
    }

    /// Refutes the guesses behind parameters that lack a value and that a load depends on.
    pub fn check_gaps(&mut self) {
        if self.gaps.is_empty() {
            return;
        }
        let body = &self.out.body;
        let mut sources: SecondaryMap<Value, Values> = SecondaryMap::new();
        for edge in body.blocks.values().flat_map(|block| &block.term.edges) {
            for (&param, &arg) in body.blocks[edge.target].params.iter().zip(&edge.args) {
                sources[param].push(arg);
            }
        }
        for inst in body.insts().filter(|inst| matches!(inst.op, Op::CastPointer(_))) {
            sources[inst.results[0]].push(inst.args[0]);
        }
        let mut pending: Vec<Value> =
            body.values.keys().filter(|&value| self.out.info[value].loaded).collect();
        while let Some(value) = pending.pop() {
            for &source in &sources[value] {
                if !std::mem::replace(&mut self.out.info[source].loaded, true) {
                    pending.push(source);
                }
            }
        }
        for &(_, guess) in self.gaps.iter().filter(|(param, _)| self.out.info[*param].loaded) {
            self.out.guesses.refute(guess);
        }
    }
}
