//! WebAssembly's references as 64-bit names.

use super::formula::{Formula, Id, trap_code};
use crate::ir::{Const, Prim, Trap};
use crate::rules::operator::Operator;

/// The class of every tagged integer, and the place of its 31 bits above that in its name.
const TAG: i64 = 1;
const PAYLOAD_SHIFT: i64 = 8;

pub(super) const OPERATORS: [Operator; 5] = {
    use Operator::{Externalize, I31GetS, I31GetU, Internalize, RefI31};
    [RefI31, I31GetS, I31GetU, Externalize, Internalize]
};

/// The result of `operator` on `operand`, and its trap. What the operand's type rules out is added
/// to `assumptions`.
pub(super) fn apply(
    f: &mut Formula,
    operator: Operator,
    operand: Id,
    assumptions: &mut Vec<Id>,
) -> (Id, Id) {
    let [tag, shift, payload] =
        [TAG, PAYLOAD_SHIFT, 0x7fff_ffff].map(|bits| f.constant(Const::I64(bits)));
    let [no_trap, on_null] = [None, Some(Trap::Null)].map(|it| f.constant(trap_code(it)));
    let tagged = |f: &mut Formula, bits: Id| {
        let bits = f.prim(Prim::And, &[bits, payload]);
        let high = f.prim(Prim::Shl, &[bits, shift]);
        (f.prim(Prim::Or, &[high, tag]), bits)
    };
    match operator {
        Operator::RefI31 => {
            let bits = f.prim(Prim::ExtendU, &[operand]);
            (tagged(f, bits).0, no_trap)
        }
        Operator::I31GetS | Operator::I31GetU => {
            let high = f.prim(Prim::ShrU, &[operand, shift]);
            let (name, bits) = tagged(f, high);
            let (is_null, is_tagged) = (f.is_zero(operand), f.same(name, operand));
            assumptions.push(f.or(is_null, is_tagged));
            let mut integer = f.prim(Prim::Wrap, &[bits]);
            if operator == Operator::I31GetS {
                let high = f.with(Prim::Shl, integer, Const::I32(1));
                integer = f.with(Prim::Shr, high, Const::I32(1));
            }
            (integer, f.select(is_null, on_null, no_trap))
        }
        // Each side has its own name for an object, and the same for null.
        _ => {
            let turn = if operator == Operator::Externalize { Prim::Rotl } else { Prim::Rotr };
            (f.with(turn, operand, Const::I64(1)), no_trap)
        }
    }
}
