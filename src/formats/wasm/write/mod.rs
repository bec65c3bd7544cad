//! From a module in the IR to a Wasm binary.

mod encode;
mod function;
mod locals;
mod plan;
mod prepare;
mod reducible;
mod rethrows;
mod sections;
mod select;
mod stackify;
mod structure;
mod switches;
mod token;
mod type_table;
mod zeros;

use std::collections::BTreeMap;

use wasmparser::Validator;

pub use self::plan::Rewrite;
use self::plan::{Chosen, Planner};
use self::sections::{Assembled, Assembler};
use self::type_table::TypeTable;
use super::custom::{self, Output};
use super::dialect::FEATURES;
use super::limits;
use super::origin::Origin;
use crate::diagnostic::{Diagnostic, Pos};
use crate::formats::{Copied, Written};
use crate::ir::{Func, Module};

pub(super) fn write(
    module: &Module,
    origin: &Origin,
    rewrite: Rewrite,
) -> Result<Written, Diagnostic> {
    let mut table = TypeTable::new(&module.types, origin);
    let plan =
        Planner { module, origin, table: &mut table, rewrite, unwritable: BTreeMap::new() }.run();
    let functions: Vec<(Func, u32, Chosen<'_>)> = plan
        .into_iter()
        .map(|(func, chosen)| (func, table.index(module.funcs[func].ty), chosen))
        .collect();

    if !functions.iter().any(|(_, _, chosen)| chosen.is_new()) {
        return Ok(Written { bytes: origin.bytes.clone(), ..tally(module, &functions) });
    }
    let Assembled { binary, customs, moves, element_segments } =
        Assembler::new(module, origin, &functions, &table.added).run().map_err(invalid_output)?;
    let (bytes, warnings) = custom::insert(&Output { binary: &binary, moves: &moves }, &customs);
    let sizes = [
        (origin.types.len() as usize + table.added.len(), "types", limits::TYPES),
        (functions.len(), "functions", limits::FUNCTIONS),
        (element_segments, "element segments", limits::ELEMENT_SEGMENTS),
        (bytes.len(), "bytes", limits::MODULE_BYTES),
    ];
    if let Some((_, what, most)) = sizes.into_iter().find(|&(size, _, most)| size > most) {
        let reason =
            format!("the module would have more than the {most} {what} that engines accept");
        let old = functions.into_iter().filter_map(|(func, ty, chosen)| {
            let code = &origin.original(func)?.code;
            Some((
                func,
                ty,
                if chosen.is_new() { Chosen::Copied(code, reason.clone()) } else { chosen },
            ))
        });
        let old: Vec<(Func, u32, Chosen<'_>)> = old.collect();
        return Ok(Written { bytes: origin.bytes.clone(), ..tally(module, &old) });
    }
    Validator::new_with_features(FEATURES).validate_all(&bytes).map_err(invalid_output)?;
    Ok(Written { bytes, warnings, ..tally(module, &functions) })
}

/// What became of the `functions`.
fn tally(module: &Module, functions: &[(Func, u32, Chosen<'_>)]) -> Written {
    let mut written = Written::default();
    for (func, _, chosen) in functions {
        match chosen {
            Chosen::New(..) => written.rewritten += 1,
            Chosen::Kept(_) => written.kept += 1,
            Chosen::Copied(_, reason) => written.copied.push(Copied {
                function: module.funcs[*func].name.to_string(),
                reason: reason.clone(),
            }),
        }
    }
    written
}

fn invalid_output(cause: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::new(Pos::default(), format!("the output would be invalid: {cause}"))
        .with_help("this is a bug in eggress; please report it with the input")
}
