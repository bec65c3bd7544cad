//! Rewrites a body in terms of its locals, and turns what its edges still pass into copies.

use std::ops::AddAssign;

use rustc_hash::FxHashSet;

use super::classes::Classes;
use super::parallel::{Move, Sequencer};
use super::ranges::Ranges;
use super::sites::{self, Site, Transfer};
use crate::analysis::{ControlFlow, Incoming};
use crate::ir::{Block, BlockData, Body, Const, Exit, Form, Op, Target, Value, reached_from};

/// What coalescing saved, counted in the code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Savings {
    /// The variables of the SSA form, parameters included.
    pub locals_before: usize,
    /// The locals that are left, temporaries included.
    pub locals_after: usize,
    /// The `same_as` instructions of the SSA form, and the variables that its edges pass.
    pub copies_before: usize,
    /// The `same_as` instructions that are left.
    pub copies_after: usize,
}

impl Savings {
    /// How many fewer locals there are.
    pub fn locals(&self) -> usize {
        self.locals_before.saturating_sub(self.locals_after)
    }

    /// How many fewer copies there are.
    pub fn copies(&self) -> usize {
        self.copies_before.saturating_sub(self.copies_after)
    }
}

impl AddAssign for Savings {
    fn add_assign(&mut self, other: Self) {
        self.locals_before += other.locals_before;
        self.locals_after += other.locals_after;
        self.copies_before += other.copies_before;
        self.copies_after += other.copies_after;
    }
}

/// Replaces each value by its local, and each edge's arguments by copies.
pub(super) fn lower(
    body: &mut Body,
    ranges: &Ranges<'_>,
    classes: &mut Classes,
    target: &Target,
) -> Savings {
    let flow = ranges.flow;
    let mut savings = Savings {
        locals_before: ranges.defined().len(),
        locals_after: ranges.defined().iter().filter(|&&v| classes.local(v) == v).count(),
        ..Savings::default()
    };
    for block in body.blocks.keys().filter(|&block| !flow.cfg().is_reachable(block)) {
        body.blocks[block] = BlockData::default();
    }
    let copied = copied_params(body, flow, classes, target);
    let mut transfers = Vec::new();
    for &from in flow.cfg().order() {
        for (index, edge) in (0..).zip(&body.blocks[from].term.edges) {
            let mut needed = Vec::new();
            for (&param, &arg) in body.blocks[edge.target].params.iter().zip(&edge.args) {
                let (to, from) = (classes.local(param), classes.local(arg));
                savings.copies_before += usize::from(body.as_const(arg).is_none());
                if to != from
                    && (body.as_const(arg) != Some(Const::Undef) || copied.contains(&param))
                {
                    needed.push(Move { to, from });
                }
            }
            if !needed.is_empty() {
                transfers.push(Transfer::new(body, flow, Incoming { from, index }, needed));
            }
        }
        savings.copies_before += rename(body, from, classes);
    }

    sites::hoist(body, flow, ranges, classes, &mut transfers);
    drop_params(body, flow, classes);
    let mut sequencer = Sequencer::default();
    for Transfer { edge, moves, site } in transfers {
        let pos = body.blocks[edge.from].term.pos;
        let insts = sequencer.sequence(body, &moves, pos);
        match site {
            Site::Source => body.blocks[edge.from].insts.extend(insts),
            Site::Target(target) => _ = body.blocks[target].insts.splice(..0, insts),
            Site::NewBlock => {
                let middle = body.split_edge(edge.from, edge.index as usize);
                body.blocks[middle].insts = insts;
            }
        }
    }
    savings.locals_after += sequencer.temporaries();
    savings.copies_after = body.insts().filter(|inst| inst.op == Op::SameAs).count();
    body.form = Form::Locals;
    savings
}

/// The block parameters whose local a remaining copy may read. Copying an unassigned local is an
/// error, so these must be assigned even by an edge that passes [`Const::Undef`].
fn copied_params(
    body: &Body,
    flow: &ControlFlow,
    classes: &mut Classes,
    target: &Target,
) -> FxHashSet<Value> {
    let mut edges = body.blocks.values().flat_map(|block| &block.term.edges);
    if !edges.any(|edge| edge.args.iter().any(|&arg| body.as_const(arg) == Some(Const::Undef))) {
        return FxHashSet::default();
    }
    // Each pair of a value and one that it is taken from, with or without an instruction.
    let mut sources = Vec::new();
    for &block in flow.cfg().order() {
        let written = body.blocks[block].insts.iter().filter(|inst| inst.op == Op::SameAs);
        sources.extend(written.filter_map(|inst| Some((*inst.results.first()?, inst.args[0]))));
        sources.extend(body.passed_by(&body.blocks[block]));
    }
    sources.sort_unstable();
    let remaining = sources.iter().filter(|&&(to, from)| classes.local(to) != classes.local(from));
    let mut pending: Vec<Value> = remaining.map(|&(_, from)| from).collect();
    let hands_on = |op: Op| hands_on(op, target);
    for BlockData { insts, term, .. } in body.blocks.values() {
        pending.extend(insts.iter().filter(|inst| hands_on(inst.op)).flat_map(|inst| &inst.args));
        if term.op().map_or(term.exit == Exit::Return, hands_on) {
            pending.extend(&term.args);
        }
    }
    reached_from(pending, |value| {
        let own = &sources[sources.partition_point(|&(to, _)| to < value)..];
        own.iter().take_while(move |&&(to, _)| to == value).map(|&(_, from)| from)
    })
}

/// Whether `op` may be given [`Const::Undef`], which it then moves elsewhere or gives in turn.
fn hands_on(op: Op, target: &Target) -> bool {
    match op {
        Op::Select | Op::New(_) | Op::NewArray(_) | Op::KeepAlive => true,
        Op::Call(_) | Op::CallIndirect(_) => true,
        Op::Prim(prim) => !prim.can_trap() && !target.strict_undef,
        Op::PtrAdd | Op::PtrEq | Op::IsInstance(_) | Op::CastPointer(_) | Op::Opaque(_) => {
            !target.strict_undef
        }
        _ => op.is_store(),
    }
}

/// Renames all but the parameters of `block`, drops the copies that this makes idle, and returns
/// how many there were to begin with.
fn rename(body: &mut Body, block: Block, classes: &mut Classes) -> usize {
    let mut copies = 0;
    let BlockData { insts, term, .. } = &mut body.blocks[block];
    insts.retain_mut(|inst| {
        inst.args.iter_mut().chain(&mut inst.results).for_each(|v| *v = classes.local(*v));
        if inst.op != Op::SameAs {
            return true;
        }
        if body.values[inst.args[0]].constant.is_some() {
            inst.op = Op::Const;
            return true;
        }
        copies += 1;
        inst.results.iter().any(|&to| to != inst.args[0] && !classes.is_pinned(to))
    });
    term.uses_mut().for_each(|value| *value = classes.local(*value));
    copies
}

/// Removes every edge argument, and the parameters of every block but the landings.
fn drop_params(body: &mut Body, flow: &ControlFlow, classes: &mut Classes) {
    body.params.iter_mut().for_each(|param| *param = classes.local(*param));
    for &block in flow.cfg().order() {
        let is_try = |from: Block| matches!(body.blocks[from].term.exit, Exit::Try(_));
        let is_landing = flow.cfg().predecessors(block).next().is_some_and(is_try);
        let BlockData { params, term, .. } = &mut body.blocks[block];
        if is_landing {
            params.iter_mut().for_each(|param| *param = classes.local(*param));
        } else {
            *params = Vec::new();
        }
        term.edges.iter_mut().for_each(|edge| edge.args.clear());
    }
}
