//! The IR's types as the output spells them. Signatures that the input lacks are added at the end
//! of its type section, so every old index keeps its meaning.

use rustc_hash::FxHashMap;
use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
use wasm_encoder::{BlockType, FuncType, RefType, ValType};
use wasmparser::AbstractHeapType;

use crate::formats::wasm::origin::Origin;
use crate::formats::wasm::types::Spelling;
use crate::ir::{HeapKind, HeapType, Signature, Type, Types};

#[derive(Clone)]
pub(super) struct TypeTable<'a> {
    types: &'a Types,
    origin: &'a Origin,
    indices: FxHashMap<FuncType, u32>,
    pub added: Vec<FuncType>,
}

impl<'a> TypeTable<'a> {
    pub(super) fn new(types: &'a Types, origin: &'a Origin) -> Self {
        Self { types, origin, indices: FxHashMap::default(), added: Vec::new() }
    }

    /// The index of a struct, array or function type. Passes add only function types.
    pub(super) fn index(&mut self, ty: HeapType) -> u32 {
        if let Some(Spelling::Index(index)) = self.origin.types.spelling(ty) {
            return index;
        }
        let Signature { params, results } = self.types.signature(ty).cloned().unwrap_or_default();
        let (params, results) = (self.values(&params), self.values(&results));
        self.add(FuncType::new(params, results))
    }

    fn add(&mut self, signature: FuncType) -> u32 {
        *self.indices.entry(signature).or_insert_with_key(|signature| {
            self.added.push(signature.clone());
            self.origin.types.len() + self.added.len() as u32 - 1
        })
    }

    /// `ty`, or the root above it if the input lacks the feature that names it.
    pub(super) fn heap(&mut self, ty: HeapType) -> wasm_encoder::HeapType {
        let features = self.origin.features;
        let ty = match self.types[ty].kind {
            HeapKind::Bottom(root) if !features.gc => root,
            HeapKind::Func(_) if !features.typed_references => {
                self.origin.types.abstract_type(AbstractHeapType::Func)
            }
            _ => ty,
        };
        match self.origin.types.spelling(ty) {
            Some(Spelling::Abstract(ty)) => RoundtripReencoder
                .heap_type(wasmparser::HeapType::Abstract { shared: false, ty })
                .unwrap_or(wasm_encoder::HeapType::ANY),
            _ => wasm_encoder::HeapType::Concrete(self.index(ty)),
        }
    }

    pub(super) fn value(&mut self, ty: Type) -> ValType {
        match ty {
            Type::Bool | Type::I32 | Type::Char => ValType::I32,
            Type::I64 | Type::Ptr(_) => ValType::I64,
            Type::F32 => ValType::F32,
            Type::F64 => ValType::F64,
            Type::Opaque(_) => ValType::V128,
            Type::Ref(heap) | Type::NonNull(heap) => ValType::Ref(RefType {
                nullable: ty == Type::Ref(heap) || !self.origin.features.typed_references,
                heap_type: self.heap(heap),
            }),
        }
    }

    fn values(&mut self, types: &[Type]) -> Vec<ValType> {
        types.iter().map(|&ty| self.value(ty)).collect()
    }

    /// The type of a construct that takes nothing and gives `results`.
    pub(super) fn block(&mut self, results: &[Type]) -> BlockType {
        match *results {
            [] => BlockType::Empty,
            [ty] => BlockType::Result(self.value(ty)),
            _ => {
                let results = self.values(results);
                BlockType::FunctionType(self.add(FuncType::new([], results)))
            }
        }
    }
}
