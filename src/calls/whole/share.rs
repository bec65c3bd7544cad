//! Objects that are the same every time are made once, if nothing compares or writes them.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::constants::{Constants, part_types};
use crate::analysis::ControlFlow;
use crate::analysis::call_graph::{operators, referenced};
use crate::analysis::definitions::Definitions;
use crate::analysis::exposure::observed_types;
use crate::analysis::identity::Flows;
use crate::analysis::webs::fails;
use crate::budgets::Room;
use crate::calls::diamond::{Arm, choose};
use crate::calls::{Program, Site};
use crate::flow::place_phis;
use crate::ir::{Block, Body, Const, Func, HeapType, Inst, Module, Op, Prim, Type, Value};

/// An allocation, and the object that stands for it.
pub(crate) struct Shared {
    block: Block,
    index: usize,
    object: Const,
    /// It is an array whose length varies, and `object` stands only for the empty ones.
    if_empty: bool,
}

#[derive(Clone, Copy)]
struct Candidate {
    func: Func,
    block: Block,
    index: usize,
    result: Value,
    ty: HeapType,
    /// How many fields or elements it has, unless that varies.
    parts: Option<usize>,
}

/// Adds the objects that can be shared to the module, and gives the allocations to replace.
pub(crate) fn sharing(program: &mut Program<'_>) -> Vec<(Func, Vec<Shared>)> {
    let candidates = unobserved(program);
    let (module, mut constants) = (&mut *program.module, None);
    let mut known: FxHashMap<(Func, Value), Const> = FxHashMap::default();
    let mut found: BTreeMap<Func, Vec<Shared>> = BTreeMap::new();
    for Candidate { func, block, index, result, ty, parts } in candidates {
        let constants = constants.get_or_insert_with(|| Constants::new(module));
        let Some(body) = &module.funcs[func].body else { continue };
        let inst = &body.blocks[block].insts[index];
        let part = |(at, ty): (usize, Type)| {
            let constant = match inst.op {
                Op::Malloc(_) | Op::MallocArray(_) => Const::zero(ty),
                _ => body.as_const(inst.args[at]).or(known.get(&(func, inst.args[at])).copied())?,
            };
            if constants.can_hold(module, constant, ty) { Some(constant) } else { None }
        };
        let types = part_types(module, ty, parts.unwrap_or(0));
        let Some(contents) = types.into_iter().enumerate().map(part).collect() else { continue };
        let object = constants.get(module, ty, contents);
        if parts.is_some() {
            known.insert((func, result), object);
        }
        let shared = Shared { block, index, object, if_empty: parts.is_none() };
        found.entry(func).or_default().push(shared);
    }
    found.values_mut().for_each(|all| all.sort_by_key(|it| (it.block, it.index)));
    found.into_iter().collect()
}

/// Replaces the allocations `shared`, which are in layout order.
pub(crate) fn share_objects(body: &mut Body, shared: &[Shared], module: &Module) {
    for &Shared { block, index, object, if_empty } in shared.iter().rev() {
        let mut inst = body.blocks[block].insts[index].clone();
        let (result, pos) = (inst.results[0], inst.pos);
        let object = body.constant(module.type_of(object).unwrap_or(body.ty(result)), object);
        if !if_empty {
            body.blocks[block].insts[index] = Inst::new(Op::Const, &[object], &[result], pos);
            continue;
        }
        let (length, is_empty) = (inst.args[0], body.add_value(Type::Bool, None));
        let zero = body.constant(body.ty(length), Const::zero(body.ty(length)));
        let test = Inst::new(Prim::Eq, &[length, zero], &[is_empty], pos);
        body.blocks[block].insts.insert(index, test);
        inst.results[0] = body.import(body.values[result]);
        let made = Arm { value: inst.results[0], insts: vec![inst] };
        choose(body, block, index + 1, is_empty, [Arm { insts: Vec::new(), value: object }, made]);
    }
}

/// The candidates whose objects nothing tells apart, each after those that it holds.
fn unobserved(program: &Program<'_>) -> Vec<Candidate> {
    let module = &*program.module;
    let mut candidates = candidates(program);
    if candidates.is_empty() {
        return candidates;
    }
    let observed = observed_types(module);
    let mut flows = Flows::new(module, &observed);
    sift(&mut candidates, &flows, program);
    if let Some(reread) = module.reread.filter(|_| !candidates.is_empty()) {
        let Some(mut input) = reread(module) else { return Vec::new() };
        for (func, function) in input.funcs.iter_mut() {
            let Some(mut body) = function.body.take() else { continue };
            place_phis(&mut body);
            flows.add(func, &body);
        }
        sift(&mut candidates, &flows, program);
    }
    candidates
}

