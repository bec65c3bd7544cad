//! Declarations as text, for the message that shows two which differ.

use crate::ir::{Field, HeapKind, HeapType, Module, Op, Storage, Type, Types};

/// The parameters of `op` that take over a counted reference.
pub(super) fn consumed(module: &Module, op: Op) -> &[usize] {
    if let Op::Call(func) = op { &module.funcs[func].consumed } else { &[] }
}

pub(super) fn show_callable(module: &Module, op: Op, name: &str) -> String {
    let (keyword, signature, effects) = match op {
        Op::Opaque(opaque) => {
            let effects = format!(" effects {}", op.effects(module).show());
            ("operator", &module.opaques[opaque].signature, effects)
        }
        Op::Call(func) => ("func", module.signature(func), String::new()),
        _ => unreachable!("only these are declared"),
    };
    let param = |(at, &ty): (usize, &Type)| {
        let owned = if consumed(module, op).contains(&at) { "owned " } else { "" };
        owned.to_owned() + &module.types.show(ty)
    };
    let params: Vec<String> = signature.params.iter().enumerate().map(param).collect();
    let results: Vec<String> = signature.results.iter().map(|&it| module.types.show(it)).collect();
    let arrow = if results.is_empty() { "" } else { " -> " };
    format!("{keyword} {name}({}){arrow}{}{effects}", params.join(", "), results.join(", "))
}

pub(super) fn show_type(types: &Types, ty: HeapType) -> String {
    let name = types[ty].name.map_or("_", |name| name.as_str());
    let storage = |it: Storage| match it.packing {
        Some(packing) => format!("{packing:?}").to_lowercase() + " as " + it.ty.keyword(),
        None => types.show(it.ty),
    };
    match &types[ty].kind {
        HeapKind::Struct(fields) => {
            let field = |&it: &Field| format!("{}: {}", types[it].name, storage(types[it].storage));
            let fields: Vec<String> = fields.iter().map(field).collect();
            format!("struct {name} {{ {} }}", fields.join(", "))
        }
        HeapKind::Array(element) => format!("array {name} [{}]", storage(*element)),
        HeapKind::Abstract => format!("abstract {name}"),
        _ => {
            let parts: Vec<String> = types.parts(ty).iter().map(|&it| types.show(it)).collect();
            format!("type {name} of ({})", parts.join(", "))
        }
    }
}
