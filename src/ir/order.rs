//! How two integers can compare.

use super::{Bounds, Prim, Type};

const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
const ANY: u8 = LESS | EQUAL | GREATER;

/// Which of the outcomes less, equal and greater are possible, signed and unsigned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Order {
    signed: u8,
    unsigned: u8,
}

impl Order {
    pub const UNKNOWN: Self = Self { signed: ANY, unsigned: ANY };

    pub const EQUAL: Self = Self { signed: EQUAL, unsigned: EQUAL };

    /// What is left possible if the comparison `prim` gives `truth`.
    pub fn of(prim: Prim, truth: bool) -> Option<Self> {
        let outcomes = match prim {
            Prim::Eq => EQUAL,
            Prim::Ne => LESS | GREATER,
            Prim::Lt | Prim::LtU => LESS,
            Prim::Le | Prim::LeU => LESS | EQUAL,
            Prim::Gt | Prim::GtU => GREATER,
            Prim::Ge | Prim::GeU => GREATER | EQUAL,
            _ => return None,
        };
        let outcomes = if truth { outcomes } else { ANY ^ outcomes };
        Some(Self::UNKNOWN.and(match prim {
            Prim::LtU | Prim::LeU | Prim::GtU | Prim::GeU => {
                Self { signed: ANY, unsigned: outcomes }
            }
            _ => Self { signed: outcomes, unsigned: ANY },
        }))
    }

    /// How a number within `a` can compare with one within `b`, both of type `ty`.
    pub fn between(ty: Type, a: Bounds, b: Bounds) -> Self {
        fn outcomes<T: Ord>((a_low, a_high): (T, T), (b_low, b_high): (T, T), equal: u8) -> u8 {
            equal | (u8::from(a_low < b_high) * LESS) | (u8::from(a_high > b_low) * GREATER)
        }
        let equal = if a.excludes(b) { 0 } else { EQUAL };
        Self {
            signed: outcomes((a.lowest(), a.highest()), (b.lowest(), b.highest()), equal),
            unsigned: outcomes(a.unsigned(ty), b.unsigned(ty), equal),
        }
    }

    /// What both leave possible. Being equal means the same, signed or not.
    pub fn and(self, other: Self) -> Self {
        let (signed, unsigned) = (self.signed & other.signed, self.unsigned & other.unsigned);
        let equal = signed & unsigned & EQUAL;
        let allowed =
            if signed == EQUAL || unsigned == EQUAL { equal } else { equal | LESS | GREATER };
        Self { signed: signed & allowed, unsigned: unsigned & allowed }
    }

    /// Adds what follows from the signs of the two numbers, which are within `a` and `b`.
    pub fn with_signs(self, a: Bounds, b: Bounds) -> Self {
        // If the smaller is not negative, neither is the greater. Unsigned, it is the other way round.
        let agree = self.signed & GREATER == 0 && a.lowest() >= 0
            || self.signed & LESS == 0 && b.lowest() >= 0
            || self.unsigned & GREATER == 0 && b.lowest() >= 0
            || self.unsigned & LESS == 0 && a.lowest() >= 0
            || a.lowest() >= 0 && b.lowest() >= 0;
        if agree { self.and(Self { signed: self.unsigned, unsigned: self.signed }) } else { self }
    }

    /// The same, with the two numbers exchanged.
    pub fn swapped(self) -> Self {
        let swapped = |it: u8| it & EQUAL | (it & LESS) << 2 | (it & GREATER) >> 2;
        Self { signed: swapped(self.signed), unsigned: swapped(self.unsigned) }
    }

    /// How `a` can compare with `c`, if this is for `a` and `b`, and `next` for `b` and `c`.
    pub fn then(self, next: Self) -> Self {
        let chained = |first: u8, second: u8| match first | second {
            both if both & (LESS | GREATER) == LESS | GREATER => ANY,
            both => both & !EQUAL | first & second & EQUAL,
        };
        Self {
            signed: chained(self.signed, next.signed),
            unsigned: chained(self.unsigned, next.unsigned),
        }
    }

    /// Whether the comparison `prim` is surely true.
    pub fn implies(self, prim: Prim) -> bool {
        Self::of(prim, true)
            .is_some_and(|it| self.signed & !it.signed == 0 && self.unsigned & !it.unsigned == 0)
    }

