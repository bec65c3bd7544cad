//! The bounds that guards are told, against what each operator computes.

use eggress::ir::{Bounds, Const, Prim, Type};
use fastrand::Rng;

const INTEGERS: [Type; 2] = [Type::I32, Type::I64];
const ROUNDS: usize = 3000;

fn wrapped(ty: Type, value: i64) -> i64 {
    Const::int(ty, value).unwrap().as_int().unwrap()
}

/// A number of `ty`, mostly a small one or one near a power of two.
fn number(rng: &mut Rng, ty: Type) -> i64 {
    let width = if ty == Type::I32 { 32 } else { 64 };
    let size = match rng.u8(..6) {
        0 => rng.i64(0..3),
        1 => rng.i64(0..70),
        2 => (1_i64 << (width - 1)).wrapping_add(rng.i64(-2..3)),
        3 => (1_i64 << rng.u32(..width)).wrapping_add(rng.i64(-1..2)),
        4 => rng.i64(..) >> rng.u32(64 - width..64),
        _ => rng.i64(-9..9) << rng.u32(..width),
    };
    wrapped(ty, if rng.u8(..3) == 0 { size.wrapping_neg() } else { size })
}

/// Some numbers of `ty`, and bounds that hold them all.
fn members(rng: &mut Rng, ty: Type) -> ([i64; 3], Bounds) {
    let first = number(rng, ty);
    let mut other = || match rng.u8(..4) {
        0 => first,
        1 => wrapped(ty, first.wrapping_add(rng.i64(-4..5))),
        2 => first ^ number(rng, ty),
        _ => number(rng, ty),
    };
    let values = [first, other(), other()];
    let [a, b, c] = values;
    let interval = Bounds::between(a.min(b).min(c), a.max(b).max(c));
    let bits = Bounds::with_bits(ty, a | b | c, a & b & c);
    let bounds = match rng.u8(..9) {
        0 => Bounds::of_type(ty),
        1 | 2 => interval,
        3 | 4 => bits,
        5 => interval.meet(bits),
        6 => bits.meet(interval),
        _ => Bounds::exactly(a).hull(Bounds::exactly(b)).hull(Bounds::exactly(c)),
    };
    assert!(values.iter().all(|&value| bounds.contains(value)), "{values:?} in {bounds:?}");
    (values, bounds)
}

/// Whether the ends and the bits of `bounds` are all numbers of `ty`.
fn is_of_type(bounds: Bounds, ty: Type) -> bool {
    let parts = [bounds.lowest(), bounds.highest(), bounds.maybe_ones(), bounds.sure_ones()];
    parts.iter().all(|&part| wrapped(ty, part) == part)
        && bounds.lowest() <= bounds.highest()
        && bounds.sure_ones() & !bounds.maybe_ones() == 0
}

/// Each operator from integers to an integer, with the types of its operands and its result.
fn operators() -> Vec<(Prim, Type, Type)> {
    let typed = Prim::ALL.iter().flat_map(|&prim| INTEGERS.map(|ty| (prim, ty)));
    typed
        .filter(|&(prim, ty)| prim.scheme().domain.contains(ty))
        .map(|(prim, ty)| (prim, ty, prim.scheme().result.at(ty)))
        .filter(|(.., result)| INTEGERS.contains(result))
        .collect()
}

#[test]
fn every_result_is_within_the_bounds_of_its_operator() {
    let mut rng = Rng::with_seed(1);
    for (prim, ty, result) in operators() {
        let arity = prim.scheme().arity;
        for _ in 0..ROUNDS {
            let (xs, a) = members(&mut rng, ty);
            let (ys, b) = if arity == 1 { (xs, a) } else { members(&mut rng, ty) };
            let bounds = prim.bounds(ty, a, b);
            assert!(is_of_type(bounds, result), "{prim:?} {ty:?} {a:?} {b:?}: {bounds:?}");
            // The default says nothing, not even the type.
            let vague = [prim.bounds(ty, Bounds::ALL, b), prim.bounds(ty, a, Bounds::ALL)];
            for (x, y) in xs.into_iter().flat_map(|x| ys.map(|y| (x, y))) {
                let operands = [x, y].map(|value| Const::int(ty, value).unwrap());
                let Ok(value) = prim.eval(&operands[..arity]) else { continue };
                for bounds in [bounds, vague[0], vague[1]] {
                    let is_within = bounds.contains(value.as_int().unwrap());
                    assert!(is_within, "{prim:?} {operands:?} of {a:?} {b:?}: {bounds:?}");
                }
            }
        }
    }
}

#[test]
fn conversions_to_integers_are_within_their_bounds() {
    let mut operands = vec![Const::Bool(false), Const::Bool(true)];
    operands.extend(['\0', 'a', char::MAX].map(Const::Char));
    for x in [0.0, -1.5, 1e30, -1e30, f64::NAN] {
        operands.extend([Const::f64(x), Const::f32(x as f32)]);
    }
    let mut checked = 0;
    for (&prim, &operand) in Prim::ALL.iter().flat_map(|p| operands.iter().map(move |o| (p, o))) {
        let Some(value) = prim.eval(&[operand]).ok().and_then(Const::as_int) else { continue };
        let ty = operand.scalar_type().unwrap();
        for a in [Bounds::of_const(operand, ty), Bounds::of_type(ty), Bounds::ALL] {
            assert!(prim.bounds(ty, a, a).contains(value), "{prim:?} {operand:?}");
        }
        checked += 1;
    }
    assert!(checked >= 35);
}

