//! A profile, as the passes ask it.
//!
//! Positions survive inlining and copying, so they serve for calls and allocations throughout. A
//! branch can be turned round or made up, so its counts go with the [`Terminator`] instead.

use std::sync::Arc;

use super::body::{Body, Exit, Terminator};
use super::entities::Func;
use super::module::Module;
use crate::profile::{Profile, sum};

/// A branch gets a hint if it goes the other way at most once in so many times.
const BIAS: u64 = 10;
/// A hint costs bytes. So the branch must have run this often, and be among the hottest: so many,
/// and one more for so many operations in the module.
const LEAST_HINTED: u64 = 16;
const HOTTEST: usize = 16;
const OPERATIONS_PER_HINT: usize = 400;

#[derive(Debug)]
pub(crate) struct Heat {
    pub profile: Arc<Profile>,
    least_hinted: u64,
}

impl Heat {
    /// For a module of `size` operations.
    pub fn new(profile: Arc<Profile>, size: usize) -> Self {
        let biased = profile.edges.values().filter(|taken| bias(taken).is_some());
        let mut runs: Vec<u64> = biased.map(sum).collect();
        runs.sort_unstable();
        let too_cold = runs.iter().rev().nth(HOTTEST + size / OPERATIONS_PER_HINT);
        let least_hinted = too_cold.map_or(0, |runs| runs.saturating_add(1)).max(LEAST_HINTED);
        Self { profile, least_hinted }
    }

    /// What the condition of a branch usually is, if it was `taken` often and mostly one way.
    pub fn hint(&self, taken: &[u64]) -> Option<bool> {
        if sum(taken) >= self.least_hinted { bias(taken) } else { None }
    }

    /// Says of `term` that its edges were `taken` so often.
    pub fn weigh(&self, term: &mut Terminator, taken: &[u64]) {
        if term.exit == Exit::Branch {
            term.likely = self.hint(taken).or(term.likely);
        }
        term.taken = Some(taken.into());
    }

    /// Gives the terminators of `body`, which is as it was read, their counts.
    pub fn annotate(&self, body: &mut Body) {
        for term in body.blocks.values_mut().map(|block| &mut block.term) {
            match (term.exit, self.profile.edges.get(&term.pos)) {
                (Exit::Branch | Exit::Switch | Exit::Try(_), Some(taken)) => {
                    self.weigh(term, taken)
                }
                _ => term.taken = None,
            }
        }
    }
}

fn bias(taken: &[u64]) -> Option<bool> {
    let &[yes, no] = taken else { return None };
    if yes.min(no) <= sum(taken) / BIAS { Some(yes > no) } else { None }
}

impl Module {
    /// How often `func` was entered, if there is a profile. A copy counts as its original.
    pub(crate) fn entries(&self, func: Func) -> Option<f64> {
        let (heat, function) = (self.heat.as_ref()?, &self.funcs[func]);
        match heat.profile.entries.get(&function.pos) {
            Some(&entries) if !function.cold => Some(entries as f64),
            _ => Some(0.0),
        }
    }

    /// Whether a profile says that `func` never runs.
    pub(crate) fn is_cold(&self, func: Func) -> bool {
        self.entries(func) == Some(0.0)
    }
}
