//! From a module in the IR to a Wasm binary.
//!
//! Each function that can still be reached gets new code or keeps its old. Both are always
//! right, because passes add functions and never change what an existing one takes or does.

mod encode;
mod function;
mod locals;
mod prepare;
mod reducible;
mod sections;
mod select;
mod stackify;
mod structure;
mod token;
mod type_table;

use cranelift_entity::{EntityRef, SecondaryMap};
use wasmparser::Validator;

use self::sections::Assembler;
use self::type_table::TypeTable;
use super::origin::{Code, Origin, Original};
use super::profile::Profile;
use super::{Copied, FEATURES, Rewrite, Written};
use crate::diagnostic::{Diagnostic, Pos};
use crate::ir::{Func, Module};

/// The code that a function is written with.
enum Chosen<'a> {
    New(Code),
    /// It gained nothing.
    Kept(&'a Code),
    /// It could not be handled, for this reason.
    Copied(&'a Code, String),
}

impl Chosen<'_> {
    fn code(&self) -> &Code {
        match self {
            Self::New(code) => code,
            Self::Kept(code) | Self::Copied(code, _) => code,
        }
    }

    fn is_new(&self) -> bool {
        matches!(self, Self::New(_))
    }
}

pub(super) fn write(
    module: &Module,
    origin: &Origin,
    rewrite: Rewrite,
) -> Result<Written, Diagnostic> {
    let mut table: TypeTable<'_> = TypeTable::new(&module.types, origin);
    let mut functions: Vec<(Func, u32, Chosen<'_>)> = Vec::new();
    let mut seen: SecondaryMap<Func, bool> = SecondaryMap::new();
    let mut pending: Vec<Func> = origin.roots.iter().copied().chain(origin.start).collect();
    while let Some(func) = pending.pop() {
        if func.index() >= origin.imports && !std::mem::replace(&mut seen[func], true) {
            let chosen: Chosen<'_> = choose(module, origin, &mut table, func, rewrite)?;
            pending.extend(chosen.code().mentions.iter().map(|mention| mention.func));
            functions.push((func, table.index(module.funcs[func].ty), chosen));
        }
    }
    functions.sort_by_key(|&(func, ..)| func);

    let mut written: Written = Written::default();
    for (func, _, chosen) in &functions {
        match chosen {
            Chosen::New(_) => written.rewritten += 1,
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
    (written.bytes, written.warnings) =
        Assembler::new(module, origin, &functions, &table.added).run().map_err(invalid_output)?;
    Validator::new_with_features(FEATURES).validate_all(&written.bytes).map_err(invalid_output)?;
    Ok(written)
}

fn choose<'m>(
    module: &'m Module,
    origin: &'m Origin,
    table: &mut TypeTable<'m>,
    func: Func,
    rewrite: Rewrite,
) -> Result<Chosen<'m>, Diagnostic> {
    let declared = &module.funcs[func];
    let refuse = |reason: &dyn std::fmt::Display| {
        Diagnostic::new(declared.pos, format!("cannot write `@{}`: {reason}", declared.name))
    };
    let Some(Original { code: old, profile, .. }) = origin.original(func) else {
        let body = declared.body.as_ref().ok_or_else(|| refuse(&"it has no code"))?;
        let code = function::compile(module, origin, table, func, body);
        return code.map(Chosen::New).map_err(|reason| refuse(&reason));
    };
    let (before, body): (&Profile, _) = match (profile, &declared.body) {
        (Ok(before), Some(body)) => (before, body),
        (Err(reason), _) => return Ok(Chosen::Copied(old, reason.to_string())),
        (_, None) => return Ok(Chosen::Kept(old)),
    };
    let after: Profile = Profile::of(body);
    let at_any_size: bool = rewrite == Rewrite::All || after.outweighs_size(before);
    if !at_any_size && !after.may_be_shorter(before) {
        return Ok(Chosen::Kept(old));
    }
    Ok(match function::compile(module, origin, table, func, body) {
        Ok(new) if at_any_size || new.bytes.len() < old.bytes.len() => Chosen::New(new),
        Ok(_) => Chosen::Kept(old),
        Err(reason) => Chosen::Copied(old, reason.to_string()),
    })
}

fn invalid_output(cause: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::new(Pos::default(), format!("the output would be invalid: {cause}"))
        .with_help("this is a bug in eggress; please report it with the input")
}
