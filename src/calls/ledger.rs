//! The size of a module as it changes, counting only the functions that are still used.

use cranelift_entity::SecondaryMap;

use super::Site;
use crate::analysis::call_graph::{addresses, static_addresses};
use crate::budgets::{Room, Share};
use crate::ir::{Body, Func, Module};

#[derive(Clone, Debug, Default)]
struct Entry {
    size: usize,
    /// The callee of each of its direct calls.
    callees: Vec<Func>,
    /// How many direct calls of it there are in other functions.
    calls: usize,
    /// It can be reached other than by a direct call.
    exposed: bool,
}

/// Sizes and call counts, and the limit on growth.
pub(super) struct Ledger {
    entries: SecondaryMap<Func, Entry>,
    total: usize,
    limit: usize,
}

impl Ledger {
    pub(super) fn new(module: &Module, entry_points: &[Func], growth: Share) -> Self {
        let mut ledger = Self { entries: SecondaryMap::new(), total: 0, limit: 0 };
        let taken = module.bodies().flat_map(|(_, body)| addresses(body));
        for func in taken.chain(static_addresses(module)).chain(entry_points.iter().copied()) {
            ledger.entries[func].exposed = true;
        }
        module.bodies().for_each(|(func, body)| ledger.record(func, body));
        ledger.limit = ledger.total + growth.of(ledger.total);
        ledger
    }

    pub(super) fn size(&self, func: Func) -> usize {
        self.entries[func].size
    }

    /// Whether `func` would be unused without the one call of it.
    pub(super) fn has_one_use(&self, func: Func) -> bool {
        self.entries[func].calls == 1 && !self.entries[func].exposed
    }

    pub(super) fn is_used(&self, func: Func) -> bool {
        self.entries[func].calls > 0 || self.entries[func].exposed
    }

    pub(super) fn calls_itself(&self, func: Func) -> bool {
        self.entries[func].callees.binary_search(&func).is_ok()
    }

    /// How much the module may still grow.
    pub(super) fn room(&self) -> Room {
        Room(self.limit.saturating_sub(self.total))
    }

    pub(super) fn total(&self) -> usize {
        self.total
    }

    /// Notes that `body` is now the code of `func`.
    pub(super) fn record(&mut self, func: Func, body: &Body) {
        let mut callees: Vec<Func> = Site::all(body).map(|site| site.callee).collect();
        callees.sort_unstable();
        let size = body.size();
        let was_used = self.is_used(func);
        let entry = &mut self.entries[func];
        let old_size = std::mem::replace(&mut entry.size, size);
        let old_callees = std::mem::replace(&mut entry.callees, callees.clone());
        if was_used {
            self.total = self.total + size - old_size;
            self.count_calls(func, &callees, true);
            self.count_calls(func, &old_callees, false);
        }
    }

    /// Adds or takes away the calls of `caller`, and those of functions that come or go with them.
    fn count_calls(&mut self, caller: Func, callees: &[Func], adding: bool) {
        let mut pending: Vec<Func> = callees.iter().copied().filter(|&it| it != caller).collect();
        while let Some(func) = pending.pop() {
            let was_used = self.is_used(func);
            let calls = &mut self.entries[func].calls;
            *calls = if adding { *calls + 1 } else { *calls - 1 };
            if self.is_used(func) != was_used {
                let Entry { size, callees, .. } = &self.entries[func];
                self.total = if adding { self.total + size } else { self.total - size };
                pending.extend(callees.iter().filter(|&&it| it != func));
            }
        }
    }
}
