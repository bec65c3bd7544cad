//! How an indirect call finds its target: its last operand, the *selector*, is a function or an
//! index into a table, and is usually loaded from an object.

use smallvec::SmallVec;

use super::definitions::Definitions;
use crate::ir::{Body, Module, Op, Prim, Value};

/// Class, method table and method take three loads, and each may have a cast or an offset.
const LONGEST_CHAIN: usize = 8;

/// Whether `op` is a call that a constant selector would make direct.
pub(crate) fn is_dispatch(op: Op, module: &Module) -> bool {
    matches!(op, Op::CallIndirect(_)) || module.table_call(op).is_some()
}

/// The selector among `args`, and then each value that the one before was derived from. The chain
/// ends at the receiver, if that is another of `args`.
pub(crate) fn chain(
    body: &Body,
    definitions: &Definitions,
    args: &[Value],
) -> SmallVec<[Value; 8]> {
    let is_constant = |value: Value| body.as_const(value).is_some();
    let mut chain: SmallVec<[Value; 8]> = args.last().copied().into_iter().collect();
    while let Some(inst) = chain.last().and_then(|&value| definitions.inst(body, value)) {
        let is_receiver = || args[..args.len() - 1].contains(&inst.results[0]);
        let derives = match inst.op {
            Op::SameAs | Op::CastPointer(_) | Op::CheckedCast(_) | Op::Prim(Prim::Wrap) => true,
            Op::GetField(_) => !is_receiver(),
            Op::GetItem(_) | Op::Prim(Prim::Add | Prim::Sub) => is_constant(inst.args[1]),
            _ => false,
        };
        if !derives || chain.len() == LONGEST_CHAIN {
            break;
        }
        chain.push(inst.args[0]);
    }
    chain
}

/// `value`, from before any copies and casts.
pub(crate) fn uncast(body: &Body, definitions: &Definitions, mut value: Value) -> Value {
    while let Some(inst) = definitions.inst(body, value)
        && matches!(inst.op, Op::SameAs | Op::Const | Op::CastPointer(_) | Op::CheckedCast(_))
    {
        value = inst.args[0];
    }
    value
}
