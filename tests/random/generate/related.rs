//! Integers that are related to each other: each is computed from, or compared with, earlier ones.
//!
//! They lie close together, often at an end of their type, so that a test which is off by one or
//! which forgets that sums wrap gives another answer.

use eggress::ir::{Const, Op, Prim, Type, Value};

use super::writer::Writer;
use super::{ALL, Flavour, INTEGERS, Statement};

pub const STATEMENTS: &[Statement] = &[
    (3, ALL, |w| w.relate()),
    (90, INTEGERS, |w| w.relate()),
    (50, INTEGERS, |w| w.compare_checked()),
];

const COMPARISONS: &[Prim] = &[
    Prim::Lt,
    Prim::Lt,
    Prim::Le,
    Prim::Gt,
    Prim::Ge,
    Prim::Eq,
    Prim::Ne,
    Prim::LtU,
    Prim::LeU,
    Prim::GtU,
    Prim::GeU,
];
const MASKS: &[i64] = &[1, 3, 7, 7, 12, 15, 255, -2, -4, -8, i32::MAX as i64, i64::MAX];
const DEEPEST: u32 = 4;

/// A type, and the number that its values lie around.
#[derive(Clone, Copy)]
pub struct Around {
    pub ty: Type,
    centre: i64,
}

impl Writer<'_> {
    pub fn around(&mut self) -> Around {
        let is_narrow = self.mix.flavour != Flavour::Bril && self.chance(35);
        let ty = if is_narrow { Type::I32 } else { Type::I64 };
        let most = if is_narrow { i32::MAX.into() } else { i64::MAX };
        Around { ty, centre: self.one_of(&[0, 0, 0, 0, -3, most - 4, most - 2, !most, 125, 253]) }
    }

    /// `value`, wrapped to fit `ty`.
    pub fn number(&mut self, ty: Type, value: i64) -> Value {
        self.constant(ty, Const::int(ty, value).unwrap())
    }

    pub fn with_number(&mut self, prim: Prim, x: Value, number: i64) -> Value {
        let number = self.number(self.body.ty(x), number);
        self.get(prim, &[x, number])
    }

    pub fn constant_near(&mut self, around: Around) -> Value {
        let offset = self.rng.i64(-2..7);
        self.number(around.ty, around.centre.wrapping_add(offset))
    }

    /// A value that no statement assigns again. Its bounds may or may not be known.
    pub fn near(&mut self, around: Around) -> Value {
        let small = if self.chance(40) { self.below(8) } else { self.unknown() };
        let small = match around.ty {
            Type::I32 => self.get(Prim::Wrap, &[small]),
            _ => self.copy(Type::I64, small),
        };
        self.with_number(Prim::Add, small, around.centre)
    }

    /// One of `prims` that the target has at `ty`.
    pub fn operator(&mut self, prims: &[Prim], ty: Type) -> Option<Prim> {
        let present: Vec<Prim> = prims.iter().copied().filter(|&it| self.has(it, ty)).collect();
        self.pick(present)
    }

    /// Mostly one of the newest.
    fn recent(&mut self, pool: &[Value]) -> Value {
        let first = if self.chance(50) { pool.len().saturating_sub(2) } else { 0 };
        self.one_of(&pool[first..])
    }

    fn partner(&mut self, around: Around, pool: &[Value]) -> Value {
        match self.rng.i64(0..12) {
            0..3 => self.constant_near(around),
            small @ 3..6 => self.number(around.ty, small - 4),
            _ => self.one_of(pool),
        }
    }

    pub fn comparison(&mut self, around: Around, pool: &[Value]) -> Value {
        let mut args = [self.recent(pool), self.partner(around, pool)];
        self.rng.shuffle(&mut args);
        let prim = self.operator(COMPARISONS, around.ty).unwrap();
        self.get(prim, &args)
    }

    fn related_test(&mut self, around: Around, pool: &[Value]) -> Value {
        let first = self.comparison(around, pool);
        match self.rng.u32(..10) {
            0 => self.get(Prim::Not, &[first]),
            1 | 2 => {
                let (prim, second) =
                    (self.one_of(&[Prim::And, Prim::Or]), self.comparison(around, pool));
                self.get(prim, &[first, second])
            }
            _ => first,
        }
    }

    /// An operator that cannot trap, on values of `pool`.
    pub fn derived(&mut self, around: Around, pool: &[Value]) -> Value {
        use Prim::*;
        let x = self.recent(pool);
        let (prims, numbers): (&[Prim], &[i64]) = match self.rng.u32(..14) {
            0..2 => (&[And, And, Or, Xor], MASKS),
            2 => (&[Shl, Shr, ShrU], &[1, 2, 3, 31, 63]),
            3 => (&[Mul, Div, Rem, DivU, RemU], &[2, 3, 4, 8, -2]),
            4 | 5 => (&[Add, Sub, Sub, And, Or, Mul], &[]),
            6 if self.mix.flavour != Flavour::Bril => {
                let prim = self.one_of(&[Neg, Abs, Not, Extend8, Extend16, Popcnt]);
                return self.get(prim, &[x]);
            }
            7 if self.mix.flavour != Flavour::Bril => {
                let y = self.partner(around, pool);
                let condition = match self.one_of(COMPARISONS) {
                    prim if self.chance(60) => self.get(prim, &[x, y]),
                    _ => self.comparison(around, pool),
                };
                return self.get(Op::Select, &[condition, x, y]);
            }
            8 if self.mix.flavour != Flavour::Bril => {
                let widen = self.one_of(&[Extend, ExtendU]);
                let prims = if around.ty == Type::I32 { [widen, Wrap] } else { [Wrap, widen] };
                let other = self.get(prims[0], &[x]);
                let other = self.with_number(Add, other, 1);
                return self.get(prims[1], &[other]);
            }
            _ => (&[Add, Sub], &[1, 1, 1, -1, 2, 3]),
        };
        let prim = self.operator(prims, around.ty).unwrap_or(Add);
        match self.pick(numbers) {
            Some(&number) => self.with_number(prim, x, number),
            None => {
                let y = self.one_of(pool);
                self.get(prim, &[x, y])
            }
        }
    }

    fn relate(&mut self) {
        let around = self.around();
        let pool: Vec<Value> = (0..self.rng.usize(1..4)).map(|_| self.near(around)).collect();
        for _ in 0..2 {
            self.examine(around, &pool, 0);
        }
    }

    /// Compares the result of a check with one of its operands, which seldom fails the check.
    fn compare_checked(&mut self) {
        let (x, small) = (self.unknown(), self.rng.i64(-2..9));
        let y = if self.chance(70) { self.int(small) } else { self.unknown() };
        let (prim, test) = self.one_of(&[(Prim::AddOvf, Prim::Lt), (Prim::SubOvf, Prim::Eq)]);
        let result = self.get(prim, &[x, y]);
        let answer = self.get(test, &[result, x]);
        self.emit(Op::Print, &[answer]);
    }

    /// Computes from `pool`, tests it and prints, under at most [`DEEPEST`] branches. Gives a value.
    pub fn examine(&mut self, around: Around, pool: &[Value], depth: u32) -> Value {
        let mut pool = pool.to_vec();
        for _ in 0..self.rng.u32(1..4) {
            match self.rng.u32(..12) {
                0..3 => {
                    let value = self.derived(around, &pool);
                    if self.chance(50) {
                        self.emit(Op::Print, &[value]);
                    }
                    pool.push(value);
                }
                3 | 4 if depth < DEEPEST => {
                    let value = self.checked(around, &pool, depth);
                    pool.push(value);
                }
                5..9 if depth < DEEPEST => {
                    let value = self.examine_arms(around, &pool, depth);
                    pool.push(value);
                }
                _ => {}
            }
            let answer = self.related_test(around, &pool);
            self.emit(Op::Print, &[answer]);
        }
        self.recent(&pool)
    }

    fn examine_arms(&mut self, around: Around, pool: &[Value], depth: u32) -> Value {
        let (condition, joined) = (self.related_test(around, pool), self.variable(around.ty));
        let arm = |w: &mut Self, depth: u32| {
            let value = w.examine(around, pool, depth);
            w.assign(joined, value);
        };
        let mut depths = [depth + 1, DEEPEST];
        self.rng.shuffle(&mut depths);
        self.either(condition, |w| arm(w, depths[0]), |w| arm(w, depths[1]));
        joined
    }

    /// An operator that can trap, behind a test that is mostly enough.
    fn checked(&mut self, around: Around, pool: &[Value], depth: u32) -> Value {
        use Prim::*;
        let prims = [AddOvf, AddOvf, SubOvf, MulOvf, CheckIndex, Div, Rem, DivU, RemU, DivStrict];
        let prim = self.operator(&prims, around.ty).unwrap();
        let (x, y, zero) =
            (self.recent(pool), self.partner(around, pool), self.number(around.ty, 0));
        let result = self.copy(around.ty, x);
        let go_on = |w: &mut Self, value: Value| {
            let prim = w.operator(&[Lt, Eq, LtU], around.ty).unwrap();
            let other = if w.chance(70) { x } else { y };
            let answer = w.get(prim, &[value, other]);
            w.emit(Op::Print, &[value, answer]);
            w.examine(around, &[&[x, y], &[value][..]].concat(), depth + 2);
            w.assign(result, value);
        };
        let (tests, args): (&[Prim], _) = match prim {
            _ if self.dares() => (&[Le, Ge], [x, y]),
            AddOvf | SubOvf | MulOvf if around.centre != 0 || self.chance(40) => {
                let ([success, overflow], after) =
                    (self.attempt(prim.into(), &[x, y]), self.block());
                self.at = overflow;
                self.emit(Op::Print, &[y]);
                self.jump(after);
                self.at = success;
                go_on(self, self.body.blocks[success].params[0]);
                self.go_on_at(after);
                return result;
            }
            AddOvf | SubOvf | MulOvf => (&[Ne, LtU], [x, self.number(around.ty, 100)]),
            CheckIndex if self.chance(20) => (&[Lt, LeU], [x, y]),
            CheckIndex => (&[LtU], [x, y]),
            _ => (&[Ne, Gt, Lt, GtU], [y, zero]),
        };
        let test = self.operator(tests, around.ty).unwrap();
        let passes = self.get(test, &args);
        self.when(passes, |w| {
            let value = w.get(prim, &[x, y]);
            go_on(w, value);
        });
        result
    }
}
