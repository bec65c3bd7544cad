//! How often each block and edge runs per call, guessed from the shape of the graph alone.
//!
//! A loop runs eight times, and is left as often as it is entered. Other branches split evenly,
//! except that failures and traps are rare. The figures steer costs and never decide correctness.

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
        let mut found = Self {
            blocks: side_table(successors.blocks()),
            first_edge: side_table(successors.blocks()),
            edges: Vec::with_capacity(2 * successors.blocks()),
            colder: side_table(successors.blocks()),
        };
        for &block in cfg.order() {
            let forward = cfg.incoming(block).iter().filter(|e| !cfg.is_retreating(e.from, block));
            let entered = forward.map(|&e| found.edge(e)).reduce(|a, b| a + b).unwrap_or(1.0);
            let trips = if loops.headed_by(block).is_some() { TRIPS } else { 1.0 };
            let runs = (entered * trips).clamp(1.0 / RANGE, RANGE);
            found.blocks[block] = runs;
            found.colder[block] =
                std::iter::successors(dominators.parent(block), |&b| found.colder[b].expand())
                    .find(|&above| is_less(found.blocks[above], runs))
                    .into();

            let targets = successors.leaving(block);
            let edges = || targets.iter().enumerate().map(|(at, &to)| (at, left(block, to)));
            let (mut staying, mut leaving): (f64, f64) = (0.0, 0.0);
            for (index, left) in edges() {
                *left.map_or(&mut staying, |_| &mut leaving) += weight(successors, block, index);
            }
            let kept = runs * (1.0 - leaving.min(1.0) / TRIPS);
            found.first_edge[block] = found.edges.len() as u32;
            for (index, left) in edges() {
                let unit = match left {
                    Some(of) => found.blocks[loops.header(of)] / TRIPS / exits[of],
                    None => kept / staying,
                };
                found.edges.push(unit * weight(successors, block, index));
            }
        }
        found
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
