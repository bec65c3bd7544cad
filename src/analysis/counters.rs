//! Loop counters: header parameters that change by the same amount in every iteration.

use std::rc::Rc;

use super::cfg::Incoming;
use super::control_flow::ControlFlow;
use super::definitions::Definitions;
use super::loops::Loop;
use crate::ir::{Block, Body, Bounds, Const, Exit, Op, Prim, Type, Value};

/// How many negations and conversions are looked through for the comparison behind a branch.
const MOST_WRAPPINGS: usize = 4;

/// How the values of an SSA body vary in its loops.
pub(crate) struct Induction {
    pub(crate) flow: Rc<ControlFlow>,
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
    pub(crate) fn stride(&self, body: &Body) -> Option<i64> {
        let step = body.as_const(self.step)?.as_int()?;
        Some(if self.advance == Prim::Add { step } else { step.wrapping_neg() })
    }
}

/// A branch that every iteration runs, and that stays in the loop while `counter <stays> bound`.

#[derive(Clone, Copy, Debug)]
pub(crate) struct ExitTest {
    /// The block that the branch ends.
    pub(crate) block: Block,
    pub(crate) counter: Counter,
    /// It is the counter's next value that is tested.
    pub(crate) of_next: bool,
    pub(crate) stays: Prim,
    /// An invariant.
    pub(crate) bound: Value,
}

/// The value that all of `edges` pass for parameter `index`, if they agree.
pub(crate) fn passed(
    body: &Body,
    edges: impl Iterator<Item = Incoming>,
    index: usize,
) -> Option<Value> {
    let mut args = edges.map(|it| it.edge(body).args[index]);
    let first = args.next()?;
    args.all(|arg| arg == first).then_some(first)
}

impl Induction {
    pub(crate) fn new(body: &Body, flow: Rc<ControlFlow>) -> Self {
        Self { flow, definitions: Definitions::compute(body) }
    }

    /// Whether `value` is defined outside `of`.
    pub(crate) fn is_invariant(&self, of: Loop, value: Value) -> bool {
        self.definitions.block(value).is_none_or(|block| !self.flow.loops().contains(of, block))
    }

    /// The counters of `of`.
    pub(crate) fn counters(&self, body: &Body, of: Loop) -> Vec<Counter> {
        let counter = |(index, &param): (usize, &Value)| {
            let next = passed(body, self.flow.back_edges(of), index)?;
            let inst = self.definitions.inst(body, next)?;
            let (advance, step) = match (inst.op, &inst.args[..]) {
                (Op::Prim(prim @ (Prim::Add | Prim::Sub)), &[a, b]) if a == param => (prim, b),
                (Op::Prim(Prim::Add), &[a, b]) if b == param => (Prim::Add, a),
                _ => return None,
            };
            self.is_invariant(of, step).then_some(Counter { param, index, next, advance, step })
        };
        let params = &body.blocks[self.flow.loops().header(of)].params;
        params.iter().enumerate().filter_map(counter).collect()
    }

    /// The comparison that every iteration must pass to go on, at the branch that ends `block`, if
    /// that leaves `of`.
    pub(crate) fn staying_test(
        &self,
        body: &Body,
        of: Loop,
        block: Block,
    ) -> Option<(Prim, Value, Value)> {
        let term = &body.blocks[block].term;
        let inside = |edge: usize| self.flow.loops().contains(of, term.edges[edge].target);
        if term.exit != Exit::Branch || inside(0) == inside(1) {
            return None;
        }
        let (mut condition, mut truth) = (term.args[0], inside(0));
        // Before any rule has run, a condition may have been through an integer and back.
        for _ in 0..MOST_WRAPPINGS {
            let inst = self.definitions.inst(body, condition)?;
            let Op::Prim(prim) = inst.op else { return None };
            let first = self.definitions.inst(body, inst.args[0]);
            let as_int = first.filter(|it| it.op == Prim::BoolToI32.into()).map(|it| it.args[0]);
            (condition, truth) = match (prim, as_int, &inst.args[..]) {
                (Prim::Not, _, &[negated]) => (negated, !truth),
                (Prim::Eq | Prim::Ne, Some(inner), &[_, zero])
                    if body.as_const(zero) == Some(Const::I32(0)) =>
                {
                    (inner, truth == (prim == Prim::Ne))
                }
                (_, _, &[a, b]) => return Some((if truth { prim } else { negated(prim)? }, a, b)),
                _ => return None,
            };
        }
        None
    }

    /// The tests of a counter against a bound that can end `of`.
    pub(crate) fn exit_tests(&self, body: &Body, of: Loop) -> Vec<ExitTest> {
        let counters = self.counters(body, of);
        let test = |block: Block| {
            let (holds, a, b) = self.staying_test(body, of, block)?;
            let (tested, stays, bound) =
                if self.is_invariant(of, b) { (a, holds, b) } else { (b, mirrored(holds)?, a) };
            let counter = *counters.iter().find(|c| [c.param, c.next].contains(&tested))?;
            let of_next = tested == counter.next;
            self.is_invariant(of, bound).then_some(ExitTest {
                block,
                counter,
                of_next,
                stays,
                bound,
            })
        };
        if counters.is_empty() {
            return Vec::new();
        }
        self.flow.spine(of).into_iter().filter_map(test).collect()
    }

    /// Whether every cycle is a loop that surely ends.
    pub(crate) fn all_finite(&self, body: &Body) -> bool {
        let is_natural = |&block: &Block| self.flow.is_only_entry(block);
        self.flow.cfg().order().iter().all(is_natural)
            && self.flow.loops().iter().all(|of| self.is_finite(body, of))
    }

    /// Whether `of` surely starts only so many iterations.
    pub(crate) fn is_finite(&self, body: &Body, of: Loop) -> bool {
        self.exit_tests(body, of)
            .iter()
            .any(|test| test.surely_fails(body) || test.passes_bound(body))
    }
}

impl ExitTest {
    /// Whether adding `stride` brings the counter closer to failing the test.
    pub(crate) fn moves_towards_bound(&self, stride: i64) -> bool {
        match self.stays {
            Prim::Lt | Prim::Le | Prim::LtU | Prim::LeU => stride > 0,
            Prim::Gt | Prim::Ge | Prim::GtU | Prim::GeU => stride < 0,
            stays => stays == Prim::Ne && stride != 0,
        }
    }

    /// Whether the counter cannot wrap on its step past a constant bound, whatever its stride.
    fn passes_bound(&self, body: &Body) -> bool {
        let bound = body.as_const(self.bound).and_then(Const::as_int);
        let Some((bound, stride)) = bound.zip(self.counter.stride(body)) else { return false };
        matches!(self.stays, Prim::Lt | Prim::Le | Prim::Gt | Prim::Ge)
            && self.moves_towards_bound(stride)
            && bound
                .checked_add(stride)
                .is_some_and(|it| Bounds::of_type(body.ty(self.bound)).contains(it))
    }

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

pub(super) fn mirrored(prim: Prim) -> Option<Prim> {
    COMPARISONS.iter().find(|row| row[0] == prim).map(|row| row[2])
}
