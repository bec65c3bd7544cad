//! Finds parameters to which every edge passes the same value, computed anew in each arm.
//!
//! ```text
//! yes:  jump join((a + b) + c)      yes:  jump join
//! no:   jump join((b + c) + a)      no:   jump join
//! join(s):                          join:  s = (a + b) + c
//! ```
//!
//! The arms go into one e-graph. If their results end in one class, the join computes the value
//! once. Arms that are left empty then go, and the branch with them.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;
use egg::Id;
use rustc_hash::FxHashMap;

use super::load::{Loader, Traps};
use super::terms::{is_computation, is_pure};
use super::window::Window;
use crate::analysis::{ControlFlow, Incoming};
use crate::ir::{Block, Body, Exit, Inst, Module, Op, Pos, Value};
use crate::region::{Analysis, EGraph};

/// The most edges into a join that are compared.
const MOST_ARMS: usize = 4;

/// A parameter, and what each arm computes for it alone.
pub(super) struct Candidate {
    pub join: Block,
    param: Value,
    arms: Vec<Vec<Inst>>,
}

/// The parameters of `body` that every arm computes from the same values, in up to `most` operations.
pub(super) fn candidates(
    body: &Body,
    module: &Module,
    flow: &ControlFlow,
    most: usize,
    uses: &OnceCell<SecondaryMap<Value, u32>>,
) -> Vec<Candidate> {
    let mut found = Vec::new();
    for &join in flow.cfg().order() {
        let incoming = flow.cfg().incoming(join);
        let jumps = |edge: &Incoming| body.blocks[edge.from].term.exit == Exit::Jump;
        if !(2..=MOST_ARMS).contains(&incoming.len())
            || flow.cfg().is_header(join)
            || !incoming.iter().all(jumps)
        {
            continue;
        }
        // Looking at the end of an arm for each parameter has to stay linear.
        for (at, &param) in body.blocks[join].params.iter().enumerate().take(most) {
            let arm = |edge: &Incoming| {
                let data = &body.blocks[edge.from];
                computation(
                    body,
                    module,
                    &data.insts[data.insts.len().saturating_sub(most)..],
                    data.term.edges[0].args[at],
                    uses,
                )
            };
            let Some(mut arms) = incoming.iter().map(arm).collect::<Option<Vec<_>>>() else {
                continue;
            };
            // With the same leaves, each is `undef` just where the others are, and all are there at the join.
            if arms.iter().all(|arm| arm.1 == arms[0].1) {
                arms.sort_by_key(|arm| {
                    arm.0.iter().map(|it| module.target.cost(it.op)).sum::<u32>()
                });
                found.push(Candidate {
                    join,
                    param,
                    arms: arms.into_iter().map(|arm| arm.0).collect(),
                });
            }
        }
    }
    found
}

/// Those of `insts` that only serve to compute `value`, and the variables that they start from.
fn computation(
    body: &Body,
    module: &Module,
    insts: &[Inst],
    value: Value,
    uses: &OnceCell<SecondaryMap<Value, u32>>,
) -> Option<(Vec<Inst>, BTreeSet<Value>)> {
    let (mut own, mut leaves) = (Vec::new(), BTreeSet::from([value]));
    for inst in insts.iter().rev() {
        if inst.results.first().is_some_and(|it| leaves.contains(it))
            && inst.op != Op::Select
            && is_computation(inst, body, module)
            && is_pure(inst, body, module)
            && uses.get_or_init(|| body.use_counts())[inst.results[0]] == 1
        {
            leaves.remove(&inst.results[0]);
            leaves.extend(inst.args.iter().filter(|&&arg| body.as_const(arg).is_none()));
            own.push(inst.clone());
        }
    }
    own.reverse();
    if own.is_empty() { None } else { Some((own, leaves)) }
}

impl Candidate {
    pub fn insts(&self) -> impl Iterator<Item = &Inst> {
        self.arms.iter().flatten()
    }

    /// All arms in one graph.
    pub fn load(&self, body: &Body, module: &Module, analysis: Analysis) -> (Window, EGraph) {
        let mut loader =
            Loader::new(module, body, self.join, analysis, Traps::Opaque, &|value| value);
        self.insts().for_each(|inst| loader.add_borrowed(0, inst));
        let (window, egraph, _) = loader.finish();
        (window, egraph)
    }

    /// The term that each arm ends in, the cheapest first.
    pub fn results(&self, window: &Window) -> Vec<Id> {
        self.arms.iter().filter_map(|arm| window.class_of(arm.last()?.results[0])).collect()
    }

    /// The position of the result in the cheapest arm.
    pub fn pos(&self) -> Pos {
        self.arms[0].last().map_or(Pos::default(), |inst| inst.pos)
    }

    /// Computes the value at the start of the join, in the cheapest arm's way. A new parameter
    /// takes the place of the old, and is dead.
    pub fn commit(mut self, body: &mut Body) {
        let mut insts = self.arms.swap_remove(0);
        let mut copies = FxHashMap::default();
        let count = insts.len();
        for (at, inst) in insts.iter_mut().enumerate() {
            inst.args.iter_mut().for_each(|arg| *arg = copies.get(arg).copied().unwrap_or(*arg));
            let copy = if at + 1 == count {
                self.param
            } else {
                body.import(body.values[inst.results[0]])
            };
            copies.insert(std::mem::replace(&mut inst.results[0], copy), copy);
        }
        let unused = body.import(body.values[self.param]);
        let data = &mut body.blocks[self.join];
        data.params.iter_mut().filter(|it| **it == self.param).for_each(|it| *it = unused);
        data.insts.splice(..0, insts);
    }
}
