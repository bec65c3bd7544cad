//! Peeling: running the first iteration of a loop before it, where the others are then simpler.

use super::Scope;
use super::copy::{edge, peel, repair, size_of};
use super::invariants::Invariants;
use crate::analysis::counters::LoopNest;
use crate::analysis::{Incoming, Loop};
use crate::ir::{Body, Effects, Inst, Op, Value};

/// The most operations in a loop that is peeled to remove an allocation, and to remove a load.
const LARGEST_FOR_OBJECT: usize = 120;
const LARGEST_FOR_INVARIANT: usize = 24;

/// Peels the loops that replace an object from outside by a new one in each iteration, and those
/// with an invariant operation that could not be hoisted because it may fail.
pub(crate) fn peel_loops(body: &mut Body, scope: &Scope<'_>) -> bool {
    let Some(nest) = LoopNest::compute(body) else { return false };
    let invariants = scope.for_speed().then(|| Invariants::compute(body, &nest, scope));
    let mut room = scope.room(body);
    let mut chosen = Vec::new();
    for of in nest.loops.iter() {
        let blocks = nest.loops.blocks(of);
        let holds_chosen = |&last: &Loop| nest.loops.contains(of, nest.loops.header(last));
        if blocks.len() > LARGEST_FOR_OBJECT
            || chosen.iter().rev().take(blocks.len()).any(holds_chosen)
        {
            continue;
        }
        let size = size_of(body, blocks);
        let repeats_work = |invariants: &Invariants<'_>| {
            let insts = nest.spine(of).into_iter().flat_map(|block| &body.blocks[block].insts);
            insts.filter(|inst| !matches!(inst.op, Op::Call(_) | Op::CallIndirect(_))).any(|inst| {
                inst.args.iter().all(|&arg| nest.is_invariant(of, arg))
                    && invariants.is_steady(body, of, inst)
            })
        };
        let pays = size <= LARGEST_FOR_OBJECT * scope.effort
            && renews_object(body, &nest, of, scope)
            || size <= LARGEST_FOR_INVARIANT * scope.effort
                && invariants.as_ref().is_some_and(repeats_work);
        if pays && room.take(size) {
            chosen.push(of);
        }
    }
    chosen.iter().for_each(|&of| peel(body, &nest, of, 1));
    repair(body)
}

/// Whether a parameter of the header is a new object on the way back but not on the way in, and
/// the loop keeps that object to itself.
fn renews_object(body: &Body, nest: &LoopNest, of: Loop, scope: &Scope<'_>) -> bool {
    let is_new = |value: Value| {
        nest.definitions.inst(body, value).is_some_and(|inst: &Inst| inst.op.allocated().is_some())
    };
    let escapes = |value: Value| {
        let blocks = nest.loops.blocks(of).iter().map(|&block| &body.blocks[block]);
        blocks.flat_map(|block| block.operations()).any(|(op, args)| {
            let kept = if op.is_store() { &args[args.len() - 1..] } else { args };
            op.effects(scope.module).intersects(Effects::ESCAPES) && kept.contains(&value)
        })
    };
    let params = &body.blocks[nest.loops.header(of)].params;
    params.iter().enumerate().any(|(index, &param)| {
        let arg = |at: Incoming| edge(body, at).args[index];
        nest.back_edges(of)
            .map(arg)
            .all(|it| is_new(it) && !nest.is_invariant(of, it) && !escapes(it))
            && !nest.entries(of).map(arg).all(is_new)
            && !escapes(param)
    })
}
