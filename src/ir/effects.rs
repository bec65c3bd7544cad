//! What an operation may do besides giving its results.

use std::ops::BitOr;

use super::entities::{Field, Global, HeapType};

/// A set of possible effects.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Effects(u16);

impl Effects {
    /// The results depend on the operands alone.
    pub const NONE: Self = Self(0);
    /// Reads fields, elements or globals.
    pub const READS: Self = Self(1);
    /// Writes fields, elements or globals.
    pub const WRITES: Self = Self(1 << 1);
    /// Reads state that the IR does not model, such as linear memory.
    pub const READS_WORLD: Self = Self(1 << 2);
    /// Changes state that the IR does not model, prints, or may never finish.
    pub const WRITES_WORLD: Self = Self(1 << 3);
    /// May stop the program.
    pub const TRAPS: Self = Self(1 << 4);
    /// May raise an exception.
    pub const THROWS: Self = Self(1 << 5);
    /// Gives an object with an identity of its own.
    pub const ALLOCATES: Self = Self(1 << 6);
    /// Keeps a reference to an operand.
    pub const ESCAPES: Self = Self(1 << 7);
    /// Anything at all: what an unknown call may do.
    pub const ALL: Self = Self((1 << 8) - 1);

    /// Each single effect, with its name in `.eir`.
    pub(crate) const NAMED: [(&str, Self); 8] = [
        ("reads", Self::READS),
        ("writes", Self::WRITES),
        ("reads_world", Self::READS_WORLD),
        ("writes_world", Self::WRITES_WORLD),
        ("traps", Self::TRAPS),
        ("throws", Self::THROWS),
        ("allocates", Self::ALLOCATES),
        ("escapes", Self::ESCAPES),
    ];

    /// Whether the two sets share an effect.
    pub fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// The effects that are in both sets.
    pub(crate) fn within(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    /// Whether it keeps an operand, and not in the heap, so somewhere unseen.
    pub(crate) fn hoards(self) -> bool {
        self.intersects(Self::ESCAPES) && !self.intersects(Self::ALLOCATES | Self::WRITES)
    }

    /// These effects less those in `other`.
    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// Whether equal operands always give equal results, or the same trap.
    pub fn is_functional(self) -> bool {
        self.without(Self::TRAPS) == Self::NONE
    }

    /// Whether the operation must run even if its results are unused. Allocations count: removing
    /// them is left to the rules.
    pub fn is_observable(self) -> bool {
        self.without(Self::READS | Self::READS_WORLD) != Self::NONE
    }
}

impl BitOr for Effects {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// A class of memory locations. Locations in different slots never overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Slot {
    /// This field, in every object that has it.
    Field(Field),
    /// The elements of all arrays that descend from this array type.
    Item(HeapType),
    /// The length of every array.
    Length,
    /// The unmanaged cells of this array type.
    Cell(HeapType),
    /// One global.
    Global(Global),
}

impl Slot {
    /// A number that sorts as it does, and is quicker to compare.
    #[inline]
    pub(crate) fn rank(self) -> u64 {
        let (kind, id) = match self {
            Self::Field(field) => (0, field.as_u32()),
            Self::Item(array) => (1, array.as_u32()),
            Self::Length => (2, 0),
            Self::Cell(array) => (3, array.as_u32()),
            Self::Global(global) => (4, global.as_u32()),
        };
        kind << 32 | u64::from(id)
    }
}
