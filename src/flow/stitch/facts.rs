//! The facts that a walk has learned, each with the block from which it holds.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};

use crate::ir::{Block, Type, Value};

/// A set of the outcomes less, equal and greater.
pub(super) type Outcomes = u8;
pub(super) const LESS: Outcomes = 1;
pub(super) const EQUAL: Outcomes = 2;
pub(super) const GREATER: Outcomes = 4;
pub(super) const ANY: Outcomes = LESS | EQUAL | GREATER;

#[derive(Clone, Copy, Debug)]
pub(super) enum Fact {
    Equals(Value),
    /// How it can compare, signed, with another value.
    Compares(Outcomes, Value),
    NonNull,
    Instance(Type, bool),
    /// The same reference under another static type. An unchecked cast proves nothing more.
    View(Value),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Link(u32);
entity_impl!(Link, "fact");

/// A list for each value, newest first.
#[derive(Default)]
pub(super) struct Facts {
    pub newest: SecondaryMap<Value, PackedOption<Link>>,
    pub links: PrimaryMap<Link, (Fact, Block, PackedOption<Link>)>,
}
