//! Which variables may still be read, at the start and the end of each block.
//!
//! Each variable is followed backwards from its reads to its assignments, so the work is in
//! proportion to the answer. It holds for mutable locals as well as for SSA.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};

use super::cfg::Cfg;
use crate::budgets::linear::SHORT_RANGE;
use crate::ir::{Block, BlockData, Body, Value};

/// The live variables of each reachable block, in order of their ids. Constants are never live.
#[derive(Clone, Debug, Default)]
pub struct Liveness {
    live_in: SecondaryMap<Block, Vec<Value>>,
    live_out: SecondaryMap<Block, Vec<Value>>,
    unknown: EntitySet<Value>,
}

impl Liveness {
    /// The liveness of every variable of `body`.
    pub fn compute(body: &Body, cfg: &Cfg) -> Self {
        Self::compute_for(body, cfg, |_| true)
    }

    /// The liveness of the variables that `wanted` picks. The others cost nothing to follow.
    pub(crate) fn compute_for(body: &Body, cfg: &Cfg, wanted: impl Fn(Value) -> bool) -> Self {
        Self::compute_within(body, cfg, wanted, usize::MAX)
    }

    /// The same in linear time. If the variables with long ranges are live on more than `edges`
    /// edges in all, every one of them is [unknown](Self::is_unknown), and in no set.
    pub(crate) fn compute_within(
        body: &Body,
        cfg: &Cfg,
        wanted: impl Fn(Value) -> bool,
        mut edges: usize,
    ) -> Self {
        let mut events = events(body, cfg, wanted);
        events.sort_unstable();
        let mut search = Search::default();
        let (mut long, mut is_exact) = (EntitySet::new(), true);
        for own in events.chunk_by(|a, b| a.0 == b.0) {
            let free = SHORT_RANGE * own.len();
            let steps = search.follow(cfg, own, free.saturating_add(edges));
            if steps > free {
                long.insert(own[0].0);
                is_exact &= steps - free <= edges;
                edges = edges.saturating_sub(steps - free);
            }
        }
        let mut found = search.found;
        if !is_exact {
            for set in found.live_in.values_mut().chain(found.live_out.values_mut()) {
                set.retain(|&value| !long.contains(value));
            }
            found.unknown = long;
        }
        found
    }

    /// Whether no variable is unknown.
    pub(crate) fn is_exact(&self) -> bool {
        self.unknown.is_empty()
    }

    /// Whether `value` may be live anywhere, for all that is known.
    pub(crate) fn is_unknown(&self, value: Value) -> bool {
        self.unknown.contains(value)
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

#[derive(Default)]
struct Search {
    found: Liveness,
    assigns: SecondaryMap<Block, PackedOption<Value>>,
    pending: Vec<Block>,
}

impl Search {
    /// Follows one variable back from its `events`, and counts the edges. It stops past `most`.
    fn follow(&mut self, cfg: &Cfg, events: &[(Value, Event, Block)], most: usize) -> usize {
        let Self { found, assigns, pending } = self;
        let mut steps = 0;
        for &(value, event, block) in events {
            match event {
                Event::Assigned => assigns[block] = value.into(),
                Event::Exposed => pending.push(block),
                Event::Passed => _ = insert(&mut found.live_out[block], value),
            }
            while let Some(block) = pending.pop() {
                if !insert(&mut found.live_in[block], value) {
                    continue;
                }
                steps += cfg.incoming(block).len();
                if steps > most {
                    pending.clear();
                    return steps;
                }
                for from in cfg.predecessors(block) {
                    insert(&mut found.live_out[from], value);
                    if assigns[from] != value.into() {
                        pending.push(from);
                    }
                }
            }
        }
        steps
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
