//! One operation on its way through the engine. This file has those that only compute.

use super::cursor::Cursor;
use super::engine::{Emit, Engine};
use super::gaps::Gaps;
use super::references::Fact;
use crate::ir::{Block, Op, Packing, Prim, Storage, Type, Value, Values};

/// The engine, with what it needs to rewrite one operation.
pub(super) struct Step<'w, 'a, E> {
    pub engine: &'w mut E,
    pub at: Cursor<'w, 'a>,
    pub gaps: &'w mut Gaps,
    /// The block of the input that holds the operation.
    pub block: Block,
}

impl<E: Engine> Step<'_, '_, E> {
    /// How many loops are around the operation.
    pub fn depth(&self) -> u32 {
        self.at.input.flow.loops().depth(self.block)
    }

    /// The result of an operator that depends on its operands alone.
    pub fn compute(&mut self, op: Op, args: &[Value], ty: Type) -> Value {
        // A constant in place of a copied variable would only cost an instruction.
        if op == Op::SameAs {
            return self.compute_as_is(op, args, self.at.out.ty(args[0]));
        }
        let sharp = self.sharpened(args);
        // With an equal variable in place of its own, it could miss an earlier result.
        let is_renamed = sharp
            .iter()
            .zip(args)
            .any(|(new, old)| new != old && self.at.out.as_const(*new).is_none());
        if is_renamed
            && let Some(result) = self.engine.compute(&mut self.at, op, args, ty, Emit::Nothing)
        {
            return result;
        }
        self.compute_as_is(op, &sharp, ty)
    }

    /// The same, if the engine can have it with no more than it may `emit`.
    pub fn try_compute(&mut self, op: Op, args: &[Value], ty: Type, emit: Emit) -> Option<Value> {
        let args = self.sharpened(args);
        self.engine.compute(&mut self.at, op, &args, ty, emit)
    }

    fn sharpened(&self, args: &[Value]) -> Values {
        let mut sharp = Values::from_slice(args);
        sharp.iter_mut().for_each(|arg| *arg = self.at.sharpened(*arg));
        sharp
    }

    fn compute_as_is(&mut self, op: Op, args: &[Value], ty: Type) -> Value {
        let answer = self.engine.compute(&mut self.at, op, args, ty, Emit::Anything);
        answer.unwrap_or_else(|| self.at.emit(op, args, ty))
    }

    /// A cast's result is its operand. The static type is kept beside it as a view, so that the
    /// one cast serves all later uses, and goes if none needs it.
    pub fn cast(&mut self, op: Op, value: Value, to: Type) -> Value {
        let result = self.compute_as_is(op, &[value], to);
        if result == value {
            if !self.at.is_virtual(value) {
                self.at.view(value, to);
            }
        } else if self.at.out.definition(result) == Some((Op::CheckedCast(to), value, value)) {
            self.at.refs.learn(self.at.out, value, Fact::Instance(to, true));
            self.at.refs.learn(self.at.out, value, Fact::View(result));
            return value;
        }
        result
    }

    /// What a load gives after `value` was put in `storage`.
    pub fn narrowed(&mut self, value: Value, storage: Storage) -> Value {
        let mut masked = |mask: i64| {
            let mask = self.at.out.int_constant(storage.ty, mask);
            self.compute(Prim::And.into(), &[value, mask], storage.ty)
        };
        match storage.packing {
            None => value,
            Some(Packing::U8) => masked(0xff),
            Some(Packing::U16) => masked(0xffff),
            Some(Packing::I8) => self.compute(Prim::Extend8.into(), &[value], storage.ty),
            Some(Packing::I16) => self.compute(Prim::Extend16.into(), &[value], storage.ty),
        }
    }
}
