//! One pass over the blocks, each after those that can reach it without going round a loop.
//!
//! Every edge out of a branch gets an output block of its own, where the branch's facts hold and
//! where objects can be allocated. A block with one way in continues the output block of that edge,
//! so a chain of blocks is one region. An edge that a folded branch never takes does not arrive,
//! and a block at which none arrives is skipped.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};

use super::back_edge::{BackEdge, Headers};
use super::counts::Counts;
use super::cursor::{Purpose, Source};
use super::duplicate::Conflict;
use super::engine::{Emit, Engine};
use super::guesses::{Claim, Guesses};
use super::input::Input;
use super::ledger::Ledger;
use super::ranges::Ranges;
use super::walk::{Arrival, Walk};
use crate::analysis::Incoming;
use crate::budgets::Room;
use crate::flow::{Context, Reason};
use crate::ir::{
    Block, BlockData, Body, Const, Edge, Effects, Exit, Op, Prim, Terminator, Type, Value, Values,
};

/// A finished walk.
pub(super) struct Visited {
    pub body: Body,
    pub ledger: Ledger,
    pub ranges: Ranges,
    pub counts: Counts,
    /// Objects that were allocated only because of a join.
    pub conflicts: Vec<Conflict>,
    /// The results, in the input, of selections that alone may have made an object real.
    pub selections: FxHashSet<Value>,
}

struct Visitor<'w, 'a, E> {
    walk: Walk<'w, 'a, E>,
    arrivals: FxHashMap<Block, SmallVec<[Arrival; 2]>>,
    headers: Headers,
    /// The output block in which each visited block started.
    started_in: SecondaryMap<Block, PackedOption<Block>>,
    conflicts: Vec<Conflict>,
    /// How many more objects may cross edges, beyond those that any edge may carry.
    carried: Room,
}

/// Walks over `input` once. Gives nothing if one of the `guesses` proved wrong.
pub(super) fn visit<'a>(
    input: &'a Input<'a>,
    engine: &mut impl Engine,
    guesses: &mut Guesses<'a>,
) -> Option<Visited> {
    let body = input.body;
    engine.begin(body);
    let (arrivals, headers, conflicts) = Default::default();
    let walk = Walk::new(input, engine, guesses);
    let (started_in, carried) =
        (body.block_table(), Room(input.cx.budgets.walk.carried.of(input.size)));
    let mut visitor = Visitor { walk, arrivals, headers, started_in, conflicts, carried };
    let params = visitor.walk.define(&body.params).to_vec();
    let mut selections = FxHashSet::default();
    for &block in input.flow.dominators().preorder() {
        visitor.walk.visiting = block;
        if block != body.entry() && !visitor.enter(block) {
            continue;
        }
        visitor.started_in[block] = visitor.walk.out.block().into();
        let BlockData { insts, term, .. } = &body.blocks[block];
        visitor.walk.out.make_room(insts.len());
        for inst in insts {
            if let Some(selection) = visitor.walk.transfer(inst) {
                selections.insert(selection);
            }
        }
        visitor.leave(term);
    }
    let Walk { guesses, out, ranges, mut objects, mut gaps, counts, .. } = visitor.walk;

    gaps.check(out.body(), guesses);
    if !guesses.settle(objects.mirrors()) {
        return None;
    }
    let ledger = std::mem::take(objects.ledger());
    Some(Visited {
        body: out.finish(params),
        ledger,
        ranges,
        counts,
        conflicts: visitor.conflicts,
        selections,
    })
}

