//! A function as written, before its variables and literals have types.

use cranelift_entity::PrimaryMap;
use smallvec::SmallVec;

use super::cursor::Name;
use super::literal::Literal;
use crate::ir::{
    Block, Catch, Exit, HeapKind, HeapType, Module, Op, Pos, Symbol, Type, Value, Values,
};

pub(super) struct Variable<'a> {
    /// Its name where it first appears.
    pub name: Name<'a>,
    /// Its declared type, and after inference any type that is known.
    pub ty: Option<Type>,
    pub declared: bool,
    pub assigned: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Operand<'a> {
    Variable(Value),
    /// With the type that is written before it, if any.
    Literal(Literal<'a>, Option<Type>, Pos),
    /// An argument of a generic function.
    Type(Type),
}

pub(super) type Operands<'a> = SmallVec<[Operand<'a>; 2]>;

#[derive(Clone, Copy)]
pub(super) enum Operator {
    Known(Op),
    /// It works on the array type, or for a call the function type, that an operand has.
    OfOperand(fn(HeapType) -> Op),
    /// A call of the copy of this generic function that fits the operands.
    Generic(Symbol),
}

/// The array or function type that `op` takes from an operand, and which of `count` that is.
pub(super) fn implied_type(op: Op, count: usize) -> Option<(HeapType, usize)> {
    match op {
        Op::GetItem(ty) | Op::SetItem(ty) | Op::Load(ty) | Op::Store(ty) => Some((ty, 0)),
        Op::CallIndirect(ty) => Some((ty, count.saturating_sub(1))),
        _ => None,
    }
}

/// The array or function type that an operand of type `ty` implies.
pub(super) fn pointee(ty: Type, module: &Module) -> Option<HeapType> {
    let (Type::Ref(heap) | Type::NonNull(heap) | Type::Ptr(heap)) = ty else { return None };
    match module.types[heap].kind {
        HeapKind::Array(_) | HeapKind::Func(_) => Some(heap),
        _ => None,
    }
}

/// The type that a variable gets from a result of `op`. A variable that starts with a new object
/// usually goes on to hold null, or what was loaded, so allocations do not make it `nonnull`.
pub(super) fn assigned_type(op: Op, result: Type) -> Type {
    if op.is_allocation() { result.nullable() } else { result }
}

pub(super) struct Operation<'a> {
    pub operator: Operator,
    pub args: Operands<'a>,
    pub results: Values,
    pub pos: Pos,
}

pub(super) struct DraftEdge<'a> {
    pub target: Block,
    pub args: Operands<'a>,
}

pub(super) enum Ending<'a> {
    /// An exit that runs no operation.
    Plain(Exit, Operands<'a>, Pos),
    /// These three hold an index into [`Draft::operations`].
    Tail(usize),
    Try(usize),
    /// A `Try` whose first landing takes the operation's results as its parameters.
    Catch(usize),
}

#[derive(Default)]
pub(super) struct DraftBlock<'a> {
    /// Its label where it first appears. Landings that `catch` makes have none.
    pub name: Option<Name<'a>>,
    pub defined: bool,
    pub catch: Option<Catch>,
    pub params: Vec<Value>,
    /// Indices into [`Draft::operations`].
    pub operations: Vec<usize>,
    pub ending: Option<Ending<'a>>,
    pub edges: Vec<DraftEdge<'a>>,
}

#[derive(Default)]
pub(super) struct Draft<'a> {
    pub params: Vec<Value>,
    pub variables: PrimaryMap<Value, Variable<'a>>,
    pub operations: Vec<Operation<'a>>,
    /// In order of first mention.
    pub blocks: PrimaryMap<Block, DraftBlock<'a>>,
    pub layout: Vec<Block>,
}
