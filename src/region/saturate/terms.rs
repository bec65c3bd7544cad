//! Which instructions saturation may rearrange, and how a block is cut into windows of them.
//!
//! A *term* is pure and cannot trap. Everything else stays where it is, so traps and effects keep
//! their order whatever happens to the terms between them.

use std::ops::Range;

use crate::ir::{Block, Body, Const, Effects, Inst, Module, Op, Type};
use crate::region::language::MOST_OPERANDS;

/// Whether `op` can be computed anywhere, given those of its operands that are `known`.
pub(super) fn is_harmless(op: Op, known: &[Option<Const>], module: &Module) -> bool {
    match op {
        Op::Prim(prim) => !prim.can_trap_on(known),
        Op::Select | Op::PtrAdd => true,
        Op::Opaque(_) => op.effects(module) == Effects::NONE,
        _ => false,
    }
}

/// References are left out: equal ones may differ in their static types.
pub(super) fn is_term(inst: &Inst, body: &Body, module: &Module) -> bool {
    let is_plain = |ty: Type| ty.referent().is_none();
    let mut known = [None; MOST_OPERANDS];
    matches!(inst.results[..], [result] if is_plain(body.ty(result)))
        && inst.args.len() <= MOST_OPERANDS
        && inst.args.iter().zip(&mut known).all(|(&arg, known)| {
            *known = body.as_const(arg);
            is_plain(body.ty(arg)) && *known != Some(Const::Undef)
        })
        && is_harmless(inst.op, &known[..inst.args.len()], module)
}

/// Consecutive instructions of one block.
#[derive(Clone, Debug)]
pub(super) struct Span {
    pub block: Block,
    pub range: Range<usize>,
}

/// Cuts `body` into spans of at most `most` terms, and keeps those with a `promising` term.
pub(super) fn spans(
    body: &Body,
    module: &Module,
    most: usize,
    promising: impl Fn(&Inst) -> bool,
) -> Vec<Span> {
    let mut spans = Vec::new();
    let mut terms = Vec::new();
    for (block, data) in &body.blocks {
        terms.clear();
        terms.extend((0..data.insts.len()).filter(|&at| is_term(&data.insts[at], body, module)));
        for chunk in terms.chunks(most) {
            if chunk.iter().any(|&at| promising(&data.insts[at])) {
                spans.push(Span { block, range: chunk[0]..chunk[chunk.len() - 1] + 1 });
            }
        }
    }
    spans
}