#[test]
fn combined_bounds_keep_their_members() {
    let mut rng = Rng::with_seed(2);
    let mut shared = 0;
    for ty in INTEGERS {
        for _ in 0..10 * ROUNDS {
            let ((xs, a), (ys, b)) = (members(&mut rng, ty), members(&mut rng, ty));
            let (both, either) = (a.meet(b), a.hull(b));
            assert!(is_of_type(both, ty) && is_of_type(either, ty), "{a:?} {b:?}");
            assert_eq!(a.excludes(b), b.excludes(a));
            for value in xs.into_iter().chain(ys) {
                assert!(either.contains(value), "{value} in {a:?} or {b:?}");
                if a.contains(value) && b.contains(value) {
                    assert!(both.contains(value) && !a.excludes(b), "{value} in {a:?} and {b:?}");
                    shared += 1;
                }
                for bounds in [a, both, either].into_iter().filter(|it| it.contains(value)) {
                    let unsigned =
                        if ty == Type::I32 { (value as u32).into() } else { value as u64 };
                    let (least, greatest) = bounds.unsigned(ty);
                    assert!((least..=greatest).contains(&unsigned), "{value} in {bounds:?}");
                }
            }
        }
    }
    assert!(shared > ROUNDS);
}

/// Facts from a path that cannot be reached may leave bounds that hold no number.
#[test]
fn bounds_without_members_stay_well_formed() {
    let mut rng = Rng::with_seed(3);
    for (prim, ty, result) in operators() {
        for _ in 0..ROUNDS / 10 {
            let [a, b] = [(); 2].map(|()| members(&mut rng, ty).1.meet(members(&mut rng, ty).1));
            assert!(is_of_type(prim.bounds(ty, a, b), result), "{prim:?} {ty:?} {a:?} {b:?}");
        }
    }
}

#[test]
fn intervals_are_as_narrow_as_rules_need() {
    use Prim::*;
    let (to, just) = (Bounds::between, Bounds::exactly);
    let (any, min, max) = (Bounds::of_type(Type::I32), i32::MIN.into(), i32::MAX.into());
    for (prim, a, b, expected) in [
        (Add, to(0, 7), just(1), (1, 8)),
        (Add, to(0, max), just(1), (min, max)),
        (AddOvf, to(0, max), just(1), (1, max)),
        (Sub, to(0, 7), to(1, 2), (-2, 6)),
        (Neg, to(-3, 7), to(-3, 7), (-7, 3)),
        (Mul, to(-3, 7), to(-5, 2), (-35, 15)),
        (Div, to(-30, 70), to(0, 10), (-30, 70)),
        (Div, to(-30, 70), just(10), (-3, 7)),
        (DivU, any, just(4), (0, (1 << 30) - 1)),
        (Rem, any, just(10), (-9, 9)),
        (Rem, to(0, max), just(-10), (0, 9)),
        (RemU, any, just(10), (0, 9)),
        (CheckIndex, any, to(0, max), (0, max - 1)),
        (Abs, to(-9, 3), to(-9, 3), (0, 9)),
        (And, any, to(0, 100), (0, 100)),
        (Or, to(0, 5), to(0, 9), (0, 15)),
        (Not, to(0, 5), to(0, 5), (-6, -1)),
        (Shl, to(-1, 5), just(34), (-4, 20)),
        (Shr, any, just(24), (-128, 127)),
        (ShrU, any, just(24), (0, 255)),
        (ShrU, to(0, 99), any, (0, 99)),
        (Extend8, to(-5, 5), to(-5, 5), (-5, 5)),
        (Extend8, to(128, 255), to(128, 255), (-128, -1)),
        (ExtendU, any, any, (0, u32::MAX.into())),
        (Popcnt, any, any, (0, 32)),
    ] {
        let bounds = prim.bounds(Type::I32, a, b);
        assert_eq!((bounds.lowest(), bounds.highest()), expected, "{prim:?} {a:?} {b:?}");
    }
}

#[test]
fn low_bits_are_followed_through_arithmetic() {
    for ty in INTEGERS {
        let (any, just) = (Bounds::of_type(ty), Bounds::exactly);
        let low = |bounds: Bounds| (bounds.maybe_ones() & 7, bounds.sure_ones() & 7);
        let shifted = Prim::Shl.bounds(ty, any, just(3));
        assert_eq!(low(Prim::Add.bounds(ty, shifted, Prim::Mul.bounds(ty, any, just(12)))), (4, 0));
        let tagged = Prim::Or.bounds(ty, shifted, just(1));
        let sum = Prim::Add.bounds(ty, tagged, tagged);
        assert_eq!(low(Prim::Sub.bounds(ty, sum, just(1))), (1, 1));
        assert_eq!(low(Prim::Xor.bounds(ty, tagged, just(3))), (2, 2));
        assert!(tagged.excludes(shifted));
    }
}
