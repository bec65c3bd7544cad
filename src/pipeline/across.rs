//! Carries out the passes across calls, on many functions at once.
//!
//! A step reads the module as it was when the step began, and its results are installed afterwards
//! in the order of the functions. So the outcome does not depend on the number of threads.

use super::session::Session;
use super::task::{Task, each_body};
use crate::analysis::FlowCache;
use crate::budgets::Budgets;
use crate::calls::inline::{self, Heights};
use crate::calls::unbox::{self, Planner, Unboxer};
use crate::calls::{Deferrals, Program};
use crate::flow::Context;
use crate::flow::place_phis;
use crate::ir::{Body, Form, Func, Module, Op};
use crate::pipeline::Pass;

/// What is done to a body that a pass has changed, before anything looks at it again.
pub(super) type Settle = fn(&mut Task<'_>);

pub(super) struct Across<'a> {
    session: &'a Session<'a>,
    asked: Pass,
    program: Program<'a>,
}

impl Across<'_> {
    /// Runs `schedule`, of which only the parts of the pass that was `asked` for take effect.
    pub fn run(
        session: &Session<'_>,
        module: &mut Module,
        asked: Pass,
        schedule: fn(&mut Across<'_>, &Budgets),
    ) {
        if module.bodies().any(|(_, body)| body.form != Form::Ssa) {
            each_body(session, module, Pass::Phis, |_| {});
        }
        // Finished functions are read in SSA form, and then put back exactly as they were.
        let finished = module.bodies().filter(|&(func, _)| module.funcs[func].finished);
        let originals: Vec<(Func, Body)> =
            finished.map(|(func, body)| (func, body.clone())).collect();
        for &(func, _) in &originals {
            module.funcs[func].body.iter_mut().for_each(place_phis);
        }
        session.guard(asked, || {
            let program = Program::new(module, &session.budgets);
            schedule(&mut Across { session, asked, program }, &session.budgets);
            Ok(())
        });
        for (func, body) in originals {
            module.funcs[func].body = Some(body);
        }
        if asked == Pass::Calls && session.options.snapshots.contains(&asked) {
            each_body(session, module, asked, |_| {});
        }
    }

    /// Works on every open function. `work` must not look at the code of others.
    pub fn each(&mut self, work: impl Fn(&mut Task<'_>) + Sync) {
        let funcs = self.program.open_functions();
        let take = |func: Func| Some((func, self.program.module.funcs[func].body.take()?));
        let bodies = funcs.into_iter().filter_map(take).collect();
        let done = self
            .session
            .map(bodies, |(func, mut body)| (self.work_on(func, &mut body, &work), func, body));
        for (has_changed, func, body) in done {
            if has_changed {
                self.program.install(func, body);
            } else {
                self.program.module.funcs[func].body = Some(body);
            }
        }
    }

    /// Inlines the calls that are worth it, callees first, in up to so many `rounds` for each caller.
    pub fn inline(&mut self, rounds: usize, settle: Settle) {
        if !self.session.wants(self.asked, Pass::Inline) {
            return;
        }
        // The calls that rules name wait until all others have brought them together.
        let has_named = self.program.module.links.ops.values().any(|link| link.is_used);
        if has_named {
            self.inline_levels(rounds, settle, |module, callee| {
                !module.links.is_named(Op::Call(callee))
            });
        }
        self.inline_levels(rounds, settle, |_, _| true);
    }

    fn inline_levels(&mut self, rounds: usize, settle: Settle, is_due: fn(&Module, Func) -> bool) {
        let heights = Heights::of(self.program.module);
        for mut funcs in heights.levels.clone() {
            for round in 0..rounds {
                funcs =
                    self.inline_into(&funcs, Pass::Inline, settle, |program, caller, callee| {
                        is_due(program.module, callee)
                            && heights.admits(program, caller, callee, round)
                    });
            }
        }
    }

    /// Inlines small recursive functions into themselves, once, which halves the calls they make.
    pub fn inline_recursion(&mut self, settle: Settle) {
        if self.session.wants(self.asked, Pass::InlineRecursion) {
            let funcs = self.program.open_functions();
            self.inline_into(&funcs, Pass::InlineRecursion, settle, |_, caller, callee| {
                callee == caller
            });
        }
    }

    /// Calls copies that take and return fields, in one round for each of the `largest_callees`.
    pub fn unbox(&mut self, largest_callees: &[usize], settle: Settle) {
        let (session, asked) = (self.session, self.asked);
        if !session.wants(asked, Pass::Unbox) {
            return;
        }
        let simplify = |program: &Program<'_>, copy: Func, body: &mut Body| {
            Task::run(session, asked, program.context(copy, &FlowCache::default()), body, |task| {
                task.apply(Pass::Unbox, |_, _| true);
                settle(task);
            });
        };
        let mut unboxer = Unboxer::new(&simplify);
        let mut funcs = self.program.open_functions();
        for &largest in largest_callees {
            let first_copy = self.program.module.funcs.len();
            let planners = self.survey(&funcs, Planner::new);
            funcs = planners.iter().map(|&(func, _)| func).collect();
            let changes = unboxer.make_copies(&mut self.program, planners, largest);
            self.edit(changes, Pass::Unbox, settle, |body, cx, calls| {
                unbox::redirect_calls(body, calls, cx.module);
            });
            funcs.extend(self.program.module.funcs.keys().skip(first_copy));
        }
    }

    /// Defers allocations past joins. A round that leaves its stand-ins in the code is undone.
    pub fn defer(&mut self, rounds: usize, settle: Settle) {
        if !self.session.wants(self.asked, Pass::Defer) {
            return;
        }
        self.each(|task| {
            for _ in 0..rounds {
                let Some(deferrals) = Deferrals::find(task.body, task.cx) else { return };
                let before = task.body.clone();
                task.apply(Pass::Defer, |body, cx| {
                    deferrals.apply(body, cx);
                    true
                });
                settle(task);
                if !deferrals.succeeded(task.body, task.cx) {
                    *task.body = before;
                    return;
                }
            }
        });
    }

    pub fn remove_functions(&mut self) {
        if self.session.wants(self.asked, Pass::RemoveFunctions) {
            self.program.remove_unused_functions();
        }
    }

    /// One round of inlining, of the calls that `considers` accepts by their caller and callee.
    /// Returns the functions that changed.
    fn inline_into(
        &mut self,
        funcs: &[Func],
        pass: Pass,
        settle: Settle,
        considers: impl Fn(&Program<'_>, Func, Func) -> bool + Sync,
    ) -> Vec<Func> {
        let program = &self.program;
        let wished = self.survey(funcs, |body, cx| {
            Some(inline::wishes(body, cx, program, |callee| considers(program, cx.func, callee)))
        });
        let granted = inline::grant(program, &wished);
        let changed = granted.iter().map(|&(func, _)| func).collect();
        self.edit(granted, pass, settle, |body, cx, sites| {
            inline::inline_calls(body, sites, cx.module, cx.summaries);
        });
        changed
    }

    /// What `look` finds in each open function among `funcs`.
    fn survey<T: Send>(
        &self,
        funcs: &[Func],
        look: impl Fn(&Body, Context<'_>) -> Option<T> + Sync,
    ) -> Vec<(Func, T)> {
        let found = self.session.map(funcs.to_vec(), |func| {
            let body = self.program.open_body(func)?;
            Some((func, look(body, self.program.context(func, &FlowCache::default()))?))
        });
        found.into_iter().flatten().collect()
    }

    /// Makes each change on a copy of its function, so that `edit` can read any function's code.
    fn edit<T: Send>(
        &mut self,
        changes: Vec<(Func, T)>,
        pass: Pass,
        settle: Settle,
        edit: impl Fn(&mut Body, Context<'_>, &T) + Sync,
    ) {
        let done = self.session.map(changes, |(func, change)| {
            let mut body = self.program.module.funcs[func].body.clone()?;
            self.work_on(func, &mut body, |task| {
                task.apply(pass, |body, cx| {
                    edit(body, cx, &change);
                    true
                });
                settle(task);
            });
            Some((func, body))
        });
        for (func, body) in done.into_iter().flatten() {
            self.program.install(func, body);
        }
    }

    fn work_on(&self, func: Func, body: &mut Body, work: impl FnOnce(&mut Task<'_>)) -> bool {
        Task::run(
            self.session,
            self.asked,
            self.program.context(func, &FlowCache::default()),
            body,
            work,
        )
    }
}
