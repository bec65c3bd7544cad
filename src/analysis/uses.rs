//! Where values are read.

use cranelift_entity::SecondaryMap;

use super::Incoming;
use crate::ir::{Block, Body, Value};

/// An instruction, or the terminator if the index is their number.
pub(crate) type Point = (Block, usize);

#[derive(Clone, Copy)]
pub(crate) enum Use {
    /// As this operand of an operation.
    Operand(Point, usize),
    /// On an edge, for this parameter.
    Edge(Incoming, Value),
}

/// The uses of each value that `is_wanted`, in layout order.
pub(crate) fn uses_of(
    body: &Body,
    is_wanted: impl Fn(Value) -> bool,
) -> SecondaryMap<Value, Vec<Use>> {
    let mut uses: SecondaryMap<Value, Vec<Use>> = SecondaryMap::new();
    for (from, data) in &body.blocks {
        let operands = data.insts.iter().map(|inst| &inst.args).chain([&data.term.args]);
        for (at, args) in operands.enumerate() {
            for (index, &arg) in args.iter().enumerate().filter(|&(_, &arg)| is_wanted(arg)) {
                uses[arg].push(Use::Operand((from, at), index));
            }
        }
        for (index, edge) in (0..).zip(&data.term.edges) {
            let passed = edge.args.iter().zip(&body.blocks[edge.target].params);
            for (&arg, &param) in passed.filter(|&(&arg, _)| is_wanted(arg)) {
                uses[arg].push(Use::Edge(Incoming { from, index }, param));
            }
        }
    }
    uses
}
