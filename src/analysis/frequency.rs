//! How often each block and edge runs per call: from the counts of a profile, or else guessed from
//! the shape of the graph.
//!
//! The guess is that a loop runs eight times, and is left as often as it is entered. Other branches
//! split evenly, except that failures and traps are rare. The figures steer costs and never decide correctness.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;

use super::cfg::{Cfg, Ending, Incoming, Successors};
use super::dominators::Dominators;
use super::loops::{Loop, Loops};
use crate::ir::{Block, side_table};

const TRIPS: f64 = 8.0;
/// The weight of an edge to a failure, where an ordinary one has 1.
const RARE: f64 = 1.0 / 32.0;
/// Estimates stay within this factor of 1, however deep the nest or long the run of exits.
const RANGE: f64 = 1e30;
/// Estimates closer than this factor are equal but for rounding.
const TOLERANCE: f64 = 1.001;
/// Counts are followed once for each loop around a block, so a deeper nest is guessed instead.
const DEEPEST_COUNTED: u32 = 16;
const MOST_TRIPS: f64 = 1e12;
/// An edge that was never taken is not impossible, so each counts as taken this much more often.
const UNSEEN: f64 = 1.0 / 256.0;

/// Estimated executions of reachable blocks and edges, where the entry runs once.
#[derive(Clone, Debug)]
pub(crate) struct Frequencies {
    blocks: SecondaryMap<Block, f64>,
    /// The edges out of block `b` are `edges[first_edge[b]..]`.
    first_edge: SecondaryMap<Block, u32>,
    edges: Vec<f64>,
    /// The nearest dominator that runs less often.
    colder: SecondaryMap<Block, PackedOption<Block>>,
}

impl Frequencies {
    pub(super) fn compute(
        successors: &Successors,
        cfg: &Cfg,
        dominators: &Dominators,
        loops: &Loops,
    ) -> Self {
        let mut found = Self {
            blocks: side_table(successors.blocks()),
            first_edge: side_table(successors.blocks()),
            edges: Vec::with_capacity(2 * successors.blocks()),
            colder: side_table(successors.blocks()),
        };
        let is_shallow = |&block: &Block| loops.depth(block) <= DEEPEST_COUNTED;
        if successors.are_counted() && cfg.headers().iter().all(is_shallow) {
            found.derive(successors, cfg, loops);
        } else {
            found.guess(successors, cfg, loops);
        }
        for &block in cfg.order() {
            found.colder[block] =
                std::iter::successors(dominators.parent(block), |&b| found.colder[b].expand())
                    .find(|&above| is_less(found.blocks[above], found.blocks[block]))
                    .into();
        }
        found
    }

    /// Follows the odds through each loop, inner ones first, to see how many of its iterations lead
    /// to another. Then it follows them through the whole body.
    fn derive(&mut self, successors: &Successors, cfg: &Cfg, loops: &Loops) {
        for &block in cfg.order() {
            self.first_edge[block] = self.edges.len() as u32;
            add_odds(&mut self.edges, successors, loops, block);
        }
        let odds = self.edges.clone();
        let mut trips: SecondaryMap<Block, f64> = SecondaryMap::with_default(1.0);
        let follow = |this: &mut Self, blocks: &[Block], trips: &SecondaryMap<Block, f64>| {
            for &block in blocks {
                let entered = if block == blocks[0] { 1.0 } else { this.entered(cfg, block) };
                let runs = (entered * trips[block]).clamp(1.0 / RANGE, RANGE);
                this.blocks[block] = runs;
                let first = this.first_edge[block] as usize;
                let leaving = first..first + successors.leaving(block).len();
                for (edge, chance) in this.edges[leaving.clone()].iter_mut().zip(&odds[leaving]) {
                    *edge = runs * chance;
                }
            }
        };
        for of in loops.iter() {
            let header = loops.header(of);
            follow(self, loops.blocks(of), &trips);
            let back = cfg.incoming(header).iter().filter(|edge| loops.contains(of, edge.from));
            let again: f64 = back.map(|&edge| self.edge(edge)).sum();
            trips[header] = 1.0 / (1.0 - again).max(1.0 / MOST_TRIPS);
        }
        follow(self, cfg.order(), &trips);
    }

