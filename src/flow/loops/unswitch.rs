//! Unswitching: a branch that goes the same way in every iteration is taken once, before its loop,
//! and chooses between copies of the loop that lack it.

use super::copy::{copy_loop, preheader, repair, size_of, with_preheaders};
use crate::analysis::counters::Induction;
use crate::analysis::{Loop, is_less};
use crate::flow::Context;
use crate::flow::clean::must_run;
use crate::ir::{Block, Body, Const, Edge, Exit, HeapKind, Inst, Op, Terminator, Value};

/// How many values are looked at to show that a condition is assigned.
const MOST_SOURCES: usize = 32;

/// Takes one such branch out of each loop that is small enough, outer loops first.
pub(crate) fn unswitch_loops(body: &mut Body, cx: Context<'_>) -> bool {
    with_preheaders(body, cx, |body, induction| {
        let (loops, budgets) = (induction.flow.loops(), &cx.budgets.loops);
        let mut room = cx.room(body);
        let mut is_copied = body.block_table();
        let mut chosen = Vec::new();
        for of in loops.iter().rev() {
            let blocks = loops.blocks(of);
            if is_copied[blocks[0]] || !budgets.unswitched.admits(blocks.len()) {
                continue;
            }
            let added =
                |block: Block| size_of(body, blocks) * (body.blocks[block].term.edges.len() - 1);
            let pays = |&block: &Block| {
                can_leave(body, cx, induction, of, block) && budgets.unswitched.admits(added(block))
            };
            if let Some(block) = blocks.iter().copied().find(pays)
                && room.take(added(block))
            {
                blocks.iter().for_each(|&block| is_copied[block] = true);
                chosen.push((of, block));
            }
        }
        chosen.iter().for_each(|&(of, block)| unswitch(body, induction, of, block));
        repair(body)
    })
}

/// Whether the branch that ends `block` can be taken before `of`, and runs less often there.
fn can_leave(body: &Body, cx: Context<'_>, induction: &Induction, of: Loop, block: Block) -> bool {
    let (flow, data) = (&induction.flow, &body.blocks[block]);
    let (Exit::Branch | Exit::Switch, &[condition]) = (data.term.exit, &data.term.args[..]) else {
        return false;
    };
    let runs = |block: Block| flow.frequencies().block(block);
    // Branching on `undef` is a fault, which a loop may avoid by not getting that far.
    let comes_first = || {
        block == flow.loops().header(of)
            && !data.insts.iter().any(|it| must_run(body, cx.module, it))
    };
    body.as_const(condition).is_none()
        && induction.is_invariant(of, condition)
        && is_less(runs(preheader(flow, of)), runs(block))
        && (comes_first() || is_assigned(body, cx, induction, condition))
}

/// Whether `value` cannot be `undef`.
fn is_assigned(body: &Body, cx: Context<'_>, induction: &Induction, value: Value) -> bool {
    // A program may not store or pass `undef`, but the frame of a generator may hold it.
    let mut kinds = cx.module.types.iter().map(|(_, data)| &data.kind);
    let has_frames = kinds.any(|kind| matches!(kind, HeapKind::Generator { .. }));
    let (mut seen, mut pending) = (Vec::new(), vec![value]);
    while let Some(value) = pending.pop() {
        if seen.contains(&value) {
            continue;
        }
        seen.push(value);
        let definitions = &induction.definitions;
        match (body.as_const(value), definitions.block(value), definitions.inst(body, value)) {
            _ if seen.len() > MOST_SOURCES => return false,
            (Some(Const::Undef), ..) => return false,
            (Some(_), ..) => {}
            (_, None, _) if !has_frames => {}
            (.., Some(inst)) if inst.op.is_allocation() || inst.op.is_load() && !has_frames => {}
            (.., Some(Inst { op: Op::Prim(_), .. })) if cx.module.target.strict_undef => {}
            (.., Some(inst))
                if !matches!(inst.op, Op::Call(_))
                    && inst.op.effects(cx.module).is_functional() =>
            {
                pending.extend(&inst.args);
            }
            (_, Some(block), None) => {
                for at in induction.flow.cfg().incoming(block) {
                    let place = definitions.place(block, value);
                    let Some(&arg) = place.and_then(|it| at.edge(body).args.get(it)) else {
                        return false;
                    };
                    pending.push(arg);
                }
            }
            _ => return false,
        }
    }
    true
}

fn unswitch(body: &mut Body, induction: &Induction, of: Loop, block: Block) {
    let (flow, before) = (&induction.flow, preheader(&induction.flow, of));
    let (entry, mut choice) =
        (body.blocks[before].term.edges[0].clone(), body.blocks[block].term.clone());
    let last = choice.edges.len() - 1;
    for index in 0..=last {
        let (target, decided) = if index == last {
            (entry.target, block)
        } else {
            let copies = copy_loop(body, flow, of);
            (copies[&entry.target], copies[&block])
        };
        let term = &mut body.blocks[decided].term;
        *term = Terminator::jump(term.edges[index].clone(), term.pos);
        choice.edges[index] = Edge { target, args: entry.args.clone() };
    }
    body.blocks[before].term = choice;
}
