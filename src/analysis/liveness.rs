//! Which variables may still be read, at the start and the end of each block.
//!
//! Each variable is followed backwards from its reads to its assignments, so the work is in
//! proportion to the answer. It holds for mutable locals as well as for SSA.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, SecondaryMap};

use super::cfg::Cfg;
use crate::ir::{Block, BlockData, Body, Value};

/// The live variables of each reachable block, in order of their ids. Constants are never live.
#[derive(Clone, Debug, Default)]
pub struct Liveness {
    live_in: SecondaryMap<Block, Vec<Value>>,
    live_out: SecondaryMap<Block, Vec<Value>>,
}

impl Liveness {
    /// The liveness of every variable of `body`.
    pub fn compute(body: &Body, cfg: &Cfg) -> Self {
        Self::compute_for(body, cfg, |_| true)
    }

    /// The liveness of the variables that `wanted` picks. The others cost nothing to follow.
    pub(crate) fn compute_for(body: &Body, cfg: &Cfg, wanted: impl Fn(Value) -> bool) -> Self {
        let mut events = events(body, cfg, wanted);
        events.sort_unstable();
        let mut found = Self::default();
        let mut assigns: SecondaryMap<Block, PackedOption<Value>> = SecondaryMap::new();
        let mut pending = Vec::new();
        for (value, event, block) in events {
            match event {
                Event::Assigned => assigns[block] = value.into(),
                Event::Exposed => pending.push(block),
                Event::Passed => _ = insert(&mut found.live_out[block], value),
            }
            while let Some(block) = pending.pop() {
                if insert(&mut found.live_in[block], value) {
                    for from in cfg.predecessors(block) {
                        insert(&mut found.live_out[from], value);
                        if assigns[from] != value.into() {
                            pending.push(from);
                        }
                    }
                }
            }
        }
        found
    }

    /// What is live on the way into `block`, before its parameters are assigned.
    pub fn live_in(&self, block: Block) -> &[Value] {
        &self.live_in[block]
    }

    /// What the edges of `block` pass as arguments, or find live on the way into their targets.
    pub fn live_out(&self, block: Block) -> &[Value] {
        &self.live_out[block]
    }

    /// Whether `value` is in [`Liveness::live_in`].
    pub fn is_live_in(&self, block: Block, value: Value) -> bool {
        self.live_in[block].binary_search(&value).is_ok()
    }

    /// Whether `value` is in [`Liveness::live_out`].
    pub fn is_live_out(&self, block: Block, value: Value) -> bool {
        self.live_out[block].binary_search(&value).is_ok()
    }
}

/// Variables are followed one by one, so one that is already in a set is its last.
fn insert(set: &mut Vec<Value>, value: Value) -> bool {
    let is_new = set.last() != Some(&value);
    if is_new {
        set.push(value);
    }
    is_new
}

/// What a block does with a variable. Assignments sort first, to be known before any search.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Assigned,
    /// It is read before any assignment in the block.
    Exposed,
    /// It is the argument of an edge.
    Passed,
}

fn events(body: &Body, cfg: &Cfg, wanted: impl Fn(Value) -> bool) -> Vec<(Value, Event, Block)> {
    let mut events = Vec::new();
    let mut assigned_in: Vec<PackedOption<Block>> = vec![None.into(); body.values.len()];
    for &block in cfg.order() {
        let mut note = |value: Value, event: Event| {
            let hidden = assigned_in[value.index()] == block.into() && event != Event::Passed;
            if !hidden && body.as_const(value).is_none() && wanted(value) {
                events.push((value, event, block));
            }
            if event == Event::Assigned {
                assigned_in[value.index()] = block.into();
            }
        };
        let BlockData { params, insts, term, .. } = &body.blocks[block];
        params.iter().for_each(|&param| note(param, Event::Assigned));
        for inst in insts {
            inst.args.iter().for_each(|&arg| note(arg, Event::Exposed));
            inst.results.iter().for_each(|&result| note(result, Event::Assigned));
        }
        term.uses().for_each(|arg| note(arg, Event::Exposed));
        term.edges.iter().flat_map(|edge| &edge.args).for_each(|&arg| note(arg, Event::Passed));
    }
    events
}
