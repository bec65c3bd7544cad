//! Versions of memory: what each store made of the one before.
//!
//! Each slot has a chain of versions, and so has each virtual object. A call that may write, a loop
//! that does, or a join whose edges disagree starts a new chain. For `p.x = 1; q.x = 2; call f`:
//!
//! ```text
//! v0  Unknown
//! v1  v0, with 1 stored in p.x
//! v2  v1, with 2 stored in q.x
//! v3  Unknown
//! ```
//!
//! The e-graph has these as its heap terms. The table of known cells is an index into them: it
//! leads a load straight to the last store that may have reached it.

use cranelift_entity::entity_impl;
use cranelift_entity::packed_option::PackedOption;

use crate::ir::{Slot, Value};

/// One memory location, in terms of the output's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Address {
    pub slot: Slot,
    /// The object, or the pointer that `index` counts from. A global has none.
    pub object: PackedOption<Value>,
    /// The index of an element, or the offset of a cell.
    pub index: PackedOption<Value>,
}

impl Address {
    /// A number that sorts as it does, and is quicker to compare.
    #[inline]
    pub(super) fn rank(self) -> u128 {
        let [object, index] =
            [self.object, self.index].map(|it| it.expand().map_or(u32::MAX, Value::as_u32));
        u128::from(self.slot.rank()) << 64 | u128::from(object) << 32 | u128::from(index)
    }
}

/// The number of a [`Heap`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Version(u32);
entity_impl!(Version, "version");

/// A version of all objects together, and one of the world. Two places with the same have seen no
/// write in between.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Moment {
    pub heap: Version,
    pub world: Version,
}

/// How a location came to hold its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Write {
    /// A store ran.
    Stored,
    /// A store into a virtual object was put off.
    Deferred,
    /// Nothing changed, but an earlier load, a join or a constant object shows what is there.
    Known,
}

/// One version of a slot, or of a virtual object.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Heap {
    Unknown,
    /// That of a virtual object, after paths with different stores to it have met.
    Private,
    /// That of this object as it is allocated.
    Fresh(Value),
    Written {
        how: Write,
        before: Version,
        address: Address,
        value: Value,
    },
}

/// A load or a store, and the memory that it meets.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Access {
    pub address: Address,
    /// The current version of the slot or of the virtual object.
    pub heap: Version,
    /// The version that has the last word on this location, if it is known which.
    pub last: Option<Version>,
    pub is_private: bool,
}
