//! Defining a value in one of two ways.

use crate::ir::{Block, BlockData, Body, Edge, Exit, Inst, Terminator, Value};

/// Some instructions, and the value that they give.
pub(super) struct Arm {
    pub insts: Vec<Inst>,
    pub value: Value,
}

/// Replaces instruction `index` of `block` with a branch on `condition`. Its one result then comes
/// from the first of `arms` if that is true. What followed it moves to a new block.
pub(super) fn choose(
    body: &mut Body,
    block: Block,
    index: usize,
    condition: Value,
    arms: [Arm; 2],
) {
    let rest = body.split_block(block, index + 1);
    let Inst { results, pos, .. } = body.blocks[block].insts.remove(index);
    body.blocks[rest].params = results.to_vec();
    let edges = arms.map(|Arm { insts, value }| {
        let term = Terminator::jump(Edge::new(rest, &[value]), pos);
        Edge::from(body.blocks.push(BlockData { insts, term, ..BlockData::default() }))
    });
    body.blocks[block].term = Terminator::new(Exit::Branch, &[condition], edges, pos);
}
