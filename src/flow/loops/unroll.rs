//! Unrolling a short loop completely, by peeling every iteration that it is predicted to run.
//!
//! The tests then fold and the loop itself becomes unreachable. Indices become constants, so an
//! array that only the loop kept in memory can go.

use smallvec::SmallVec;

use super::Scope;
use super::copy::{peel, repair, size_of};
use super::predict::{Fact, Path};
use crate::analysis::Loop;
use crate::analysis::counters::LoopNest;
use crate::analysis::webs::Webs;
use crate::ir::{Block, Body, Op};

/// The most times that a loop may start an iteration.
const MOST_TRIPS: usize = 17;
/// The most operations that may be left of an unrolled loop: to spare its tests, or its array.
const LARGEST_FOR_SPEED: usize = 100;
const LARGEST_FOR_ARRAY: usize = 200;

/// Unrolls the loops that run a small, constant number of times.
pub(crate) fn unroll_loops(body: &mut Body, scope: &Scope<'_>) -> bool {
    let Some(nest) = LoopNest::compute(body) else { return false };
    let mut webs = None;
    let mut room = scope.room(body);
    let mut chosen: Vec<(Loop, usize)> = Vec::new();
    for of in nest.loops.iter() {
        let blocks = nest.loops.blocks(of);
        let holds_chosen =
            |&(last, _): &(Loop, usize)| nest.loops.contains(of, nest.loops.header(last));
        if blocks.len() > LARGEST_FOR_ARRAY
            || size_of(body, blocks) > LARGEST_FOR_ARRAY * scope.effort
            || chosen.iter().rev().take(blocks.len()).any(holds_chosen)
        {
            continue;
        }
        let Some(Unrolled { trips, size }) = predict(body, &nest, of, scope) else { continue };
        let pays = scope.for_speed() && size <= LARGEST_FOR_SPEED * scope.effort
            || size <= LARGEST_FOR_ARRAY * scope.effort
                && indexes_local_array(body, blocks, webs.get_or_insert_with(|| scope.webs(body)));
        if pays && room.take(size) {
            chosen.push((of, trips));
        }
    }
    chosen.iter().for_each(|&(of, trips)| peel(body, &nest, of, trips));
    repair(body)
}

struct Unrolled {
    /// How often the header runs.
    trips: usize,
    /// How many operations will not fold.
    size: usize,
}

fn predict(body: &Body, nest: &LoopNest, of: Loop, scope: &Scope<'_>) -> Option<Unrolled> {
    let params = &body.blocks[nest.loops.header(of)].params;
    let spine = nest.spine(of);
    let aside = size_of(body, nest.loops.blocks(of)) - size_of(body, &spine);
    let mut path = Path::new(body, &scope.module.types);
    let mut size = 0;
    for trips in 1..=MOST_TRIPS * scope.effort {
        let passed = |index: usize| match trips {
            1 => LoopNest::passed(body, nest.entries(of), index),
            _ => LoopNest::passed(body, nest.back_edges(of), index),
        };
        let facts: SmallVec<[Option<Fact>; 8]> =
            (0..params.len()).map(|index| path.get(passed(index)?)).collect();
        facts.iter().flatten().next()?;
        params.iter().zip(facts).for_each(|(&param, fact)| path.set(param, fact));
        for &block in &spine {
            let data = &body.blocks[block];
            size += path.run(data);
            match path.choice(&data.term).map(|edge| data.term.edges[edge].target) {
                Some(next) if !nest.loops.contains(of, next) => {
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
