//! The bounds of each scalar operator's result, given those of its operands.

use super::{Bounds, Packing, Prim, Type};

impl Prim {
    /// What is known of the result on operands of type `ty`, the first within `a` and the last
    /// within `b`. An operator that can trap is taken not to have.
    pub fn bounds(self, ty: Type, a: Bounds, b: Bounds) -> Bounds {
        let result = self.scheme().result.at(ty);
        let all = Bounds::of_type(result);
        if !matches!(result, Type::I32 | Type::I64) {
            return all;
        }
        match self {
            Self::Add | Self::AddOvf => sum(ty, a, b, self.is_checked()),
            Self::Sub | Self::SubOvf => difference(ty, a, b, self.is_checked()),
            Self::Neg => difference(ty, Bounds::exactly(0), a, false),
            Self::Mul | Self::MulOvf => product(ty, a, b, self.is_checked()),
            Self::Div | Self::DivStrict => quotient(ty, a, b),
            Self::Rem => remainder(a, b),
            Self::DivU => {
                let ((low, high), (least, most)) = (a.unsigned(ty), b.unsigned(ty));
                unsigned(ty, low / most.max(1), high / least.max(1))
            }
            Self::RemU | Self::CheckIndex => {
                unsigned(ty, 0, a.unsigned(ty).1.min(b.unsigned(ty).1.saturating_sub(1)))
            }
            Self::Abs if a.lowest() > all.lowest() => {
                Bounds::between(0, a.lowest().abs().max(a.highest().abs()))
            }
            Self::And => {
                let below = unsigned(ty, 0, a.unsigned(ty).1.min(b.unsigned(ty).1));
                bitwise(ty, a, b, |x, y| x & y).meet(below)
            }
            Self::Or => bitwise(ty, a, b, |x, y| x | y),
            Self::Xor => known_but(ty, a.sure_ones() ^ b.sure_ones(), unknown(a) | unknown(b)),
            Self::Not => {
                let bits = known_but(ty, !a.sure_ones(), unknown(a));
                Bounds::between(!a.highest(), !a.lowest()).meet(bits)
            }
            Self::Shl | Self::Shr | Self::ShrU => shifted(self, ty, a, b),
            Self::Clz | Self::Ctz | Self::Popcnt => Bounds::between(0, width(ty).into()),
            Self::Extend8 => narrowed(a, Bounds::of_packing(Packing::I8)),
            Self::Extend16 => narrowed(a, Bounds::of_packing(Packing::I16)),
            Self::Extend32 | Self::Wrap => narrowed(a, Bounds::of_type(Type::I32)),
            Self::Extend | Self::CharToInt => a.meet(Bounds::of_type(ty)),
            Self::ExtendU => {
                let (low, high) = a.unsigned(ty);
                let bits = bitwise(result, a, Bounds::exactly(u32::MAX.into()), |x, y| x & y);
                unsigned(result, low, high).meet(bits)
            }
            Self::BoolToI32 => Bounds::between(0, 1),
            _ => all,
        }
    }
}

fn width(ty: Type) -> u32 {
    if ty == Type::I32 { 32 } else { 64 }
}

fn unknown(a: Bounds) -> i64 {
    a.maybe_ones() & !a.sure_ones()
}

/// The integers of `ty` that have the bits of `bits`, but for the `doubtful` ones.
fn known_but(ty: Type, bits: i64, doubtful: i64) -> Bounds {
    Bounds::with_bits(ty, bits | doubtful, bits & !doubtful)
}

/// The bits that `combine` gives, where a one more in an operand never takes one from the result.
fn bitwise(ty: Type, a: Bounds, b: Bounds, combine: fn(i64, i64) -> i64) -> Bounds {
    let maybe_ones = combine(a.maybe_ones(), b.maybe_ones());
    Bounds::with_bits(ty, maybe_ones, combine(a.sure_ones(), b.sure_ones()))
}

fn ends(a: Bounds) -> [i128; 2] {
    [a.lowest().into(), a.highest().into()]
}

/// An exact result from `low` to `high`. What does not fit in `ty` wraps, or traps if `checked`.
fn fitted(ty: Type, low: i128, high: i128, checked: bool) -> Bounds {
    let all = Bounds::of_type(ty);
    let [min, max] = ends(all);
    if low > max || high < min || !checked && (low < min || high > max) {
        return all;
    }
    Bounds::between(low.max(min) as i64, high.min(max) as i64)
}

fn unsigned(ty: Type, low: u64, high: u64) -> Bounds {
    fitted(ty, low.into(), high.into(), false)
}

