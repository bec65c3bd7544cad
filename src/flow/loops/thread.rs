//! Jump threading: an edge that decides the branch after a join gets its own copy of the join,
//! without the branch. This is what dissolves the flags and optional results of inlined calls.

use super::copy::{copy_block, repair};
use super::predict::{Fact, Known, Path};
use crate::analysis::{Cfg, Incoming};
use crate::flow::Context;
use crate::ir::{Block, Body, Const, Edge, Exit, Terminator};

/// How many blocks back the conditions that led to an edge are looked for.
const LOOK_BACK: usize = 4;

/// Takes edges past the branches that they decide.
pub(crate) fn thread_jumps(body: &mut Body, cx: Context<'_>) -> bool {
    let flow = cx.flow.of(body);
    let (cfg, budgets) = (flow.cfg(), &cx.budgets.loops);
    let is_candidate = |&block: &Block| {
        let data = &body.blocks[block];
        cfg.incoming(block).len() > 1
            && matches!(data.term.exit, Exit::Branch | Exit::Switch)
            && data.insts.len() <= budgets.threaded_join
    };
    let joins: Vec<Block> = cfg.order().iter().copied().filter(is_candidate).collect();
    if joins.is_empty() {
        return false;
    }
    let (known, mut room) = (Known::new(body, cx), cx.room(body));
    let merges_new_object = |join: Block| {
        let mut args = cfg.incoming(join).iter().flat_map(|at| &at.edge(body).args);
        args.any(|&arg| matches!(known.get(arg), Some(Fact::Made(_))))
    };
    let mut threads: Vec<(Block, usize, Vec<Incoming>)> = Vec::new();
    for &join in joins.iter().filter(|&&join| cx.budgets.for_speed || merges_new_object(join)) {
        let incoming = cfg.incoming(join).iter();
        let mut decided: Vec<(usize, Incoming)> =
            incoming.filter_map(|&at| Some((choice(&known, cfg, at)?, at))).collect();
        if cfg.is_header(join) && decided.len() < cfg.incoming(join).len() {
            // A new way into the middle of a loop would leave it without a header.
            let loops = flow.loops();
            decided.retain(|&(choice, at)| {
                let leaves = !loops.headed_by(join).is_none_or(|of| {
                    loops.contains(of, body.blocks[join].term.edges[choice].target)
                });
                leaves && cfg.is_retreating(at.from, join)
            });
        }
        decided.sort_unstable();
        for group in decided.chunk_by(|a, b| a.0 == b.0) {
            if room.take(body.blocks[join].insts.len() + 1) {
                threads.push((join, group[0].0, group.iter().map(|&(_, at)| at).collect()));
            }
        }
    }
    if body.size() > budgets.always_threaded + threads.len() * budgets.operations_per_thread {
        return false;
    }
    // The copies take their jumps last, so that they inherit the threads of the edges they keep.
    let copies: Vec<Block> = threads.iter().map(|&(join, ..)| copy_block(body, join)).collect();
    for ((.., edges), &copy) in threads.iter().zip(&copies) {
        edges.iter().for_each(|&at| at.edge_mut(body).target = copy);
    }
    for (&(join, choice, _), &copy) in threads.iter().zip(&copies) {
        let term = &body.blocks[join].term;
        body.blocks[copy].term = Terminator::jump(term.edges[choice].clone(), term.pos);
    }
    repair(body)
}

/// The edge by which the target of `at` is left, when it is entered by `at`.
fn choice(known: &Known<'_>, cfg: &Cfg, at: Incoming) -> Option<usize> {
    let (body, mut path) = (known.body, Path::new(known));
    let only_way_in = |at: &Incoming| match cfg.incoming(at.from) {
        &[only] => Some(only),
        _ => None,
    };
    for earlier in std::iter::successors(Some(at), only_way_in).take(LOOK_BACK) {
        let term = &body.blocks[earlier.from].term;
        if term.exit == Exit::Branch {
            path.set(term.args[0], Some(Fact::Is(Const::Bool(earlier.index == 0))));
        }
    }
    let Edge { target, args } = at.edge(body);
    let join = &body.blocks[*target];
    path.pass(args, &join.params);
    path.run(join);
    path.choice(&join.term)
}
