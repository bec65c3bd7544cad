//! Loop headers: guessing a state that holds in every iteration. `back_edge.rs` checks the guess.
//!
//! The guess is that virtual objects keep the shape and the sharing that they enter with, while
//! everything that the loop may assign becomes a parameter. A header never gains objects, so a loop
//! that builds a list allocates each node on the edge back.

use std::collections::VecDeque;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::assumed::{Assumed, Header, claim_for};
use super::engine::Engine;
use super::guesses::{Claim, Place};
use super::input::Writes;
use super::join::MOST_MIRRORED;
use super::objects::{Object, Part, State};
use super::region::{Origin, Purpose};
use super::walk::Walk;
use crate::flow::remarks::Reason;
use crate::ir::{Block, BlockData, Slot, Value, ValueData, Values};

/// One attempt at a header's state.
struct Widening<'w, 'a, E> {
    walk: &'w mut Walk<'a, E>,
    block: Block,
    /// What the loop may write; unknown for a cycle with several entries.
    writes: Option<&'a Writes>,
    header: Header,
    entering: Values,
    /// The header's object for each entering one.
    names: FxHashMap<Value, Value>,
    unfinished: VecDeque<(Value, Place, Object)>,
    /// Entering objects that have to be real.
    refused: Vec<Value>,
    /// How many mirrors have been made.
    mirrored: usize,
}

impl<E: Engine> Walk<'_, E> {
    /// Continues in a new output block for the header `block`, and returns the values of its
    /// parameters.
    pub fn enter_loop(&mut self, block: Block, args: &[Value]) -> Values {
        self.out.purpose = Purpose::Other(Reason::Loop);
        let input = self.input;
        let writes = input.natural_loop(block).map(|of| input.writes(of));
        loop {
            let (args_now, params, objects, invariant, cells) = Default::default();
            let mut widening = Widening {
                header: Header { block, args: args_now, params, objects, invariant, cells },
                walk: self,
                block,
                writes,
                entering: Values::new(),
                names: FxHashMap::default(),
                unfinished: VecDeque::new(),
                refused: Vec::new(),
                mirrored: 0,
            };
            widening.reach_all(args);
            if widening.refused.is_empty() {
                return widening.commit();
            }
            for value in widening.refused {
                self.out.counts.allocated_on_edges += 1;
                self.out.materialize(value);
            }
        }
    }
}

impl<E: Engine> Widening<'_, '_, E> {
    fn may_change(&self, slot: Slot, object: &Object) -> bool {
        let cx = self.walk.out.cx;
        self.writes.is_none_or(|writes| {
            writes.stores(slot) || (object.mirror.is_some() && writes.clobbers(cx, slot))
        })
    }

    /// Keeps the names of the objects that the loop knows by name, or through parts it leaves alone.
    fn keep_invariant_objects(&mut self) {
        let module = self.walk.out.cx.module;
        let roots = self.walk.out.state.roots.clone();
        let mut pending: VecDeque<(Value, Place)> =
            roots.iter().map(|&root| (self.walk.value(root), Place::of(root))).collect();
        while let Some((value, place)) = pending.pop_front() {
            let name = self.walk.out.base(value);
            let Some(object) =
                self.walk.out.object(name).filter(|_| !self.names.contains_key(&name))
            else {
                continue;
            };
            let claim = claim_for(object, place);
            if !self.walk.out.guesses.allows((self.block, claim)) {
                self.refused.push(name);
                continue;
            }
            for (index, part) in object.parts.iter().enumerate() {
                if !self.may_change(object.shape.slot(module, index), object) {
                    pending.extend(part.value().map(|value| (value, place.part(index))));
                }
            }
            let mut object = object.clone();
            if let Some(source) = object.mirror {
                object.mirror =
                    Some(self.walk.out.guesses.add_mirror((self.block, claim), [source]));
                object.entry = self.walk.out.ledger.add_merge([object.entry]);
            }
            // Pointers computed since the dominator of a cycle with several entries are unknown on
            // its other entries, where the object may be allocated without them.
            object
                .interior
                .retain(|&pointer| self.writes.is_some() || self.is_known_on_all_entries(pointer));
            self.names.insert(name, name);
            self.header.invariant.push(name);
            self.unfinished.push_back((name, place, object));
        }
    }

