//! The instructions that the IR has no operator for, as opaque ones with the right effects. Those that
//! rules have names for are marked as intrinsics.
//!
//! Linear memory, tables and segments are "the world": state that the IR does not model.

use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;
use wasmparser::{MemArg, MemArgTarget, Operator};

use crate::formats::wasm::types::TypeMap;
use crate::ir::{Effects, Intrinsic, Module, Opaque, OpaqueData, Signature, Type};

/// The opaque operators of a module: one for each encoding and signature.
#[derive(Default)]
pub(super) struct Opaques {
    pub encodings: PrimaryMap<Opaque, Box<[u8]>>,
    pub rethrow: Option<Opaque>,
    /// The memories that other threads can write.
    shared: Vec<u32>,
    known: FxHashMap<(Box<[u8]>, Signature), Opaque>,
    /// A number for each memory, offset and type that is accessed.
    accesses: FxHashMap<(u32, u64, Type), u32>,
}

impl Opaques {
    pub(super) fn new(shared: Vec<u32>) -> Self {
        Self { shared, ..Self::default() }
    }

    /// The operator for `operator`, which is encoded as `encoding`.
    pub(super) fn intern(
        &mut self,
        module: &mut Module,
        types: &TypeMap,
        operator: &Operator<'_>,
        encoding: &[u8],
        signature: Signature,
    ) -> Opaque {
        let key = (encoding.into(), signature);
        if let Some(&opaque) = self.known.get(&key) {
            return opaque;
        }
        let name = name(operator);
        let unique = format!("{name}_{}", self.encodings.len());
        let opaque = self.encodings.push(encoding.into());
        if matches!(operator, Operator::Rethrow { .. }) {
            self.rethrow = Some(opaque);
        }
        let data = OpaqueData::new(unique, key.1.clone(), effects(operator, name));
        module.opaques.push(OpaqueData { intrinsic: self.intrinsic(operator, types), ..data });
        self.known.insert(key, opaque);
        opaque
    }

    fn intrinsic(&mut self, operator: &Operator<'_>, types: &TypeMap) -> Option<Intrinsic> {
        use Operator as O;
        Some(match *operator {
            O::RefI31 => Intrinsic::Tag,
            O::I31GetS => Intrinsic::UntagSigned,
            O::I31GetU => Intrinsic::UntagUnsigned,
            O::ExternConvertAny => Intrinsic::Externalize,
            O::AnyConvertExtern => Intrinsic::Internalize,
            O::ArrayNew { array_type_index } => Intrinsic::ArrayNew(types.at(array_type_index)),
            O::ArrayFill { array_type_index } => Intrinsic::ArrayFill(types.at(array_type_index)),
            O::ArrayCopy { array_type_index_dst: to, array_type_index_src: from } => {
                Intrinsic::ArrayCopy { to: types.at(to), from: types.at(from) }
            }
            O::I32Load { memarg } => Intrinsic::Load(self.access(memarg, Type::I32)?),
            O::I64Load { memarg } => Intrinsic::Load(self.access(memarg, Type::I64)?),
            O::F32Load { memarg } => Intrinsic::Load(self.access(memarg, Type::F32)?),
            O::F64Load { memarg } => Intrinsic::Load(self.access(memarg, Type::F64)?),
            O::I32Store { memarg } => Intrinsic::Store(self.access(memarg, Type::I32)?),
            O::I64Store { memarg } => Intrinsic::Store(self.access(memarg, Type::I64)?),
            O::F32Store { memarg } => Intrinsic::Store(self.access(memarg, Type::F32)?),
            O::F64Store { memarg } => Intrinsic::Store(self.access(memarg, Type::F64)?),
            _ => return None,
        })
    }

    fn access(&mut self, at: MemArg, ty: Type) -> Option<u32> {
        let MemArgTarget::Memory(memory) = at.target else { return None };
        if self.shared.contains(&memory) {
            return None;
        }
        let next = self.accesses.len() as u32;
        Some(*self.accesses.entry((memory, at.offset, ty)).or_insert(next))
    }
}

/// The name in the text format, with `_` for `.`.
fn name(operator: &Operator<'_>) -> &'static str {
    macro_rules! visitor_name {
        ($(@$proposal:ident $op:ident $({ $($fields:tt)* })? => $visit:ident ($($arity:tt)*))*) => {
            match operator {
                $(Operator::$op { .. } => stringify!($visit),)*
                _ => "visit_unknown",
            }
        };
    }
    wasmparser::for_each_operator!(visitor_name).trim_start_matches("visit_")
}

fn effects(operator: &Operator<'_>, name: &str) -> Effects {
    use Operator as O;
    let world = Effects::READS_WORLD | Effects::WRITES_WORLD | Effects::TRAPS;
    let makes = Effects::ALLOCATES | Effects::TRAPS;
    let fills = Effects::WRITES | Effects::TRAPS;
    let numeric = ["i8", "i16", "i32", "i64", "f32", "f64", "v128"]
        .iter()
        .any(|prefix| name.starts_with(prefix));
    match operator {
        O::RefI31 | O::RefFunc { .. } | O::AnyConvertExtern | O::ExternConvertAny => Effects::NONE,
        O::I31GetS | O::I31GetU => Effects::TRAPS,

        O::Throw { .. } => Effects::THROWS | Effects::ESCAPES,
        O::ThrowRef | O::Rethrow { .. } => Effects::THROWS | Effects::TRAPS,
        O::ArrayNew { .. } => makes | Effects::ESCAPES,
        O::ArrayNewData { .. } | O::ArrayNewElem { .. } => makes | Effects::READS_WORLD,
        O::ArrayFill { .. } => fills | Effects::ESCAPES,
        O::ArrayCopy { .. } => fills | Effects::READS | Effects::ESCAPES,
        O::ArrayInitData { .. } | O::ArrayInitElem { .. } => fills | Effects::READS_WORLD,
        O::GlobalGet { .. } | O::MemorySize { .. } | O::TableSize { .. } => Effects::READS_WORLD,
        O::TableGet { .. } => Effects::READS_WORLD | Effects::TRAPS,
        O::GlobalSet { .. } | O::TableSet { .. } | O::TableFill { .. } | O::TableGrow { .. } => {
            world | Effects::ESCAPES
        }
        O::TableCopy { .. } | O::TableInit { .. } | O::ElemDrop { .. } | O::DataDrop { .. } => {
            world
        }
        _ if name.contains("atomic") || name.starts_with("memory") => world,
        _ if !numeric => Effects::ALL,
        _ if name.contains("load") => Effects::READS_WORLD | Effects::TRAPS,
        _ if name.contains("store") => Effects::WRITES_WORLD | Effects::TRAPS,
        _ if name[3..].starts_with("_trunc_f") => Effects::TRAPS,
        _ => Effects::NONE,
    }
}
