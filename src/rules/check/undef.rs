//! What operators make of `undef`, as formulas. The interpreter is the reference.

use super::formula::{Formula, Id};
use super::model::Model;
use crate::ir::{Const, Prim};
use crate::rules::operator::Operator;

/// A value that may be `undef`. It has bits even then: a fact such as `nonneg` follows from how a
/// value is computed, and so can be known of one that is undefined.
#[derive(Clone, Copy)]
pub(super) struct Scalar {
    pub bits: Id,
    pub is_undef: Id,
}

impl Scalar {
    pub fn defined(formula: &mut Formula, bits: Id) -> Self {
        Self { bits, is_undef: formula.constant(Const::Bool(false)) }
    }
}

/// Whether `operator` gives `undef` on `operands`, and whether it faults. A heap is not counted
/// among the operands, and what a load finds there is not considered.
pub(super) fn spread(
    formula: &mut Formula,
    model: Model,
    operator: Operator,
    operands: &[Scalar],
) -> (Id, Id) {
    use Operator::*;
    let never = formula.constant(Const::Bool(false));
    if !model.has_undef() {
        return (never, never);
    }
    let is_strict = model == Model::StrictUndef;
    let any = operands.iter().fold(never, |any, operand| formula.or(any, operand.is_undef));
    match (operator, operands) {
        (SameAs | CastPointer, _) => (any, never),
        (Select, &[condition, yes, no]) => {
            let chosen = formula.select(condition.bits, yes.is_undef, no.is_undef);
            let faults = if is_strict { condition.is_undef } else { never };
            (formula.or(condition.is_undef, chosen), faults)
        }
        // What a call makes of `undef` is its own business.
        (Call(_), _) => (any, never),
        (Fresh | KeepAlive | VKeepAlive, _) => (never, never),
        (SetField | VSet | Known, &[object, key, _]) => {
            (never, formula.or(object.is_undef, key.is_undef))
        }
        (Prim(prim), _) if !is_strict => {
            let may_trap = may_trap(formula, prim, operands);
            (any, formula.and(any, may_trap))
        }
        (PtrAdd | PtrEq | IsInstance | Custom(_) | RefI31 | Externalize | Internalize, _)
            if !is_strict =>
        {
            (any, never)
        }
        _ => (never, any),
    }
}

/// Whether `prim` could trap for all that its defined operands say, where some other is undefined.
fn may_trap(formula: &mut Formula, prim: Prim, operands: &[Scalar]) -> Id {
    let fatal_divisors: &[i64] = match prim {
        Prim::Div | Prim::DivU | Prim::Rem | Prim::RemU => &[0],
        Prim::DivStrict => &[0, -1],
        _ => return formula.constant(Const::Bool(prim.can_trap())),
    };
    let divisor = operands[1];
    fatal_divisors.iter().fold(divisor.is_undef, |may_trap, &value| {
        let value = formula.number(formula.ty(divisor.bits), value as u64);
        let is_fatal = formula.same(divisor.bits, value);
        formula.or(may_trap, is_fatal)
    })
}
