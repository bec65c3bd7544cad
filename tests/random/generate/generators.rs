//! Generators: yielding, and making, passing, resuming, throwing into and ending them.

use eggress::ir::{Const, HeapKind, Op, Type, Value};

use super::world::Names;
use super::writer::{Scope, Writer};
use super::{Callee, GENERATORS, Role, Statement};

pub const STATEMENTS: &[Statement] = &[
    (50, GENERATORS, |w| w.suspend()),
    (8, GENERATORS, |w| w.suspend_while_borrowing()),
    (20, GENERATORS, |w| w.with_generator()),
    (15, GENERATORS, |w| w.drive()),
    (2, GENERATORS, |w| w.drive_current()),
];

impl Writer<'_> {
    pub fn suspend(&mut self) {
        let Some((yields, _)) = self.module.generator_types(self.this.func) else { return };
        let value = self.result(yields);
        // Without a handler, what it holds is released for it if an exception is thrown in.
        let sent = if self.handler().is_some() || self.chance(50) {
            self.emit_raising(Op::Yield, &[value])
        } else {
            self.emit(Op::Yield, &[value])
        };
        sent.into_iter().for_each(|sent| self.consume(sent, false));
    }

    fn suspend_while_borrowing(&mut self) {
        if self.mix.counts && self.this.role == Role::Generator {
            let ty = self.counted_type();
            let borrowed = self.borrow(ty);
            (0..self.rng.u32(1..3)).for_each(|_| self.suspend());
            self.read_counted(borrowed);
        }
    }

    pub fn yield_forever(&mut self) {
        let again = self.block();
        self.go_on_at(again);
        self.budget = self.rng.usize(..5);
        self.loops += 1;
        self.statements();
        self.suspend();
        // For an owner that is never read again, the verifier may refuse to infer the holds.
        for owner in self.counted.clone() {
            self.emit(Op::KeepAlive, &[owner]);
        }
        self.jump(again);
    }

    fn made_by(&self, maker: Callee) -> Type {
        self.module.signature(maker.func).results[0]
    }

    /// Assigns a new generator to `variable`, which must not hold one that is still suspended.
    fn make_generator(&mut self, variable: Value) -> bool {
        let makers = self.callees.iter().copied().filter(|&callee| {
            callee.role == Role::Generator
                && self.made_by(callee) == self.body.ty(variable)
                && self.can_call(callee)
        });
        let Some(maker) = self.pick(makers.collect::<Vec<_>>()) else { return false };
        let args = self.arguments(maker);
        self.emit_into(Op::Call(maker.func), &args, &[variable]);
        true
    }

    pub fn with_generator(&mut self) {
        let makers =
            self.callees.iter().filter(|it| it.role == Role::Generator && self.can_call(**it));
        let Some(&maker) = self.pick(makers.collect::<Vec<_>>()) else { return };
        let ty = self.made_by(maker);
        let is_counted = self.module.types.is_counted(ty);
        // Closing the outer generator would not close the inner one, whose references would leak.
        if self.this.role == Role::Generator && self.mix.counts && !is_counted {
            return;
        }
        let generator = self.variable(ty);
        let make = |w: &mut Self| assert!(w.make_generator(generator));
        if self.chance(25) {
            let condition = self.condition();
            self.either(condition, make, make);
        } else {
            make(self);
        }
        self.generators.push(generator);
        let use_it = |w: &mut Self| {
            if w.chance(50) {
                w.statements();
            }
            w.counted_loop(|w| {
                w.resume(generator);
                if w.chance(50) {
                    w.statements();
                }
            });
        };
        let publish = |w: &mut Self| {
            let current = w.module.global("current");
            if w.module.globals[current].ty != ty || w.this.role == Role::Generator || w.chance(70)
            {
                return use_it(w);
            }
            let null = w.body.constant(ty, Const::Null);
            w.emit(Op::SetGlobal(current), &[generator]);
            w.within(Scope::Cleanup(Op::SetGlobal(current), null), use_it);
        };
        match () {
            _ if is_counted => self.within(Scope::Cleanup(Op::DecRef, generator), publish),
            _ if self.mix.counts || self.chance(50) => {
                self.within(Scope::Cleanup(Op::Close, generator), publish);
            }
            _ => publish(self),
        }
        self.generators.pop();
    }

    fn drive(&mut self) {
        let Some(mut generator) = self.pick(self.generators.clone()) else { return };
        let steps = self.module.field("Task", "steps");
        if self.body.ty(generator) == self.module.types[steps].storage.ty && self.chance(25) {
            let task = self.get(Op::New(self.module.heap("Task")), &[generator]);
            generator = self.get(Op::GetField(steps), &[task]);
        }
        if self.chance(8) {
            self.emit(Op::Close, &[generator]);
            return self.renew_generator(generator);
        }
        self.resume(generator);
    }

    /// From inside a generator, this can reach one that is running.
    fn drive_current(&mut self) {
        let current = self.get(Op::GetGlobal(self.module.global("current")), &[]);
        let is_set = self.get(Op::IsInstance(self.body.ty(current).non_null()), &[current]);
        if self.this.role != Role::Method {
            self.when(is_set, |w| w.resume(current));
        }
    }

    /// Replaces a finished generator, if this function made it. If not, the next resume traps.
    fn renew_generator(&mut self, generator: Value) {
        if !self.generators.contains(&generator) || self.body.params.contains(&generator) {
            return;
        }
        let ty = self.body.ty(generator);
        let new = self.variable(ty);
        if self.make_generator(new) {
            if self.module.types.is_counted(ty) {
                self.emit(Op::DecRef, &[generator]);
            }
            self.assign(generator, new);
        }
    }

    fn resume(&mut self, generator: Value) {
        let made = self.body.ty(generator).referent().unwrap();
        let HeapKind::Generator { receives, .. } = self.module.types[made].kind else { return };
        let (op, operand) = match self.chance(15) {
            true => (Op::ResumeThrow, Some(self.exception())),
            false => (Op::Resume, receives.map(|ty| self.scalar(ty))),
        };
        let args: Vec<Value> = [generator].into_iter().chain(operand).collect();
        if op == Op::Resume && !self.mix.generators_throw {
            let results = self.emit(op, &args);
            return self.accept_resumption(generator, &results);
        }
        let ([success, failure], after) = (self.attempt(op, &args), self.block());
        let exception = self.variable(Type::any());
        self.body.blocks[failure].params.push(exception);
        self.at = failure;
        self.consume(exception, false);
        self.renew_generator(generator);
        self.jump(after);
        self.at = success;
        self.accept_resumption(generator, &self.body.blocks[success].params.clone());
        self.go_on_at(after);
    }

    fn accept_resumption(&mut self, generator: Value, results: &[Value]) {
        let &[more, value] = results else { unreachable!() };
        let finished = |w: &mut Self| {
            match w.body.ty(value) {
                ty if w.module.types.is_counted(ty) => drop(w.emit(Op::DecRef, &[value])),
                _ => w.consume(value, true),
            }
            w.renew_generator(generator);
        };
        self.either(more, |w| w.accept(vec![value]), finished);
    }
}
