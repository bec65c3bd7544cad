//! The dominator tree, by Cooper, Harvey and Kennedy's "A Simple, Fast Dominance Algorithm".

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;

use super::cfg::Cfg;
use crate::ir::{Block, side_table};

#[derive(Clone, Copy, Debug, Default)]
struct Node {
    parent: PackedOption<Block>,
    /// A farther ancestor, spaced as in a skew binary list, so that a climb takes few steps.
    skip: PackedOption<Block>,
    depth: u32,
    /// The subtree is `preorder[first..first + size]`.
    first: u32,
    size: u32,
}

/// Which blocks lie on every path to which others. Only reachable blocks are in the tree.
#[derive(Clone, Debug)]
pub struct Dominators {
    nodes: SecondaryMap<Block, Node>,
    preorder: Vec<Block>,
}

impl Dominators {
    /// The tree of `cfg`.
    pub fn compute(cfg: &Cfg) -> Self {
        // The first round sees only forward edges. An edge back to a dominator changes nothing, so
        // that settles a reducible graph, without the long climbs of a deep loop nest.
        let tree: Self = Self::from_parents(cfg, &parents_by_rank(cfg, false));
        let is_settled = |&to: &Block| {
            cfg.predecessors(to)
                .all(|from| !cfg.is_retreating(from, to) || tree.dominates(to, from))
        };
        if cfg.order().iter().all(is_settled) {
            return tree;
        }
        Self::from_parents(cfg, &parents_by_rank(cfg, true))
    }

    fn from_parents(cfg: &Cfg, parents: &[u32]) -> Self {
        let order: &[Block] = cfg.order();
        let mut sizes: Vec<u32> = vec![1; order.len()];
        for rank in (1..order.len()).rev() {
            sizes[parents[rank] as usize] += sizes[rank];
        }
        let mut nodes: SecondaryMap<Block, Node> = side_table(order.len());
        let mut preorder: Vec<Block> = order.to_vec();
        let mut next_free: Vec<u32> = vec![0; order.len()];
        for (rank, &block) in order.iter().enumerate() {
            let mut node: Node = Node { size: sizes[rank], ..Node::default() };
            if rank > 0 {
                let parent: usize = parents[rank] as usize;
                node.parent = order[parent].into();
                node.depth = nodes[order[parent]].depth + 1;
                let skip = |from: Block| nodes[from].skip.expand().unwrap_or(from);
                let (near, far): (Block, Block) = (skip(order[parent]), skip(skip(order[parent])));
                let even: bool = node.depth - 1 + nodes[far].depth == 2 * nodes[near].depth;
                node.skip = if even { far.into() } else { node.parent };
                node.first = next_free[parent];
                next_free[parent] += node.size;
            }
            next_free[rank] = node.first + 1;
            preorder[node.first as usize] = block;
            nodes[block] = node;
        }
        Self { nodes, preorder }
    }

    /// The immediate dominator of `block`. The entry has none.
    pub fn parent(&self, block: Block) -> Option<Block> {
        self.nodes[block].parent.expand()
    }

    /// How many blocks strictly dominate `block`.
    pub fn depth(&self, block: Block) -> u32 {
        self.nodes[block].depth
    }

    /// Whether every path to the reachable block `b` passes through `a`. A block dominates itself.
    #[inline]
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        self.nodes[b].first.wrapping_sub(self.nodes[a].first) < self.nodes[a].size
    }

    /// The nearest block that dominates both `a` and `b`.
    pub fn common(&self, mut a: Block, b: Block) -> Block {
        while let Some(parent) = self.parent(a).filter(|_| !self.dominates(a, b)) {
            a = self.nodes[a]
                .skip
                .expand()
                .filter(|&far| !self.dominates(far, b))
                .unwrap_or(parent);
        }
        a
    }

    /// The blocks, each before those it dominates. Only retreating edges go against this order.
    pub fn preorder(&self) -> &[Block] {
        &self.preorder
    }

    /// The place of `block` in [`Dominators::preorder`].
    #[inline]
    pub fn position(&self, block: Block) -> u32 {
        self.nodes[block].first
    }

    /// `block` and all that it dominates, in preorder.
    pub fn subtree(&self, block: Block) -> &[Block] {
        let Node { first, size, .. } = self.nodes[block];
        &self.preorder[first as usize..(first + size) as usize]
    }

    /// The blocks that `block` dominates immediately.
    pub fn children(&self, block: Block) -> impl Iterator<Item = Block> {
        let mut rest: &[Block] = self.subtree(block).get(1..).unwrap_or_default();
        std::iter::from_fn(move || {
            let child: Block = *rest.first()?;
            rest = &rest[self.nodes[child].size as usize..];
            Some(child)
        })
    }
}

fn parents_by_rank(cfg: &Cfg, until_stable: bool) -> Vec<u32> {
    const UNSET: u32 = u32::MAX;
    let mut parents: Vec<u32> = vec![UNSET; cfg.order().len()];
    // The last meet that climbed through each block. Stopping there keeps wide joins linear.
    let mut climbed: Vec<usize> = vec![0; parents.len()];
    let mut meet: usize = 0;
    if let Some(entry) = parents.first_mut() {
        *entry = 0;
    }
    let mut changed: bool = true;

    while std::mem::take(&mut changed) {
        for (rank, &block) in cfg.order().iter().enumerate().skip(1) {
            meet += 1;
            let mut common: u32 = UNSET;
            for mut other in cfg.predecessors(block).map(|from| cfg.rank(from)) {
                if parents[other as usize] == UNSET {
                    continue;
                }
                if common == UNSET {
                    common = other;
                }
                while other != common && climbed[other as usize] != meet {
                    let deeper: &mut u32 = if other > common { &mut other } else { &mut common };
                    climbed[*deeper as usize] = meet;
                    *deeper = parents[*deeper as usize];
                }
            }
            changed |= std::mem::replace(&mut parents[rank], common) != common;
        }
        changed &= until_stable;
    }
    parents
}
