//! Copying blocks. A copy assigns the same variables as its original, so any edge may lead to
//! either of them and the program still does the same. [`repair`] then restores SSA once for all.

use rustc_hash::FxHashMap;

use crate::analysis::counters::Induction;
use crate::analysis::{Cfg, ControlFlow, Incoming, Loop};
use crate::flow::clean::simplify_blocks;
use crate::flow::{Context, place_phis};
use crate::ir::{
    Block, BlockData, Body, Const, Edge, Exit, Form, Inst, Op, Prim, Terminator, Value,
};

/// The number of operations in `blocks`.
pub(super) fn size_of(body: &Body, blocks: &[Block]) -> usize {
    blocks.iter().map(|&block| body.blocks[block].insts.len() + 1).sum()
}

/// Whether `of` has no other cycle inside.
pub(super) fn is_innermost(flow: &ControlFlow, of: Loop) -> bool {
    !flow.loops().blocks(of)[1..].iter().any(|&block| flow.cfg().is_header(block))
}

/// The instructions that every full iteration of `of` runs, but for those of inner loops.
pub(super) fn own_spine<'a>(
    body: &'a Body,
    flow: &ControlFlow,
    of: Loop,
) -> impl Iterator<Item = &'a Inst> {
    let own = flow.spine(of).into_iter().filter(move |&it| flow.loops().innermost(it) == Some(of));
    own.flat_map(|block| &body.blocks[block].insts)
}

/// The constant that `inst` multiplies its first operand by, if that is what it does.
pub(super) fn factor(body: &Body, inst: &Inst) -> Option<i64> {
    let Op::Prim(prim @ (Prim::Mul | Prim::Shl)) = inst.op else { return None };
    let (one, by) = (Const::int(body.ty(inst.args[0]), 1)?, body.as_const(inst.args[1])?);
    prim.eval(&[one, by]).ok()?.as_int()
}

/// Makes whatever reads a key of `equals` read its value, and tells whether anything did.
pub(super) fn replace_uses(body: &mut Body, equals: &FxHashMap<Value, Value>) -> bool {
    let mut changed = false;
    if !equals.is_empty() {
        for value in body.blocks.values_mut().flat_map(BlockData::uses_mut) {
            if let Some(&equal) = equals.get(value) {
                (*value, changed) = (equal, true);
            }
        }
    }
    changed
}

/// Adds a copy of `block`, to which nothing leads yet.
pub(super) fn copy_block(body: &mut Body, block: Block) -> Block {
    let mut copy = body.blocks[block].clone();
    copy.term.implicit = false;
    body.form = Form::Locals;
    body.blocks.push(copy)
}

/// Adds a copy of the loop `of`, to which nothing leads yet. Gives the copy of each of its blocks.
pub(super) fn copy_loop(body: &mut Body, flow: &ControlFlow, of: Loop) -> FxHashMap<Block, Block> {
    let blocks = flow.loops().blocks(of);
    let copies: FxHashMap<Block, Block> =
        blocks.iter().map(|&it| (it, copy_block(body, it))).collect();
    for block in blocks {
        for edge in &mut body.blocks[copies[block]].term.edges {
            edge.target = copies.get(&edge.target).copied().unwrap_or(edge.target);
        }
    }
    copies
}

/// Leads the edges back in the `copies` of `of` to the block `to`.
pub(super) fn lead_on(
    body: &mut Body,
    flow: &ControlFlow,
    of: Loop,
    copies: &FxHashMap<Block, Block>,
    to: Block,
) {
    for at in flow.back_edges(of) {
        Incoming { from: copies[&at.from], ..at }.edge_mut(body).target = to;
    }
}

/// Puts `count` copies of the loop `of` before it, each of which runs one iteration.
///
/// When several loops are peeled with one `flow`, later ones must go first.
pub(super) fn peel(body: &mut Body, flow: &ControlFlow, of: Loop, count: usize) {
    let header = flow.loops().header(of);
    let mut first = header;
    for _ in 0..count {
        let copies = copy_loop(body, flow, of);
        lead_on(body, flow, of, &copies, first);
        first = copies[&header];
    }
    flow.entries(of).for_each(|entry| entry.edge_mut(body).target = first);
}

/// Restores SSA after copying, and tells whether anything was copied.
pub(super) fn repair(body: &mut Body) -> bool {
    if body.form == Form::Ssa {
        return false;
    }
    separate_landings(body);
    place_phis(body);
    true
}

/// Gives copies of a `Try` landings of their own, which jump to the one they shared.
fn separate_landings(body: &mut Body) {
    let is_try = |block: &BlockData| matches!(block.term.exit, Exit::Try(_));
    if !body.blocks.values().any(is_try) {
        return;
    }
    let cfg = Cfg::compute(body);
    for &shared in cfg.order() {
        let incoming = cfg.incoming(shared);
        if incoming.len() < 2 || !is_try(&body.blocks[incoming[0].from]) {
            continue;
        }
        for &at in incoming {
            at.edge_mut(body).target = landing_for(body, shared);
        }
        body.blocks[shared].catch = None;
    }
}

/// Adds a landing like `model` that hands what it receives on to `model`.
pub(crate) fn landing_for(body: &mut Body, model: Block) -> Block {
    let mut landing = body.blocks[model].blank_copy();
    let params = body.blocks[model].params.clone();
    landing.params = params.iter().map(|&param| body.import(body.values[param])).collect();
    landing.term = Terminator::jump(Edge::new(model, &landing.params), body.blocks[model].term.pos);
    body.blocks.push(landing)
}

/// Runs `pass` while each loop has one way in, a jump. Both tell whether the body changed.
pub(super) fn with_preheaders(
    body: &mut Body,
    cx: Context<'_>,
    pass: impl FnOnce(&mut Body, &Induction) -> bool,
) -> bool {
    let flow = cx.flow.of(body);
    if !flow.has_cycle() {
        return false;
    }
    let blocks_before = body.blocks.len();
    for of in flow.loops().iter() {
        let entries: Vec<Incoming> = flow.entries(of).collect();
        if let [only] = entries[..] {
            if body.blocks[only.from].term.exit != Exit::Jump {
                body.split_edge(only.from, only.index as usize);
            }
            continue;
        }
        let preheader = landing_for(body, flow.loops().header(of));
        body.blocks[preheader].name = None;
        entries.iter().for_each(|&entry| entry.edge_mut(body).target = preheader);
    }
    let flow = cx.flow.of(body);
    let changed = pass(body, &Induction::new(body, flow.clone()));
    if !changed && body.blocks.len() > blocks_before {
        simplify_blocks(body, flow.cfg(), cx.flow);
    }
    changed
}

/// The block before `of`, during [`with_preheaders`].
pub(super) fn preheader(flow: &ControlFlow, of: Loop) -> Block {
    flow.cfg().incoming(flow.loops().header(of))[0].from
}
