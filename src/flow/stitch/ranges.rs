//! What is known about scalars on the current path: their bounds, their order, which are equal.
//!
//! In the first arm of `branch (lt i n)` the condition is true, `i` is below `n`, and so `i` is
//! below the largest integer and `i + 1` cannot wrap. Such facts reach the engine by substitution
//! and through guards. They never enter an e-class, where they would hold everywhere.
//!
//! A value's own bounds use all that is known where it is computed. That is sound because it can
//! only be used in code which that place dominates.

use cranelift_entity::SecondaryMap;
use smallvec::{SmallVec, smallvec};

use super::output::Output;
use super::references::{Fact, References};
use super::scoped::Scoped;
use crate::ir::{Block, Bounds, Const, Op, Order, Prim, Type, Value, side_table};

/// How many conditions are taken apart for one branch.
const MOST_DERIVED: usize = 8;

#[derive(Clone, Copy, Debug)]
enum Known {
    /// It equals this constant, or this older value.
    Equals(Value),
    /// It is within these bounds, which include all that was known before.
    Within(Bounds),
    /// How it can compare with another value.
    Compares(Order, Value),
}

pub(super) struct Ranges {
    /// The place in `bounds` of each value that has any where it is defined. Most have none.
    own: SecondaryMap<Value, Option<u32>>,
    bounds: Vec<(Value, Bounds)>,
    facts: Scoped<Known>,
}

impl Ranges {
    /// Nothing known, with room for so many `values`.
    pub fn new(values: usize) -> Self {
        Self { own: side_table(values), bounds: Vec::new(), facts: Scoped::new(values) }
    }

    /// Whether values of `ty` have bounds.
    #[inline]
    pub fn covers(ty: Type) -> bool {
        matches!(ty, Type::I32 | Type::I64 | Type::Char)
    }

    /// Says that `value` is within `bounds` wherever it can be used.
    pub fn define(&mut self, out: &Output<'_>, value: Value, bounds: Bounds) {
        if bounds != Bounds::of_type(out.ty(value)) {
            self.own[value] = Some(self.bounds.len() as u32);
            self.bounds.push((value, bounds));
        }
    }

    pub fn into_bounds(self) -> Vec<(Value, Bounds)> {
        self.bounds
    }

    /// Works out the bounds of `result`, which has just been computed.
    pub fn define_result(&mut self, out: &Output<'_>, result: Value, op: Op, args: &[Value]) {
        if Self::covers(out.ty(result)) {
            let bounds = match (op, args) {
                (Op::Prim(prim), &[a, .., b] | &[a @ b]) => {
                    prim.bounds(out.ty(a), self.bounds(out, a), self.bounds(out, b))
                }
                (Op::Select, &[_, a, b]) => self.bounds(out, a).hull(self.bounds(out, b)),
                _ => return,
            };
            self.define(out, result, bounds);
        }
    }

    /// Works out the bounds of `param`, which gets each value at the end of its block.
    pub fn define_param(
        &mut self,
        out: &mut Output<'_>,
        param: Value,
        passed: impl Iterator<Item = (Block, Value)>,
    ) {
        let resumed = out.block();
        let on_edge = |(block, value): (Block, Value)| {
            out.move_to(block);
            self.bounds(out, value)
        };
        let hull = passed.map(on_edge).reduce(Bounds::hull);
        out.move_to(resumed);
        self.define(out, param, hull.unwrap_or_default());
    }

    /// The bounds that `value` has wherever it can be used.
    pub fn own_bounds(&self, out: &Output<'_>, value: Value) -> Bounds {
        match (out.as_const(value), self.own[value]) {
            (Some(constant), _) => Bounds::of_const(constant, out.ty(value)),
            (None, Some(at)) => self.bounds[at as usize].1,
            (None, None) => Bounds::of_type(out.ty(value)),
        }
    }

    /// The bounds of `value` here, if a branch has said anything about them.
    fn learned_bounds(&self, out: &Output<'_>, value: Value) -> Option<Bounds> {
        self.facts
            .of(out, value)
            .find_map(|it| if let Known::Within(it) = it { Some(it) } else { None })
    }

