//! Moves an `any.convert_extern` of a parameter onto the edges, if they all bring what has just
//! been converted the other way.
//!
//! Each round trip is then in one place, where a rule can fold it. The old parameter goes with its
//! last use, and the objects need not be made.

use rustc_hash::FxHashMap;

use crate::analysis::definitions::Definitions;
use crate::flow::Context;
use crate::ir::{Block, Body, Const, Inst, Intrinsic, Op, Value};

/// How many parameters get a twin for one conversion.
const MOST_PARAMS: usize = 16;

/// A parameter, with its block and its place there.
type Param = (Value, Block, usize);

/// Gives such parameters a converted twin, and tells whether there were any.
pub(crate) fn convert_on_edges(body: &mut Body, cx: Context<'_>) -> bool {
    let is = |op: Op, wanted: Intrinsic| op.intrinsic(cx.module) == Some(wanted);
    if !body.insts().any(|inst| is(inst.op, Intrinsic::Externalize)) {
        return false;
    }
    let (flow, definitions) = (cx.flow.of(body), Definitions::compute(body));
    let group = |body: &Body, conversion: &Inst| {
        let Op::Opaque(opaque) = conversion.op else { return None };
        let taken = cx.module.opaques[opaque].signature.params[0];
        let (mut params, mut pending) = (Vec::<Param>::new(), vec![conversion.args[0]]);
        while let Some(value) = pending.pop() {
            let is_converted =
                definitions.inst(body, value).is_some_and(|it| is(it.op, Intrinsic::Externalize));
            if !cx.module.types.is_subtype(body.ty(value), taken) || params.len() > MOST_PARAMS {
                return None;
            }
            if is_converted
                || body.as_const(value) == Some(Const::Null)
                || params.iter().any(|it| it.0 == value)
            {
                continue;
            }
            let block = definitions.block(value)?;
            let place = definitions.place(block, value)?;
            params.push((value, block, place));
            for at in flow.cfg().incoming(block) {
                // The parameters of a landing get no arguments.
                pending.push(*at.edge(body).args.get(place)?);
            }
        }
        Some(params)
    };

    let conversions: Vec<Inst> =
        body.insts().filter(|inst| is(inst.op, Intrinsic::Internalize)).cloned().collect();
    let mut twins: FxHashMap<(Op, Value), Value> = FxHashMap::default();
    for conversion in conversions {
        let (op, ty) = (conversion.op, body.ty(conversion.results[0]));
        let mut params = group(body, &conversion).unwrap_or_default();
        params.retain(|it| !twins.contains_key(&(op, it.0)));
        twins.extend(params.iter().map(|it| ((op, it.0), body.add_value(ty, None))));
        for (param, block, place) in params {
            body.blocks[block].params.push(twins[&(op, param)]);
            for at in flow.cfg().incoming(block) {
                let arg = at.edge(body).args[place];
                let converted = twins.get(&(op, arg)).copied().unwrap_or_else(|| {
                    let result = body.add_value(ty, None);
                    let inst = Inst::new(op, &[arg], &[result], conversion.pos);
                    body.blocks[at.from].insts.push(inst);
                    result
                });
                at.edge_mut(body).args.push(converted);
            }
        }
    }
    for inst in body.blocks.values_mut().flat_map(|block| &mut block.insts) {
        if let Some(&twin) = inst.args.first().and_then(|&arg| twins.get(&(inst.op, arg))) {
            (inst.op, inst.args[0]) = (Op::SameAs, twin);
        }
    }
    !twins.is_empty()
}
