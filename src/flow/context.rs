//! What a pass is given besides the body that it works on.

use crate::analysis::webs::Webs;
use crate::analysis::{FlowCache, Summaries};
use crate::budgets::{Budgets, Room};
use crate::ir::{Body, Func, Module};

/// What ran once may be estimated at a little less.
const ONCE: f64 = 0.5;

/// The surroundings of one body.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub module: &'a Module,
    pub summaries: &'a Summaries,
    pub budgets: &'a Budgets,
    pub func: Func,
    pub flow: &'a FlowCache,
}

impl Context<'_> {
    pub fn webs(&self, body: &Body) -> Webs {
        let results = self.module.signature(self.func).results.len();
        Webs::compute(body, results, self.module, self.summaries)
    }

    /// Whether a profile says that the function never runs.
    pub fn is_cold(&self) -> bool {
        self.module.is_cold(self.func)
    }

    /// How often a profile expects what happens so many times `per_call` of the function.
    pub fn runs(&self, per_call: f64) -> Option<f64> {
        Some(self.module.entries(self.func)? * per_call)
    }

    /// Whether it is worth adding `size` operations to remove so many allocations `per_call`.
    /// Without a profile nothing speaks against that.
    pub fn affords(&self, per_call: f64, size: usize) -> bool {
        let rate = self.budgets.profiled.operations_per_allocation;
        self.runs(per_call).is_none_or(|runs| runs >= ONCE && runs * rate >= size as f64)
    }

    /// How much one pass may add to `body`.
    pub fn room(&self, body: &Body) -> Room {
        Room(self.budgets.growth.body.of(body.size()))
    }
}
