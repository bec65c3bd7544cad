//! Whether an id names something in a module. Checks ask this first, and then index freely.

use cranelift_entity::EntityRef;

use super::body::ValueData;
use super::constant::Const;
use super::entities::HeapType;
use super::module::Module;
use super::op::Op;
use super::types::Type;

impl Type {
    /// The heap type that it mentions.
    pub(crate) fn heap_type(self) -> Option<HeapType> {
        match self {
            Self::Ref(it) | Self::NonNull(it) | Self::Ptr(it) | Self::Opaque(it) => Some(it),
            _ => None,
        }
    }
}

impl Module {
    pub(crate) fn has_heap_type(&self, ty: HeapType) -> bool {
        ty.index() < self.types.iter().len()
    }

    pub(crate) fn has_type(&self, ty: Type) -> bool {
        ty.heap_type().is_none_or(|heap| self.has_heap_type(heap))
    }

    pub(crate) fn has_constant(&self, constant: Const) -> bool {
        match constant {
            Const::Func(func) => self.funcs.is_valid(func),
            Const::Object(object) => self.prebuilt.is_valid(object),
            _ => true,
        }
    }

    pub(crate) fn has_value(&self, value: &ValueData) -> bool {
        self.has_type(value.ty) && value.constant.is_none_or(|it| self.has_constant(it))
    }

    pub(crate) fn has_op(&self, op: Op) -> bool {
        match op {
            Op::Malloc(ty)
            | Op::New(ty)
            | Op::MallocArray(ty)
            | Op::NewArray(ty)
            | Op::GetItem(ty)
            | Op::SetItem(ty)
            | Op::Alloc(ty)
            | Op::Load(ty)
            | Op::Store(ty)
            | Op::CallIndirect(ty) => self.has_heap_type(ty),
            Op::GetField(field) | Op::SetField(field) => self.types.has_field(field),
            Op::GetGlobal(global) | Op::SetGlobal(global) => self.globals.is_valid(global),
            Op::CastPointer(to) | Op::CheckedCast(to) | Op::IsInstance(to) => self.has_type(to),
            Op::Call(func) => self.funcs.is_valid(func),
            Op::Opaque(opaque) => self.opaques.is_valid(opaque),
            _ => true,
        }
    }
}
