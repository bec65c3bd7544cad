//! A field that nothing can read is given a constant, so that it keeps no object alive.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::constants::{Constants, part_types};
use crate::analysis::call_graph::operators;
use crate::analysis::definitions::Definitions;
use crate::analysis::dispatch::uncast;
use crate::analysis::exposure::observed_types;
use crate::calls::Program;
use crate::ir::{Block, Body, Const, Field, Func, HeapKind, Inst, Module, Op, Type};

/// An operand that goes to an unread field, and the constant to put in its place.
pub(crate) struct Cleared {
    block: Block,
    index: usize,
    operand: usize,
    constant: Const,
    /// The type to give it if it has none of its own.
    ty: Type,
}

/// The references that are put in unread fields. Where null will not do, a blank object is added to
/// the module.
pub(crate) fn unread_stores(program: &mut Program<'_>) -> Vec<(Func, Vec<Cleared>)> {
    let module = &*program.module;
    let observed = observed_types(module);
    let mut read: FxHashSet<Field> = loaded_fields(module).collect();
    for (ty, _) in module.types.iter().filter(|&(ty, _)| observed[ty]) {
        read.extend(module.types.fields(ty).iter().map(|&field| module.types.widest(field)));
    }
    let mut stores = Vec::new();
    for func in program.open_functions() {
        let Some(body) = program.open_body(func) else { continue };
        let mut definitions = None;
        for (block, data) in &body.blocks {
            for (index, inst) in data.insts.iter().enumerate() {
                for (operand, field) in stored_fields(inst, module) {
                    let (value, ty) = (inst.args[operand], module.types[field].storage.ty);
                    let field = module.types.widest(field);
                    let is_object = ty.referent().is_some() && body.as_const(value).is_none();
                    if !is_object || read.contains(&field) {
                        continue;
                    }
                    let definitions = definitions.get_or_insert_with(|| Definitions::compute(body));
                    let value = uncast(body, definitions, value);
                    let made = definitions.inst(body, value).and_then(|it| it.op.allocated());
                    // What was loaded is alive anyway, and is not worth a blank object.
                    let is_loaded = definitions.inst(body, value).is_some_and(|it| it.op.is_load());
                    let wanted = match (ty, made.or(body.ty(value).referent())) {
                        (Type::NonNull(_), _) if is_loaded => continue,
                        (Type::NonNull(wide), Some(own)) if module.types.extends(own, wide) => {
                            Type::NonNull(own)
                        }
                        _ => ty,
                    };
                    stores.push((func, field, wanted, (block, index, operand)));
                }
            }
        }
    }
    if let Some(reread) = module.reread.filter(|_| !stores.is_empty()) {
        let Some(input) = reread(module) else { return Vec::new() };
        read.extend(loaded_fields(&input));
    }

    let (mut constants, depth) = (Constants::new(module), program.budgets.share.blank_depth);
    let mut found: BTreeMap<Func, Vec<Cleared>> = BTreeMap::new();
    for (func, field, ty, (block, index, operand)) in stores {
        if !read.contains(&field)
            && let Some(constant) = blank(program.module, &mut constants, ty, depth)
        {
            found.entry(func).or_default().push(Cleared { block, index, operand, constant, ty });
        }
    }
    found.into_iter().collect()
}

/// Puts the constants of `cleared` in place.
pub(crate) fn clear_fields(body: &mut Body, cleared: &[Cleared], module: &Module) {
    for &Cleared { block, index, operand, constant, ty } in cleared {
        let ty = module.type_of(constant).unwrap_or(ty);
        body.blocks[block].insts[index].args[operand] = body.constant(ty, constant);
    }
}

fn loaded_fields(module: &Module) -> impl Iterator<Item = Field> {
    let ops = module.bodies().flat_map(|(_, body)| operators(body));
    ops.chain(module.links.brought.iter().copied()).filter_map(|op| {
        if let Op::GetField(it) = op { Some(module.types.widest(it)) } else { None }
    })
}

/// The operands of `inst` that go to fields, with those.
fn stored_fields(inst: &Inst, module: &Module) -> impl Iterator<Item = (usize, Field)> {
    let (all, one) = match inst.op {
        Op::New(ty) => (module.types.fields(ty), None),
        Op::SetField(field) => (&[][..], Some((1, field))),
        _ => (&[][..], None),
    };
    all.iter().copied().enumerate().chain(one)
}

/// Some constant of `ty`, made of objects that nest no deeper than `depth`.
fn blank(module: &mut Module, constants: &mut Constants, ty: Type, depth: usize) -> Option<Const> {
    let Type::NonNull(heap) = ty else {
        return Some(Const::zero(ty)).filter(|&it| it != Const::Undef);
    };
    let has_parts = matches!(module.types[heap].kind, HeapKind::Struct(_) | HeapKind::Array(_));
    if depth == 0 || !has_parts || !module.types.is_plain(heap) {
        return None;
    }
    let parts = part_types(module, heap, 0).into_iter();
    let contents =
        parts.map(|it| blank(module, constants, it, depth - 1)).collect::<Option<_>>()?;
    Some(constants.get(module, heap, contents))
}
