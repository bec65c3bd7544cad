//! Leaves out the assignments of zero that a fresh local makes needless.
//!
//! SSA spells out what the input left to Wasm's defaults, once for every edge into a join.

use cranelift_entity::SecondaryMap;

use crate::analysis::ControlFlow;
use crate::ir::{Block, Body, Const, Inst, Op, Value};

/// Removes each `x = 0` outside loops that no other assignment of `x` can precede, and returns
/// the variables that must therefore start as zero. `flow` must be reducible.
pub(super) fn rely_on_zeros(body: &mut Body, flow: &ControlFlow) -> Vec<Value> {
    let Body { values, blocks, params, .. } = body;
    let zeroes = |inst: &Inst| -> bool {
        matches!(inst.op, Op::Const | Op::SameAs) && {
            let zero = Const::zero(values[inst.results[0]].ty);
            zero != Const::Undef && values[inst.args[0]].constant == Some(zero)
        }
    };
    if !blocks.values().flat_map(|data| &data.insts).any(zeroes) {
        return Vec::new();
    }
    let (cfg, loops) = (flow.cfg(), flow.loops());
    // A block leads only to blocks of its own stage or a later one. Parameters are at stage 0.
    let mut stage: SecondaryMap<Block, u32> = SecondaryMap::new();
    let mut earliest: SecondaryMap<Value, u32> = SecondaryMap::with_default(u32::MAX);
    params.iter().for_each(|&param| earliest[param] = 0);
    for &block in cfg.order() {
        let around = loops.innermost(block).and_then(|inner| match loops.header(inner) {
            header if header == block => loops.parent(inner),
            _ => Some(inner),
        });
        stage[block] = around.map_or(cfg.rank(block) + 1, |around| stage[loops.header(around)]);
        let others = blocks[block].insts.iter().filter(|inst| !zeroes(inst));
        for &variable in others.flat_map(|inst| &inst.results).chain(&blocks[block].params) {
            earliest[variable] = earliest[variable].min(stage[block]);
        }
    }

    let mut zeroed = Vec::new();
    let mut assigned_in = SecondaryMap::new();
    for &block in cfg.order().iter().filter(|&&block| loops.innermost(block).is_none()) {
        let before = cfg.predecessors(block).map(|from| stage[from]).max().unwrap_or(0);
        blocks[block].params.iter().for_each(|&param| assigned_in[param] = Some(block));
        blocks[block].insts.retain(|inst| {
            let untouched = |x: Value| earliest[x] > before && assigned_in[x] != Some(block);
            if zeroes(inst) && untouched(inst.results[0]) {
                zeroed.push(inst.results[0]);
                return false;
            }
            inst.results.iter().for_each(|&result| assigned_in[result] = Some(block));
            true
        });
    }
    zeroed
}