    /// The bounds of `value` here. They profit from later tests of its operands too.
    pub fn bounds(&self, out: &Output<'_>, value: Value) -> Bounds {
        let known = self.learned_bounds(out, value).unwrap_or_else(|| self.own_bounds(out, value));
        let Some((Op::Prim(prim), a, b)) = out.definition(value) else { return known };
        match (self.learned_bounds(out, a), self.learned_bounds(out, b)) {
            (None, None) => known,
            (x, y) => {
                let or_own = |it: Option<Bounds>, value: Value| {
                    it.unwrap_or_else(|| self.own_bounds(out, value))
                };
                known.meet(prim.bounds(out.ty(a), or_own(x, a), or_own(y, b)))
            }
        }
    }

    /// The constant or the older value that `value` equals here, if there is one.
    #[inline]
    pub fn equal(&self, out: &Output<'_>, value: Value) -> Option<Value> {
        self.facts
            .of(out, value)
            .find_map(|it| if let Known::Equals(it) = it { Some(it) } else { None })
    }

    fn comparisons(&self, out: &Output<'_>, value: Value) -> impl Iterator<Item = (Order, Value)> {
        self.facts.of(out, value).filter_map(|it| {
            if let Known::Compares(order, other) = it { Some((order, other)) } else { None }
        })
    }

    /// How `a` can compare with `b`, as far as tests of just these two tell.
    fn tested_order(&self, out: &Output<'_>, a: Value, b: Value) -> Order {
        if a == b {
            return Order::EQUAL;
        }
        if out.as_const(a).is_some() {
            let tests = self.comparisons(out, b).filter(|it| it.1 == a);
            return tests.fold(Order::UNKNOWN, |all, it| all.and(it.0)).swapped();
        }
        self.comparisons(out, a)
            .filter(|it| it.1 == b)
            .fold(Order::UNKNOWN, |all, it| all.and(it.0))
    }

    /// How `a` can compare with `b`, if `a` is another value plus a constant and did not wrap.
    fn stepped_order(&self, out: &Output<'_>, a: Value, b: Value) -> Option<Order> {
        let (from, step) = match out.definition(a)? {
            (Op::Prim(Prim::Add | Prim::AddOvf), from, step) => (from, out.int(step)?),
            (Op::Prim(Prim::Sub | Prim::SubOvf), from, step) => {
                (from, out.int(step)?.checked_neg()?)
            }
            _ => return None,
        };
        let (start, all) = (self.bounds(out, from), Bounds::of_type(out.ty(a)));
        let fits = |end: i64| end.checked_add(step).is_some_and(|it| all.contains(it));
        let is_checked =
            matches!(out.definition(a), Some((Op::Prim(prim), ..)) if prim.is_checked());
        let never_wraps = is_checked || fits(start.lowest()) && fits(start.highest());
        if step == 0 || !never_wraps {
            return None;
        }
        let (towards, away) = if step > 0 { (Prim::Lt, Prim::Gt) } else { (Prim::Gt, Prim::Lt) };
        let before = self.tested_order(out, from, b);
        // One step cannot pass a value that was still ahead.
        if step.unsigned_abs() == 1 && before.implies(towards) {
            return Order::of(away, false);
        }
        Some(Order::of(away, true)?.then(before))
    }

    /// How the integers or characters `a` and `b` can compare here.
    pub fn order(&self, out: &Output<'_>, a: Value, b: Value) -> Order {
        let (x, y) = (self.bounds(out, a), self.bounds(out, b));
        let mut order = Order::between(out.ty(a), x, y).and(self.tested_order(out, a, b));
        if out.as_const(a).is_none() && out.as_const(b).is_none() {
            for (first, between) in self.comparisons(out, a) {
                order = order.and(first.then(self.tested_order(out, between, b)));
            }
            let stepped =
                [self.stepped_order(out, a, b), self.stepped_order(out, b, a).map(Order::swapped)];
            order = stepped.into_iter().flatten().fold(order, Order::and);
        }
        order.with_signs(x, y)
    }