    /// How often `block` is entered other than by a retreating edge.
    fn entered(&self, cfg: &Cfg, block: Block) -> f64 {
        let forward = cfg.incoming(block).iter().filter(|e| !cfg.is_retreating(e.from, block));
        forward.map(|&edge| self.edge(edge)).reduce(|a, b| a + b).unwrap_or(1.0)
    }

    fn guess(&mut self, successors: &Successors, cfg: &Cfg, loops: &Loops) {
        let left = |from: Block, to: Block| {
            let around = std::iter::successors(loops.innermost(from), |&inner| loops.parent(inner));
            around.take_while(|&around| !loops.contains(around, to)).last()
        };
        let mut exits: SecondaryMap<Loop, f64> = SecondaryMap::new();
        for &from in cfg.order().iter().filter(|&&from| loops.innermost(from).is_some()) {
            for (index, &to) in successors.leaving(from).iter().enumerate() {
                if let Some(of) = left(from, to) {
                    exits[of] += weight(successors, from, index);
                }
            }
        }
        for &block in cfg.order() {
            let trips = if loops.headed_by(block).is_some() { TRIPS } else { 1.0 };
            let runs = (self.entered(cfg, block) * trips).clamp(1.0 / RANGE, RANGE);
            self.blocks[block] = runs;

            let targets = successors.leaving(block);
            let edges = || targets.iter().enumerate().map(|(at, &to)| (at, left(block, to)));
            let (mut staying, mut leaving): (f64, f64) = (0.0, 0.0);
            for (index, left) in edges() {
                *left.map_or(&mut staying, |_| &mut leaving) += weight(successors, block, index);
            }
            let kept = runs * (1.0 - leaving.min(1.0) / TRIPS);
            self.first_edge[block] = self.edges.len() as u32;
            for (index, left) in edges() {
                let unit = match left {
                    Some(of) => self.blocks[loops.header(of)] / TRIPS / exits[of],
                    None => kept / staying,
                };
                self.edges.push(unit * weight(successors, block, index));
            }
        }
    }

    /// How often `block` runs.
    #[inline]
    pub(crate) fn block(&self, block: Block) -> f64 {
        self.blocks[block]
    }

    /// How often `edge` is taken.
    #[inline]
    pub(crate) fn edge(&self, edge: Incoming) -> f64 {
        self.edges[(self.first_edge[edge.from] + edge.index) as usize]
    }

    /// The dominator of `block` that runs least often, among those that `allowed` accepts before
    /// it first refuses one on the way up. Of equals it is the nearest, which may be `block`.
    pub(crate) fn coldest_above(&self, mut block: Block, allowed: impl Fn(Block) -> bool) -> Block {
        while let Some(above) = self.colder[block].expand().filter(|&above| allowed(above)) {
            block = above;
        }
        block
    }
}

/// Whether one estimate is below another by more than rounding explains.
pub(crate) fn is_less(a: f64, b: f64) -> bool {
    a * TOLERANCE < b
}

fn weight(successors: &Successors, from: Block, index: usize) -> f64 {
    let fails = successors.ending(from) == Ending::Try && index > 0;
    let next = successors.ending(successors.leaving(from)[index]);
    if fails || next == Ending::Failure { RARE } else { 1.0 }
}

/// Adds the chance of each edge of `block` to `odds`.
fn add_odds(odds: &mut Vec<f64>, successors: &Successors, loops: &Loops, block: Block) {
    let (first, targets) = (odds.len(), successors.leaving(block));
    let is_try = successors.ending(block) == Ending::Try;
    let weight = |(index, &to): (usize, &Block)| match successors.taken(block) {
        Some(&[given, failed]) if is_try => match index {
            0 => given as f64 + UNSEEN,
            _ => (failed as f64 + UNSEEN) / (targets.len() - 1) as f64,
        },
        Some(taken) if taken.len() == targets.len() => taken[index] as f64 + UNSEEN,
        // Inlining put this under a handler. It is one of many, which must not add up to a way out.
        _ if is_try && index > 0 => RARE * UNSEEN,
        _ if loops.innermost(block).is_some_and(|of| !loops.contains(of, to)) => {
            weight(successors, block, index) / TRIPS
        }
        _ => weight(successors, block, index),
    };
    odds.extend(targets.iter().enumerate().map(weight));
    let total: f64 = odds[first..].iter().sum();
    odds[first..].iter_mut().for_each(|chance| *chance /= total);
}
