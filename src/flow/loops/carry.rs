//! Carrying a value round a loop, in place of a load of what the last iteration stored or loaded.
//!
//! In `a[i] = a[i - 1] + a[i - 2]` neither load is needed after the first iteration. That one still
//! runs them: in a copy of the start of the header, or else in a copy of the whole iteration.
//!
//! A load is only moved: to just after the access of the iteration before, where the rules forward it.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::copy::{copy_block, is_innermost, peel, preheader, repair, size_of, with_preheaders};
use super::places::{Iteration, Places};
use crate::analysis::counters::Induction;
use crate::analysis::uses::Point;
use crate::analysis::{Incoming, Loop};
use crate::flow::Context;
use crate::ir::{Block, Body, Edge, Effects, Inst, Op, Terminator, Value};

/// A load that the iteration before can answer.
struct Carried {
    load: Point,
    /// The accesses that may be the last to touch its location there.
    sources: Vec<Point>,
}

/// The number of loads that carrying could remove at most.
pub(crate) fn loads_in_innermost_loops(body: &Body, cx: Context<'_>) -> usize {
    let flow = cx.flow.of(body);
    let innermost = flow.loops().iter().filter(|&of| is_innermost(&flow, of));
    let blocks = innermost.flat_map(|of| flow.loops().blocks(of));
    blocks.flat_map(|&block| &body.blocks[block].insts).filter(|inst| inst.op.is_load()).count()
}

/// Moves such loads, in the innermost loops.
pub(crate) fn carry_loads(body: &mut Body, cx: Context<'_>) -> bool {
    with_preheaders(body, cx, |body, induction| {
        let (flow, budgets) = (&induction.flow, &cx.budgets.loops);
        let mut room = cx.room(body);
        let mut chosen = Vec::new();
        for of in flow.loops().iter() {
            let blocks = flow.loops().blocks(of);
            if !is_innermost(flow, of) || size_of(body, blocks) > budgets.carrying {
                continue;
            }
            let (places, size) = (Places::new(body, cx, induction, of), size_of(body, blocks));
            let points =
                |block: Block| (0..body.blocks[block].insts.len()).map(move |at| (block, at));
            let loads = flow.spine(of).into_iter().flat_map(points);
            let found = loads.filter_map(|load| carried(&places, load));
            let mut found: Vec<Carried> = found.take(budgets.carried_loads).collect();
            // The start of the header can run twice, as far as it only reads and may trap.
            let only_reads =
                |inst: &&Inst| inst.op.effects(cx.module).without(Effects::READS).is_functional();
            let start = body.blocks[blocks[0]].insts.iter().take_while(only_reads).count();
            let is_early = |it: &Carried| it.load.0 == blocks[0] && it.load.1 < start;
            let peels = !found.iter().all(is_early)
                && budgets.peeled_for_invariant.admits(size)
                && room.take(size);
            found.retain(|it| peels || is_early(it));
            if !found.is_empty() {
                chosen.push((of, found, peels));
            }
        }
        chosen.iter().for_each(|(of, found, peels)| carry(body, induction, *of, found, *peels));
        repair(body)
    })
}

fn carried(places: &Places<'_>, load: Point) -> Option<Carried> {
    let Places { body, cx, induction, of, .. } = *places;
    let (flow, inst) = (&induction.flow, &body.blocks[load.0].insts[load.1]);
    if !inst.op.is_load() {
        return None;
    }
    let (now, next) = (places.of(inst, Iteration::Current)?, places.of(inst, Iteration::Next)?);
    let gives = |other: &Inst| {
        let is_twin = match (inst.op, other.op) {
            (Op::GetItem(a), Op::SetItem(b)) => a == b,
            (a, b) => a == b || b.is_store(),
        };
        is_twin && places.of(other, Iteration::Current).is_some_and(|it| it == next)
    };
    let mut sources = Vec::new();
    let mut known_after: FxHashMap<Block, bool> = FxHashMap::default();
    let mut is_past = false;
    for &block in flow.loops().blocks(of) {
        let data = &body.blocks[block];
        let mut is_known =
            flow.cfg().predecessors(block).all(|it| known_after.get(&it) == Some(&true));
        for (at, other) in data.insts.iter().enumerate() {
            is_past |= (block, at) == load;
            if !is_past && places.may_write(other, &now) {
                return None;
            }
            if gives(other) {
                sources.push((block, at));
                is_known = true;
            } else if places.may_write(other, &next) {
                is_known = false;
            }
        }
        let is_overwritten =
            data.term.op().is_some_and(|op| cx.summaries.may_write(op, now.slot, cx.module));
        if is_overwritten && !is_past {
            return None;
        }
        known_after.insert(block, is_known && !is_overwritten);
    }
    flow.back_edges(of).all(|at| known_after[&at.from]).then_some(Carried { load, sources })
}

/// Each load gets one variable that the sources assign, and one that holds it through an iteration.
fn carry(body: &mut Body, induction: &Induction, of: Loop, found: &[Carried], peels: bool) {
    let (flow, header) = (&induction.flow, induction.flow.loops().header(of));
    let copy =
        |from: Value, to: Value, like: &Inst| Inst::new(Op::SameAs, &[from], &[to], like.pos);
    let loads: Vec<Inst> =
        found.iter().map(|it| body.blocks[it.load.0].insts[it.load.1].clone()).collect();
    let variables: Vec<Value> =
        loads.iter().map(|it| body.import(body.values[it.results[0]])).collect();
    if !peels {
        let first = copy_block(body, header);
        let data = &mut body.blocks[first];
        data.insts.truncate(found[found.len() - 1].load.1 + 1);
        data.insts
            .extend(loads.iter().zip(&variables).map(|(it, &to)| copy(it.results[0], to, it)));
        data.term = Terminator::jump(Edge::new(header, &data.params), data.term.pos);
        Incoming { from: preheader(flow, of), index: 0 }.edge_mut(body).target = first;
    }
    let mut added: BTreeMap<Point, Vec<Inst>> = BTreeMap::new();
    for ((carried, load), &variable) in found.iter().zip(&loads).zip(&variables) {
        for &(block, at) in &carried.sources {
            let source = &body.blocks[block].insts[at];
            // A source that is itself carried leaves the rules no load to forward from.
            let again = if loads.contains(source) {
                copy(source.results[0], variable, load)
            } else {
                Inst::new(load.op, &source.args[..load.args.len()], &[variable], load.pos)
            };
            added.entry((block, at)).or_default().push(again);
        }
    }
    for ((block, at), insts) in added.into_iter().rev() {
        body.blocks[block].insts.splice(at + 1..at + 1, insts);
    }
    if peels {
        peel(body, flow, of, 1);
    }
    for ((carried, load), variable) in found.iter().zip(&loads).zip(variables) {
        let held = body.import(body.values[variable]);
        for inst in body.blocks[carried.load.0].insts.iter_mut().filter(|it| *it == load) {
            *inst = copy(held, load.results[0], load);
        }
        body.blocks[header].insts.insert(0, copy(variable, held, load));
    }
}
