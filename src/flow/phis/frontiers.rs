//! Where the values of two assignments can first meet, and which places cannot reach which.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use crate::analysis::{Cfg, Dominators};
use crate::ir::{Block, side_table};

/// Ordinary graphs take two or three.
const STEPS_PER_BLOCK: usize = 16;

pub(super) type Frontiers = SecondaryMap<Block, SmallVec<[Block; 4]>>;

/// For each block, the joins where its dominance ends, less those that are found by way of a loop
/// header among them. Listing them all would be quadratic in the depth of a loop nest.
///
/// A ladder of branches has quadratic frontiers all the same, and then there are none.
pub(super) fn frontiers(cfg: &Cfg, dominators: &Dominators) -> Option<Frontiers> {
    let mut frontiers: Frontiers = side_table(cfg.order().len());
    let mut steps = STEPS_PER_BLOCK * cfg.order().len();
    for &join in cfg.order().iter().rev().filter(|&&join| cfg.incoming(join).len() > 1) {
        for from in cfg.predecessors(join) {
            let mut runner = Some(from);
            while let Some(block) = runner
                && runner != dominators.parent(join)
                && frontiers[block].last() != Some(&join)
            {
                steps = steps.checked_sub(1)?;
                let is_between = |&header: &Block| {
                    header != block
                        && dominators.dominates(header, block)
                        && dominators.depth(header) >= dominators.depth(join)
                };
                runner = frontiers[block].last().copied().filter(is_between).or_else(|| {
                    frontiers[block].push(join);
                    dominators.parent(block)
                });
            }
        }
    }
    Some(frontiers)
}

/// For each place in dominator preorder, a place before which nothing can be reached from there.
pub(super) fn earliest_reachable(cfg: &Cfg, dominators: &Dominators) -> Vec<u32> {
    let mut earliest = Vec::with_capacity(cfg.order().len());
    // Retreating edges that overlap make one span, of which any place may reach the start.
    let (mut start, mut end) = (0, 0);
    for (at, &block) in (0..).zip(dominators.preorder()) {
        if at > end {
            start = at;
        }
        end = cfg.predecessors(block).map(|from| dominators.position(from)).fold(end, u32::max);
        earliest.push(start);
    }
    earliest
}
