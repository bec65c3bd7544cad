//! Sparing jumps by copying the short blocks that they lead to.

use super::copy::{copy_block, repair, size_of};
use crate::analysis::{Incoming, Loop};
use crate::flow::Context;
use crate::ir::{Block, Body, Effects, Exit, Value};

/// Moves the test of each loop from its top to its bottom, with a copy before the loop as a guard.
///
/// That spares the jump back, and what the body does first is then sure to run once the loop is
/// entered, so it can be hoisted even if it may trap.
pub(crate) fn rotate_loops(body: &mut Body, cx: Context<'_>) -> bool {
    let flow = cx.flow.of(body);
    if !flow.has_cycle() {
        return false;
    }
    let mut room = cx.room(body);
    let tests_first = |&of: &Loop| {
        let leaves = |block: Block| {
            let term = &body.blocks[block].term;
            term.exit == Exit::Branch && term.successors().any(|to| !flow.loops().contains(of, to))
        };
        leaves(flow.loops().header(of)) && !flow.back_edges(of).all(|at| leaves(at.from))
    };
    for of in flow.loops().iter().filter(tests_first).collect::<Vec<Loop>>() {
        let header = flow.loops().header(of);
        let size = size_of(body, &[header]);
        if size <= cx.budgets.loops.rotated_test && room.take(size) {
            let guard = copy_block(body, header);
            flow.entries(of).for_each(|entry| entry.edge_mut(body).target = guard);
        }
    }
    repair(body)
}

/// Gives the arms of a branch their own copies of a short join that branches again or returns.
pub(crate) fn duplicate_tails(body: &mut Body, cx: Context<'_>) -> bool {
    if body.blocks.len() < 3 {
        return false;
    }
    let flow = cx.flow.of(body);
    let (cfg, loops, budgets) = (flow.cfg(), flow.loops(), &cx.budgets.loops);
    let (mut room, uses) = (cx.room(body), body.use_counts());
    let mut rungs = body.block_table();
    for &join in cfg.order().iter().rev() {
        let data = &body.blocks[join];
        let below = data.term.successors().map(|to| rungs[to]).max().unwrap_or(0);
        rungs[join] = if cfg.incoming(join).len() < 2 { below } else { 0 };
        let size = size_of(body, &[join]);
        let longest = if loops.depth(join) > 0 { budgets.hot_tail } else { budgets.tail };
        if cfg.incoming(join).len() < 2
            || below == budgets.ladder
            || cfg.is_header(join)
            || !matches!(data.term.exit, Exit::Branch | Exit::Return)
            || size > longest
            || data.insts.iter().any(|inst| inst.op.is_allocation())
        {
            continue;
        }
        // A constant for a parameter needs a block on its edge, and so a jump too. So does a value
        // that only this edge needs, if the other edge is to be spared it.
        let jumps = |&at: &Incoming| {
            let from = &body.blocks[at.from];
            let is_for_edge = |&arg: &Value| {
                let mut last = from.insts.iter().rev().take(longest);
                last.any(|it| it.results[..] == [arg] && it.op.effects(cx.module) == Effects::NONE)
                    && uses[arg] == 1
            };
            let needs_block = |arg: &Value| body.as_const(*arg).is_some() || is_for_edge(arg);
            from.term.exit == Exit::Jump || at.edge(body).args.iter().any(needs_block)
        };
        let arms: Vec<Incoming> = cfg.incoming(join).iter().copied().filter(jumps).collect();
        // One arm can fall through.
        for &arm in arms.iter().skip(1).take_while(|_| room.take(size)) {
            let copy = copy_block(body, join);
            arm.edge_mut(body).target = copy;
            (rungs[join], rungs[copy]) = (below + 1, below + 1);
        }
    }
    repair(body)
}