    /// The bounds of the first number, which were `a`, given that the second is within `b`.
    pub fn narrow(self, a: Bounds, b: Bounds) -> Bounds {
        if self.signed == EQUAL {
            return a.meet(b);
        }
        let step = i64::from(self.signed & EQUAL == 0);
        let (mut low, mut high) = (a.lowest(), a.highest());
        if self.signed & GREATER == 0 {
            high = high.min(b.highest().saturating_sub(step));
        }
        if self.signed & LESS == 0 {
            low = low.max(b.lowest().saturating_add(step));
        }
        if self.unsigned & GREATER == 0 && b.lowest() >= 0 {
            low = low.max(0);
        }
        // Differing from a constant only helps at an end of the interval.
        if b.lowest() == b.highest() && low < high {
            low += i64::from(low == b.lowest()) * step;
            high -= i64::from(high == b.lowest()) * step;
        }
        a.meet(Bounds::between(low, high))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::Const;
    use Prim::*;

    const COMPARISONS: [Prim; 10] = [Eq, Ne, Lt, Le, Gt, Ge, LtU, LeU, GtU, GeU];

    /// The numbers around each place where the signed or the unsigned order wraps.
    fn numbers(ty: Type) -> [i64; 8] {
        let (least, most) = (Bounds::of_type(ty).lowest(), Bounds::of_type(ty).highest());
        [least, least + 1, -2, -1, 0, 1, most - 1, most]
    }

    fn pairs() -> impl Iterator<Item = (Type, i64, i64)> {
        let of =
            |ty: Type| numbers(ty).into_iter().flat_map(move |a| numbers(ty).map(|b| (ty, a, b)));
        of(Type::I32).chain(of(Type::I64))
    }

    fn holds(prim: Prim, ty: Type, a: i64, b: i64) -> bool {
        prim.eval(&[a, b].map(|it| Const::int(ty, it).unwrap())) == Ok(Const::Bool(true))
    }

    fn allows(order: Order, a: i64, b: i64) -> bool {
        let outcome = |it: std::cmp::Ordering| 1 << (it as i8 + 1);
        order.signed & outcome(a.cmp(&b)) != 0
            && order.unsigned & outcome((a as u64).cmp(&(b as u64))) != 0
    }

    /// Every order that allows `a` and `b`.
    fn orders(a: i64, b: i64) -> impl Iterator<Item = Order> + Clone {
        let all = (0..64).map(|bits: u8| Order { signed: bits & ANY, unsigned: bits >> 3 });
        all.filter(move |&it| allows(it, a, b))
    }

    /// Every interval between two of the numbers that contains `value`.
    fn intervals(ty: Type, value: i64) -> Vec<Bounds> {
        let ends = pairs().filter(|it| it.0 == ty && it.1 <= value && value <= it.2);
        ends.map(|(_, low, high)| Bounds::between(low, high)).collect()
    }

    #[test]
    fn a_comparison_allows_just_the_numbers_that_give_its_result() {
        for (ty, a, b) in pairs() {
            for prim in COMPARISONS {
                let truth = holds(prim, ty, a, b);
                assert!(allows(Order::of(prim, truth).unwrap(), a, b));
                assert!(!allows(Order::of(prim, !truth).unwrap(), a, b));
                assert!(truth || orders(a, b).all(|it| !it.implies(prim)));
                let exact = Order::between(ty, Bounds::exactly(a), Bounds::exactly(b));
                assert_eq!(exact.implies(prim), truth, "{prim:?} {a} {b}");
            }
        }
    }

    #[test]
    fn combining_swapping_and_chaining_keep_what_is_true() {
        for (ty, a, b) in pairs() {
            for order in orders(a, b) {
                assert!(allows(order.swapped(), b, a));
                assert!(orders(a, b).all(|other| allows(order.and(other), a, b)));
                for c in numbers(ty) {
                    assert!(orders(b, c).all(|next| allows(order.then(next), a, c)), "{a} {b} {c}");
                }
            }
        }
    }

    #[test]
    fn bounds_and_orders_sharpen_each_other_and_keep_what_is_true() {
        for (ty, a, b) in pairs() {
            let (firsts, seconds) = (intervals(ty, a), intervals(ty, b));
            for (&x, &y) in firsts.iter().flat_map(|x| seconds.iter().map(move |y| (x, y))) {
                assert!(allows(Order::between(ty, x, y), a, b), "{a} in {x:?}, {b} in {y:?}");
                for order in orders(a, b) {
                    assert!(allows(order.with_signs(x, y), a, b), "{order:?} {x:?} {y:?}");
                    assert!(order.narrow(x, y).contains(a), "{order:?} {x:?} {y:?}");
                }
            }
        }
    }
}
