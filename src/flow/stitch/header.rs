//! Loop headers: guessing a state that holds in every iteration. `back_edge.rs` checks the guess.
//!
//! The guess is that virtual objects keep the shape and the sharing that they enter with, while
//! everything that the loop may assign becomes a parameter. For a sum that is boxed anew in each
//! iteration, the header has a virtual box whose field is a parameter:
//!
//! ```text
//! test(sum: ref Box):       test(value: i64):
//!   ..                        ..
//!   next = new Box(total)
//!   jump test(next)           jump test(total)
//! ```
//!
//! A header never gains objects, so a loop that builds a list allocates each node on the edge back.

use std::collections::VecDeque;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::cursor::Source;
use super::engine::Engine;
use super::guesses::{Claim, Route};
use super::input::Writes;
use super::object::{Object, Part};
use super::objects::State;
use super::references::Origin;
use super::versions::Address;
use super::walk::Walk;
use crate::flow::remarks::Reason;
use crate::ir::{Block, BlockData, Effects, Pos, Slot, Value, ValueData, Values};

/// What a header assumes, and so what every edge back to it must supply.
pub(super) struct Header {
    /// Its output block.
    pub block: Block,
    /// What the input's parameters stand for.
    pub args: Values,
    /// Each parameter of the output block, with its position.
    pub params: FxHashMap<Value, usize>,
    pub objects: FxHashMap<Value, Assumed>,
    /// The objects that the loop knows by the name they had before it.
    pub invariant: Vec<Value>,
    /// The cells that are carried in parameters.
    pub cells: Vec<(Address, Value)>,
}

pub(super) struct Assumed {
    pub object: Rc<Object>,
    pub route: Route,
}

/// The claim that keeps `object`, at `route` in a header, as it is.
pub(super) fn claim_for(object: &Object, route: Route) -> Claim {
    if object.mirror.is_some() { Claim::OnlyReadInLoop(route) } else { Claim::StaysVirtual(route) }
}

/// One attempt at a header's state.
struct Widening<'m, 'w, 'a, E> {
    walk: &'m mut Walk<'w, 'a, E>,
    block: Block,
    /// The output block that dominates the header.
    dominator: Block,
    /// What the loop may write; unknown for a cycle with several entries.
    writes: Option<&'a Writes>,
    header: Header,
    /// What the parameters of the output block get on the way in.
    entering: Values,
    /// The header's object for each entering one.
    names: FxHashMap<Value, Value>,
    unfinished: VecDeque<(Value, Route, Object)>,
    /// Entering objects that have to be real.
    refused: Vec<Value>,
    /// How many mirrors have been made.
    mirrored: usize,
}

impl<E: Engine> Walk<'_, '_, E> {
    /// Continues in a new output block for the header `block`, which is entered with `args`.
    /// `above` is the output block in which its immediate dominator started.
    pub fn enter_loop(
        &mut self,
        block: Block,
        pos: Pos,
        args: &[Value],
        above: Option<Block>,
    ) -> Header {
        let (input, source) = (self.input, Source::for_edge(Reason::Loop, pos));
        let writes = input.natural_loop(block).map(|of| input.writes(of));
        // A cycle with several entries can also be reached without passing the current block.
        let dominator = if writes.is_some() { None } else { above }.unwrap_or(self.out.block());
        loop {
            let (args_now, params, objects, invariant, cells) = Default::default();
            let header = Header { block, args: args_now, params, objects, invariant, cells };
            let (entering, names, unfinished, refused, mirrored) = Default::default();
            let mut widening = Widening {
                walk: self,
                block,
                dominator,
                writes,
                header,
                entering,
                names,
                unfinished,
                refused,
                mirrored,
            };
            widening.reach_all(args);
            if widening.refused.is_empty() {
                let header = widening.commit(source);
                self.bound_counters(block, args, &header.args);
                return header;
            }
            // That takes other objects along, so the attempt starts again.
            for value in widening.refused {
                self.counts.allocated_on_edges += 1;
                self.at(source).materialize(value);
            }
        }
    }
}

impl<'a, E: Engine> Widening<'_, '_, 'a, E> {
    /// Whether the loop may change `slot` of `object`. No call can reach one that is really virtual.
    fn may_change(&self, slot: Slot, object: &Object) -> bool {
        let cx = self.walk.input.cx;
        self.writes.is_none_or(|writes| {
            writes.stores(slot) || (object.mirror.is_some() && writes.clobbers(cx, slot))
        })
    }

    /// Keeps the names of the objects that the loop knows by name, or through parts it leaves alone.
    fn keep_invariant_objects(&mut self) {
        let module = self.walk.out.module();
        let roots = self.walk.objects.roots().to_vec();
        let mut pending: VecDeque<(Value, Route)> =
            roots.iter().map(|&root| (self.walk.value(root), Route::of(root))).collect();
        while let Some((value, route)) = pending.pop_front() {
            let name = self.walk.out.base(value);
            let Some(object) = self.walk.objects.get(name) else { continue };
            if self.names.contains_key(&name) {
                continue;
            }
            let claim = claim_for(object, route);
            if !self.walk.guesses.allows((self.block, claim)) {
                self.refused.push(name);
                continue;
            }
            for (index, part) in object.parts.iter().enumerate() {
                if !self.may_change(object.shape.slot(module, index), object) {
                    pending.extend(part.value().map(|value| (value, route.part(index))));
                }
            }
            let mut object = Object::clone(object);
            if let Some(source) = object.mirror {
                object.mirror =
                    Some(self.walk.objects.mirrors().add((self.block, claim), [source]));
                object.entry = self.walk.objects.ledger().add_merge([object.entry]);
            }
            // Pointers computed since the dominator of a cycle with several entries are unknown on
            // its other entries, where the object may be allocated without them.
            object
                .interior
                .retain(|&pointer| self.writes.is_some() || self.is_known_on_all_entries(pointer));
            self.names.insert(name, name);
            self.header.invariant.push(name);
            self.unfinished.push_back((name, route, object));
        }
    }

