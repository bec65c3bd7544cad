//! The control-flow graph of the reachable blocks: their order and their incoming edges.

use cranelift_entity::{EntityRef, SecondaryMap};

use crate::ir::{Block, Body, Exit};

/// An edge, named by the block it leaves and its place among that block's edges.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Incoming {
    /// The block that it leaves.
    pub from: Block,
    /// Its index in that block's terminator.
    pub index: u32,
}

/// Order and predecessors. Unreachable blocks contribute nothing.
#[derive(Clone, Debug)]
pub struct Cfg {
    order: Vec<Block>,
    rank: SecondaryMap<Block, u32>,
    /// The edges into block `b` are `incoming[starts[b]..starts[b + 1]]`.
    starts: Vec<u32>,
    incoming: Vec<Incoming>,
}

const UNREACHED: u32 = u32::MAX;

impl Cfg {
    /// The graph of `body`.
    pub fn compute(body: &Body) -> Self {
        Self::of(&Successors::of(body))
    }

    pub(super) fn of(successors: &Successors) -> Self {
        let order = successors.reverse_postorder();
        let mut rank = SecondaryMap::with_default(UNREACHED);
        rank.resize(successors.blocks());
        let mut starts = vec![0; successors.blocks() + 2];
        for (at, &block) in order.iter().enumerate() {
            rank[block] = at as u32;
            successors.leaving(block).iter().for_each(|to| starts[to.index() + 2] += 1);
        }
        for at in 2..starts.len() {
            starts[at] += starts[at - 1];
        }
        let blank = Incoming { from: Block::new(0), index: 0 };
        let mut incoming = vec![blank; starts[starts.len() - 1] as usize];
        for &from in &order {
            for (index, to) in successors.leaving(from).iter().enumerate() {
                let next = &mut starts[to.index() + 1];
                incoming[*next as usize] = Incoming { from, index: index as u32 };
                *next += 1;
            }
        }
        Self { order, rank, starts, incoming }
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
        for block in body.blocks.values() {
            block.term.successors().for_each(|to| targets.push(to));
            starts.push(targets.len() as u32);
            endings.push(Ending::of(block.term.exit));
        }
        Self { starts, targets, endings }
    }

    /// Whether `body` has just these edges and endings.
    pub fn describe(&self, body: &Body) -> bool {
        self.blocks() == body.blocks.len()
            && body.blocks.iter().all(|(block, data)| {
                self.ending(block) == Ending::of(data.term.exit)
                    && data.term.successors().eq(self.leaving(block).iter().copied())
            })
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
    fn reverse_postorder(&self) -> Vec<Block> {
        let count = self.blocks();
        let mut order = Vec::with_capacity(count);
        let mut seen = vec![false; count];
        let mut path = Vec::with_capacity(count);
        if count > 0 {
            seen[0] = true;
            path.push((Block::new(0), self.starts[1]));
        }
        while let Some((block, end)) = path.last_mut() {
            if *end == self.starts[block.index()] {
                order.push(*block);
                path.pop();
                continue;
            }
            *end -= 1;
            let next = self.targets[*end as usize];
            if !std::mem::replace(&mut seen[next.index()], true) {
                path.push((next, self.starts[next.index() + 1]));
            }
        }
        order.reverse();
        order
    }
}
