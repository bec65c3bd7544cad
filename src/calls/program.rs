//! Running passes on many functions at once.
//!
//! A step reads the module as it was when the step began, and its results are installed afterwards
//! in the order of the functions. So the outcome does not depend on the number of threads.

use rayon::prelude::*;

use super::unused::{prune_calls, remove_unreached};
use super::{Host, Ledger, Step};
use crate::analysis::Summaries;
use crate::analysis::call_graph::entry_points;
use crate::flow::loops::{Scope, loop_tail_recursion, thread_jumps};
use crate::ir::{Body, Func, Module};

/// Each round can thread the jumps that the one before exposed.
const SETTLE_ROUNDS: usize = 4;

/// A module under optimization.
pub(super) struct Program<'a> {
    pub(super) module: &'a mut Module,
    pub(super) summaries: Summaries,
    pub(super) ledger: Ledger,
    pub(super) effort: usize,
    host: &'a dyn Host,
    entry_points: Vec<Func>,
}

impl<'a> Program<'a> {
    pub(super) fn new(module: &'a mut Module, host: &'a dyn Host) -> Self {
        let (entry_points, effort) = (entry_points(module), host.effort());
        let ledger = Ledger::new(module, &entry_points, effort);
        Self { summaries: Summaries::compute(module), ledger, module, effort, host, entry_points }
    }

    pub(super) fn scope(&self, func: Func) -> Scope<'_> {
        Scope { module: self.module, summaries: &self.summaries, func, effort: self.effort }
    }

    /// Runs `step`, unless `pass` is switched off.
    pub(super) fn when(&mut self, pass: Step, step: fn(&mut Self)) {
        if self.host.wants(pass) {
            step(self);
        }
    }

    /// The code of `func`, if it is used and may be changed.
    fn open_body(&self, func: Func) -> Option<&Body> {
        self.module.funcs[func]
            .body
            .as_ref()
            .filter(|_| self.ledger.is_used(func) && !self.module.funcs[func].finished)
    }

    /// The functions that are used and may be changed.
    pub(super) fn open_functions(&self) -> Vec<Func> {
        self.module.funcs.keys().filter(|&func| self.open_body(func).is_some()).collect()
    }

    /// What `look` finds in each open function among `funcs`.
    pub(super) fn survey<T: Send>(
        &self,
        funcs: &[Func],
        look: impl Fn(&Body, &Scope<'_>) -> Option<T> + Sync,
    ) -> Vec<(Func, T)> {
        let found = |func: Func| Some((func, look(self.open_body(func)?, &self.scope(func))?));
        self.gather(funcs.to_vec(), found)
    }

    /// Works on every open function. `step` must not look at the code of other functions.
    pub(super) fn each(&mut self, step: impl Fn(&mut Work<'_>) + Sync) {
        let funcs = self.open_functions();
        let take = |func: Func| Some((func, self.module.funcs[func].body.take()?));
        let bodies: Vec<(Func, Body)> = funcs.into_iter().filter_map(take).collect();
        let run = |(func, body): (Func, Body)| {
            let mut work = self.work(func, body);
            step(&mut work);
            Some((func, work.has_changed, work.finish()))
        };
        let done = self.gather(bodies, run);
        for (func, has_changed, body) in done {
            if has_changed {
                self.install(func, body);
            } else {
                self.module.funcs[func].body = Some(body);
            }
        }
    }

    /// Works on a copy of each function in `tasks`, so that `step` can read any function's code.
    pub(super) fn rewrite<T: Sync>(
        &mut self,
        tasks: &[(Func, T)],
        step: impl Fn(&mut Work<'_>, &T) + Sync,
    ) {
        let run = |(func, task): &(Func, T)| {
            let mut work = self.work(*func, self.module.funcs[*func].body.clone()?);
            step(&mut work, task);
            Some((*func, work.finish()))
        };
        let done = self.gather(tasks.iter().collect(), run);
        done.into_iter().for_each(|(func, body)| self.install(func, body));
    }

    /// What `run` gives for each of `tasks`, in their order.
    fn gather<T: Send, R: Send>(
        &self,
        tasks: Vec<T>,
        run: impl Fn(T) -> Option<R> + Sync + Send,
    ) -> Vec<R> {
        if self.host.is_parallel() && tasks.len() > 1 {
            tasks.into_par_iter().filter_map(run).collect()
        } else {
            tasks.into_iter().filter_map(run).collect()
        }
    }

    /// Starts work on `body` as the code of `func`.
    pub(super) fn work(&self, func: Func, body: Body) -> Work<'_> {
        Work { body, scope: self.scope(func), host: self.host, is_stale: false, has_changed: false }
    }

    /// Makes `body` the code of `func`.
    pub(super) fn install(&mut self, func: Func, body: Body) {
        self.ledger.record(func, &body);
        self.module.funcs[func].body = Some(body);
        self.summaries.refresh(self.module, func);
    }

    pub(super) fn remove_unused_functions(&mut self) {
        remove_unreached(self.module, &self.entry_points);
    }
}

/// One body under optimization.
pub(super) struct Work<'a> {
    body: Body,
    scope: Scope<'a>,
    host: &'a dyn Host,
    /// It changed since it was last simplified.
    is_stale: bool,
    has_changed: bool,
}

impl Work<'_> {
    pub(super) fn body(&self) -> &Body {
        &self.body
    }

    pub(super) fn scope(&self) -> &Scope<'_> {
        &self.scope
    }

    /// Goes back to `body`, an earlier state that was simplified.
    pub(super) fn restore(&mut self, body: Body) {
        self.body = body;
    }

    /// Runs `pass` by calling `run`, unless it is switched off. Returns whether it did anything.
    pub(super) fn apply(
        &mut self,
        pass: Step,
        run: impl Fn(&mut Body, &Scope<'_>) -> bool,
    ) -> bool {
        let Self { body, scope, host, .. } = self;
        let changed = host.wants(pass)
            && host.run(pass, scope.func, body, scope.module, &mut |body| run(body, scope));
        if changed {
            (self.is_stale, self.has_changed) = (true, true);
        }
        changed
    }

    /// Simplifies the body, if anything changed it.
    pub(super) fn simplify(&mut self) {
        if std::mem::take(&mut self.is_stale) {
            let Scope { module, summaries, func, .. } = self.scope;
            self.host.simplify(func, &mut self.body, module, summaries);
        }
    }

    /// Simplifies the body, and takes the cheap steps that this opens up.
    pub(super) fn settle(&mut self) {
        self.simplify();
        for _ in 0..SETTLE_ROUNDS {
            self.apply(Step::PruneCalls, prune_calls);
            self.apply(Step::TailRecursion, loop_tail_recursion);
            self.apply(Step::Thread, thread_jumps);
            if !self.is_stale {
                break;
            }
            self.simplify();
        }
    }

    pub(super) fn finish(self) -> Body {
        self.body
    }
}
