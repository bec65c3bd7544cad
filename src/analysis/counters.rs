//! Loop counters: header parameters that change by the same amount in every iteration.

use super::cfg::{Cfg, Incoming};
use super::definitions::Definitions;
use super::dominators::Dominators;
use super::loops::{Loop, Loops};
use crate::ir::{Block, Body, Const, Exit, Op, Prim, Type, Value};

/// Larger loops are hardly looked into, which keeps deep nests from taking quadratic time.
const LARGEST_LOOP: usize = 1024;

/// The analyses that reasoning about the loops of an SSA body needs.
#[derive(Clone, Debug)]
pub(crate) struct LoopNest {
    pub(crate) cfg: Cfg,
    pub(crate) dominators: Dominators,
    pub(crate) loops: Loops,
    pub(crate) definitions: Definitions,
}

/// A header parameter to which every iteration adds, or from which it takes, one invariant value.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Counter {
    pub(crate) param: Value,
    /// Its place among the header's parameters.
    pub(crate) index: usize,
    /// Its value in the next iteration, `param <advance> step`.
    pub(crate) next: Value,
    /// `Add` or `Sub`.
    pub(crate) advance: Prim,
    pub(crate) step: Value,
}

impl Counter {
    /// What an iteration adds, if that is a constant.
    fn stride(&self, body: &Body) -> Option<i64> {
        let step = body.as_const(self.step)?.as_int()?;
        Some(if self.advance == Prim::Add { step } else { step.wrapping_neg() })
    }
}

/// A branch that every iteration runs, and that stays in the loop while `counter <stays> bound`.
/// It may also be the counter's next value that is tested.
#[derive(Clone, Copy, Debug)]
struct ExitTest {
    counter: Counter,
    stays: Prim,
    /// An invariant.
    bound: Value,
}

impl LoopNest {
    /// The analyses of `body`, unless it has no cycle.
    pub(crate) fn compute(body: &Body) -> Option<Self> {
        let cfg = Cfg::compute(body);
        if !cfg.order().iter().any(|&block| cfg.is_header(block)) {
            return None;
        }
        let dominators = Dominators::compute(&cfg);
        let loops = Loops::compute(&cfg, &dominators);
        Some(Self { cfg, dominators, loops, definitions: Definitions::compute(body) })
    }

    /// Whether `value` is defined outside `of`.
    pub(crate) fn is_invariant(&self, of: Loop, value: Value) -> bool {
        self.definitions.block(value).is_none_or(|block| !self.loops.contains(of, block))
    }

    /// The edges that enter `of`.
    pub(crate) fn entries(&self, of: Loop) -> impl Iterator<Item = Incoming> {
        let incoming = self.cfg.incoming(self.loops.header(of));
        incoming.iter().copied().filter(move |edge| !self.loops.contains(of, edge.from))
    }

    /// The edges that start the next iteration of `of`.
    pub(crate) fn back_edges(&self, of: Loop) -> impl Iterator<Item = Incoming> {
        let incoming = self.cfg.incoming(self.loops.header(of));
        incoming.iter().copied().filter(move |edge| self.loops.contains(of, edge.from))
    }

    /// Blocks that every full iteration of `of` runs, from the header on.
    pub(crate) fn spine(&self, of: Loop) -> Vec<Block> {
        let header = self.loops.header(of);
        if self.loops.blocks(of).len() > LARGEST_LOOP {
            return vec![header];
        }
        let latches = self.back_edges(of).map(|edge| edge.from);
        let last = latches.reduce(|a, b| self.dominators.common(a, b));
        let above = |&block: &Block| self.dominators.parent(block).filter(|_| block != header);
        let mut spine: Vec<Block> = std::iter::successors(last, above).collect();
        spine.reverse();
        spine
    }

    /// The value that all of `edges` pass for parameter `index`, if they agree.
    pub(crate) fn passed(
        body: &Body,
        edges: impl Iterator<Item = Incoming>,
        index: usize,
    ) -> Option<Value> {
        let mut args =
            edges.map(|it| body.blocks[it.from].term.edges[it.index as usize].args[index]);
        let first = args.next()?;
        args.all(|arg| arg == first).then_some(first)
    }

