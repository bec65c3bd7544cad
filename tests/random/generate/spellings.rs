//! One value in several spellings, so that only algebra shows it to be one: on the arms of a branch,
//! as an index, and with an operand that may be `undef`.

use eggress::ir::{Const, Op, Prim, Type, Value};

use super::world::Names;
use super::writer::Writer;
use super::{ALL, EIR, Flavour, INTEGERS, Statement};

pub const STATEMENTS: &[Statement] = &[
    (1, ALL, |w| w.equal_arms()),
    (10, INTEGERS, |w| w.equal_arms()),
    (1, ALL, |w| w.operate_on_join()),
    (15, INTEGERS, |w| w.operate_on_join()),
    (1, ALL, |w| w.factor_across_branch()),
    (8, INTEGERS, |w| w.factor_across_branch()),
    (1, EIR, |w| w.maybe_undefined()),
    (35, INTEGERS, |w| w.maybe_undefined()),
];

impl Writer<'_> {
    /// Three integers that no statement assigns again.
    pub fn terms(&mut self) -> [Value; 3] {
        [(); 3].map(|()| {
            let value = self.unknown();
            self.copy(Type::I64, value)
        })
    }

    /// `prim` on all of `terms`, in some order.
    pub fn regrouped(&mut self, prim: Prim, mut terms: [Value; 3]) -> Value {
        self.rng.shuffle(&mut terms);
        let mut args = [self.get(prim, &terms[..2]), terms[2]];
        self.rng.shuffle(&mut args);
        self.get(prim, &args)
    }

    /// `value`, plus a zero that is computed from `terms`.
    pub fn disguised(&mut self, value: Value, terms: [Value; 3]) -> Value {
        let [first, second] = [(); 2].map(|()| self.regrouped(Prim::Add, terms));
        let zero = self.get(Prim::Sub, &[first, second]);
        self.get(Prim::Add, &[value, zero])
    }

    fn equal_arms(&mut self) {
        let prims = [Prim::Add, Prim::Add, Prim::Mul, Prim::Xor, Prim::And];
        let (terms, prim) = (self.terms(), self.operator(&prims, Type::I64).unwrap());
        let (condition, joined) = (self.condition(), self.variable(Type::I64));
        let arm = |w: &mut Self| {
            let prim = if w.chance(10) { Prim::Sub } else { prim };
            let value = w.regrouped(prim, terms);
            w.assign(joined, value);
        };
        self.either(condition, arm, arm);
        self.emit(Op::Print, &[joined]);
    }

    /// An operator on a variable that each arm has set, which often folds on every arm.
    fn operate_on_join(&mut self) {
        let around = self.around();
        let (x, joined) = (self.near(around), self.variable(around.ty));
        let (condition, is_constant) = (self.comparison(around, &[x]), self.chance(50));
        let arm = |w: &mut Self| {
            let value = match is_constant {
                true => w.constant_near(around),
                false => {
                    let step = w.rng.i64(-1..3);
                    w.with_number(Prim::Add, x, step)
                }
            };
            w.assign(joined, value);
        };
        self.either(condition, arm, arm);
        if self.chance(25) {
            self.statements();
        }
        let prims = [Prim::Sub, Prim::Sub, Prim::Add, Prim::Lt, Prim::Eq, Prim::LeU, Prim::Div];
        let prim = self.operator(&prims, around.ty).unwrap();
        let other = match prim {
            Prim::Div => self.number(around.ty, 3),
            _ if is_constant && self.chance(60) => self.constant_near(around),
            _ => x,
        };
        let result = self.get(prim, &[joined, other]);
        self.emit(Op::Print, &[result]);
        if self.body.ty(result) == around.ty {
            self.examine(around, &[x, result], 3);
        }
    }

    /// Products before a branch, and their sum or difference on its arms.
    fn factor_across_branch(&mut self) {
        let [a, b, c] = self.terms();
        let mut parts = [[a, b], [a, c]].map(|it| self.get(Prim::Mul, &it));
        if self.chance(30) {
            let quotient = self.with_number(Prim::Add, c, 2);
            let quotient = self.get(Prim::Div, &[a, quotient]);
            let divisor = self.with_number(Prim::Add, c, 2);
            parts = [a, self.get(Prim::Mul, &[quotient, divisor])];
        }
        let arm = |w: &mut Self| {
            let value = match w.one_of(&[Prim::Add, Prim::Sub, Prim::Sub]) {
                _ if w.chance(25) => w.one_of(&parts),
                prim => w.get(prim, &parts),
            };
            w.emit(Op::Print, &[value]);
        };
        let condition = self.condition();
        self.either(condition, arm, arm);
    }

    /// Computes with a value that is `undef` unless a condition holds, and looks only if it does.
    /// What does not depend on that value is printed in any case, and has to stay defined.
    fn maybe_undefined(&mut self) {
        assert_ne!(self.mix.flavour, Flavour::Bril, "there, computing with `undef` is a fault");
        let ([a, b, c], condition) = (self.terms(), self.condition());
        let (is_defined, undef) =
            (self.copy(Type::Bool, condition), self.body.constant(Type::I64, Const::Undef));
        let doubtful = self.copy(Type::I64, undef);
        self.when(is_defined, |w| w.assign(doubtful, c));
        let doubtful =
            if self.chance(50) { self.with_number(Prim::Add, doubtful, 1) } else { doubtful };
        let sure = self.get(Prim::Add, &[a, b]);
        let sum = self.regrouped(Prim::Add, [a, b, doubtful]);
        let mut equal = [sure, self.get(Prim::Sub, &[sum, doubtful])];
        let mut others = Vec::new();
        match self.rng.u32(..6) {
            4 | 5 => {
                // The cheapest way to the first is from the second, which has other uses.
                let [x, y] = [a, b].map(|it| self.get(Prim::Xor, &[it, doubtful]));
                let right = self.get(Prim::Xor, &[y, c]);
                equal[1] = self.get(Prim::Xor, &[x, right]);
                others = vec![x, y, right];
                let again = self.get(Prim::Xor, &[b, c]);
                equal[0] = self.get(Prim::Xor, &[again, a]);
            }
            0 => equal = self.through_array(equal),
            1 => equal = self.through_loop(equal),
            2 => equal[0] = self.regrouped(Prim::Add, [a, b, c]),
            _ => equal[1] = self.get(Op::Select, &[is_defined, equal[1], doubtful]),
        }
        self.emit(Op::Print, &[equal[0]]);
        others.push(equal[1]);
        self.when(is_defined, |w| drop(w.emit(Op::Print, &others)));
    }

    /// Stores both `values` in a long array, and loads them again.
    fn through_array(&mut self, values: [Value; 2]) -> [Value; 2] {
        let (ints, terms) = (self.module.heap("Ints"), self.terms());
        let length = self.with_number(Prim::And, values[0], 7);
        let length = self.with_number(Prim::Add, length, 30);
        let array = self.get(Op::MallocArray(ints), &[length]);
        let mut order = [0, 1];
        self.rng.shuffle(&mut order);
        for at in order {
            let index = self.int(at as i64);
            let first = self.one_of(&values);
            self.emit(Op::SetItem(ints), &[array, index, first]);
            let index = self.disguised(index, terms);
            self.emit(Op::SetItem(ints), &[array, index, values[at]]);
        }
        [0, 1].map(|at| {
            let index = self.int(at);
            self.get(Op::GetItem(ints), &[array, index])
        })
    }

    /// Steps both `values` alike in a loop, where only the second is read.
    fn through_loop(&mut self, values: [Value; 2]) -> [Value; 2] {
        let [idle, busy] = values.map(|it| self.copy(Type::I64, it));
        let mixed = self.copy(Type::I64, busy);
        self.counted_loop(|w| {
            let five = w.int(5);
            w.emit_into(Prim::Xor, &[mixed, busy], &[mixed]);
            w.emit_into(Prim::Add, &[idle, five], &[idle]);
            w.emit_into(Prim::Add, &[busy, five], &[busy]);
        });
        [idle, mixed]
    }
}
