//! A few figures about a body, to tell whether optimizing it gained anything.
//!
//! They ignore copies, jumps and the way variables are named, so a body that only went through
//! SSA and back has the profile that it was read with.

use std::hash::BuildHasher;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxBuildHasher;

use crate::analysis::ControlFlow;
use crate::ir::{Block, BlockData, Body, Op, Pos, Prim};

/// How often a loop is taken to run.
const TRIPS: f64 = 4.0;
/// Deeper loops weigh no more, which keeps the estimate finite.
const DEEPEST: u32 = 8;
/// A smaller difference in the estimate of allocations comes from rounding.
const NEGLIGIBLE: f64 = 0.005;

#[derive(Clone, Debug, Default)]
pub(super) struct Profile {
    /// The operations that cost something.
    operations: usize,
    calls: usize,
    /// A hash of the set of callees.
    callees: u64,
    /// Allocations per call, if every branch is a toss-up.
    allocations: f64,
    /// The positions of the allocations, sorted.
    sites: Vec<Pos>,
}

impl Profile {
    pub(super) fn of(body: &Body) -> Self {
        let flow = ControlFlow::of(body);
        let cfg = flow.cfg();
        let mut profile = Self::default();
        let mut calls = Vec::new();
        let mut allocating = Vec::new();
        let mut chance: SecondaryMap<Block, f64> = SecondaryMap::new();
        chance[body.entry()] = 1.0;
        for &block in cfg.order() {
            let BlockData { insts, term, .. } = &body.blocks[block];
            for op in insts.iter().map(|inst| inst.op).chain(term.op()) {
                match op {
                    Op::SameAs | Op::Const | Op::Prim(Prim::BoolToI32) => continue,
                    Op::Call(_) | Op::CallIndirect(_) => calls.push(op),
                    _ if op.is_allocation() => allocating.push(block),
                    _ => {}
                }
                profile.operations += 1;
            }
            let forward = || term.successors().filter(|&to| !cfg.is_retreating(block, to));
            let share = chance[block] / forward().count() as f64;
            forward().for_each(|to| chance[to] += share);
        }
        profile.sites = body.insts().filter(|it| it.op.is_allocation()).map(|it| it.pos).collect();
        profile.sites.sort_unstable();
        profile.calls = calls.len();
        calls.sort_unstable();
        calls.dedup();
        profile.callees = FxBuildHasher.hash_one(calls);
        if !allocating.is_empty() {
            let trips = |block: Block| TRIPS.powi(flow.loops().depth(block).min(DEEPEST) as i32);
            // The floor keeps a site deep in a chain of tests from vanishing in the sum.
            let runs = |&block: &Block| chance[block].max(0.01) * trips(block);
            profile.allocations = allocating.iter().map(runs).sum();
        }
        profile
    }

    /// What the change from `before` is worth, roughly in allocations per call. A change in the
    /// calls counts as one: what it saves lies partly in other functions. So does a site that is
    /// gone when the estimate is no lower: its object was deferred to a branch that is no toss-up.
    pub(super) fn gain(&self, before: &Self) -> f64 {
        let in_calls = self.callees != before.callees || self.calls < before.calls;
        let saved = before.allocations - self.allocations;
        let is_gone = |site: &Pos| self.sites.binary_search(site).is_err();
        let in_sites =
            if saved > NEGLIGIBLE { saved } else { before.sites.iter().any(is_gone).into() };
        f64::from(in_calls) + in_sites
    }

    /// Whether the code may have become shorter than `before`.
    pub(super) fn may_be_shorter(&self, before: &Self) -> bool {
        self.operations < before.operations
    }
}
