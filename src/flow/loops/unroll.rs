//! Unrolling a short loop completely, by peeling every iteration that it is predicted to run.
//!
//! The tests then fold and the loop itself becomes unreachable. Indices become constants, so an
//! array that only the loop kept in memory can go.

use smallvec::SmallVec;

use super::copy::{peel, repair, size_of};
use super::predict::{Fact, Known, Path};
use crate::analysis::counters::passed;
use crate::analysis::webs::Webs;
use crate::analysis::{ControlFlow, Loop};
use crate::flow::Context;
use crate::ir::{Block, Body, Op};

/// Unrolls the loops that run a small, constant number of times.
pub(crate) fn unroll_loops(body: &mut Body, cx: Context<'_>) -> bool {
    let flow = cx.flow.of(body);
    if !flow.has_cycle() {
        return false;
    }
    let budgets = &cx.budgets.loops;
    let (known, mut webs) = (Known::new(body, cx), None);
    let mut room = cx.room(body);
    let mut chosen: Vec<(Loop, usize)> = Vec::new();
    for of in flow.loops().iter() {
        let blocks = flow.loops().blocks(of);
        let holds_chosen =
            |&(last, _): &(Loop, usize)| flow.loops().contains(of, flow.loops().header(last));
        if blocks.len() > budgets.unrolled_blocks
            || !budgets.unrolled_for_array.admits(size_of(body, blocks))
            || chosen.iter().rev().take(blocks.len()).any(holds_chosen)
        {
            continue;
        }
        let Some(Unrolled { trips, size }) = predict(&known, &flow, of) else { continue };
        let pays = budgets.unrolled_for_speed.admits(size)
            || budgets.unrolled_for_array.admits(size)
                && indexes_local_array(body, blocks, webs.get_or_insert_with(|| cx.webs(body)));
        if pays && room.take(size) {
            chosen.push((of, trips));
        }
    }
    chosen.iter().for_each(|&(of, trips)| peel(body, &flow, of, trips));
    repair(body)
}

struct Unrolled {
    /// How often the header runs.
    trips: usize,
    /// How many operations will not fold.
    size: usize,
}

fn predict(known: &Known<'_>, flow: &ControlFlow, of: Loop) -> Option<Unrolled> {
    let Known { body, cx, .. } = *known;
    let params = &body.blocks[flow.loops().header(of)].params;
    let spine = flow.spine(of);
    let aside = size_of(body, flow.loops().blocks(of)) - size_of(body, &spine);
    let mut path = Path::new(known);
    let mut size = 0;
    for trips in 1..=cx.budgets.loops.trips {
        let arriving = |index: usize| match trips {
            1 => passed(body, flow.entries(of), index),
            _ => passed(body, flow.back_edges(of), index),
        };
        let facts: SmallVec<[Option<Fact>; 8]> =
            (0..params.len()).map(|index| path.get(arriving(index)?)).collect();
        facts.iter().flatten().next()?;
        params.iter().zip(facts).for_each(|(&param, fact)| path.set(param, fact));
        for &block in &spine {
            let data = &body.blocks[block];
            size += path.run(data);
            match path.choice(&data.term).map(|edge| data.term.edges[edge].target) {
                Some(next) if !flow.loops().contains(of, next) => {
                    return Some(Unrolled { trips, size });
                }
                Some(_) => {}
                None => size += usize::from(data.term.edges.len() > 1),
            }
        }
        size += aside;
    }
    None
}

fn indexes_local_array(body: &Body, blocks: &[Block], webs: &Webs) -> bool {
    blocks.iter().flat_map(|&block| &body.blocks[block].insts).any(|inst| {
        matches!(inst.op, Op::GetItem(_) | Op::SetItem(_) | Op::PtrAdd)
            && body.as_const(inst.args[1]).is_none()
            && webs.of(inst.args[0]).could_vanish()
            && webs.of(inst.args[0]).is_new()
    })
}
