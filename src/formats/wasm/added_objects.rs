//! The prebuilt objects that passes have added. Each is an immutable global after those of the input.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use wasm_encoder::{
    ConstExpr, GlobalSection, GlobalType, HeapType, Ieee32, Ieee64, Instruction, RefType, ValType,
};
use wasmparser::AbstractHeapType;

use super::origin::Origin;
use super::types::Spelling;
use crate::ir::{Const, Func, Module, Prebuilt, Type};

/// The index of the global that holds `object`, if a pass has added that.
pub(super) fn global_of(module: &Module, origin: &Origin, object: Prebuilt) -> Option<u32> {
    let added = object.index().checked_sub(origin.paths.len())?;
    if module.prebuilt[object].private { Some((module.globals.len() + added) as u32) } else { None }
}

/// Whether any object was added.
pub(super) fn exist(module: &Module, origin: &Origin) -> bool {
    module.prebuilt.keys().any(|object| global_of(module, origin, object).is_some())
}

/// Adds their globals to `section`. `index` numbers the functions of the output.
pub(super) fn define(
    module: &Module,
    origin: &Origin,
    section: &mut GlobalSection,
    index: impl Fn(Func) -> u32,
) {
    use Instruction as I;
    let fixed = module.globals.iter().rev().filter(|(_, global)| !global.mutable);
    let holders: FxHashMap<Option<Const>, u32> =
        fixed.map(|(global, data)| (data.initial, global.as_u32())).collect();
    let null = |ty: Type| {
        let root = ty.referent().and_then(|heap| module.types.ancestors(heap).last());
        let bottom = match root.and_then(|root| origin.types.spelling(root)) {
            Some(Spelling::Abstract(AbstractHeapType::Func)) => {
                wasm_encoder::AbstractHeapType::NoFunc
            }
            Some(Spelling::Abstract(AbstractHeapType::Extern)) => {
                wasm_encoder::AbstractHeapType::NoExtern
            }
            Some(Spelling::Abstract(AbstractHeapType::Exn)) => {
                wasm_encoder::AbstractHeapType::NoExn
            }
            _ => wasm_encoder::AbstractHeapType::None,
        };
        I::RefNull(HeapType::Abstract { shared: false, ty: bottom })
    };
    for data in module.prebuilt.values().skip(origin.paths.len()) {
        let Some(Spelling::Index(ty)) = origin.types.spelling(data.ty) else { continue };
        let (parts, is_array) =
            (module.types.parts(data.ty), module.types.element(data.ty).is_some());
        let part = |(at, &constant): (usize, &Const)| match constant {
            Const::I32(value) => I::I32Const(value),
            Const::I64(value) => I::I64Const(value),
            Const::F32(bits) => I::F32Const(Ieee32::new(bits)),
            Const::F64(bits) => I::F64Const(Ieee64::new(bits)),
            Const::Func(func) => I::RefFunc(index(func)),
            Const::Object(object) => {
                let global =
                    global_of(module, origin, object).or(holders.get(&Some(constant)).copied());
                global.map_or(I::Unreachable, I::GlobalGet)
            }
            _ => null(parts[if is_array { 0 } else { at }]),
        };
        let array_size = data.contents.len() as u32;
        let new = if is_array {
            I::ArrayNewFixed { array_type_index: ty, array_size }
        } else {
            I::StructNew(ty)
        };
        let initializer =
            ConstExpr::extended(data.contents.iter().enumerate().map(part).chain([new]));
        let val_type = ValType::Ref(RefType { nullable: false, heap_type: HeapType::Concrete(ty) });
        section.global(GlobalType { val_type, mutable: false, shared: false }, &initializer);
    }
}
