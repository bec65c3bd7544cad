//! The locations that a loop touches, as sums, so that those of two iterations can be compared.

use std::collections::BTreeMap;

use super::copy;
use crate::analysis::Loop;
use crate::analysis::counters::{Counter, Induction, passed};
use crate::flow::Context;
use crate::ir::{Body, Const, Inst, Op, Prim, Slot, Type, Value};

/// How many values an address may be made from.
const LONGEST_SUM: usize = 24;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Unit {
    One,
    /// The number of iterations before the current one.
    Trips,
    Value(Value),
}

/// A location: its object or pointer, plus its index. Each unit has its factor, which is not zero.
#[derive(PartialEq)]
pub(super) struct Place {
    pub slot: Slot,
    sum: BTreeMap<Unit, i64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Iteration {
    Current,
    Next,
}

/// The places of one loop, which has one way in.
pub(super) struct Places<'a> {
    pub body: &'a Body,
    pub cx: Context<'a>,
    pub induction: &'a Induction,
    pub of: Loop,
    counters: Vec<Counter>,
}

impl<'a> Places<'a> {
    pub fn new(body: &'a Body, cx: Context<'a>, induction: &'a Induction, of: Loop) -> Self {
        Self { body, cx, induction, of, counters: induction.counters(body, of) }
    }

    /// What the load or store `inst` touches in some iteration, by the values of the current one.
    pub fn of(&self, inst: &Inst, iteration: Iteration) -> Option<Place> {
        let Self { body, induction, of, .. } = *self;
        let (flow, definitions) = (&induction.flow, &induction.definitions);
        let (slot, header) = (inst.op.slot(&self.cx.module.types)?, flow.loops().header(of));
        let operands = &inst.args[..inst.args.len() - usize::from(inst.op.is_store())];
        let mut pending: Vec<(Value, i64, Iteration)> =
            operands.iter().map(|&it| (it, 1, iteration)).collect();
        let mut sum: BTreeMap<Unit, i64> = BTreeMap::new();
        for _ in 0..=LONGEST_SUM {
            let Some((value, factor, iteration)) = pending.pop() else {
                sum.retain(|_, factor| *factor != 0);
                return Some(Place { slot, sum });
            };
            let mut add = |unit: Unit, times: i64| {
                let total = sum.entry(unit).or_default();
                *total = total.wrapping_add(times.wrapping_mul(factor));
            };
            let mut follow = |value: Value, times: i64| {
                pending.push((value, times.wrapping_mul(factor), iteration))
            };
            let counter = self.counters.iter().find(|it| it.param == value);
            let definition = definitions.inst(body, value);
            if let Some(number) = body.as_int(value) {
                add(Unit::One, number);
            } else if let Some(index) = definitions.place(header, value)
                && iteration == Iteration::Next
            {
                let next = passed(body, flow.back_edges(of), index)?;
                pending.push((next, factor, Iteration::Current));
            } else if let Some(counter) = counter
                && let Some(stride) = counter.stride(body)
            {
                add(Unit::Trips, stride);
                follow(flow.entries(of).next()?.edge(body).args[counter.index], 1);
            } else if let Some(inst) = definition
                && let Some(by) = copy::factor(body, inst)
            {
                follow(inst.args[0], by);
            } else {
                match definition.map(|it| (it.op, &it.args[..])) {
                    Some((Op::CastPointer(_), &[a])) => follow(a, 1),
                    Some((op @ (Op::PtrAdd | Op::Prim(Prim::Add | Prim::Sub)), &[a, b])) => {
                        follow(a, 1);
                        follow(b, if op == Prim::Sub.into() { -1 } else { 1 });
                    }
                    _ if iteration == Iteration::Next && !induction.is_invariant(of, value) => {
                        return None;
                    }
                    _ => add(Unit::Value(value), 1),
                }
            }
        }
        None
    }

    /// Whether `inst` may write `place`.
    pub fn may_write(&self, inst: &Inst, place: &Place) -> bool {
        let is_elsewhere =
            || self.of(inst, Iteration::Current).is_some_and(|it| self.differ(&it, place));
        self.cx.summaries.may_write(inst.op, place.slot, self.cx.module)
            && !(inst.op.is_store() && is_elsewhere())
    }

    fn differ(&self, a: &Place, b: &Place) -> bool {
        let [x, y] = [a, b].map(|place| place.sum.iter().filter(|it| *it.0 != Unit::One));
        if x.eq(y) {
            // An index may have just 32 bits.
            let offset = |place: &Place| {
                Const::int(Type::I32, place.sum.get(&Unit::One).copied().unwrap_or(0))
            };
            return offset(a) != offset(b);
        }
        self.site(a).zip(self.site(b)).is_some_and(|(a, b)| a != b)
    }

    /// The result of the allocation that `place` lies in, if that is known.
    fn site(&self, place: &Place) -> Option<Value> {
        let (body, definitions) = (self.body, &self.induction.definitions);
        let is_site =
            |it: Value| definitions.inst(body, it).is_some_and(|it| it.op.is_allocation());
        place.sum.keys().find_map(|&unit| match unit {
            Unit::Value(value) if is_site(value) => Some(value),
            _ => None,
        })
    }
}
