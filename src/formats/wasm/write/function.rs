//! The steps from a body to its code.

use super::encode::Encoder;
use super::idioms::{drop_null_checks, fuse_branches};
use super::locals::Locals;
use super::prepare::{Prepared, prepare};
use super::select::{Selector, Unwritable};
use super::stackify::Stackifier;
use super::structure::Structurer;
use super::tries::merge_tries;
use super::type_table::TypeTable;
use crate::analysis::Cfg;
use crate::formats::wasm::limits;
use crate::formats::wasm::origin::{Code, Features, Origin};
use crate::ir::{Body, Exit, Func, Module};

pub(super) fn compile<'m>(
    module: &'m Module,
    origin: &'m Origin,
    table: &mut TypeTable<'m>,
    func: Func,
    body: &Body,
) -> Result<Code, Unwritable> {
    let mut shaped = body.clone();
    let Prepared { flow, zeroed, rethrows, narrowings } = prepare(&mut shaped, module, origin)?;
    let body = &shaped;
    let legacy_try = rethrows || uses_legacy_try(origin, func, body);
    if !legacy_try {
        check_try_tables(module, origin, body, flow.cfg())?;
    }

    let stackifier = Stackifier::new(
        Selector { module, origin, table, func, body },
        flow.cfg().order(),
        &zeroed,
    );
    let results = module.signature(func).results.len();
    let mut tokens =
        Structurer::new(body, &flow, &narrowings, stackifier, legacy_try).run(results)?;
    tokens = merge_tries(module, tokens);
    if origin.features.gc {
        tokens = fuse_branches(module, origin, &mut shaped, &tokens);
        drop_null_checks(&shaped, &mut tokens);
    }
    let body = &shaped;
    let locals = Locals::assign(body, &zeroed, &mut tokens);
    if body.params.len() + locals.declared.len() > limits::LOCALS {
        return Err(Unwritable::Locals);
    }
    let selector = Selector { module, origin, table, func, body };
    let code = Encoder::new(selector, &locals, legacy_try).run(&tokens);
    if code.bytes.len() > limits::BODY_BYTES { Err(Unwritable::Length) } else { Ok(code) }
}

/// One `try_table` stands for all the handlers around a call, and passes each payload to a label.
fn check_try_tables(
    module: &Module,
    origin: &Origin,
    body: &Body,
    cfg: &Cfg,
) -> Result<(), Unwritable> {
    let multiple_results = module.target.multiple_results || origin.features.multiple_results;
    for data in cfg.order().iter().map(|&block| &body.blocks[block]) {
        if matches!(data.term.exit, Exit::Try(_)) && data.term.edges[1..].len() > limits::CATCHES {
            return Err(Unwritable::Catches);
        }
        if data.catch.is_some() && data.params.len() > 1 && !multiple_results {
            return Err(Unwritable::MultipleResults);
        }
    }
    Ok(())
}

/// Handlers go back in the form that the module has. If it has both, each function keeps its own,
/// unless it needs what only `try_table` can say.
fn uses_legacy_try(origin: &Origin, func: Func, body: &Body) -> bool {
    let Features { try_table, legacy_try, .. } = origin.features;
    let had_it = origin.original(func).is_some_and(|original| original.legacy_try);
    let mut catches = body.blocks.values().filter_map(|data| data.catch);
    legacy_try && (had_it || !try_table) && catches.all(|catch| !catch.with_exception)
}
