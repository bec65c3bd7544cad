//! Where values go into their slots and come back out.
//!
//! A value is stored at most once each time it is computed, as late as possible. It is reloaded at
//! most once per resumption, and only on the way to a use. Afterwards no variable but the frame is
//! live across a suspension, and the owning slots hold what is held there and otherwise null.
//!
//! A homed value is simply stored by the block that defines it, and reloaded by each that uses it.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;
use fixedbitset::FixedBitSet;
use rustc_hash::FxHashSet;

use super::edit::Code;
use super::frame::FrameType;
use super::slots::Slots;
use super::suspensions::{Suspensions, holds, suspends};
use crate::analysis::Incoming;
use crate::analysis::definitions::Definitions;
use crate::ir::{Block, Body, Const, Exit, Op, Type, Types, Value, reached_from};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Start(Block),
    /// Before the terminator.
    End(Block),
    Edge(Incoming),
}

/// At one place, a slot is read before it is written.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Move {
    Reload(Value),
    Clear(usize),
    Store(Value),
}

type Plan = BTreeMap<Place, Vec<Move>>;
type Blocks = FxHashSet<Block>;

/// Adds the stores and reloads to `body`, and gives the variable, not yet assigned, for the object
/// that has the slots.
pub(super) fn insert(
    body: &mut Body,
    types: &Types,
    suspensions: &Suspensions,
    slots: &Slots,
    frame: &FrameType,
) -> Value {
    let definitions = Definitions::compute(body);
    let mut users: SecondaryMap<Value, Vec<Block>> = SecondaryMap::new();
    for &block in suspensions.cfg.order() {
        // What is held stays in its slot.
        let held = if suspends(body, block) { holds(body, block).len() } else { 0 };
        let used: Vec<Value> = body.blocks[block].uses().collect();
        for &value in &used[..used.len() - held] {
            let has_slot = !suspensions.crossed_by[value].is_empty()
                || suspensions.homed.binary_search(&value).is_ok();
            if has_slot && users[value].last() != Some(&block) {
                users[value].push(block);
            }
        }
    }
    let mut plan = Plan::new();
    for &value in &suspensions.values {
        let home = definitions.block(value).unwrap_or(body.entry());
        Range { body, suspensions, value, home }.plan(&users[value], &mut plan);
    }
    for &value in &suspensions.homed {
        let home = definitions.block(value).unwrap_or(body.entry());
        plan.entry(Place::End(home)).or_default().push(Move::Store(value));
        for &user in users[value].iter().filter(|&&user| user != home) {
            plan.entry(Place::Start(user)).or_default().push(Move::Reload(value));
        }
    }
    plan_clearing(body, types, suspensions, slots, &mut plan);

    let home = body.add_value(Type::NonNull(frame.home), Some("frame".into()));
    for (place, mut moves) in plan {
        moves.sort_unstable();
        let block = match place {
            Place::Start(block) | Place::End(block) => block,
            Place::Edge(Incoming { from, .. }) if body.blocks[from].term.exit == Exit::Jump => from,
            Place::Edge(Incoming { from, index }) => body.split_edge(from, index as usize),
        };
        let pos = body.blocks[block].term.pos;
        let mut code = Code::new(body, types, pos);
        for step in moves {
            let field = |value: Value| frame.slots[slots.of[value]];
            match step {
                Move::Reload(value) => code.reload(value, home, field(value)),
                Move::Clear(slot) => code.store(home, frame.slots[slot], Const::Null),
                Move::Store(value) => code.emit(Op::SetField(field(value)), &[home, value], &[]),
            }
        }
        match place {
            Place::Start(_) => code.prepend_to(block),
            Place::End(_) | Place::Edge(_) => code.append_to(block),
        }
    }
    home
}

/// The blocks that one value is live on the way into.
struct Range<'a> {
    body: &'a Body,
    suspensions: &'a Suspensions,
    value: Value,
    /// The block that defines it.
    home: Block,
}

