//! Wasm's types as types of the IR, and back.
//!
//! Each canonical Wasm type is one nominal heap type, so two indices of equivalent types share an
//! id. `any` is the IR's own root; `func`, `extern` and `exn` are roots beside it.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use wasmparser::types::{CoreTypeId, TypesRef};
use wasmparser::{
    AbstractHeapType, CompositeInnerType, FieldType, RefType, StorageType, SubType, UnpackedIndex,
    ValType,
};

use super::custom::names::Names;
use crate::ir::{Field, FieldData, HeapKind, HeapType, Packing, Signature, Storage, Type, Types};

/// How Wasm spells a heap type.
#[derive(Clone, Copy, Debug)]
pub(super) enum Spelling {
    Abstract(AbstractHeapType),
    Index(u32),
}

/// The heap types of one Wasm module.
#[derive(Debug)]
pub(super) struct TypeMap {
    by_index: Vec<HeapType>,
    by_id: FxHashMap<CoreTypeId, HeapType>,
    abstracts: FxHashMap<AbstractHeapType, HeapType>,
    spellings: SecondaryMap<HeapType, Option<Spelling>>,
    vector: HeapType,
    caught: HeapType,
}

impl TypeMap {
    /// Adds the abstract types and those of `wasm` to `types`.
    pub(super) fn declare(wasm: TypesRef<'_>, names: &mut Names<'_>, types: &mut Types) -> Self {
        let mut map = Self {
            by_index: Vec::new(),
            by_id: FxHashMap::default(),
            abstracts: FxHashMap::default(),
            spellings: SecondaryMap::new(),
            vector: types.declare(names.reserve_type("v128"), None),
            caught: types.declare(names.reserve_type("caught"), None),
        };
        map.declare_abstract(names, types);
        let mut distinct: Vec<(u32, &SubType)> = Vec::new();
        for index in 0..wasm.core_type_count_in_module() {
            let id = wasm.core_type_at_in_module(index);
            if !map.by_id.contains_key(&id) {
                let parent = match wasm.supertype_of(id) {
                    Some(parent) => map.by_id[&parent],
                    None => map.abstract_type(match wasm[id].composite_type.inner {
                        CompositeInnerType::Struct(_) => AbstractHeapType::Struct,
                        CompositeInnerType::Array(_) => AbstractHeapType::Array,
                        _ => AbstractHeapType::Func,
                    }),
                };
                let ty = types.declare(names.of_type(index), Some(parent));
                map.by_id.insert(id, ty);
                map.spellings[ty] = Some(Spelling::Index(index));
                distinct.push((index, &wasm[id]));
            }
            map.by_index.push(map.by_id[&id]);
        }
        for (index, definition) in distinct {
            map.define(index, definition, names, types);
        }
        map
    }

    fn declare_abstract(&mut self, names: &mut Names<'_>, types: &mut Types) {
        use AbstractHeapType as A;
        let mut add = |wasm: A, name: &str, parent: Option<A>, bottom: bool| {
            let name = names.reserve_type(name);
            let parent = parent.map(|parent| self.abstracts[&parent]);
            let ty = if wasm == A::Any { Types::any() } else { types.declare(name, parent) };
            if bottom && let Some(root) = parent {
                types.edit(ty).kind = HeapKind::Bottom(root);
            }
            self.abstracts.insert(wasm, ty);
            self.spellings[ty] = Some(Spelling::Abstract(wasm));
        };
        for (root, name, bottom, bottom_name) in [
            (A::Any, "any", A::None, "no_any"),
            (A::Func, "any_func", A::NoFunc, "no_func"),
            (A::Extern, "any_extern", A::NoExtern, "no_extern"),
            (A::Exn, "any_exn", A::NoExn, "no_exn"),
        ] {
            add(root, name, None, false);
            add(bottom, bottom_name, Some(root), true);
        }
        add(A::Eq, "any_eq", Some(A::Any), false);
        add(A::I31, "i31", Some(A::Eq), false);
        add(A::Struct, "any_struct", Some(A::Eq), false);
        add(A::Array, "any_array", Some(A::Eq), false);
    }

