//! Strength reduction: a value that is a linear function of a loop counter, such as the address of
//! `a[i * n + j]`, becomes a counter of its own. Integers wrap, so this is exact.

use rustc_hash::FxHashMap;

use super::copy::{own_spine, preheader, replace_uses, with_preheaders};
use super::counters::Counters;
use crate::analysis::counters::Counter;
use crate::analysis::{ControlFlow, Incoming, Loop};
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
    with_preheaders(body, cx, |body, induction| {
        let (counters, loops) = (Counters::new(body, induction), induction.flow.loops());
        let found: Vec<_> = loops.iter().map(|of| (of, find(body, cx, &counters, of))).collect();
        let mut replaced = FxHashMap::default();
        for (of, values) in found {
            for (value, linear) in values {
                replaced.insert(value, add_counter(body, &induction.flow, of, value, &linear));
            }
        }
        replace_uses(body, &replaced);
        !replaced.is_empty()
    })
}

fn find(body: &Body, cx: Context<'_>, counters: &Counters<'_>, of: Loop) -> Vec<(Value, Linear)> {
    let (cost, longest) = (cx.module.target.cost, cx.budgets.loops.linear_chain);
    let flow = &counters.induction.flow;
    let itself = |counter: Counter| (counter.param, Linear { counter, chain: Vec::new(), cost: 0 });
    let mut linear: FxHashMap<Value, Linear> = counters.of(body, of).map(itself).collect();
    if linear.is_empty() || flow.back_edges(of).count() > 1 {
        return Vec::new();
    }
    let mut order = Vec::new();
    for inst in own_spine(body, flow, of) {
        let Some(varying) = varying_operand(counters, of, inst) else { continue };
        let operand = inst.args[varying];
        let Some(from) = linear.get_mut(&operand).filter(|it| it.chain.len() < longest) else {
            continue;
        };
        let mut next = Linear { cost: cost(inst.op), ..from.clone() };
        if counters.uses[operand] == 1 {
            next.cost += std::mem::take(&mut from.cost);
        }
        next.chain.push((inst.clone(), varying));
        linear.insert(inst.results[0], next);
        order.push(inst.results[0]);
    }
    let found = order.into_iter().filter_map(|value| linear.remove_entry(&value));
    found.filter(|(.., linear)| linear.cost > cost(Prim::Add.into())).collect()
}

/// The place of the one operand of `inst` that varies, if the result is linear in it.
fn varying_operand(counters: &Counters<'_>, of: Loop, inst: &Inst) -> Option<usize> {
    let is_fixed = |index: usize| counters.is_fixed(of, inst.args[index]);
    match inst.op {
        Op::Prim(Prim::Add | Prim::Sub | Prim::Mul) | Op::PtrAdd if is_fixed(0) => Some(1),
        Op::Prim(Prim::Add | Prim::Sub | Prim::Mul | Prim::Shl) | Op::PtrAdd if is_fixed(1) => {
            Some(0)
        }
        _ => None,
    }
}

/// Adds a parameter to the header of `of` that equals `value` in every iteration, and returns it.
fn add_counter(
    body: &mut Body,
    flow: &ControlFlow,
    of: Loop,
    value: Value,
    linear: &Linear,
) -> Value {
    let Linear { counter, chain, .. } = linear;
    let before = preheader(flow, of);
    let entry = Incoming { from: before, index: 0 };
    let pos = chain[chain.len() - 1].0.pos;
    let emit = |body: &mut Body, block: Block, op: Op, args: [Value; 2]| {
        let ty = body.ty(args[0]);
        body.append_to(block, pos).compute(op, &args, ty)
    };
    let mut first = entry.edge(body).args[counter.index];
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
    body.blocks[flow.loops().header(of)].params.push(param);
    entry.edge_mut(body).args.push(first);
    for back in flow.back_edges(of) {
        let next = emit(body, back.from, advance, [param, step]);
        body.values[next].name = body.values[param].name;
        back.edge_mut(body).args.push(next);
    }
    param
}
