//! Counting what runs, for a profile.

use std::collections::BTreeMap;

use super::machine::Machine;
use crate::ir::{Exit, Func, Op, Pos, Terminator};
use crate::profile::{Callee, Profile};

fn count<K: Ord>(counts: &mut BTreeMap<K, u64>, key: K) {
    *counts.entry(key).or_default() += 1;
}

impl Machine<'_, '_> {
    /// The profile, if there is one to fill, and the position of the current operation.
    #[inline]
    fn profiled(&mut self) -> Option<(&mut Profile, Pos)> {
        Some((self.profile.as_mut()?, self.frames.last()?.pos()))
    }

    #[inline]
    pub(super) fn count_entry(&mut self, func: Func) {
        if let Some(profile) = &mut self.profile {
            count(&mut profile.entries, self.module.funcs[func].pos);
        }
    }

    #[inline]
    pub(super) fn count_edge(&mut self, term: &Terminator, index: usize) {
        if let Some(profile) = &mut self.profile
            && term.exit != Exit::Jump
        {
            let edges = if let Exit::Try(_) = term.exit { 2 } else { term.edges.len() };
            let taken = profile.edges.entry(term.pos).or_default();
            taken.resize(taken.len().max(edges), 0);
            taken[index] += 1;
        }
    }

    #[inline]
    pub(super) fn count_call(&mut self, op: Op, callee: Func) {
        if let Some((profile, pos)) = self.profiled() {
            count(&mut profile.calls, pos);
            if let Op::CallIndirect(_) = op {
                count(profile.targets.entry(pos).or_default(), Callee::Function(callee.as_u32()));
            }
        }
    }

    #[inline]
    pub(super) fn count_allocation(&mut self) {
        self.counts.allocs += 1;
        if let Some((profile, pos)) = self.profiled() {
            count(&mut profile.allocations, pos);
        }
    }
}
