//! Writing one function: its variables, its blocks, and what has to be undone on the way out.

use eggress::ir::{
    Block, Body, Const, Edge, Exit, HeapKind, Inst, Module, Op, Pos, Terminator, Type, Value,
};
use fastrand::Rng;

use super::cells::Pointer;
use super::{Callee, Flavour, Mix, Role};

/// A variable that is assigned wherever it is in scope, and that any statement may reassign.
#[derive(Clone, Copy)]
pub struct Variable {
    pub value: Value,
    pub ty: Type,
    pub maybe_null: bool,
}

/// Something that encloses the current statement.
#[derive(Clone, Copy)]
pub enum Scope {
    /// A place that nested code may jump ahead to.
    Label(Block),
    /// Where exceptions go, and the variable that receives them.
    Handler(Block, Value),
    /// An operation that has to run on every way out.
    Cleanup(Op, Value),
}

pub struct Writer<'a> {
    pub rng: &'a mut Rng,
    pub module: &'a Module,
    pub mix: &'a Mix,
    pub callees: &'a [Callee],
    pub this: Callee,
    pub body: Body,
    pub at: Block,
    pub variables: Vec<Variable>,
    pub pointers: Vec<Pointer>,
    /// Counted objects that stay alive while they are in scope.
    pub counted: Vec<Value>,
    pub generators: Vec<Value>,
    pub scopes: Vec<Scope>,
    /// How many loops enclose the current statement.
    pub loops: u32,
    /// How many more statements may be written.
    pub budget: usize,
}

impl<'a> Writer<'a> {
    pub fn new(
        rng: &'a mut Rng,
        module: &'a Module,
        mix: &'a Mix,
        callees: &'a [Callee],
        this: Callee,
    ) -> Self {
        let mut body = Body::default();
        let at = body.add_block(None);
        let budget = match this.role {
            // Each of its statements is long.
            Role::Main if matches!(mix.flavour, Flavour::Integers | Flavour::Shapes) => {
                rng.usize(4..10)
            }
            _ if mix.flavour == Flavour::Integers => rng.usize(1..3),
            Role::Main => rng.usize(4..40),
            Role::Generator => rng.usize(3..20),
            _ => rng.usize(1..10),
        };
        let (variables, pointers, counted, generators, scopes) = Default::default();
        Self {
            rng,
            module,
            mix,
            callees,
            this,
            body,
            at,
            variables,
            pointers,
            counted,
            generators,
            scopes,
            loops: 0,
            budget,
        }
    }

    pub fn write_function(mut self) -> Body {
        for &ty in &self.module.signature(self.this.func).params {
            let param = self.variable(ty);
            self.body.params.push(param);
            self.accept_parameter(param);
        }
        let mix = self.mix;
        for &ty in mix.scalars.iter().chain(&mix.references) {
            if self.this.role == Role::Main || ty == Type::I64 || self.chance(50) {
                let maybe_null = ty.referent().is_some() && self.chance(15);
                let first = if self.chance(70) && ty.referent().is_some() {
                    self.allocate(ty)
                } else {
                    self.value(ty, maybe_null)
                };
                let ty = if !maybe_null && self.chance(20) { ty.non_null() } else { ty };
                let value = self.variable(ty);
                self.assign(value, first);
                self.variables.push(Variable { value, ty, maybe_null });
            }
        }
        while self.budget > 0 {
            self.statements();
        }
        if self.this.role == Role::Main {
            self.budget = 5;
            self.with_generator();
        }
        self.show_state();
        if self.this.role == Role::Generator && self.chance(60) {
            self.yield_forever();
        } else {
            self.leave();
        }
        self.body
    }

    fn accept_parameter(&mut self, param: Value) {
        let ty = self.body.ty(param);
        if self.this.role == Role::Recursive && self.body.params.len() == 1 {
            return;
        }
        if self.is_generator(ty) {
            self.generators.push(param);
        } else if self.module.types.is_counted(ty) {
            self.counted.push(param);
            if self.this.consumes || self.this.role == Role::Generator {
                self.scopes.push(Scope::Cleanup(Op::DecRef, param));
            }
        } else if let Type::Ptr(_) = ty {
            self.pointers.push(Pointer::borrowed(param));
        } else {
            self.variables.push(Variable { value: param, ty, maybe_null: false });
        }
    }

