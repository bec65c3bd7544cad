//! The NaNs that WebAssembly lets float arithmetic give, as formulas.
//!
//! The sign is always open. The payload is canonical if that of every NaN operand is, and
//! otherwise only its top bit is promised.

use super::formula::{Formula, Id};
use crate::ir::{Const, Prim, Type};

/// The NaNs that one operation may give: the canonical one, with any of the `open` bits set.
#[derive(Clone, Copy)]
pub(super) struct Nans {
    /// Whether the operation gives a NaN at all.
    pub occur: Id,
    open: Id,
}

/// The bits of a float, and the patterns that matter at its width.
struct Bits {
    value: Id,
    ty: Type,
    sign: u64,
    infinity: u64,
    canonical: u64,
}

impl Bits {
    fn of(formula: &mut Formula, float: Id) -> Self {
        let (prim, ty, sign, infinity, canonical) = match formula.ty(float) {
            Type::F32 => (Prim::F32ToBits, Type::I32, 1 << 31, 0xff << 23, 0x1ff << 22),
            _ => (Prim::F64ToBits, Type::I64, 1 << 63, 0x7ff << 52, 0xfff << 51),
        };
        Self { value: formula.prim(prim, &[float]), ty, sign, infinity, canonical }
    }

    /// Compares the bits other than the sign with `pattern`.
    fn compare(&self, formula: &mut Formula, comparison: Prim, pattern: u64) -> Id {
        let [mask, pattern] = [!self.sign, pattern].map(|bits| formula.number(self.ty, bits));
        let magnitude = formula.prim(Prim::And, &[self.value, mask]);
        formula.prim(comparison, &[magnitude, pattern])
    }

    fn is_nan(&self, formula: &mut Formula) -> Id {
        self.compare(formula, Prim::GtU, self.infinity)
    }
}

impl Nans {
    /// The NaNs of the operation on `operands` whose result in the interpreter is `exact`.
    pub fn of(formula: &mut Formula, exact: Id, operands: &[Id]) -> Self {
        let mut is_payload_open = formula.constant(Const::Bool(false));
        for &operand in operands {
            let bits = Bits::of(formula, operand);
            let is_nan = bits.is_nan(formula);
            let is_unusual = bits.compare(formula, Prim::Ne, bits.canonical);
            let opens = formula.and(is_nan, is_unusual);
            is_payload_open = formula.or(is_payload_open, opens);
        }
        let result = Bits::of(formula, exact);
        let [all, sign] = [u64::MAX, result.sign].map(|bits| formula.number(result.ty, bits));
        Self { occur: result.is_nan(formula), open: formula.select(is_payload_open, all, sign) }
    }

    /// The operation's result, where a new input picks the NaN.
    pub fn any_result(self, formula: &mut Formula, exact: Id) -> Id {
        let wish = formula.input(formula.ty(exact));
        self.result_like(formula, exact, wish)
    }

    /// The operation's result, which is the NaN `wish` if that is one of them.
    pub fn result_like(self, formula: &mut Formula, exact: Id, wish: Id) -> Id {
        let wish = Bits::of(formula, wish);
        let canonical = formula.number(wish.ty, wish.canonical);
        let granted = formula.prim(Prim::And, &[wish.value, self.open]);
        let bits = formula.prim(Prim::Or, &[granted, canonical]);
        let to_float = if wish.ty == Type::I32 { Prim::BitsToF32 } else { Prim::BitsToF64 };
        let nan = formula.prim(to_float, &[bits]);
        formula.select(self.occur, nan, exact)
    }
}
