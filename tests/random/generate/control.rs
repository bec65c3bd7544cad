//! Branches, switches, loops of any shape, early exits and exceptions.

use eggress::ir::{Block, Exit, Op, Prim, Type, Value};

use super::world::Names;
use super::writer::{Scope, Writer};
use super::{ALL, EIR, Statement};

pub const STATEMENTS: &[Statement] = &[
    (10, ALL, |w| w.diamond()),
    (5, ALL, |w| w.one_armed()),
    (1, ALL, |w| w.assigned_on_one_arm()),
    (2, EIR, |w| w.switch()),
    (10, ALL, |w| w.counted_loop(Writer::statements)),
    (2, ALL, |w| w.tangle()),
    (3, ALL, |w| w.early_exit()),
    (3, EIR, |w| w.try_catch()),
    (3, EIR, |w| w.throw()),
];

const DEEPEST_LOOP: u32 = 3;

impl Writer<'_> {
    fn diamond(&mut self) {
        let condition = self.condition();
        self.either(condition, Self::statements, Self::statements);
    }

    fn one_armed(&mut self) {
        let condition = self.condition();
        self.when(condition, Self::statements);
    }

    /// A variable that is read only on the paths that assigned it.
    fn assigned_on_one_arm(&mut self) {
        let Some(ty) = self.pick_variable(|_| true).map(|variable| variable.ty) else { return };
        let (condition, late) = (self.condition(), self.variable(ty));
        let condition = self.copy(Type::Bool, condition);
        self.when(condition, |w| {
            let value = w.value(ty, false);
            w.assign(late, value);
        });
        self.statements();
        self.when(condition, |w| w.consume(late, false));
    }

    fn switch(&mut self) {
        let case = if self.chance(50) { self.unknown() } else { self.below(4) };
        let arms: Vec<Block> = (0..self.rng.usize(2..5)).map(|_| self.block()).collect();
        let edges: Vec<Block> = (0..self.rng.usize(2..6)).map(|_| self.one_of(&arms)).collect();
        self.end(Exit::Switch, &[case], &edges);
        for (at, &arm) in arms[..arms.len() - 1].iter().enumerate() {
            self.at = arm;
            self.statements();
            let next = if self.chance(25) { at + 1 } else { arms.len() - 1 };
            self.jump(arms[next]);
        }
        self.at = arms[arms.len() - 1];
    }

    /// Counts up or down, tests at the top or the bottom, and may have a second way in.
    pub fn counted_loop(&mut self, write: impl FnOnce(&mut Self)) {
        if self.loops >= DEEPEST_LOOP {
            return write(self);
        }
        let trips = self.rng.i64(0..5);
        let trips = if self.chance(40) { self.int(trips) } else { self.below(4) };
        let (zero, stride) = (self.int(0), self.one_of(&[1, 1, 1, 2]));
        let (first, limit, step, test) = match self.rng.u32(..4) {
            0 => (trips, zero, Prim::Sub, Prim::Gt),
            1 => (zero, trips, Prim::Add, Prim::Le),
            _ => (zero, trips, Prim::Add, Prim::Lt),
        };
        let counter = self.copy(Type::I64, first);
        let [head, inside, next, done] = [(); 4].map(|()| self.block());
        match self.rng.u32(..12) {
            0..3 => self.jump(inside),
            3 => {
                let side_door = self.condition();
                self.end(Exit::Branch, &[side_door], &[inside, head]);
            }
            _ => self.jump(head),
        }
        self.at = head;
        let more = self.get(test, &[counter, limit]);
        self.end(Exit::Branch, &[more], &[inside, done]);

        self.at = inside;
        self.loops += 1;
        if self.chance(60) {
            self.consume(counter, false);
        }
        self.within(Scope::Label(done), |w| w.within(Scope::Label(next), write));
        self.loops -= 1;
        self.go_on_at(next);
        let stride = self.int(stride);
        self.emit_into(step, &[counter, stride], &[counter]);
        self.jump(head);
        self.at = done;
    }

    /// A few blocks with edges any way between them, often irreducible.
    fn tangle(&mut self) {
        if self.loops >= DEEPEST_LOOP - 1 {
            return;
        }
        let knots: Vec<Block> = (0..self.rng.usize(2..5)).map(|_| self.block()).collect();
        let (done, steps) = (self.block(), self.rng.i64(2..7));
        let steps = self.int(steps);
        let left = self.copy(Type::I64, steps);
        let branch_to_knots = |w: &mut Self| {
            let (condition, targets) = (w.condition(), [w.one_of(&knots), w.one_of(&knots)]);
            w.end(Exit::Branch, &[condition], &targets);
        };
        branch_to_knots(self);
        self.loops += 1;
        for &knot in &knots {
            self.at = knot;
            self.within(Scope::Label(done), Self::statements);
            let (one, zero, onwards) = (self.int(1), self.int(0), self.block());
            self.emit_into(Prim::Sub, &[left, one], &[left]);
            let more = self.get(Prim::Gt, &[left, zero]);
            self.end(Exit::Branch, &[more], &[onwards, done]);
            self.at = onwards;
            branch_to_knots(self);
        }
        self.loops -= 1;
        self.at = done;
    }

    fn early_exit(&mut self) {
        let labels = self.scopes.iter().enumerate().filter_map(|(at, scope)| match scope {
            Scope::Label(block) => Some((at, *block)),
            _ => None,
        });
        let label = self.pick(labels.collect::<Vec<_>>());
        let condition = self.condition();
        let after = self.fork(condition);
        if self.chance(40) {
            self.statements();
        }
        match label {
            _ if self.has(Op::Select, Type::Bool) && self.dares() => {
                self.end(Exit::Unreachable, &[], &[]);
            }
            Some((kept, block)) if self.chance(85) => {
                self.unwind(kept);
                self.jump(block);
            }
            _ => self.leave(),
        }
        self.at = after;
    }

    pub fn catching(&mut self, write: impl FnOnce(&mut Self)) {
        let (handler, after) = (self.block(), self.block());
        let null = self.constant(Type::any(), eggress::ir::Const::Null);
        let caught = self.copy(Type::any(), null);
        self.within(Scope::Handler(handler, caught), write);
        self.jump(after);
        self.at = handler;
        if self.chance(70) {
            self.consume(caught, false);
        }
        if self.chance(50) {
            self.statements();
        }
        self.go_on_at(after);
    }

    fn try_catch(&mut self) {
        self.catching(|w| {
            w.statements();
            if w.chance(50) {
                w.call()
            } else {
                w.throw()
            }
            w.statements();
        });
    }

    /// Writes something that may raise, under a new handler unless an exception has somewhere to go.
    pub fn raising(&mut self, write: impl FnOnce(&mut Self)) {
        if self.this.throws || self.handler().is_some() {
            write(self)
        } else {
            self.catching(write)
        }
    }

    pub fn exception(&mut self) -> Value {
        let name = self.one_of(&["Box", "Node"]);
        self.reference(self.module.reference(name), false)
    }

    fn throw(&mut self) {
        self.raising(|w| {
            let condition = w.condition();
            let after = w.fork(condition);
            let exception = w.exception();
            w.raise(exception);
            w.at = after;
        });
    }
}
