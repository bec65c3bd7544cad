//! Load forwarding and allocation removal, by abstract interpretation.
//!
//! The shared walk keeps the abstract heap and joins it. This is its transfer function, in plain
//! Rust. It evaluates what is constant, since indices and branches decide what it can follow.

use cranelift_entity::SecondaryMap;

use super::identities::{Operand, fold};
use super::ranges;
use crate::flow::stitch::{Access, Emit, Heap, Overwrite, Owed, StoreFate, Version};
use crate::flow::{Cursor, Engine};
use crate::ir::{Body, Const, HeapType, Op, Type, Value};

#[derive(Default)]
pub(crate) struct Memory {
    /// The pointers that are another one plus a constant.
    offsets: SecondaryMap<Value, Option<(Value, i64)>>,
}

/// The result of `op`, if it follows from what is known about its operands.
fn evaluate(cursor: &mut Cursor<'_, '_>, op: Op, args: &[Value], ty: Type) -> Option<Value> {
    let body = cursor.body();
    let constant = match (op, args) {
        (Op::Prim(prim), &[x, ..]) => {
            let y = Operand::of(args[args.len() - 1], body);
            match fold(prim, Operand::of(x, body), y, body.ty(x))? {
                Operand::Variable(value) => return Some(value),
                Operand::Constant(constant) => constant,
            }
        }
        (Op::SameAs | Op::CastPointer(_), &[x]) => return Some(x),
        (Op::CheckedCast(to), &[x]) if cursor.is_instance(x, to)? => return Some(x),
        (Op::IsInstance(to), &[x]) => Const::Bool(cursor.is_instance(x, to)?),
        (Op::PtrEq, &[x, y]) => {
            let is_null = |value: Value| body.as_const(value) == Some(Const::Null);
            let same = x == y || is_null(x) && is_null(y);
            if !same && !cursor.are_distinct(x, y) {
                return None;
            }
            Const::Bool(same)
        }
        (Op::Select, &[condition, yes, no]) => {
            return match body.as_const(condition) {
                Some(Const::Bool(truth)) => Some(if truth { yes } else { no }),
                _ => (yes == no).then_some(yes),
            };
        }
        _ => return None,
    };
    cursor.module().target.may_create(constant).then(|| cursor.constant(ty, constant))
}

impl Memory {
    /// `pointer` plus `step`. Constant offsets add up, so that each cell has one address.
    fn offset(
        &mut self,
        cursor: &mut Cursor<'_, '_>,
        pointer: Value,
        step: i64,
        ty: Type,
    ) -> Value {
        let summed = self.offsets[pointer].map(|(base, before)| (base, before.wrapping_add(step)));
        let writable =
            |&(_, sum): &(Value, i64)| cursor.module().target.may_create(Const::I64(sum));
        let (base, offset) = summed.filter(writable).unwrap_or((pointer, step));
        if offset == 0 {
            return base;
        }
        let constant = cursor.constant(Type::I64, Const::I64(offset));
        let result = cursor.emit(Op::PtrAdd, &[base, constant], ty);
        self.offsets[result] = Some((base, offset));
        result
    }
}

impl Engine for Memory {
    fn begin(&mut self, _: &Body) {
        self.offsets.clear();
    }

    fn compute(
        &mut self,
        cursor: &mut Cursor<'_, '_>,
        op: Op,
        args: &[Value],
        ty: Type,
        emit: Emit,
    ) -> Option<Value> {
        if op == Op::PtrAdd
            && let Some(Const::I64(step)) = cursor.body().as_const(args[1])
        {
            return Some(self.offset(cursor, args[0], step, ty));
        }
        evaluate(cursor, op, args, ty).or_else(|| match op {
            Op::Prim(prim) => ranges::simplify(cursor, prim, args, ty, emit),
            _ => None,
        })
    }

    fn defers_allocation(&mut self, cursor: &mut Cursor<'_, '_>, _: Value, ty: HeapType) -> bool {
        !cursor.module().types[ty].finalized
    }

    fn defers(&mut self, _: &mut Cursor<'_, '_>, _: Op, _: Value, _: Version) -> bool {
        true
    }

    fn load(&mut self, cursor: &mut Cursor<'_, '_>, access: Access) -> Option<(Value, Owed)> {
        if let Heap::Written { value, .. } = cursor.heap(access.last?) {
            return Some((value, Owed::Nothing));
        }
        let ty = cursor.module().storage(access.address.slot).ty;
        Some((cursor.constant(ty, Const::zero(ty)), Owed::Nothing))
    }

    fn store(&mut self, cursor: &mut Cursor<'_, '_>, access: Access, value: Value) -> StoreFate {
        match access.last.map(|last| cursor.heap(last)) {
            _ if access.is_private => StoreFate::Defer(value),
            Some(Heap::Written { value: old, .. }) if old == value => StoreFate::Drop,
            _ => StoreFate::Run(value),
        }
    }

    fn drops_overwritten(&mut self, _: &Body, _: Overwrite) -> bool {
        true
    }
}
