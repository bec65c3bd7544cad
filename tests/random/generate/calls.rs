//! Direct, indirect, recursive and tail calls, and returns.

use eggress::ir::{Const, Exit, Op, Prim, Type, Value};

use super::world::Names;
use super::writer::Writer;
use super::{ALL, Callee, EIR, Flavour, Role, Statement};

pub const STATEMENTS: &[Statement] =
    &[(10, ALL, |w| w.call()), (10, ALL, |w| w.recurse()), (3, EIR, |w| w.call_method())];

impl Writer<'_> {
    /// Whether everything that `callee` needs, and that cannot be made on the spot, is in scope.
    pub fn can_call(&self, callee: Callee) -> bool {
        self.module.signature(callee.func).params.iter().all(|&ty| match ty {
            Type::Ptr(_) => !self.pointers.is_empty(),
            // A generator that keeps another might outlive it, which traps at worst.
            _ if self.is_generator(ty) => self.generators.iter().any(|&g| self.body.ty(g) == ty),
            _ if self.module.types.is_counted(ty) => {
                callee.consumes || self.counted.iter().any(|&c| self.body.ty(c) == ty)
            }
            _ => true,
        })
    }

    pub fn arguments(&mut self, callee: Callee) -> Vec<Value> {
        let mut args = Vec::new();
        for &ty in &self.module.signature(callee.func).params {
            let of_type = |w: &mut Self, values: Vec<Value>| {
                let fitting: Vec<Value> =
                    values.into_iter().filter(|&v| w.body.ty(v) == ty).collect();
                w.one_of(&fitting)
            };
            args.push(match ty {
                _ if callee.role == Role::Recursive && args.is_empty() => self.below(3),
                Type::Ptr(_) => self.pointer().unwrap(),
                _ if self.is_generator(ty) => of_type(self, self.generators.clone()),
                _ if !self.module.types.is_counted(ty) => self.value(ty, false),
                _ if callee.consumes => self.acquire(ty),
                _ => of_type(self, self.counted.clone()),
            });
        }
        args
    }

    /// Uses what a call gave, and takes over what has to be freed or released.
    pub fn accept(&mut self, results: Vec<Value>) {
        for result in results {
            match self.body.ty(result) {
                Type::Ptr(_) => self.with_cells(Some(result)),
                ty if self.module.types.is_counted(ty) => self.owning(result),
                _ => self.consume(result, false),
            }
        }
    }

    fn finish_call(&mut self, op: Op, args: &[Value], throws: bool) {
        let call = |w: &mut Self| {
            let with_edge = w.mix.flavour != Flavour::Bril && (throws || w.chance(20));
            let results = if with_edge { w.emit_raising(op, args) } else { w.emit(op, args) };
            w.accept(results);
        };
        if throws { self.raising(call) } else { call(self) }
    }

    pub fn call(&mut self) {
        let callees = self.callees.iter().filter(|callee| callee.role != Role::Generator);
        let Some(&callee) = self.pick(callees) else { return };
        let call = |w: &mut Self| {
            if w.can_call(callee) {
                let args = w.arguments(callee);
                w.finish_call(Op::Call(callee.func), &args, callee.throws);
            }
        };
        if self.can_call(callee) { call(self) } else { self.with_cells_do(None, call) }
    }

    /// Branches on the depth, and gives the other block and the arguments for one level less.
    fn deeper(&mut self) -> (eggress::ir::Block, Vec<Value>) {
        let (depth, zero, one) = (self.body.params[0], self.int(0), self.int(1));
        let more = self.get(Prim::Gt, &[depth, zero]);
        let otherwise = self.fork(more);
        let mut args = self.arguments(self.this);
        args[0] = self.get(Prim::Sub, &[depth, one]);
        (otherwise, args)
    }

    fn recurse(&mut self) {
        if self.this.role == Role::Recursive && self.loops == 0 {
            let (after, args) = self.deeper();
            self.finish_call(Op::Call(self.this.func), &args, self.this.throws);
            self.go_on_at(after);
        }
    }

    fn method(&mut self) -> Option<Value> {
        let method = self.pick(self.callees.iter().filter(|callee| callee.role == Role::Method))?;
        let ty = Type::NonNull(self.module.funcs[method.func].ty);
        Some(self.constant(ty, Const::Func(method.func)))
    }

    /// Calls one of two methods, which may have been through a closure.
    fn call_method(&mut self) {
        let Some(first) = self.method() else { return };
        if self.this.role == Role::Method {
            return;
        }
        let (ty, closure) = (self.body.ty(first), self.module.heap("Closure"));
        let boxed = self.chance(60);
        let holder = self.variable(if boxed { Type::Ref(closure) } else { ty.nullable() });
        let choose = |w: &mut Self| {
            let args = [w.method().unwrap(), w.scalar(Type::I64)];
            let chosen = match () {
                _ if w.dares() => w.constant(w.body.ty(holder), Const::Null),
                _ if boxed => w.get(Op::New(closure), &args),
                _ => args[0],
            };
            w.assign(holder, chosen);
        };
        choose(self);
        if self.chance(60) {
            let condition = self.condition();
            self.when(condition, choose);
        }
        let mut args = vec![self.reference(self.module.reference("Node"), false)];
        if boxed {
            for name in ["state", "code"] {
                args.push(self.get(Op::GetField(self.module.field("Closure", name)), &[holder]));
            }
        } else {
            args.extend([self.scalar(Type::I64), holder]);
        }
        self.finish_call(Op::CallIndirect(ty.referent().unwrap()), &args, self.mix.methods_throw);
    }

    /// Ends the block by returning, at times through a call.
    pub fn leave(&mut self) {
        let module = self.module;
        let results = match module.generator_types(self.this.func) {
            Some((yields, _)) if self.chance(30) => &vec![yields],
            Some(_) => &Vec::new(),
            None if self.call_last() => return,
            None => &module.signature(self.this.func).results,
        };
        let values: Vec<Value> = results.iter().map(|&ty| self.result(ty)).collect();
        self.unwind(0);
        self.end(Exit::Return, &values, &[]);
    }

    /// A value that its receiver will own.
    pub fn result(&mut self, ty: Type) -> Value {
        match ty {
            Type::Ptr(_) => self.region(2),
            _ if self.module.types.is_counted(ty) => self.acquire(ty),
            _ => self.value(ty, false),
        }
    }

    fn call_last(&mut self) -> bool {
        let (module, this) = (self.module, self.this);
        if self.has_cleanup() {
            return false;
        }
        let end = |w: &mut Self, callee: Callee, args: &[Value]| {
            if w.mix.flavour != Flavour::Bril && w.chance(60) {
                return w.end(Exit::TailCall(Op::Call(callee.func)), args, &[]);
            }
            let results = w.emit(Op::Call(callee.func), args);
            w.end(Exit::Return, &results, &[]);
        };
        if this.role == Role::Recursive && self.chance(50) {
            let (otherwise, args) = self.deeper();
            end(self, this, &args);
            self.at = otherwise;
            return false;
        }
        let fitting = self.callees.iter().filter(|callee| {
            module.signature(callee.func).results == module.signature(this.func).results
                && (this.throws || !callee.throws)
                && self.can_call(**callee)
        });
        let Some(&callee) = self.pick(fitting.collect::<Vec<_>>()) else { return false };
        if !self.chance(40) {
            return false;
        }
        let args = self.arguments(callee);
        end(self, callee, &args);
        true
    }
}
