//! The names of the output's functions, for stack traces of a build that ships without them.

use cranelift_entity::EntityRef;

use super::moves::Moves;
use super::origin::Origin;
use crate::ir::{Func, Module};

/// A line `index:name` for each function. The input's index stands in for a missing name.
pub(super) fn symbol_map(module: &Module, origin: &Origin, moves: &Moves) -> String {
    let shown = |old: usize| origin.names[old].map_or(old.to_string(), |name| name.to_string());
    let mut symbols: Vec<(u32, String)> = Vec::new();
    for (old, moved) in moves.functions.iter().enumerate() {
        symbols.extend(moved.as_ref().map(|moved| (moved.index, shown(old))));
    }
    for added in &moves.added {
        let after_source = added.source.map(|old| old as usize).and_then(|old| {
            let suffix = added.name.strip_prefix(module.funcs[Func::new(old)].name.as_str())?;
            Some(shown(old) + suffix)
        });
        symbols.push((added.index, after_source.unwrap_or_else(|| added.name.to_owned())));
    }
    symbols.sort_unstable();
    let line =
        |(index, name): &(u32, String)| format!("{index}:{}\n", name.replace(['\n', '\r'], " "));
    symbols.iter().map(line).collect()
}
