//! Lets a value reach a join on the operand stack.
//!
//! Where every way into a join assigns one variable, the join does the assigning. That saves a
//! `local.set` on each way, and a reference can keep a non-nullable local.

use super::narrowing::Tests;
use super::select::is_copy;
use crate::analysis::{Cfg, Incoming, Liveness};
use crate::budgets::linear::LIVE_RANGES;
use crate::ir::{Block, BlockData, Body, Exit, Type, Value};

/// How far before the end of a block an assignment is looked for.
const FARTHEST: usize = 16;

/// How one edge gets the value that it passes.
#[derive(Clone, Copy)]
struct Source {
    edge: Incoming,
    /// The index of the assignment in the block that the edge leaves.
    at: usize,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// The value is not needed for anything else.
    Direct,
    /// Its block also reads it, so it needs a local as well.
    Shared,
    /// It is a constant that was assigned before a branch, and can move to the edge.
    Constant,
}

/// Gives parameters to joins that are reached by forward edges alone. Edges with arguments are jumps.
pub(super) fn pass_values_to_joins(tests: &Tests<'_>, body: &mut Body, cfg: &Cfg) {
    let is_join = |&block: &Block| cfg.incoming(block).len() > 1 && !cfg.is_header(block);
    let joins: Vec<Block> = cfg.order().iter().copied().filter(is_join).collect();
    if joins.is_empty() {
        return;
    }
    let mut assignments = body.value_table::<u32>();
    body.blocks.values().flat_map(BlockData::defs).for_each(|it| assignments[it] += 1);
    let edges = LIVE_RANGES.of(body.size());
    let live = Liveness::compute_within(body, cfg, |it| assignments[it] > 1, edges);
    let known_blocks = body.blocks.next_key();
    for join in joins {
        let finder = Finder { tests, body, cfg, live: &live, known_blocks };
        if let Some((variable, sources)) = finder.best(join) {
            sources.into_iter().for_each(|source| pass(body, variable, source));
            body.blocks[join].params = vec![variable];
        }
    }
}

struct Finder<'a> {
    tests: &'a Tests<'a>,
    body: &'a Body,
    cfg: &'a Cfg,
    live: &'a Liveness,
    /// The blocks from this one on were added since `live` was computed.
    known_blocks: Block,
}

impl Finder<'_> {
    /// The variable that `join` gains most by receiving. Its liveness is known.
    fn best(&self, join: Block) -> Option<(Value, Vec<Source>)> {
        let edges = self.cfg.incoming(join);
        let assigned = self.body.blocks[edges[0].from].insts.iter().rev().take(FARTHEST);
        let option = |&variable: &Value| {
            let sources = edges.iter().map(|&edge| self.source(join, edge, variable));
            let sources: Vec<Source> = sources.collect::<Option<_>>()?;
            let shared = sources.iter().filter(|it| it.kind == Kind::Shared).count();
            let allowed = usize::from(matches!(self.body.ty(variable), Type::NonNull(_)));
            if shared <= allowed { Some((shared, variable, sources)) } else { None }
        };
        let variables = assigned.flat_map(|inst| &inst.results);
        let options = variables.filter(|&&it| self.live.is_live_in(join, it)).filter_map(option);
        options.min_by_key(|&(shared, ..)| shared).map(|(_, variable, sources)| (variable, sources))
    }

    fn source(&self, join: Block, edge: Incoming, variable: Value) -> Option<Source> {
        let BlockData { insts, term, .. } = &self.body.blocks[edge.from];
        let mut near = insts.iter().enumerate().rev().take(FARTHEST);
        let (at, maker) = near.find(|(_, inst)| inst.results.contains(&variable))?;
        if maker.results.len() > 1 {
            return None;
        }
        let mut later = insts[at + 1..].iter().flat_map(|inst| &inst.args).chain(&term.args);
        let is_read = later.any(|&it| it == variable);
        let kind = match term.exit {
            Exit::Jump if is_read => Kind::Shared,
            Exit::Jump => Kind::Direct,
            Exit::Branch => {
                let other = term.edges[1 - edge.index as usize].target;
                if other >= self.known_blocks || self.live.is_live_in(other, variable) {
                    return None;
                }
                let test = self.tests.of(self.body, edge.from);
                let is_constant = is_copy(maker.op) && self.body.as_const(maker.args[0]).is_some();
                if test
                    .is_some_and(|it| (it.reference, it.passed) == (variable, edge.index as usize))
                {
                    Kind::Direct
                } else if is_constant && !is_read && self.cfg.incoming(join).len() == 2 {
                    Kind::Constant
                } else {
                    return None;
                }
            }
            _ => return None,
        };
        Some(Source { edge, at, kind })
    }
}

/// Has the edge of `source` pass what its block assigned to `variable`.
fn pass(body: &mut Body, variable: Value, Source { edge, at, kind }: Source) {
    let passed = if kind == Kind::Constant {
        body.blocks[edge.from].insts.remove(at).args[0]
    } else {
        let passed = body.add_value(body.ty(variable), None);
        let BlockData { insts, term, .. } = &mut body.blocks[edge.from];
        insts[at].results[0] = passed;
        let later = insts[at + 1..].iter_mut().flat_map(|inst| &mut inst.args);
        later.chain(&mut term.args).filter(|it| **it == variable).for_each(|it| *it = passed);
        passed
    };
    let jumps = body.blocks[edge.from].term.exit == Exit::Jump;
    let home = if jumps { edge.from } else { body.split_edge(edge.from, edge.index as usize) };
    body.blocks[home].term.edges[0].args.push(passed);
}
