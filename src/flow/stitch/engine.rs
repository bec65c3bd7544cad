//! The seam between control flow and rewriting.
//!
//! The walk finds out what is known at each operation, and an [`Engine`] decides what follows from
//! it. No load is forwarded and no allocation or store is put off unless the engine says so.

use super::cursor::Cursor;
use super::memory::{Address, Contents};
use crate::ir::{Body, HeapType, Op, Pos, Type, Value};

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

/// Rewrites the operations of a body one by one, as the walk reaches them. Operands and answers
/// are values of the output, which the [`Cursor`] describes and extends.
pub(crate) trait Engine {
    /// A walk over `input` starts.
    fn begin(&mut self, input: &Body);

    /// Whether it has gathered so much that it wants to be told what it may forget.
    fn is_crowded(&self) -> bool {
        false
    }

    /// Of the values so far, few but these `operands` will be seen again.
    fn forget_all_but(&mut self, _operands: &[Value]) {}

    /// The walk is over, and its values mean nothing any more.
    fn end(&mut self);

    /// The result, of type `ty`, of an operator that depends on its operands alone. The engine
    /// emits whatever is needed, and the operator's trap with it.
    fn compute(&mut self, at: &mut Cursor<'_, '_>, op: Op, args: &[Value], ty: Type) -> Value;

    /// The result of a checked operator, if it can be had without any chance of overflow.
    fn compute_unchecked(
        &mut self,
        at: &mut Cursor<'_, '_>,
        op: Op,
        args: &[Value],
    ) -> Option<Value>;

    /// Whether allocating `object`, of exact type `ty`, can wait until it is needed.
    fn defers_allocation(&mut self, at: &mut Cursor<'_, '_>, object: Value, ty: HeapType) -> bool;

    /// Whether a `free`, `incref`, `decref` or `keepalive` of an object that has not been
    /// allocated yet can be applied to its description.
    fn defers(&mut self, at: &mut Cursor<'_, '_>, op: Op, object: Value) -> bool;

    /// What a load gives, if it need not run.
    fn load(
        &mut self,
        at: &mut Cursor<'_, '_>,
        address: Address,
        contents: Contents,
    ) -> Option<Value>;

    /// What becomes of a store of `value`.
    fn store(
        &mut self,
        at: &mut Cursor<'_, '_>,
        address: Address,
        contents: Contents,
        value: Value,
    ) -> StoreFate;

    /// Whether a store of a `ty` can go, given that another overwrites it before anything can tell.
    fn drops_overwritten(&mut self, pos: Pos, ty: Type) -> bool;
}
