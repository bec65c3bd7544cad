//! Removing counted loops that have no effect.
//!
//! If nothing reads what such a loop computes, a jump takes its place. Otherwise its header is
//! entered with the values of the last iteration, which `closed_form.rs` works out, and left at once.

use cranelift_entity::EntitySet;
use rustc_hash::FxHashSet;

use super::closed_form::ClosedForm;
use super::copy::{is_innermost, preheader, with_preheaders};
use crate::analysis::counters::Induction;
use crate::analysis::{ControlFlow, Loop};
use crate::flow::Context;
use crate::flow::clean::must_run;
use crate::ir::{Block, Body, Edge, Exit, Inst, Op, Terminator, Value};

/// What is left of a loop.
struct Remains {
    of: Loop,
    exit: Edge,
    /// The instructions of the last iteration that later code needs.
    insts: Vec<Inst>,
    form: Option<ClosedForm>,
}

/// Removes the innermost such loops.
pub(crate) fn remove_idle_loops(body: &mut Body, cx: Context<'_>) -> bool {
    let flow = cx.flow.of(body);
    if !flow.has_cycle() || !flow.loops().iter().any(|of| is_idle(body, cx, &flow, of)) {
        return false;
    }
    with_preheaders(body, cx, |body, induction| {
        let (flow, read_later) = (&induction.flow, read_after_their_loops(body, induction));
        let idle = flow.loops().iter().filter(|&of| is_idle(body, cx, flow, of));
        let found: Vec<Remains> =
            idle.filter_map(|of| remains(body, cx, induction, of, &read_later)).collect();
        let changed = !found.is_empty();
        for Remains { of, exit, insts, form } in found {
            let (header, before) = (flow.loops().header(of), preheader(flow, of));
            for &block in &flow.loops().blocks(of)[1..] {
                body.blocks[block] = Default::default();
            }
            body.blocks[header].insts = insts;
            body.blocks[header].term = Terminator::jump(exit, body.blocks[before].term.pos);
            if let Some(form) = form {
                form.apply(body, before);
            }
        }
        changed
    })
}

/// Whether `of` does nothing that can be observed, and has no cycle inside.
fn is_idle(body: &Body, cx: Context<'_>, flow: &ControlFlow, of: Loop) -> bool {
    is_innermost(flow, of)
        && flow.is_only_entry(flow.loops().header(of))
        && flow.loops().blocks(of).iter().all(|&block| {
            let data = &body.blocks[block];
            !matches!(data.term.exit, Exit::Try(_))
                && !data.insts.iter().any(|inst| must_run(body, cx.module, inst))
        })
}

/// The values that are read, or passed, outside the innermost loop that defines them.
fn read_after_their_loops(body: &Body, induction: &Induction) -> EntitySet<Value> {
    let loops = induction.flow.loops();
    let mut found = EntitySet::new();
    for (block, data) in &body.blocks {
        let is_outside = |value: Value, place: Block| {
            let home = induction.definitions.block(value).and_then(|it| loops.innermost(it));
            home.is_some_and(|of| !loops.contains(of, place))
        };
        found.extend(data.uses().filter(|&value| is_outside(value, block)));
        for edge in &data.term.edges {
            found.extend(edge.args.iter().copied().filter(|&arg| is_outside(arg, edge.target)));
        }
    }
    found
}

fn remains(
    body: &Body,
    cx: Context<'_>,
    induction: &Induction,
    of: Loop,
    read_later: &EntitySet<Value>,
) -> Option<Remains> {
    let (loops, definitions) = (induction.flow.loops(), &induction.definitions);
    let blocks = loops.blocks(of);
    let edges = blocks.iter().flat_map(|&block| &body.blocks[block].term.edges);
    let exits: Vec<&Edge> = edges.filter(|edge| !loops.contains(of, edge.target)).collect();
    let exit = (*exits.first()?).clone();
    if exits.iter().any(|&other| *other != exit) {
        return None;
    }
    let defined = blocks.iter().flat_map(|&block| body.blocks[block].defs());
    let mut pending: Vec<Value> = defined.filter(|&value| read_later.contains(value)).collect();
    if pending.is_empty() && induction.is_finite(body, of) {
        return Some(Remains { of, exit, insts: Vec::new(), form: None });
    }
    if exits.len() > 1 || !cx.budgets.for_speed {
        return None;
    }
    let mut needed = FxHashSet::default();
    while let Some(value) = pending.pop() {
        if induction.is_invariant(of, value) || !needed.insert(value) {
            continue;
        }
        match definitions.inst(body, value) {
            Some(inst) if matches!(inst.op, Op::Prim(_) | Op::Select | Op::PtrAdd) => {
                pending.extend(&inst.args)
            }
            None if definitions.block(value) == Some(blocks[0]) => {}
            _ => return None,
        }
    }
    let form = ClosedForm::find(body, cx, induction, of, |param| needed.contains(&param))?;
    let insts = blocks.iter().flat_map(|&block| &body.blocks[block].insts);
    let insts = insts.filter(|inst| inst.results.iter().any(|result| needed.contains(result)));
    Some(Remains { of, exit, insts: insts.cloned().collect(), form: Some(form) })
}
