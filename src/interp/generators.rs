//! Generators as written: a suspended one keeps its variables in a heap object.

use super::error::{Cause, Fault};
use super::heap::{Datum, Object, ObjectData};
use super::machine::{Data, Frame, Machine, Step};
use crate::ir::{Block, Body, Const, Func, HeapType, Op, Trap, Type, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Created,
    /// At the `yield` with this block and index.
    Suspended(Block, usize),
    Running,
    Finished,
}

#[derive(Debug)]
pub(super) struct Generator {
    func: Func,
    state: State,
}

impl<'m> Machine<'m, '_> {
    /// Moves the variables from `base` up into a new generator.
    pub(super) fn create_generator(&mut self, func: Func, base: usize) -> Result<Step, Cause> {
        let made: Option<&Type> = self.module.signature(func).results.first();
        let ty: HeapType = made.and_then(|ty| ty.referent()).ok_or(Fault::WrongCast)?;
        self.make_room()?;
        let mut data: ObjectData = ObjectData::new(ty, self.stack.split_off(base));
        data.generator = Some(Box::new(Generator { func, state: State::Created }));
        Ok(Step::Give(Data::from_slice(&[Datum::Ref(self.allocate(data))])))
    }

    pub(super) fn resume(&mut self, op: Op, args: &[Value]) -> Result<Step, Cause> {
        let object: Object = self.object(args[0])?;
        let sent: Data = self.read_all(&args[1..])?;
        let &mut Generator { func, state } = self.generator(object)?;
        let body: &'m Body = self.module.funcs[func].body.as_ref().ok_or(Fault::WrongCast)?;
        let ((block, index), step): ((Block, usize), Step) = match (state, op) {
            (State::Running, _) => return Err(Trap::GeneratorRunning.into()),
            (State::Finished, _) => return Err(Trap::GeneratorFinished.into()),
            (State::Created, Op::Resume) => ((body.entry(), 0), Step::Run),
            (State::Created, _) => {
                self.finish(object)?;
                return Ok(Step::Raise(sent[0]));
            }
            (State::Suspended(block, index), Op::Resume) => ((block, index), Step::Give(sent)),
            (State::Suspended(block, index), _) => ((block, index), Step::Raise(sent[0])),
        };
        self.generator(object)?.state = State::Running;
        // Below its variables, the stack keeps the generator itself from being collected.
        self.stack.push(Datum::Ref(object));
        let base: usize = self.stack.len();
        self.stack.append(&mut self.heap.data_mut(object).cells);
        self.push(Frame { func, body, block, index, base, generator: Some(object) })?;
        Ok(step)
    }

    pub(super) fn suspend(&mut self, yielded: Value) -> Result<Step, Cause> {
        let yielded: Datum = self.read(yielded)?;
        let Some(&Frame { block, index, generator: Some(object), .. }) = self.frames.last() else {
            return Err(Fault::Undefined.into());
        };
        self.generator(object)?.state = State::Suspended(block, index);
        self.heap.data_mut(object).cells.extend(self.stack.drain(self.base..));
        self.pop();
        Ok(Step::Give(Data::from_slice(&[Const::Bool(true).into(), yielded])))
    }

    pub(super) fn close(&mut self, generator: Value) -> Result<Step, Cause> {
        let object: Object = self.object(generator)?;
        if self.generator(object)?.state == State::Running {
            return Err(Trap::GeneratorRunning.into());
        }
        self.finish(object)?;
        Ok(Step::Give(Data::new()))
    }

    pub(super) fn finish(&mut self, object: Object) -> Result<(), Cause> {
        self.generator(object)?.state = State::Finished;
        self.heap.data_mut(object).cells = Vec::new();
        Ok(())
    }

    /// What `resume` gives when the body of `func` has `returned`.
    pub(super) fn last_resumption(&self, func: Func, returned: &[Datum]) -> Data {
        let zero = self.module.generator_types(func).map(|(yields, _)| Const::zero(yields).into());
        let last: Datum = returned.first().copied().or(zero).unwrap_or(Datum::UNDEF);
        Data::from_slice(&[Const::Bool(false).into(), last])
    }

    fn generator(&mut self, object: Object) -> Result<&mut Generator, Fault> {
        let ty: HeapType = self.heap.type_of(object);
        self.heap.instance(object, ty)?;
        self.heap.data_mut(object).generator.as_deref_mut().ok_or(Fault::WrongCast)
    }
}