/// The least and the greatest sum differ wherever a carry is in doubt, as in Vishwanathan et al.,
/// "Sound, Precise, and Fast Abstract Interpretation with Tristate Numbers".
fn sum(ty: Type, a: Bounds, b: Bounds, checked: bool) -> Bounds {
    let least = a.sure_ones().wrapping_add(b.sure_ones());
    let greatest = a.maybe_ones().wrapping_add(b.maybe_ones());
    let doubtful = (least ^ greatest) | unknown(a) | unknown(b);
    let ([a_low, a_high], [b_low, b_high]) = (ends(a), ends(b));
    fitted(ty, a_low + b_low, a_high + b_high, checked).meet(known_but(ty, least, doubtful))
}

fn difference(ty: Type, a: Bounds, b: Bounds, checked: bool) -> Bounds {
    let least = a.sure_ones().wrapping_sub(b.maybe_ones());
    let greatest = a.maybe_ones().wrapping_sub(b.sure_ones());
    let doubtful = (least ^ greatest) | unknown(a) | unknown(b);
    let ([a_low, a_high], [b_low, b_high]) = (ends(a), ends(b));
    fitted(ty, a_low - b_high, a_high - b_low, checked).meet(known_but(ty, least, doubtful))
}

/// The least and the greatest of `combine` on the ends of `a` and `b`.
fn corners(a: Bounds, b: Bounds, combine: fn(i128, i128) -> i128) -> (i128, i128) {
    let ([a_low, a_high], [b_low, b_high]) = (ends(a), ends(b));
    let all = [(a_low, b_low), (a_low, b_high), (a_high, b_low), (a_high, b_high)];
    let results = all.map(|(x, y)| combine(x, y));
    results.iter().fold((i128::MAX, i128::MIN), |(low, high), &it| (low.min(it), high.max(it)))
}

/// The low bits of a product depend only on the low bits of its factors, and their zeros add up.
fn product(ty: Type, a: Bounds, b: Bounds, checked: bool) -> Bounds {
    let (low, high) = corners(a, b, |x, y| x * y);
    let zeros = |it: Bounds| it.maybe_ones().trailing_zeros();
    let exact = |it: Bounds| unknown(it).trailing_zeros();
    let known = (exact(a) + zeros(b)).min(exact(b) + zeros(a));
    let doubtful = (-1i64).checked_shl(known).unwrap_or(0);
    let ones = a.sure_ones().wrapping_mul(b.sure_ones());
    fitted(ty, low, high, checked).meet(known_but(ty, ones, doubtful))
}

fn quotient(ty: Type, a: Bounds, b: Bounds) -> Bounds {
    // A divisor of zero traps, so one that is not negative is at least 1.
    let (low, high) = if b.lowest() >= 0 && b.highest() > 0 {
        corners(a, Bounds::between(b.lowest().max(1), b.highest()), |x, y| x / y)
    } else {
        let [low, high] = ends(a);
        let size = low.abs().max(high.abs());
        (-size, size)
    };
    fitted(ty, low, high, false)
}

/// A remainder has the sign of the dividend, and is smaller than either operand.
fn remainder(a: Bounds, b: Bounds) -> Bounds {
    let most = (b.lowest().unsigned_abs().max(b.highest().unsigned_abs()).max(1) - 1) as i64;
    Bounds::between(a.lowest().clamp(-most, 0), a.highest().clamp(0, most))
}

fn shifted(prim: Prim, ty: Type, a: Bounds, count: Bounds) -> Bounds {
    let (low, high) = a.unsigned(ty);
    let mask = i64::from(width(ty) - 1);
    if unknown(count) & mask != 0 {
        return match prim {
            // Each step moves it towards 0, or towards -1.
            Prim::Shr => Bounds::between(a.lowest().min(0), a.highest().max(-1)),
            Prim::ShrU => unsigned(ty, 0, high),
            _ => Bounds::of_type(ty),
        };
    }
    let by = (count.sure_ones() & mask) as u32;
    let (range, shift): (Bounds, &dyn Fn(i64) -> i64) = match prim {
        Prim::Shl => {
            let [low, high] = ends(a);
            (fitted(ty, low << by, high << by, false), &|bits| bits << by)
        }
        Prim::Shr => (Bounds::between(a.lowest() >> by, a.highest() >> by), &|bits| bits >> by),
        _ => (unsigned(ty, low >> by, high >> by), &|bits| {
            ((bits as u64 & u64::MAX >> (64 - width(ty))) >> by) as i64
        }),
    };
    range.meet(Bounds::with_bits(ty, shift(a.maybe_ones()), shift(a.sure_ones())))
}

/// The low bits of `a`, sign-extended to a number within `range`.
fn narrowed(a: Bounds, range: Bounds) -> Bounds {
    let spare = range.highest().leading_zeros() - 1;
    let extended = |bits: i64| bits << spare >> spare;
    let fits = range.lowest() <= a.lowest() && a.highest() <= range.highest();
    let range = if fits { Bounds::between(a.lowest(), a.highest()) } else { range };
    range.meet(Bounds::with_bits(Type::I64, extended(a.maybe_ones()), extended(a.sure_ones())))
}
