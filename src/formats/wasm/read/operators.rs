//! The instructions that open and close nothing: constants, arithmetic, objects and calls.

use wasm_encoder::{Encode, Instruction};
use wasmparser::{AbstractHeapType, Operator};

use super::constants::number;
use super::translator::Translator;
use crate::formats::wasm::scalars;
use crate::ir::{
    Const, Exit, Field, Func, Global, GlobalData, HeapType, Op, Packing, Prim, Signature, Storage,
    Type, Value,
};

/// `array.new` with a constant length up to this lists its elements, so that it can be dissolved.
const LONGEST_LISTED: i32 = 16;

impl Translator<'_> {
    pub(super) fn operation(&mut self, operator: &Operator<'_>, encoding: &[u8]) {
        use Operator as O;
        self.cx.features.return_call |=
            matches!(operator, O::ReturnCall { .. } | O::ReturnCallIndirect { .. });
        self.cx.features.return_call_ref |= matches!(operator, O::ReturnCallRef { .. });
        match *operator {
            O::Nop => {}
            O::Drop => _ = self.pop(),
            O::LocalGet { local_index } => {
                let variable = self.local(local_index);
                self.stack.push(variable);
            }
            O::LocalSet { local_index } => _ = self.set_local(local_index),
            O::LocalTee { local_index } => {
                let variable = self.set_local(local_index);
                self.stack.push(variable);
            }
            O::GlobalGet { global_index } if !self.is_aliased(global_index) => {
                self.get_global(Global::from_u32(global_index));
            }
            O::GlobalSet { global_index } if !self.is_aliased(global_index) => {
                self.store(Op::SetGlobal(Global::from_u32(global_index)), 1);
            }
            O::Select | O::TypedSelect { .. } => {
                let condition = self.pop_truth();
                let arms = self.take(2);
                let (a, b) = (self.body.ty(arms[0]), self.body.ty(arms[1]));
                self.stack.extend([condition, arms[0], arms[1]]);
                self.apply(Op::Select, 3, self.cx.module.types.join(a, b).unwrap_or(a));
            }
            O::I32Eqz => self.is_zero(Type::I32),
            O::I64Eqz => self.is_zero(Type::I64),

            O::Call { function_index } => self.call(Func::from_u32(function_index), false),
            O::ReturnCall { function_index } => self.call(Func::from_u32(function_index), true),
            O::CallRef { type_index } => self.call_reference(type_index, false),
            O::ReturnCallRef { type_index } => self.call_reference(type_index, true),
            O::CallIndirect { type_index, table_index } => {
                self.call_through_table(type_index, table_index, false);
            }
            O::ReturnCallIndirect { type_index, table_index } => {
                self.call_through_table(type_index, table_index, true);
            }
            O::Throw { tag_index } => {
                let payload = self.signature(self.cx.tags[tag_index as usize]).params;
                let operator = self.throw(operator, encoding, payload);
                if let Op::Opaque(operator) = operator {
                    self.cx.module.tags.raised_by.insert(operator, tag_index);
                }
            }
            O::ThrowRef => {
                self.throw(operator, encoding, vec![self.any_of(AbstractHeapType::Exn)]);
            }

            O::RefNull { hty } => {
                self.push_constant(Type::Ref(self.cx.types.heap(hty)), Const::Null);
            }
            O::RefFunc { function_index } if function_index as usize >= self.cx.imports => {
                let func = Func::from_u32(function_index);
                self.push_constant(Type::NonNull(self.cx.module.funcs[func].ty), Const::Func(func));
            }
            O::RefIsNull => {
                let reference = self.pop();
                let is_null = self.is_null(reference);
                self.push_truth(is_null);
            }
            O::RefEq => self.apply(Op::PtrEq, 2, Type::Bool),
            O::RefAsNonNull => self.cast(self.body.ty(self.peek(1)[0]).non_null()),
            O::RefCastNonNull { hty } => self.cast(Type::NonNull(self.cx.types.heap(hty))),
            O::RefCastNullable { hty } => self.cast(Type::Ref(self.cx.types.heap(hty))),
            O::RefTestNonNull { hty } => {
                self.apply(Op::IsInstance(Type::NonNull(self.cx.types.heap(hty))), 1, Type::Bool);
            }
            O::RefTestNullable { hty } => {
                self.apply(Op::IsInstance(Type::Ref(self.cx.types.heap(hty))), 1, Type::Bool);
            }

            O::StructNew { struct_type_index: index } => {
                let count = self.cx.module.types.fields(self.cx.types.at(index)).len();
                self.allocate(Op::New, index, count);
            }
            O::StructNewDefault { struct_type_index: index } if self.has_zeros(index) => {
                self.allocate(Op::Malloc, index, 0);
            }
            O::StructNewDefault { struct_type_index: index } => {
                let count = self.cx.module.types.fields(self.cx.types.at(index)).len();
                for at in 0..count {
                    self.push_zero(self.cx.module.types[self.field(index, at as u32)].storage.ty);
                }
                self.allocate(Op::New, index, count);
            }
            O::StructGet { struct_type_index, field_index }
            | O::StructGetU { struct_type_index, field_index }
            | O::StructGetS { struct_type_index, field_index } => {
                let field = self.field(struct_type_index, field_index);
                let signed = matches!(operator, O::StructGetS { .. });
                self.load(Op::GetField(field), 1, self.cx.module.types[field].storage, signed);
            }
            O::StructSet { struct_type_index, field_index } => {
                self.store(Op::SetField(self.field(struct_type_index, field_index)), 2);
            }

            O::ArrayNewFixed { array_type_index, array_size } => {
                self.allocate(Op::NewArray, array_type_index, array_size as usize);
            }
            O::ArrayNewDefault { array_type_index: index } if self.has_zeros(index) => {
                self.allocate(Op::MallocArray, index, 1);
            }
            O::ArrayNewDefault { array_type_index: index } => {
                let Some(Const::I32(length @ 0..=LONGEST_LISTED)) =
                    self.body.as_const(self.peek(1)[0])
                else {
                    return self.opaque(operator, encoding);
                };
                self.pop();
                (0..length).for_each(|_| self.push_zero(self.element(index).ty));
                self.allocate(Op::NewArray, index, length as usize);
            }
            O::ArrayNew { array_type_index } => {
                let operands = self.peek(2);
                let Some(Const::I32(length @ 0..=LONGEST_LISTED)) = self.body.as_const(operands[1])
                else {
                    return self.opaque(operator, encoding);
                };
                self.take(2);
                self.stack.extend(std::iter::repeat_n(operands[0], length as usize));
                self.allocate(Op::NewArray, array_type_index, length as usize);
            }
            O::ArrayGet { array_type_index: index }
            | O::ArrayGetU { array_type_index: index }
            | O::ArrayGetS { array_type_index: index } => {
                let signed = matches!(operator, O::ArrayGetS { .. });
                self.load(Op::GetItem(self.cx.types.at(index)), 2, self.element(index), signed);
            }
            O::ArraySet { array_type_index } => {
                self.store(Op::SetItem(self.cx.types.at(array_type_index)), 3);
            }
            O::ArrayLen => self.apply(Op::Length, 1, Type::I32),

            _ => match (number(operator), scalars::prim(operator)) {
                (Some(constant), _) => {
                    self.push_constant(constant.scalar_type().unwrap_or(Type::I32), constant);
                }
                (_, Some((prim, ty))) => {
                    self.cx.features.sign_extension |=
                        matches!(prim, Prim::Extend8 | Prim::Extend16 | Prim::Extend32);
                    self.apply(prim.into(), prim.scheme().arity, prim.scheme().result.at(ty));
                }
                _ => self.opaque(operator, encoding),
            },
        }
    }

    fn push_constant(&mut self, ty: Type, constant: Const) {
        let value = self.body.constant(ty, constant);
        self.stack.push(value);
    }

    fn push_zero(&mut self, ty: Type) {
        if let Type::Opaque(_) = ty {
            let zero = self.zero_vector(ty);
            self.apply(zero, 0, ty);
        } else {
            self.push_constant(ty, Const::zero(ty));
        }
    }

    /// Replaces `count` operands with the result of `op`.
    fn apply(&mut self, op: Op, count: usize, ty: Type) {
        let args = self.take(count);
        let result = self.compute(op, &args, ty);
        if ty == Type::Bool { self.push_truth(result) } else { self.stack.push(result) }
    }

    fn is_zero(&mut self, ty: Type) {
        self.push_constant(ty, Const::zero(ty));
        self.apply(Prim::Eq.into(), 2, Type::Bool);
    }

    fn cast(&mut self, to: Type) {
        self.apply(Op::CheckedCast(to), 1, to);
    }

    fn allocate(&mut self, op: fn(HeapType) -> Op, type_index: u32, count: usize) {
        let ty = self.cx.types.at(type_index);
        self.apply(op(ty), count, Type::NonNull(ty));
    }

    fn load(&mut self, op: Op, count: usize, storage: Storage, signed: bool) {
        self.apply(op, count, storage.ty);
        if signed {
            let narrow = storage.packing == Some(Packing::U8);
            self.apply(if narrow { Prim::Extend8 } else { Prim::Extend16 }.into(), 1, Type::I32);
        }
    }

    fn store(&mut self, op: Op, count: usize) {
        let args = self.take(count);
        self.emit(op, &args, &[]);
    }

    fn field(&self, type_index: u32, field_index: u32) -> Field {
        self.cx.module.types.fields(self.cx.types.at(type_index))[field_index as usize]
    }

    fn element(&self, type_index: u32) -> Storage {
        self.cx.module.types.element(self.cx.types.at(type_index)).unwrap_or(Storage::of(Type::I32))
    }

    /// Whether the IR has a constant for what a default object holds. It has none for vectors.
    fn has_zeros(&self, type_index: u32) -> bool {
        let (types, ty) = (&self.cx.module.types, self.cx.types.at(type_index));
        let fields = types.fields(ty).iter().map(|&field| types[field].storage);
        fields.chain(types.element(ty)).all(|storage| Const::zero(storage.ty) != Const::Undef)
    }

    fn any_of(&self, ty: AbstractHeapType) -> Type {
        Type::Ref(self.cx.types.abstract_type(ty))
    }

    fn is_aliased(&self, global_index: u32) -> bool {
        self.cx.aliased.contains(&Global::from_u32(global_index))
    }

    fn get_global(&mut self, global: Global) {
        let GlobalData { ty, initial, .. } = self.cx.module.globals[global];
        match initial {
            Some(known) => self.push_constant(self.cx.module.type_of(known).unwrap_or(ty), known),
            None => self.apply(Op::GetGlobal(global), 0, ty),
        }
    }

    fn call(&mut self, func: Func, tail: bool) {
        self.transfer(Op::Call(func), self.signature(self.cx.module.funcs[func].ty), tail);
    }

    fn call_reference(&mut self, type_index: u32, tail: bool) {
        let ty = self.cx.types.at(type_index);
        let mut signature = self.signature(ty);
        signature.params.push(Type::Ref(ty));
        self.transfer(Op::CallIndirect(ty), signature, tail);
    }

    /// A tail call has the operator of the plain one, which it turns into when it is inlined.
    fn call_through_table(&mut self, type_index: u32, table_index: u32, tail: bool) {
        let mut signature = self.signature(self.cx.types.at(type_index));
        signature.params.push(self.body.ty(self.peek(1)[0]));
        let mut encoding = Vec::new();
        Instruction::CallIndirect { type_index, table_index }.encode(&mut encoding);
        let operator = Operator::CallIndirect { type_index, table_index };
        let op = self.intern(&operator, &encoding, signature.clone());
        self.transfer(op, signature, tail);
    }

    pub(super) fn throw(
        &mut self,
        operator: &Operator<'_>,
        encoding: &[u8],
        operands: Vec<Type>,
    ) -> Op {
        let signature = Signature::new(operands, []);
        let op = self.intern(operator, encoding, signature.clone());
        self.transfer(op, signature, false);
        self.end_block(Exit::Unreachable, &[], []);
        op
    }

    fn transfer(&mut self, op: Op, signature: Signature, tail: bool) {
        let args = self.take(signature.params.len());
        if tail {
            self.end_block(Exit::TailCall(op), &args, []);
        } else {
            self.invoke(op, &args, &signature.results);
        }
    }

    /// Runs `op`, which may throw, and pushes its results.
    fn invoke(&mut self, op: Op, args: &[Value], results: &[Type]) {
        if let (Some(catcher), Some(site)) = (self.frame(0).catcher, self.block) {
            let success = self.block_with(results);
            self.end_block(Exit::Try(op), args, [success.into()]);
            self.frames[catcher].sites.push(site);
            self.enter(success);
        } else {
            let results = self.fresh(results);
            self.emit(op, args, &results);
            self.stack.extend(results);
        }
    }

    fn opaque(&mut self, operator: &Operator<'_>, encoding: &[u8]) {
        let Some((takes, gives)) = operator.operator_arity(&self.validator) else {
            self.obstacle = Some("it has an instruction whose operands are not known");
            return;
        };
        let args = self.take(takes as usize);
        let given =
            (0..gives as usize).rev().filter_map(|at| self.validator.get_operand_type(at)?);
        let results: Vec<Type> = given.map(|ty| self.cx.types.value(ty)).collect();
        let mut params = self.body.types_of(&args).into_vec();
        self.widen(operator, &mut params);
        let values = self.fresh(&results);
        let op = self.intern(operator, encoding, Signature { params, results });
        self.emit(op, &args, &values);
        self.stack.extend(values);
    }

    /// Replaces the types of this use's operands with those that `operator` accepts, so that no
    /// cast is kept for its sake.
    fn widen(&self, operator: &Operator<'_>, params: &mut [Type]) {
        let array = |index: u32| Type::Ref(self.cx.types.at(index));
        match *operator {
            Operator::I31GetS | Operator::I31GetU => params[0] = self.any_of(AbstractHeapType::I31),
            Operator::ArrayNew { array_type_index: index } => params[0] = self.element(index).ty,
            Operator::ArrayFill { array_type_index: index } => {
                (params[0], params[2]) = (array(index), self.element(index).ty);
            }
            Operator::ArrayCopy { array_type_index_dst, array_type_index_src } => {
                (params[0], params[2]) = (array(array_type_index_dst), array(array_type_index_src));
            }
            Operator::ArrayInitData { array_type_index, .. }
            | Operator::ArrayInitElem { array_type_index, .. } => {
                params[0] = array(array_type_index)
            }
            _ => {}
        }
    }
}
