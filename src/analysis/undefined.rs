//! Which values of a body in SSA form may be unassigned, as far as that body shows.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

use crate::ir::{Body, Const, Inst, Op, Value};

/// The values that hold nothing on some path. Using one there is an error.
pub(crate) fn possibly_undefined(body: &Body) -> FxHashSet<Value> {
    let undefined = body.values.iter().filter(|(_, data)| data.constant == Some(Const::Undef));
    let mut pending: Vec<Value> = undefined.map(|(value, _)| value).collect();
    let mut found = FxHashSet::default();
    if pending.is_empty() {
        return found;
    }
    let mut flows_to: SecondaryMap<Value, Vec<Value>> = SecondaryMap::new();
    for block in body.blocks.values() {
        for edge in &block.term.edges {
            let params = &body.blocks[edge.target].params;
            edge.args.iter().zip(params).for_each(|(&arg, &param)| flows_to[arg].push(param));
        }
        let passes_on = |inst: &&Inst| matches!(inst.op, Op::Const | Op::SameAs | Op::Select);
        for inst in block.insts.iter().filter(passes_on) {
            inst.args.iter().for_each(|&arg| flows_to[arg].extend(&inst.results));
        }
    }
    while let Some(value) = pending.pop() {
        if found.insert(value) {
            pending.extend(&flows_to[value]);
        }
    }
    found
}
