//! The order in which values are offered a shared local: the ends of copies, hottest first; then
//! constants and the parameters that start from them; then whatever the grouping puts together.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cranelift_entity::EntitySet;
use rustc_hash::FxHashMap;

use super::classes::Classes;
use super::grouping::{Group, Grouping};
use super::ranges::{FarUse, Point, Ranges};
use crate::analysis::{ControlFlow, Incoming};
use crate::ir::{Body, Exit, Op, Type, Value};

/// A copy on the edge of a branch may also cost a jump.
const BRANCH_PENALTY: f64 = 1.5;
/// How many locals that are still in use are searched for a gap before a new one is taken.
const GAP_TRIES: usize = 16;

/// One argument of one edge.
struct Passing {
    param: Value,
    arg: Value,
    edge: Incoming,
    at: u32,
    /// The bits of its cost, which order as positive floats do. An `f64` would add only rounding.
    cost: u32,
    renames: bool,
}

/// The arguments that `wanted` picks, costliest first, and among equals those that keep a name.
fn passings(body: &Body, flow: &ControlFlow, wanted: impl Fn(Value) -> bool) -> Vec<Passing> {
    let mut found = Vec::new();
    for &block in flow.cfg().order() {
        for &edge in flow.cfg().incoming(block) {
            let term = &body.blocks[edge.from].term;
            let penalty = if term.exit == Exit::Jump { 1.0 } else { BRANCH_PENALTY };
            let cost = ((flow.frequencies().edge(edge) * penalty) as f32).to_bits();
            let pairs = body.blocks[block].params.iter().zip(&term.edges[edge.index as usize].args);
            for (at, (&param, &arg)) in (0..).zip(pairs).filter(|(_, pair)| wanted(*pair.1)) {
                let renames = body.values[param].name != body.values[arg].name;
                found.push(Passing { param, arg, edge, at, cost, renames });
            }
        }
    }
    found.sort_by_key(|passing| (Reverse(passing.cost), passing.renames));
    found
}

fn may_share(body: &Body, grouping: &dyn Grouping, to: Value, from: Value) -> bool {
    body.ty(to) == body.ty(from) && grouping.merges_copy(body, to, from)
}

/// Merges the two ends of copies.
///
/// Edges go before `same_as`. The phis of a variable that no pass has touched never conflict, so
/// this way a round trip through SSA adds no copy.
pub(super) fn copies(
    body: &Body,
    flow: &ControlFlow,
    classes: &mut Classes,
    grouping: &dyn Grouping,
) {
    let is_variable = |value: Value| body.as_const(value).is_none();
    let on_edges = passings(body, flow, is_variable);
    let mut written: Vec<(f64, Value, Value)> = Vec::new();
    for &block in flow.cfg().order() {
        for inst in &body.blocks[block].insts {
            if let (Op::SameAs, &[to], &[from]) = (inst.op, &inst.results[..], &inst.args[..])
                && is_variable(from)
            {
                written.push((flow.frequencies().block(block), to, from));
            }
        }
    }
    written.sort_by(|a, b| b.0.total_cmp(&a.0));
    let on_edges = on_edges.iter().map(|passing| (passing.param, passing.arg));
    for (to, from) in on_edges.chain(written.iter().map(|&(_, to, from)| (to, from))) {
        if may_share(body, grouping, to, from) {
            classes.try_merge(to, from);
        }
    }
}

/// Where an edge passes a constant that a `const` has already put in a variable, and that variable
/// can be the parameter's local, passes the variable instead.
pub(super) fn constants(
    body: &mut Body,
    ranges: &mut Ranges<'_>,
    classes: &mut Classes,
    grouping: &dyn Grouping,
) {
    let mut holders: FxHashMap<Value, Vec<Value>> = FxHashMap::default();
    for &value in ranges.defined() {
        if ranges.holds(value) != value && body.as_const(ranges.holds(value)).is_some() {
            holders.entry(ranges.holds(value)).or_default().push(value);
        }
    }
    if holders.is_empty() {
        return;
    }
    let (flow, mut range) = (ranges.flow, Vec::new());
    for Passing { param, arg, edge, at, .. } in passings(body, flow, |v| holders.contains_key(&v)) {
        let block = edge.from;
        let point = ranges.way_out(block);
        let earlier = holders[&arg].partition_point(|&v| ranges.way_in(ranges.home(v)) < point);
        let Some(&value) = holders[&arg][..earlier].last() else { continue };
        let far = FarUse { value, point, block, passed_to: None };
        if flow.dominators().dominates(ranges.home(value), block)
            && may_share(body, grouping, param, value)
            && let extra = ranges.reaching(body, value, &[far], &mut range)
            && classes.try_merge_over(param, value, extra)
        {
            body.blocks[block].term.edges[edge.index as usize].args[at as usize] = value;
        }
    }
}

/// Keeps the targets of the copies that remain apart from their sources. Merging one of each would
/// save a local, but could close a cycle, and breaking that takes a copy and a local.
pub(super) fn protect_copies(body: &Body, ranges: &Ranges<'_>, classes: &mut Classes) {
    for &block in ranges.flow.cfg().order() {
        for (param, arg) in body.passed_by(&body.blocks[block]) {
            if body.as_const(arg).is_none() && classes.local(param) != classes.local(arg) {
                classes.reserve(param, ranges.way_out(block));
            }
        }
    }
}

/// The locals of one group and type.
struct Pool {
    locals: Vec<Value>,
    /// Each local by the point where it was last known to end.
    by_end: BinaryHeap<Reverse<(Point, Value)>>,
}

impl Pool {
    fn starting_with(local: Value, classes: &mut Classes) -> Self {
        let by_end = [Reverse((classes.hull(local).end, local))].into();
        Self { locals: vec![local], by_end }
    }

    /// Merges the class of `value` into one of the locals, or makes it a new one.
    fn place(&mut self, value: Value, classes: &mut Classes) {
        let hull = classes.hull(value);
        while let Some(mut first) = self.by_end.peek_mut()
            && let Reverse((known_end, local)) = *first
            && known_end <= hull.start
        {
            let merged = classes.hull(local).end <= hull.start && classes.try_merge(local, value);
            *first = Reverse((classes.hull(local).end, local));
            if merged {
                return;
            }
        }
        if !self.locals.iter().rev().take(GAP_TRIES).any(|&local| classes.try_merge(local, value)) {
            self.locals.push(value);
            self.by_end.push(Reverse((hull.end, value)));
        }
    }
}

/// Packs the classes of each group into few locals, in a linear scan.
pub(super) fn groups(
    body: &Body,
    ranges: &Ranges<'_>,
    classes: &mut Classes,
    grouping: &dyn Grouping,
) {
    let mut seen = EntitySet::with_capacity(body.values.len());
    let locals = ranges.defined().iter().map(|&value| classes.local(value));
    let locals: Vec<Value> = locals.filter(|&local| seen.insert(local)).collect();
    // Most groups have one class, and need no pool.
    let mut firsts: FxHashMap<(Group, Type), Value> = FxHashMap::default();
    let mut pools: FxHashMap<Value, Pool> = FxHashMap::default();
    for local in locals {
        let group = grouping.group(body, local);
        if group == Group::Alone {
            continue;
        }
        let first = *firsts.entry((group, body.ty(local))).or_insert(local);
        if first != local {
            pools
                .entry(first)
                .or_insert_with(|| Pool::starting_with(first, classes))
                .place(local, classes);
        }
    }
}