    /// Describes all that the header can reach.
    fn reach_all(&mut self, args: &[Value]) {
        let module = self.walk.out.module();
        self.keep_invariant_objects();
        for (&param, &arg) in self.walk.input.body.blocks[self.block].params.iter().zip(args) {
            let value = self.widen(arg, self.walk.input.body.values[param], Route::of(param));
            self.header.args.push(value);
        }
        while let Some((name, route, mut object)) = self.unfinished.pop_front() {
            let invariant = self.names.get(&name) == Some(&name);
            object.forget_stores();
            for index in 0..object.parts.len() {
                if invariant && !self.may_change(object.shape.slot(module, index), &object) {
                    continue;
                }
                let like = object.shape.part_data(self.walk.out.module(), index);
                if object.parts[index] == Part::Unwritten && object.shape.lacks_default(module) {
                    continue;
                }
                if let Some(value) = self.walk.part_value(&object, index) {
                    object.parts[index] = Part::Holds(self.widen(value, like, route.part(index)));
                }
            }
            self.header.objects.insert(name, Assumed { object: Rc::new(object), route });
        }
    }

    fn is_known_on_all_entries(&self, value: Value) -> bool {
        let home = self.walk.out.home(value);
        home.is_some_and(|home| self.walk.out.dominates(home, self.dominator))
    }

    /// What stands in the loop for something that enters as `value` and may change.
    fn widen(&mut self, value: Value, like: ValueData, route: Route) -> Value {
        if !self.walk.is_virtual(value) {
            return self.add_param(value, like);
        }
        let (exact, mirrored) =
            ((self.block, Claim::StaysVirtual(route)), (self.block, Claim::OnlyReadInLoop(route)));
        let Some(object) = self.walk.objects.get(value) else {
            self.refused.push(value);
            return value;
        };
        // The first guess is that it stays virtual, and the second that a mirror will do.
        let stays = object.mirror.is_none() && self.walk.guesses.allows(exact);
        if let Some(&name) = self.names.get(&value)
            && stays
        {
            return name;
        }
        if !stays && !self.walk.may_mirror(mirrored, route, object) {
            self.refused.push(value);
            return value;
        }
        let mut object = Object {
            interior: Vec::new(),
            depth: self.walk.input.flow.loops().depth(self.block),
            ..Object::clone(object)
        };
        object.entry = self.walk.objects.ledger().add_merge([object.entry]);
        let origin = if stays { Origin::Merge } else { Origin::Unknown };
        let name = self.walk.name_object(object.shape, like, origin);
        if stays {
            self.names.insert(value, name);
        } else {
            object.mirror = Some(self.walk.objects.mirrors().add(mirrored, object.mirror));
            self.mirrored += 1;
        }
        if self.mirrored > self.walk.input.cx.budgets.walk.mirrors {
            self.refused.push(value);
        } else {
            self.unfinished.push_back((name, route, object));
        }
        name
    }

    fn add_param(&mut self, entering: Value, like: ValueData) -> Value {
        let param = self.walk.out.add_value(like.ty, like.name);
        self.header.params.insert(param, self.entering.len());
        self.entering.push(entering);
        param
    }

    /// Makes the block, with the known cells that the loop leaves alone or is guessed to keep known.
    fn commit(mut self, source: Source<'a>) -> Header {
        let cx = self.walk.input.cx;
        let mut cells = Vec::new();
        if let Some(writes) = self.writes {
            for mut cell in self.walk.objects.memory().cells().to_vec() {
                let slot = cell.at.slot;
                if writes.clobbers(cx, slot) {
                    continue;
                }
                if writes.stores(slot) {
                    if !self.walk.guesses.allows((self.block, Claim::StaysKnown(slot))) {
                        continue;
                    }
                    let like =
                        ValueData { ty: cx.module.storage(slot).ty, name: None, constant: None };
                    (cell.value, cell.store) = (self.add_param(cell.value, like), None.into());
                    self.header.cells.push((cell.at, cell.value));
                }
                cells.push(cell);
            }
        }

        let Self { walk, block, dominator, writes, mut header, entering, .. } = self;
        let mut params: Vec<Value> = header.params.keys().copied().collect();
        params.sort_unstable();
        let data = BlockData { params, ..walk.input.body.blocks[block].blank_copy() };
        header.block = walk.out.add_block(data, Some(dominator), block);
        walk.at(source).jump(header.block, &entering);

        let is_left_alone =
            |slot: Slot, _| writes.is_some_and(|it| !it.stores(slot) && !it.clobbers(cx, slot));
        let clock = walk.objects.memory().clock.after(writes.map_or(Effects::ALL, |it| it.effects));
        let memory = walk.objects.memory().with(cells, clock, is_left_alone);
        let mut state = State::new(walk.objects.roots().to_vec(), memory);
        for (&name, assumed) in &header.objects {
            state.insert(name, assumed.object.clone());
        }
        walk.objects.set_state(state);
        walk.counts.merged_objects += header.objects.len() - header.invariant.len();
        walk.out.move_to(header.block);
        header
    }
}
