//! Peepholes: an operation becomes a value, or one other operation, given how its operands were
//! computed. Nothing is brought in that the target lacks, and every trap stays.

use cranelift_entity::SecondaryMap;

use super::identities::Operand::{self, Constant, Variable};
use super::identities::{Operation, fold, ordered};
use super::substitute::substitute;
use crate::analysis::Dominators;
use crate::ir::Prim::{self, *};
use crate::ir::{Body, Const, Inst, Module, Op, Target, Type, Value};

/// How often one operation is rewritten in a row.
const MOST_STEPS: usize = 6;

/// An operand, and how it was computed.
type Defined = (Operand, Option<Operation>);

enum Simpler {
    Operand(Operand),
    Operation(Operation),
}

/// Folds constants and applies the peepholes, and returns whether any did.
pub(super) fn apply(body: &mut Body, module: &Module, dominators: &Dominators) -> bool {
    let mut peepholes =
        Peepholes { target: &module.target, definitions: body.value_table(), rewrote: false };
    let replaced = substitute(body, dominators, |body, _, inst| match inst.op {
        Op::Prim(prim) => peepholes.scalar(body, prim, inst),
        Op::Select => peepholes.selection(body, inst),
        _ => None,
    });
    replaced || peepholes.rewrote
}

struct Peepholes<'a> {
    target: &'a Target,
    definitions: SecondaryMap<Value, Option<(Prim, Value, Value)>>,
    rewrote: bool,
}

fn type_of(operand: Operand, body: &Body) -> Type {
    match operand {
        Variable(value) => body.ty(value),
        Constant(constant) => constant.scalar_type().expect("only scalars count as constants"),
    }
}

fn value_of(operand: Operand, body: &mut Body) -> Value {
    match operand {
        Variable(value) => value,
        Constant(constant) => body.constant(type_of(operand, body), constant),
    }
}

impl Peepholes<'_> {
    fn scalar(&mut self, body: &mut Body, mut prim: Prim, inst: &mut Inst) -> Option<Value> {
        for _ in 0..MOST_STEPS {
            let (first, last) = (inst.args[0], inst.args[inst.args.len() - 1]);
            let (x, y) = (Operand::of(first, body), Operand::of(last, body));
            let ty = body.ty(first);
            let folded = fold(prim, x, y, ty).map(Simpler::Operand);
            match folded.or_else(|| self.combine(body, (prim, x, y), ty)) {
                Some(Simpler::Operand(operand)) if operand.is_allowed(self.target) => {
                    return Some(value_of(operand, body));
                }
                Some(Simpler::Operation(term)) if self.replace(body, inst, term) => prim = term.0,
                _ => {
                    self.definitions[inst.results[0]] = Some((prim, first, last));
                    break;
                }
            }
        }
        None
    }

    /// Makes `inst` compute `term`, unless the target lacks some part of that.
    fn replace(&mut self, body: &mut Body, inst: &mut Inst, (prim, x, y): Operation) -> bool {
        let has_op = self.target.has_op(prim.into(), type_of(x, body));
        if !has_op || !x.is_allowed(self.target) || !y.is_allowed(self.target) {
            return false;
        }
        let operands = [x, y].into_iter().take(prim.scheme().arity);
        inst.args = operands.map(|operand| value_of(operand, body)).collect();
        (inst.op, inst.safe, self.rewrote) = (prim.into(), false, true);
        true
    }

    /// How `operand` was computed. A constant operand of a commutative operator comes last.
    fn definition(&self, body: &Body, operand: Operand) -> Option<Operation> {
        let Variable(value) = operand else { return None };
        let (prim, first, last) = self.definitions[value]?;
        Some(ordered((prim, Operand::of(first, body), Operand::of(last, body))))
    }

    fn combine(&self, body: &Body, term: Operation, ty: Type) -> Option<Simpler> {
        let (prim, x, y) = ordered(term);
        if let Some(mirror) = mirrored(prim) {
            return Some(Simpler::Operation((mirror, y, x)));
        }
        let (left, right) = (self.definition(body, x), self.definition(body, y));
        if prim.scheme().arity == 1 {
            return undo(prim, left?);
        }
        if let Some(narrow) = compare_narrow(prim, (x, left), (y, right)) {
            return Some(Simpler::Operation(narrow));
        }
        match (y, y.as_bits()) {
            (_, Some(bits)) => {
                let merged = left.and_then(|inner| with_constant(prim, inner, bits, ty));
                merged.or_else(|| reduce_strength(prim, x, bits, ty).map(Simpler::Operation))
            }
            (Constant(two), _) if prim == Fmul && two.as_float() == Some(2.0) => {
                Some(Simpler::Operation((Fadd, x, x)))
            }
            _ if prim.is_commutative() => {
                cancel(prim, (x, left), (y, right)).or_else(|| cancel(prim, (y, right), (x, left)))
            }
            _ => cancel(prim, (x, left), (y, right)),
        }
    }

    fn selection(&mut self, body: &Body, inst: &mut Inst) -> Option<Value> {
        let [condition, yes, no] = inst.args[..] else { return None };
        if let Some((Not, opposite, _)) = self.definitions[condition] {
            inst.args.copy_from_slice(&[opposite, no, yes]);
            self.rewrote = true;
        }
        let chosen = match [condition, yes, no].map(|value| body.as_const(value)) {
            [Some(Const::Bool(truth)), ..] => [no, yes][usize::from(truth)],
            [_, Some(Const::Bool(true)), Some(Const::Bool(false))] => condition,
            _ if yes == no => yes,
            _ => return None,
        };
        (body.ty(chosen) == body.ty(inst.results[0])).then_some(chosen)
    }
}

