//! Which values of a body in SSA form may be unassigned, as far as that body shows.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

use crate::ir::{Body, Const, Inst, Op, Value, reached_from};

/// The values that hold nothing on some path. Using one there is an error.
pub(crate) fn possibly_undefined(body: &Body) -> FxHashSet<Value> {
    let undefined = body.values.iter().filter(|(_, data)| data.constant == Some(Const::Undef));
    let undefined: Vec<Value> = undefined.map(|(value, _)| value).collect();
    if undefined.is_empty() {
        return FxHashSet::default();
    }
    let mut flows_to: SecondaryMap<Value, Vec<Value>> = SecondaryMap::new();
    for block in body.blocks.values() {
        body.passed_by(block).for_each(|(param, arg)| flows_to[arg].push(param));
        let passes_on = |inst: &&Inst| matches!(inst.op, Op::Const | Op::SameAs | Op::Select);
        for inst in block.insts.iter().filter(passes_on) {
            inst.args.iter().for_each(|&arg| flows_to[arg].extend(&inst.results));
        }
    }
    reached_from(undefined, |value| flows_to[value].iter().copied())
}
