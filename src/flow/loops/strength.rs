//! Strength reduction: a value that is a linear function of a loop counter, such as the address of
//! `a[i * n + j]`, becomes a counter of its own. Integers wrap, so this is exact.

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::copy::{edge, edge_mut, preheader, replace_uses, with_preheaders};
use crate::analysis::counters::{Counter, Induction};
use crate::analysis::{Incoming, Loop, possibly_undefined};
use crate::flow::Context;
use crate::ir::{Block, Body, Const, Inst, Op, Prim, Type, Value};

/// A value that is a linear function of a counter.
#[derive(Clone)]
struct Linear {
    counter: Counter,
    /// The operations that lead to it, each with the place of its varying operand.
    chain: Vec<(Inst, usize)>,
    /// What those of them cost that nothing else needs.
    cost: u32,
}

/// Replaces computations on a counter by one addition per iteration, where that is cheaper.
pub(crate) fn reduce_strength(body: &mut Body, cx: Context<'_>) -> bool {
    with_preheaders(body, cx, |body, induction| reduce_all(body, induction, cx))
}

fn reduce_all(body: &mut Body, induction: &Induction, cx: Context<'_>) -> bool {
    let uses = body.use_counts();
    let finder = Finder { body, cx, induction, uses, doubtful: possibly_undefined(body) };
    let found: Vec<(Loop, Value, Linear)> =
        induction.flow.loops().iter().flat_map(|of| finder.find(of)).collect();
    let replaced = found
        .iter()
        .map(|(of, value, linear)| (*value, add_counter(body, induction, *of, *value, linear)));
    let replaced = replaced.collect();
    replace_uses(body, &replaced);
    !found.is_empty()
}

struct Finder<'a> {
    body: &'a Body,
    cx: Context<'a>,
    induction: &'a Induction,
    uses: SecondaryMap<Value, u32>,
    doubtful: FxHashSet<Value>,
}

impl Finder<'_> {
    fn find(&self, of: Loop) -> Vec<(Loop, Value, Linear)> {
        let cost = self.cx.module.target.cost;
        let counters = self.induction.counters(self.body, of).into_iter();
        let mut linear: FxHashMap<Value, Linear> = counters
            .filter(|it| !self.doubtful.contains(&it.param) && !self.doubtful.contains(&it.step))
            .map(|counter| (counter.param, Linear { counter, chain: Vec::new(), cost: 0 }))
            .collect();
        if linear.is_empty() || self.induction.flow.back_edges(of).count() > 1 {
            return Vec::new();
        }
        let mut order = Vec::new();
        let own = self
            .induction
            .flow
            .spine(of)
            .into_iter()
            .filter(|&b| self.induction.flow.loops().innermost(b) == Some(of));
        for inst in own.flat_map(|block| &self.body.blocks[block].insts) {
            let Some(varying) = self.varying_operand(of, inst) else { continue };
            let operand = inst.args[varying];
            let Some(from) = linear
                .get_mut(&operand)
                .filter(|it| it.chain.len() < self.cx.budgets.loops.linear_chain)
            else {
                continue;
            };
            let mut next = Linear { cost: cost(inst.op), ..from.clone() };
            if self.uses[operand] == 1 {
                next.cost += std::mem::take(&mut from.cost);
            }
            next.chain.push((inst.clone(), varying));
            linear.insert(inst.results[0], next);
            order.push(inst.results[0]);
        }
        let found = order.into_iter().filter_map(|value| Some((of, value, linear.remove(&value)?)));
        found.filter(|(.., linear)| linear.cost > cost(Prim::Add.into())).collect()
    }

    /// The place of the one operand of `inst` that varies, if the result is linear in it.
    fn varying_operand(&self, of: Loop, inst: &Inst) -> Option<usize> {
        let is_fixed = |index: usize| {
            self.induction.is_invariant(of, inst.args[index])
                && !self.doubtful.contains(&inst.args[index])
        };
        match inst.op {
            Op::Prim(Prim::Add | Prim::Sub | Prim::Mul) | Op::PtrAdd if is_fixed(0) => Some(1),
            Op::Prim(Prim::Add | Prim::Sub | Prim::Mul | Prim::Shl) | Op::PtrAdd if is_fixed(1) => {
                Some(0)
            }
            _ => None,
        }
    }
}

/// Adds a parameter to the header of `of` that equals `value` in every iteration, and returns it.
fn add_counter(
    body: &mut Body,
    induction: &Induction,
    of: Loop,
    value: Value,
    linear: &Linear,
) -> Value {
    let Linear { counter, chain, .. } = linear;
    let before = preheader(&induction.flow, of);
    let entry = Incoming { from: before, index: 0 };
    let pos = chain[chain.len() - 1].0.pos;
    let emit = |body: &mut Body, block: Block, op: Op, args: [Value; 2]| {
        let result = body.add_value(body.ty(args[0]), None);
        body.blocks[block].insts.push(Inst::new(op, &args, &[result], pos));
        result
    };
    let mut first = edge(body, entry).args[counter.index];
    let mut step = counter.step;
    let mut descends = counter.advance == Prim::Sub;
    for &(ref inst, varying) in chain {
        let with = |operand: Value| match varying {
            0 => [operand, inst.args[1]],
            _ => [inst.args[0], operand],
        };
        first = emit(body, before, inst.op, with(first));
        match inst.op {
            Op::Prim(Prim::Mul | Prim::Shl) => step = emit(body, before, inst.op, with(step)),
            Op::Prim(Prim::Sub) if varying == 1 => descends = !descends,
            _ => {}
        }
    }
    let advance = match body.ty(value) {
        Type::Ptr(_) if descends => {
            let zero = body.constant(Type::I64, Const::I64(0));
            step = emit(body, before, Prim::Sub.into(), [zero, step]);
            Op::PtrAdd
        }
        Type::Ptr(_) => Op::PtrAdd,
        _ if descends => Prim::Sub.into(),
        _ => Prim::Add.into(),
    };
    let param = body.import(body.values[value]);
    body.blocks[induction.flow.loops().header(of)].params.push(param);
    edge_mut(body, entry).args.push(first);
    for back in induction.flow.back_edges(of) {
        let next = emit(body, back.from, advance, [param, step]);
        body.values[next].name = body.values[param].name;
        edge_mut(body, back).args.push(next);
    }
    param
}
