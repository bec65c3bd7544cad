//! The dominator tree, by Cooper, Harvey and Kennedy's "A Simple, Fast Dominance Algorithm".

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
        // An edge back to a dominator changes nothing, so the forward edges settle a reducible graph.
        let forwards = Self::grow(cfg, |tree, to| {
            let from = cfg.predecessors(to).take_while(|&from| !cfg.is_retreating(from, to));
            from.reduce(|a, b| tree.common(a, b))
        });
        let is_settled = |&to: &Block| {
            let mut back = cfg.predecessors(to).rev().take_while(|&it| cfg.is_retreating(it, to));
            back.all(|from| forwards.dominates(to, from))
        };
        if cfg.order().iter().all(is_settled) {
            return forwards;
        }
        let parents = parents_by_rank(cfg);
        Self::grow(cfg, |_, block| {
            let rank = cfg.rank(block) as usize;
            (rank > 0).then(|| cfg.order()[parents[rank] as usize])
        })
    }

    /// Adds the blocks in order, each below the one that `parent` finds in the tree so far.
    fn grow(cfg: &Cfg, parent: impl Fn(&Ancestry, Block) -> Option<Block>) -> Self {
        let order = cfg.order();
        let mut tree = Ancestry::with_room(order.len());
        order.iter().for_each(|&block| tree.add(block, parent(&tree, block)));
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

/// The immediate dominators of any graph, by iterating until they are stable.
fn parents_by_rank(cfg: &Cfg) -> Vec<u32> {
    const UNSET: u32 = u32::MAX;
    let mut parents = vec![UNSET; cfg.order().len()];
    // The last meet that climbed through each block. Stopping there keeps wide joins linear.
    let mut climbed: Vec<usize> = vec![0; parents.len()];
    let mut meet: usize = 0;
    if let Some(entry) = parents.first_mut() {
        *entry = 0;
    }
    let mut changed = true;

    while std::mem::take(&mut changed) {
        for (rank, &block) in cfg.order().iter().enumerate().skip(1) {
            meet += 1;
            let mut common = UNSET;
            for mut other in cfg.predecessors(block).map(|from| cfg.rank(from)) {
                if parents[other as usize] == UNSET {
                    continue;
                }
                if common == UNSET {
                    common = other;
                }
                while other != common && climbed[other as usize] != meet {
                    let deeper = if other > common { &mut other } else { &mut common };
                    climbed[*deeper as usize] = meet;
                    *deeper = parents[*deeper as usize];
                }
            }
            changed |= std::mem::replace(&mut parents[rank], common) != common;
        }
    }
    parents
}
