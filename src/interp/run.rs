//! The settings of a run, and what it leaves behind.

use std::io::Write;

use rustc_hash::FxHashMap;

use super::error::Error;
use super::heap::{Datum, Heap};
use crate::ir::{Module, Symbol, Trap};
use crate::profile::Profile;

/// What a run executed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Counts {
    /// Instructions and terminators, except implicit ones that fall through.
    pub instructions: u64,
    /// Structs, arrays, unmanaged regions and generators made.
    pub allocs: u64,
    /// Fields, elements, lengths, cells and globals read.
    pub loads: u64,
    /// Fields, elements, cells and globals written.
    pub stores: u64,
    /// `same_as` instructions.
    pub copies: u64,
}

/// How a host function ends when it does not return.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Interrupt {
    /// It stops the program.
    Trap(Trap),
    /// It raises this reference in its caller.
    Throw(Datum),
}

type Host<'a> = Box<dyn FnMut(&mut Heap<'_>, &[Datum]) -> Result<Vec<Datum>, Interrupt> + 'a>;

/// The settings of one run.
///
/// ```
/// use eggress::interp::{Datum, Interpreter};
/// use eggress::ir::{Const, Module, Signature, Type};
///
/// let mut module = Module::default();
/// let echo = module.declare("echo", Signature::new([Type::I64], [Type::I64]));
/// let run = Interpreter::new(&module)
///     .fuel(1_000)
///     .host("echo", |_, args| Ok(args.to_vec()))
///     .run(echo, &[Const::I64(7)]);
/// assert_eq!(run.result, Ok(vec![Datum::Const(Const::I64(7))]));
/// ```
pub struct Interpreter<'m, 'a> {
    pub(super) module: &'m Module,
    pub(super) fuel: u64,
    pub(super) memory: usize,
    pub(super) profiles: bool,
    pub(super) output: Option<&'a mut dyn Write>,
    pub(super) hosts: FxHashMap<Symbol, Host<'a>>,
}

impl<'m, 'a> Interpreter<'m, 'a> {
    /// An interpreter for a verified `module`, with no limit on fuel and 1 GiB of memory.
    pub fn new(module: &'m Module) -> Self {
        let hosts = FxHashMap::default();
        Self { module, fuel: u64::MAX, memory: 1 << 30, profiles: false, output: None, hosts }
    }

    /// Stops the run at the end of the block in which it passes this many `instructions`.
    pub fn fuel(self, instructions: u64) -> Self {
        Self { fuel: instructions, ..self }
    }

    /// Limits the live heap, and separately the call stack, to about this many `bytes`.
    pub fn memory(self, bytes: usize) -> Self {
        Self { memory: bytes, ..self }
    }

    /// Counts how often each part of the program runs, for [`Run::profile`].
    pub fn profile(self) -> Self {
        Self { profiles: true, ..self }
    }

    /// Sends what the program prints to `writer`, a line at a time, in place of [`Run::output`].
    pub fn output(self, writer: &'a mut dyn Write) -> Self {
        Self { output: Some(writer), ..self }
    }

    /// Implements the function with no body, or the opaque operator, that is called `name`.
    ///
    /// A function, or an operator that lets its operands escape, may keep the references that it
    /// is given. So they are part of the visible heap.
    pub fn host(
        mut self,
        name: &str,
        host: impl FnMut(&mut Heap<'_>, &[Datum]) -> Result<Vec<Datum>, Interrupt> + 'a,
    ) -> Self {
        self.hosts.insert(name.into(), Box::new(host));
        self
    }
}

/// A finished run.
#[derive(Debug)]
#[non_exhaustive]
pub struct Run<'m> {
    /// What the function returned, or why it did not.
    pub result: Result<Vec<Datum>, Error>,
    /// The exception that nothing caught, if that is how it ended.
    pub thrown: Option<Datum>,
    /// What it printed, unless that went to a writer.
    pub output: String,
    /// What it executed.
    pub counts: Counts,
    /// How often each part ran, if that was [asked for](Interpreter::profile).
    pub profile: Option<Profile>,
    /// The heap as it left it.
    pub heap: Heap<'m>,
}
