//! What the parameters of a counted loop hold in its last iteration, without running the others.
//!
//! With `n` iterations before the last, a sum of invariants has grown by `n` times each, and a sum
//! of a counter by `n` times its start and `n(n - 1)/2` times its step. Integers wrap, so this is
//! exact for any `n`, which is unsigned.

use smallvec::SmallVec;

use crate::analysis::Loop;
use crate::analysis::counters::{Counter, ExitTest, Induction, passed};
use crate::flow::Context;
use crate::ir::{Appender, Block, Body, Const, Edge, Exit, Op, Prim, Terminator, Type, Value};

/// How many values the next value of a parameter may be made from.
const LONGEST_SUM: usize = 12;

#[derive(Clone, Copy)]
enum Source {
    Invariant(Value),
    Counter(Counter),
}

/// A value, and the multiplications and shifts by invariants that it goes through.
#[derive(Clone)]
struct Term<T> {
    source: T,
    scalings: SmallVec<[(Prim, Value); 2]>,
    is_negative: bool,
}

/// The next value of a parameter.
struct Sum {
    /// The parameter's place.
    index: usize,
    /// Whether the terms are added to the parameter, or else replace it.
    accumulates: bool,
    terms: Vec<Term<Source>>,
}

pub(super) struct ClosedForm {
    test: ExitTest,
    rises: bool,
    can_shift: bool,
    sums: Vec<Sum>,
}

impl ClosedForm {
    /// The form of the parameters that are `needed`, for a loop with one exit.
    pub fn find(
        body: &Body,
        cx: Context<'_>,
        induction: &Induction,
        of: Loop,
        needed: impl Fn(Value) -> bool,
    ) -> Option<Self> {
        let test = *induction.exit_tests(body, of).first()?;
        let (stride, ty) = (test.counter.stride(body)?, body.ty(test.bound));
        if stride.unsigned_abs() != 1 || !test.moves_towards_bound(stride) {
            return None;
        }
        let counters = induction.counters(body, of);
        let params = body.blocks[induction.flow.loops().header(of)].params.iter().enumerate();
        let mut sums = Vec::new();
        for (index, &param) in params.filter(|&(_, &param)| needed(param)) {
            if body.ty(param) != ty {
                return None;
            }
            sums.push(Sum::find(body, induction, of, &counters, index)?);
        }
        let can_shift = cx.module.target.has_op(Prim::ShrU.into(), ty);
        let form = Self { test, rises: stride > 0, can_shift, sums };
        let start = induction.flow.entries(of).next()?.edge(body).args[test.counter.index];
        let sums_a_counter = |sum: &Sum| {
            sum.accumulates && sum.terms.iter().any(|it| matches!(it.source, Source::Counter(_)))
        };
        let can_halve = can_shift || form.count_is_positive(body, start);
        if can_halve || !form.sums.iter().any(sums_a_counter) { Some(form) } else { None }
    }

    /// Whether the number of iterations is right as a signed number too.
    fn count_is_positive(&self, body: &Body, start: Value) -> bool {
        match self.test.stays {
            Prim::Lt | Prim::Le => {
                body.as_int(start).is_some_and(|it| (0..i32::MAX.into()).contains(&it))
            }
            Prim::Gt => body.as_int(self.test.bound).is_some_and(|it| it >= 0),
            Prim::Ge => body.as_int(self.test.bound).is_some_and(|it| it > 0),
            _ => false,
        }
    }

    /// Makes the block `before` the loop pass the values of the last iteration to the header.
    pub fn apply(&self, body: &mut Body, before: Block) {
        let ExitTest { counter, stays, mut bound, of_next, .. } = self.test;
        let term = &body.blocks[before].term;
        let (entry, pos, ty) = (term.edges[0].clone(), term.pos, body.ty(bound));
        let mut code = Code { out: body.append_to(before, pos), ty, can_shift: self.can_shift };
        let mut first = entry.args[counter.index];
        if of_next {
            first = code.emit(counter.advance, first, counter.step);
        }
        // If the first iteration is the last, values that only later ones read may be unassigned.
        let (ends, truth) = if stays == Prim::Ne { (Prim::Eq, true) } else { (stays, false) };
        code.leave_if(ends, [first, bound], truth, entry.clone());
        if matches!(stays, Prim::Le | Prim::Ge | Prim::LeU | Prim::GeU) {
            // No number lies past the last one, so with that as its bound the loop never ends.
            let past = code.emit(counter.advance, bound, counter.step);
            let endless = code.out.body.add_block(None);
            code.out.body.blocks[endless].term = Terminator::jump(endless, pos);
            code.leave_if(stays, [past, bound], true, endless.into());
            bound = past;
        }
        let (high, low) = if self.rises { (bound, first) } else { (first, bound) };
        let count = code.emit(Prim::Sub, high, low);
        let mut last = entry.clone();
        for sum in &self.sums {
            last.args[sum.index] = code.sum(sum, &entry.args, count);
        }
        code.out.jump(last);
    }
}

