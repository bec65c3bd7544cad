//! Which blocks are error paths, or unlikely by a hint. It serves to rank allocations.
//!
//! [`Frequencies`](super::Frequencies) only suspects the last block before a failure, and a handler
//! adds up the small chances of all the calls that lead to it.

use cranelift_entity::SecondaryMap;

use super::cfg::{Cfg, Incoming};
use super::control_flow::ControlFlow;
use crate::ir::{Block, Body, Exit};

/// How much less often a branch goes the way that the input calls unlikely.
const UNLIKELY: f64 = 1.0 / 16.0;
/// The same, for a handler, and for a way that can only end in a trap or an exception.
const FAILING: f64 = 1.0 / 256.0;

/// For each block, the share of its estimated frequency with which it is expected to run.
pub(crate) fn damping(body: &Body, flow: &ControlFlow) -> SecondaryMap<Block, f64> {
    let cfg = flow.cfg();
    let returns = can_return(body, cfg);
    let mut is_handler: SecondaryMap<Block, bool> = SecondaryMap::with_default(true);
    is_handler.resize(body.blocks.len());
    is_handler[body.entry()] = false;
    let mut damping: SecondaryMap<Block, f64> = SecondaryMap::with_default(1.0);
    damping.resize(body.blocks.len());
    for &block in cfg.order() {
        if let Some(parent) = flow.dominators().parent(block) {
            is_handler[block] = normal_edges(body, cfg, block).all(|edge| is_handler[edge.from]);
            damping[block] *= damping[parent];
            if returns[parent] && !returns[block] || is_handler[block] && !is_handler[parent] {
                damping[block] *= FAILING;
            }
        }
        let term = &body.blocks[block].term;
        if let Some(edge) = term.likely.and_then(|it| term.edges.get(usize::from(it)))
            && cfg.incoming(edge.target).len() == 1
        {
            damping[edge.target] = UNLIKELY;
        }
    }
    damping
}

/// The edges into `block` that no exception takes.
fn normal_edges<'a>(
    body: &'a Body,
    cfg: &'a Cfg,
    block: Block,
) -> impl Iterator<Item = &'a Incoming> {
    let is_try = |from: Block| matches!(body.blocks[from].term.exit, Exit::Try(_));
    cfg.incoming(block).iter().filter(move |edge| edge.index == 0 || !is_try(edge.from))
}

/// The blocks that lead to a return without an exception on the way.
fn can_return(body: &Body, cfg: &Cfg) -> SecondaryMap<Block, bool> {
    let leaves =
        |&it: &Block| matches!(body.blocks[it].term.exit, Exit::Return | Exit::TailCall(_));
    let mut pending: Vec<Block> = cfg.order().iter().copied().filter(leaves).collect();
    let mut returns: SecondaryMap<Block, bool> = body.block_table();
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut returns[block], true) {
            pending.extend(normal_edges(body, cfg, block).map(|edge| edge.from));
        }
    }
    returns
}
