//! The instructions that no rule cares about, as opaque operators with the right effects.
//!
//! Linear memory, tables and segments are "the world": state that the IR does not model.

use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;
use wasmparser::Operator;

use crate::ir::{Effects, Module, Opaque, OpaqueData, Signature};

/// The opaque operators of a module: one for each encoding and signature.
#[derive(Default)]
pub(super) struct Opaques {
    pub encodings: PrimaryMap<Opaque, Box<[u8]>>,
    pub rethrow: Option<Opaque>,
    known: FxHashMap<(Box<[u8]>, Signature), Opaque>,
}

impl Opaques {
    /// The operator for `operator`, which is encoded as `encoding`.
    pub(super) fn intern(
        &mut self,
        module: &mut Module,
        operator: &Operator<'_>,
        encoding: &[u8],
        signature: Signature,
    ) -> Opaque {
        *self.known.entry((encoding.into(), signature)).or_insert_with_key(
            |(encoding, signature)| {
                let name = name(operator);
                let unique = format!("{name}_{}", self.encodings.len());
                let opaque = self.encodings.push(encoding.clone());
                if matches!(operator, Operator::Rethrow { .. }) {
                    self.rethrow = Some(opaque);
                }
                module.opaques.push(OpaqueData::new(
                    unique,
                    signature.clone(),
                    effects(operator, name),
                ))
            },
        )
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
        O::RefI31 | O::RefFunc { .. } | O::AnyConvertExtern => Effects::NONE,
        O::I31GetS | O::I31GetU => Effects::TRAPS,
        O::ExternConvertAny => Effects::ESCAPES,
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
