//! Taking objects apart with ordinary loads, and rebuilding them with ordinary allocations.

use super::key::storage;
use crate::analysis::webs::Shape;
use crate::ir::{Body, Const, Inst, Module, Op, Pos, Type, Value, Values};

/// The instructions that make `copy` a new object with the parts of `original`.
pub(in crate::calls) fn copy_object(
    body: &mut Body,
    module: &Module,
    original: Value,
    shape: Shape,
    copy: Value,
    pos: Pos,
) -> Vec<Inst> {
    let mut code = Code::new(body, module, pos);
    let parts: Values = (0..shape.parts).map(|index| code.load(original, shape, index)).collect();
    code.allocate(shape, &parts, copy);
    code.insts
}

/// The instructions that make `object` a new one whose parts are zero, or else undefined.
pub(in crate::calls) fn blank_object(
    body: &mut Body,
    module: &Module,
    shape: Shape,
    object: Value,
    pos: Pos,
) -> Vec<Inst> {
    let types = (0..shape.parts).map(|index| storage(module, shape, index).ty);
    let parts: Values = types.map(|ty| body.constant(ty, Const::zero(ty))).collect();
    let mut code = Code::new(body, module, pos);
    code.allocate(shape, &parts, object);
    code.insts
}

/// A run of new instructions.
pub(super) struct Code<'a> {
    pub body: &'a mut Body,
    pub module: &'a Module,
    pub pos: Pos,
    pub insts: Vec<Inst>,
}

impl<'a> Code<'a> {
    pub(super) fn new(body: &'a mut Body, module: &'a Module, pos: Pos) -> Self {
        Self { body, module, pos, insts: Vec::new() }
    }

    pub(super) fn allocate(&mut self, shape: Shape, parts: &[Value], whole: Value) {
        let is_array = self.module.types.element(shape.ty).is_some();
        let op = if is_array { Op::NewArray(shape.ty) } else { Op::New(shape.ty) };
        self.emit(op, parts, &[whole]);
    }

    pub(super) fn part_variable(&mut self, shape: Shape, index: usize) -> Value {
        let field = self.module.types.fields(shape.ty).get(index);
        let name = field.map(|&field| self.module.types[field].name);
        self.body.add_value(storage(self.module, shape, index).ty, name)
    }

    pub(super) fn load(&mut self, object: Value, shape: Shape, index: usize) -> Value {
        let value = self.part_variable(shape, index);
        let (ops, operands) = self.access(object, shape, index);
        self.emit(ops[0], &operands, &[value]);
        value
    }

    pub(super) fn store(&mut self, object: Value, shape: Shape, index: usize, value: Value) {
        let (ops, mut operands) = self.access(object, shape, index);
        operands.push(value);
        self.emit(ops[1], &operands, &[]);
    }

    /// `value`, which is known to be a `ty`, with a static type that says so.
    pub(super) fn cast(&mut self, value: Value, ty: Type) -> Value {
        if self.module.types.is_subtype(self.body.ty(value), ty) {
            return value;
        }
        let cast = self.body.add_value(ty, self.body.values[value].name);
        self.emit(Op::CastPointer(ty), &[value], &[cast]);
        cast
    }

    /// The load and the store for a part of `object`, and the operands that say where it is.
    fn access(&mut self, mut object: Value, shape: Shape, index: usize) -> ([Op; 2], Values) {
        if !self.module.types.is_subtype(self.body.ty(object), Type::Ref(shape.ty)) {
            object = self.cast(object, Type::NonNull(shape.ty));
        }
        let mut operands = Values::from_slice(&[object]);
        if let Some(&field) = self.module.types.fields(shape.ty).get(index) {
            return ([Op::GetField(field), Op::SetField(field)], operands);
        }
        let ty = self.module.target.index_type;
        operands.extend(Const::int(ty, index as i64).map(|index| self.body.constant(ty, index)));
        ([Op::GetItem(shape.ty), Op::SetItem(shape.ty)], operands)
    }

    pub(super) fn emit(&mut self, op: Op, args: &[Value], results: &[Value]) {
        self.insts.push(Inst::new(op, args, results, self.pos));
    }
}
