//! Jump threading: an edge that decides the branch after a join gets its own copy of the join,
//! without the branch. This is what dissolves the flags and optional results of inlined calls.

use smallvec::SmallVec;

use super::Scope;
use super::copy::{copy_block, edge, edge_mut, repair};
use super::predict::{Fact, Path};
use crate::analysis::definitions::Definitions;
use crate::analysis::{Cfg, Dominators, Incoming, Loops};
use crate::ir::{Block, Body, Const, Edge, Exit, Terminator, Value};

/// The most instructions that are copied to spare one branch.
const LONGEST_JOIN: usize = 8;
/// How many blocks back the conditions that led to an edge are looked for.
const LOOK_BACK: usize = 4;
/// Any change costs a walk over the whole body, and a large body always has a few more threads. So
/// past the first size, there must be one for every so many operations.
const ALWAYS_THREADED: usize = 10_000;
const OPERATIONS_PER_THREAD: usize = 1_000;

/// Takes edges past the branches that they decide.
pub(crate) fn thread_jumps(body: &mut Body, scope: &Scope<'_>) -> bool {
    let cfg = Cfg::compute(body);
    let is_candidate = |&block: &Block| {
        let data = &body.blocks[block];
        cfg.incoming(block).len() > 1
            && matches!(data.term.exit, Exit::Branch | Exit::Switch)
            && data.insts.len() <= LONGEST_JOIN * scope.effort
    };
    let joins: Vec<Block> = cfg.order().iter().copied().filter(is_candidate).collect();
    if joins.is_empty() {
        return false;
    }
    let finder = Finder { body, scope, cfg: &cfg, definitions: Definitions::compute(body) };
    let mut loops = None;
    let mut room = scope.room(body);
    let mut threads: Vec<(Block, usize, Vec<Incoming>)> = Vec::new();
    for &join in joins.iter().filter(|&&join| scope.for_speed() || finder.merges_new_object(join)) {
        let incoming = cfg.incoming(join).iter();
        let mut decided: Vec<(usize, Incoming)> =
            incoming.filter_map(|&at| Some((finder.choice(at)?, at))).collect();
        if cfg.is_header(join) && decided.len() < cfg.incoming(join).len() {
            // A new way into the middle of a loop would leave it without a header.
            let loops =
                loops.get_or_insert_with(|| Loops::compute(&cfg, &Dominators::compute(&cfg)));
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
    if body.size() > ALWAYS_THREADED + threads.len() * OPERATIONS_PER_THREAD {
        return false;
    }
    // The copies take their jumps last, so that they inherit the threads of the edges they keep.
    let copies: Vec<Block> = threads.iter().map(|&(join, ..)| copy_block(body, join)).collect();
    for ((.., edges), &copy) in threads.iter().zip(&copies) {
        edges.iter().for_each(|&at| edge_mut(body, at).target = copy);
    }
    for (&(join, choice, _), &copy) in threads.iter().zip(&copies) {
        let term = &body.blocks[join].term;
        body.blocks[copy].term = Terminator::jump(term.edges[choice].clone(), term.pos);
    }
    repair(body)
}

struct Finder<'a> {
    body: &'a Body,
    scope: &'a Scope<'a>,
    cfg: &'a Cfg,
    definitions: Definitions,
}

impl Finder<'_> {
    fn new_object(&self, value: Value) -> Option<Fact> {
        self.definitions.inst(self.body, value)?.op.allocated().map(Fact::Object)
    }

    fn merges_new_object(&self, join: Block) -> bool {
        let mut args = self.cfg.incoming(join).iter().flat_map(|&at| &edge(self.body, at).args);
        args.any(|&arg| self.new_object(arg).is_some())
    }

    /// The edge by which the target of `at` is left, when it is entered by `at`.
    fn choice(&self, at: Incoming) -> Option<usize> {
        let mut path = Path::new(self.body, &self.scope.module.types);
        let only_way_in = |at: &Incoming| match self.cfg.incoming(at.from) {
            &[only] => Some(only),
            _ => None,
        };
        for earlier in std::iter::successors(Some(at), only_way_in).take(LOOK_BACK) {
            let term = &self.body.blocks[earlier.from].term;
            if term.exit == Exit::Branch {
                path.set(term.args[0], Some(Fact::Is(Const::Bool(earlier.index == 0))));
            }
        }
        let Edge { target, args } = edge(self.body, at);
        let join = &self.body.blocks[*target];
        let facts: SmallVec<[Option<Fact>; 8]> =
            args.iter().map(|&arg| path.get(arg).or_else(|| self.new_object(arg))).collect();
        join.params.iter().zip(facts).for_each(|(&param, fact)| path.set(param, fact));
        path.run(join);
        path.choice(&join.term)
    }
}