    /// The counters of `of`.
    pub(crate) fn counters(&self, body: &Body, of: Loop) -> Vec<Counter> {
        let counter = |(index, &param): (usize, &Value)| {
            let next = Self::passed(body, self.back_edges(of), index)?;
            let inst = self.definitions.inst(body, next)?;
            let (advance, step) = match (inst.op, &inst.args[..]) {
                (Op::Prim(prim @ (Prim::Add | Prim::Sub)), &[a, b]) if a == param => (prim, b),
                (Op::Prim(Prim::Add), &[a, b]) if b == param => (Prim::Add, a),
                _ => return None,
            };
            self.is_invariant(of, step).then_some(Counter { param, index, next, advance, step })
        };
        body.blocks[self.loops.header(of)].params.iter().enumerate().filter_map(counter).collect()
    }

    /// The tests of a counter against a bound that can end `of`.
    fn exit_tests(&self, body: &Body, of: Loop) -> Vec<ExitTest> {
        let counters = self.counters(body, of);
        let test = |block: Block| {
            let term = &body.blocks[block].term;
            let inside = |edge: usize| self.loops.contains(of, term.edges[edge].target);
            if term.exit != Exit::Branch || inside(0) == inside(1) {
                return None;
            }
            let inst = self.definitions.inst(body, term.args[0])?;
            let (Op::Prim(prim), &[a, b]) = (inst.op, &inst.args[..]) else { return None };
            let holds = if inside(0) { prim } else { negated(prim)? };
            let (tested, stays, bound) =
                if self.is_invariant(of, b) { (a, holds, b) } else { (b, mirrored(holds)?, a) };
            let counter = *counters.iter().find(|c| [c.param, c.next].contains(&tested))?;
            self.is_invariant(of, bound).then_some(ExitTest { counter, stays, bound })
        };
        if counters.is_empty() {
            return Vec::new();
        }
        self.spine(of).into_iter().filter_map(test).collect()
    }

    /// Whether every cycle is a loop that surely ends.
    pub(crate) fn all_finite(&self, body: &Body) -> bool {
        let is_natural = |&to: &Block| {
            let mut from = self.cfg.predecessors(to);
            from.all(|from| {
                !self.cfg.is_retreating(from, to) || self.dominators.dominates(to, from)
            })
        };
        let ends = |of: Loop| self.exit_tests(body, of).iter().any(|test| test.surely_fails(body));
        self.cfg.order().iter().all(is_natural) && self.loops.iter().all(ends)
    }
}

impl ExitTest {
    /// A counter with an odd stride takes every value, so one value that fails the test is enough.
    fn surely_fails(&self, body: &Body) -> bool {
        let extremes = match body.ty(self.bound) {
            Type::I32 => [i32::MIN.into(), i32::MAX.into(), 0, -1],
            _ => [i64::MIN, i64::MAX, 0, -1],
        };
        let bound = body.as_const(self.bound).and_then(Const::as_int);
        let can_fail = match self.stays {
            Prim::Lt | Prim::Gt | Prim::LtU | Prim::GtU | Prim::Ne | Prim::Eq => true,
            Prim::Ge => bound.is_some_and(|bound| bound != extremes[0]),
            Prim::Le => bound.is_some_and(|bound| bound != extremes[1]),
            Prim::GeU => bound.is_some_and(|bound| bound != extremes[2]),
            Prim::LeU => bound.is_some_and(|bound| bound != extremes[3]),
            _ => false,
        };
        can_fail && self.counter.stride(body).is_some_and(|stride| stride % 2 != 0)
    }
}

/// Each integer comparison, with its opposite and with its meaning for swapped operands.
const COMPARISONS: [[Prim; 3]; 10] = [
    [Prim::Eq, Prim::Ne, Prim::Eq],
    [Prim::Ne, Prim::Eq, Prim::Ne],
    [Prim::Lt, Prim::Ge, Prim::Gt],
    [Prim::Le, Prim::Gt, Prim::Ge],
    [Prim::Gt, Prim::Le, Prim::Lt],
    [Prim::Ge, Prim::Lt, Prim::Le],
    [Prim::LtU, Prim::GeU, Prim::GtU],
    [Prim::LeU, Prim::GtU, Prim::GeU],
    [Prim::GtU, Prim::LeU, Prim::LtU],
    [Prim::GeU, Prim::LtU, Prim::LeU],
];

fn negated(prim: Prim) -> Option<Prim> {
    COMPARISONS.iter().find(|row| row[0] == prim).map(|row| row[1])
}

fn mirrored(prim: Prim) -> Option<Prim> {
    COMPARISONS.iter().find(|row| row[0] == prim).map(|row| row[2])
}
