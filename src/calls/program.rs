//! A module, with what the passes across calls need to know about it kept up to date.

use cranelift_entity::{EntityRef, SecondaryMap};

use super::inline::{cold_parts, outline};
use super::ledger::Ledger;
use super::site::Site;
use super::unused::{named_functions, remove_unreached};
use crate::analysis::exposure::entry_points;
use crate::analysis::{FlowCache, Summaries};
use crate::budgets::Budgets;
use crate::flow::Context;
use crate::ir::staging::FreshNames;
use crate::ir::{Body, Form, Func, Function, Module, Op, Signature};
use crate::workers::Workers;

/// Simplifies a new copy, which is not in the module yet.
pub(crate) type Simplify<'a> = &'a dyn Fn(&Program<'_>, Func, &mut Body);

pub(crate) struct Program<'a> {
    pub module: &'a mut Module,
    pub summaries: Summaries,
    pub(super) budgets: &'a Budgets,
    pub(super) ledger: Ledger,
    workers: Workers,
    entry_points: Vec<Func>,
    names: FreshNames,
    /// The functions from this one on are copies.
    first_copy: usize,
    /// The functions that the last round gave no reason to look at again.
    resting: SecondaryMap<Func, bool>,
    /// The functions that have changed in this round.
    changed: SecondaryMap<Func, bool>,
    /// How many operations of each function a profile calls cold, and its copy without those.
    cold_sizes: SecondaryMap<Func, usize>,
    hot_parts: SecondaryMap<Func, Option<Func>>,
}

