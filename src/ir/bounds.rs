//! What is known of an integer: a signed interval, and the bits that are surely 0 or surely 1.
//!
//! Each half sharpens the other. `x & 7` has an interval because of its bits, and a number from
//! 8 to 11 has known bits because of its interval. An `i32` is described sign-extended to 64 bits.

use super::{Const, Packing, Type};

/// A set of integers that is never empty.
///
/// ```
/// use eggress::ir::{Bounds, Prim, Type};
///
/// let masked = Prim::And.bounds(Type::I64, Bounds::ALL, Bounds::exactly(12));
/// assert_eq!((masked.lowest(), masked.highest(), masked.maybe_ones()), (0, 12, 12));
/// assert!(masked.contains(8) && !masked.contains(7));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Bounds {
    lowest: i64,
    highest: i64,
    maybe_ones: i64,
    sure_ones: i64,
}

impl Default for Bounds {
    fn default() -> Self {
        Self::ALL
    }
}

impl Bounds {
    /// Nothing is known.
    pub const ALL: Self =
        Self { lowest: i64::MIN, highest: i64::MAX, maybe_ones: -1, sure_ones: 0 };

    /// Just `value`.
    pub fn exactly(value: i64) -> Self {
        Self { lowest: value, highest: value, maybe_ones: value, sure_ones: value }
    }

    /// From `lowest` to `highest`, both included. If there is no such number, nothing is known.
    pub fn between(lowest: i64, highest: i64) -> Self {
        if lowest > highest {
            return Self::ALL;
        }
        // All numbers between two share the bits that those two start with.
        let varying = u64::MAX.checked_shr((lowest ^ highest).leading_zeros()).unwrap_or(0) as i64;
        Self { lowest, highest, maybe_ones: lowest | varying, sure_ones: lowest & !varying }
    }

    /// The integers of `ty` that have no ones but `maybe_ones`, and all of `sure_ones`.
    pub fn with_bits(ty: Type, maybe_ones: i64, sure_ones: i64) -> Self {
        let all = Self::of_type(ty);
        let extended = |bits: i64| if ty == Type::I32 { (bits as i32).into() } else { bits };
        let (maybe_ones, sure_ones) = (extended(maybe_ones | sure_ones), extended(sure_ones));
        // The least has the sign bit if it may, and the greatest only if it must.
        let lowest = sure_ones | maybe_ones & all.lowest;
        let highest = maybe_ones & (sure_ones | all.highest);
        Self { lowest, highest, maybe_ones, sure_ones }
    }

    /// Every value of `ty`. A character counts as its code point.
    pub fn of_type(ty: Type) -> Self {
        match ty {
            Type::I32 => Self::between(i32::MIN.into(), i32::MAX.into()),
            Type::Char => Self::between(0, char::MAX as i64),
            _ => Self::ALL,
        }
    }

    /// Just `constant`, if it is an integer or a character, and otherwise every value of `ty`.
    pub fn of_const(constant: Const, ty: Type) -> Self {
        match constant {
            Const::Char(value) => Self::exactly(value as i64),
            _ => constant.as_int().map_or_else(|| Self::of_type(ty), Self::exactly),
        }
    }

    /// What a load from storage with this packing can give.
    pub(crate) fn of_packing(packing: Packing) -> Self {
        match packing {
            Packing::I8 => Self::between(i8::MIN.into(), i8::MAX.into()),
            Packing::U8 => Self::between(0, u8::MAX.into()),
            Packing::I16 => Self::between(i16::MIN.into(), i16::MAX.into()),
            Packing::U16 => Self::between(0, u16::MAX.into()),
        }
    }

    /// No member is below this.
    pub fn lowest(self) -> i64 {
        self.lowest
    }

    /// No member is above this.
    pub fn highest(self) -> i64 {
        self.highest
    }

    /// The bits that some member may have set.
    pub fn maybe_ones(self) -> i64 {
        self.maybe_ones
    }

    /// The bits that every member has set.
    pub fn sure_ones(self) -> i64 {
        self.sure_ones
    }

    /// The least and the greatest member, read as unsigned numbers of type `ty`.
    pub fn unsigned(self, ty: Type) -> (u64, u64) {
        let mask = if ty == Type::I32 { u32::MAX.into() } else { u64::MAX };
        if (self.lowest < 0) == (self.highest < 0) {
            (self.lowest as u64 & mask, self.highest as u64 & mask)
        } else {
            (self.sure_ones as u64 & mask, self.maybe_ones as u64 & mask)
        }
    }

    /// Whether `value` is a member.
    pub fn contains(self, value: i64) -> bool {
        (self.lowest..=self.highest).contains(&value)
            && value & !self.maybe_ones == 0
            && self.sure_ones & !value == 0
    }

    /// Whether the two surely have no member in common.
    pub fn excludes(self, other: Self) -> bool {
        self.highest < other.lowest
            || other.highest < self.lowest
            || self.sure_ones & !other.maybe_ones != 0
            || other.sure_ones & !self.maybe_ones != 0
    }

    /// What is known of a number that is in both. If there is none, the code that has it cannot be
    /// reached and any answer is true. It is then `self`.
    pub fn meet(self, other: Self) -> Self {
        let Some(both) = self.overlap(other) else { return self };
        let by_bits = Self::with_bits(Type::I64, both.maybe_ones, both.sure_ones);
        let Some(both) = both.overlap(by_bits) else { return self };
        both.overlap(Self::between(both.lowest, both.highest)).unwrap_or(self)
    }

    fn overlap(self, other: Self) -> Option<Self> {
        if self.excludes(other) {
            return None;
        }
        Some(Self {
            lowest: self.lowest.max(other.lowest),
            highest: self.highest.min(other.highest),
            maybe_ones: self.maybe_ones & other.maybe_ones,
            sure_ones: self.sure_ones | other.sure_ones,
        })
    }

    /// What is known of a number that is in either.
    pub fn hull(self, other: Self) -> Self {
        Self {
            lowest: self.lowest.min(other.lowest),
            highest: self.highest.max(other.highest),
            maybe_ones: self.maybe_ones | other.maybe_ones,
            sure_ones: self.sure_ones & other.sure_ones,
        }
    }
}