fn sift(candidates: &mut Vec<Candidate>, flows: &Flows<'_>, program: &Program<'_>) {
    let mut visits = Room(flows.size() * program.budgets.share.visits_per_value);
    let mut searches = FxHashMap::default();
    candidates.retain(|&Candidate { func, result, ty, parts, .. }| {
        // Any store to an empty array traps.
        let can_be_written = parts.is_some_and(|parts| parts > 0);
        let search = || flows.reached(ty, can_be_written, || visits.take(1));
        let reached = searches.entry((ty, can_be_written)).or_insert_with(search);
        reached.as_ref().is_some_and(|reached| !reached.contains(func, result))
    });
}

/// The allocations that may run more than once, whose parts are constants or other such objects,
/// and whose types the outside never sees.
fn candidates(program: &Program<'_>) -> Vec<Candidate> {
    let module = &*program.module;
    let observed = observed_types(module);
    let is_wanted = |op: Op| op.allocated().is_some_and(|ty| !observed[ty]);
    let mut bodies: Vec<(Func, &Body)> = module.bodies().collect();
    bodies.retain(|&(func, body)| {
        program.open_body(func).is_some() && !module.is_cold(func) && operators(body).any(is_wanted)
    });
    if bodies.is_empty() {
        return Vec::new();
    }
    let zeros = given_zero(module, program.budgets.share.calls_of_a_length);
    let mut repeated: FxHashSet<Func> = referenced(module).into_iter().collect();
    repeated.extend(module.bodies().flat_map(|(_, body)| Site::all(body)).map(|it| it.callee));
    let mut found = Vec::new();
    for (func, body) in bodies {
        let (flow, definitions) = (ControlFlow::of(body), Definitions::compute(body));
        let repeats = module.funcs[func].exported || repeated.contains(&func);
        let may_be_zero = |it: Value| may_be_zero((func, body, &definitions), &zeros, it);
        let mut fixed = FxHashSet::default();
        for &block in flow.cfg().order() {
            if fails(body, block) || !repeats && flow.loops().depth(block) == 0 {
                continue;
            }
            for (index, inst) in body.blocks[block].insts.iter().enumerate() {
                let Some(ty) = inst.op.allocated().filter(|&ty| !observed[ty]) else { continue };
                let is_fixed = |arg: &Value| body.as_const(*arg).is_some() || fixed.contains(arg);
                let parts = match inst.op {
                    Op::MallocArray(_) => match body.as_int(inst.args[0]) {
                        Some(length) => Some(usize::try_from(length).unwrap_or(usize::MAX)),
                        None if may_be_zero(inst.args[0]) => None,
                        None => continue,
                    },
                    Op::Malloc(_) => Some(module.types.fields(ty).len()),
                    _ if inst.args.iter().all(is_fixed) => Some(inst.args.len()),
                    _ => continue,
                };
                if parts.is_none_or(|parts| parts <= program.budgets.share.parts) {
                    let result = inst.results[0];
                    fixed.insert(result);
                    found.push(Candidate { func, block, index, result, ty, parts });
                }
            }
        }
    }
    found
}

/// The parameters for which some call passes a zero, by way of up to so many `calls`.
fn given_zero(module: &Module, calls: usize) -> FxHashSet<(Func, Value)> {
    let mut zeros = FxHashSet::default();
    for _ in 0..calls {
        for (func, body) in module.bodies() {
            let definitions = Definitions::compute(body);
            for site in Site::all(body) {
                let Some(callee) = &module.funcs[site.callee].body else { continue };
                for (&arg, &param) in site.args(body).iter().zip(&callee.params) {
                    if may_be_zero((func, body, &definitions), &zeros, arg) {
                        zeros.insert((site.callee, param));
                    }
                }
            }
        }
    }
    zeros
}

/// Whether `value` is zero, or a parameter among `zeros`, at any width.
fn may_be_zero(
    (func, body, definitions): (Func, &Body, &Definitions),
    zeros: &FxHashSet<(Func, Value)>,
    mut value: Value,
) -> bool {
    while let Some(inst) = definitions.inst(body, value)
        && matches!(inst.op, Op::Prim(Prim::Wrap | Prim::Extend | Prim::ExtendU))
    {
        value = inst.args[0];
    }
    body.as_int(value) == Some(0) || zeros.contains(&(func, value))
}
