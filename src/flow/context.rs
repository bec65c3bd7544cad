//! What a pass is given besides the body that it works on.

use crate::analysis::webs::Webs;
use crate::analysis::{FlowCache, Summaries};
use crate::budgets::{Budgets, Room};
use crate::ir::{Body, Func, Module};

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

    /// How much one pass may add to `body`.
    pub fn room(&self, body: &Body) -> Room {
        Room(self.budgets.growth.body.of(body.size()))
    }
}
