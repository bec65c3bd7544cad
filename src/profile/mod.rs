//! What a program did when it ran. `docs/profiles.md` tells how to get a profile, and what the
//! optimizer makes of it.
//!
//! ```
//! use eggress::{Optimizer, formats::eir, interp::Interpreter, ir::Const, profile::Profile};
//!
//! let mut module = eir::parse(
//!     "func @main(x: bool) {
//!      entry:
//!        branch x, yes, no
//!      yes:
//!        return
//!      no:
//!        return
//!      }",
//! )?;
//! let main = module.func_named("main").unwrap();
//! let run = Interpreter::new(&module).profile().run(main, &[Const::Bool(false)]);
//! let profile = Profile::read(&run.profile.unwrap().to_bytes())?;
//! assert_eq!(profile.edges.values().next(), Some(&vec![0, 1]));
//! Optimizer::new().profile(profile).optimize(&mut module)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod file;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use xxhash_rust::xxh3::{Xxh3, xxh3_64};

#[cfg(feature = "wasm")]
pub(crate) use self::file::{Kind, Layout};
use crate::diagnostic::Pos;

/// How often each part of one program ran, by its position. What is missing never ran.
///
/// It is only advice: no count, true or false, can make the optimized program wrong.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Profile {
    /// The program that it belongs to.
    pub program: Fingerprint,
    /// How often each function was entered.
    pub entries: BTreeMap<Pos, u64>,
    /// How often each edge of a branch or a switch was taken. An operation with a handler has two
    /// counts: how often it gave its results, and how often it did not.
    pub edges: BTreeMap<Pos, Vec<u64>>,
    /// How many objects each operation made.
    pub allocations: BTreeMap<Pos, u64>,
    /// How often each call ran, direct or not.
    pub calls: BTreeMap<Pos, u64>,
    /// The commonest targets of each indirect call. A counting module may count them too low.
    pub targets: BTreeMap<Pos, BTreeMap<Callee, u64>>,
}

/// What an indirect call reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Callee {
    /// The function with this index.
    Function(u32),
    /// Whatever was at this index of the call's table.
    TableEntry(u64),
}

/// A hash of a program's source. See [`Module::fingerprint`](crate::ir::Module::fingerprint).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fingerprint(u64);

/// Why a profile cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ProfileError {
    /// The bytes do not start as a profile does.
    #[error(
        "it is no profile; one is the memory `eggress.profile` of a counting module, or what `run --profile` writes"
    )]
    NotAProfile,
    /// It has this version of the format, which only a later release can know.
    #[error("it has version {0} of the format, and this eggress reads version 1")]
    Version(u32),
    /// It was cut short or added to.
    #[error("it is damaged: it should have {expected} bytes, and has {found}")]
    #[non_exhaustive]
    Length {
        /// The length in its header.
        expected: u64,
        /// The length that it has.
        found: u64,
    },
    /// Something other than its counts was changed.
    #[error("it is damaged: {0}")]
    Damaged(&'static str),
    /// It was counted on a different program.
    #[error(
        "it belongs to another program; after any change to a program its profile must be made anew"
    )]
    OtherProgram,
}

impl Fingerprint {
    #[cfg_attr(not(feature = "wasm"), expect(dead_code))]
    pub(crate) fn of_bytes(bytes: &[u8]) -> Self {
        Self(xxh3_64(bytes))
    }

    /// How an editor ends the lines or the file makes no difference.
    pub(crate) fn of_text(text: &str) -> Self {
        let text = text.trim_start_matches('\u{feff}').trim_end();
        let mut hash = Xxh3::new();
        for line in text.split("\r\n").flat_map(|part| part.split(['\r', '\n'])) {
            hash.update(line.as_bytes());
            hash.update(b"\n");
        }
        Self(hash.digest())
    }
}

impl Profile {
    /// A profile of `program` in which nothing ran.
    pub fn new(program: Fingerprint) -> Self {
        let (entries, edges, allocations, calls, targets) = Default::default();
        Self { program, entries, edges, allocations, calls, targets }
    }

    /// Adds the runs of `other`, which must be of the same program.
    pub fn add(&mut self, other: &Self) -> Result<(), ProfileError> {
        if other.program != self.program {
            return Err(ProfileError::OtherProgram);
        }
        add_all(&mut self.entries, &other.entries);
        add_all(&mut self.allocations, &other.allocations);
        add_all(&mut self.calls, &other.calls);
        for (&pos, counts) in &other.edges {
            self.add_edges(pos, counts);
        }
        for (&pos, counts) in &other.targets {
            add_all(self.targets.entry(pos).or_default(), counts);
        }
        Ok(())
    }

    /// How many objects were made in all.
    pub fn total_allocations(&self) -> u64 {
        sum(self.allocations.values())
    }

    /// The targets of the indirect call at `pos`, commonest first.
    pub fn commonest_targets(&self, pos: Pos) -> Vec<(Callee, u64)> {
        let all = self.targets.get(&pos).into_iter().flatten();
        let mut targets: Vec<(Callee, u64)> = all.map(|(&callee, &runs)| (callee, runs)).collect();
        targets.sort_by_key(|&(_, runs)| Reverse(runs));
        targets
    }

    fn add_edges(&mut self, pos: Pos, counts: &[u64]) {
        let totals = self.edges.entry(pos).or_default();
        totals.resize(totals.len().max(counts.len()), 0);
        for (total, &count) in totals.iter_mut().zip(counts) {
            *total = total.saturating_add(count);
        }
    }
}

/// Counts come from a file, so no sum of them may overflow.
pub(crate) fn sum<'a>(counts: impl IntoIterator<Item = &'a u64>) -> u64 {
    counts.into_iter().fold(0, |total, &count| total.saturating_add(count))
}

fn add_to<K: Ord>(totals: &mut BTreeMap<K, u64>, key: K, count: u64) {
    let total = totals.entry(key).or_default();
    *total = total.saturating_add(count);
}

fn add_all<K: Ord + Copy>(totals: &mut BTreeMap<K, u64>, counts: &BTreeMap<K, u64>) {
    counts.iter().for_each(|(&key, &count)| add_to(totals, key, count));
}
