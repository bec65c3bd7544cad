//! Computes cheap values again after a suspension, where that makes the frame smaller.
//!
//! A value is recomputed if its operands cross wherever it does. Several values that lack the same
//! one operand are traded for it. Neither can add to what crosses any suspension.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::suspensions::{Suspensions, holds};
use crate::analysis::Cfg;
use crate::analysis::definitions::Definitions;
use crate::flow::clean::remove_dead_code;
use crate::flow::phis::place_phis;
use crate::ir::{Block, Body, Form, Inst, Module, Op, Value};

/// `body` is and stays in SSA form.
pub(super) fn shrink_frame(body: &mut Body, module: &Module) {
    let suspensions = Suspensions::compute(body, &module.types);
    let mut repeated: BTreeMap<Block, Vec<Inst>> = BTreeMap::new();
    for inst in choose(body, module, &suspensions) {
        for &block in &suspensions.crossed_by[inst.results[0]] {
            for landing in body.blocks[block].term.successors() {
                repeated.entry(landing).or_default().push(inst.clone());
            }
        }
    }
    for (landing, insts) in repeated {
        body.blocks[landing].insts.splice(..0, insts);
        body.form = Form::Locals;
    }
    place_phis(body);
    remove_dead_code(body, module, &Cfg::compute(body));
}

/// It costs no more than the load that it replaces, and gives the same result anywhere.
fn is_cheap(op: Op, module: &Module) -> bool {
    match op {
        Op::Prim(prim) => !prim.can_trap() && module.target.cost(op) <= LOAD_COST,
        _ => matches!(op, Op::Const | Op::SameAs | Op::CastPointer(_) | Op::PtrAdd),
    }
}

const LOAD_COST: u32 = 4;

/// The definitions to repeat, each after those of its operands.
fn choose<'a>(body: &'a Body, module: &Module, suspensions: &Suspensions) -> Vec<&'a Inst> {
    let definitions = Definitions::compute(body);
    let held: FxHashSet<Value> =
        suspensions.blocks.iter().flat_map(|&block| holds(body, block)).copied().collect();
    let mut candidates = Vec::new();
    let mut lacking: FxHashMap<(Value, Block), usize> = FxHashMap::default();
    for &value in suspensions.values.iter().filter(|value| !held.contains(value)) {
        let Some(inst) = definitions.inst(body, value).filter(|it| is_cheap(it.op, module)) else {
            continue;
        };
        let crossed = &suspensions.crossed_by[value];
        let is_missing = |&arg: &Value| {
            body.as_const(arg).is_none() && !crossed.iter().all(|&it| suspensions.crosses(arg, it))
        };
        let mut missing = inst.args.iter().copied().filter(is_missing);
        let first = missing.next();
        if first.is_none_or(|it| body.ty(it) == body.ty(value) && missing.all(|other| other == it))
        {
            candidates.push((inst, first));
            let places =
                first.into_iter().flat_map(|it| crossed.iter().map(move |&block| (it, block)));
            places.for_each(|place| *lacking.entry(place).or_default() += 1);
        }
    }
    let worth_keeping: FxHashSet<Value> =
        lacking.into_iter().filter(|&(_, count)| count > 1).map(|((value, _), _)| value).collect();
    candidates.retain(|(_, missing)| missing.is_none_or(|it| worth_keeping.contains(&it)));
    candidates.into_iter().map(|(inst, _)| inst).collect()
}
