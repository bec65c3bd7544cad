//! What the names that rule files declare stand for in one module.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;

use super::Symbol;
use super::effects::Effects;
use super::entities::{Field, Func};
use super::op::Op;
use super::types::Type;

/// A declared function or operator that the module has.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Link {
    /// What rules call it. That of a function starts with `@`.
    pub name: Symbol,
    /// The most that it may do, on the word of the rule file.
    pub effects: Effects,
    /// Some rule names it.
    pub is_used: bool,
}

/// A type or a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Entity {
    Type(Type),
    Field(Field),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Links {
    pub ops: BTreeMap<Op, Link>,
    /// The types and fields that rules name.
    pub entities: Vec<(Symbol, Entity)>,
    /// The loads, calls and operators that right sides can bring in.
    pub brought: Vec<Op>,
    /// The functions in which a rule may bring in a call. In one that the callee can reach, a true
    /// rule could replace a definition by a call of itself.
    pub may_call: SecondaryMap<Func, bool>,
}

impl Links {
    /// Whether some rule names `op`.
    #[inline]
    pub fn is_named(&self, op: Op) -> bool {
        self.ops.get(&op).is_some_and(|link| link.is_used)
    }
}
