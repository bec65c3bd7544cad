//! Finds stores that are overwritten on every path before anything can tell that they ran.
//!
//! One backward sweep, in which nothing is overwritten across an edge back to a header. So a path
//! that never ends keeps its stores. Whether such a store goes is the engine's decision.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::context::Context;
use super::stitch::Engine;
use crate::flow::clean::tidy;
use crate::flow::stitch::{Address, Overwrite};
use crate::ir::{Block, Body, Effects, Exit, Inst, Op, Pos, Slot, Value};

/// A location that a later store writes.
#[derive(Clone, Copy)]
struct Overwritten {
    slot: Slot,
    /// The operands that name it.
    address: [Option<Value>; 2],
    /// What is stored there, on one of the paths.
    value: Value,
    /// The index of that store, if it is in the same block with no effect in between.
    adjacent: Option<usize>,
}

impl Overwritten {
    fn is_at(&self, other: &Self) -> bool {
        (self.slot, self.address) == (other.slot, other.address)
    }

    /// The question whether this store can go, since `later` follows it.
    fn before(&self, later: &Self, pos: Pos) -> Overwrite {
        let [object, index] = self.address.map(Into::into);
        Overwrite {
            pos,
            address: Address { slot: self.slot, object, index },
            values: [self.value, later.value],
        }
    }
}

type Locations = SmallVec<[Overwritten; 2]>;

/// Removes overwritten stores from `body`, which is in SSA form, and the code that only they needed.
///
/// Returns whether another walk may gain from that. It seldom can, and one dead store must not
/// double the time for a large body.
pub(crate) fn remove_dead_stores(
    body: &mut Body,
    cx: Context<'_>,
    engine: &mut impl Engine,
) -> bool {
    if body.insts().filter(|inst| inst.op.is_store()).nth(1).is_none() {
        return false;
    }
    let flow = cx.flow.of(body);
    let mut on_entry: SecondaryMap<Block, Locations> = body.block_table();
    let (mut removed_any, mut released_object) = (false, false);
    for &block in flow.cfg().order().iter().rev() {
        let term = &body.blocks[block].term;
        let mut later = Locations::new();
        if matches!(term.exit, Exit::Jump | Exit::Branch | Exit::Switch) {
            // A header has not been swept yet, so it counts as overwriting nothing.
            later.clone_from(&on_entry[term.edges[0].target]);
            later.retain(|location| {
                term.successors().all(|next| on_entry[next].iter().any(|it| it.is_at(location)))
            });
        }
        let mut dead = Vec::new();
        for index in (0..body.blocks[block].insts.len()).rev() {
            let inst = &body.blocks[block].insts[index];
            let Some(location) = written_by(inst, index, cx) else {
                pass_over(inst, cx, &mut later);
                continue;
            };
            let traps = inst.effects(cx.module).intersects(Effects::TRAPS);

            // A store that may trap can leave its trap to the next one, if nothing happens between.
            let next = later.iter().find(|other| other.is_at(&location)).copied();
            if let Some(next @ Overwritten { adjacent: heir, .. }) = next
                && (!traps || heir.is_some())
                && !cx.summaries.rules_may_read(location.slot, cx.module)
                && engine.drops_overwritten(body, location.before(&next, inst.pos))
            {
                dead.push(index);
                released_object |= cx.module.storage(location.slot).ty.is_pointer();
                if traps && let Some(heir) = heir {
                    // It can only trap where this one would have, so a trace should show this one.
                    let pos = inst.pos;
                    let next = &mut body.blocks[block].insts[heir];
                    (next.safe, next.pos) = (false, pos);
                    later.retain(|other| other.adjacent == Some(heir));
                }
                continue;
            }
            later.retain(|other| !traps && !other.is_at(&location));
            later.iter_mut().for_each(|other| other.adjacent = None);
            if later.len() < cx.budgets.walk.overwritten {
                later.push(location);
            }
        }
        removed_any |= !dead.is_empty();
        let mut indices = 0..;
        body.blocks[block]
            .insts
            .retain(|_| dead.pop_if(|next| Some(*next) == indices.next()).is_none());
        later.iter_mut().for_each(|location| location.adjacent = None);
        on_entry[block] = later;
    }
    removed_any && (tidy(body, cx.module, cx.flow) || released_object || puts_back(body, cx))
}

/// Whether some store writes what was loaded from its own location, and so may change nothing.
fn puts_back(body: &Body, cx: Context<'_>) -> bool {
    let mut loads: SecondaryMap<Value, Option<&Inst>> = SecondaryMap::new();
    for load in body.insts().filter(|inst| inst.op.is_load()) {
        loads[load.results[0]] = Some(load);
    }
    let slot = |inst: &Inst| inst.op.slot(&cx.module.types);
    body.insts().filter(|inst| inst.op.is_store()).any(|store| {
        store.args.split_last().is_some_and(|(&value, address)| {
            loads[value].is_some_and(|load| load.args[..] == *address && slot(load) == slot(store))
        })
    })
}

fn written_by(inst: &Inst, index: usize, cx: Context<'_>) -> Option<Overwritten> {
    if !inst.op.is_store() {
        return None;
    }
    let slot = inst.op.slot(&cx.module.types)?;
    let (&value, address) = inst.args.split_last()?;
    let address = [address.first().copied(), address.get(1).copied()];
    Some(Overwritten { slot, address, value, adjacent: Some(index) })
}

/// Forgets the locations whose old contents `inst` can expose.
fn pass_over(inst: &Inst, cx: Context<'_>, later: &mut Locations) {
    if later.is_empty() {
        return;
    }
    let mut effects = cx.summaries.effects(inst.op, cx.module);
    if inst.safe {
        effects = effects.without(Effects::TRAPS);
    }
    if effects.intersects(Effects::TRAPS | Effects::THROWS | Effects::WRITES_WORLD) {
        later.clear();
    } else if effects.intersects(Effects::READS) {
        later.retain(|location| !cx.summaries.may_read(inst.op, location.slot, cx.module));
    }
    // A safe access or a cast may owe its safety to the earlier store, whose trap must then stay before it.
    if effects != Effects::NONE || inst.safe || matches!(inst.op, Op::CastPointer(_)) {
        later.iter_mut().for_each(|location| location.adjacent = None);
    }
}
