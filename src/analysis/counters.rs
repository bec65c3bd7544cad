//! Loop counters: header parameters that change by the same amount in every iteration.

use std::rc::Rc;

use super::cfg::Incoming;
use super::control_flow::ControlFlow;
use super::definitions::Definitions;
use super::loops::Loop;
use crate::ir::{Block, Body, Bounds, Const, Exit, Op, Prim, Value};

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

/// The value that all of `edges` pass for parameter `index`, if they agree.
pub(crate) fn passed(
    body: &Body,
    edges: impl Iterator<Item = Incoming>,
    index: usize,
) -> Option<Value> {
    let mut args = edges.map(|it| body.blocks[it.from].term.edges[it.index as usize].args[index]);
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

    /// The comparisons that every full iteration of `of` passes, each both ways round.
    pub(super) fn passed_tests(&self, body: &Body, of: Loop) -> Vec<(Prim, Value, Value)> {
        let mut tests = Vec::new();
        let spine = self.flow.spine(of).into_iter();
        for (prim, a, b) in spine.filter_map(|block| self.staying_test(body, of, block)) {
            tests.push((prim, a, b));
            tests.extend(mirrored(prim).map(|prim| (prim, b, a)));
        }
        tests
    }

    /// Whether every cycle is a loop that surely ends.
    pub(crate) fn all_finite(&self, body: &Body) -> bool {
        self.flow.cfg().order().iter().all(|&block| self.flow.is_only_entry(block))
            && self.flow.loops().iter().all(|of| self.surely_ends(body, of))
    }

    /// A counter with an odd stride takes every value, so one value that fails a test is enough.
    fn surely_ends(&self, body: &Body, of: Loop) -> bool {
        let mut counters = self.counters(body, of);
        counters.retain(|it| integer(body, it.step).is_some_and(|step| step % 2 != 0));
        let fails = |(stays, tested, bound): (Prim, Value, Value)| {
            counters.iter().any(|it| [it.param, it.next].contains(&tested))
                && self.is_invariant(of, bound)
                && can_fail(body, stays, bound)
        };
        !counters.is_empty() && self.passed_tests(body, of).into_iter().any(fails)
    }
}

pub(super) fn integer(body: &Body, value: Value) -> Option<i64> {
    body.as_const(value)?.as_int()
}

/// Whether `x <stays> bound` is surely false for some integer `x`.
fn can_fail(body: &Body, stays: Prim, bound: Value) -> bool {
    let extreme = match stays {
        Prim::Lt | Prim::Gt | Prim::LtU | Prim::GtU | Prim::Ne | Prim::Eq => return true,
        Prim::Ge => Bounds::of_type(body.ty(bound)).lowest(),
        Prim::Le => Bounds::of_type(body.ty(bound)).highest(),
        Prim::GeU => 0,
        Prim::LeU => -1,
        _ => return false,
    };
    integer(body, bound).is_some_and(|bound| bound != extreme)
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
