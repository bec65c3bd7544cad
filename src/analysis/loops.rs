//! The forest of natural loops. A cycle with several entries is no loop here.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};

use super::cfg::Cfg;
use super::dominators::Dominators;
use crate::ir::{Block, side_table};

/// A natural loop. Inner loops have smaller ids than those around them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Loop(u32);
entity_impl!(Loop, "loop");

#[derive(Clone, Debug)]
struct LoopData {
    header: Block,
    parent: Option<Loop>,
    depth: u32,
    /// Its blocks, those of inner loops included, are `members[first..first + size]`.
    first: u32,
    size: u32,
}

/// The loops of a body, and how they nest.
#[derive(Clone, Debug)]
pub struct Loops {
    loops: PrimaryMap<Loop, LoopData>,
    innermost: SecondaryMap<Block, PackedOption<Loop>>,
    members: Vec<Block>,
}

impl Loops {
    /// The loops of `cfg`.
    pub fn compute(cfg: &Cfg, dominators: &Dominators) -> Self {
        let innermost = side_table(cfg.order().len());
        let mut forest = Self { loops: PrimaryMap::new(), innermost, members: Vec::new() };
        // A union-find from each loop to the outermost one found around it so far.
        let mut outermost = PrimaryMap::new();
        let mut pending = Vec::new();
        for &header in cfg.headers().iter().rev() {
            pending.extend(cfg.predecessors(header).filter(|&b| dominators.dominates(header, b)));
            if pending.is_empty() {
                continue;
            }
            let data = LoopData { header, parent: None, depth: 1, first: 0, size: 1 };
            let current = forest.loops.push(data);
            outermost.push(current);
            forest.innermost[header] = current.into();
            while let Some(block) = pending.pop() {
                let Some(mut inner) = forest.innermost(block) else {
                    forest.innermost[block] = current.into();
                    forest.loops[current].size += 1;
                    pending.extend(cfg.predecessors(block));
                    continue;
                };
                while outermost[inner] != inner {
                    outermost[inner] = outermost[outermost[inner]];
                    inner = outermost[inner];
                }
                if inner != current {
                    outermost[inner] = current;
                    forest.loops[inner].parent = Some(current);
                    forest.loops[current].size += forest.loops[inner].size;
                    pending.extend(cfg.predecessors(forest.header(inner)));
                }
            }
        }
        forest.list_members(cfg);
        forest
    }

    fn list_members(&mut self, cfg: &Cfg) {
        let mut next_free: SecondaryMap<Loop, u32> = side_table(self.loops.len());
        for &block in cfg.order() {
            let Some(inside) = self.innermost(block) else { continue };
            let LoopData { header, parent, size, .. } = self.loops[inside];
            if block == header {
                let first = parent.map_or(self.members.len() as u32, |outer| next_free[outer]);
                match parent {
                    Some(outer) => next_free[outer] += size,
                    None => self.members.resize((first + size) as usize, block),
                }
                self.loops[inside].depth = parent.map_or(1, |outer| self.loops[outer].depth + 1);
                self.loops[inside].first = first;
                next_free[inside] = first;
            }
            self.members[next_free[inside] as usize] = block;
            next_free[inside] += 1;
        }
    }

    /// Every loop, inner ones before those around them.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Loop> + use<> {
        self.loops.keys()
    }

    /// The smallest loop that holds `block`.
    #[inline]
    pub fn innermost(&self, block: Block) -> Option<Loop> {
        self.innermost[block].expand()
    }

    /// The loop whose header is `block`.
    pub fn headed_by(&self, block: Block) -> Option<Loop> {
        self.innermost(block).filter(|&inside| self.header(inside) == block)
    }

    /// The one block through which `of` is entered.
    pub fn header(&self, of: Loop) -> Block {
        self.loops[of].header
    }

    /// The smallest loop around `of`.
    pub fn parent(&self, of: Loop) -> Option<Loop> {
        self.loops[of].parent
    }

    /// How many loops hold `block`.
    pub fn depth(&self, block: Block) -> u32 {
        self.innermost(block).map_or(0, |inside| self.loops[inside].depth)
    }

    /// The blocks of `of` and of its inner loops. Only retreating edges go against their order.
    pub fn blocks(&self, of: Loop) -> &[Block] {
        let LoopData { first, size, .. } = self.loops[of];
        &self.members[first as usize..(first + size) as usize]
    }

    /// Whether `block` is in `of`, or in a loop inside it.
    pub fn contains(&self, of: Loop, block: Block) -> bool {
        let LoopData { first, size, .. } = self.loops[of];
        self.innermost(block)
            .is_some_and(|inner| self.loops[inner].first.wrapping_sub(first) < size)
    }
}
