//! A module, with what the passes across calls need to know about it kept up to date.

use super::ledger::Ledger;
use super::unused::remove_unreached;
use crate::analysis::call_graph::entry_points;
use crate::analysis::{FlowCache, Summaries};
use crate::budgets::Budgets;
use crate::flow::Context;
use crate::ir::{Body, Func, Module};

pub(crate) struct Program<'a> {
    pub module: &'a mut Module,
    pub summaries: Summaries,
    pub(super) budgets: &'a Budgets,
    pub(super) ledger: Ledger,
    entry_points: Vec<Func>,
}

impl<'a> Program<'a> {
    /// Every body of `module` must be in SSA form.
    pub fn new(module: &'a mut Module, budgets: &'a Budgets) -> Self {
        let entry_points = entry_points(module);
        let ledger = Ledger::new(module, &entry_points, budgets.growth.module);
        Self { summaries: Summaries::compute(module), ledger, module, budgets, entry_points }
    }

    pub fn context<'c>(&'c self, func: Func, flow: &'c FlowCache) -> Context<'c> {
        Context {
            module: self.module,
            summaries: &self.summaries,
            budgets: self.budgets,
            func,
            flow,
        }
    }

    /// The code of `func`, if it is used and may be changed.
    pub fn open_body(&self, func: Func) -> Option<&Body> {
        let function = &self.module.funcs[func];
        if self.ledger.is_used(func) && !function.finished { function.body.as_ref() } else { None }
    }

    /// The functions that are used and may be changed.
    pub fn open_functions(&self) -> Vec<Func> {
        self.module.funcs.keys().filter(|&func| self.open_body(func).is_some()).collect()
    }

    /// Makes `body` the code of `func`.
    pub fn install(&mut self, func: Func, body: Body) {
        self.ledger.record(func, &body);
        self.module.funcs[func].body = Some(body);
        self.summaries.refresh(self.module, func);
    }

    pub fn remove_unused_functions(&mut self) {
        remove_unreached(self.module, &self.entry_points);
    }
}
