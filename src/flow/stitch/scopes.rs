//! The dominator tree of the output, grown as blocks are made.
//!
//! The input's tree would not do, since a folded branch makes more values available. Each block
//! has one skip pointer, as in Myers's "An Applicative Random-Access Stack", so that queries take
//! logarithmic time however deep the tree is.

use cranelift_entity::{EntityRef, PrimaryMap};

use crate::ir::Block;

#[derive(Clone, Copy)]
struct Node {
    parent: Block,
    skip: Block,
    depth: u32,
}

#[derive(Default)]
pub(super) struct Scopes {
    nodes: PrimaryMap<Block, Node>,
}

impl Scopes {
    /// Adds the next block, below `parent` or as the root.
    pub fn push(&mut self, parent: Option<Block>) {
        let root: Block = Block::new(0);
        self.nodes.push(parent.map_or(Node { parent: root, skip: root, depth: 0 }, |parent| {
            let above: Node = self.nodes[parent];
            let far: Node = self.nodes[above.skip];
            let doubles: bool = above.depth - far.depth == far.depth - self.nodes[far.skip].depth;
            Node { parent, skip: if doubles { far.skip } else { parent }, depth: above.depth + 1 }
        }));
    }

    #[inline]
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        a == b || a.index() == 0 || (a < b && self.raised(b, self.nodes[a].depth) == a)
    }

    /// The nearest block that dominates both.
    pub fn common(&self, a: Block, b: Block) -> Block {
        let (mut a, mut b): (Block, Block) =
            (self.raised(a, self.nodes[b].depth), self.raised(b, self.nodes[a].depth));
        while a != b {
            let (x, y): (Node, Node) = (self.nodes[a], self.nodes[b]);
            (a, b) = if x.skip == y.skip { (x.parent, y.parent) } else { (x.skip, y.skip) };
        }
        a
    }

    /// The ancestor of `block` that is no deeper than `depth`.
    fn raised(&self, mut block: Block, depth: u32) -> Block {
        while self.nodes[block].depth > depth {
            let Node { parent, skip, .. } = self.nodes[block];
            block = if self.nodes[skip].depth >= depth { skip } else { parent };
        }
        block
    }
}
