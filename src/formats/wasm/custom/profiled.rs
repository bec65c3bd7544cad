//! The branch hints of a profile, as the section that the input could have had.

use std::collections::BTreeMap;

use super::Custom;
use super::annotations::{self, BRANCH_HINTS};
use crate::formats::wasm::origin::Origin;
use crate::ir::{Module, Pos};

/// By the index of a function and an offset into its body, what the condition there usually is.
pub(in crate::formats::wasm) struct ProfiledHints(BTreeMap<u32, BTreeMap<u32, bool>>);

impl ProfiledHints {
    /// The hints for the input of `module`, if its profile gives any and they may take up bytes.
    pub fn of(module: &Module, origin: &Origin) -> Option<Self> {
        let (Some(heat), false) = (&module.heat, module.target.for_size) else { return None };
        let mut hints: BTreeMap<u32, BTreeMap<u32, bool>> = BTreeMap::new();
        for (index, original) in (origin.imports as u32..).zip(&origin.functions) {
            for &offset in &original.branches {
                let taken = heat.profile.edges.get(&Pos::new(0, original.start + offset));
                if let Some(likely) = taken.and_then(|taken| heat.hint(taken)) {
                    hints.entry(index).or_default().insert(offset, likely);
                }
            }
        }
        if hints.is_empty() { None } else { Some(Self(hints)) }
    }

    /// Puts them among the input's `sections`, with the hints that those have for other branches.
    /// Engines want them before the code section, which is at `offset`.
    pub fn add_to(mut self, sections: &mut Vec<Custom<'_>>, offset: usize) {
        for old in sections.extract_if(.., |section| section.name == BRANCH_HINTS) {
            for (function, annotations) in annotations::read(&old.data).unwrap_or_default() {
                for (offset, payload) in annotations {
                    self.0.entry(function).or_default().entry(offset).or_insert(payload == [1]);
                }
            }
        }
        let payload = |(at, likely): (u32, bool)| (at, if likely { &[1][..] } else { &[0] });
        let placed = |hints: BTreeMap<u32, bool>| hints.into_iter().map(payload).collect();
        let data =
            annotations::write(self.0.into_iter().map(|(func, hints)| (func, placed(hints))));
        let at = sections.partition_point(|section| section.offset <= offset);
        sections.insert(at, Custom { name: BRANCH_HINTS, data: data.into(), offset });
    }
}
