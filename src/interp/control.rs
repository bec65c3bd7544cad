//! Control flow: blocks, calls, returns and exceptions.
//!
//! A frame stays at an operation until that has given its results or raised, so the way to go on
//! after a call, a `resume` or a `yield` can be read from the code.

use cranelift_entity::EntityRef;

use super::error::{Cause, Error, Fault, Limit};
use super::heap::{Datum, grow};
use super::machine::{Data, Frame, Machine, Step};
use super::run::{Interpreter, Interrupt, Run};
use crate::ir::{
    Const, Edge, Effects, Exit, Func, Inst, Op, Signature, Symbol, Terminator, Trap, Type, Value,
};

impl<'m> Interpreter<'m, '_> {
    /// Calls `func` on `args`.
    pub fn run(self, func: Func, args: &[Const]) -> Run<'m> {
        let (module, mut machine) = (self.module, Machine::new(self));
        let args: Data = args.iter().map(|&arg| arg.into()).collect();
        let result = match machine.run_to_end(func, &args) {
            Ok(results) => match machine.heap.leak(&results) {
                Some((fault, site)) => Err((fault.into(), site)),
                None => Ok(results.to_vec()),
            },
            Err(cause) => {
                let safe = machine.frames.iter().filter_map(Frame::inst).any(|inst| inst.safe);
                let running = machine.frames.last().and_then(Frame::inst);
                let is_vouched_for = running.is_some_and(|inst| {
                    module.target.vouches_for(inst.op)
                        || module.target.unchecked && module.copied_arrays(inst.op).is_some()
                });
                let cause = match cause {
                    Cause::Trap(trap) if is_vouched_for => Fault::Unchecked(trap).into(),
                    Cause::Trap(trap) if safe => Cause::WronglySafe(trap),
                    _ => cause,
                };
                let site = machine.site().or(machine.raised_at);
                Err((cause, site.unwrap_or((func, module.funcs[func].pos))))
            }
        };
        let name = |func: Func| module.funcs[func].name;
        let result = result.map_err(|(cause, (func, pos))| Error { cause, func: name(func), pos });
        let Machine { thrown, captured: output, counts, profile, heap, .. } = machine;
        Run { result, thrown, output, counts, profile, heap }
    }
}

