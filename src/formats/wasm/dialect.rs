//! The proposals that are read and written, and what they allow the optimizer.

use wasmparser::WasmFeatures;

use super::scalars;
use crate::ir::{Const, Op, Prim, Target, Type};

pub(super) const FEATURES: WasmFeatures = WasmFeatures::WASM3
    .union(WasmFeatures::LEGACY_EXCEPTIONS)
    .union(WasmFeatures::WIDE_ARITHMETIC)
    .union(WasmFeatures::CUSTOM_PAGE_SIZES);

/// What Wasm allows.
pub(super) fn target() -> Target {
    Target {
        name: "WebAssembly",
        has_op,
        has_const: |constant| !matches!(constant, Const::Char(_)),
        initializing_stores: false,
        index_type: Type::I32,
        ssa: false,
        open_nans: true,
        growth_percent: 7,
        optimized_later: true,
        compares_functions: false,
        ..Target::default()
    }
}

fn has_op(op: Op, ty: Type) -> bool {
    match op {
        Op::Prim(Prim::Not | Prim::Neg | Prim::BoolToI32 | Prim::CheckIndex) => true,
        Op::Prim(prim) => scalars::instruction(prim, ty).is_some(),
        Op::Alloc(_) | Op::PtrAdd | Op::Load(_) | Op::Store(_) | Op::Free => false,
        Op::IdentityHash | Op::KeepAlive | Op::IncRef | Op::DecRef | Op::Print => false,
        Op::Yield | Op::Resume | Op::ResumeThrow | Op::Close | Op::FailResume => false,
        _ => true,
    }
}