    fn reach_all(&mut self, args: &[Value]) {
        let module = self.walk.out.cx.module;
        self.keep_invariant_objects();
        for (&param, &arg) in self.walk.input.body.blocks[self.block].params.iter().zip(args) {
            let value = self.widen(arg, self.walk.input.body.values[param], Place::of(param));
            self.header.args.push(value);
        }
        while let Some((name, place, mut object)) = self.unfinished.pop_front() {
            let invariant = self.names.get(&name) == Some(&name);
            for index in 0..object.parts.len() {
                if invariant && !self.may_change(object.shape.slot(module, index), &object) {
                    continue;
                }
                let like = self.walk.part_data(object.shape, index);
                if object.parts[index] == Part::Unwritten && self.walk.lacks_default(object.shape) {
                    continue;
                }
                if let Some(value) = self.walk.part_value(&object, index) {
                    object.parts[index] = Part::Holds(self.widen(value, like, place.part(index)));
                }
            }
            self.header.objects.insert(name, Assumed { object: Rc::new(object), place });
        }
    }

    fn is_known_on_all_entries(&self, value: Value) -> bool {
        let home = self.walk.out.info[value].home.expand();
        home.is_some_and(|home| self.walk.out.scopes.dominates(home, self.dominator()))
    }

    /// The output block that dominates the header.
    fn dominator(&self) -> Block {
        let outside =
            self.walk.input.dominators.parent(self.block).filter(|_| self.writes.is_none());
        outside
            .and_then(|block| self.walk.started_in[block].expand())
            .unwrap_or(self.walk.out.block)
    }

    /// What stands in the loop for something that enters as `value` and may change.
    fn widen(&mut self, value: Value, like: ValueData, place: Place) -> Value {
        if !self.walk.out.is_virtual(value) {
            return self.add_param(value, like);
        }
        let (exact, mirrored) =
            ((self.block, Claim::StaysVirtual(place)), (self.block, Claim::OnlyReadInLoop(place)));
        let Some(object) = self.walk.out.object(value) else {
            self.refused.push(value);
            return value;
        };
        let stays = object.mirror.is_none() && self.walk.out.guesses.allows(exact);
        if let Some(&name) = self.names.get(&value).filter(|_| stays) {
            return name;
        }
        if !stays && !self.walk.may_mirror(mirrored, place, object) {
            self.refused.push(value);
            return value;
        }
        let mut object = Object {
            interior: Vec::new(),
            depth: self.walk.input.loops.depth(self.block),
            ..object.clone()
        };
        object.entry = self.walk.out.ledger.add_merge([object.entry]);
        let origin = if stays { Origin::Merge } else { Origin::Unknown };
        let name = self.walk.out.name_object(object.shape.ty, like, origin, Some(object.shape));
        if stays {
            self.names.insert(value, name);
        } else {
            object.mirror = Some(self.walk.out.guesses.add_mirror(mirrored, object.mirror));
            self.mirrored += 1;
        }
        if self.mirrored > MOST_MIRRORED {
            self.refused.push(value);
        } else {
            self.unfinished.push_back((name, place, object));
        }
        name
    }

    fn add_param(&mut self, entering: Value, like: ValueData) -> Value {
        let param = self.walk.out.body.add_value(like.ty, like.name);
        self.header.params.insert(param, self.entering.len());
        self.entering.push(entering);
        param
    }

    fn commit(mut self) -> Values {
        let cx = self.walk.out.cx;
        let mut cells = Vec::new();
        if let Some(writes) = self.writes {
            for mut cell in self.walk.out.state.memory.cells().to_vec() {
                let slot = cell.at.slot;
                if writes.clobbers(cx, slot) {
                    continue;
                }
                if writes.stores(slot) {
                    if !self.walk.out.guesses.allows((self.block, Claim::StaysKnown(slot))) {
                        continue;
                    }
                    let like =
                        ValueData { ty: cx.module.storage(slot).ty, name: None, constant: None };
                    (cell.value, cell.stored) = (self.add_param(cell.value, like), false);
                    self.header.cells.push((cell.at, cell.value));
                }
                cells.push(cell);
            }
        }
        let dominator = self.dominator();
        let Self { walk, block, mut header, entering, .. } = self;
        let mut params: Vec<Value> = header.params.keys().copied().collect();
        params.sort_unstable();
        let data = BlockData { params, ..walk.input.body.blocks[block].blank_copy() };
        header.block = walk.add_block(data, Some(dominator), block);
        walk.jump(header.block, &entering);

        let roots = std::mem::take(&mut walk.out.state.roots);
        walk.out.state = State { roots, memory: cells.into_iter().collect(), ..State::default() };
        for (&name, assumed) in &header.objects {
            walk.out.state.insert(name, assumed.object.clone());
        }
        walk.out.counts.merged_objects += header.objects.len() - header.invariant.len();
        walk.out.block = header.block;
        let args = header.args.clone();
        walk.headers.insert(block, header);
        args
    }
}
