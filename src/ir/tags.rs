//! The tags of exceptions, in formats that have them.

use std::collections::BTreeMap;

use super::entities::Opaque;

/// What is known about the tags of a module.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tags {
    /// The operators that do nothing but raise a tag, with their operands as its payload.
    pub raised_by: BTreeMap<Opaque, u32>,
    /// The tags below this number come from outside, and any two of them may be one.
    pub imported: u32,
}

impl Tags {
    /// Whether two numbers name one tag, if that is known.
    pub fn are_same(&self, a: u32, b: u32) -> Option<bool> {
        if a != b && a.max(b) < self.imported { None } else { Some(a == b) }
    }
}
