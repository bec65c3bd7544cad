//! Unrolling a loop a few times over, where the longer loop runs fewer tests or copies.
//!
//! - A counted loop runs several iterations for each test, while its counter is far enough from the
//!   bound. The original loop runs the rest, unless there are known to be none.
//! - A variable whose old and next value are needed together costs a copy in each iteration. Two
//!   iterations can use two locals in turn.

use rustc_hash::{FxHashMap, FxHashSet};

use super::copy::{copy_loop, is_innermost, lead_on, preheader, repair, size_of, with_preheaders};
use crate::analysis::counters::{ExitTest, Induction, passed};
use crate::analysis::{ControlFlow, Loop};
use crate::budgets::Room;
use crate::flow::Context;
use crate::ir::{Block, Body, Bounds, Const, Edge, Exit, Inst, Op, Prim, Terminator, Type, Value};

/// The operations that choose between a fast loop and the one for the rest.
const GUARDS: usize = 8;

/// The blocks of a loop, each with its copy.
type Copies = FxHashMap<Block, Block>;

struct Plan {
    factor: usize,
    /// The test that only the last of `factor` iterations makes. Without one, the gain is copies.
    test: Option<ExitTest>,
    /// If some iterations may be left over: `factor` of them move the counter by its step and this.
    reach: Option<Const>,
    /// The operations that it spares an iteration.
    spared: f64,
}

/// Unrolls small innermost loops, first those that gain most for their size.
pub(crate) fn unroll_partly(body: &mut Body, cx: Context<'_>) -> bool {
    with_preheaders(body, cx, |body, induction| {
        let flow = &induction.flow;
        let mut plans = Vec::new();
        for of in flow.loops().iter() {
            let blocks = flow.loops().blocks(of);
            if is_innermost(flow, of)
                && let Some(plan) = for_tests(body, cx, induction, of)
                    .or_else(|| for_copies(body, cx, induction, of))
            {
                let size = size_of(body, blocks);
                let added = size * (plan.factor - 1) + plan.reach.map_or(0, |_| size + GUARDS);
                let gain = plan.spared * flow.frequencies().block(blocks[0]) / added as f64;
                plans.push((gain, added, of, plan));
            }
        }
        plans.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut room = Room(cx.room(body).0.min(cx.budgets.loops.unrolled_partly.of(body.size())));
        for (.., of, plan) in plans.into_iter().filter(|it| room.take(it.1)) {
            match plan.test.zip(plan.reach) {
                Some((test, reach)) => add_fast_loop(body, flow, of, test, plan.factor, reach),
                None => lengthen(body, flow, of, plan.factor, plan.test),
            }
        }
        repair(body)
    })
}

fn for_tests(body: &Body, cx: Context<'_>, induction: &Induction, of: Loop) -> Option<Plan> {
    let (flow, budgets) = (&induction.flow, &cx.budgets.loops);
    let (blocks, latch) = (flow.loops().blocks(of), flow.back_edges(of).next()?.from);
    let size = size_of(body, blocks);
    let calls = |op: Op| matches!(op, Op::Call(_) | Op::CallIndirect(_)) || op.is_allocation();
    if flow.back_edges(of).count() > 1
        || !budgets.unrolled_evenly.admits(size)
        || blocks.iter().flat_map(|&it| body.blocks[it].operations()).any(|(op, _)| calls(op))
    {
        return None;
    }
    let test = induction.exit_tests(body, of).into_iter().find(|test| test.block == latch)?;
    let stride = test.counter.stride(body).filter(|&it| test.moves_towards_bound(it))?;
    let start = flow.entries(of).next()?.edge(body).args[test.counter.index];
    let trips = trips(body, test, start, stride);
    let divides = |&factor: &usize| {
        trips.is_some_and(|it| it > factor as i128 && it % factor as i128 == 0)
            && budgets.unrolled_evenly.admits(size * (factor - 1))
    };
    let plan = |factor: usize, reach: Option<Const>| {
        Some(Plan { factor, test: Some(test), reach, spared: 2.0 - 2.0 / factor as f64 })
    };
    if let Some(factor) = (2..=budgets.unroll_factor).rev().find(divides) {
        return plan(factor, None);
    }
    // A loop that can also end elsewhere, or that is inside another, often runs too few times.
    let leaves = |&block: &Block| {
        body.blocks[block].term.successors().any(|to| !flow.loops().contains(of, to))
    };
    let factor = budgets.unroll_factor;
    let exits = || blocks.iter().filter(|it| leaves(it)).count();
    let is_long = match trips {
        Some(trips) => trips > 2 * factor as i128,
        None => exits() == 1 && flow.loops().parent(of).is_none(),
    };
    let distance = stride.checked_mul(factor as i64 - 1)?;
    let reach = Const::int(body.ty(start), distance).filter(|it| it.as_int() == Some(distance))?;
    let fits =
        budgets.unrolled_with_rest.admits(size * factor) && cx.module.target.may_create(reach);
    if is_long && fits { plan(factor, Some(reach)) } else { None }
}

/// How often the test runs, if its operands are constants and the counter does not wrap.
fn trips(body: &Body, test: ExitTest, start: Value, stride: i64) -> Option<i128> {
    let int = |value: Value| Some(i128::from(body.as_int(value)?));
    let (stride, bound) = (i128::from(stride), int(test.bound)?);
    let first = int(start)? + if test.of_next { stride } else { 0 };
    let distance = (bound - first) * stride.signum();
    let passes = match test.stays {
        _ if distance < 0 => return None,
        Prim::Lt | Prim::Gt => (distance + stride.abs() - 1) / stride.abs(),
        Prim::Le | Prim::Ge => distance / stride.abs() + 1,
        Prim::Ne if distance % stride == 0 => distance / stride.abs(),
        _ => return None,
    };
    let last = i64::try_from(first + passes * stride).ok()?;
    if Bounds::of_type(body.ty(start)).contains(last) { Some(passes + 1) } else { None }
}