    pub fn is_nonzero(&self, out: &Output<'_>, value: Value) -> bool {
        let differs =
            |(order, other): (Order, Value)| out.int(other) == Some(0) && order.implies(Prim::Ne);
        !self.bounds(out, value).contains(0) || self.comparisons(out, value).any(differs)
    }

    /// Learns that `a` compares with `b` as `order` says.
    pub fn assume_order(&mut self, out: &Output<'_>, a: Value, order: Order, b: Value) {
        if !Self::covers(out.ty(a))
            || [a, b].iter().any(|&it| out.as_const(it) == Some(Const::Undef))
        {
            return;
        }
        let (x, y) = (self.bounds(out, a), self.bounds(out, b));
        let order = order.and(self.tested_order(out, a, b)).with_signs(x, y);
        for (value, own, order, other, others) in
            [(a, x, order, b, y), (b, y, order.swapped(), a, x)]
        {
            if out.as_const(value).is_some() {
                continue;
            }
            let narrowed = order.narrow(own, others);
            if narrowed != own {
                self.facts.learn(out, value, Known::Within(narrowed));
            }
            let is_constant = out.as_const(other).is_some();
            let by_bounds = Order::between(out.ty(a), narrowed, others);
            if order.implies(Prim::Eq) && (is_constant || other < value) {
                self.facts.learn(out, value, Known::Equals(other));
            }
            // What a test against a constant shows is mostly in the bounds now.
            if !is_constant || by_bounds.and(order) != by_bounds {
                self.facts.learn(out, value, Known::Compares(order, other));
            }
        }
    }

    /// Learns that `value` is the constant `case`.
    pub fn assume_case(&mut self, out: &Output<'_>, value: Value, case: Value) {
        self.assume_order(out, value, Order::EQUAL, case);
    }

    /// Learns what follows from `prim` having run on `args` without a trap.
    pub fn assume_success(&mut self, out: &mut Output<'_>, prim: Prim, args: &[Value]) {
        let (test, a, b) = match (prim, args) {
            (Prim::Div | Prim::DivStrict | Prim::DivU | Prim::Rem | Prim::RemU, &[_, divisor]) => {
                (Prim::Ne, divisor, out.zero(out.ty(divisor)))
            }
            (Prim::CheckIndex, &[index, length]) => (Prim::LtU, index, length),
            _ => return,
        };
        if let Some(order) = Order::of(test, true) {
            self.assume_order(out, a, order, b);
        }
    }

    /// Learns that the branch condition `condition` is `truth`, and what follows from that.
    pub fn assume(
        &mut self,
        out: &mut Output<'_>,
        refs: &mut References,
        condition: Value,
        truth: bool,
    ) {
        let mut pending: SmallVec<[(Value, bool); 4]> = smallvec![(condition, truth)];
        for _ in 0..MOST_DERIVED {
            let Some((condition, truth)) = pending.pop() else { break };
            if out.as_const(condition).is_some() {
                continue;
            }
            let constant = out.constant(Type::Bool, Const::Bool(truth));
            self.facts.learn(out, condition, Known::Equals(constant));
            match (out.definition(condition), truth) {
                (Some((Op::Prim(Prim::Not), a, _)), _) => pending.push((a, !truth)),
                (Some((Op::Prim(Prim::And), a, b)), true)
                | (Some((Op::Prim(Prim::Or), a, b)), false) => {
                    pending.extend([(a, truth), (b, truth)]);
                }
                (Some((Op::Prim(prim), a, b)), _) => {
                    if let Some(order) = Order::of(prim, truth) {
                        self.assume_order(out, a, order, b);
                    }
                }
                (Some((Op::IsInstance(ty), a, _)), _) => {
                    refs.learn(out, a, Fact::Instance(ty, truth))
                }
                (Some((Op::PtrEq, a, b)), _) => {
                    for (value, other) in [(a, b), (b, a)] {
                        match (out.as_const(other), truth) {
                            (Some(Const::Null | Const::Object(_)), true) => {
                                refs.learn(out, value, Fact::Is(other))
                            }
                            (Some(Const::Null), false) => refs.learn(out, value, Fact::NonNull),
                            _ => {}
                        }
                    }
                }
                _ => {}
            }
        }
    }
}
