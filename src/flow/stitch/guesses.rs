//! The optimistic assumptions of a walk, and which of them have proved wrong.
//!
//! A walk that relied on a wrong guess is thrown away, and the next one does not make that guess.
//! All loops and joins of a body learn in the same walk, so nesting does not multiply the work.
//! Guesses are named in terms of the input, which is the same for every walk.

use std::hash::BuildHasher;

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::{FxBuildHasher, FxHashSet};
use smallvec::SmallVec;

use crate::ir::{Block, Slot, Value};

/// After this many spoilt walks, a block makes no more guesses.
const MOST_STRIKES: u8 = 4;
/// After this many spoilt walks, no block does, and the next walk cannot fail.
const MOST_WALKS: u8 = 9;

/// How an object is reached at the start of a block: from a value, through some parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Place {
    pub root: Value,
    /// A hash of the parts. A collision only makes a guess be refused too early.
    path: u64,
}

impl Place {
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
    OnlyRead(Place),
    /// Every edge back to this header brings a virtual object like the one that entered.
    StaysVirtual(Place),
    /// As `OnlyRead`, for an object that enters a loop.
    OnlyReadInLoop(Place),
    /// Every edge back to this header knows the cells of the slot that were known on entry.
    StaysKnown(Slot),
    /// No edge back to this header is live unless one from before it is.
    EnteredForwards,
}

pub(super) type Guess = (Block, Claim);

/// The reasons to trust one mirror.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Mirror(u32);
entity_impl!(Mirror, "mirror");

struct Grounds {
    /// Taken once it is refuted.
    guess: Option<Guess>,
    /// The mirrors that it was merged from. If it must be real, so must they.
    sources: SmallVec<[Mirror; 2]>,
}

#[derive(Default)]
pub(super) struct Guesses {
    refused: FxHashSet<Guess>,
    strikes: SecondaryMap<Block, u8>,
    spoilt_walks: u8,
    /// A header turned out to be entered from behind only, so no branch may fold.
    pub keep_branches: bool,
    refuted: Vec<Guess>,
    mirrors: PrimaryMap<Mirror, Grounds>,
}

impl Guesses {
    pub fn allows(&self, guess: Guess) -> bool {
        self.spoilt_walks < MOST_WALKS
            && self.strikes[guess.0] < MOST_STRIKES
            && !self.refused.contains(&guess)
    }

    pub fn refute(&mut self, guess: Guess) {
        self.refuted.push(guess);
    }

    pub fn add_mirror(
        &mut self,
        guess: Guess,
        sources: impl IntoIterator<Item = Mirror>,
    ) -> Mirror {
        self.mirrors.push(Grounds { guess: Some(guess), sources: sources.into_iter().collect() })
    }

    pub fn add_source(&mut self, mirror: Mirror, source: Mirror) {
        self.mirrors[mirror].sources.push(source);
    }

    /// Records that `mirror` was needed for more than it can do.
    pub fn refute_mirror(&mut self, mirror: Mirror) {
        let mut pending = vec![mirror];
        while let Some(mirror) = pending.pop() {
            self.refuted.extend(self.mirrors[mirror].guess.take());
            pending.extend(std::mem::take(&mut self.mirrors[mirror].sources));
        }
    }

    /// Ends a walk, and says whether all its guesses held.
    pub fn settle(&mut self) -> bool {
        self.mirrors.clear();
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
