//! Refuses, by name, the declarations that are too large or too many for engines.

use rustc_hash::FxHashMap;

use crate::diagnostic::{Diagnostic, Diagnostics, Pos};
use crate::formats::wasm::limits;
use crate::ir::{Function, HeapType, Module, Type, Types};

/// `ty` and those of its supertypes that Wasm can declare as such, from `ty` upwards.
pub(super) fn lineage(types: &Types, ty: HeapType) -> impl Iterator<Item = HeapType> {
    let family = |ty: HeapType| (types.element(ty).is_some(), types.signature(ty).is_some());
    types.ancestors(ty).take_while(move |&up| up != Types::any() && family(up) == family(ty))
}

pub(super) fn is_exported(function: &Function) -> bool {
    function.exported || function.name.as_str() == "main"
}

/// Checks each type, and each name that the host sees.
pub(super) fn check_sizes(source: &Module) -> Result<(), Diagnostics> {
    let types = &source.types;
    let first_of_type: FxHashMap<HeapType, &Function> =
        source.funcs.values().rev().map(|function| (function.ty, function)).collect();
    let mut faults = Vec::new();
    for (ty, _) in types.iter() {
        let signature = types.signature(ty);
        let sizes = [
            (types.fields(ty).len(), "fields", limits::FIELDS),
            (lineage(types, ty).skip(1).count(), "supertypes", limits::SUPERTYPES),
            (signature.map_or(0, |it| it.params.len()), "parameters", limits::PARAMS),
            (signature.map_or(0, |it| it.results.len()), "results", limits::RESULTS),
        ];
        for (count, what, most) in sizes.into_iter().filter(|&(count, _, most)| count > most) {
            let (pos, name) = match first_of_type.get(&ty) {
                Some(function) => (function.pos, format!("@{}", function.name)),
                None => (Pos::default(), types.show(Type::Ref(ty)).replacen("ref ", "", 1)),
            };
            faults.push(too_many(pos, &format!("`{}`", abridged(&name)), count, what, most));
        }
    }
    let is_linked = |it: &&Function| !it.removed && (it.body.is_none() || is_exported(it));
    let functions = source.funcs.values().filter(is_linked).map(|it| (it.pos, it.name));
    let globals = source.globals.values().filter(|it| it.initial.is_none());
    for (pos, name) in functions.chain(globals.map(|it| (Pos::default(), it.name))) {
        let length = name.as_str().len();
        if length > limits::NAME_BYTES {
            let subject = format!("the name `{}`", abridged(name.as_str()));
            faults.push(too_many(pos, &subject, length, "bytes", limits::NAME_BYTES));
        }
    }
    Diagnostics::check(faults)
}

/// Checks how many declarations of each kind a module has: each count, its name and its limit.
pub(super) fn check_counts(counts: &[(u32, &str, usize)]) -> Result<(), Diagnostics> {
    let over = counts.iter().filter(|&&(count, _, most)| count as usize > most);
    let fault =
        |&(count, what, most)| too_many(Pos::default(), "the module", count as usize, what, most);
    Diagnostics::check(over.map(fault).collect())
}

fn too_many(pos: Pos, subject: &str, count: usize, what: &str, most: usize) -> Diagnostic {
    let message = format!("{subject} has {count} {what}, and WebAssembly engines accept {most}");
    Diagnostic::new(pos, message)
}

/// A message is cut where it gets long, and the limit is at its end.
fn abridged(name: &str) -> String {
    match name.char_indices().nth(60) {
        Some((end, _)) => format!("{}...", &name[..end]),
        None => name.to_owned(),
    }
}
