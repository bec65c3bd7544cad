//! Sinking: a pure instruction moves down to the block that runs least often and still dominates
//! its uses, such as the one arm of a branch that needs it.
//!
//! That makes its operands live longer. It stays where it is if one of them is a loop variable
//! whose next value would then exist at the same time, since that costs a copy in every iteration.

mod delay;

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, SecondaryMap};

use crate::analysis::{ControlFlow, is_less};
use crate::flow::Context;
use crate::ir::{Block, BlockData, Body, Effects, Inst, Module, Value};

/// Moves the pure instructions of an SSA body off the paths that do not use them, and within a block
/// past the last read of the value that they replace.
pub(crate) fn sink(body: &mut Body, cx: Context<'_>) {
    let module = cx.module;
    if body.blocks.len() < 2 {
        return;
    }
    let flow = cx.flow.of(body);
    let mut sinker = Sinker {
        flow: &flow,
        superseded_in: superseded_in(body, &flow),
        needed_in: vec![None.into(); body.values.len()],
    };
    // Both the blocks and what arrives in them are in reverse, so users move before operands.
    let mut arrivals: SecondaryMap<Block, Vec<Inst>> = SecondaryMap::new();
    let mut targets = Vec::new();
    for &block in flow.dominators().preorder().iter().rev() {
        let BlockData { insts, term, .. } = &mut body.blocks[block];
        term.uses().for_each(|value| sinker.need(value, block));
        for inst in insts.iter().rev() {
            let target = sinker.target(module, inst, block).unwrap_or(block);
            inst.args.iter().for_each(|&arg| sinker.need(arg, target));
            if target != block {
                arrivals[target].push(inst.clone());
            }
            targets.push(target);
        }
        insts.retain(|_| targets.pop() == Some(block));
    }
    for (block, arrived) in arrivals.iter_mut().filter(|(_, arrived)| !arrived.is_empty()) {
        body.blocks[block].insts.splice(..0, arrived.drain(..).rev());
    }
    delay::delay_next_values(body, module);
}

struct Sinker<'a> {
    flow: &'a ControlFlow,
    superseded_in: Vec<Option<(Block, Value)>>,
    /// The nearest block that dominates the uses seen so far.
    needed_in: Vec<PackedOption<Block>>,
}

impl Sinker<'_> {
    #[inline]
    fn need(&mut self, value: Value, block: Block) {
        let needed = &mut self.needed_in[value.index()];
        *needed = needed.expand().map_or(block, |b| self.flow.dominators().common(block, b)).into();
    }

    fn target(&self, module: &Module, inst: &Inst, home: Block) -> Option<Block> {
        let (dominators, loops, frequencies) =
            (self.flow.dominators(), self.flow.loops(), self.flow.frequencies());
        let &[result] = &inst.results[..] else { return None };
        let latest = self.needed_in[result.index()].expand().filter(|&b| b != home)?;
        let target = frequencies.coldest_above(latest, |b| dominators.dominates(home, b));
        let outlives = |arg: &Value| {
            let next = self.superseded_in[arg.index()].filter(|next| next.1 != result);
            next.is_some_and(|(next, _)| dominators.dominates(next, target) && next != target)
        };
        let gains = inst.op.effects(module) == Effects::NONE
            && is_less(frequencies.block(target), frequencies.block(home))
            && loops.innermost(target).is_none_or(|around| loops.contains(around, home));
        (gains && !inst.args.iter().any(outlives)).then_some(target)
    }
}

/// For each value that an edge passes or receives, the first block, in dominator preorder, to
/// define a later value that would like to have the same local, and that value.
fn superseded_in(body: &Body, flow: &ControlFlow) -> Vec<Option<(Block, Value)>> {
    let position = |block: Block| flow.dominators().position(block);
    let mut homes = vec![body.entry(); body.values.len()];
    for &block in flow.cfg().order() {
        body.blocks[block].defs().for_each(|value| homes[value.index()] = block);
    }
    let mut found: Vec<Option<(Block, Value)>> = vec![None; body.values.len()];
    for (param, arg) in flow.cfg().order().iter().flat_map(|&it| body.passed_by(&body.blocks[it])) {
        if param == arg || body.as_const(arg).is_some() {
            continue;
        }
        let is_next = flow.dominators().dominates(homes[param.index()], homes[arg.index()]);
        let (old, new) = if is_next { (param, arg) } else { (arg, param) };
        let home = homes[new.index()];
        if found[old.index()].is_none_or(|(other, _)| position(home) < position(other)) {
            found[old.index()] = Some((home, new));
        }
    }
    found
}
