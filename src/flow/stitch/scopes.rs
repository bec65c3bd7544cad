//! The dominator tree of the output, grown as blocks are made.
//!
//! The input's tree would not do, since a folded branch makes more values available.

use cranelift_entity::EntityRef;

use crate::analysis::Ancestry;
use crate::ir::Block;

#[derive(Default)]
pub(super) struct Scopes(Ancestry);

impl Scopes {
    /// Adds the newest block, below `parent` or as the root.
    pub fn add(&mut self, block: Block, parent: Option<Block>) {
        self.0.add(block, parent);
    }

    #[inline]
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        a == b || a.index() == 0 || (a < b && self.0.raised(b, self.0.depth(a)) == a)
    }

    /// The nearest block that dominates both.
    pub fn common(&self, a: Block, b: Block) -> Block {
        self.0.common(a, b)
    }
}
