//! A variable that is only ever read through one product holds that product instead.
//!
//! In `print 5 * i; i += 1; if c { i += 3 }` the variable can step by 5 and 15. Unlike strength
//! reduction, this adds no counter, and the steps may differ from path to path.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;
use smallvec::{SmallVec, smallvec};

use super::copy::factor;
use crate::analysis::counters::Induction;
use crate::analysis::{Incoming, Loop};
use crate::flow::Context;
use crate::ir::{Body, Const, Inst, Op, Prim, Value, Values};

/// The most versions that such a variable may have.
const MOST_VERSIONS: usize = 16;

/// The versions of one variable: parameters, and constant steps from one to another.
struct Variable {
    versions: Values,
    /// The arguments that start it afresh, each by its edge and its place.
    starts: Vec<(Incoming, usize)>,
}

/// Rescales every such variable that is multiplied in a loop.
pub(super) fn rescale_counters(
    body: &mut Body,
    cx: Context<'_>,
    induction: &Induction,
    uses: &SecondaryMap<Value, u32>,
) -> bool {
    let mut products: BTreeMap<Value, SmallVec<[(Value, i64); 1]>> = BTreeMap::new();
    for inst in body.insts() {
        if let Some(factor) = factor(body, inst) {
            products.entry(inst.args[0]).or_default().push((inst.results[0], factor));
        }
    }
    let (loops, definitions) = (induction.flow.loops(), &induction.definitions);
    let mut done = FxHashSet::default();
    for (&operand, own) in &products {
        let (product, factor) = own[0];
        let Some(of) = definitions.block(product).and_then(|it| loops.innermost(it)) else {
            continue;
        };
        let Some(Variable { versions, starts }) = variable(body, induction, of, operand) else {
            continue;
        };
        let readers = versions.iter().flat_map(|it| products.get(it)).flatten();
        let readers: Values = readers.filter(|it| it.1 == factor).map(|it| it.0).collect();
        let steps: Values =
            versions.iter().copied().filter(|&it| definitions.index(it).is_some()).collect();
        let params = versions.iter().filter(|it| !steps.contains(it));
        let joins = params.filter_map(|&it| definitions.block(it));
        let passed =
            joins.map(|it| induction.flow.cfg().incoming(it).len()).sum::<usize>() - starts.len();
        let is_closed = versions.iter().map(|&it| uses[it] as usize).sum::<usize>()
            == readers.len() + steps.len() + passed;
        let ty = body.ty(operand);
        let scaled = |value: Value| {
            Const::int(ty, body.as_int(value)?.wrapping_mul(factor))
                .filter(|&it| cx.module.target.may_create(it))
        };
        let strides = steps.iter().filter_map(|&it| Some(definitions.inst(body, it)?.args[1]));
        let firsts = starts.iter().map(|&(at, place)| at.edge(body).args[place]);
        let constants: Option<Vec<Const>> = strides.chain(firsts).map(scaled).collect();
        let Some(constants) = constants else { continue };
        if !is_closed || versions.iter().any(|it| done.contains(it)) {
            continue;
        }
        done.extend(versions.iter().copied());
        let constants: Values = constants.into_iter().map(|it| body.constant(ty, it)).collect();
        for (&step, &constant) in steps.iter().zip(&constants) {
            if let Some(inst) = definitions.inst_mut(body, step) {
                inst.args[1] = constant;
            }
        }
        for (&(at, place), &constant) in starts.iter().zip(&constants[steps.len()..]) {
            at.edge_mut(body).args[place] = constant;
        }
        for &reader in &readers {
            if let Some(inst) = definitions.inst_mut(body, reader) {
                *inst = Inst::new(Op::SameAs, &inst.args[..1], &inst.results, inst.pos);
            }
        }
    }
    !done.is_empty()
}

/// The variable of the loop `of` that `value` is a version of.
fn variable(body: &Body, induction: &Induction, of: Loop, value: Value) -> Option<Variable> {
    let mut found = Variable { versions: smallvec![value], starts: Vec::new() };
    let mut next = 0;
    while let Some(&version) = found.versions.get(next) {
        next += 1;
        let block = induction.definitions.block(version)?;
        if next > MOST_VERSIONS || !induction.flow.loops().contains(of, block) {
            return None;
        }
        let mut add = |source: Value| {
            if !found.versions.contains(&source) {
                found.versions.push(source);
            }
        };
        if let Some(inst) = induction.definitions.inst(body, version) {
            let Op::Prim(Prim::Add | Prim::Sub) = inst.op else { return None };
            add(inst.args[0]);
        } else {
            let place = induction.definitions.place(block, version)?;
            for &at in induction.flow.cfg().incoming(block) {
                match *at.edge(body).args.get(place)? {
                    start if body.as_const(start).is_some() => found.starts.push((at, place)),
                    source => add(source),
                }
            }
        }
    }
    Some(found)
}
