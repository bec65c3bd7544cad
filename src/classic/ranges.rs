//! Value range propagation: what the bounds of its operands make of an operation.
//!
//! The bounds are the walk's, and so the same that the rules can ask for.

use crate::flow::Cursor;
use crate::flow::stitch::Emit;
use crate::ir::Prim::*;
use crate::ir::{Bounds, Const, Order, Prim, Type, Value};

/// The result of `prim` on `args`, if their bounds decide it or allow a cheaper operator.
pub(super) fn simplify(
    cursor: &mut Cursor<'_, '_>,
    prim: Prim,
    args: &[Value],
    ty: Type,
    emit: Emit,
) -> Option<Value> {
    let (x, y) = (args[0], args[args.len() - 1]);
    let operand = cursor.body().ty(x);
    if !matches!(operand, Type::I32 | Type::I64 | Type::Char) {
        return None;
    }
    if let (Some(holds), Some(fails)) = (Order::of(prim, true), Order::of(prim, false)) {
        let order = cursor.order(x, y);
        let truth = order.and(holds) == order;
        if !truth && order.and(fails) != order {
            return None;
        }
        return Some(cursor.constant(ty, Const::Bool(truth)));
    }
    let (a, b) = (cursor.bounds(x), cursor.bounds(y));
    if changes_nothing(cursor, prim, [x, y], [a, b]) {
        return Some(x);
    }
    if prim.is_commutative() && changes_nothing(cursor, prim, [y, x], [b, a]) {
        return Some(y);
    }
    let target = &cursor.module().target;
    let result = prim.bounds(operand, a, b);
    if !prim.can_trap() && result.lowest() == result.highest() {
        let constant = Const::int(ty, result.lowest()).filter(|&it| target.may_create(it))?;
        return Some(cursor.constant(ty, constant));
    }
    let (cheaper, constant) = cheaper(prim, operand, a, b)?;
    let is_allowed =
        matches!(emit, Emit::Anything | Emit::NoTrap) && target.has_op(cheaper.into(), operand);
    if !is_allowed || cheaper.can_trap() && emit == Emit::NoTrap {
        return None;
    }
    let y = match constant {
        Some(constant) => cursor.constant(ty, Const::int(ty, constant)?),
        None => y,
    };
    Some(cursor.emit(cheaper.into(), &[x, y], ty))
}

/// Whether `prim` gives back `x`, and cannot trap.
fn changes_nothing(
    cursor: &Cursor<'_, '_>,
    prim: Prim,
    [x, y]: [Value; 2],
    [a, b]: [Bounds; 2],
) -> bool {
    let fits = |bits: u32| a.lowest() >= -1 << (bits - 1) && a.highest() < 1 << (bits - 1);
    match prim {
        And => a.maybe_ones() & !b.sure_ones() == 0,
        Or => b.maybe_ones() & !a.sure_ones() == 0,
        Abs => a.lowest() >= 0,
        Extend8 => fits(8),
        Extend16 => fits(16),
        Extend32 => fits(32),
        Rem => a.lowest() >= 0 && cursor.order(x, y).implies(Lt),
        RemU | CheckIndex => cursor.order(x, y).implies(LtU),
        _ => false,
    }
}

/// A cheaper operator that does the same here, with its second operand if that is a new constant.
fn cheaper(prim: Prim, ty: Type, a: Bounds, b: Bounds) -> Option<(Prim, Option<i64>)> {
    let ends = |it: Bounds| [it.lowest(), it.highest()].map(|end| Const::int(ty, end));
    let fits = |x: &Const| ends(b).iter().flatten().all(|&y| prim.eval(&[*x, y]).is_ok());
    let never_traps = || ends(a).iter().flatten().all(fits);
    let is_power = b.lowest() == b.highest() && b.lowest() > 0 && b.lowest().count_ones() == 1;
    let by_power = is_power && a.lowest() >= 0;
    Some(match prim {
        AddOvf if never_traps() => (Add, None),
        SubOvf if never_traps() => (Sub, None),
        MulOvf if never_traps() => (Mul, None),
        Div | DivStrict if by_power => (ShrU, Some(b.lowest().trailing_zeros().into())),
        Rem if by_power => (And, Some(b.lowest() - 1)),
        _ => return None,
    })
}