impl<'m> Machine<'m, '_> {
    fn run_to_end(&mut self, func: Func, args: &[Datum]) -> Result<Data, Cause> {
        let module = self.module;
        self.check_foreign(module.funcs[func].name, args, &module.signature(func).params)?;
        let mut step = self.call(func, args)?;
        loop {
            step = match (step, self.frames.last().copied()) {
                (Step::Run, Some(frame)) => self.run_frame(frame)?,
                (Step::Give(results), Some(frame)) => self.give(frame, results)?,
                (Step::Raise(exception), Some(frame)) => self.raise(frame, exception)?,
                (Step::Give(results), None) => return Ok(results),
                (Step::Raise(exception), None) => {
                    self.thrown = Some(exception);
                    return Err(Trap::UncaughtException.into());
                }
                (Step::Run, None) => return Ok(Data::new()),
            };
        }
    }

    /// Runs the innermost frame until control leaves it, or may.
    fn run_frame(&mut self, mut frame: Frame<'m>) -> Result<Step, Cause> {
        loop {
            let block = &frame.body.blocks[frame.block];
            for (index, inst) in block.insts.iter().enumerate().skip(frame.index) {
                self.counts.instructions += 1;
                if self.scalar_shortcut(inst) {
                    continue;
                }
                self.go_to(frame.block, index);
                if transfers_control(inst.op) {
                    return self.perform(inst.op, &inst.args);
                }
                let result = self.compute(inst.op, &inst.args)?;
                self.assign(&inst.results, &[result]);
            }
            self.go_to(frame.block, block.insts.len());
            let term = &block.term;
            self.counts.instructions += u64::from(!frame.body.falls_through(frame.block));
            if self.counts.instructions > self.settings.fuel {
                return Err(Limit::Fuel.into());
            }
            let index = match term.exit {
                Exit::Jump => 0,
                Exit::Branch => usize::from(!self.truth(term.args[0])?),
                Exit::Switch => {
                    let case = self.int(term.args[0])?.try_into().unwrap_or(usize::MAX);
                    case.min(term.edges.len() - 1)
                }
                Exit::Return => return self.leave(self.read_all(&term.args)?),
                Exit::Throw => return Ok(self.throw(self.defined(term.args[0])?)),
                Exit::Unreachable => return Err(Trap::Unreachable.into()),
                Exit::TailCall(op) | Exit::Try(op) => return self.perform_exit(frame, op, term),
            };
            self.count_edge(term, index);
            let edge = &term.edges[index];
            if !edge.args.is_empty() {
                let args = self.read_all(&edge.args)?;
                self.assign(&frame.body.blocks[edge.target].params, &args);
            }
            (frame.block, frame.index) = (edge.target, 0);
        }
    }

    /// Runs a scalar operation that succeeds, which is most of what programs do.
    #[inline(always)]
    fn scalar_shortcut(&mut self, inst: &Inst) -> bool {
        let (Op::Prim(prim), &[result]) = (inst.op, &inst.results[..]) else { return false };
        let variables = &mut self.stack[self.base..];
        let &[a, b] = &inst.args[..] else { return false };
        let (Datum::Const(a), Datum::Const(b)) = (variables[a.index()], variables[b.index()])
        else {
            return false;
        };
        prim.eval(&[a, b]).map(|value| variables[result.index()] = Datum::Const(value)).is_ok()
    }

    fn throw(&mut self, exception: Datum) -> Step {
        self.raised_at = self.site();
        Step::Raise(exception)
    }

    fn perform_exit(&mut self, frame: Frame<'m>, op: Op, term: &Terminator) -> Result<Step, Cause> {
        match (term.exit, op) {
            (Exit::TailCall(_), Op::Call(_) | Op::CallIndirect(_)) if frame.generator.is_none() => {
                let (callee, args) = self.callee(op, &term.args)?;
                self.count_call(op, callee);
                let function = &self.module.funcs[callee];
                if function.body.is_some() && !function.generator {
                    self.pop();
                }
                self.call(callee, &args)
            }
            (Exit::Try(_), Op::Prim(prim)) if prim.is_checked() => {
                match self.perform(op, &term.args) {
                    Err(Cause::Trap(Trap::Overflow)) => Ok(Step::Raise(Datum::NULL)),
                    step => step,
                }
            }
            _ => self.perform(op, &term.args),
        }
    }

    fn perform(&mut self, op: Op, args: &[Value]) -> Result<Step, Cause> {
        match op {
            Op::Call(_) | Op::CallIndirect(_) => {
                let (callee, args) = self.callee(op, args)?;
                self.count_call(op, callee);
                self.call(callee, &args)
            }
            Op::Yield => self.suspend(args),
            Op::Resume | Op::ResumeThrow | Op::Close => {
                let (object, operands) = (self.object(args[0])?, self.read_all(args)?);
                let Some(entry) = self.module.types.frame_entry(self.heap.type_of(object), op)
                else {
                    return self.on_generator(op, object, &operands);
                };
                // A generator that was spilled is a struct, and what is done to it is a call.
                match self.heap.field(object, entry)? {
                    Datum::Const(Const::Func(func)) => self.call(func, &operands),
                    _ => Err(Fault::WrongCast.into()),
                }
            }
            _ if let Some((to, from)) = self.module.copied_arrays(op) => {
                self.copy_items(to, from, args)?;
                Ok(Step::Give(Data::new()))
            }
            Op::Opaque(opaque) => {
                let (data, args) = (&self.module.opaques[opaque], self.read_all(args)?);
                if data.effects.intersects(Effects::ESCAPES) {
                    self.heap.give_away(&args);
                }
                let constants: Option<Vec<Const>> =
                    args.iter().map(|&arg| self.heap.constant(arg)).collect();
                match (&data.meaning, constants) {
                    // Rules and passes move a pure operator as freely as a built-in one.
                    (Some(_), Some(constants))
                        if data.effects == Effects::NONE && constants.contains(&Const::Undef) =>
                    {
                        if self.module.target.strict_undef {
                            return Err(Fault::Undefined.into());
                        }
                        Ok(Step::Give(Data::from_slice(&[Datum::UNDEF])))
                    }
                    (Some(meaning), Some(constants)) => {
                        let result = [meaning.eval(&constants)?.into()];
                        self.check_foreign(data.name, &result, &data.signature.results)?;
                        Ok(Step::Give(Data::from_slice(&result)))
                    }
                    _ => self.call_host(data.name, &data.signature, &args),
                }
            }
            _ => Ok(Step::Give(Data::from_slice(&[self.compute(op, args)?]))),
        }
    }

    fn callee(&self, op: Op, args: &[Value]) -> Result<(Func, Data), Cause> {
        match (op, args) {
            (Op::Call(func), _) => Ok((func, self.read_all(args)?)),
            (Op::CallIndirect(ty), [args @ .., target]) => match self.non_null(*target)? {
                Datum::Const(Const::Func(func)) if self.module.may_reach(ty, func) => {
                    Ok((func, self.read_all(args)?))
                }
                Datum::Const(Const::Func(_)) if self.module.call_targets.contains_key(&ty) => {
                    Err(Fault::UnlistedTarget.into())
                }
                _ => Err(Fault::WrongCast.into()),
            },
            _ => Err(Fault::Undefined.into()),
        }
    }

    fn call(&mut self, func: Func, args: &[Datum]) -> Result<Step, Cause> {
        let module = self.module;
        let Some(body) = &module.funcs[func].body else {
            self.heap.give_away(args);
            return self.call_host(module.funcs[func].name, module.signature(func), args);
        };
        self.count_entry(func);
        let blank = &mut self.blank_frames[func];
        if blank.is_empty() {
            let initial =
                |value: Value| body.as_const(value).map_or(Datum::Unassigned, Datum::from);
            blank.extend(body.values.keys().map(initial));
        }
        let base = self.stack.len();
        grow(&mut self.stack, blank.len(), Limit::Stack)?;
        self.stack.extend_from_slice(blank);
        for (param, &arg) in body.params.iter().zip(args) {
            self.stack[base + param.index()] = arg;
        }
        if module.funcs[func].generator {
            return self.create_generator(func, body, base);
        }
        self.push(Frame { func, body, block: body.entry(), index: 0, base, generator: None })?;
        Ok(Step::Run)
    }

    fn call_host(&mut self, name: Symbol, ty: &Signature, args: &[Datum]) -> Result<Step, Cause> {
        let host = self.settings.hosts.get_mut(&name).ok_or(Cause::NoDefinition(name))?;
        match host(&mut self.heap, args) {
            Ok(results) => {
                let normal =
                    |datum: Datum| if let Datum::Const(c) = datum { c.into() } else { datum };
                let results: Data = results.into_iter().map(normal).collect();
                self.check_foreign(name, &results, &ty.results)?;
                Ok(Step::Give(results))
            }
            Err(Interrupt::Trap(trap)) => Err(trap.into()),
            Err(Interrupt::Throw(exception)) => Ok(self.throw(exception)),
        }
    }

    /// Values from outside are the only ones that the verifier has not seen.
    fn check_foreign(&self, name: Symbol, data: &[Datum], types: &[Type]) -> Result<(), Cause> {
        let fit = data.len() == types.len()
            && data.iter().zip(types).all(|(&datum, &ty)| self.is_instance(datum, ty));
        if fit { Ok(()) } else { Err(Cause::Mismatch(name)) }
    }

    fn leave(&mut self, results: Data) -> Result<Step, Cause> {
        Ok(Step::Give(match self.pop() {
            Some(Frame { func, generator: Some(generator), .. }) => {
                self.finish(generator)?;
                self.last_resumption(func, &results)
            }
            _ => results,
        }))
    }

    fn give(&mut self, frame: Frame<'m>, results: Data) -> Result<Step, Cause> {
        match (frame.inst(), frame.term().edges.first()) {
            (Some(inst), _) => {
                self.assign(&inst.results, &results);
                self.go_to(frame.block, frame.index + 1);
            }
            (None, Some(success)) => {
                self.count_edge(frame.term(), 0);
                self.land(frame, success, &results);
            }
            (None, None) => return self.leave(results),
        }
        Ok(Step::Run)
    }

    fn raise(&mut self, frame: Frame<'m>, exception: Datum) -> Result<Step, Cause> {
        // Nothing that can be run raises an exception with a tag.
        let takes = |edge: &&Edge| frame.body.blocks[edge.target].catches_all();
        if let (None, Some(failure)) = (frame.inst(), frame.term().edges.iter().skip(1).find(takes))
        {
            self.count_edge(frame.term(), 1);
            self.land(frame, failure, &[exception]);
            return Ok(Step::Run);
        }
        self.pop();
        frame.generator.map_or(Ok(()), |generator| self.finish(generator))?;
        Ok(Step::Raise(exception))
    }

    fn land(&mut self, frame: Frame<'m>, edge: &Edge, data: &[Datum]) {
        self.assign(&frame.body.blocks[edge.target].params, data);
        self.go_to(edge.target, 0);
    }
}

#[inline]
fn transfers_control(op: Op) -> bool {
    matches!(op, Op::Call(_) | Op::CallIndirect(_) | Op::Yield | Op::Opaque(_))
        || Op::ON_GENERATORS.contains(&op)
}
