//! Counters that are functions of each other. Integers wrap, so all of this is exact.
//!
//! - A sum of counters whose steps cancel, such as `i * m + j - k`, is the same in every iteration.
//!   It is computed before the loop.
//! - A counter that is only read after its loop is worked out there, from another.
//!
//! With the walks in between, these undo the counters of a nest from the inside out.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::copy::{factor, own_spine, replace_uses};
use super::rescale::rescale_counters;
use super::twins::merge_twins;
use crate::analysis::counters::{Counter, Induction};
use crate::analysis::{Loop, possibly_undefined};
use crate::flow::Context;
use crate::ir::{Block, Body, Exit, Inst, Op, Prim, Value, Values};

/// The most operations in a sum, and the most values in one step.
const LONGEST_SUM: usize = 12;
const MOST_TERMS: usize = 4;

/// Takes the first of these steps that applies anywhere. Each needs clean code to start from.
pub(crate) fn equate_counters(body: &mut Body, cx: Context<'_>) -> bool {
    let flow = cx.flow.of(body);
    if !flow.has_cycle() {
        return false;
    }
    let induction = Induction::new(body, flow);
    if merge_twins(body, &induction) {
        return true;
    }
    if !cx.budgets.for_speed {
        return false;
    }
    let loops = Counters::new(body, &induction);
    loops.hoist_sums(body)
        || loops.close_counters(body, cx)
        || rescale_counters(body, cx, &induction, &loops.uses)
}

/// What one iteration adds to a value: a sum of multiples of invariants, and of 1.
#[derive(Clone, Default, PartialEq)]
struct Step(BTreeMap<Option<Value>, i64>);

impl Step {
    fn of(body: &Body, value: Value) -> Self {
        let term = body.as_int(value).map_or((Some(value), 1), |constant| (None, constant));
        Self(BTreeMap::from([term])).times(1)
    }

    fn of_counter(body: &Body, counter: Counter) -> Self {
        Self::of(body, counter.step).times(if counter.advance == Prim::Add { 1 } else { -1 })
    }

    fn times(&self, factor: i64) -> Self {
        Self::default().plus(self, factor)
    }

    /// This, and `factor` times `other`.
    fn plus(mut self, other: &Self, factor: i64) -> Self {
        for (&term, &times) in &other.0 {
            let sum = self.0.entry(term).or_default();
            *sum = sum.wrapping_add(times.wrapping_mul(factor));
        }
        self.0.retain(|_, times| *times != 0);
        self
    }

    fn as_constant(&self) -> Option<i64> {
        self.0.keys().all(Option::is_none).then(|| self.0.get(&None).copied().unwrap_or(0))
    }
}

/// A value of a loop that is linear in its counters.
#[derive(Clone, Default)]
struct Sum {
    step: Step,
    /// The instructions of the loop that lead to it, operands first.
    insts: Vec<Inst>,
    has_counter: bool,
}

/// The counters of a body's loops that are surely assigned.
pub(super) struct Counters<'a> {
    pub induction: &'a Induction,
    pub uses: SecondaryMap<Value, u32>,
    doubtful: FxHashSet<Value>,
}

impl<'a> Counters<'a> {
    pub fn new(body: &Body, induction: &'a Induction) -> Self {
        Self { induction, uses: body.use_counts(), doubtful: possibly_undefined(body) }
    }

    pub fn of(&self, body: &Body, of: Loop) -> impl Iterator<Item = Counter> {
        let all = self.induction.counters(body, of).into_iter();
        all.filter(|it| !self.doubtful.contains(&it.param) && !self.doubtful.contains(&it.step))
    }

    /// Whether `value` is surely assigned before `of`.
    pub fn is_fixed(&self, of: Loop, value: Value) -> bool {
        self.induction.is_invariant(of, value) && !self.doubtful.contains(&value)
    }

    /// The counters of `of`, each with its start. They need one way in.
    fn counters(&self, body: &Body, of: Loop) -> Option<(Block, Vec<(Counter, Value)>)> {
        let mut entries = self.induction.flow.entries(of);
        let entry =
            entries.next().filter(|it| !matches!(body.blocks[it.from].term.exit, Exit::Try(_)))?;
        let starts = &entry.edge(body).args;
        let counters: Vec<_> = self.of(body, of).map(|it| (it, starts[it.index])).collect();
        let is_only_entry = entries.next().is_none();
        if is_only_entry && counters.len() > 1 { Some((entry.from, counters)) } else { None }
    }

    fn hoist_sums(&self, body: &mut Body) -> bool {
        let flow = &self.induction.flow;
        let mut equals = FxHashMap::default();
        for of in flow.loops().iter() {
            let Some((before, counters)) = self.counters(body, of) else { continue };
            let mut sums = FxHashMap::default();
            for &(counter, _) in &counters {
                let step = Step::of_counter(body, counter);
                sums.insert(counter.param, Sum { step, insts: Vec::new(), has_counter: true });
            }
            let mut steady = Vec::new();
            for inst in own_spine(body, flow, of) {
                match self.sum(body, of, inst, &sums) {
                    Some(sum) if sum.has_counter && sum.step == Step::default() => {
                        steady.push((inst.results[0], sum.insts))
                    }
                    Some(sum) => _ = sums.insert(inst.results[0], sum),
                    None => {}
                }
            }
            // Its value in the first iteration is that in all.
            for (value, insts) in steady {
                let mut first: FxHashMap<Value, Value> =
                    counters.iter().map(|it| (it.0.param, it.1)).collect();
                for mut inst in insts {
                    inst.args
                        .iter_mut()
                        .for_each(|arg| *arg = first.get(arg).copied().unwrap_or(*arg));
                    let copy = body.import(body.values[inst.results[0]]);
                    first.insert(std::mem::replace(&mut inst.results[0], copy), copy);
                    body.blocks[before].insts.push(inst);
                }
                equals.insert(value, first[&value]);
            }
        }
        replace_uses(body, &equals)
    }

