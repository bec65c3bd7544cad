//! Copies a call just after a join for the edge that brings a new object to it.
//!
//! Where a constant and a new object meet and go to a method, neither the method nor the object is
//! known. In the copy both are, so the call can become direct, and be inlined or unboxed.

use cranelift_entity::SecondaryMap;

use super::copy::{copy_block, repair};
use super::predict::{Fact, Known, Path};
use crate::analysis::webs::Traits;
use crate::analysis::{Cfg, Incoming};
use crate::flow::Context;
use crate::ir::{Block, Body, Effects, Op, Value};

/// Gives each such edge its own copy of the join, up to and with the call.
pub(crate) fn separate_calls(body: &mut Body, cx: Context<'_>) -> bool {
    let flow = cx.flow.of(body);
    let (cfg, longest) = (flow.cfg(), cx.budgets.loops.threaded_join);
    let is_candidate = |&block: &Block| {
        let data = &body.blocks[block];
        cfg.incoming(block).len() > 1
            && !cfg.is_header(block)
            && data.params.iter().any(|&param| body.ty(param).referent().is_some())
            && data.operations().take(longest).any(|(op, _)| is_call(op, cx))
    };
    let joins: Vec<Block> = cfg.order().iter().copied().filter(is_candidate).collect();
    if joins.is_empty() || !body.insts().any(|inst| inst.op.is_allocation()) {
        return false;
    }
    let (known, uses, mut room) = (Known::new(body, cx), body.use_counts(), cx.room(body));
    let mut chosen: Vec<(Block, usize, Vec<Incoming>)> = Vec::new();
    for join in joins {
        let call = |&at: &Incoming| Some((call_for(&known, cfg, &uses, at)?, at));
        let calls: Vec<(usize, Incoming)> = cfg.incoming(join).iter().filter_map(call).collect();
        if let Some(last) = calls.iter().map(|it| it.0).max()
            && room.take((last + 2) * calls.len())
        {
            chosen.push((join, last, calls.into_iter().map(|it| it.1).collect()));
        }
    }
    // Later joins go first, since cutting one moves the edges that leave it.
    for (join, last, edges) in chosen.into_iter().rev() {
        if last < body.blocks[join].insts.len() {
            body.split_block(join, last + 1);
        }
        for at in edges {
            at.edge_mut(body).target = copy_block(body, join);
        }
    }
    repair(body)
}

/// An operator that may do anything is taken for a call through a table, by its last operand.
fn is_call(op: Op, cx: Context<'_>) -> bool {
    match op {
        Op::Opaque(_) => op.effects(cx.module) == Effects::ALL,
        _ => matches!(op, Op::Call(_) | Op::CallIndirect(_)),
    }
}

/// Whether `value` is a parameter of `join` that gets a constant on some edge. Other mixtures seldom
/// pay for a copy of a direct call.
fn meets_constant(body: &Body, cfg: &Cfg, join: Block, value: Value) -> bool {
    let Some(place) = body.blocks[join].params.iter().position(|&it| it == value) else {
        return false;
    };
    cfg.incoming(join).iter().any(|&at| body.as_const(at.edge(body).args[place]).is_some())
}

/// The place in its target of the first call that gets a new object from the edge `at`, if the
/// object may go once that call is copied.
fn call_for(
    known: &Known<'_>,
    cfg: &Cfg,
    uses: &SecondaryMap<Value, u32>,
    at: Incoming,
) -> Option<usize> {
    let Known { body, cx, .. } = *known;
    let (passed, mut path) = (at.edge(body), Path::new(known));
    let join = &body.blocks[passed.target];
    path.pass(&passed.args, &join.params);
    for (place, (op, args)) in join.operations().take(cx.budgets.loops.threaded_join).enumerate() {
        let is_fresh = |site: Value| passed.args.contains(&site) && uses[site] == 1;
        let is_brought =
            |&arg: &Value| matches!(path.get(arg), Some(Fact::Made(it)) if is_fresh(it));
        if is_call(op, cx)
            && let Some(index) = args.iter().position(is_brought)
        {
            let pays = if let Op::Call(_) = op {
                let traits = *cx.summaries.of(op)?.params.get(index)?;
                meets_constant(body, cfg, passed.target, args[index])
                    && !traits.intersects(Traits::ESCAPES | Traits::RETURNED | Traits::PINNED)
            } else {
                let target = *args.last()?;
                body.as_const(target).is_none() && path.constant(target).is_some()
            };
            return if pays { Some(place) } else { None };
        }
        path.step(join.insts.get(place)?);
    }
    None
}
