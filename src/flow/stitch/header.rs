//! Loop headers: guessing a state that holds in every iteration, and checking it on the way back.
//!
//! The guess is that virtual objects keep the shape and the sharing that they enter with, while
//! everything that the loop may assign becomes a parameter. A header never gains objects, so a loop
//! that builds a list allocates each node on the edge back.

use std::collections::VecDeque;
use std::rc::Rc;

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::engine::{Address, Engine};
use super::guesses::{Claim, Guess, Place};
use super::input::Writes;
use super::memory::Cell;
use super::objects::{Layout, Object, Part, State};
use super::region::{Origin, Purpose};
use super::walk::Walk;
use crate::flow::remarks::Reason;
use crate::ir::{Block, BlockData, Const, Slot, Value, ValueData, Values};

const MOST_MIRRORED: usize = 64;

/// What a header assumes, and so what every edge back to it must supply.
pub(super) struct Header {
    /// Its output block.
    block: Block,
    /// What the input's parameters stand for.
    args: Values,
    /// Each parameter of the output block, with its position.
    params: FxHashMap<Value, usize>,
    objects: FxHashMap<Value, Assumed>,
    /// The objects that the loop knows by the name they had before it.
    invariant: Vec<Value>,
    /// The cells that are carried in parameters.
    cells: Vec<(Address, Value)>,
}

