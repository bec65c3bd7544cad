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
    /// It may escape on a path that does not end in an error, and not just to a method of its own.
    /// This is only a guide to what is worth trying.
    pub(crate) const ESCAPES_OFTEN: Self = Self(1 << 5);
    /// It may be returned.
    pub(crate) const RETURNED: Self = Self(1 << 6);
    /// It may be written.
    pub(crate) const WRITTEN: Self = Self(1 << 7);
    /// Its identity may be compared.
    pub(crate) const COMPARED: Self = Self(1 << 8);
    /// It has to stay in memory as things stand, say because it is indexed by a variable.
    pub(crate) const PINNED: Self = Self(1 << 9);
    /// The target of an indirect call may be this, or be loaded from it.
    pub(crate) const SELECTS: Self = Self(1 << 10);
    /// It may have escaped when the function returns.
    pub(crate) const OUTLIVES: Self = Self(1 << 11);
    /// The same, and not just by being an argument of a direct call.
    pub(crate) const ESCAPES_HERE: Self = Self(1 << 12);
    /// Some operation is expected to keep it. Of a parameter: on every path that returns. This too
    /// is only a guide.
    pub(crate) const KEPT: Self = Self(1 << 13);

    pub(super) const SOURCES: Self = Self(0b1111);
    /// What is not held against a receiver, since knowing it shows which method is called.
    pub(super) const GUESSES: Self = Self(Self::ESCAPES_OFTEN.0 | Self::KEPT.0);
    /// What does not follow from an escape on the way to an error.
    pub(super) const LASTING: Self =
        Self(Self::GUESSES.0 | Self::OUTLIVES.0 | Self::ESCAPES_HERE.0);
    /// What unknown code may do with an argument.
    pub(crate) const LOST: Self =
        Self(Self::ESCAPES.0 | Self::LASTING.0 | Self::WRITTEN.0 | Self::COMPARED.0);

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
    /// The shape of its allocations. If they differ, it is one of them, and the web is pinned.
    pub(crate) shape: Option<Shape>,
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

    /// The one shape of its objects, if they are new and never null.
    pub(crate) fn new_shape(self) -> Option<Shape> {
        let is_plain = self.is_new() && !self.traits.intersects(Traits::NULL | Traits::PINNED);
        if is_plain { self.shape } else { None }
    }

    /// The same, if they are reachable in no other way either.
    pub(crate) fn private_shape(self) -> Option<Shape> {
        self.new_shape().filter(|_| !self.traits.intersects(Traits::ESCAPES))
    }

    /// Whether inlining the calls that it takes part in would let one of its allocations go.
    pub(crate) fn could_vanish(self) -> bool {
        self.could_vanish_if_known() && !self.goes_to_its_method()
    }

    /// Whether it selects the target of an indirect call, and escapes as things stand.
    pub(crate) fn goes_to_its_method(self) -> bool {
        self.traits.intersects(Traits::SELECTS) && self.traits.intersects(Traits::OUTLIVES)
    }

    /// The same as [`could_vanish`](Self::could_vanish), if its own methods turn out not to keep it.
    pub(crate) fn could_vanish_if_known(self) -> bool {
        self.traits.intersects(Traits::ALLOCATED) && !self.traits.intersects(Traits::ESCAPES_OFTEN)
    }

    /// What a caller's argument undergoes, if this is the web of the parameter.
    pub(super) fn as_parameter(self, is_always_kept: bool) -> Traits {
        let uses = self.traits.without(Traits::SOURCES | Traits::ESCAPES_HERE);
        if is_always_kept { uses } else { uses.without(Traits::KEPT) }
    }

    /// What a caller gets if this web is returned, besides the arguments that are in it.
    pub(super) fn as_result(self) -> Self {
        let past = Traits::RETURNED | Traits::WRITTEN | Traits::COMPARED | Traits::SELECTS;
        let mut traits = self.traits.without(past | Traits::PARAMETER | Traits::KEPT);
        if traits.intersects(Traits::ESCAPES) {
            traits |= Traits::OUTLIVES | Traits::ESCAPES_HERE;
        }
        if self.goes_to_its_method() {
            traits |= Traits::ESCAPES_OFTEN;
        }
        Self { traits, ..self }
    }
}
