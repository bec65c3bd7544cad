//! Generators as written: a suspended one keeps its variables in a heap object.

use cranelift_entity::EntityRef;

use super::error::{Cause, Fault, Limit};
use super::heap::{Datum, Generator, Object, ObjectData, State, grow};
use super::machine::{Data, Frame, Machine, Step};
use crate::analysis::ownership::{Ownership, Suspension};
use crate::ir::{Block, Body, Const, Func, Op, Trap, Value};

impl<'m> Machine<'m, '_> {
    /// Moves the variables from `base` up into a new generator, which owns its counted arguments.
    pub(super) fn create_generator(
        &mut self,
        func: Func,
        body: &Body,
        base: usize,
    ) -> Result<Step, Cause> {
        let module = self.module;
        let mut held = Vec::new();
        for (at, &param) in body.params.iter().enumerate() {
            if module.types.is_counted(body.ty(param)) {
                let argument = self.stack[base + param.index()];
                if !module.funcs[func].consumed.contains(&at) {
                    self.heap.retain(argument)?;
                }
                held.push(argument);
            }
        }
        let made = module.signature(func).results.first();
        let ty = made.and_then(|ty| ty.referent()).ok_or(Fault::WrongCast)?;
        self.make_room()?;
        if module.funcs[func].separate_frame {
            self.count_allocation();
        }
        let mut data = ObjectData::new(ty, self.stack.split_off(base));
        let state = State::Created;
        data.generator = Some(Box::new(Generator { func, state, held, retained: Vec::new() }));
        Ok(Step::Give(Data::from_slice(&[Datum::Ref(self.allocate(data))])))
    }

    pub(super) fn on_generator(
        &mut self,
        op: Op,
        object: Object,
        operands: &[Datum],
    ) -> Result<Step, Cause> {
        let &mut Generator { func, state, .. } = self.generator(object)?;
        let body = self.module.funcs[func].body.as_ref().ok_or(Fault::WrongCast)?;
        let has_handler = |block: Block, index: usize| index == body.blocks[block].insts.len();
        let ((block, index), step) = match (state, op) {
            (State::Running, _) => return Err(Trap::GeneratorRunning.into()),
            (_, Op::Close) => return self.finish(object).map(|()| Step::Give(Data::new())),
            (State::Finished, _) => return Err(Trap::GeneratorFinished.into()),
            (State::Created, Op::Resume) => ((body.entry(), 0), Step::Run),
            (State::Suspended(block, index), Op::Resume) => {
                ((block, index), Step::Give(operands[1..].into()))
            }
            (State::Suspended(block, index), _) if has_handler(block, index) => {
                ((block, index), Step::Raise(operands[1]))
            }
            _ => return self.finish(object).map(|()| Step::Raise(operands[1])),
        };
        let generator = self.generator(object)?;
        generator.state = State::Running;
        generator.held.clear();
        // Below its variables, the stack keeps the generator itself from being collected.
        grow(&mut self.stack, 1 + self.heap.data(object).cells.len(), Limit::Stack)?;
        self.stack.push(Datum::Ref(object));
        let base = self.stack.len();
        self.stack.append(&mut self.heap.data_mut(object).cells);
        self.push(Frame { func, body, block, index, base, generator: Some(object) })?;
        Ok(step)
    }

    pub(super) fn suspend(&mut self, args: &[Value]) -> Result<Step, Cause> {
        let (yielded, mut held) = (self.read(args[0])?, self.read_all(&args[1..])?);
        let Some(&Frame { func, body, block, index, base, generator: Some(object) }) =
            self.frames.last()
        else {
            return Err(Fault::Undefined.into());
        };
        let infer = || Ownership::infer(self.module, func, body).unwrap_or_default();
        let inferred = self.ownership.entry(func).or_insert_with(infer).at(block, index);
        let mut retained = Vec::new();
        if let Some(Suspension { owned, borrowed }) = inferred {
            let variable = |value: &Value| self.stack[base + value.index()];
            held.extend(owned.iter().map(variable));
            retained.extend(borrowed.iter().map(variable));
        }
        retained.iter().try_for_each(|&reference| self.heap.retain(reference))?;

        let generator = self.generator(object)?;
        let outdated = std::mem::replace(&mut generator.retained, retained);
        (generator.state, generator.held) = (State::Suspended(block, index), held.into_vec());
        self.heap.data_mut(object).cells.extend(self.stack.drain(base..));
        outdated.into_iter().try_for_each(|reference| self.heap.release(reference))?;
        self.pop();
        Ok(Step::Give(Data::from_slice(&[Const::Bool(true).into(), yielded])))
    }

    pub(super) fn finish(&mut self, object: Object) -> Result<(), Cause> {
        let references = self.generator(object)?.give_up();
        self.heap.data_mut(object).cells = Vec::new();
        Ok(references.into_iter().try_for_each(|reference| self.heap.release(reference))?)
    }

    /// What `resume` gives when the body of `func` has `returned`.
    pub(super) fn last_resumption(&self, func: Func, returned: &[Datum]) -> Data {
        let zero = self.module.generator_types(func).map(|(yields, _)| Const::zero(yields).into());
        let last = returned.first().copied().or(zero).unwrap_or(Datum::UNDEF);
        Data::from_slice(&[Const::Bool(false).into(), last])
    }

    fn generator(&mut self, object: Object) -> Result<&mut Generator, Fault> {
        let ty = self.heap.type_of(object);
        self.heap.instance(object, ty)?;
        self.heap.data_mut(object).generator.as_deref_mut().ok_or(Fault::WrongCast)
    }
}
