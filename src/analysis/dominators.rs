//! The dominator tree, after Cooper, Harvey and Kennedy's "A Simple, Fast Dominance Algorithm".
//!
//! The first round sees only the forward edges, which settles a reducible graph: an edge back to a
//! dominator changes nothing. Each further round moves up the blocks that another edge gets round.

use cranelift_entity::SecondaryMap;

use super::ancestry::Ancestry;
use super::cfg::Cfg;
use crate::ir::{Block, side_table};

/// A subtree is `preorder[first..first + size]`.
#[derive(Clone, Copy, Debug, Default)]
struct Node {
    first: u32,
    size: u32,
}

/// Which blocks lie on every path to which others. Only reachable blocks are in the tree.
#[derive(Clone, Debug)]
pub struct Dominators {
    tree: Ancestry,
    nodes: SecondaryMap<Block, Node>,
    preorder: Vec<Block>,
}

impl Dominators {
    /// The tree of `cfg`.
    pub fn compute(cfg: &Cfg) -> Self {
        let mut found = Self::round(cfg, |_| None);
        while cfg.headers().iter().any(|&block| found.moved_up(cfg, block).is_some()) {
            found = Self::round(cfg, |block| found.moved_up(cfg, block).or(found.parent(block)));
        }
        found
    }

    /// The parent that `block` needs, if an edge back to it gets round the present one.
    fn moved_up(&self, cfg: &Cfg, block: Block) -> Option<Block> {
        let back = cfg.predecessors(block).rev().take_while(|&it| cfg.is_retreating(it, block));
        let parent = self.parent(block)?;
        back.filter(|&from| !self.dominates(parent, from))
            .map(|from| self.common(parent, from))
            .min_by_key(|&above| self.depth(above))
    }

    /// Adds the blocks in order, each below what its forward edges and its `limit` have in common.
    fn round(cfg: &Cfg, limit: impl Fn(Block) -> Option<Block>) -> Self {
        let order = cfg.order();
        let mut tree = Ancestry::with_room(order.len());
        for &block in order {
            let mut parent = limit(block);
            for edge in
                cfg.incoming(block).iter().take_while(|it| !cfg.is_retreating(it.from, block))
            {
                parent = Some(parent.map_or(edge.from, |parent| tree.common(parent, edge.from)));
            }
            tree.add(block, parent);
        }
        let mut nodes: SecondaryMap<Block, Node> = side_table(order.len());
        // Last to first, each block goes before its later siblings, counted from its parent's end.
        for &block in order.iter().rev() {
            nodes[block].size += 1;
            if let Some(parent) = tree.parent(block) {
                nodes[parent].size += nodes[block].size;
                nodes[block].first = nodes[parent].size;
            }
        }
        let mut preorder = order.to_vec();
        for &block in order {
            if let Some(Node { first, size }) = tree.parent(block).map(|parent| nodes[parent]) {
                nodes[block].first = first + size - nodes[block].first;
            }
            preorder[nodes[block].first as usize] = block;
        }
        Self { tree, nodes, preorder }
    }

    /// The immediate dominator of `block`. The entry has none.
    pub fn parent(&self, block: Block) -> Option<Block> {
        self.tree.parent(block)
    }

    /// How many blocks strictly dominate `block`.
    pub fn depth(&self, block: Block) -> u32 {
        self.tree.depth(block)
    }

    /// Whether every path to the reachable block `b` passes through `a`. A block dominates itself.
    #[inline]
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        self.nodes[b].first.wrapping_sub(self.nodes[a].first) < self.nodes[a].size
    }

    /// The nearest block that dominates both `a` and `b`.
    pub fn common(&self, a: Block, b: Block) -> Block {
        self.tree.common(a, b)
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
        let Node { first, size } = self.nodes[block];
        &self.preorder[first as usize..(first + size) as usize]
    }

    /// The blocks that `block` dominates immediately.
    pub fn children(&self, block: Block) -> impl Iterator<Item = Block> {
        let mut rest = self.subtree(block).get(1..).unwrap_or_default();
        std::iter::from_fn(move || {
            let child = *rest.first()?;
            rest = &rest[self.nodes[child].size as usize..];
            Some(child)
        })
    }
}
