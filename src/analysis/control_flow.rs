//! The analyses of one control-flow graph, each computed when first asked for and then kept.
//!
//! Passes edit a body through its public fields, so nothing can report that an edge changed.
//! [`FlowCache`] compares the edges instead. That is one scan, and it can never be stale.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use super::cfg::{Cfg, Incoming, Successors};
use super::dominators::Dominators;
use super::frequency::Frequencies;
use super::loops::{Loop, Loops};
use crate::ir::{Block, Body};

/// Larger loops are hardly looked into, which keeps deep nests from taking quadratic time.
const LARGEST_SPINE: usize = 1024;

/// Order, dominators, loops and frequencies. They depend only on a body's edges, on how its blocks
/// end, and on the counts of a profile.
pub(crate) struct ControlFlow {
    successors: Successors,
    cfg: Cfg,
    dominators: OnceCell<Dominators>,
    loops: OnceCell<Loops>,
    frequencies: OnceCell<Frequencies>,
}

impl ControlFlow {
    pub fn of(body: &Body) -> Self {
        let successors = Successors::of(body);
        let (dominators, loops, frequencies) = Default::default();
        Self { cfg: Cfg::of(&successors), successors, dominators, loops, frequencies }
    }

    #[inline]
    pub fn cfg(&self) -> &Cfg {
        &self.cfg
    }

    #[inline]
    pub fn dominators(&self) -> &Dominators {
        self.dominators.get_or_init(|| Dominators::compute(&self.cfg))
    }

    #[inline]
    pub fn loops(&self) -> &Loops {
        self.loops.get_or_init(|| Loops::compute(&self.cfg, self.dominators()))
    }

    #[inline]
    pub fn frequencies(&self) -> &Frequencies {
        self.frequencies.get_or_init(|| {
            Frequencies::compute(&self.successors, &self.cfg, self.dominators(), self.loops())
        })
    }

    pub fn has_cycle(&self) -> bool {
        !self.cfg.headers().is_empty()
    }

    /// Whether every cycle through the header `block` is entered there.
    pub fn is_only_entry(&self, block: Block) -> bool {
        let mut back = self.cfg.predecessors(block).filter(|&it| self.cfg.is_retreating(it, block));
        back.all(|from| self.dominators().dominates(block, from))
    }

    /// The edges that enter `of`.
    pub fn entries(&self, of: Loop) -> impl Iterator<Item = Incoming> {
        let incoming = self.cfg.incoming(self.loops().header(of));
        incoming.iter().copied().filter(move |edge| !self.loops().contains(of, edge.from))
    }

    /// The edges that start the next iteration of `of`.
    pub fn back_edges(&self, of: Loop) -> impl Iterator<Item = Incoming> {
        let incoming = self.cfg.incoming(self.loops().header(of));
        incoming.iter().copied().filter(move |edge| self.loops().contains(of, edge.from))
    }

    /// Blocks that every full iteration of `of` runs, from the header on.
    pub fn spine(&self, of: Loop) -> Vec<Block> {
        let header = self.loops().header(of);
        if self.loops().blocks(of).len() > LARGEST_SPINE {
            return vec![header];
        }
        let latches = self.back_edges(of).map(|edge| edge.from);
        let last = latches.reduce(|a, b| self.dominators().common(a, b));
        let above = |&at: &Block| if at == header { None } else { self.dominators().parent(at) };
        let mut spine: Vec<Block> = std::iter::successors(last, above).collect();
        spine.reverse();
        spine
    }
}

/// Hands the same [`ControlFlow`] from pass to pass, until an edge changes.
#[derive(Default)]
pub(crate) struct FlowCache(Cell<Option<Rc<ControlFlow>>>);

impl FlowCache {
    /// The control flow of `body` as it is now.
    pub fn of(&self, body: &Body) -> Rc<ControlFlow> {
        let kept = self.0.take().filter(|flow| flow.successors.describe(body));
        let flow = kept.unwrap_or_else(|| Rc::new(ControlFlow::of(body)));
        self.0.set(Some(flow.clone()));
        flow
    }
}
