//! The seam between control flow and rewriting.
//!
//! The walk finds out what is known at each operation, and an [`Engine`] decides what follows from
//! it: which operators fold, which loads are forwarded, and which allocations and stores wait. The
//! walk itself takes constant branches, substitutes equal values and makes calls direct.

use super::cursor::Cursor;
use super::versions::{Access, Address, Version};
use crate::ir::{Body, HeapType, Op, Pos, Type, Value, Values};

/// What an engine may add to the output to have a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Emit {
    /// Whatever it needs, and the operator's trap with it.
    Anything,
    /// Only what cannot trap, since the operator has an edge for its failure.
    NoTrap,
    /// The result must be a constant, or there already.
    Nothing,
    /// The same, and the answer may go unused, so no record is kept of it.
    Trial,
}

/// The checks of a load that may still fail, though its value is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Owed {
    Nothing,
    Bounds,
    NullAndBounds,
}

/// What becomes of a store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StoreFate {
    /// It runs, and writes this value.
    Run(Value),
    /// The value is recorded in an object that has not been allocated yet.
    Defer(Value),
    /// It changes nothing.
    Drop,
}

/// Two stores to one location, with nothing in between that can see the first.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Overwrite {
    /// The position of the first.
    pub pos: Pos,
    pub address: Address,
    pub values: [Value; 2],
}

/// A fill or a copy of part of an array, which is known to lie within it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bulk<'a> {
    pub is_copy: bool,
    pub args: &'a [Value],
    /// The type of what is stored.
    pub element: Type,
}

/// What one store of a [`Bulk`] writes.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Element {
    Given(Value),
    /// What the source held at this index, before any of the stores.
    Loaded(Value),
}

/// Rewrites the operations of a body one by one, as the walk reaches them. Operands and answers
/// are values of the output, which the [`Cursor`] describes and extends.
pub(crate) trait Engine {
    /// A walk starts, and the values of any earlier one mean nothing any more.
    fn begin(&mut self, input: &Body);

    /// A simpler or an earlier result, of type `ty`, for an operator that depends on its operands
    /// alone. With [`Emit::Anything`] it may also be that of the operator as it is.
    fn compute(
        &mut self,
        at: &mut Cursor<'_, '_>,
        op: Op,
        args: &[Value],
        ty: Type,
        emit: Emit,
    ) -> Option<Value>;

    /// The results of a call or an opaque operator that rules can name, if the engine has emitted
    /// it or what stands for it. Its one result, if any, is of type `ty`.
    fn operate(
        &mut self,
        _at: &mut Cursor<'_, '_>,
        _op: Op,
        _args: &[Value],
        _ty: Option<Type>,
    ) -> Option<Values> {
        None
    }

    /// The stores that do what `bulk` does, each with its index.
    fn split(
        &mut self,
        _at: &mut Cursor<'_, '_>,
        _bulk: Bulk<'_>,
    ) -> Option<Vec<(Value, Element)>> {
        None
    }

    /// A `malloc_array` has given `array`, be it virtual or real.
    fn made_array(&mut self, _at: &mut Cursor<'_, '_>, _op: Op, _length: Value, _array: Value) {}

    /// Whether allocating `object`, of exact type `ty`, can wait until it is needed.
    fn defers_allocation(&mut self, at: &mut Cursor<'_, '_>, object: Value, ty: HeapType) -> bool;

    /// Whether a `free`, `incref`, `decref` or `keepalive` of a virtual object, whose memory is
    /// `heap`, can be applied to its description.
    fn defers(&mut self, at: &mut Cursor<'_, '_>, op: Op, object: Value, heap: Version) -> bool;

    /// What a load gives, if that is known.
    fn load(&mut self, at: &mut Cursor<'_, '_>, access: Access) -> Option<(Value, Owed)>;

    /// A load has run after all, and given `result`.
    fn loaded(&mut self, _at: &mut Cursor<'_, '_>, _access: Access, _result: Value) {}

    /// What becomes of a store of `value`.
    fn store(&mut self, at: &mut Cursor<'_, '_>, access: Access, value: Value) -> StoreFate;

    /// Whether the first of two stores in `body` can go. This is asked between walks.
    fn drops_overwritten(&mut self, body: &Body, stores: Overwrite) -> bool;
}
