//! Parameters of a loop header that are always equal, such as two counters that step alike.
//!
//! Two parameters are assumed to be equal, and then shown to be so on every edge, as in Alpern,
//! Wegman and Zadeck's "Detecting Equality of Variables in Programs".

use rustc_hash::FxHashMap;

use super::copy::replace_uses;
use crate::analysis::counters::Induction;
use crate::ir::{Body, Op, Type, Value, Values};

/// How many pairs of values are compared for two parameters.
const MOST_PAIRS: usize = 64;
/// With how many others that start alike a parameter is compared.
const MOST_RIVALS: usize = 4;

/// Makes the uses of each such parameter read the first of its equals.
pub(super) fn merge_twins(body: &mut Body, induction: &Induction) -> bool {
    let (cfg, loops) = (induction.flow.cfg(), induction.flow.loops());
    let mut equals = FxHashMap::default();
    for header in loops.iter().map(|of| loops.header(of)) {
        let starts = &cfg.incoming(header)[0].edge(body).args;
        let mut by_start: FxHashMap<(Value, Type), Values> = FxHashMap::default();
        for (&param, &start) in body.blocks[header].params.iter().zip(starts) {
            let rivals = by_start.entry((start, body.ty(param))).or_default();
            match rivals.iter().find(|&&rival| are_congruent(body, induction, rival, param)) {
                Some(&first) => _ = equals.insert(param, first),
                None if rivals.len() < MOST_RIVALS => rivals.push(param),
                None => {}
            }
        }
    }
    replace_uses(body, &equals)
}

fn are_congruent(body: &Body, induction: &Induction, a: Value, b: Value) -> bool {
    let definitions = &induction.definitions;
    let (mut assumed, mut pending) = (Vec::new(), vec![(a, b)]);
    while let Some((a, b)) = pending.pop() {
        if a == b || assumed.contains(&(a, b)) {
            continue;
        }
        assumed.push((a, b));
        if assumed.len() + pending.len() > MOST_PAIRS {
            return false;
        }
        match (definitions.inst(body, a), definitions.inst(body, b)) {
            (Some(x), Some(y))
                if x.op == y.op && matches!(x.op, Op::Prim(_) | Op::Select | Op::PtrAdd) =>
            {
                pending.extend(x.args.iter().copied().zip(y.args.iter().copied()));
            }
            (None, None) => {
                let Some(block) = definitions.block(a) else { return false };
                let place = |param: Value| definitions.place(block, param);
                let Some((x, y)) = place(a).zip(place(b)) else { return false };
                for &at in induction.flow.cfg().incoming(block) {
                    // The parameters of a landing get no arguments.
                    let args = &at.edge(body).args;
                    let Some((&x, &y)) = args.get(x).zip(args.get(y)) else { return false };
                    pending.push((x, y));
                }
            }
            _ => return false,
        }
    }
    true
}