fn for_copies(body: &Body, cx: Context<'_>, induction: &Induction, of: Loop) -> Option<Plan> {
    let flow = &induction.flow;
    let blocks = flow.loops().blocks(of);
    let (params, size) = (&body.blocks[blocks[0]].params, size_of(body, blocks));
    if cx.module.target.ssa || !cx.budgets.loops.unrolled_for_copies.admits(size) {
        return None;
    }
    // Where nothing that reads the old value needs the next one, `sink` puts them in order.
    let overlaps = |param: Value, next: Value| {
        let mut later = FxHashSet::from_iter([next]);
        blocks.iter().flat_map(|&block| &body.blocks[block].insts).any(|inst| {
            let is_later = inst.args.iter().any(|arg| later.contains(arg));
            if is_later {
                later.extend(&inst.results);
            }
            is_later && inst.args.contains(&param)
        })
    };
    let is_copied = |&(index, &param): &(usize, &Value)| {
        passed(body, flow.back_edges(of), index).is_some_and(|next| {
            next != param
                && !induction.is_invariant(of, next)
                && (params.contains(&next) || overlaps(param, next))
        })
    };
    let copies = params.iter().enumerate().filter(is_copied).count();
    let pays = size <= copies * cx.budgets.loops.operations_per_copy;
    pays.then_some(Plan { factor: 2, test: None, reach: None, spared: copies as f64 })
}

/// The place of the edge on which `test` stays in the loop.
fn staying(flow: &ControlFlow, of: Loop, test: ExitTest) -> usize {
    flow.back_edges(of).find(|at| at.from == test.block).map_or(0, |at| at.index as usize)
}

/// Makes a cycle of `iterations`. All but the last are sure to pass `test`, if there is one.
fn link(
    body: &mut Body,
    flow: &ControlFlow,
    of: Loop,
    iterations: &[Copies],
    test: Option<ExitTest>,
) {
    let header = flow.loops().header(of);
    for (at, copies) in iterations.iter().enumerate() {
        lead_on(body, flow, of, copies, iterations[(at + 1) % iterations.len()][&header]);
        if let Some(test) = test.filter(|_| at + 1 < iterations.len()) {
            let term = &mut body.blocks[copies[&test.block]].term;
            *term = Terminator::jump(term.edges[staying(flow, of, test)].clone(), term.pos);
        }
    }
}

/// Makes `of` run `factor` iterations each time round.
fn lengthen(body: &mut Body, flow: &ControlFlow, of: Loop, factor: usize, test: Option<ExitTest>) {
    let mut iterations = vec![flow.loops().blocks(of).iter().map(|&it| (it, it)).collect()];
    iterations.extend((1..factor).map(|_| copy_loop(body, flow, of)));
    link(body, flow, of, &iterations, test);
}

/// Puts a loop before `of` that runs `factor` iterations at a time, while the value that was last
/// tested would still pass after moving by `reach`.
fn add_fast_loop(
    body: &mut Body,
    flow: &ControlFlow,
    of: Loop,
    test: ExitTest,
    factor: usize,
    reach: Const,
) {
    let iterations: Vec<Copies> = (0..factor).map(|_| copy_loop(body, flow, of)).collect();
    link(body, flow, of, &iterations, Some(test));
    let (before, original) = (preheader(flow, of), body.blocks[test.block].term.clone());
    let (ExitTest { counter, bound, .. }, ty, pos) = (test, body.ty(test.bound), original.pos);
    let stays = match test.stays {
        Prim::Ne if reach.as_int() > Some(0) => Prim::Lt,
        Prim::Ne => Prim::Gt,
        stays => stays,
    };
    let branch = |body: &mut Body, block: Block, args: [Value; 2], edges: [Edge; 2]| {
        let mut code = body.append_to(block, pos);
        let holds = code.compute(stays, &args, Type::Bool);
        code.end(Exit::Branch, &[holds], edges);
    };

    let slow = body.blocks[before].term.edges[0].clone();
    let fast = Edge { target: iterations[0][&slow.target], args: slow.args.clone() };
    let (reach, unwrapped) = (body.constant(ty, reach), body.add_block(None));
    let limit = body.append_to(before, pos).compute(Prim::Sub, &[bound, reach], ty);
    let mut earlier = slow.args[counter.index];
    if !test.of_next {
        let back = if counter.advance == Prim::Add { Prim::Sub } else { Prim::Add };
        earlier = body.append_to(unwrapped, pos).compute(back, &[earlier, counter.step], ty);
    }
    branch(body, before, [limit, bound], [unwrapped.into(), slow.clone()]);
    branch(body, unwrapped, [earlier, limit], [fast, slow]);

    let (latch, rest) = (iterations[factor - 1][&test.block], body.add_block(None));
    let again = body.blocks[latch].term.edges[staying(flow, of, test)].clone();
    // The original test is made again after the fast loop, so that it dies inside.
    let is_test =
        |inst: &&Inst| inst.results[..] == original.args[..] && matches!(inst.op, Op::Prim(_));
    body.blocks[rest].insts = body.blocks[latch].insts.iter().filter(is_test).cloned().collect();
    body.blocks[rest].term = original;
    let tested = if test.of_next { counter.next } else { counter.param };
    branch(body, latch, [tested, limit], [again, rest.into()]);
}
