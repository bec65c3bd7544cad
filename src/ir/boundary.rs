//! What a reader has proved from the parts of its input that the IR does not model.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::entities::{Func, HeapType, Opaque};
use super::types::Type;

/// How a module meets the outside. It is complete: no opaque operator shows or brings in more.
#[derive(Clone, Debug, Default)]
pub(crate) struct Boundary {
    /// The types that its imports and exports name.
    pub named: Vec<Type>,
    /// The types of the references that it turns into foreign ones, or makes from those.
    pub converted: Vec<Type>,
    /// Some function has no body in the IR, and may do anything to any object.
    pub has_unseen_code: bool,
    /// Every function to which there can be a reference, in order.
    pub referenced: Vec<Func>,
    /// The operators that call an entry of a table which nothing can change, each with the function
    /// type that it asks for. The last operand is the index.
    pub table_calls: BTreeMap<Opaque, (Arc<Table>, HeapType)>,
}

/// The entries that a table of functions starts with.
#[derive(Clone, Debug, Default)]
pub(crate) struct Table {
    pub length: u64,
    /// What is at every index that `entries` lacks.
    pub filler: Option<Func>,
    /// `None` is null, or a function that is not known.
    pub entries: BTreeMap<u64, Option<Func>>,
}

impl Table {
    pub fn get(&self, index: u64) -> Option<Func> {
        if index >= self.length {
            return None;
        }
        self.entries.get(&index).copied().unwrap_or(self.filler)
    }
}