    /// The result of `inst` as a sum, given the `sums` so far.
    fn sum(&self, body: &Body, of: Loop, inst: &Inst, sums: &FxHashMap<Value, Sum>) -> Option<Sum> {
        let (Op::Prim(prim), &[a, b]) = (inst.op, &inst.args[..]) else { return None };
        let is_fixed = |value: Value| self.is_fixed(of, value);
        let operand = |value: Value| {
            if is_fixed(value) { Some(Sum::default()) } else { sums.get(&value).cloned() }
        };
        let (x, y) = (operand(a)?, operand(b)?);
        let scaled = |step: &Step, by: Step| match (step.as_constant(), by.as_constant()) {
            (_, Some(factor)) => Some(step.times(factor)),
            (Some(factor), _) => Some(by.times(factor)),
            _ => None,
        };
        let step = match prim {
            Prim::Add => x.step.plus(&y.step, 1),
            Prim::Sub => x.step.plus(&y.step, -1),
            Prim::Mul if is_fixed(b) => scaled(&x.step, Step::of(body, b))?,
            Prim::Mul if is_fixed(a) => scaled(&y.step, Step::of(body, a))?,
            Prim::Shl => x.step.times(factor(body, inst)?),
            _ => return None,
        };
        let insts = [x.insts, y.insts, vec![inst.clone()]].concat();
        if insts.len() > LONGEST_SUM || step.0.len() > MOST_TERMS {
            return None;
        }
        Some(Sum { step, insts, has_counter: x.has_counter || y.has_counter })
    }

    /// Computes `k` as `k0 + (j - j0)` where it is read, if that is just once, after the loop, and `j` is a
    /// counter with the same step that the loop needs anyway.
    fn close_counters(&self, body: &mut Body, cx: Context<'_>) -> bool {
        let (flow, loops) = (&self.induction.flow, self.induction.flow.loops());
        let mut closed = FxHashMap::default();
        let mut inside: SecondaryMap<Value, u32> = SecondaryMap::new();
        for &block in flow.cfg().order() {
            let is_inside = |value: &Value| {
                let home =
                    self.induction.definitions.block(*value).and_then(|it| loops.headed_by(it));
                home.is_some_and(|of| loops.contains(of, block))
            };
            body.blocks[block].uses().filter(is_inside).for_each(|value| inside[value] += 1);
        }
        for of in loops.iter() {
            let Some((_, counters)) = self.counters(body, of) else { continue };
            let edges = flow.back_edges(of).count() as u32;
            let is_idle = |it: Counter| inside[it.param] == 1 && self.uses[it.next] == edges;
            // Any other start may be `undef`, which would spread to a counter that was defined.
            let test = self.induction.staying_test(body, of, loops.header(of));
            let is_defined = |&(counter, start): &(Counter, Value)| {
                cx.module.target.strict_undef
                    || body.as_const(start).is_some()
                    || test.is_some_and(|(_, a, b)| {
                        [a, b].iter().any(|it| [counter.param, counter.next].contains(it))
                    })
            };
            let is_read_once = |it: Counter| is_idle(it) && self.uses[it.param] == 2;
            for &(idle, start) in counters.iter().filter(|it| is_read_once(it.0)) {
                let is_like = |it: Counter| {
                    body.ty(it.param) == body.ty(idle.param)
                        && Step::of_counter(body, it) == Step::of_counter(body, idle)
                };
                let serves =
                    |it: &&(Counter, Value)| !is_idle(it.0) && is_like(it.0) && is_defined(it);
                if let Some(&(busy, its_start)) = counters.iter().take(LONGEST_SUM).find(serves) {
                    closed.insert(idle.param, (of, busy.param, [start, its_start]));
                }
            }
        }
        for &block in flow.cfg().order() {
            let is_closed =
                |value: &Value| closed.get(value).is_some_and(|it| !loops.contains(it.0, block));
            for old in body.blocks[block].uses().filter(is_closed).collect::<Values>() {
                let (_, busy, [start, its_start]) = closed[&old];
                let (trips, new) =
                    (body.add_value(body.ty(old), None), body.import(body.values[old]));
                let data = &mut body.blocks[block];
                let pos = data.insts.first().map_or(data.term.pos, |inst| inst.pos);
                data.uses_mut().filter(|it| **it == old).for_each(|it| *it = new);
                let insts = [
                    Inst::new(Prim::Sub, &[busy, its_start], &[trips], pos),
                    Inst::new(Prim::Add, &[start, trips], &[new], pos),
                ];
                data.insts.splice(..0, insts);
            }
        }
        !closed.is_empty()
    }
}
