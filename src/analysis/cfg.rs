//! The control-flow graph of the reachable blocks: their order and their incoming edges.

use std::sync::Arc;

use cranelift_entity::{EntityRef, SecondaryMap};

use crate::ir::{Block, Body, Edge, Exit};

/// An edge, named by the block it leaves and its place among that block's edges.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Incoming {
    /// The block that it leaves.
    pub from: Block,
    /// Its index in that block's terminator.
    pub index: u32,
}

impl Incoming {
    /// The edge that it names.
    pub(crate) fn edge(self, body: &Body) -> &Edge {
        &body.blocks[self.from].term.edges[self.index as usize]
    }

    /// The same, to change it.
    pub(crate) fn edge_mut(self, body: &mut Body) -> &mut Edge {
        &mut body.blocks[self.from].term.edges[self.index as usize]
    }
}

/// Order and predecessors. Unreachable blocks contribute nothing.
#[derive(Clone, Debug)]
pub struct Cfg {
    order: Vec<Block>,
    rank: SecondaryMap<Block, u32>,
    /// The edges into block `b` are `incoming[starts[b]..starts[b + 1]]`.
    starts: Vec<u32>,
    incoming: Vec<Incoming>,
    headers: Vec<Block>,
}

const UNREACHED: u32 = u32::MAX;

impl Cfg {
    /// The graph of `body`.
    pub fn compute(body: &Body) -> Self {
        Self::of(&Successors::of(body))
    }

    pub(super) fn of(successors: &Successors) -> Self {
        let mut starts = vec![0; successors.blocks() + 2];
        let order = successors.reverse_postorder(&mut starts[2..]);
        let mut total = 0;
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        let mut rank = SecondaryMap::with_default(UNREACHED);
        rank.resize(successors.blocks());
        let mut incoming = vec![Incoming { from: Block::new(0), index: 0 }; total as usize];
        let mut headers = Vec::new();
        for (at, &from) in (0..).zip(&order) {
            rank[from] = at;
            for (index, &to) in (0..).zip(successors.leaving(from)) {
                let next = &mut starts[to.index() + 1];
                incoming[*next as usize] = Incoming { from, index };
                *next += 1;
                if rank[to] <= at {
                    headers.push(to);
                }
            }
        }
        headers.sort_unstable_by_key(|&header| rank[header]);
        headers.dedup();
        Self { order, rank, starts, incoming, headers }
    }

    /// The reachable blocks in reverse postorder.
    pub fn order(&self) -> &[Block] {
        &self.order
    }

    /// The place of a reachable `block` in [`Cfg::order`].
    #[inline]
    pub fn rank(&self, block: Block) -> u32 {
        self.rank[block]
    }

    /// Whether some path from the entry leads to `block`.
    pub fn is_reachable(&self, block: Block) -> bool {
        self.rank[block] != UNREACHED
    }

    /// The edges into `block`, ordered by the rank of their sources.
    #[inline]
    pub fn incoming(&self, block: Block) -> &[Incoming] {
        &self.incoming[self.starts[block.index()] as usize..self.starts[block.index() + 1] as usize]
    }

    /// The source of each edge into `block`.
    pub fn predecessors(&self, block: Block) -> impl DoubleEndedIterator<Item = Block> {
        self.incoming(block).iter().map(|edge| edge.from)
    }

    /// Whether an edge from `from` to `to` goes against the order. Every cycle has such an edge.
    pub fn is_retreating(&self, from: Block, to: Block) -> bool {
        self.rank[to] <= self.rank[from]
    }

    /// The blocks that a retreating edge leads to, in order.
    pub(crate) fn headers(&self) -> &[Block] {
        &self.headers
    }

    /// Whether a retreating edge leads to `block`.
    pub fn is_header(&self, block: Block) -> bool {
        self.predecessors(block).next_back().is_some_and(|from| self.is_retreating(from, block))
    }
}

/// The targets of all edges. Blocks are large, so they are read once and in order, and the search
/// runs on this copy.
pub(super) struct Successors {
    /// Those of block `b` are `targets[starts[b]..starts[b + 1]]`.
    starts: Vec<u32>,
    targets: Vec<Block>,
    endings: Vec<Ending>,
    /// The counts of a profile, for the blocks that have some.
    taken: SecondaryMap<Block, Option<Arc<[u64]>>>,
}

/// How a block ends, as far as that tells how often an edge is taken.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    Ordinary,
    /// Every edge but the first is for a failure.
    Try,
    /// It traps or raises.
    Failure,
}

impl Ending {
    fn of(exit: Exit) -> Self {
        match exit {
            Exit::Try(_) => Self::Try,
            Exit::Unreachable | Exit::Throw => Self::Failure,
            _ => Self::Ordinary,
        }
    }
}

impl Successors {
    pub fn of(body: &Body) -> Self {
        let mut starts = Vec::with_capacity(body.blocks.len() + 1);
        let mut targets = Vec::with_capacity(2 * body.blocks.len());
        let mut endings = Vec::with_capacity(body.blocks.len());
        starts.push(0);
        let mut taken = SecondaryMap::new();
        for (id, block) in &body.blocks {
            if block.term.taken.is_some() {
                taken[id] = block.term.taken.clone();
            }
            targets.extend(block.term.successors());
            starts.push(targets.len() as u32);
            endings.push(Ending::of(block.term.exit));
        }
        Self { starts, targets, endings, taken }
    }

    /// Whether `body` has just these edges and endings.
    pub fn describe(&self, body: &Body) -> bool {
        self.blocks() == body.blocks.len()
            && body.blocks.iter().all(|(block, data)| {
                let (targets, edges) = (self.leaving(block), &data.term.edges[..]);
                self.ending(block) == Ending::of(data.term.exit)
                    && targets.len() == edges.len()
                    && (0..edges.len()).all(|at| edges[at].target == targets[at])
            })
    }

    /// Whether a profile has counted any of the edges.
    pub fn are_counted(&self) -> bool {
        !self.taken.is_empty()
    }

    pub fn taken(&self, block: Block) -> Option<&[u64]> {
        self.taken[block].as_deref()
    }

    pub fn blocks(&self) -> usize {
        self.endings.len()
    }

    #[inline]
    pub fn ending(&self, block: Block) -> Ending {
        self.endings[block.index()]
    }

    #[inline]
    pub fn leaving(&self, block: Block) -> &[Block] {
        &self.targets[self.starts[block.index()] as usize..self.starts[block.index() + 1] as usize]
    }

    /// Edges are followed last to first, so that the first successor comes first in the result.
    /// Each is counted in `entered`, at its target.
    fn reverse_postorder(&self, entered: &mut [u32]) -> Vec<Block> {
        let mut order = Vec::with_capacity(self.blocks());
        let mut path = Vec::with_capacity(self.blocks());
        let entry = Block::new(0);
        if self.blocks() > 0 {
            path.push((entry, self.leaving(entry).iter()));
        }
        while let Some((block, targets)) = path.last_mut() {
            let Some(&next) = targets.next_back() else {
                order.push(*block);
                path.pop();
                continue;
            };
            entered[next.index()] += 1;
            if entered[next.index()] == 1 && next != entry {
                path.push((next, self.leaving(next).iter()));
            }
        }
        order.reverse();
        order
    }
}
