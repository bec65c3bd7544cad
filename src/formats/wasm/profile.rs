//! A few figures about a body, to tell whether optimizing it gained anything.
//!
//! They ignore copies, jumps and the way variables are named, so a body that only went through
//! SSA and back has the profile that it was read with.

use std::hash::BuildHasher;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxBuildHasher;

use crate::analysis::{Cfg, Dominators, Loops};
use crate::ir::{Block, BlockData, Body, Op, Prim};

/// How often a loop is taken to run.
const TRIPS: f64 = 4.0;
/// Deeper loops weigh no more, which keeps the estimate finite.
const DEEPEST: u32 = 8;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Profile {
    /// The operations that cost something.
    operations: usize,
    /// A hash of the calls, in any order.
    calls: u64,
    /// Allocations per call, if every branch is a toss-up.
    allocations: f64,
}

impl Profile {
    pub(super) fn of(body: &Body) -> Self {
        let cfg: Cfg = Cfg::compute(body);
        let mut profile: Self = Self::default();
        let mut allocating: Vec<Block> = Vec::new();
        let mut chance: SecondaryMap<Block, f64> = SecondaryMap::new();
        chance[body.entry()] = 1.0;
        for &block in cfg.order() {
            let BlockData { insts, term, .. } = &body.blocks[block];
            for op in insts.iter().map(|inst| inst.op).chain(term.op()) {
                match op {
                    Op::SameAs | Op::Const | Op::Prim(Prim::BoolToI32) => continue,
                    Op::Call(_) | Op::CallIndirect(_) => {
                        profile.calls = profile.calls.wrapping_add(FxBuildHasher.hash_one(op));
                    }
                    _ if op.is_allocation() => allocating.push(block),
                    _ => {}
                }
                profile.operations += 1;
            }
            let forward = || term.successors().filter(|&to| !cfg.is_retreating(block, to));
            let share: f64 = chance[block] / forward().count() as f64;
            forward().for_each(|to| chance[to] += share);
        }
        if !allocating.is_empty() {
            let loops: Loops = Loops::compute(&cfg, &Dominators::compute(&cfg));
            let trips = |block: Block| TRIPS.powi(loops.depth(block).min(DEEPEST) as i32);
            // The floor keeps a site deep in a chain of tests from vanishing in the sum.
            let runs = |&block: &Block| chance[block].max(0.01) * trips(block);
            profile.allocations = allocating.iter().map(runs).sum();
        }
        profile
    }

    /// Whether the change from `before` is worth having even if the code grew: it allocates less,
    /// or the passes over calls, which weigh growth themselves, have been at work.
    pub(super) fn outweighs_size(&self, before: &Self) -> bool {
        self.calls != before.calls || self.allocations < before.allocations - 0.005
    }

    /// Whether the code may have become shorter than `before`.
    pub(super) fn may_be_shorter(&self, before: &Self) -> bool {
        self.operations < before.operations
    }
}
