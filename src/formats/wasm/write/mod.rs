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
mod token;
mod type_table;
mod zeros;

use std::collections::BTreeMap;

use wasmparser::Validator;

use self::plan::{Chosen, Planner};
use self::sections::{Assembled, Assembler};
use self::type_table::TypeTable;
use super::custom::{self, Output};
use super::origin::Origin;
use super::{Copied, FEATURES, Rewrite, Written};
use crate::diagnostic::{Diagnostic, Pos};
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

    let mut written = Written::default();
    for (func, _, chosen) in &functions {
        match chosen {
            Chosen::New(..) => written.rewritten += 1,
            Chosen::Kept(_) => written.kept += 1,
            Chosen::Copied(_, reason) => written.copied.push(Copied {
                function: module.funcs[*func].name.to_string(),
                reason: reason.clone(),
            }),
        }
    }
    if written.rewritten == 0 {
        written.bytes = origin.bytes.clone();
        return Ok(written);
    }
    let Assembled { binary, customs, moves } =
        Assembler::new(module, origin, &functions, &table.added).run().map_err(invalid_output)?;
    (written.bytes, written.warnings) =
        custom::insert(&Output { binary: &binary, moves: &moves }, &customs);
    Validator::new_with_features(FEATURES).validate_all(&written.bytes).map_err(invalid_output)?;
    Ok(written)
}

fn invalid_output(cause: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::new(Pos::default(), format!("the output would be invalid: {cause}"))
        .with_help("this is a bug in eggress; please report it with the input")
}
