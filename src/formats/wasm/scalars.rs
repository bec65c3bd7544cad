//! The Wasm instructions that are scalar operators of the IR, as one table for both directions.

use wasm_encoder::Instruction;
use wasmparser::Operator;

use crate::ir::{Prim, Type};

macro_rules! scalars {
    ($($prim:ident: $($ty:ident $instruction:ident),+;)*) => {
        /// The operator that `operator` is, and the type of its operands.
        pub(super) fn prim(operator: &Operator<'_>) -> Option<(Prim, Type)> {
            match operator {
                $($(Operator::$instruction => Some((Prim::$prim, Type::$ty)),)+)*
                _ => None,
            }
        }

        /// The one instruction that computes `prim` on operands of type `ty`. A `bool` is an `i32`.
        pub(super) fn instruction(prim: Prim, ty: Type) -> Option<Instruction<'static>> {
            match (prim, if ty == Type::Bool { Type::I32 } else { ty }) {
                $($((Prim::$prim, Type::$ty) => Some(Instruction::$instruction),)+)*
                _ => None,
            }
        }
    };
}

scalars! {
    Add: I32 I32Add, I64 I64Add;
    Sub: I32 I32Sub, I64 I64Sub;
    Mul: I32 I32Mul, I64 I64Mul;
    DivStrict: I32 I32DivS, I64 I64DivS;
    DivU: I32 I32DivU, I64 I64DivU;
    Rem: I32 I32RemS, I64 I64RemS;
    RemU: I32 I32RemU, I64 I64RemU;
    And: I32 I32And, I64 I64And;
    Or: I32 I32Or, I64 I64Or;
    Xor: I32 I32Xor, I64 I64Xor;
    Shl: I32 I32Shl, I64 I64Shl;
    Shr: I32 I32ShrS, I64 I64ShrS;
    ShrU: I32 I32ShrU, I64 I64ShrU;
    Rotl: I32 I32Rotl, I64 I64Rotl;
    Rotr: I32 I32Rotr, I64 I64Rotr;
    Clz: I32 I32Clz, I64 I64Clz;
    Ctz: I32 I32Ctz, I64 I64Ctz;
    Popcnt: I32 I32Popcnt, I64 I64Popcnt;
    Eq: I32 I32Eq, I64 I64Eq;
    Ne: I32 I32Ne, I64 I64Ne;
    Lt: I32 I32LtS, I64 I64LtS;
    Le: I32 I32LeS, I64 I64LeS;
    Gt: I32 I32GtS, I64 I64GtS;
    Ge: I32 I32GeS, I64 I64GeS;
    LtU: I32 I32LtU, I64 I64LtU;
    LeU: I32 I32LeU, I64 I64LeU;
    GtU: I32 I32GtU, I64 I64GtU;
    GeU: I32 I32GeU, I64 I64GeU;
    Fadd: F32 F32Add, F64 F64Add;
    Fsub: F32 F32Sub, F64 F64Sub;
    Fmul: F32 F32Mul, F64 F64Mul;
    Fdiv: F32 F32Div, F64 F64Div;
    Fmin: F32 F32Min, F64 F64Min;
    Fmax: F32 F32Max, F64 F64Max;
    Fsqrt: F32 F32Sqrt, F64 F64Sqrt;
    Fceil: F32 F32Ceil, F64 F64Ceil;
    Ffloor: F32 F32Floor, F64 F64Floor;
    Ftrunc: F32 F32Trunc, F64 F64Trunc;
    Fnearest: F32 F32Nearest, F64 F64Nearest;
    Fneg: F32 F32Neg, F64 F64Neg;
    Fabs: F32 F32Abs, F64 F64Abs;
    Fcopysign: F32 F32Copysign, F64 F64Copysign;
    Feq: F32 F32Eq, F64 F64Eq;
    Fne: F32 F32Ne, F64 F64Ne;
    Flt: F32 F32Lt, F64 F64Lt;
    Fle: F32 F32Le, F64 F64Le;
    Fgt: F32 F32Gt, F64 F64Gt;
    Fge: F32 F32Ge, F64 F64Ge;
    Extend8: I32 I32Extend8S, I64 I64Extend8S;
    Extend16: I32 I32Extend16S, I64 I64Extend16S;
    Extend32: I64 I64Extend32S;
    Extend: I32 I64ExtendI32S;
    ExtendU: I32 I64ExtendI32U;
    Wrap: I64 I32WrapI64;
    ToF32: I32 F32ConvertI32S, I64 F32ConvertI64S;
    ToF64: I32 F64ConvertI32S, I64 F64ConvertI64S;
    ToI32: F32 I32TruncSatF32S, F64 I32TruncSatF64S;
    ToI64: F32 I64TruncSatF32S, F64 I64TruncSatF64S;
    Promote: F32 F64PromoteF32;
    Demote: F64 F32DemoteF64;
    F32ToBits: F32 I32ReinterpretF32;
    F64ToBits: F64 I64ReinterpretF64;
    BitsToF32: I32 F32ReinterpretI32;
    BitsToF64: I64 F64ReinterpretI64;
}