    pub fn is_generator(&self, ty: Type) -> bool {
        let kind = ty.referent().map(|heap| &self.module.types[heap].kind);
        matches!(kind, Some(HeapKind::Generator { .. }))
    }

    /// A few statements.
    pub fn statements(&mut self) {
        for _ in 0..self.rng.usize(1..5) {
            if self.budget > 0 {
                self.budget -= 1;
                let write = self.one_of(&self.mix.statements);
                write(self);
            }
        }
    }

    pub fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }

    /// Whether to leave out a guard.
    pub fn dares(&mut self) -> bool {
        self.chance(self.mix.risk)
    }

    pub fn one_of<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    pub fn pick<T>(&mut self, choices: impl IntoIterator<Item = T>) -> Option<T> {
        self.rng.choice(choices.into_iter().collect::<Vec<T>>())
    }

    pub fn pick_variable(&mut self, wanted: impl Fn(&Variable) -> bool) -> Option<Variable> {
        self.rng.choice(self.variables.iter().copied().filter(wanted).collect::<Vec<_>>())
    }

    pub fn has(&self, op: impl Into<Op>, first: Type) -> bool {
        self.module.target.has_op(op.into(), first)
    }

    pub fn variable(&mut self, ty: Type) -> Value {
        let name = format!("x{}", self.body.values.len());
        self.body.add_value(ty, Some(name.into()))
    }

    pub fn constant(&mut self, ty: Type, constant: Const) -> Value {
        let value = self.body.constant(ty, constant);
        if self.module.target.immediates && self.chance(85) {
            value
        } else {
            self.get(Op::Const, &[value])
        }
    }

    pub fn int(&mut self, value: i64) -> Value {
        self.constant(Type::I64, Const::I64(value))
    }

    /// Any value of `ty`.
    pub fn value(&mut self, ty: Type, null_allowed: bool) -> Value {
        if ty.referent().is_some() { self.reference(ty, null_allowed) } else { self.scalar(ty) }
    }

    fn fresh_results(&mut self, op: Op, args: &[Value]) -> Vec<Value> {
        let types = op.check(self.module, self.this.func, &self.body.types_of(args)).unwrap();
        types.results.iter().map(|&ty| self.variable(ty)).collect()
    }

    pub fn emit_into(&mut self, op: impl Into<Op>, args: &[Value], results: &[Value]) {
        self.body.blocks[self.at].insts.push(Inst::new(op, args, results, Pos::default()));
    }

    pub fn emit(&mut self, op: impl Into<Op>, args: &[Value]) -> Vec<Value> {
        let op = op.into();
        let results = self.fresh_results(op, args);
        self.emit_into(op, args, &results);
        results
    }

    pub fn get(&mut self, op: impl Into<Op>, args: &[Value]) -> Value {
        self.emit(op, args)[0]
    }

    /// Copies `source`, which only in a program that dares can be null against the variable's type.
    pub fn assign(&mut self, variable: Value, source: Value) {
        let ty = self.body.ty(variable);
        let narrows = !self.module.types.is_subtype(self.body.ty(source), ty);
        let op = match self.body.as_const(source) {
            _ if narrows && self.mix.risk > 0 => Op::CheckedCast(ty),
            _ if narrows => Op::CastPointer(ty),
            Some(_) => Op::Const,
            None => Op::SameAs,
        };
        self.emit_into(op, &[source], &[variable]);
    }

    /// A new variable that holds `source`.
    pub fn copy(&mut self, ty: Type, source: Value) -> Value {
        let variable = self.variable(ty);
        self.assign(variable, source);
        variable
    }

    pub fn block(&mut self) -> Block {
        self.body.add_block(None)
    }

    pub fn end(&mut self, exit: Exit, args: &[Value], targets: &[Block]) {
        let edges = targets.iter().map(|&target| Edge::from(target));
        self.body.blocks[self.at].term = Terminator::new(exit, args, edges, Pos::default());
    }

    pub fn jump(&mut self, target: Block) {
        self.end(Exit::Jump, &[], &[target]);
    }

    /// Ends the block with a jump to `next`, and goes on there.
    pub fn go_on_at(&mut self, next: Block) {
        self.jump(next);
        self.at = next;
    }

    /// Branches, goes on where `condition` holds, and gives the other block.
    pub fn fork(&mut self, condition: Value) -> Block {
        let (yes, no) = (self.block(), self.block());
        self.end(Exit::Branch, &[condition], &[yes, no]);
        self.at = yes;
        no
    }

    pub fn when(&mut self, condition: Value, write: impl FnOnce(&mut Self)) {
        let after = self.fork(condition);
        write(self);
        self.go_on_at(after);
    }

    pub fn either(
        &mut self,
        condition: Value,
        yes: impl FnOnce(&mut Self),
        no: impl FnOnce(&mut Self),
    ) {
        let (other, after) = (self.fork(condition), self.block());
        yes(self);
        self.jump(after);
        self.at = other;
        no(self);
        self.go_on_at(after);
    }

    pub fn within(&mut self, scope: Scope, write: impl FnOnce(&mut Self)) {
        self.scopes.push(scope);
        write(self);
        self.scopes.pop();
        if let Scope::Cleanup(op, value) = scope {
            self.emit(op, &[value]);
        }
    }

    /// Runs the cleanups of all scopes but the first `kept`.
    pub fn unwind(&mut self, kept: usize) {
        for at in (kept..self.scopes.len()).rev() {
            if let Scope::Cleanup(op, value) = self.scopes[at] {
                self.emit(op, &[value]);
            }
        }
    }

    pub fn handler(&self) -> Option<usize> {
        self.scopes.iter().rposition(|scope| matches!(scope, Scope::Handler(..)))
    }

    pub fn has_cleanup(&self) -> bool {
        self.scopes.iter().any(|scope| matches!(scope, Scope::Cleanup(..)))
    }

    /// Ends the block by passing `exception` to the nearest handler, or to the caller.
    pub fn raise(&mut self, exception: Value) {
        self.unwind(self.handler().unwrap_or(0));
        match self.handler().map(|at| self.scopes[at]) {
            Some(Scope::Handler(block, caught)) => {
                self.assign(caught, exception);
                self.jump(block);
            }
            _ => self.end(Exit::Throw, &[exception], &[]),
        }
    }

    /// Ends the block with a `try`, and gives its two landings.
    pub fn attempt(&mut self, op: Op, args: &[Value]) -> [Block; 2] {
        let landings = [self.block(), self.block()];
        self.body.blocks[landings[0]].params = self.fresh_results(op, args);
        self.end(Exit::Try(op), args, &landings);
        landings
    }

    /// An operation that may raise.
    pub fn emit_raising(&mut self, op: Op, args: &[Value]) -> Vec<Value> {
        if !self.has_cleanup() && self.handler().is_none() {
            return self.emit(op, args);
        }
        let [success, failure] = self.attempt(op, args);
        let exception = self.variable(Type::any());
        self.body.blocks[failure].params.push(exception);
        self.at = failure;
        self.raise(exception);
        self.at = success;
        self.body.blocks[success].params.clone()
    }

    /// Makes `value` matter: stores it in a variable, or prints it.
    pub fn consume(&mut self, value: Value, maybe_null: bool) {
        let ty = self.body.ty(value);
        if ty.referent().is_some() {
            return self.consume_reference(value, maybe_null);
        }
        match self.pick_variable(|variable| variable.ty == ty) {
            Some(variable) if ty == Type::I64 && self.chance(40) => {
                let sum = variable.value;
                self.emit_into(eggress::ir::Prim::Add, &[sum, value], &[sum]);
            }
            Some(variable) if self.chance(80) => self.assign(variable.value, value),
            _ => drop(self.emit(Op::Print, &[value])),
        }
    }

    /// Prints some of what the variables hold, so that what came before is not dead.
    fn show_state(&mut self) {
        let percent = if self.this.role == Role::Main { 70 } else { 15 };
        for variable in self.variables.clone() {
            if !self.chance(percent) {
            } else if variable.ty.referent().is_none() {
                self.emit(Op::Print, &[variable.value]);
            } else if !variable.maybe_null {
                self.show_object(variable.value);
            }
        }
    }
}