struct Assumed {
    object: Rc<Object>,
    place: Place,
}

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
        let writes: Option<&Writes> = input.natural_loop(block).map(|of| input.writes(of));
        loop {
            let (args_now, params, objects, invariant, cells) = Default::default();
            let mut widening: Widening<'_, '_, E> = Widening {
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

    /// Ends the current output block with an edge back to `header`.
    pub fn close_loop(&mut self, block: Block, header: &Header, args: &[Value]) {
        self.out.purpose = Purpose::Other(Reason::Loop);
        let mut supplied: Vec<Option<Value>>;
        loop {
            supplied = self.supply(block, header, args);
            let roots: Vec<Value> = self.out.state.roots.clone();
            let mut real: Values = self.values(&roots);
            real.retain(|root| !header.invariant.contains(&self.out.base(*root)));
            real.extend(supplied.iter().flatten().copied());
            real.retain(|value| self.out.is_virtual(*value));
            if real.is_empty() {
                break;
            }
            self.out.counts.allocated_on_edges += real.len();
            real.into_iter().for_each(|value| self.out.materialize(value));
        }
        for &(at, param) in &header.cells {
            supplied[header.params[&param]] = self.out.state.memory.get(at).map(|cell| cell.value);
            if supplied[header.params[&param]].is_none() {
                self.gaps.push((param, (block, Claim::StaysKnown(at.slot))));
            }
        }
        let body = &mut self.out.body;
        let values = supplied.iter().enumerate().map(|(index, value)| {
            value.unwrap_or_else(|| {
                body.constant(body.ty(body.blocks[header.block].params[index]), Const::Undef)
            })
        });
        let values: Values = values.collect();
        self.jump(header.block, &values);
    }

    /// Matches the current state against `header`, and returns what its parameters get.
    fn supply(&mut self, block: Block, header: &Header, args: &[Value]) -> Vec<Option<Value>> {
        let mut supplied: Vec<Option<Value>> = vec![None; header.params.len()];
        let mut pending: VecDeque<(Value, Value)> =
            header.invariant.iter().map(|&name| (name, name)).collect();
        pending.extend(header.args.iter().copied().zip(args.iter().copied()));
        let places =
            self.input.body.blocks[block].params.iter().map(|&param| Some(Place::of(param)));
        let mut places: VecDeque<Option<Place>> =
            header.invariant.iter().map(|_| None).chain(places).collect();
        let mut matched: FxHashMap<Value, Value> = FxHashMap::default();
        let mut claimed: FxHashSet<Value> = FxHashSet::default();
        while let Some(((expected, actual), via)) = pending.pop_front().zip(places.pop_front()) {
            if let Some(&index) = header.params.get(&expected) {
                supplied[index] = Some(actual);
            }
            let Some(Assumed { object: assumed, place }) = header.objects.get(&expected) else {
                continue;
            };
            if let Some(&earlier) = matched.get(&expected) {
                if earlier != actual {
                    // Two places entered with one object. Only this second one is at fault.
                    self.refute_at(block, via.unwrap_or(*place), assumed);
                }
                continue;
            }
            matched.insert(expected, actual);
            let found: Option<Rc<Object>> = self.out.state.objects.get(&actual).cloned();
            let fits: bool = match (&found, assumed.mirror) {
                (Some(found), None) => {
                    found.mirror.is_none()
                        && self.are_alike(assumed, found)
                        && claimed.insert(actual)
                }
                (Some(found), Some(_)) if assumed.shape.layout == Layout::Array => {
                    found.shape == assumed.shape
                }
                (None, None) => false,
                (_, Some(_)) => {
                    assumed.shape.layout == Layout::Struct
                        && self.out.is_nonnull(actual)
                        && self.out.cx.module.types.is_subtype(
                            self.out.body.ty(actual),
                            crate::ir::Type::Ref(assumed.shape.ty),
                        )
                }
            };
            if !fits {
                self.refute_at(block, *place, assumed);
                if expected == actual {
                    self.refute_outside(block, expected);
                }
                continue;
            }
            if let Some(found) = found.as_ref().filter(|found| found.entry != assumed.entry) {
                self.out.ledger.add_source(assumed.entry, found.entry);
                if let Some((mirror, source)) = assumed.mirror.zip(found.mirror) {
                    self.out.guesses.add_source(mirror, source);
                }
            }
            for (index, part) in assumed.parts.iter().enumerate() {
                let Some(expected) = part.value() else { continue };
                let value: Option<Value> = match &found {
                    Some(found) => self.part_value(found, index),
                    None => Some(self.load_part(actual, assumed.shape, index)),
                };
                match value {
                    Some(value) => {
                        pending.push_back((expected, value));
                        places.push_back(Some(place.part(index)));
                    }
                    None if header.params.contains_key(&expected) => {
                        self.gaps.push((expected, (block, Claim::OnlyReadInLoop(*place))))
                    }
                    None => self.refute_at(block, *place, assumed),
                }
            }
        }
        supplied
    }

    fn refute_at(&mut self, block: Block, place: Place, assumed: &Object) {
        let claim: Claim = if assumed.mirror.is_some() {
            Claim::OnlyReadInLoop(place)
        } else {
            Claim::StaysVirtual(place)
        };
        self.out.guesses.refute((block, claim));
    }

    /// An object that escapes in a loop also does in the loops around it. Saying so at once saves a
    /// walk for each of them.
    fn refute_outside(&mut self, block: Block, name: Value) {
        let loops = &self.input.loops;
        let outer = std::iter::successors(loops.innermost(block), |&inner| loops.parent(inner));
        for header in outer.map(|outer| loops.header(outer)).filter(|&header| header != block) {
            let Some(assumed) =
                self.headers.get_mut(&header).filter(|header| header.invariant.contains(&name))
            else {
                break;
            };
            assumed.invariant.retain(|&other| other != name);
            self.out.guesses.refute((header, Claim::StaysVirtual(assumed.objects[&name].place)));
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
        for inst in body.insts().filter(|inst| matches!(inst.op, crate::ir::Op::CastPointer(_))) {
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

impl<E: Engine> Widening<'_, '_, E> {
    fn may_change(&self, slot: Slot, object: &Object) -> bool {
        let cx = self.walk.out.cx;
        self.writes.is_none_or(|writes| {
            writes.stores(slot) || (object.mirror.is_some() && writes.clobbers(cx, slot))
        })
    }

    fn reach_all(&mut self, args: &[Value]) {
        let (body, module) = (self.walk.input.body, self.walk.out.cx.module);
        let roots: Vec<Value> = self.walk.out.state.roots.clone();
        let mut pending: VecDeque<(Value, Place)> =
            roots.iter().map(|&root| (self.walk.value(root), Place::of(root))).collect();
        while let Some((value, place)) = pending.pop_front() {
            let name: Value = self.walk.out.base(value);
            let Some(object) =
                self.walk.out.object(name).filter(|_| !self.names.contains_key(&name))
            else {
                continue;
            };
            let claim: Claim = if object.mirror.is_some() {
                Claim::OnlyReadInLoop(place)
            } else {
                Claim::StaysVirtual(place)
            };
            if !self.walk.out.guesses.allows((self.block, claim)) {
                self.refused.push(name);
                continue;
            }
            for (index, part) in object.parts.iter().enumerate() {
                if !self.may_change(object.shape.slot(module, index), object) {
                    pending.extend(part.value().map(|value| (value, place.part(index))));
                }
            }
            let mut object: Object = object.clone();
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
        for (&param, &arg) in body.blocks[self.block].params.iter().zip(args) {
            let value: Value = self.widen(arg, body.values[param], Place::of(param));
            self.header.args.push(value);
        }
        while let Some((name, place, mut object)) = self.unfinished.pop_front() {
            let invariant: bool = self.names.get(&name) == Some(&name);
            for index in 0..object.parts.len() {
                if invariant && !self.may_change(object.shape.slot(module, index), &object) {
                    continue;
                }
                let like: ValueData = self.walk.part_data(object.shape, index);
                if object.parts[index] == Part::Unwritten && Const::zero(like.ty) == Const::Undef {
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
        let home: Option<Block> = self.walk.out.info[value].home.expand();
        home.is_some_and(|home| self.walk.out.scopes.dominates(home, self.dominator()))
    }

    /// The output block that dominates the header.
    fn dominator(&self) -> Block {
        let outside: Option<Block> =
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
        let (exact, mirrored): (Guess, Guess) =
            ((self.block, Claim::StaysVirtual(place)), (self.block, Claim::OnlyReadInLoop(place)));
        let Some(object) = self.walk.out.object(value) else {
            self.refused.push(value);
            return value;
        };
        let stays: bool = object.mirror.is_none() && self.walk.out.guesses.allows(exact);
        if let Some(&name) = self.names.get(&value).filter(|_| stays) {
            return name;
        }
        if !stays && !self.walk.may_mirror(mirrored, place, object) {
            self.refused.push(value);
            return value;
        }
        let mut object: Object = Object {
            interior: Vec::new(),
            depth: self.walk.input.loops.depth(self.block),
            ..object.clone()
        };
        object.entry = self.walk.out.ledger.add_merge([object.entry]);
        let origin: Origin = if stays { Origin::Merge } else { Origin::Unknown };
        let name: Value =
            self.walk.out.name_object(object.shape.ty, like, origin, Some(object.shape));
        if stays {
            self.names.insert(value, name);
        } else {
            object.mirror = Some(self.walk.out.guesses.add_mirror(mirrored, object.mirror));
            self.mirrored += 1;
        }
        // A cycle that is mirrored would unroll for ever.
        if self.mirrored > MOST_MIRRORED {
            self.refused.push(value);
        } else {
            self.unfinished.push_back((name, place, object));
        }
        name
    }

    fn add_param(&mut self, entering: Value, like: ValueData) -> Value {
        let param: Value = self.walk.out.body.add_value(like.ty, like.name);
        self.header.params.insert(param, self.entering.len());
        self.entering.push(entering);
        param
    }

    fn commit(mut self) -> Values {
        let cx = self.walk.out.cx;
        let mut cells: Vec<Cell> = Vec::new();
        if let Some(writes) = self.writes {
            for mut cell in self.walk.out.state.memory.cells().to_vec() {
                let slot: Slot = cell.at.slot;
                if writes.clobbers(cx, slot) {
                    continue;
                }
                if writes.stores(slot) {
                    if !self.walk.out.guesses.allows((self.block, Claim::StaysKnown(slot))) {
                        continue;
                    }
                    let like: ValueData =
                        ValueData { ty: cx.module.storage(slot).ty, name: None, constant: None };
                    (cell.value, cell.stored) = (self.add_param(cell.value, like), false);
                    self.header.cells.push((cell.at, cell.value));
                }
                cells.push(cell);
            }
        }
        let dominator: Block = self.dominator();
        let Self { walk, block, mut header, entering, .. } = self;
        let mut params: Vec<Value> = header.params.keys().copied().collect();
        params.sort_unstable();
        let data: BlockData = BlockData { params, ..walk.input.body.blocks[block].blank_copy() };
        header.block = walk.add_block(data, Some(dominator), block);
        walk.jump(header.block, &entering);

        let roots: Vec<Value> = std::mem::take(&mut walk.out.state.roots);
        walk.out.state = State { roots, memory: cells.into_iter().collect(), ..State::default() };
        for (&name, assumed) in &header.objects {
            walk.out.state.insert(name, assumed.object.clone());
        }
        walk.out.counts.merged_objects += header.objects.len() - header.invariant.len();
        walk.out.block = header.block;
        let args: Values = header.args.clone();
        walk.headers.insert(block, header);
        args
    }
}
