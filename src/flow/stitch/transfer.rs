//! Sends each instruction of the input to the code that knows its kind.

use smallvec::smallvec;

use super::cursor::{Purpose, Source};
use super::engine::Engine;
use super::walk::Walk;
use crate::flow::Reason;
use crate::ir::{Const, Effects, Inst, Intrinsic, Op, Pos, Slot, Type, Value, Values};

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
        if let Op::GetField(field) = inst.op
            && input.cx.summaries.is_frozen(Slot::Field(field), module)
            && let Some(object) = self.refs.as_constant(&self.out, args[0])
            && matches!(self.out.as_const(object), Some(Const::Object(_)))
        {
            // After a class test, the class's own fields are constants.
            args[0] = object;
        }
        let mut step = self.step(source);
        let result = match (inst.op, first) {
            (Op::Const, _) => args[0],
            (op, Some(data)) if op.is_load() => step.load(op, &args, Some(data.ty)),
            (op, Some(data)) if op.is_allocation() => {
                let object = step.allocate(op, &args, data);
                if let Op::MallocArray(_) = op {
                    step.engine.made_array(&mut step.at, op, args[0], object);
                }
                object
            }
            (op @ (Op::CastPointer(to) | Op::CheckedCast(to)), _) => step.cast(op, args[0], to),
            (Op::Select, Some(data)) => {
                return self.select(source, &args, inst.results[0], data.ty);
            }
            (Op::Prim(prim), Some(data)) => self
                .fold_on_edges(source, prim, &args, data)
                .unwrap_or_else(|| self.step(source).compute(inst.op, &args, data.ty)),
            (op, Some(data))
                if inst.results.len() == 1
                    && op.effects(module).is_functional()
                    && !module.links.is_named(op) =>
            {
                step.compute(op, &args, data.ty)
            }
            (op, _) => {
                if op.is_store() {
                    step.store(op, &args);
                } else if matches!(op, Op::Free | Op::IncRef | Op::DecRef | Op::KeepAlive) {
                    step.at.objects.tick(Effects::WRITES_WORLD);
                    step.manage(op, args[0]);
                } else {
                    let op = self.devirtualized(op, &mut args);
                    self.run(source, op, &args, &inst.results);
                }
                return None;
            }
        };
        if inst.op.is_allocation() {
            self.place(inst.results[0], result, inst.pos);
        }
        self.bind(inst.results[0], result);
        None
    }

    /// Allocates the new `object` at once, if an earlier walk had to do so in too many places.
    fn place(&mut self, old: Value, object: Value, pos: Pos) {
        if self.input.made_in_place.contains(old) {
            self.at(Source::for_edge(Reason::Limit, pos)).materialize(object);
        } else if let Some(entry) = self.objects.get(object).map(|it| it.entry) {
            self.objects.ledger().put_off(entry, old);
        }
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

    /// Emits an operation with effects, or what rules make of it.
    pub fn run(&mut self, source: Source<'a>, op: Op, args: &[Value], results: &[Value]) -> Values {
        let module = self.out.module();
        if (module.links.is_named(op) || op.intrinsic(module).is_some())
            && let Some(new) = self.operate(source, op, args, results)
        {
            results.iter().zip(&new).for_each(|(&old, &new)| self.bind(old, new));
            return new;
        }
        let args = self.at(source).operands(op, args);
        let results = self.define(results);
        self.out.push(op, args, &results, false, source.pos);
        self.at(source).clobber(op);
        results
    }

    fn operate(
        &mut self,
        source: Source<'a>,
        op: Op,
        args: &[Value],
        results: &[Value],
    ) -> Option<Values> {
        let result = results.first().map(|&old| self.input.body.values[old]);
        let intrinsic = op.intrinsic(self.out.module());
        let mut step = self.step(source);
        let args: Values = args.iter().map(|&arg| step.at.sharpened(arg)).collect();
        match (intrinsic, result) {
            (Some(Intrinsic::ArrayFill(to)), _) => step.split(&args, to, None),
            (Some(Intrinsic::ArrayCopy { to, from }), _) => step.split(&args, to, Some(from)),
            (Some(Intrinsic::ArrayNew(ty)), Some(data))
                if let Some(array) = step.list(ty, &args, data) =>
            {
                Some(smallvec![array])
            }
            _ => step.engine.operate(&mut step.at, op, &args, result.map(|data| data.ty)),
        }
    }

    /// A call through a constant function, or through a known entry of a table, is a direct call.
    pub fn devirtualized(&mut self, op: Op, args: &mut Values) -> Op {
        let selector = args.last().and_then(|&callee| self.out.as_const(callee));
        let Some(func) = selector.and_then(|it| self.out.module().selected(op, it)) else {
            return op;
        };
        args.pop();
        Op::Call(func)
    }
}
