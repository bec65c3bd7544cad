//! Edits a generator whose references are inferred, for callers that cannot make it `explicit`.
//!
//! Inference goes by variables, so an edit that keeps every value can still change what closing
//! the generator releases. What each `yield` holds is therefore listed after its value for the time
//! of the edit, which renames those operands like any others. The edit stands only if inference
//! then finds the same.

use crate::analysis::ownership::{Ownership, Suspension};
use crate::ir::{Block, Body, Exit, Func, Module, Op, Type, Value, Values};

/// Runs `edit` on `body`. If that changes what some `yield` holds, it is undone and gives nothing.
pub fn keeping_holds<T>(
    body: &mut Body,
    module: &Module,
    edit: impl FnOnce(&mut Body) -> T,
) -> Option<T> {
    let readings = readings(body, module);
    if readings.is_empty() {
        return Some(edit(body));
    }
    let mut copy = body.clone();
    // It stands before each list. No edit drops or merges a parameter, as it may a constant.
    let separator = copy.add_value(Type::I64, None);
    copy.params.push(separator);
    for (block, index, args) in yields(&mut copy) {
        for (_, ownership) in &readings {
            let Suspension { owned, borrowed } =
                ownership.at(block, index).cloned().unwrap_or_default();
            args.extend([separator].into_iter().chain(owned).chain([separator]).chain(borrowed));
        }
    }

    let result = edit(&mut copy);

    let separator = copy.params.pop()?;
    let carried: Vec<(Block, usize, Vec<Value>)> =
        yields(&mut copy).map(|(block, at, args)| (block, at, args.drain(1..).collect())).collect();
    let sorted = |list: &[Value]| {
        let mut list: Vec<Value> =
            list.iter().copied().filter(|&it| copy.as_const(it).is_none()).collect();
        list.sort_unstable();
        list
    };
    for (number, &(func, _)) in readings.iter().enumerate() {
        let ownership = Ownership::infer(module, func, &copy).ok()?;
        for (block, index, args) in &carried {
            let Some(Suspension { owned, borrowed }) = ownership.at(*block, *index) else {
                continue;
            };
            let lists = args.split(|&arg| arg == separator).skip(1 + 2 * number).take(2);
            if !lists.map(sorted).eq([sorted(owned), sorted(borrowed)]) {
                return None;
            }
        }
    }
    *body = copy;
    Some(result)
}

/// What is inferred of `body`, as each kind of generator that it may be the code of.
fn readings(body: &Body, module: &Module) -> Vec<(Func, Ownership)> {
    let operations = || body.blocks.values().flat_map(|block| block.operations());
    let lists = || operations().filter(|it| it.0 == Op::Yield).map(|it| it.1.len() - 1);
    if lists().max() != Some(0) || !body.values.values().any(|it| module.types.is_counted(it.ty)) {
        return Vec::new();
    }
    // Of the declaration, inference only asks whether a `yield` gives up a reference.
    let mut kinds = [None; 2];
    for (func, _) in module.funcs.iter().filter(|(_, it)| it.generator && !it.explicit) {
        if let Some((ty, _)) = module.generator_types(func)
            && module.signature(func).params.len() == body.params.len()
        {
            kinds[usize::from(module.types.is_counted(ty))] = Some(func);
        }
    }
    let read = |func: Func| Some((func, Ownership::infer(module, func, body).ok()?));
    kinds.into_iter().flatten().filter_map(read).collect()
}

/// The place and the operands of each `yield`.
fn yields(body: &mut Body) -> impl Iterator<Item = (Block, usize, &mut Values)> {
    body.blocks.iter_mut().flat_map(|(block, data)| {
        let insts = data.insts.iter_mut().map(|inst| (inst.op == Op::Yield, &mut inst.args));
        let last = (data.term.exit == Exit::Try(Op::Yield), &mut data.term.args);
        let all = insts.chain([last]).enumerate();
        all.filter(|(_, it)| it.0).map(move |(index, it)| (block, index, it.1))
    })
}
