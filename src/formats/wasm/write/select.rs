//! Instruction selection: the tokens for each operation, and the type it needs of each operand.
//!
//! The needed types are Wasm's own, often wider than the IR's. A `cast_pointer` is a plain copy
//! here; a cast is written only where a value meets a consumer that needs a narrower type.

use smallvec::{SmallVec, smallvec};
use wasm_encoder::{BlockType, Instruction, ValType};
use wasmparser::AbstractHeapType;

use super::token::{Demand, Token};
use super::type_table::TypeTable;
use crate::formats::wasm::origin::{Features, ObjectPath, Origin};
use crate::formats::wasm::{added_objects, limits, scalars};
use crate::ir::{
    Block, Body, Const, Field, Func, Global, HeapKind, HeapType, Module, Op, Prebuilt, Prim, Type,
    Value,
};

/// Why a body cannot be written.
#[derive(Debug, thiserror::Error)]
pub(super) enum Unwritable {
    #[error("`{0}` has no meaning in WebAssembly")]
    Operator(&'static str),
    #[error("it needs an undefined value of a non-nullable type")]
    Undefined,
    #[error("it would have more than the {} locals that engines accept", limits::LOCALS)]
    Locals,
    #[error("it would be longer than the {} bytes that engines accept", limits::BODY_BYTES)]
    Length,
    #[error("it would list more than the {} elements that engines accept", limits::FIXED_ELEMENTS)]
    Elements,
    #[error("a call would have more than the {} handlers that engines accept", limits::CATCHES)]
    Catches,
    #[error("a handler would need multiple results")]
    MultipleResults,
    #[error("no one `catch` could hold the exception of its `rethrow`")]
    Rethrow,
    #[error("it has no code")]
    Bodiless,
    #[error("{0}")]
    Types(#[from] crate::ir::TypeError),
}

/// What a consumer needs of a value.
#[derive(Clone, Copy, Debug)]
pub(super) struct Want {
    pub ty: Type,
    /// The variable that it is put in, if that is all that happens to it.
    pub into: Option<Value>,
}

impl From<Type> for Want {
    fn from(ty: Type) -> Self {
        Self { ty, into: None }
    }
}

pub(super) type Tokens = SmallVec<[Token; 1]>;

/// How one operation is written: its operands in order, and then its tokens.
#[derive(Default)]
pub(super) struct Selected {
    pub operands: SmallVec<[(Value, Want); 3]>,
    pub tokens: Tokens,
}

pub(super) struct Selector<'a, 'm> {
    pub module: &'m Module,
    pub origin: &'m Origin,
    pub table: &'a mut TypeTable<'m>,
    pub func: Func,
    pub body: &'a Body,
}

/// Whether `op` gives its operand back, as far as Wasm can tell.
pub(super) fn is_copy(op: Op) -> bool {
    matches!(op, Op::SameAs | Op::Const | Op::CastPointer(_) | Op::Prim(Prim::BoolToI32))
}

fn plain(instruction: Instruction<'static>) -> Tokens {
    smallvec![Token::Plain(instruction)]
}

fn integer(ty: Type, value: i32) -> Token {
    Token::Plain(match ty {
        Type::I64 => Instruction::I64Const(value.into()),
        _ => Instruction::I32Const(value),
    })
}

impl Selector<'_, '_> {
    /// How to write `op`, which is no copy, as a tail call if `tail` is set.
    pub(super) fn select(
        &mut self,
        op: Op,
        args: &[Value],
        tail: bool,
    ) -> Result<Selected, Unwritable> {
        use Instruction as I;
        if Some(op) == self.origin.rethrow.map(Op::Opaque) {
            let Some(Const::I32(holder)) = self.body.as_const(args[0]) else {
                return Err(Unwritable::Rethrow);
            };
            let tokens = smallvec![Token::Rethrow(Block::from_u32(holder as u32))];
            return Ok(Selected { tokens, ..Selected::default() });
        }
        let types = &self.module.types;
        let signature = op.types(self.module, self.func, &self.body.types_of(args))?;
        let mut operands: SmallVec<[(Value, Want); 3]> =
            args.iter().zip(signature.operands).map(|(&arg, ty)| (arg, ty.into())).collect();
        let is_zero = |arg: &Value| {
            let zero = Const::zero(self.body.ty(*arg));
            zero != Const::Undef && self.body.as_const(*arg) == Some(zero)
        };
        let all_zero = args.iter().all(is_zero);
        if op.is_commutative() && is_zero(&args[0]) {
            operands.swap(0, 1);
        }
        let against_zero = operands.last().is_some_and(|(arg, _)| is_zero(arg));
        let Features { return_call, return_call_ref, .. } = self.origin.features;
        let tokens = match op {
            Op::Prim(prim) => self.scalar(prim, &mut operands, against_zero)?,
            Op::Select => {
                operands.rotate_left(1);
                match self.table.value(signature.results[0]) {
                    ty @ ValType::Ref(_) => plain(I::TypedSelect(ty)),
                    _ => plain(I::Select),
                }
            }
            Op::New(ty) if !all_zero => plain(I::StructNew(self.table.index(ty))),
            Op::New(ty) | Op::Malloc(ty) => {
                operands.clear();
                plain(I::StructNewDefault(self.table.index(ty)))
            }
            Op::GetField(field) => smallvec![self.get_field(field)],
            Op::SetField(field) => plain(I::StructSet {
                struct_type_index: self.table.index(types[field].owner),
                field_index: types[field].index,
            }),
            Op::MallocArray(ty) => plain(I::ArrayNewDefault(self.table.index(ty))),
            Op::NewArray(ty) if args.len() > 1 && args.iter().all(|&arg| arg == args[0]) => {
                operands.truncate(if all_zero { 0 } else { 1 });
                let new = if all_zero { I::ArrayNewDefault } else { I::ArrayNew };
                let new = Token::Plain(new(self.table.index(ty)));
                smallvec![integer(Type::I32, args.len() as i32), new]
            }
            Op::NewArray(_) if args.len() > limits::FIXED_ELEMENTS => {
                return Err(Unwritable::Elements);
            }
            Op::NewArray(ty) => plain(I::ArrayNewFixed {
                array_type_index: self.table.index(ty),
                array_size: args.len() as u32,
            }),
            Op::GetItem(ty) => smallvec![self.get_item(ty)],
            Op::SetItem(ty) => plain(I::ArraySet(self.table.index(ty))),
            Op::Length => {
                operands[0].1 = self.any_of(AbstractHeapType::Array);
                plain(I::ArrayLen)
            }
            Op::GetGlobal(global) => plain(I::GlobalGet(global.as_u32())),
            Op::SetGlobal(global) => plain(I::GlobalSet(global.as_u32())),
            Op::CheckedCast(to) => {
                let from = self.body.ty(args[0]);
                operands[0].1 = from.into();
                self.convert(from, to).into_iter().collect()
            }
            Op::IsInstance(Type::NonNull(ty))
                if types.is_subtype(self.body.ty(args[0]), Type::Ref(ty)) =>
            {
                smallvec![Token::Plain(I::RefIsNull), Token::Plain(I::I32Eqz)]
            }
            Op::IsInstance(Type::NonNull(ty)) => plain(I::RefTestNonNull(self.table.heap(ty))),
            Op::IsInstance(Type::Ref(ty)) => plain(I::RefTestNullable(self.table.heap(ty))),
            Op::PtrEq if against_zero => {
                operands.truncate(1);
                operands[0].1 = self.body.ty(operands[0].0).nullable().into();
                plain(I::RefIsNull)
            }
            Op::PtrEq => {
                operands.iter_mut().for_each(|(_, want)| *want = self.any_of(AbstractHeapType::Eq));
                plain(I::RefEq)
            }
            // Validators count `return_call_ref` with typed references, and not with tail calls.
            Op::Call(func) if tail && return_call_ref && !return_call => {
                let ty = self.table.index(self.module.funcs[func].ty);
                smallvec![Token::RefFunc(func), Token::Plain(I::ReturnCallRef(ty))]
            }
            Op::Call(func) if tail => smallvec![Token::TailCall(func)],
            Op::Call(func) => smallvec![Token::Call(func)],
            Op::CallIndirect(ty) if tail => plain(I::ReturnCallRef(self.table.index(ty))),
            Op::CallIndirect(ty) => plain(I::CallRef(self.table.index(ty))),
            Op::Opaque(opaque) if self.origin.instructions.is_valid(opaque) => {
                smallvec![if tail { Token::TailOpaque(opaque) } else { Token::Opaque(opaque) }]
            }
            _ => return Err(Unwritable::Operator(op.name(self.module))),
        };
        Ok(Selected { operands, tokens })
    }

    fn scalar(
        &mut self,
        prim: Prim,
        operands: &mut SmallVec<[(Value, Want); 3]>,
        against_zero: bool,
    ) -> Result<Tokens, Unwritable> {
        use Instruction as I;
        let ty = operands[0].1.ty;
        let with = |prim: Prim| Token::Prim(prim, ty);
        Ok(match prim {
            Prim::Eq | Prim::Ne if against_zero => {
                operands.truncate(1);
                match (prim, ty) {
                    (Prim::Eq, Type::I64) => plain(I::I64Eqz),
                    (Prim::Eq, _) => plain(I::I32Eqz),
                    (_, Type::I64) => smallvec![Token::Plain(I::I64Eqz), Token::Plain(I::I32Eqz)],
                    _ => smallvec![Token::Normalize],
                }
            }
            Prim::Not if ty == Type::Bool => plain(I::I32Eqz),
            Prim::Not => smallvec![integer(ty, -1), with(Prim::Xor)],
            Prim::Neg => smallvec![integer(ty, -1), with(Prim::Mul)],
            Prim::CheckIndex => {
                operands.insert(0, operands[0]);
                let trap = [I::If(BlockType::Empty), I::Unreachable, I::End].map(Token::Plain);
                std::iter::once(with(Prim::GeU)).chain(trap).collect()
            }
            _ if scalars::instruction(prim, ty).is_some() => smallvec![with(prim)],
            _ => return Err(Unwritable::Operator(prim.name())),
        })
    }

    fn any_of(&self, ty: AbstractHeapType) -> Want {
        Type::Ref(self.origin.types.abstract_type(ty)).into()
    }

    fn get_field(&mut self, field: Field) -> Token {
        let data = &self.module.types[field];
        let (struct_type_index, field_index) = (self.table.index(data.owner), data.index);
        Token::Plain(match data.storage.packing {
            Some(_) => Instruction::StructGetU { struct_type_index, field_index },
            None => Instruction::StructGet { struct_type_index, field_index },
        })
    }

    fn get_item(&mut self, array: HeapType) -> Token {
        let index = self.table.index(array);
        Token::Plain(match self.module.types.element(array).and_then(|element| element.packing) {
            Some(_) => Instruction::ArrayGetU(index),
            None => Instruction::ArrayGet(index),
        })
    }

    /// The instruction that makes a `to` of a `from`, unless it is one already.
    pub(super) fn convert(&mut self, from: Type, to: Type) -> Option<Token> {
        let (types, heap) = (&self.module.types, to.referent()?);
        if types.is_subtype(from, to) || !self.origin.features.typed_references {
            return None;
        }
        Some(Token::Plain(match to {
            _ if types.is_subtype(from.non_null(), to) => Instruction::RefAsNonNull,
            Type::Ref(_) => Instruction::RefCastNullable(self.table.heap(heap)),
            _ => Instruction::RefCastNonNull(self.table.heap(heap)),
        }))
    }

    /// The tokens that leave `variable` on the stack as `want` needs it, through `access`.
    pub(super) fn read(
        &mut self,
        variable: Value,
        want: Want,
        access: fn(Value, Demand) -> Token,
    ) -> Tokens {
        let cast = self.convert(self.body.ty(variable), want.ty);
        let demand = match want {
            Want { ty: Type::NonNull(_), into } if cast.is_none() => {
                into.map_or(Demand::NonNull, Demand::Into)
            }
            _ => Demand::Nothing,
        };
        std::iter::once(access(variable, demand)).chain(cast).collect()
    }

    pub(super) fn global(&mut self, global: Global, want: Want) -> Tokens {
        let mut tokens = plain(Instruction::GlobalGet(global.as_u32()));
        tokens.extend(self.convert(self.module.globals[global].ty, want.ty));
        tokens
    }

    pub(super) fn constant(&mut self, constant: Const, want: Want) -> Result<Tokens, Unwritable> {
        use Instruction as I;
        Ok(match (constant, want.ty) {
            (Const::Bool(value), _) => plain(I::I32Const(value.into())),
            (Const::Char(value), _) => plain(I::I32Const(value as i32)),
            (Const::I32(value), _) => plain(I::I32Const(value)),
            (Const::I64(value), _) => plain(I::I64Const(value)),
            (Const::F32(bits), _) => plain(I::F32Const(wasm_encoder::Ieee32::new(bits))),
            (Const::F64(bits), _) => plain(I::F64Const(wasm_encoder::Ieee64::new(bits))),
            (Const::Func(func), ty) => {
                let own = Type::NonNull(self.module.funcs[func].ty);
                std::iter::once(Token::RefFunc(func)).chain(self.convert(own, ty)).collect()
            }
            (Const::Object(object), _) => self.object(object, want)?,
            (Const::Null | Const::Undef, Type::Ref(ty)) => smallvec![self.null(ty)],
            // The cast that said so was wrong, so this code never runs.
            (Const::Null, Type::NonNull(ty)) => {
                smallvec![self.null(ty), Token::Plain(I::RefAsNonNull)]
            }
            (_, Type::NonNull(ty)) => {
                smallvec![Token::Undefine(want.into.ok_or(Unwritable::Undefined)?), self.null(ty)]
            }
            (_, Type::Opaque(_)) => plain(I::V128Const(0)),
            (_, Type::Ptr(_)) => return Err(Unwritable::Operator("ptr")),
            (_, scalar) => self.constant(Const::zero(scalar), want)?,
        })
    }

    /// A null for a reference to `ty`. The bottom types have the shortest encodings.
    fn null(&mut self, ty: HeapType) -> Token {
        use AbstractHeapType as A;
        let bottoms = [A::None, A::NoFunc, A::NoExtern, A::NoExn].into_iter();
        let bottom = bottoms
            .map(|bottom| self.origin.types.abstract_type(bottom))
            .find(|&bottom| self.origin.features.gc && self.module.types.extends(bottom, ty));
        let is_added = matches!(self.module.types[ty].kind, HeapKind::Func(_))
            && self.origin.types.spelling(ty).is_none();
        let spelled = if is_added {
            self.origin.types.abstract_type(A::NoFunc)
        } else {
            bottom.unwrap_or(ty)
        };
        Token::Plain(Instruction::RefNull(self.table.heap(spelled)))
    }

    /// The way from a global to `object`, built from its end.
    fn object(&mut self, mut object: Prebuilt, mut want: Want) -> Result<Tokens, Unwritable> {
        let types = &self.module.types;
        let mut backwards = Vec::new();
        loop {
            let (holder, owner, held): (Prebuilt, HeapType, Type);
            let access: Tokens = match self.origin.paths.get(object) {
                None => {
                    let global = added_objects::global_of(self.module, self.origin, object);
                    let own = Type::NonNull(self.module.prebuilt[object].ty);
                    let mut tokens = plain(Instruction::GlobalGet(
                        global.ok_or(Unwritable::Operator("object"))?,
                    ));
                    tokens.extend(self.convert(own, want.ty));
                    return Ok(tokens);
                }
                Some(&ObjectPath::Global(global)) => {
                    let mut tokens = self.global(global, want);
                    tokens.extend(backwards.into_iter().rev());
                    return Ok(tokens);
                }
                Some(&ObjectPath::Field(of, field)) => {
                    (holder, owner, held) = (of, types[field].owner, types[field].storage.ty);
                    smallvec![self.get_field(field)]
                }
                Some(&ObjectPath::Item(of, array, index)) => {
                    let element = types.element(array).map_or(want.ty, |element| element.ty);
                    (holder, owner, held) = (of, array, element);
                    smallvec![integer(Type::I32, index as i32), self.get_item(array)]
                }
            };
            backwards.extend(self.convert(held, want.ty));
            backwards.extend(access.into_iter().rev());
            (object, want) = (holder, Type::Ref(owner).into());
        }
    }
}