impl<'a, E: Engine> Visitor<'_, 'a, E> {
    /// Sets up the start of `block`, unless no live edge leads there.
    fn enter(&mut self, block: Block) -> bool {
        let Some(mut arrivals) = self.arrivals.remove(&block) else { return false };
        let (input, walk) = (self.walk.input, &mut self.walk);
        let data = &input.body.blocks[block];
        let pos = data.insts.first().map_or(data.term.pos, |inst| inst.pos);
        let mut args = match &mut arrivals[..] {
            [only] => {
                walk.out.move_to(only.block);
                walk.objects.swap_state(&mut only.state);
                std::mem::take(&mut only.args)
            }
            several => walk.join(block, pos, several, &mut self.conflicts),
        };
        if input.flow.cfg().is_header(block) {
            let above =
                input.flow.dominators().parent(block).and_then(|it| self.started_in[it].expand());
            let header = walk.enter_loop(block, pos, &args, above);
            args = header.args.clone();
            self.headers.insert(block, header);
        }
        data.params.iter().zip(args).for_each(|(&param, arg)| walk.bind(param, arg));
        true
    }

    fn leave(&mut self, term: &'a Terminator) {
        self.limit_objects(term);
        let mut args = self.walk.values(&term.args);
        let Context { module, func, .. } = self.walk.input.cx;
        let source =
            |purpose: Purpose| Source { pos: term.pos, name: None, purpose, written: &term.args };
        let named = |name: &'static str| source(Purpose::Other(Reason::Operation(name)));
        let (exit, args) = match term.exit {
            Exit::Jump => return self.follow(term, 0, None),
            Exit::Branch | Exit::Switch => return self.branch(term, named("branch"), args[0]),
            Exit::Try(op) => {
                let op = self.walk.devirtualized(op, &mut args);
                return self.attempt(term, source(Purpose::Op(op)), op, &args);
            }
            Exit::TailCall(op) => {
                let op = self.walk.devirtualized(op, &mut args);
                (Exit::TailCall(op), self.walk.at(source(Purpose::Op(op))).operands(op, &args))
            }
            Exit::Throw => {
                (term.exit, self.walk.at(named("throw")).operands_as(&args, &[Type::any()]))
            }
            Exit::Unreachable => (term.exit, Values::new()),
            Exit::Return => {
                let types: &[Type] = match module.generator_types(func) {
                    Some((yields, _)) => &[yields],
                    None => &module.signature(func).results,
                };
                (term.exit, self.walk.at(named("return")).operands_as(&args, types))
            }
        };
        // The function ends on this path, and what is still virtual has died unallocated.
        self.walk.out.end_block(self.walk.out.block(), Terminator::new(exit, &args, [], term.pos));
        self.walk.objects.keep(Vec::new(), &[]);
    }

    fn branch(&mut self, term: &'a Terminator, source: Source<'a>, selector: Value) {
        let selector = self.walk.at(source).sharpened(selector);
        if let Some(taken) = taken_edge(self.walk.out.as_const(selector), term) {
            self.walk.counts.folded_branches += 1;
            if !self.walk.guesses.keep_branches() {
                return self.follow(term, taken, None);
            }
        }
        let from = self.walk.out.block();
        let edges = self.fork(term, |Walk { out, refs, ranges, .. }, index| {
            if term.exit == Exit::Branch {
                ranges.assume(out, refs, selector, index == 0);
            } else if index + 1 < term.edges.len() {
                let case = out.int_constant(out.ty(selector), index as i64);
                ranges.assume_case(out, selector, case);
            }
            None
        });
        // Swapping the edges is cheaper than negating the condition.
        let mut branch = term.rebuilt(term.exit, &[selector], edges);
        if let Some((Op::Prim(Prim::Not), negated, _)) = self.walk.out.definition(selector)
            && term.exit == Exit::Branch
        {
            branch.args[0] = negated;
            branch.swap_edges();
        }
        self.walk.out.end_block(from, branch);
    }

    /// Leaves by a `Try` of `op`, or by its first edge alone if it cannot fail.
    fn attempt(&mut self, term: &'a Terminator, source: Source<'a>, op: Op, args: &[Value]) {
        let (input, cx) = (self.walk.input, self.walk.input.cx);
        let landed = |index: usize| &input.body.blocks[term.edges[index].target].params;
        if !self.walk.guesses.keep_branches() {
            if let Op::Prim(_) = op
                && let Some(result) = self.walk.step(source).try_compute(
                    op,
                    args,
                    input.body.ty(term.args[0]),
                    Emit::NoTrap,
                )
            {
                self.walk.counts.folded_branches += 1;
                return self.follow(term, 0, Some(smallvec![result]));
            }
            if let Op::Call(_) = op
                && !cx.summaries.effects(op, cx.module).intersects(Effects::THROWS)
            {
                let results = self.walk.run(source, op, args, landed(0));
                return self.follow(term, 0, Some(results));
            }
        }
        let args = self.walk.at(source).operands(op, args);
        self.walk.at(source).clobber(op);
        let from = self.walk.out.block();
        let edges = self.fork(term, |walk, index| {
            let params = walk.define(landed(index));
            walk.out.set_params(&params);
            Some(params)
        });
        self.walk.out.end_block(from, term.rebuilt(Exit::Try(op), &args, edges));
    }

    /// Follows every edge of `term`, each in a new output block, and returns the edges to those.
    /// `start` sets up the block of one edge, and may say what its target's parameters get.
    fn fork(
        &mut self,
        term: &'a Terminator,
        mut start: impl FnMut(&mut Walk<'_, 'a, E>, usize) -> Option<Values>,
    ) -> SmallVec<[Edge; 2]> {
        let (from, input) = (self.walk.out.block(), self.walk.input);
        let mut state = self.walk.objects.take_state();
        let mut edges = SmallVec::new();
        for (index, target) in term.successors().enumerate() {
            // If this is the only way into the target, the new block will become the target.
            let (data, at) = match input.flow.cfg().incoming(target) {
                [_] => (input.body.blocks[target].blank_copy(), target),
                _ => (BlockData::default(), self.walk.visiting),
            };
            let block = self.walk.out.add_block(data, Some(from), at);
            self.walk.out.move_to(block);
            edges.push(block.into());
            let is_last = index + 1 == term.edges.len();
            self.walk.objects.set_state(if is_last {
                std::mem::take(&mut state)
            } else {
                state.clone()
            });
            let params = start(&mut self.walk, index);
            self.follow(term, index, params);
        }
        edges
    }

    /// Sends the current state along edge `index` of `term`.
    fn follow(&mut self, term: &'a Terminator, index: usize, params: Option<Values>) {
        let (from, Edge { target, args }) = (self.walk.visiting, &term.edges[index]);
        let (target, args) = (*target, params.unwrap_or_else(|| self.walk.values(args)));
        self.keep_live(target, &args);
        if !self.walk.input.flow.cfg().is_retreating(from, target) {
            let via = Incoming { from, index: index as u32 };
            let (block, state) = (self.walk.out.block(), self.walk.objects.take_state());
            self.arrivals.entry(target).or_default().push(Arrival { via, block, args, state });
        } else if let Some(header) = self.headers.remove(&target) {
            let source = Source::for_edge(Reason::Loop, term.pos);
            let edge =
                BackEdge { source, block: target, header: &header, others: &mut self.headers };
            self.walk.close_loop(edge, &args);
            self.headers.insert(target, header);
        } else {
            self.walk.guesses.refute((target, Claim::EnteredForwards));
        }
    }

    /// Forgets the virtual objects that nothing can reach in `target`.
    fn keep_live(&mut self, target: Block, args: &[Value]) {
        self.walk.objects.trim_for_edge();
        if self.walk.objects.is_empty() {
            return self.walk.objects.clear_roots();
        }
        let (roots, live) = self.live_objects(&[target], args);
        self.walk.objects.keep(roots, &live);
    }

    /// Allocates the oldest objects, if there is no room to carry all over the edges of `term`.
    fn limit_objects(&mut self, term: &Terminator) {
        let most = self.walk.input.cx.budgets.walk.carried_per_edge;
        let cost = |objects: usize| objects.saturating_sub(most) * term.edges.len();
        if self.carried.take(cost(self.walk.objects.len())) {
            return;
        }
        let args: Values = term.uses().map(|old| self.walk.value(old)).collect();
        let targets: Vec<Block> = term.successors().collect();
        let (roots, mut live) = self.live_objects(&targets, &args);
        if !self.carried.take(cost(live.len())) {
            live.sort_unstable();
            let mut at = self.walk.at(Source::for_edge(Reason::Limit, term.pos));
            live[..live.len() - most].iter().for_each(|&oldest| at.materialize(oldest));
        }
        self.walk.objects.keep(roots, &live);
    }

    /// The roots that are live in any of `targets`, and the objects that they and `args` reach.
    fn live_objects(&mut self, targets: &[Block], args: &[Value]) -> (Vec<Value>, Vec<Value>) {
        let walk = &mut self.walk;
        let mut roots = walk.objects.roots().to_vec();
        roots.retain(|&root| {
            walk.visited_value(root).is_some_and(|new| walk.is_virtual(new))
                && targets.iter().any(|&target| walk.input.is_live_in(root, target))
        });
        let mut starts = walk.values(&roots).to_vec();
        starts.extend(args);
        (roots, walk.objects.reachable(&walk.out, starts).collect())
    }
}

/// The edge that a branch or a switch takes, if its `selector` is a constant.
pub(super) fn taken_edge(selector: Option<Const>, term: &Terminator) -> Option<usize> {
    let last = term.edges.len() - 1;
    match selector? {
        Const::Bool(truth) => Some(usize::from(!truth)),
        constant => Some(usize::try_from(constant.as_int()?).map_or(last, |case| case.min(last))),
    }
}
