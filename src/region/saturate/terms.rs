//! Which instructions saturation may rearrange, and how a block is cut into windows.

use std::ops::Range;

use smallvec::SmallVec;

use crate::ir::{Block, Body, Const, Effects, Inst, Module, Op, Value};
use crate::region::language::MOST_OPERANDS;

/// Whether `op` can be computed anywhere, given those of its operands that are `known`.
pub(super) fn is_harmless(op: Op, known: &[Option<Const>], module: &Module) -> bool {
    match op {
        Op::Prim(prim) => !prim.can_trap_on(known),
        Op::Select | Op::PtrAdd => true,
        Op::Opaque(_) => op.effects(module) == Effects::NONE,
        Op::Call(func) => {
            let link = module.links.ops.get(&op);
            link.is_some_and(|it| it.is_used && it.effects == Effects::NONE)
                && !module.funcs[func].removed
        }
        _ => false,
    }
}

/// Whether `inst` computes a scalar or a pointer from others, perhaps with a trap. References are
/// left out, since equal ones may differ in their static types.
pub(super) fn is_computation(inst: &Inst, body: &Body, module: &Module) -> bool {
    let is_plain = |value: &Value| {
        body.ty(*value).referent().is_none() && body.as_const(*value) != Some(Const::Undef)
    };
    (matches!(inst.op, Op::Prim(_)) || is_harmless(inst.op, &[], module))
        && inst.results.len() == 1
        && inst.args.len() <= MOST_OPERANDS
        && inst.args.iter().chain(&inst.results).all(is_plain)
}

/// Whether the computation `inst` cannot trap.
pub(super) fn is_pure(inst: &Inst, body: &Body, module: &Module) -> bool {
    let known: SmallVec<[Option<Const>; 4]> =
        inst.args.iter().map(|&arg| body.as_const(arg)).collect();
    !matches!(inst.op, Op::Prim(prim) if prim.can_trap()) || is_harmless(inst.op, &known, module)
}

/// Consecutive instructions of one block.
#[derive(Clone, Debug)]
pub(super) struct Span {
    pub block: Block,
    pub range: Range<usize>,
}

impl Span {
    pub fn insts<'a>(&self, body: &'a Body) -> &'a [Inst] {
        &body.blocks[self.block].insts[self.range.clone()]
    }
}

/// Cuts `body` into spans of at most `most` computations, and as many accesses of memory. A span
/// also ends after each instruction for which `is_last` says so.
pub(super) fn spans(
    body: &Body,
    module: &Module,
    most: usize,
    is_last: impl Fn(&Inst) -> bool,
) -> Vec<Span> {
    let mut spans = Vec::new();
    for (block, data) in &body.blocks {
        let (mut range, mut counts) = (0..0, [0, 0]);
        for (index, inst) in data.insts.iter().enumerate() {
            let is_memory = inst.op.is_load()
                || inst.op.is_store()
                || inst.op.is_allocation()
                || inst.op == Op::Free;
            if !is_memory && !is_computation(inst, body, module) {
                continue;
            }
            range = if range.is_empty() { index } else { range.start }..index + 1;
            counts[usize::from(is_memory)] += 1;
            if counts.contains(&most) || is_last(inst) {
                spans.push(Span { block, range: std::mem::take(&mut range) });
                counts = [0, 0];
            }
        }
        if !range.is_empty() {
            spans.push(Span { block, range });
        }
    }
    spans
}
