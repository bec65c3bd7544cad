//! The state of a run: its frames and their variables, on a stack of the interpreter's own.

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::error::{Cause, Fault, Limit};
use super::heap::{Datum, Heap, Object, grow};
use super::run::{Counts, Interpreter};
use crate::analysis::ownership::Ownership;
use crate::ir::{Block, Body, Func, Inst, Module, Pos, Terminator, Value};
use crate::profile::Profile;

/// The operands or results of one operation.
pub(super) type Data = SmallVec<[Datum; 4]>;

/// An activation of a function.
#[derive(Clone, Copy)]
pub(super) struct Frame<'m> {
    pub func: Func,
    pub body: &'m Body,
    pub block: Block,
    /// The current instruction, or the number of instructions when at the terminator.
    pub index: usize,
    /// Where its variables start in the stack.
    pub base: usize,
    /// The generator that it runs.
    pub generator: Option<Object>,
}

impl<'m> Frame<'m> {
    pub fn inst(&self) -> Option<&'m Inst> {
        self.body.blocks[self.block].insts.get(self.index)
    }

    pub fn term(&self) -> &'m Terminator {
        &self.body.blocks[self.block].term
    }

    pub fn pos(&self) -> Pos {
        self.inst().map_or(self.term().pos, |inst| inst.pos)
    }
}

/// What happens next to the innermost frame.
pub(super) enum Step {
    /// It runs from where it is.
    Run,
    /// Its current operation gives these results.
    Give(Data),
    /// Its current operation raises this exception.
    Raise(Datum),
}

pub(super) struct Machine<'m, 'a> {
    pub module: &'m Module,
    pub settings: Interpreter<'m, 'a>,
    pub heap: Heap<'m>,
    pub counts: Counts,
    pub profile: Option<Profile>,
    pub captured: String,
    pub frames: Vec<Frame<'m>>,
    pub stack: Vec<Datum>,
    /// The innermost frame's `base`.
    pub base: usize,
    /// Each function's values on entry: its constants, and otherwise unassigned.
    pub blank_frames: SecondaryMap<Func, Vec<Datum>>,
    /// What each generator function that has run owns at its yields.
    pub ownership: FxHashMap<Func, Ownership>,
    /// The function and position of the operation that raised last.
    pub raised_at: Option<(Func, Pos)>,
    pub thrown: Option<Datum>,
}

impl<'m, 'a> Machine<'m, 'a> {
    pub fn new(settings: Interpreter<'m, 'a>) -> Self {
        Self {
            module: settings.module,
            heap: Heap::new(settings.module),
            profile: settings.profiles.then(|| Profile::new(settings.module.fingerprint())),
            settings,
            counts: Counts::default(),
            captured: String::new(),
            frames: Vec::new(),
            stack: Vec::new(),
            base: 0,
            blank_frames: SecondaryMap::new(),
            ownership: FxHashMap::default(),
            raised_at: None,
            thrown: None,
        }
    }

    /// The function and position of the current operation.
    pub fn site(&self) -> Option<(Func, Pos)> {
        self.frames.last().map(|frame| (frame.func, frame.pos()))
    }

    #[inline]
    pub fn read(&self, value: Value) -> Result<Datum, Cause> {
        match self.stack[self.base + value.index()] {
            Datum::Unassigned => Err(self.unassigned(value)),
            datum => Ok(datum),
        }
    }

    #[cold]
    fn unassigned(&self, value: Value) -> Cause {
        Fault::Unassigned(self.frames.last().and_then(|frame| frame.body.values[value].name)).into()
    }

    pub fn read_all(&self, values: &[Value]) -> Result<Data, Cause> {
        let mut data = Data::new();
        for &value in values {
            data.push(self.read(value)?);
        }
        Ok(data)
    }

    #[inline]
    pub fn assign(&mut self, variables: &[Value], data: &[Datum]) {
        for (variable, &datum) in variables.iter().zip(data) {
            self.stack[self.base + variable.index()] = datum;
        }
    }

    #[inline]
    pub fn go_to(&mut self, block: Block, index: usize) {
        if let Some(frame) = self.frames.last_mut() {
            (frame.block, frame.index) = (block, index);
        }
    }

    /// Makes `frame`, whose variables are already on the stack, the innermost.
    pub fn push(&mut self, frame: Frame<'m>) -> Result<(), Limit> {
        if size_of_val(&self.stack[..]) + size_of_val(&self.frames[..]) > self.settings.memory {
            return Err(Limit::Stack);
        }
        // A chain of calls passes no terminator.
        if self.counts.instructions > self.settings.fuel {
            return Err(Limit::Fuel);
        }
        self.base = frame.base;
        grow(&mut self.frames, 1, Limit::Stack)?;
        self.frames.push(frame);
        Ok(())
    }

    pub fn pop(&mut self) -> Option<Frame<'m>> {
        let left = self.frames.pop()?;
        self.stack.truncate(left.base - usize::from(left.generator.is_some()));
        self.base = self.frames.last().map_or(0, |frame| frame.base);
        Some(left)
    }
}
