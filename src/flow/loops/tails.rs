//! Sparing jumps by copying the short blocks that they lead to.

use super::Scope;
use super::copy::{copy_block, edge, edge_mut, repair, size_of};
use crate::analysis::counters::LoopNest;
use crate::analysis::{Cfg, Dominators, Incoming, Loop, Loops};
use crate::ir::{Block, Body, Exit};

/// The most operations in a loop's test that rotation copies.
const LONGEST_TEST: usize = 16;
/// The most operations that are copied to spare a jump in a loop, and elsewhere.
const LONGEST_HOT_TAIL: usize = 8;
const LONGEST_TAIL: usize = 3;
/// The most copied joins on one path, before one stays a join. A longer ladder of copies makes
/// every variable on it need a phi at every rung.
const LONGEST_LADDER: u32 = 8;

/// Moves the test of each loop from its top to its bottom, with a copy before the loop as a guard.
///
/// That spares the jump back, and what the body does first is then sure to run once the loop is
/// entered, so it can be hoisted even if it may trap.
pub(crate) fn rotate_loops(body: &mut Body, scope: &Scope<'_>) -> bool {
    let Some(nest) = scope.for_speed().then(|| LoopNest::compute(body)).flatten() else {
        return false;
    };
    let mut room = scope.room(body);
    let tests_first = |&of: &Loop| {
        let leaves = |block: Block| {
            let term = &body.blocks[block].term;
            term.exit == Exit::Branch && term.successors().any(|to| !nest.loops.contains(of, to))
        };
        leaves(nest.loops.header(of)) && !nest.back_edges(of).all(|at| leaves(at.from))
    };
    for of in nest.loops.iter().filter(tests_first).collect::<Vec<Loop>>() {
        let header = nest.loops.header(of);
        let size = size_of(body, &[header]);
        if size <= LONGEST_TEST * scope.effort && room.take(size) {
            let guard = copy_block(body, header);
            nest.entries(of).for_each(|entry| edge_mut(body, entry).target = guard);
        }
    }
    repair(body)
}

/// Gives the arms of a branch their own copies of a short join that branches again or returns.
pub(crate) fn duplicate_tails(body: &mut Body, scope: &Scope<'_>) -> bool {
    if !scope.for_speed() || body.blocks.len() < 3 {
        return false;
    }
    let cfg = Cfg::compute(body);
    let loops = Loops::compute(&cfg, &Dominators::compute(&cfg));
    let mut room = scope.room(body);
    let mut rungs = body.block_table();
    for &join in cfg.order().iter().rev() {
        let data = &body.blocks[join];
        let below = data.term.successors().map(|to| rungs[to]).max().unwrap_or(0);
        rungs[join] = if cfg.incoming(join).len() < 2 { below } else { 0 };
        let size = size_of(body, &[join]);
        let longest = if loops.depth(join) > 0 { LONGEST_HOT_TAIL } else { LONGEST_TAIL };
        if cfg.incoming(join).len() < 2
            || below == LONGEST_LADDER
            || cfg.is_header(join)
            || !matches!(data.term.exit, Exit::Branch | Exit::Return)
            || size > longest * scope.effort
            || data.insts.iter().any(|inst| inst.op.is_allocation())
        {
            continue;
        }
        // A constant for a parameter needs a block on its edge, and so a jump too.
        let jumps = |&at: &Incoming| {
            body.blocks[at.from].term.exit == Exit::Jump
                || edge(body, at).args.iter().any(|&arg| body.as_const(arg).is_some())
        };
        let arms: Vec<Incoming> = cfg.incoming(join).iter().copied().filter(jumps).collect();
        // One arm can fall through.
        for &arm in arms.iter().skip(1).take_while(|_| room.take(size)) {
            let copy = copy_block(body, join);
            edge_mut(body, arm).target = copy;
            (rungs[join], rungs[copy]) = (below + 1, below + 1);
        }
    }
    repair(body)
}
