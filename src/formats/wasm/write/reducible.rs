//! Gives every cycle a single entry, as `loop` requires.
//!
//! A cycle with several entries gets a new header that switches on a variable, and every edge to
//! one of the old entries sets that variable and goes to the header. No code is duplicated.
//! Generators need this: they resume in the middle of their loops.

use cranelift_entity::SecondaryMap;

use crate::analysis::{Cfg, ControlFlow, Dominators, Incoming};
use crate::ir::{Block, Body, Const, Edge, Exit, Inst, Op, Terminator, Type};

/// Changes `body`, whose edges have no arguments, where it must, and returns its graph.
pub(super) fn make_reducible(body: &mut Body) -> ControlFlow {
    loop {
        let flow = ControlFlow::of(body);
        let (cfg, dominators) = (flow.cfg(), flow.dominators());
        // Cycles that share no block are mended in one round; those around them wait for the next.
        let mut mended: SecondaryMap<Block, bool> = SecondaryMap::new();
        let mut changed = false;
        for &first in cfg.order() {
            if !mended[first] && !flow.is_only_entry(first) {
                let entries = entries_of_cycle(cfg, dominators, first, &mut mended);
                dispatch(body, cfg, &entries);
                changed = true;
            }
        }
        if !changed {
            return flow;
        }
    }
}

/// The siblings of `first` in the dominator tree that lie on a cycle with it. Each stands for all
/// that it dominates, so the loops inside those stay as they are.
fn entries_of_cycle(
    cfg: &Cfg,
    dominators: &Dominators,
    first: Block,
    seen: &mut SecondaryMap<Block, bool>,
) -> Vec<Block> {
    let parent = dominators.parent(first);
    let sibling_above = |block: Block| {
        std::iter::successors(Some(block), |&block| dominators.parent(block))
            .find(|&block| dominators.parent(block) == parent)
    };
    // As in Kosaraju's algorithm: what reaches `first` and is not before it is on a cycle with it.
    let mut entries = vec![first];
    seen[first] = true;
    let mut next = 0;
    while let Some(&entry) = entries.get(next) {
        next += 1;
        for sibling in cfg.predecessors(entry).filter_map(sibling_above) {
            if cfg.rank(sibling) > cfg.rank(first) && !std::mem::replace(&mut seen[sibling], true) {
                entries.push(sibling);
            }
        }
    }
    entries
}

fn dispatch(body: &mut Body, cfg: &Cfg, entries: &[Block]) {
    let pos = body.blocks[entries[0]].term.pos;
    let chosen = body.add_value(Type::I32, None);
    let header = body.add_block(None);
    let edges = entries.iter().copied().map(Edge::from);
    body.blocks[header].term = Terminator::new(Exit::Switch, &[chosen], edges, pos);
    for (number, &entry) in entries.iter().enumerate() {
        let number = body.constant(Type::I32, Const::I32(number as i32));
        for &Incoming { from, index } in cfg.incoming(entry) {
            let stub = body.add_block(None);
            body.blocks[stub].insts.push(Inst::new(Op::Const, &[number], &[chosen], pos));
            body.blocks[stub].term = Terminator::jump(header, pos);
            body.blocks[from].term.edges[index as usize].target = stub;
        }
    }
}
