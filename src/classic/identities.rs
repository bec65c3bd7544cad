//! Constant folding, and the identities that need to see one operation only.

use crate::ir::{Body, Const, Prim, Target, Type, Value};

/// A value, or a constant that the body may not hold yet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Operand {
    Variable(Value),
    Constant(Const),
}

use Operand::{Constant, Variable};

impl Operand {
    pub fn of(value: Value, body: &Body) -> Self {
        match body.as_const(value) {
            Some(constant) if constant.scalar_type().is_some() => Constant(constant),
            _ => Variable(value),
        }
    }

    /// The integer or boolean of type `ty` with the low bits of `bits`.
    pub fn bits(ty: Type, bits: i64) -> Self {
        Constant(Const::int(ty, bits).unwrap_or(Const::Bool(bits & 1 == 1)))
    }

    /// The value of an integer, or of a boolean as all ones or none.
    pub fn as_bits(self) -> Option<i64> {
        match self {
            Constant(Const::Bool(truth)) => Some(-i64::from(truth)),
            Constant(constant) => constant.as_int(),
            Variable(_) => None,
        }
    }

    /// Whether `target` can hold it.
    pub fn is_allowed(self, target: &Target) -> bool {
        !matches!(self, Constant(constant) if !target.may_create(constant))
    }
}

/// A scalar operator with its first and last operand.
pub(super) type Operation = (Prim, Operand, Operand);

/// `term`, with a constant operand of a commutative operator last.
pub(super) fn ordered(term: Operation) -> Operation {
    match term {
        (prim, x @ Constant(_), y) if prim.is_commutative() => (prim, y, x),
        _ => term,
    }
}

/// What `prim` gives on operands of type `ty`, if that is known and it cannot trap. The one operand
/// of a unary operator is both `x` and `y`.
pub(super) fn fold(prim: Prim, x: Operand, y: Operand, ty: Type) -> Option<Operand> {
    use Prim::*;

    if let (Constant(a), Constant(b)) = (x, y) {
        return prim.eval(&[a, b][..prim.scheme().arity]).ok().map(Constant);
    }
    let (_, x, y) = ordered((prim, x, y));
    Some(match (prim, y.as_bits()) {
        (Add | Sub | AddOvf | SubOvf | Or | Xor | Shl | Shr | ShrU | Rotl | Rotr, Some(0)) => x,
        (Mul | MulOvf | Div | DivStrict | DivU, Some(1)) | (And, Some(-1)) => x,
        (Mul | MulOvf | And, Some(0)) | (Or, Some(-1)) => y,
        (Rem | RemU, Some(1)) | (Rem, Some(-1)) => Operand::bits(ty, 0),
        (Eq, Some(-1)) | (Ne, Some(0)) if ty == Type::Bool => x,
        (LtU, Some(0)) => Constant(Const::Bool(false)),
        (Shl | Shr | ShrU | Rotl | Rotr, _) if x.as_bits() == Some(0) => x,
        _ if x != y => return None,
        (And | Or, _) => x,
        (Sub | SubOvf | Xor, _) => Operand::bits(ty, 0),
        (Eq | Le | Ge | LeU | GeU, _) => Constant(Const::Bool(true)),
        (Ne | Lt | Gt | LtU | GtU | Flt | Fgt, _) => Constant(Const::Bool(false)),
        _ => return None,
    })
}
