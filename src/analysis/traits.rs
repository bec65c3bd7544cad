//! What may be true of a set of objects: where they come from, and what is done with them.

use std::ops::{BitOr, BitOrAssign};

use crate::ir::HeapType;

/// A set of things that may be true of the objects in a web.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Traits(u16);

impl Traits {
    /// It comes from an allocation of a small, known size.
    pub(crate) const ALLOCATED: Self = Self(1);
    /// It may have existed before, and is no parameter.
    pub(crate) const FOREIGN: Self = Self(1 << 1);
    /// It may be an argument.
    pub(crate) const PARAMETER: Self = Self(1 << 2);
    /// It may be null.
    pub(crate) const NULL: Self = Self(1 << 3);
    /// It may be stored, thrown or shown to unknown code.
    pub(crate) const ESCAPES: Self = Self(1 << 4);
    /// It may escape on a path that does not end in an error.
    pub(crate) const ESCAPES_OFTEN: Self = Self(1 << 5);
    /// It may be returned.
    pub(crate) const RETURNED: Self = Self(1 << 6);
    /// It may be written.
    pub(crate) const WRITTEN: Self = Self(1 << 7);
    /// Its identity may be compared.
    pub(crate) const COMPARED: Self = Self(1 << 8);
    /// It has to stay in memory as things stand, say because it is indexed by a variable.
    pub(crate) const PINNED: Self = Self(1 << 9);
    /// It is a function that may be called.
    pub(crate) const CALLED: Self = Self(1 << 10);

    pub(super) const SOURCES: Self = Self(0b1111);
    /// What unknown code may do with an argument.
    pub(crate) const LOST: Self =
        Self(Self::ESCAPES.0 | Self::ESCAPES_OFTEN.0 | Self::WRITTEN.0 | Self::COMPARED.0);

    /// Whether the two sets share a trait.
    pub(crate) fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub(super) fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl BitOr for Traits {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Traits {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

/// The exact layout of an object that can be taken apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Shape {
    /// A struct or an array type.
    pub(crate) ty: HeapType,
    /// How many fields or elements it has.
    pub(crate) parts: usize,
}

/// What is known of one web.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Web {
    pub(crate) traits: Traits,
    /// The shape of its allocations. If they differ, the web is pinned.
    pub(super) shape: Option<Shape>,
}

impl From<Traits> for Web {
    fn from(traits: Traits) -> Self {
        Self { traits, shape: None }
    }
}

impl Web {
    /// Makes this describe the objects of `other` too.
    pub(crate) fn absorb(&mut self, other: Self) {
        self.traits |= other.traits;
        match (self.shape, other.shape) {
            (Some(mine), Some(theirs)) if mine != theirs => self.traits |= Traits::PINNED,
            (None, _) => self.shape = other.shape,
            _ => {}
        }
    }

    /// Whether all its objects were made during this call.
    pub(crate) fn is_new(self) -> bool {
        !self.traits.intersects(Traits::FOREIGN | Traits::PARAMETER)
    }

    /// The one shape of its objects, if they are new, never null, and reachable in no other way.
    pub(crate) fn private_shape(self) -> Option<Shape> {
        let shared = Traits::NULL | Traits::ESCAPES | Traits::PINNED;
        if self.is_new() && !self.traits.intersects(shared) { self.shape } else { None }
    }

    /// Whether inlining the calls that it takes part in would let one of its allocations go.
    pub(crate) fn could_vanish(self) -> bool {
        self.traits.intersects(Traits::ALLOCATED) && !self.traits.intersects(Traits::ESCAPES_OFTEN)
    }

    /// What a caller's argument undergoes, if this is the web of the parameter.
    pub(crate) fn as_parameter(self) -> Traits {
        let uses = self.traits.without(Traits::SOURCES);
        let merges = self.traits.intersects(Traits::SOURCES.without(Traits::PARAMETER));
        if merges { uses | Traits::PINNED } else { uses }
    }

    /// What a caller gets, if this web is returned.
    pub(super) fn as_result(self) -> Self {
        let past = Traits::PARAMETER | Traits::RETURNED | Traits::WRITTEN | Traits::COMPARED;
        let mut traits = self.traits.without(past);
        if self.traits.intersects(Traits::PARAMETER) {
            traits |= Traits::FOREIGN;
        }
        Self { traits, ..self }
    }
}
