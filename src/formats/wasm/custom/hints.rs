//! The annotations that the optimizer obeys.

use rustc_hash::FxHashMap;

use super::annotations::{self, BRANCH_HINTS, INLINE_HINTS};

const NEVER: u8 = 0;
const ALWAYS: u8 = 127;

/// Both tables go by the index of a function and an offset into its body.
#[derive(Default)]
pub(in crate::formats::wasm) struct Hints {
    /// What a condition usually is.
    pub branches: FxHashMap<(u32, u32), bool>,
    /// Whether a call or a function is always inlined, or never.
    pub inlining: FxHashMap<(u32, u32), bool>,
}

impl Hints {
    /// Takes the hints of the section called `name`. Engines ignore a broken one too.
    pub fn add(&mut self, name: &str, section: &[u8]) {
        let (table, yes) = match name {
            BRANCH_HINTS => (&mut self.branches, 1),
            _ if INLINE_HINTS.contains(&name) => (&mut self.inlining, ALWAYS),
            _ => return,
        };
        for (function, annotations) in annotations::read(section).unwrap_or_default() {
            for (offset, payload) in annotations {
                if payload == [NEVER] || payload == [yes] {
                    table.insert((function, offset), payload == [yes]);
                }
            }
        }
    }
}
