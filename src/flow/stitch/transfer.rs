//! Sends each instruction of the input to the code that knows its kind.

use super::cursor::{Purpose, Source};
use super::engine::Engine;
use super::walk::Walk;
use crate::flow::Context;
use crate::ir::{Const, Effects, Inst, Op, Type, Value, Values};

impl<'a, E: Engine> Walk<'_, 'a, E> {
    /// Rewrites `inst`. Returns its result if it is a `select` that made an object real, and that
    /// might do better as a branch.
    pub fn transfer(&mut self, inst: &'a Inst) -> Option<Value> {
        let (input, module) = (self.input, self.out.module());
        let mut args = self.values(&inst.args);
        let first = inst.results.first().map(|&old| input.body.values[old]);
        let name = first.and_then(|data| data.name);
        let source =
            Source { pos: inst.pos, name, purpose: Purpose::Op(inst.op), written: &inst.args };
        let mut step = self.step(source);
        let result = match (inst.op, first) {
            (Op::Const, _) => args[0],
            (op, Some(data)) if op.is_load() => step.load(op, &args, Some(data.ty)),
            (op, Some(data)) if op.is_allocation() => step.allocate(op, &args, data),
            (op @ (Op::CastPointer(to) | Op::CheckedCast(to)), _) => step.cast(op, args[0], to),
            (Op::Select, Some(data)) => {
                return self.select(source, &args, inst.results[0], data.ty);
            }
            (Op::Prim(prim), Some(data)) => self
                .fold_on_edges(source, prim, &args, data)
                .unwrap_or_else(|| self.step(source).compute(inst.op, &args, data.ty)),
            (op, Some(data)) if inst.results.len() == 1 && op.effects(module).is_functional() => {
                step.compute(op, &args, data.ty)
            }
            (op, _) => {
                if op.is_store() {
                    step.store(op, &args);
                } else if matches!(op, Op::Free | Op::IncRef | Op::DecRef | Op::KeepAlive) {
                    step.manage(op, args[0]);
                } else {
                    let op = self.devirtualized(op, &mut args);
                    self.run_as_is(source, op, &args, &inst.results);
                }
                return None;
            }
        };
        self.bind(inst.results[0], result);
        None
    }

    fn select(
        &mut self,
        source: Source<'a>,
        args: &[Value],
        old: Value,
        ty: Type,
    ) -> Option<Value> {
        let objects: Values = args.iter().copied().filter(|&arg| self.is_virtual(arg)).collect();
        let result = self.step(source).compute(Op::Select, args, ty);
        self.bind(old, result);
        let forced = objects.iter().any(|&object| !self.is_virtual(object));
        if forced && !self.input.escapes_at_once(old, self.visiting) { Some(old) } else { None }
    }

    /// Emits an operation that the walk has nothing to say about.
    pub fn run_as_is(
        &mut self,
        source: Source<'a>,
        op: Op,
        args: &[Value],
        results: &[Value],
    ) -> Values {
        let args = self.at(source).operands(op, args);
        let results = self.define(results);
        self.out.push(op, args, &results, false, source.pos);
        self.clobber(op);
        results
    }

    /// Forgets what `op` may overwrite.
    pub fn clobber(&mut self, op: Op) {
        let Context { module, summaries, .. } = self.input.cx;
        if summaries.effects(op, module).intersects(Effects::WRITES) {
            self.objects.clobber(module, |slot| summaries.may_write(op, slot, module));
        }
    }

    /// A call through a constant function is a direct call.
    pub fn devirtualized(&mut self, op: Op, args: &mut Values) -> Op {
        let module = self.out.module();
        match (op, args.last().and_then(|&callee| self.out.as_const(callee))) {
            (Op::CallIndirect(ty), Some(Const::Func(func)))
                if module.types.extends(module.funcs[func].ty, ty) =>
            {
                args.pop();
                Op::Call(func)
            }
            _ => op,
        }
    }
}
