//! Calls and functions that nothing needs.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::Site;
use crate::analysis::call_graph::{addresses, static_addresses};
use crate::flow::Context;
use crate::flow::clean::{must_run, remove_unreachable_blocks, sweep};
use crate::ir::{
    Block, Body, Const, Edge, Effects, Exit, Func, Inst, Intrinsic, Module, Op, Terminator, Value,
    Values,
};

/// Removes the unused calls that surely have no effect, those that repeat an earlier one, and the
/// handlers of calls that cannot raise.
pub(crate) fn prune_calls(body: &mut Body, cx: Context<'_>) -> bool {
    let effects = |op: Op| cx.summaries.effects(op, cx.module);
    let mut changed = reuse_results(body, cx);
    for block in body.blocks.keys() {
        if let Exit::Try(op @ (Op::Call(_) | Op::CallIndirect(_))) = body.blocks[block].term.exit
            && !effects(op).intersects(Effects::THROWS)
        {
            drop_handlers(body, block, op);
            changed = true;
        }
    }
    let is_idle = |op: Op| {
        let is_named = cx.module.links.is_named(op) && !effects(op).intersects(Effects::ESCAPES);
        (matches!(op, Op::Call(_)) || is_named)
            && !effects(op).without(Effects::ALLOCATES | Effects::ESCAPES).is_observable()
    };
    let is_idle =
        |body: &Body, inst: &Inst| is_idle(inst.op) || is_small_fill(body, inst, cx.module);
    if changed || body.insts().any(|inst| is_idle(body, inst)) {
        let flow = remove_unreachable_blocks(body, cx.flow);
        changed |= sweep(body, flow.cfg(), |body, inst| {
            !is_idle(body, inst) && must_run(body, cx.module, inst)
        });
    }
    changed
}

/// Whether `inst` makes a filled array that no engine refuses for its length.
fn is_small_fill(body: &Body, inst: &Inst, module: &Module) -> bool {
    let length = || body.as_const(inst.args[1]).and_then(Const::as_int);
    matches!(inst.op.intrinsic(module), Some(Intrinsic::ArrayNew(_)))
        && length().is_some_and(|length| u16::try_from(length).is_ok())
}

/// Unlike value numbering, this also covers calls that may not finish: the first one did.
fn reuse_results(body: &mut Body, cx: Context<'_>) -> bool {
    let is_repeatable =
        |inst: &Inst| inst.results.len() == 1 && cx.summaries.is_repeatable(inst.op);
    if body.insts().filter(|inst| is_repeatable(inst)).nth(1).is_none() {
        return false;
    }
    let flow = cx.flow.of(body);
    let dominators = flow.dominators();
    let mut latest: FxHashMap<(Op, Values), (Block, Value)> = FxHashMap::default();
    let mut changed = false;
    for &block in dominators.preorder() {
        for inst in body.blocks[block].insts.iter_mut().filter(|inst| is_repeatable(inst)) {
            let (call, result) = ((inst.op, inst.args.clone()), inst.results[0]);
            match latest.get(&call) {
                Some(&(earlier, known))
                    if dominators.dominates(earlier, block)
                        && body.values[known].ty == body.values[result].ty =>
                {
                    *inst = Inst::new(Op::SameAs, &[known], &[result], inst.pos);
                    changed = true;
                }
                _ => {
                    latest.insert(call, (block, result));
                }
            }
        }
    }
    changed
}

fn drop_handlers(body: &mut Body, block: Block, op: Op) {
    let term = std::mem::take(&mut body.blocks[block].term);
    let target = term.edges[0].target;
    let results: Values = std::mem::take(&mut body.blocks[target].params).into();
    body.blocks[block].insts.push(Inst::new(op, &term.args, &results, term.pos));
    body.blocks[block].term = Terminator::jump(Edge::from(target), term.pos);
}

/// The functions that `body` calls, or takes the address of.
pub(super) fn named_functions(body: &Body) -> impl Iterator<Item = Func> {
    Site::all(body).map(|site| site.callee).chain(addresses(body))
}

/// Removes the functions that cannot be reached from `entry_points`.
pub(super) fn remove_unreached(module: &mut Module, entry_points: &[Func]) {
    let mut is_reached: SecondaryMap<Func, bool> = SecondaryMap::new();
    let mut pending: Vec<Func> =
        static_addresses(module).chain(entry_points.iter().copied()).collect();
    while let Some(func) = pending.pop() {
        if !std::mem::replace(&mut is_reached[func], true)
            && let Some(body) = &module.funcs[func].body
        {
            pending.extend(named_functions(body));
        }
    }
    for (_, function) in module.funcs.iter_mut().filter(|&(func, _)| !is_reached[func]) {
        function.removed |= function.body.take().is_some();
    }
}
