//! The operators of instructions.
//!
//! Their names and effects are in `declared.rs`, and their types in `signature.rs`. Scalar operators
//! have a table of their own in `prim.rs`.

use super::effects::Slot;
use super::entities::{Field, Func, Global, HeapType, Opaque};
use super::prim::Prim;
use super::type_table::Types;
use super::types::Type;

/// What an instruction does. Operands are listed in parentheses.
///
/// Misuse of unmanaged memory, of reference counts or of `cast_pointer` is a *fault*: the
/// interpreter reports it, and the optimizer assumes that it does not happen. Traps are preserved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Op {
    /// A scalar operator.
    Prim(Prim),
    /// (constant): puts a constant in a variable.
    Const,
    /// (value): a copy.
    SameAs,
    /// (condition, if true, if false).
    Select,

    /// (): a zero-filled struct.
    Malloc(HeapType),
    /// (every field): a struct, allocated and initialized at once.
    New(HeapType),
    /// (object). Traps on null.
    GetField(Field),
    /// (object, value). Traps on null.
    SetField(Field),

    /// (length): a zero-filled array. Traps on a negative length.
    MallocArray(HeapType),
    /// (every element): an array, allocated and initialized at once.
    NewArray(HeapType),
    /// (array, index). Traps on null, and then on an index out of bounds.
    GetItem(HeapType),
    /// (array, index, value). Traps as `GetItem` does.
    SetItem(HeapType),
    /// (array). Traps on null.
    Length,

    /// (count): a pointer to the first of some unmanaged, unwritten cells of this array type.
    Alloc(HeapType),
    /// (pointer, offset): may point outside its array.
    PtrAdd,
    /// (pointer): reads a cell of this array type.
    Load(HeapType),
    /// (pointer, value): writes a cell of this array type.
    Store(HeapType),
    /// (pointer to a first cell).
    Free,

    /// ().
    GetGlobal(Global),
    /// (value).
    SetGlobal(Global),

    /// (reference): the same object under another static type, unchecked.
    CastPointer(Type),
    /// (reference): the same object. Traps unless `IsInstance` holds.
    CheckedCast(Type),
    /// (reference): whether it is a value of this type. Null is one of every nullable type.
    IsInstance(Type),
    /// (reference, reference): whether they are one object, or both null.
    PtrEq,
    /// (reference): a number that is fixed per object. Objects are numbered as first asked.
    IdentityHash,
    /// (value): keeps an object from being collected before this point.
    KeepAlive,
    /// (counted reference or null): adds one to the count.
    IncRef,
    /// (counted reference or null): takes one off; at zero, releases the counted fields.
    DecRef,

    /// (arguments). Calling a generator function makes a generator and runs none of its code.
    Call(Func),
    /// (arguments, function reference), through this function type. Traps on null.
    CallIndirect(HeapType),
    /// (values): writes one line.
    Print,

    /// (value, held references): suspends the generator. Its result, if any, is the value sent in.
    /// Closing or dropping the generator here releases what it holds, and so does an exception
    /// that is thrown in, unless this is a `Try`.
    Yield,
    /// (generator, value to send if it receives any): gives (true, value) at a yield, and
    /// (false, returned value or zero) at the end.
    Resume,
    /// (generator, exception): like `Resume`, but the suspended `yield` raises the exception.
    ResumeThrow,
    /// (generator): ends it early, and releases what it holds.
    Close,
    /// (whether it is running): traps as resuming a running, or else a finished, generator does.
    FailResume,

    /// An operator that the module declares, with its own types and effects.
    Opaque(Opaque),
}

impl Op {
    /// What can be done to a generator. Its first operand is the generator.
    pub(crate) const ON_GENERATORS: [Self; 3] = [Self::Resume, Self::ResumeThrow, Self::Close];

    /// The memory that a load or a store touches.
    #[inline]
    pub fn slot(self, types: &Types) -> Option<Slot> {
        match self {
            Self::GetField(field) | Self::SetField(field) => Some(Slot::Field(field)),
            Self::GetItem(array) | Self::SetItem(array) => {
                let arrays = types.ancestors(array).take_while(|&ty| types.element(ty).is_some());
                arrays.last().map(Slot::Item)
            }
            Self::Length => Some(Slot::Length),
            Self::Load(array) | Self::Store(array) => Some(Slot::Cell(array)),
            Self::GetGlobal(global) | Self::SetGlobal(global) => Some(Slot::Global(global)),
            _ => None,
        }
    }

    /// Whether it allocates a struct, an array or unmanaged cells.
    pub fn is_allocation(self) -> bool {
        self.allocated().is_some() || matches!(self, Self::Alloc(_))
    }

    /// The type of the struct or managed array that it allocates, if it does.
    pub fn allocated(self) -> Option<HeapType> {
        match self {
            Self::Malloc(ty) | Self::New(ty) | Self::MallocArray(ty) | Self::NewArray(ty) => {
                Some(ty)
            }
            _ => None,
        }
    }

    /// Whether it allocates an object with a finalizer, which is observable like output.
    pub(crate) fn makes_finalized(self, types: &Types) -> bool {
        self.allocated().is_some_and(|ty| types[ty].finalized)
    }

    /// Whether it is a copy or a cast, and so gives back its operand.
    pub(crate) fn forwards(self) -> bool {
        matches!(self, Self::SameAs | Self::CastPointer(_) | Self::CheckedCast(_))
    }

    /// Whether it reads a field, an element, a length, a cell or a global.
    pub fn is_load(self) -> bool {
        matches!(
            self,
            Self::GetField(_)
                | Self::GetItem(_)
                | Self::Length
                | Self::Load(_)
                | Self::GetGlobal(_)
        )
    }

    /// Whether it writes its last operand to a field, an element, a cell or a global.
    pub fn is_store(self) -> bool {
        matches!(self, Self::SetField(_) | Self::SetItem(_) | Self::Store(_) | Self::SetGlobal(_))
    }

    /// Whether swapping its two operands changes nothing.
    pub fn is_commutative(self) -> bool {
        match self {
            Self::Prim(prim) => prim.is_commutative(),
            _ => self == Self::PtrEq,
        }
    }
}

impl Types {
    /// Whether an object of `ty` is nothing but its parts: it has no finalizer, count or code.
    pub(crate) fn is_plain(&self, ty: HeapType) -> bool {
        !self[ty].finalized && !self[ty].counted && self.generator_of(ty).is_none()
    }

    /// The function that does `resume`, `resume_throw` or `close` for a generator's frame of type
    /// `ty`. They are its first three fields, in this order.
    pub(crate) fn frame_entry(&self, ty: HeapType, op: Op) -> Option<Field> {
        self.fields(ty).get(Op::ON_GENERATORS.iter().position(|&entry| entry == op)?).copied()
    }
}

impl From<Prim> for Op {
    fn from(prim: Prim) -> Self {
        Self::Prim(prim)
    }
}
