//! Writes into a generator what is otherwise inferred about its counted references.
//!
//! Ownership is inferred per variable, and optimization renames and merges variables. So this runs
//! first. Afterwards every count is changed by an instruction, and every `yield` lists what
//! closing the generator there releases.

use super::edit::{Code, on_exception};
use crate::analysis::ownership::{Ownership, Suspension};
use crate::ir::{Block, Body, Const, Exit, Form, Function, Inst, Module, Op, Pos, Value};

/// Makes every generator of a verified `module` explicit about the references that it holds.
///
/// This has to come before any other pass that changes a generator with counted variables.
pub fn list_holds(module: &mut Module) {
    if !module.types.iter().any(|(_, data)| data.counted) {
        return;
    }
    for func in module.funcs.keys() {
        let Function { generator, explicit, finished, .. } = module.funcs[func];
        if !generator || explicit || finished {
            continue;
        }
        let Some(mut body) = module.funcs[func].body.take() else { continue };
        if let Ok(ownership) = Ownership::infer(module, func, &body) {
            write_out(&mut body, module, &ownership, module.funcs[func].pos);
            module.funcs[func].explicit = true;
        }
        module.funcs[func].body = Some(body);
    }
}

/// A borrowed reference is retained at a `yield`, in a *keeper* variable, and released at the next
/// `yield` or at the end.
fn write_out(body: &mut Body, module: &Module, ownership: &Ownership, pos: Pos) {
    let mut yields: Vec<(Block, usize, &Suspension)> = Vec::new();
    for (block, data) in &body.blocks {
        let points = 0..=data.insts.len();
        yields.extend(points.filter_map(|at| Some((block, at, ownership.at(block, at)?))));
    }
    let mut keepers = Vec::new();
    let kept: Vec<Vec<Value>> =
        yields.iter().map(|(.., it)| choose_keepers(body, &mut keepers, &it.borrowed)).collect();
    let release = |pos: Pos| keepers.iter().map(move |&it| Inst::new(Op::DecRef, &[it], &[], pos));

    let mut code = Code::new(body, &module.types, pos);
    for (&(block, at, Suspension { owned, borrowed }), kept) in yields.iter().zip(&kept).rev() {
        let data = &mut code.body.blocks[block];
        let (args, pos) = match data.insts.get_mut(at) {
            Some(inst) => (&mut inst.args, inst.pos),
            None => (&mut data.term.args, data.term.pos),
        };
        args.extend(owned.iter().chain(kept).copied());
        code.pos = pos;
        borrowed.iter().for_each(|&variable| code.emit(Op::IncRef, &[variable], &[]));
        code.insts.extend(release(pos));
        keepers.iter().filter(|it| !kept.contains(it)).for_each(|&it| clear(&mut code, it));
        kept.iter().zip(borrowed).for_each(|(&to, &from)| code.emit(Op::SameAs, &[from], &[to]));
        code.body.blocks[block].insts.splice(at..at, code.insts.drain(..));
    }
    if keepers.is_empty() {
        return;
    }

    // A borrowed variable may be unassigned at a `yield`, on a path that never reads it.
    let mut unset: Vec<Value> = yields.iter().flat_map(|(.., it)| &it.borrowed).copied().collect();
    unset.retain(|variable| !code.body.params.contains(variable));
    unset.sort_unstable();
    unset.dedup();
    code.pos = pos;
    keepers.iter().chain(&unset).for_each(|&variable| clear(&mut code, variable));
    let start = code.body.add_entry();
    code.end(code.body.entry(), Exit::Jump, &[], vec![start.into()]);
    for block in body.blocks.values_mut().filter(|block| block.term.exit == Exit::Return) {
        block.insts.extend(release(block.term.pos));
    }
    on_exception(body, module, release(pos).collect(), pos);
    body.form = Form::Locals;
}

/// A different keeper for each of the `borrowed`, from `keepers` or added to them.
fn choose_keepers(body: &mut Body, keepers: &mut Vec<Value>, borrowed: &[Value]) -> Vec<Value> {
    let mut chosen = Vec::new();
    for &variable in borrowed {
        let ty = body.ty(variable).nullable();
        let free = keepers.iter().copied().find(|it| body.ty(*it) == ty && !chosen.contains(it));
        chosen.push(free.unwrap_or_else(|| {
            keepers.push(body.add_value(ty, Some("kept".into())));
            keepers[keepers.len() - 1]
        }));
    }
    chosen
}

fn clear(code: &mut Code<'_>, variable: Value) {
    let ty = code.body.ty(variable);
    let null = code.body.constant(ty.nullable(), Const::Null);
    let op = if ty == ty.nullable() { Op::Const } else { Op::CastPointer(ty) };
    code.emit(op, &[null], &[variable]);
}
