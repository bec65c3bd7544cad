//! Replaces each `resume`, `resume_throw` and `close` that spilling has left.
//!
//! One is left where its operand may have several layouts, or none because nothing makes such a
//! generator. The whole program is known here, so the operand is one of its frames or null.

use std::borrow::Cow;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::call_graph::{Callee, addresses, operators, static_addresses};
use crate::diagnostic::{Diagnostic, Diagnostics, Pos};
use crate::ir::{
    BlockData, Body, Exit, Field, Func, FunctionBuilder, HeapType, Module, Op, Terminator, Type,
    Value, Var,
};

/// The function that stands for one operator on one type of generator: it finds the layout of the
/// frame and calls its entry. There is none if the type has no frames, and the operator then traps.
type Replacement = Result<Option<Func>, Diagnostic>;

/// `source` with no generator, and no operation on one.
pub(super) fn replace(source: &Module) -> Result<Cow<'_, Module>, Diagnostics> {
    Diagnostics::check(unlowered(source))?;
    let is_left = |body: &Body| operators(body).any(|op| Op::ON_GENERATORS.contains(&op));
    let mut module = Cow::Borrowed(source);
    let mut known: FxHashMap<(Op, Type), Replacement> = FxHashMap::default();
    for (func, old) in source.bodies().filter(|(_, body)| is_left(body)) {
        let module = module.to_mut();
        let mut replacement = |op: Op, args: &[Value]| {
            let ty = old.ty(args[0]).nullable();
            known.entry((op, ty)).or_insert_with(|| dispatcher(module, op, ty)).clone()
        };
        let mut body = old.clone();
        for block in body.blocks.values_mut() {
            replace_in(block, &mut replacement)?;
        }
        module.funcs[func].body = Some(body);
    }
    Ok(module)
}

/// A fault for each generator that is still one and can run.
fn unlowered(source: &Module) -> Vec<Diagnostic> {
    let mut mentioned: FxHashSet<Func> = static_addresses(source).collect();
    for (_, body) in source.bodies() {
        mentioned.extend(addresses(body));
        mentioned.extend(operators(body).filter_map(|op| Callee::of(op)?.func()));
    }
    let mut faults = Vec::new();
    for (func, function) in source.funcs.iter().filter(|(_, it)| it.generator) {
        let (what, help) = match function.body {
            Some(_) if source.target.multiple_results => {
                ("`yield`", "generators are lowered at `-O1` and above")
            }
            Some(_) => ("`yield`", "lowering a generator needs multiple results, which are off"),
            None if mentioned.contains(&func) => {
                ("an `extern generator`", "the host cannot make a frame; define the generator")
            }
            None => continue,
        };
        let message = format!("in `@{}`: {what} has no meaning in WebAssembly", function.name);
        faults.push(Diagnostic::new(function.pos, message).with_help(help));
    }
    faults
}

fn replace_in(
    block: &mut BlockData,
    mut replacement: impl FnMut(Op, &[Value]) -> Replacement,
) -> Result<(), Diagnostic> {
    let trap = |pos: Pos| Terminator::new(Exit::Unreachable, &[], [], pos);
    for (at, inst) in block.insts.iter_mut().enumerate() {
        if Op::ON_GENERATORS.contains(&inst.op) {
            let Some(func) = replacement(inst.op, &inst.args)? else {
                block.term = trap(inst.pos);
                block.insts.truncate(at);
                return Ok(());
            };
            inst.op = Op::Call(func);
        }
    }
    if let Exit::Try(op) = block.term.exit
        && Op::ON_GENERATORS.contains(&op)
    {
        match replacement(op, &block.term.args)? {
            Some(func) => block.term.exit = Exit::Try(Op::Call(func)),
            None => block.term = trap(block.term.pos),
        }
    }
    Ok(())
}

/// What does `op` on an operand of type `operand`.
fn dispatcher(module: &mut Module, op: Op, operand: Type) -> Replacement {
    let types = &module.types;
    let Some(generator) = operand.referent().and_then(|ty| types.generator_of(ty)) else {
        return Ok(None);
    };
    // Each header, with the field that holds its entry and the type of that.
    let mut headers: Vec<(HeapType, Field, HeapType)> = Vec::new();
    for (ty, data) in types.iter().filter(|&(ty, _)| types.extends(ty, generator)) {
        if let Some(entry) = types.frame_entry(ty, op)
            && data.parent.is_some_and(|parent| types.frame_entry(parent, op).is_none())
            && let Some(called) = types[entry].storage.ty.referent()
        {
            headers.push((ty, entry, called));
        }
    }
    let Some(signature) = types.resumption(op, generator) else { return Ok(None) };
    if headers.is_empty() {
        return Ok(None);
    }
    let (name, shown, params) = (op.name(module), types.show(operand), signature.params.len());
    let func = module.declare(format!("eggress.{name}"), signature);

    let mut f = FunctionBuilder::new(module, func);
    let mut args: Vec<Var> =
        (0..params).zip(["generator", "sent"]).map(|(at, name)| f.param(at, name)).collect();
    let object = args.remove(0);
    for (header, entry, called) in headers {
        let (found, other) = (f.block("found"), f.block("other"));
        let is_frame = f.value(Op::IsInstance(Type::NonNull(header)), object);
        f.branch(is_frame, found, other);
        f.switch_to(found);
        let frame = f.value(Op::CastPointer(Type::NonNull(header)), object);
        let target = f.value(Op::GetField(entry), frame);
        let given =
            f.emit(Op::CallIndirect(called), &[&[frame], &args[..], &[target]].concat()[..]);
        f.ret(&given[..]);
        f.switch_to(other);
    }
    f.unreachable();
    f.finish().map_err(|error| {
        let message = format!("a struct that extends `{shown}` is no frame: {}", error.cause);
        Diagnostic::new(Pos::default(), message)
    })?;
    Ok(Some(func))
}