    fn define(&self, number: u32, definition: &SubType, names: &Names<'_>, types: &mut Types) {
        let ty = self.at(number);
        types.edit(ty).kind = match &definition.composite_type.inner {
            CompositeInnerType::Func(func) => HeapKind::Func(Signature {
                params: func.params().iter().map(|&ty| self.value(ty)).collect(),
                results: func.results().iter().map(|&ty| self.value(ty)).collect(),
            }),
            CompositeInnerType::Array(array) => HeapKind::Array(self.storage(array.0)),
            CompositeInnerType::Struct(layout) => {
                let parent = types[ty].parent.unwrap_or(Types::any());
                let field = |(index, &field): (usize, &FieldType)| -> Field {
                    let storage = self.storage(field);
                    match types.fields(parent).get(index) {
                        Some(&inherited) if types[inherited].storage == storage => inherited,
                        _ => types.add_field(FieldData {
                            name: names
                                .of_field(number, index as u32)
                                .unwrap_or_else(|| format!("f{index}").into()),
                            owner: ty,
                            index: index as u32,
                            storage,
                        }),
                    }
                };
                HeapKind::Struct(layout.fields.iter().enumerate().map(field).collect())
            }
            CompositeInnerType::Cont(_) => HeapKind::Abstract,
        };
    }

    fn storage(&self, field: FieldType) -> Storage {
        let (ty, packing) = match field.element_type {
            StorageType::I8 => (Type::I32, Some(Packing::U8)),
            StorageType::I16 => (Type::I32, Some(Packing::U16)),
            StorageType::Val(ty) => (self.value(ty), None),
        };
        Storage { ty, packing, mutable: field.mutable }
    }

    /// How many type indices the module has.
    pub(super) fn len(&self) -> u32 {
        self.by_index.len() as u32
    }

    /// The type with this index in the module.
    pub(super) fn at(&self, index: u32) -> HeapType {
        self.by_index[index as usize]
    }

    /// The type that the validator calls `id`.
    pub(super) fn with_id(&self, id: CoreTypeId) -> HeapType {
        self.by_id[&id]
    }

    pub(super) fn abstract_type(&self, ty: AbstractHeapType) -> HeapType {
        self.abstracts[&ty]
    }

    /// Validation has ruled out exact types and continuations, and resolved recursion groups.
    pub(super) fn heap(&self, ty: wasmparser::HeapType) -> HeapType {
        match ty {
            wasmparser::HeapType::Abstract { ty, .. } => self.abstract_type(ty),
            wasmparser::HeapType::Concrete(index) | wasmparser::HeapType::Exact(index) => {
                match index {
                    UnpackedIndex::Id(id) => self.with_id(id),
                    UnpackedIndex::Module(index) | UnpackedIndex::RecGroup(index) => self.at(index),
                }
            }
        }
    }

    pub(super) fn reference(&self, ty: RefType) -> Type {
        let heap = self.heap(ty.heap_type());
        if ty.is_nullable() { Type::Ref(heap) } else { Type::NonNull(heap) }
    }

    pub(super) fn value(&self, ty: ValType) -> Type {
        match ty {
            ValType::I32 => Type::I32,
            ValType::I64 => Type::I64,
            ValType::F32 => Type::F32,
            ValType::F64 => Type::F64,
            ValType::V128 => Type::Opaque(self.vector),
            ValType::Ref(ty) => self.reference(ty),
        }
    }

    /// The type of what a legacy clause has caught. Wasm has no name for it.
    pub(super) fn caught(&self) -> Type {
        Type::Opaque(self.caught)
    }

    /// How Wasm spells `ty`, unless a pass added it.
    pub(super) fn spelling(&self, ty: HeapType) -> Option<Spelling> {
        self.spellings[ty]
    }
}
