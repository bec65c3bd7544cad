//! The optimistic assumptions of a walk, and which of them have proved wrong.
//!
//! At a loop header the walk has not seen the loop yet, and at a join not the code after it. So it
//! guesses, for example that a virtual object will still be virtual on the edge back. A walk that
//! relied on a wrong guess is thrown away, and the next one does not make that guess.
//!
//! All loops and joins of a body learn in the same walk, so nesting does not multiply the work.
//! Guesses are named in terms of the input, which is the same for every walk.

use std::hash::BuildHasher;

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::{FxBuildHasher, FxHashSet};
use smallvec::SmallVec;

use crate::budgets::Walk;
use crate::ir::{Block, Slot, Value};

/// How an object is reached at the start of a block: from a value of the input, through some parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Route {
    pub root: Value,
    /// A hash of the parts. A collision only makes a guess be refused too early.
    path: u64,
}

impl Route {
    pub fn of(root: Value) -> Self {
        Self { root, path: 0 }
    }

    pub fn part(self, index: usize) -> Self {
        Self { path: FxBuildHasher.hash_one((self.path, index + 1)) | 1, ..self }
    }

    pub fn is_root(self) -> bool {
        self.path == 0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Claim {
    /// After this join the object is only read, and only before anything can change it.
    OnlyRead(Route),
    /// Every edge back to this header brings a virtual object like the one that entered.
    StaysVirtual(Route),
    /// The same for an object that enters a loop, so that a mirror will do for it.
    OnlyReadInLoop(Route),
    /// Every edge back to this header knows the cells of the slot that were known on entry.
    StaysKnown(Slot),
    /// No edge back to this header is live unless one from before it is.
    EnteredForwards,
}

pub(super) type Guess = (Block, Claim);

/// The number of a mirror.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Mirror(u32);
entity_impl!(Mirror, "mirror");

struct Grounds {
    /// Taken once it is refuted.
    guess: Option<Guess>,
    /// The mirrors that it was merged from. If it must be real, so must they.
    sources: SmallVec<[Mirror; 2]>,
}

/// The mirrors of one walk, each with the guess that it rests on.
#[derive(Default)]
pub(super) struct Mirrors {
    grounds: PrimaryMap<Mirror, Grounds>,
    refuted: Vec<Guess>,
}

impl Mirrors {
    pub fn add(&mut self, guess: Guess, sources: impl IntoIterator<Item = Mirror>) -> Mirror {
        self.grounds.push(Grounds { guess: Some(guess), sources: sources.into_iter().collect() })
    }

    pub fn add_source(&mut self, mirror: Mirror, source: Mirror) {
        self.grounds[mirror].sources.push(source);
    }

    /// Records that `mirror` was needed for more than it can do.
    pub fn refute(&mut self, mirror: Mirror) {
        let mut pending = vec![mirror];
        while let Some(mirror) = pending.pop() {
            self.refuted.extend(self.grounds[mirror].guess.take());
            pending.extend(std::mem::take(&mut self.grounds[mirror].sources));
        }
    }
}

pub(super) struct Guesses<'a> {
    budget: &'a Walk,
    refused: FxHashSet<Guess>,
    strikes: SecondaryMap<Block, u8>,
    spoilt_walks: u8,
    keep_branches: bool,
    refuted: Vec<Guess>,
}

impl<'a> Guesses<'a> {
    pub fn new(budget: &'a Walk) -> Self {
        let (refused, strikes, spoilt_walks, keep_branches, refuted) = Default::default();
        Self { budget, refused, strikes, spoilt_walks, keep_branches, refuted }
    }

    /// Whether branches on constants must stay. Folding one has left a cycle that is entered only
    /// in its middle, where the order of the walk does not fit it.
    pub fn keep_branches(&self) -> bool {
        self.keep_branches
    }

    pub fn allows(&self, guess: Guess) -> bool {
        self.spoilt_walks < self.budget.spoilt_walks
            && self.strikes[guess.0] < self.budget.strikes
            && !self.refused.contains(&guess)
    }

    pub fn refute(&mut self, guess: Guess) {
        self.refuted.push(guess);
    }

    /// Ends a walk, and says whether all its guesses held.
    pub fn settle(&mut self, mirrors: &mut Mirrors) -> bool {
        self.refuted.append(&mut mirrors.refuted);

        if self.refuted.is_empty() {
            return true;
        }
        self.spoilt_walks += 1;
        let mut struck = FxHashSet::default();
        for guess in self.refuted.drain(..) {
            self.keep_branches |= guess.1 == Claim::EnteredForwards;
            self.strikes[guess.0] += u8::from(struck.insert(guess.0));
            self.refused.insert(guess);
        }
        false
    }
}
