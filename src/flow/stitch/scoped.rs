//! Facts that hold in part of the body only: after a branch, a cast or an access.
//!
//! A fact holds in the block that learned it, from then on, and in the blocks that this one
//! dominates. It is never taken back. Asking for a value's facts skips those from other blocks, so
//! the walk can go back to the end of an earlier edge and find what held there.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};

use super::output::Output;
use crate::ir::{Block, Value, side_table};

/// How many of a value's newest facts are looked at, so that a question takes constant time.
const MOST_CONSULTED: usize = 12;

#[derive(Clone, Copy, PartialEq, Eq)]
struct Link(u32);
entity_impl!(Link, "fact");

struct Learned<T> {
    fact: T,
    block: Block,
    older: PackedOption<Link>,
}

/// A list of facts for each value, newest first.
pub(super) struct Scoped<T> {
    newest: SecondaryMap<Value, PackedOption<Link>>,
    links: PrimaryMap<Link, Learned<T>>,
}

impl<T: Copy> Scoped<T> {
    /// No facts, with room for so many `values`.
    pub fn new(values: usize) -> Self {
        Self { newest: side_table(values), links: PrimaryMap::new() }
    }

    pub fn learn(&mut self, out: &Output<'_>, value: Value, fact: T) {
        let learned = Learned { fact, block: out.block(), older: self.newest[value] };
        self.newest[value] = self.links.push(learned).into();
    }

    /// The facts about `value` that hold in the current block of `out`.
    #[inline]
    pub fn of(&self, out: &Output<'_>, value: Value) -> impl Iterator<Item = T> {
        let learned = |link: PackedOption<Link>| Some(&self.links[link.expand()?]);
        std::iter::successors(learned(self.newest[value]), move |newer| learned(newer.older))
            .take(MOST_CONSULTED)
            .filter(|it| out.dominates(it.block, out.block()))
            .map(|it| it.fact)
    }
}
