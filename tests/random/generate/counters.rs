//! Loops whose counters step in every way, may wrap, and are functions of each other.

use eggress::ir::{Block, Exit, Op, Prim, Type, Value};

use super::related::Around;
use super::writer::Writer;
use super::{ALL, Flavour, INTEGERS, Statement};

pub const STATEMENTS: &[Statement] = &[
    (2, ALL, |w| w.bounded_loop()),
    (50, INTEGERS, |w| w.bounded_loop()),
    (2, ALL, |w| w.related_counters(&[])),
    (40, INTEGERS, |w| w.related_counters(&[])),
];

const DEEPEST: u32 = 2;

/// A variable, and what each iteration adds to it.
#[derive(Clone, Copy)]
struct Counter {
    value: Value,
    step: Value,
}

impl Writer<'_> {
    /// Goes on if `stays`, and otherwise leaves for `done`.
    fn stay_if(&mut self, stays: Value, done: Block) {
        let inside = self.block();
        if self.chance(30) {
            let leaves = self.get(Prim::Not, &[stays]);
            self.end(Exit::Branch, &[leaves], &[done, inside]);
        } else {
            self.end(Exit::Branch, &[stays], &[inside, done]);
        }
        self.at = inside;
    }

    fn advance(&mut self, counter: Value, step: i64, is_checked: bool) {
        let (prim, step) = match (is_checked, self.chance(70) == (step > 0)) {
            (false, true) => (Prim::Add, step),
            (false, false) => (Prim::Sub, step.wrapping_neg()),
            (true, true) => (Prim::AddOvf, step),
            (true, false) => (Prim::SubOvf, step.wrapping_neg()),
        };
        let step = self.number(self.body.ty(counter), step);
        self.emit_into(prim, &[counter, step], &[counter]);
    }

    /// Whether `counter` may go on towards `limit`, by a test that mostly fits its direction.
    fn goes_on(&mut self, counter: Value, limit: Value, rises: bool) -> Value {
        use Prim::*;
        let mut args = [counter, limit];
        let mut is_less = rises != self.chance(5);
        if self.chance(30) {
            args.reverse();
            is_less = !is_less;
        }
        let prims = if is_less { [Lt, Lt, Le, Ne, LtU, LeU] } else { [Gt, Gt, Ge, Ne, GtU, GeU] };
        let prim = self.operator(&prims, self.body.ty(counter)).unwrap();
        self.get(prim, &args)
    }

    /// A counter that is compared with its start and its limit, in the loop and after it. Its own
    /// test may never end the loop, so a second one does.
    fn bounded_loop(&mut self) {
        let around = self.around();
        let [mut start, mut limit] = [(); 2]
            .map(|()| if self.chance(45) { self.constant_near(around) } else { self.near(around) });
        let rises = self.chance(60);
        if self.chance(40) {
            [start, limit] = self.before_wrapping(around.ty, rises);
        }
        if self.chance(40) {
            let enters = self.goes_on(start, limit, rises);
            self.when(enters, |w| w.count(around, [start, limit], rises));
        } else {
            self.count(around, [start, limit], rises);
        }
    }

    /// A start just before a place where signed or unsigned numbers wrap, and a limit at that place.
    fn before_wrapping(&mut self, ty: Type, rises: bool) -> [Value; 2] {
        let most = if ty == Type::I32 { i32::MAX.into() } else { i64::MAX };
        let (ends, back) = if rises { ([most, most, -1], -1) } else { ([!most, !most, 0], 1) };
        let (end, behind) = (self.one_of(&ends), self.rng.i64(0..5));
        let start = if self.chance(20) { 1 } else { end + back * behind };
        let (start, mut limit) =
            (self.number(ty, start), self.number(ty, end + back * (behind / 3)));
        if self.chance(50) {
            let less = self.below(2);
            let less = if ty == Type::I32 { self.get(Prim::Wrap, &[less]) } else { less };
            limit = self.get(if rises { Prim::Sub } else { Prim::Add }, &[limit, less]);
        }
        [start, limit]
    }

    fn count(&mut self, around: Around, [start, limit]: [Value; 2], rises: bool) {
        let (trips, sign) = (self.int(9), if rises { 1 } else { -1 });
        let (counter, left) = (self.copy(around.ty, start), self.copy(Type::I64, trips));
        let limit = self.copy(around.ty, limit);
        let is_checked = self.mix.flavour != Flavour::Bril && self.chance(12);
        let [head, done] = [(); 2].map(|()| self.block());
        let show = |w: &mut Self| {
            let now = w.copy(around.ty, counter);
            let prim = w.one_of(&[Prim::Lt, Prim::Le, Prim::Gt, Prim::Ge, Prim::Eq]);
            let answer = w.get(prim, &[now, limit]);
            w.emit(Op::Print, &[answer]);
            if w.chance(60) {
                w.examine(around, &[start, limit, now], 3);
            }
        };
        let test = |w: &mut Self| {
            let stays = w.goes_on(counter, limit, rises);
            w.stay_if(stays, done);
        };
        self.go_on_at(head);
        if self.chance(50) {
            show(self);
        }
        let place = self.rng.u32(..8);
        if place < 5 {
            test(self);
        }
        self.advance(left, -1, false);
        let has_trips = self.with_number(Prim::Gt, left, 0);
        self.stay_if(has_trips, done);
        show(self);
        if self.chance(8) {
            self.advance(limit, sign, false);
        }
        let longest = if around.ty == Type::I32 { i32::MAX.into() } else { i64::MAX };
        if self.chance(85) {
            let step = self.one_of(&[1, 1, 1, 1, 1, 2, 2, 2, 3, longest]);
            self.advance(counter, sign * step, is_checked);
        }
        if self.chance(30) {
            let (condition, step) = (self.condition(), self.one_of(&[1, 1, 2, 3, -1]));
            let (goes_round, is_checked) = (self.chance(30), is_checked && self.chance(70));
            let after = self.fork(condition);
            self.advance(counter, sign * step, is_checked);
            self.jump(if goes_round { head } else { after });
            self.at = after;
        }
        if place > 3 {
            test(self);
        }
        self.jump(head);
        self.at = done;
        show(self);
    }

    /// A start or a step: a small constant, or one of `values`.
    fn small_or_one_of(&mut self, ty: Type, smalls: &[i64], values: &[Value]) -> Value {
        if self.chance(35) {
            return self.one_of(values);
        }
        let small = self.one_of(smalls);
        self.number(ty, small)
    }

    /// Counters that start or step alike. `outer` has values of the loop around them.
    fn related_counters(&mut self, outer: &[Value]) {
        let mut around = self.around();
        around.ty = outer.first().map_or(around.ty, |&it| self.body.ty(it));
        let ty = around.ty;
        let mut fixed = vec![self.near(around), self.near(around)];
        fixed.extend(outer);
        let (trips, zero, one) = (self.below(4), self.number(ty, 0), self.number(ty, 1));
        let trips = if ty == Type::I32 { self.get(Prim::Wrap, &[trips]) } else { trips };
        let mut counters = vec![Counter { value: self.copy(ty, zero), step: one }];
        for _ in 0..self.rng.u32(1..4) {
            let start = self.small_or_one_of(ty, &[0, 0, 0, 5], &fixed);
            let step = self.small_or_one_of(ty, &[1, 1, 1, 2, -1, 4], &fixed[..1]);
            counters.push(Counter { value: self.copy(ty, start), step });
        }
        let [head, done] = [(); 2].map(|()| self.block());
        self.go_on_at(head);
        let at_top = self.chance(70);
        let test = |w: &mut Self| {
            let stays = w.get(Prim::Lt, &[counters[0].value, trips]);
            w.stay_if(stays, done);
        };
        if at_top {
            test(self);
        }
        self.loops += 1;
        for _ in 0..self.rng.u32(..4) {
            self.read_counters(&counters, &fixed);
        }
        if self.loops < DEEPEST && self.chance(35) {
            let mut values: Vec<Value> = counters.iter().map(|it| it.value).collect();
            values.push(self.get(Prim::Mul, &[values[0], values[1]]));
            self.related_counters(&values);
        }
        self.loops -= 1;
        for counter in &counters {
            self.emit_into(Prim::Add, &[counter.value, counter.step], &[counter.value]);
        }
        if self.chance(25) {
            let (condition, count) = (self.condition(), self.rng.usize(1..counters.len()));
            let last = &counters[counters.len() - count..];
            self.when(condition, |w| last.iter().for_each(|it| w.advance(it.value, 3, false)));
        }
        if !at_top {
            test(self);
        }
        self.jump(head);
        self.at = done;
        for counter in &counters {
            if self.chance(50) {
                self.emit(Op::Print, &[counter.value]);
            }
        }
    }

    /// Prints a multiple of a counter, or a sum of two in which the steps mostly cancel.
    fn read_counters(&mut self, counters: &[Counter], fixed: &[Value]) {
        let [a, b] = [self.one_of(counters), self.one_of(counters)];
        if self.chance(30) {
            let (last, factor) = (counters[counters.len() - 1], self.one_of(&[5, 4, -3]));
            let product = self.with_number(Prim::Mul, last.value, factor);
            self.emit(Op::Print, &[product]);
            return;
        }
        let [x, y] = match self.chance(50) {
            true => [[a.value, b.step], [b.value, a.step]].map(|it| self.get(Prim::Mul, &it)),
            false => [a.value, b.value],
        };
        let mut sum = self.get(Prim::Sub, &[x, y]);
        if self.chance(50) {
            let [plus, minus] = [self.one_of(fixed), self.one_of(fixed)];
            sum = self.get(Prim::Add, &[x, plus]);
            sum = self.get(Prim::Sub, &[sum, minus]);
            sum = self.get(Prim::Sub, &[sum, y]);
        }
        self.emit(Op::Print, &[sum]);
    }
}