/// `x > y` is `y < x`, so that value numbering finds both.
fn mirrored(prim: Prim) -> Option<Prim> {
    let pairs = [(Gt, Lt), (Ge, Le), (GtU, LtU), (GeU, LeU), (Fgt, Flt), (Fge, Fle)];
    pairs.iter().find(|pair| pair.0 == prim).map(|pair| pair.1)
}

/// The unary operator `outer` on the result of another operation.
fn undo(outer: Prim, (inner, x, y): Operation) -> Option<Simpler> {
    Some(Simpler::Operation(match (outer, inner) {
        (Not, Not) | (Neg, Neg) | (Fneg, Fneg) | (Wrap, Extend | ExtendU) => {
            return Some(Simpler::Operand(x));
        }
        (F64ToBits, BitsToF64) | (BitsToF64, F64ToBits) | (CharToInt, IntToChar) => {
            return Some(Simpler::Operand(x));
        }
        (Not, Eq) => (Ne, x, y),
        (Not, Ne) => (Eq, x, y),
        (Not, Feq) => (Fne, x, y),
        (Not, Fne) => (Feq, x, y),
        (Not, Lt) => (Le, y, x),
        (Not, Le) => (Lt, y, x),
        (Not, LtU) => (LeU, y, x),
        (Not, LeU) => (LtU, y, x),
        (Neg, Sub) => (Sub, y, x),
        (Extend, Wrap) => (Extend32, x, x),
        (ExtendU, Wrap) => (And, x, Operand::bits(Type::I64, 0xffff_ffff)),
        (Extend8 | Extend16, Extend8) | (Extend16, Extend16) => (inner, x, y),
        _ => return None,
    }))
}

