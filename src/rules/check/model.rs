//! The ways in which the formats read the same operators. A rule has to hold in each.

/// What values and operators mean while one claim is checked.
///
/// Each of the later models asks only about what it adds to [`Model::Exact`]. So it proves nothing
/// alone, and is quick where the exact claim is hard.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Model {
    /// Every value is defined, and every computed NaN is the positive canonical one.
    Exact,
    /// A value may be `undef`, which an operator that cannot trap passes on. This is `.eir`.
    SpreadingUndef,
    /// A value may be `undef`, and computing with it is a fault. This is Bril.
    StrictUndef,
    /// The engine picks the sign of a computed NaN, and at times its payload. This is WebAssembly.
    OpenNans,
}

impl Model {
    pub const ALL: [Self; 4] =
        [Self::Exact, Self::SpreadingUndef, Self::StrictUndef, Self::OpenNans];

    pub fn has_undef(self) -> bool {
        matches!(self, Self::SpreadingUndef | Self::StrictUndef)
    }

    /// What the reader of a counterexample needs to know about this model.
    pub fn note(self) -> Option<&'static str> {
        match self {
            Self::Exact | Self::SpreadingUndef => None,
            Self::StrictUndef => Some("in Bril, computing with `undef` is a fault"),
            Self::OpenNans => {
                Some("WebAssembly lets the engine pick the sign and payload of a computed NaN")
            }
        }
    }
}