impl<'a> Program<'a> {
    /// Every body of `module` must be in SSA form. The `finished` functions will get these bodies back,
    /// so they stay, and so does what those name, even where that cannot run.
    pub fn new(
        module: &'a mut Module,
        finished: &[(Func, Body)],
        budgets: &'a Budgets,
        workers: Workers,
    ) -> Self {
        let mut entry_points = entry_points(module);
        let ledger = Ledger::new(module, &entry_points, budgets.growth.module);
        for (func, body) in finished {
            entry_points.extend(named_functions(body).chain([*func]));
        }
        let (summaries, first_copy) =
            (Summaries::compute_with(module, workers), module.funcs.len());
        let cold_size =
            |(func, body): (Func, &Body)| (func, cold_size(func, body, module, budgets));
        let cold_sizes = module.bodies().map(cold_size).collect();
        let (names, resting, changed, hot_parts) = Default::default();
        Self {
            module,
            summaries,
            budgets,
            ledger,
            workers,
            entry_points,
            names,
            first_copy,
            resting,
            changed,
            cold_sizes,
            hot_parts,
        }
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

    /// The code of `func`, if it is used, may be changed and is not resting.
    pub fn open_body(&self, func: Func) -> Option<&Body> {
        let function = &self.module.funcs[func];
        let is_open = self.ledger.is_used(func) && !function.finished && !self.resting[func];
        if is_open { function.body.as_ref() } else { None }
    }

    /// The functions that have an [open body](Self::open_body).
    pub fn open_functions(&self) -> Vec<Func> {
        self.module.funcs.keys().filter(|&func| self.open_body(func).is_some()).collect()
    }

    /// Makes `body` the code of `func`.
    pub fn install(&mut self, func: Func, mut body: Body) {
        body.compact();
        self.ledger.record(func, &body);
        self.cold_sizes[func] = cold_size(func, &body, self.module, self.budgets);
        self.hot_parts[func] = None;
        self.module.funcs[func].body = Some(body);
        self.summaries.refresh(self.module, func);
        (self.changed[func], self.resting[func]) = (true, false);
    }

    pub fn size(&self, func: Func) -> usize {
        self.ledger.size(func)
    }

    /// The size of the [hot part](Self::hot_part) of `func`.
    pub(super) fn inlined_size(&self, func: Func) -> usize {
        let size = self.ledger.size(func);
        if self.moves_whole(func) { size } else { size.saturating_sub(self.cold_sizes[func]) }
    }

    /// The function to inline for a call of `func`: itself, or a copy without its rare paths.
    pub(super) fn hot_part(&mut self, func: Func) -> Func {
        if self.moves_whole(func) {
            return func;
        }
        if self.hot_parts[func].is_none() {
            self.hot_parts[func] = outline(self, func);
        }
        self.hot_parts[func].unwrap_or(func)
    }

    fn moves_whole(&self, func: Func) -> bool {
        let fits = self.budgets.inline.only_call.admits(self.ledger.size(func));
        self.cold_sizes[func] == 0 || fits && self.ledger.has_one_use(func)
    }

    /// Summarizes all functions anew. Installing one does not sharpen the summaries of its callers,
    /// and hardly those of a recursion.
    pub fn summarize(&mut self) {
        self.summaries = Summaries::compute_with(self.module, self.workers);
    }

    /// Ends a round, and tells whether it changed enough to be worth another. That one is for the
    /// functions that changed, and for those that call one which changed or has a new summary.
    pub fn next_round(&mut self) -> bool {
        let changed = std::mem::take(&mut self.changed);
        let used = || self.module.funcs.keys().filter(|&func| self.ledger.is_used(func));
        let count = used().filter(|&func| changed[func]).count();
        if count.saturating_mul(self.budgets.rounds.functions_per_change) <= used().count() {
            return false;
        }
        let old = std::mem::take(&mut self.summaries);
        self.summarize();
        let is_news = |func: Func| {
            changed[func] || old.of(Op::Call(func)) != self.summaries.of(Op::Call(func))
        };
        let resting = |(func, body): (Func, &Body)| {
            (func, !changed[func] && !Site::all(body).any(|site| is_news(site.callee)))
        };
        self.resting = self.module.bodies().map(resting).collect();
        true
    }

    /// Whether so little room is left that it is not worth a search of the module for ways to use it.
    pub fn is_full(&self) -> bool {
        self.ledger.room().0 * self.budgets.growth.operations_per_room < self.ledger.total()
    }

    /// Opens the functions that were resting.
    pub fn wake_all(&mut self) {
        self.resting.clear();
    }

    /// Adds a function that is to get a version of the code of `original`.
    pub(super) fn declare_copy(
        &mut self,
        original: Func,
        name: &str,
        signature: Signature,
    ) -> Func {
        let copy = self.names.declare(self.module, name, signature);
        let Function { noinline, cold, pos, name, original, .. } = self.module.funcs[original];
        let function = &mut self.module.funcs[copy];
        (function.noinline, function.cold, function.pos) = (noinline, cold, pos);
        function.original = original.or(Some(name));
        copy
    }

    /// Gives a `copy` that will never run a body that traps, so that it does not pass for an import.
    pub(super) fn abandon(&mut self, copy: Func) {
        let mut body = Body::default();
        let params = self.module.signature(copy).params.iter();
        body.params = params.map(|&ty| body.add_value(ty, None)).collect();
        body.form = Form::Ssa;
        body.add_block(None);
        self.install(copy, body);
    }

    /// Whether `func` was added here. Nothing can then call it but directly.
    pub(super) fn is_copy(&self, func: Func) -> bool {
        func.index() >= self.first_copy
    }

    /// Removes the copies that no other function leads to, be that used or not.
    pub(super) fn remove_unused_copies(&mut self) {
        let originals: Vec<Func> = self.module.funcs.keys().take(self.first_copy).collect();
        remove_unreached(self.module, &originals);
    }

    pub fn remove_unused_functions(&mut self) {
        // The writer may go back to original code, so it alone can tell what is unused.
        if self.module.origin.is_none() {
            remove_unreached(self.module, &self.entry_points);
        }
    }
}

fn cold_size(func: Func, body: &Body, module: &Module, budgets: &Budgets) -> usize {
    cold_parts(func, body, module, budgets).iter().map(|part| part.spared).sum()
}