impl Range<'_> {
    fn successors(&self, block: Block) -> impl Iterator<Item = Block> {
        self.body.blocks[block].term.successors()
    }

    /// The blocks of the range that can be reached from `seeds` by `step`.
    fn spread<I: Iterator<Item = Block>>(
        &self,
        seeds: impl Iterator<Item = Block>,
        step: impl Fn(Block) -> I,
    ) -> Blocks {
        let is_live = |block: &Block| self.suspensions.liveness.is_live_in(*block, self.value);
        reached_from(seeds.filter(is_live).collect(), |block| step(block).filter(is_live))
    }

    fn plan(&self, users: &[Block], plan: &mut Plan) {
        let mut add = |place: Place, step: Move| plan.entry(place).or_default().push(step);
        let (cfg, value) = (&self.suspensions.cfg, self.value);
        let crossed = &self.suspensions.crossed_by[value];
        let users = users.iter().copied().filter(|&block| block != self.home);
        let runs_on = |block: &Block| !suspends(self.body, *block);

        // Between one suspension and another, the value is *resident*: its slot has it on all paths.
        let landings = crossed.iter().flat_map(|&block| self.successors(block));
        let resumed = self.spread(landings, |block| self.successors(block));
        let mut resident = self.spread(crossed.iter().copied(), |it| cfg.predecessors(it));
        resident.retain(|block| resumed.contains(block));
        for &block in crossed.iter().filter(|block| !resident.contains(block)) {
            add(Place::End(block), Move::Store(value));
        }
        for &edge in resident.iter().flat_map(|&block| cfg.incoming(block)) {
            if runs_on(&edge.from) && !resident.contains(&edge.from) {
                add(Place::Edge(edge), Move::Store(value));
            }
        }

        // The variable is let go in a resident stretch that has no use for it, or a loop that only
        // carries it would reload it each time round.
        let resident_users = users.clone().filter(|block| resident.contains(block));
        let wanted = self.spread(resident_users, |it| cfg.predecessors(it).filter(runs_on));
        let keeps = |block: &Block| !resident.contains(block) || wanted.contains(block);
        let onwards =
            |block: Block| self.successors(block).filter(move |it| runs_on(&block) && keeps(it));
        let sources: Blocks = users.clone().chain([self.home]).collect();
        let arrives = self.spread(sources.iter().flat_map(|&it| onwards(it)), onwards);

        for block in users.clone().filter(|block| !arrives.contains(block)) {
            add(Place::Start(block), Move::Reload(value));
        }
        let passes_on = |block: &Block| arrives.contains(block);
        let expected =
            self.spread(users.filter(passes_on), |it| cfg.predecessors(it).filter(passes_on));
        for &edge in expected.iter().flat_map(|&block| cfg.incoming(block)) {
            if !arrives.contains(&edge.from) && !sources.contains(&edge.from) {
                add(Place::Edge(edge), Move::Reload(value));
            }
        }
    }
}

/// Before the generator next stops, clears each owning slot whose reference its code took back.
fn plan_clearing(
    body: &Body,
    types: &Types,
    suspensions: &Suspensions,
    slots: &Slots,
    plan: &mut Plan,
) {
    let owning = |value: &Value| types.is_counted(slots.types[slots.of[*value]]);
    let held_at = |block: Block| holds(body, block).iter().map(|&it| slots.of[it]);
    let mut pending: Vec<(Block, usize)> = Vec::new();
    for &block in &suspensions.blocks {
        let landings = body.blocks[block].term.successors();
        pending
            .extend(landings.flat_map(|landing| held_at(block).map(move |slot| (landing, slot))));
    }
    for (place, moves) in plan.iter() {
        let Place::Edge(Incoming { from, index }) = *place else { continue };
        let target = body.blocks[from].term.edges[index as usize].target;
        pending.extend(moves.iter().filter_map(|step| match step {
            Move::Store(value) if owning(value) => Some((target, slots.of[*value])),
            _ => None,
        }));
    }
    let mut filled: SecondaryMap<Block, FixedBitSet> = SecondaryMap::new();
    while let Some((block, slot)) = pending.pop() {
        filled[block].grow(slot + 1);
        if filled[block].put(slot) {
            continue;
        }
        let is_stale = match body.blocks[block].term.exit {
            Exit::Try(Op::Yield) => !held_at(block).any(|it| it == slot),
            Exit::Return => true,
            _ => {
                pending.extend(body.blocks[block].term.successors().map(|next| (next, slot)));
                false
            }
        };
        if is_stale {
            plan.entry(Place::End(block)).or_default().push(Move::Clear(slot));
        }
    }
}