impl Sum {
    fn find(
        body: &Body,
        induction: &Induction,
        of: Loop,
        counters: &[Counter],
        index: usize,
    ) -> Option<Self> {
        let param = body.blocks[induction.flow.loops().header(of)].params[index];
        let next = passed(body, induction.flow.back_edges(of), index)?;
        let mut sum = Self { index, accumulates: false, terms: Vec::new() };
        let mut pending =
            vec![Term { source: next, scalings: SmallVec::new(), is_negative: false }];
        for _ in 0..=LONGEST_SUM {
            let Some(Term { source: value, mut scalings, is_negative }) = pending.pop() else {
                return Some(sum);
            };
            let is_fixed = |value: Value| induction.is_invariant(of, value);
            let counter = counters.iter().find(|it| it.param == value && it.stride(body).is_some());
            if value == param {
                if sum.accumulates || is_negative || !scalings.is_empty() {
                    return None;
                }
                sum.accumulates = true;
            } else if is_fixed(value) {
                sum.terms.push(Term { source: Source::Invariant(value), scalings, is_negative });
            } else if let Some(&counter) = counter {
                sum.terms.push(Term { source: Source::Counter(counter), scalings, is_negative });
            } else {
                let inst = induction.definitions.inst(body, value)?;
                let (Op::Prim(prim), &[mut a, mut b]) = (inst.op, &inst.args[..]) else {
                    return None;
                };
                if prim == Prim::Mul && is_fixed(a) {
                    (a, b) = (b, a);
                }
                match prim {
                    Prim::Add | Prim::Sub => {
                        let is_negative = is_negative != (prim == Prim::Sub);
                        pending.push(Term { source: b, scalings: scalings.clone(), is_negative });
                    }
                    Prim::Mul | Prim::Shl if is_fixed(b) => scalings.push((prim, b)),
                    _ => return None,
                }
                pending.push(Term { source: a, scalings, is_negative });
            }
        }
        None
    }
}

/// The end of the code before the loop.
struct Code<'a> {
    out: Appender<&'a mut Body>,
    ty: Type,
    can_shift: bool,
}

impl Code<'_> {
    /// The value of `sum` after `count` iterations, which is at least one.
    fn sum(&mut self, sum: &Sum, starts: &[Value], count: Value) -> Value {
        let mut total = if sum.accumulates { starts[sum.index] } else { self.int(0) };
        for term in &sum.terms {
            let mut value = match term.source {
                Source::Invariant(value) => value,
                Source::Counter(counter) => starts[counter.index],
            };
            if sum.accumulates {
                value = self.emit(Prim::Mul, value, count);
            }
            if let Source::Counter(counter) = term.source {
                let one = self.int(1);
                let steps = if sum.accumulates {
                    self.pairs(count)
                } else {
                    self.emit(Prim::Sub, count, one)
                };
                let moved = self.emit(Prim::Mul, steps, counter.step);
                value = self.emit(counter.advance, value, moved);
            }
            for &(prim, by) in &term.scalings {
                value = self.emit(prim, value, by);
            }
            total = self.emit(if term.is_negative { Prim::Sub } else { Prim::Add }, total, value);
        }
        total
    }

    /// `n(n - 1)/2`. The even factor is halved first, since the product may wrap.
    fn pairs(&mut self, n: Value) -> Value {
        let (one, two) = (self.int(1), self.int(2));
        let (halve, by) = if self.can_shift { (Prim::ShrU, one) } else { (Prim::Div, two) };
        let half = self.emit(halve, n, by);
        let rest = self.emit(Prim::Sub, n, half);
        let even = self.emit(Prim::Add, rest, rest);
        let odd = self.emit(Prim::Sub, even, one);
        self.emit(Prim::Mul, half, odd)
    }

    /// Takes `edge` if the comparison gives `truth`, and otherwise goes on in a new block.
    fn leave_if(&mut self, comparison: Prim, args: [Value; 2], truth: bool, edge: Edge) {
        let holds = self.out.compute(comparison, &args, Type::Bool);
        let next = self.out.body.add_block(None);
        let edges = if truth { [edge, next.into()] } else { [next.into(), edge] };
        self.out.end(Exit::Branch, &[holds], edges);
        self.out.block = next;
    }

    fn emit(&mut self, prim: Prim, a: Value, b: Value) -> Value {
        self.out.compute(prim, &[a, b], self.ty)
    }

    fn int(&mut self, value: i64) -> Value {
        self.out.body.constant(self.ty, Const::int(self.ty, value).unwrap_or(Const::Undef))
    }
}
