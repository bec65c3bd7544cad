//! Peeling: running the first iteration of a loop before it, where the others are then simpler.

use super::copy::{peel, repair, size_of};
use super::invariants::Invariants;
use crate::analysis::counters::Induction;
use crate::analysis::{Incoming, Loop};
use crate::flow::Context;
use crate::ir::{Body, Effects, Op, Value};

/// Peels the loops that replace an object from outside by a new one in each iteration, and those
/// with an invariant operation that could not be hoisted because it may fail.
pub(crate) fn peel_loops(body: &mut Body, cx: Context<'_>) -> bool {
    let flow = cx.flow.of(body);
    if !flow.has_cycle() {
        return false;
    }
    let (induction, budgets) = (Induction::new(body, flow.clone()), &cx.budgets.loops);
    let mut invariants = None;
    let mut room = cx.room(body);
    let mut chosen = Vec::new();
    for of in flow.loops().iter() {
        let blocks = flow.loops().blocks(of);
        let holds_chosen = |&last: &Loop| flow.loops().contains(of, flow.loops().header(last));
        if blocks.len() > budgets.peeled_blocks
            || chosen.iter().rev().take(blocks.len()).any(holds_chosen)
        {
            continue;
        }
        let size = size_of(body, blocks);
        let mut repeats_work = || {
            let invariants = invariants.get_or_insert_with(|| Invariants::compute(body, &flow, cx));
            let insts = flow.spine(of).into_iter().flat_map(|block| &body.blocks[block].insts);
            insts.filter(|inst| !matches!(inst.op, Op::Call(_) | Op::CallIndirect(_))).any(|inst| {
                inst.args.iter().all(|&arg| induction.is_invariant(of, arg))
                    && invariants.is_steady(body, of, inst)
            })
        };
        let pays = budgets.peeled_for_object.admits(size)
            && renews_object(body, &induction, of, cx)
            || budgets.peeled_for_invariant.admits(size) && repeats_work();
        if pays && room.take(size) {
            chosen.push(of);
        }
    }
    chosen.iter().for_each(|&of| peel(body, &flow, of, 1));
    repair(body)
}

/// Whether a parameter of the header is a new object on the way back but not on the way in, and
/// the loop keeps that object to itself.
fn renews_object(body: &Body, induction: &Induction, of: Loop, cx: Context<'_>) -> bool {
    let (flow, definitions) = (&induction.flow, &induction.definitions);
    let is_new =
        |it: Value| definitions.inst(body, it).is_some_and(|it| it.op.allocated().is_some());
    let escapes = |value: Value| {
        let blocks = flow.loops().blocks(of).iter().map(|&block| &body.blocks[block]);
        blocks.flat_map(|block| block.operations()).any(|(op, args)| {
            let kept = if op.is_store() { &args[args.len() - 1..] } else { args };
            op.effects(cx.module).intersects(Effects::ESCAPES) && kept.contains(&value)
        })
    };
    let params = &body.blocks[flow.loops().header(of)].params;
    params.iter().enumerate().any(|(index, &param)| {
        let arg = |at: Incoming| at.edge(body).args[index];
        let is_own = |it: Value| is_new(it) && !induction.is_invariant(of, it) && !escapes(it);
        flow.back_edges(of).map(arg).all(is_own)
            && !flow.entries(of).map(arg).all(is_new)
            && !escapes(param)
    })
}