/// `outer` on the result of another operation and the constant `c`.
fn with_constant(outer: Prim, (inner, x, y): Operation, c: i64, ty: Type) -> Option<Simpler> {
    let constant = |bits: i64| Operand::bits(ty, bits);
    let width = if ty == Type::I32 { 32 } else { 64 };
    Some(Simpler::Operation(match (outer, c, inner, y.as_bits()) {
        (Ne, 0, BoolToI32, _) | (Eq, 1, BoolToI32, _) => return Some(Simpler::Operand(x)),
        (Eq, 0, BoolToI32, _) | (Ne, 1, BoolToI32, _) => (Not, x, x),
        (Eq | Ne, 0, Sub | Xor, _) => (outer, x, y),
        (Add, _, Add, Some(a)) | (Sub, _, Sub, Some(a)) => (outer, x, constant(a.wrapping_add(c))),
        (Sub, _, Add, Some(a)) => (Add, x, constant(a.wrapping_sub(c))),
        (Add, _, Sub, Some(a)) => (Add, x, constant(c.wrapping_sub(a))),
        (Add, _, Sub, None) => (Sub, constant(x.as_bits()?.wrapping_add(c)), y),
        (Sub, _, Sub, None) => (Sub, constant(x.as_bits()?.wrapping_sub(c)), y),
        (Mul, _, Mul, Some(a)) => (Mul, x, constant(a.wrapping_mul(c))),
        (Mul, -1, Sub, _) => (Sub, y, x),
        (And, _, And, Some(a)) => (And, x, constant(a & c)),
        (Or, _, Or, Some(a)) => (Or, x, constant(a | c)),
        (Xor, _, Xor, Some(a)) => (Xor, x, constant(a ^ c)),
        (And, 0..=0xff, Extend8, _) | (And, 0..=0xffff, Extend16, _) => (And, x, constant(c)),
        (Shl | Shr | ShrU, 0..64, _, Some(a @ 0..64)) if inner == outer && a + c < width => {
            (outer, x, constant(a + c))
        }
        _ => return None,
    }))
}

/// A comparison of two operands that were widened alike, or of one and a constant that fits.
fn compare_narrow(prim: Prim, x: Defined, y: Defined) -> Option<Operation> {
    let (widen, ..) = x.1.or(y.1)?;
    let narrow = match (prim, widen) {
        (Lt, ExtendU) => LtU,
        (Le, ExtendU) => LeU,
        (Eq | Ne | Lt | Le | LtU | LeU, Extend | ExtendU) => prim,
        _ => return None,
    };
    let narrowed = |(operand, definition): Defined| match (operand, definition) {
        (Constant(wide), _) => {
            let low = Wrap.eval(&[wide]).ok()?;
            (widen.eval(&[low]) == Ok(wide)).then_some(Constant(low))
        }
        _ => definition.filter(|term| term.0 == widen).map(|term| term.1),
    };
    Some((narrow, narrowed(x)?, narrowed(y)?))
}

/// A cheaper operator for `prim` on `x` and the constant `c`.
fn reduce_strength(prim: Prim, x: Operand, c: i64, ty: Type) -> Option<Operation> {
    let is_power = c > 0 && c.count_ones() == 1;
    let log = Operand::bits(ty, c.trailing_zeros().into());
    Some(match (prim, c) {
        (Mul, 2) => (Add, x, x),
        (Mul | Div, -1) => (Neg, x, x),
        (Mul, _) if is_power => (Shl, x, log),
        (DivU, _) if is_power => (ShrU, x, log),
        (RemU, _) if is_power => (And, x, Operand::bits(ty, c - 1)),
        (Xor, -1) => (Not, x, x),
        (Eq, 0) | (Ne, -1) if ty == Type::Bool => (Not, x, x),
        _ => return None,
    })
}

/// `prim` on two operands, where a part of one cancels or covers the other.
fn cancel(prim: Prim, (x, left): Defined, (y, right): Defined) -> Option<Simpler> {
    Some(match (prim, left, right) {
        (Sub, Some((Add, a, b)), _) | (Xor, Some((Xor, a, b)), _) if a == y || b == y => {
            Simpler::Operand(if a == y { b } else { a })
        }
        (Add, Some((Sub, a, b)), _) if b == y => Simpler::Operand(a),
        (Sub, _, Some((Sub, a, b))) if a == x => Simpler::Operand(b),
        (Sub, ..) if x.as_bits() == Some(0) => Simpler::Operation((Neg, y, y)),
        (Add, _, Some((Neg, b, _))) => Simpler::Operation((Sub, x, b)),
        (Sub, _, Some((Neg, b, _))) => Simpler::Operation((Add, x, b)),
        (And | Or, Some((inner, a, b)), _) if inner == prim && (a == y || b == y) => {
            Simpler::Operand(x)
        }
        (Or, Some((less @ (Lt | Flt), a, b)), Some((Eq | Feq, c, d)))
            if (a, b) == (c, d) || (a, b) == (d, c) =>
        {
            Simpler::Operation((if less == Lt { Le } else { Fle }, a, b))
        }
        _ => return None,
    })
}
