//! Small loops that only sum, branch on an invariant, read what they wrote or swap their variables,
//! and chains of comparisons.

use eggress::ir::{Exit, Op, Prim, Type, Value};

use super::world::Names;
use super::writer::Writer;
use super::{BRIL, Flavour, SHAPES, Statement};

pub const STATEMENTS: &[Statement] = &[
    (30, SHAPES, |w| w.comparisons()),
    (30, SHAPES, |w| w.sums()),
    (25, SHAPES, |w| w.invariant_branch()),
    (35, SHAPES, |w| w.recurrence()),
    (25, SHAPES, |w| w.swaps()),
    (3, BRIL, |w| w.sums()),
    (3, BRIL, |w| w.invariant_branch()),
    (4, BRIL, |w| w.recurrence()),
    (3, BRIL, |w| w.swaps()),
];

/// The cells that a recurrence works on.
const CELLS: i64 = 12;

impl Writer<'_> {
    fn offset(&mut self, value: Value, by: i64) -> Value {
        let by = self.int(by);
        self.get(Prim::Add, &[value, by])
    }

    /// A loop that steps from `start` by `stride`, about `trips` times. Its counter may wrap.
    fn stepping(
        &mut self,
        start: Value,
        trips: Value,
        stride: i64,
        write: impl FnOnce(&mut Self, Value),
    ) {
        use Prim::*;
        let step = self.int(stride);
        let distance = self.get(Mul, &[trips, step]);
        let (bound, counter) = (self.get(Add, &[start, distance]), self.copy(Type::I64, start));
        let tests_first = self.chance(60);
        let mut tests = if stride > 0 { vec![Lt, Lt, Le, LtU, LeU] } else { vec![Gt, Gt, Ge, GtU] };
        tests.extend(if tests_first { Some(Ne) } else { None });
        tests.retain(|&test| self.has(test, Type::I64));
        let (test, tests_old) = (self.one_of(&tests), self.chance(25));
        let [head, inside, done] = [(); 3].map(|()| self.block());
        self.go_on_at(head);
        if tests_first {
            let more = self.get(test, &[counter, bound]);
            self.end(Exit::Branch, &[more], &[inside, done]);
        } else {
            self.jump(inside);
        }
        self.at = inside;
        write(self, counter);
        let old = self.copy(Type::I64, counter);
        self.emit_into(Add, &[counter, step], &[counter]);
        if tests_first {
            self.jump(head);
        } else {
            let more = self.get(test, &[if tests_old { old } else { counter }, bound]);
            self.end(Exit::Branch, &[more], &[head, done]);
        }
        self.at = done;
        if self.chance(30) {
            self.emit(Op::Print, &[counter]);
        }
    }

    fn any_loop(&mut self, write: impl FnOnce(&mut Self, Value)) {
        let (small, many) = (self.rng.i64(-3..4), self.rng.i64(17..25));
        let start = if self.chance(50) { self.int(small) } else { self.unknown() };
        let trips = if self.chance(30) { self.int(many) } else { self.below(11) };
        let stride = self.one_of(&[1, 1, 1, -1, -1, 2, -3]);
        self.stepping(start, trips, stride, write);
    }

    fn unknown_variable(&mut self) -> Value {
        let first = self.unknown();
        self.copy(Type::I64, first)
    }

    /// A loop with no effect, whose sums may be read afterwards.
    fn sums(&mut self) {
        let (sums, factor) = ([(); 2].map(|()| self.unknown_variable()), self.unknown());
        self.any_loop(|w, counter| {
            for sum in sums {
                let terms = [
                    counter,
                    counter,
                    factor,
                    w.get(Prim::Mul, &[counter, factor]),
                    w.offset(counter, 2),
                    sums[0],
                ];
                let (term, prim) = (w.one_of(&terms), w.one_of(&[Prim::Add, Prim::Add, Prim::Sub]));
                let operands =
                    w.one_of(&[[sum, term], [sum, term], [sum, term], [term, sum], [factor, term]]);
                w.emit_into(prim, &operands, &[sum]);
            }
        });
        for sum in sums {
            if self.chance(60) {
                self.emit(Op::Print, &[sum]);
            }
        }
    }

    fn invariant_branch(&mut self) {
        let (condition, sum) = (self.condition(), self.unknown_variable());
        let condition = self.copy(Type::Bool, condition);
        self.any_loop(|w, counter| {
            if w.chance(30) {
                w.emit(Op::Print, &[counter]);
            }
            w.either(
                condition,
                |w| w.emit_into(Prim::Mul, &[sum, counter], &[sum]),
                |w| drop(w.emit(Op::Print, &[sum])),
            );
            if w.chance(15) {
                w.emit_into(Prim::Not, &[condition], &[condition]);
            }
        });
        self.emit(Op::Print, &[sum]);
    }

    fn swaps(&mut self) {
        let [a, b] = [(); 2].map(|()| self.unknown_variable());
        self.any_loop(|w, counter| {
            if w.chance(50) {
                return drop(w.emit(Op::Print, &[counter]));
            }
            let sum = w.get(Prim::Add, &[a, b]);
            w.assign(a, b);
            w.assign(b, sum);
        });
        self.emit(Op::Print, &[a]);
    }

    /// Loads and stores near a counter, through two names that may be one array.
    fn recurrence(&mut self) {
        let has_arrays = self.mix.flavour != Flavour::Bril;
        let ty = if has_arrays { self.module.heap("Ints") } else { self.array_of(Type::I64) };
        let store = |w: &mut Self, array: Value, index: Value, value: Value| {
            if has_arrays {
                w.emit(Op::SetItem(ty), &[array, index, value]);
            } else {
                let cell = w.get(Op::PtrAdd, &[array, index]);
                w.emit(Op::Store(ty), &[cell, value]);
            }
        };
        let load = |w: &mut Self, array: Value, index: Value| {
            if has_arrays {
                return w.get(Op::GetItem(ty), &[array, index]);
            }
            let cell = w.get(Op::PtrAdd, &[array, index]);
            w.get(Op::Load(ty), &[cell])
        };
        let arrays = [(); 2].map(|()| {
            let extra = self.below(2);
            let length = self.offset(extra, CELLS);
            let array =
                self.get(if has_arrays { Op::MallocArray(ty) } else { Op::Alloc(ty) }, &[length]);
            for index in 0..CELLS {
                let (index, value) = (self.int(index), self.int(index * index));
                store(self, array, index, value);
            }
            array
        });
        let (alias, is_same) = (self.copy(self.body.ty(arrays[1]), arrays[1]), self.condition());
        self.when(is_same, |w| w.assign(alias, arrays[0]));
        let (sum, stride) = (self.unknown_variable(), self.one_of(&[1, -1]));
        let (start, trips) = (self.int(if stride > 0 { 2 } else { CELLS - 3 }), self.below(7));
        self.stepping(start, trips, stride, |w, counter| {
            let access = |w: &mut Self, array: Value, by: i64, is_store: bool| {
                let index = w.offset(counter, by);
                if is_store {
                    return store(w, array, index, sum);
                }
                let value = load(w, array, index);
                w.emit_into(Prim::Add, &[sum, value], &[sum]);
            };
            let disturb = |w: &mut Self| {
                let (array, by) = (w.one_of(&[arrays[0], arrays[1], alias]), w.rng.i64(-2..3));
                let (condition, is_store) = (w.get(Prim::Lt, &[sum, trips]), w.chance(60));
                match w.rng.u32(..8) {
                    0 => w.when(condition, |w| access(w, array, by, is_store)),
                    1 | 2 => access(w, array, by, is_store),
                    3 => drop(w.emit(Op::Print, &[sum])),
                    _ => {}
                }
            };
            disturb(w);
            access(w, arrays[0], -stride, false);
            disturb(w);
            let is_store = w.chance(60);
            access(w, arrays[0], 0, is_store);
            disturb(w);
        });
        let index = self.below(CELLS);
        let last = load(self, arrays[0], index);
        self.emit(Op::Print, &[sum, last]);
        for array in arrays.into_iter().filter(|_| !has_arrays) {
            self.emit(Op::Free, &[array]);
        }
    }

    fn comparisons(&mut self) {
        use Prim::*;
        let base = self.one_of(&[0, 0, -3, 100, i64::MAX - 7, i64::MIN]);
        let near = if self.chance(70) { self.below(10) } else { self.unknown() };
        let (subject, done) = (self.offset(near, base.wrapping_sub(1)), self.block());
        let compare = |w: &mut Self| {
            let (prim, case) =
                (w.one_of(&[Eq, Eq, Eq, Eq, Eq, Eq, Eq, Ne, Lt, Ge, LeU]), w.rng.i64(0..8));
            let case = w.int(base + case);
            let operands = w.one_of(&[[subject, case], [case, subject]]);
            w.get(prim, &operands)
        };
        for arm in 0..self.rng.i64(3..8) {
            let mut holds = compare(self);
            if self.chance(20) {
                let other = compare(self);
                holds = self.get(Or, &[holds, other]);
            }
            let next = self.fork(holds);
            let arm = self.int(arm);
            self.emit(Op::Print, &[arm]);
            self.jump(done);
            self.at = next;
            if self.chance(5) {
                self.emit(Op::Print, &[subject]);
            }
        }
        self.go_on_at(done);
    }
}
