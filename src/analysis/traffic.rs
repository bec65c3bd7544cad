//! How often the objects of each web are made, and how often they get away, by a profile's counts.
//!
//! It only ever takes back traits that are guides. So a false count can waste an attempt to remove
//! an object, and no more.

use cranelift_entity::SecondaryMap;

use super::control_flow::ControlFlow;
use super::traits::Traits;
use crate::ir::{Block, Body, Module};

/// What happens to a smaller share of the objects does not stand in the way of the rest.
const RARE: f64 = 0.3;

#[derive(Clone, Debug)]
pub(super) struct Traffic {
    /// All figures are for one call of the function.
    blocks: SecondaryMap<Block, f64>,
    webs: Vec<Tally>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Tally {
    made: f64,
    lost: f64,
    /// They select the target of an indirect call, or are passed to one.
    selecting: f64,
    dispatched: f64,
}

impl Traffic {
    /// Empty tallies for so many `webs`, if `body` has any counts.
    pub fn new(body: &Body, module: &Module, webs: usize) -> Option<Self> {
        if module.heat.is_none() || body.blocks.values().all(|block| block.term.taken.is_none()) {
            return None;
        }
        let flow = ControlFlow::of(body);
        let runs = |&block: &Block| (block, flow.frequencies().block(block));
        let blocks = flow.cfg().order().iter().map(runs).collect();
        Some(Self { blocks, webs: vec![Tally::default(); webs] })
    }

    pub fn runs(&self, block: Block) -> f64 {
        self.blocks[block]
    }

    /// Notes that an operation of `block` gives `web` these `traits`.
    pub fn note(&mut self, web: usize, traits: Traits, block: Block) {
        let runs = |of: Traits| if traits.intersects(of) { self.blocks[block] } else { 0.0 };
        let tally = &mut self.webs[web];
        tally.made += runs(Traits::ALLOCATED | Traits::PARAMETER);
        tally.lost += runs(Traits::ESCAPES_OFTEN);
        tally.selecting += runs(Traits::SELECTS);
    }

    pub fn note_dispatch(&mut self, web: usize, block: Block) {
        self.webs[web].dispatched += self.blocks[block];
    }

    /// Adds the tally of `web` to that of `root`.
    pub fn merge(&mut self, web: usize, root: usize) {
        let Tally { made, lost, selecting, dispatched } = std::mem::take(&mut self.webs[web]);
        let total = &mut self.webs[root];
        total.made += made;
        total.lost += lost;
        total.selecting += selecting;
        total.dispatched += dispatched;
    }

    pub fn made(&self, web: usize) -> f64 {
        self.webs[web].made
    }

    /// Whether few objects of `web` escape, apart from so many that are `excused`.
    pub fn is_rarely_lost(&self, web: usize, excused: f64) -> bool {
        self.webs[web].lost - excused < self.webs[web].made * RARE
    }

    /// The `traits` of `web`, less the guides that rest on rare paths, and with what its indirect
    /// calls need. As on the way to an error, a rare one can afford to allocate its arguments.
    pub fn revise(&self, web: usize, mut traits: Traits) -> Traits {
        let Tally { made, selecting, dispatched, .. } = self.webs[web];
        if self.is_rarely_lost(web, 0.0) {
            traits = traits.without(Traits::ESCAPES_OFTEN);
        }
        if selecting < made * RARE {
            traits = traits.without(Traits::SELECTS);
        }
        if dispatched > 0.0 {
            traits |= if dispatched < made * RARE { Traits::ESCAPES } else { Traits::PINNED };
        }
        traits
    }
}
