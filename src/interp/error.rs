//! Why a run ended early.
//!
//! Optimization preserves a *trap*. It may assume that no *fault* happens, and it may change
//! whether a *limit* is reached.

use crate::ir::{Pos, Symbol, Trap};

/// A run that did not return, and where it stopped.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause} in `@{func}`{}", if pos.is_known() { format!(" at {pos}") } else { String::new() })]
#[non_exhaustive]
pub struct Error {
    /// What happened.
    pub cause: Cause,
    /// The function that was running. For a leak, the one that allocated.
    pub func: Symbol,
    /// The position of the operation.
    pub pos: Pos,
}

/// The kinds of early end.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// The program stopped in a defined way.
    #[error(transparent)]
    Trap(Trap),
    /// The program did something that has no meaning.
    #[error(transparent)]
    Fault(#[from] Fault),
    /// The interpreter gave up.
    #[error(transparent)]
    Limit(#[from] Limit),
    /// An instruction that is marked safe trapped.
    #[error("optimizer bug: an operation that was marked safe trapped with {0}")]
    WronglySafe(Trap),
    /// A function with no body, or an opaque operator with no meaning, has no host function.
    #[error("`{0}` has no definition that can be run")]
    NoDefinition(Symbol),
    /// The arguments of the run, or the results of a host function, are of the wrong types.
    #[error("the values from outside do not fit the signature of `{0}`")]
    Mismatch(Symbol),
    /// The writer failed.
    #[error("cannot write the output: {0}")]
    Output(std::io::ErrorKind),
}

impl From<Trap> for Cause {
    fn from(trap: Trap) -> Self {
        match trap {
            Trap::Undefined => Fault::Undefined.into(),
            _ => Self::Trap(trap),
        }
    }
}

/// A misuse that the optimizer assumes does not happen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    /// A variable, given with its name if it has one, was read before any assignment.
    #[error("{} is read before it is assigned", .0.map_or("a variable".to_owned(), |name| format!("`{name}`")))]
    Unassigned(Option<Symbol>),
    /// An undefined value was used for more than a copy.
    #[error("use of an undefined value")]
    Undefined,
    /// A reference was used as a type that it does not have.
    #[error("use of a reference that was cast to a type it does not have")]
    WrongCast,
    /// An access met null or an index out of bounds, where the target promises that none does.
    #[error("{0} in an unchecked access")]
    Unchecked(Trap),
    /// An indirect call reached a function that is not among those listed for it.
    #[error("call of a function that is not among the listed targets")]
    UnlistedTarget,
    /// Immutable storage was changed after it was initialized.
    #[error("second store to an immutable location")]
    ImmutableStore,
    /// `alloc` was asked for no cells, or fewer.
    #[error("cannot allocate {0} cells")]
    EmptyAlloc(i64),
    /// A pointer was used outside its cells.
    #[error("offset {0} is out of bounds")]
    WildPointer(i64),
    /// A cell was read before it was written.
    #[error("load of an unwritten cell")]
    UnwrittenCell,
    /// A cell was used after `free`.
    #[error("use after free")]
    UseAfterFree,
    /// Cells were freed twice.
    #[error("double free")]
    DoubleFree,
    /// `free` was given a pointer to some cell other than the first.
    #[error("free of an interior pointer")]
    InteriorFree,
    /// Cells were neither freed nor visible at the end.
    #[error("memory leak: never freed what was allocated")]
    MemoryLeak,
    /// A counted object was used after its count reached zero.
    #[error("use of a counted object after its release")]
    UseAfterRelease,
    /// A count was taken below zero.
    #[error("double release of a counted object")]
    DoubleRelease,
    /// A counted object was neither released nor visible at the end.
    #[error("reference leak: never released the object that was allocated")]
    ReferenceLeak,
}

/// A resource that ran out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Limit {
    /// The run executed more instructions than it was allowed.
    #[error("out of fuel")]
    Fuel,
    /// The call stack outgrew the memory limit.
    #[error("stack overflow: the calls nest too deeply")]
    Stack,
    /// The live heap outgrew the memory limit.
    #[error("out of memory")]
    Memory,
}
