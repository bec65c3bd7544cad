//! From a module in the IR to a Wasm binary.

mod allowance;
mod download;
mod encode;
mod function;
mod gains;
mod idioms;
mod joins;
mod locals;
mod narrowing;
mod options;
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
mod tries;
mod twins;
mod type_table;
mod zeros;

use wasm_encoder::{CustomSection, Encode, Section};
use wasmparser::Validator;

use self::allowance::Allowance;
pub(super) use self::download::compressed_size;
pub use self::options::{Rewrite, WriteOptions};
use self::plan::{Chosen, Plan, Planner};
use self::sections::{Assembled, Assembler};
use self::type_table::TypeTable;
use super::custom::profiled::ProfiledHints;
use super::custom::{self, Output, SOURCE_MAP_URL};
use super::dialect::FEATURES;
use super::limits;
use super::moves::Moves;
use super::origin::Origin;
use super::symbol_map::symbol_map;
use crate::diagnostic::{Diagnostic, Pos};
use crate::formats::{Copied, Written};
use crate::ir::Module;
use crate::workers::Workers;

pub(super) fn write(
    module: &Module,
    origin: &Origin,
    options: &WriteOptions,
) -> Result<Written, Diagnostic> {
    let outcome = Workers::run(options.threads, |workers| binary(module, origin, options, workers));
    let no_threads = |cause| {
        Diagnostic::new(Pos::default(), format!("cannot start the worker threads: {cause}"))
    };
    let (mut written, moves) = outcome.map_err(no_threads)??;
    if let Some(url) = &options.source_map_url {
        let mut data = Vec::new();
        url.encode(&mut data);
        written.bytes = custom::without(&written.bytes, |name| name == SOURCE_MAP_URL);
        CustomSection { name: SOURCE_MAP_URL.into(), data: data.into() }
            .append_to(&mut written.bytes);
    }
    if options.source_map.as_ref().is_some_and(|map| map.reaches_past(origin.bytes.len())) {
        let warning =
            "the source map has positions past the end of the input, so it may be another module's";
        written.warnings.push(warning.to_owned());
    }
    written.source_map =
        options.source_map.as_ref().map(|map| map.moved(origin, &moves, &written.bytes));
    written.symbol_map = symbol_map(module, origin, &moves);
    Ok(written)
}

fn binary(
    module: &Module,
    origin: &Origin,
    options: &WriteOptions,
    workers: Workers,
) -> Result<(Written, Moves), Diagnostic> {
    let unchanged = |plan: &Plan<'_>, planner: &Planner<'_>| {
        let written = Written { bytes: origin.bytes.clone(), ..tally(module, plan, planner) };
        Ok((written, Moves::none(origin.imports + origin.functions.len())))
    };
    let mut planner =
        Planner::new(module, origin, TypeTable::new(&module.types, origin), options.rewrite);
    let mut plan = Plan::new();
    let mut allowance = Allowance::new(module, origin, workers);
    workers.look_ahead(|| allowance.look_ahead(), || planner.look_ahead(workers));
    let hints = ProfiledHints::of(module, origin);
    let assembled = loop {
        planner.complete(&mut plan);
        let has_new_code = plan.values().any(Chosen::is_new);
        if hints.is_none() && !has_new_code {
            return unchanged(&plan, &planner);
        }
        let can_cut = has_new_code && options.rewrite != Rewrite::All;
        if can_cut && allowance.trim(&mut plan) {
            continue;
        }
        let assembler = Assembler::new(module, origin, &plan, planner.table.clone());
        let assembled = assembler.run().map_err(invalid_output)?;
        if !can_cut || allowance.admits(&plan, &assembled.binary) {
            break assembled;
        }
    };
    let Assembled { binary, mut customs, moves, code_offset, element_segments, added_types } =
        assembled;
    if let Some(hints) = hints {
        hints.add_to(&mut customs, code_offset);
    }
    let output = Output {
        binary: &binary,
        moves: &moves,
        origin,
        has_source_map: options.source_map.is_some(),
        has_source_map_url: options.source_map_url.is_some(),
    };
    let (bytes, warnings) = custom::insert(&output, &customs);
    let sizes = [
        (origin.types.len() as usize + added_types, "types", limits::TYPES),
        (plan.len(), "functions", limits::FUNCTIONS),
        (element_segments, "element segments", limits::ELEMENT_SEGMENTS),
        (bytes.len(), "bytes", limits::MODULE_BYTES),
    ];
    if let Some((_, what, most)) = sizes.into_iter().find(|&(size, _, most)| size > most) {
        let reason =
            format!("the module would have more than the {most} {what} that engines accept");
        let old = plan.into_iter().filter_map(|(func, chosen)| {
            let code = &origin.original(func)?.code;
            Some((
                func,
                if chosen.is_new() { Chosen::Copied(code, reason.clone()) } else { chosen },
            ))
        });
        return unchanged(&old.collect(), &planner);
    }
    Validator::new_with_features(FEATURES).validate_all(&bytes).map_err(invalid_output)?;
    Ok((Written { bytes, warnings, ..tally(module, &plan, &planner) }, moves))
}

/// What became of the functions.
fn tally(module: &Module, plan: &Plan<'_>, planner: &Planner<'_>) -> Written {
    let left_out = module.bodies().map(|(func, _)| func).filter(|func| !plan.contains_key(func));
    let mut written = Written { left_out: left_out.collect(), ..Written::default() };
    for (func, chosen) in plan {
        if !chosen.is_new() {
            written.old_code.insert(*func, planner.removed.get(func).cloned().unwrap_or_default());
        }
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
