//! The functions by which a rule reads what is known of an integer that need not be a constant.

use crate::ir::{Bounds, Const, Type};

/// One part of an integer's [`Bounds`]. It is an estimate: all that a rule may rely on is said here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    /// `lowest(x)`: a number that is at most `x`, signed.
    Lowest,
    /// `highest(x)`: a number that is at least `x`, signed.
    Highest,
    /// `maybe_ones(x)`: a number that has every bit of `x`.
    MaybeOnes,
    /// `sure_ones(x)`: a number that has only bits of `x`.
    SureOnes,
}

impl Measure {
    pub(super) const ALL: [Self; 4] =
        [Self::Lowest, Self::Highest, Self::MaybeOnes, Self::SureOnes];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Lowest => "lowest",
            Self::Highest => "highest",
            Self::MaybeOnes => "maybe_ones",
            Self::SureOnes => "sure_ones",
        }
    }

    pub(super) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|measure| measure.name() == name)
    }

    /// Its value for an integer of type `ty` within `bounds`, which may be wider than that type.
    pub(super) fn of(self, bounds: Bounds, ty: Type) -> Option<Const> {
        let value = match self {
            Self::Lowest if ty == Type::I32 => bounds.lowest().max(i32::MIN.into()),
            Self::Highest if ty == Type::I32 => bounds.highest().min(i32::MAX.into()),
            Self::Lowest => bounds.lowest(),
            Self::Highest => bounds.highest(),
            Self::MaybeOnes => bounds.maybe_ones(),
            Self::SureOnes => bounds.sure_ones(),
        };
        Const::int(ty, value)
    }
}
