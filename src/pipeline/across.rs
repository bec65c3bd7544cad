//! Carries out the passes across calls, on many functions at once.
//!
//! A step reads the module as it was when the step began, and its results are installed afterwards
//! in the order of the functions. So the outcome does not depend on the number of threads.

use std::collections::BTreeMap;
use std::convert::Infallible;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

use super::session::Session;
use super::task::{Task, each_body};
use crate::analysis::FlowCache;
use crate::budgets::Budgets;
use crate::calls::guard::{self, Targets};
use crate::calls::inline::{self, Heights, Wish};
use crate::calls::specialize::{self, Specializer};
use crate::calls::unbox::{self, Planner, Reach, Trial, Unboxer};
use crate::calls::{Deferrals, Program, trim_copies, whole};
use crate::flow::{Context, place_phis_to_read};
use crate::ir::{Body, Form, Func, HeapType, Module, Op, Pos};
use crate::pipeline::Pass;

/// What is done to a body that a pass has changed, before anything looks at it again.
pub(super) type Settle = fn(&mut Task<'_>);

pub(super) struct Across<'a> {
    session: &'a Session<'a>,
    asked: Pass,
    program: Program<'a>,
}

/// What the rounds remember, so that none repeats the work of another.
pub(super) struct Memory<'a> {
    specializer: Specializer<'a>,
    unboxer: Unboxer<'a>,
    guarded: FxHashSet<(Pos, Op)>,
    /// The types that unboxing has not made rarer in each function.
    hopeless: SecondaryMap<Func, Vec<HeapType>>,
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
            module.funcs[func].body.iter_mut().for_each(place_phis_to_read);
        }
        session.guard(asked, || {
            let program = Program::new(module, &originals, &session.budgets, session.workers);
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
        let size = |(_, body): &(Func, Body)| body.values.len();
        let done = self.session.workers.map_uneven(bodies, size, |(func, mut body)| {
            (self.work_on(func, &mut body, &work), func, body)
        });
        for (has_changed, func, body) in done {
            if has_changed {
                self.program.install(func, body);
            } else {
                self.program.module.funcs[func].body = Some(body);
            }
        }
    }

    /// Runs `round`, with its number, until it changes little. Each looks only at the functions for
    /// which the one before has changed something.
    pub fn in_rounds(&mut self, settle: Settle, round: impl Fn(&mut Self, &mut Memory<'_>, usize)) {
        let (session, asked) = (self.session, self.asked);
        let simplify = |pass: Pass| {
            move |program: &Program<'_>, copy: Func, body: &mut Body| {
                let flow = FlowCache::default();
                Task::run(session, asked, program.context(copy, &flow), body, |task| {
                    task.apply(pass, |_, _| true);
                    settle(task);
                });
            }
        };
        let simplify = [Pass::Specialize, Pass::Unbox].map(simplify);
        let mut memory = Memory {
            specializer: Specializer::new(&simplify[0]),
            unboxer: Unboxer::new(&simplify[1]),
            guarded: FxHashSet::default(),
            hopeless: SecondaryMap::new(),
        };
        for number in 0..session.budgets.rounds.calls {
            if number > 0 && (session.has_failed() || !self.program.next_round()) {
                break;
            }
            round(self, &mut memory, number);
        }
        self.program.wake_all();
    }

    /// Calls copies in which indirect calls on an argument are direct.
    pub fn specialize(&mut self, memory: &mut Memory<'_>, settle: Settle) {
        if !self.session.wants(self.asked, Pass::Specialize) || self.program.is_full() {
            return;
        }
        let fields = specialize::selecting_fields(self.program.module);
        let requested = self.survey(&self.program.open_functions(), |body, cx| {
            Some(specialize::requests(body, cx, &fields, &[]))
        });
        let changes = memory.specializer.make_copies(&mut self.program, &fields, requested);
        self.edit(changes, Pass::Specialize, settle, |body, _, calls| {
            specialize::retarget(body, calls);
        });
    }

    /// Tests for the few targets of indirect calls, where an object could then go.
    pub fn guard(&mut self, memory: &mut Memory<'_>, settle: Settle) {
        if !self.session.wants(self.asked, Pass::Guard) || self.program.is_full() {
            return;
        }
        let (program, already) = (&self.program, &mut memory.guarded);
        let targets = Targets::of(program.module, self.session.budgets.guard.targets);
        let wished = self.survey(&program.open_functions(), |body, cx| {
            Some(guard::guarded_calls(body, cx, program, &targets, already))
        });
        let granted = guard::grant(&mut self.program, wished, already);
        self.edit(granted, Pass::Guard, settle, |body, cx, calls| {
            guard::add_guards(body, calls, cx.module);
        });
    }

    /// Inlines the calls that are worth it, callees first, in up to so many `rounds` for each caller.
    /// It has been done so many `times` before.
    pub fn inline(&mut self, times: usize, rounds: usize, settle: Settle) {
        if !self.session.wants(self.asked, Pass::Inline) {
            return;
        }
        // The calls that rules name wait until all others have brought them together.
        let has_named = self.program.module.links.ops.values().any(|link| link.is_used);
        if has_named {
            self.inline_levels(times, rounds, settle, |module, callee| {
                !module.links.is_named(Op::Call(callee))
            });
        }
        self.inline_levels(times, rounds, settle, |_, _| true);
    }

    fn inline_levels(
        &mut self,
        times: usize,
        rounds: usize,
        settle: Settle,
        is_due: fn(&Module, Func) -> bool,
    ) {
        let heights = Heights::of(self.program.module);
        let largest = self.session.budgets.rounds.settled_after_each_inlining;
        let clean: Settle = |task| _ = task.clean();
        for mut funcs in heights.levels.clone() {
            for round in times..times + rounds {
                let inline = |this: &mut Self, funcs: &[Func], round: usize, settle: Settle| {
                    this.inline_into(funcs, Pass::Inline, settle, |program, caller, callee| {
                        is_due(program.module, callee)
                            && heights.admits(program, caller, callee, round)
                    })
                };
                let (large, small): (Vec<Func>, Vec<Func>) =
                    funcs.iter().partition(|&&func| self.program.size(func) > largest);
                funcs = inline(self, &small, round, settle);
                // A large caller first takes all that can be seen without a walk.
                let changed = inline(self, &large, round, clean);
                let mut open = changed.clone();
                for later in 1..rounds {
                    open = inline(self, &open, round + later, clean);
                }
                self.settle(&changed, Pass::Inline, settle);
                funcs.extend(changed);
            }
        }
    }

    /// Inlines the small functions that make the receivers of indirect calls.
    pub fn inline_factories(&mut self, settle: Settle) {
        if self.session.wants(self.asked, Pass::Inline) && !self.program.is_full() {
            let program = &self.program;
            let find = |body: &Body, cx: Context<'_>| Some(inline::factories(body, cx, program));
            self.grant(&self.survey(&program.open_functions(), find), Pass::Inline, settle);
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
    pub fn unbox(
        &mut self,
        memory: &mut Memory<'_>,
        reach: Reach,
        largest_callees: &[usize],
        settle: Settle,
    ) {
        if !self.session.wants(self.asked, Pass::Unbox) {
            return;
        }
        let mut funcs = self.program.open_functions();
        for &largest in largest_callees {
            let (first_copy, hopeless) = (self.program.module.funcs.len(), &memory.hopeless);
            let planners = self.survey(&funcs, |body, cx| {
                Planner::new(
                    body,
                    cx,
                    reach,
                    if reach == Reach::Sure { &[] } else { &hopeless[cx.func] },
                )
            });
            funcs = planners.iter().map(|&(func, _)| func).collect();
            let changes = memory.unboxer.make_copies(&mut self.program, planners, largest);
            let refused = self.attempt(changes, |task, calls| {
                task.apply(Pass::Unbox, |body, cx| {
                    unbox::redirect_calls(body, calls, cx.module);
                    true
                });
                let trial = Trial::new(task.body, task.cx, calls, reach);
                settle(task);
                let failures = trial.failures(task.body, task.cx);
                if failures.is_empty() { Ok(()) } else { Err(failures) }
            });
            refused.into_iter().for_each(|(func, types)| memory.hopeless[func].extend(types));
            funcs.extend(self.program.module.funcs.keys().skip(first_copy));
        }
    }

    /// Defers allocations past joins. A round that leaves its stand-ins in the code is undone.
    pub fn defer(&mut self, rounds: usize, settle: Settle) {
        if !self.session.wants(self.asked, Pass::Defer) {
            return;
        }
        let mut funcs = self.program.open_functions();
        for _ in 0..rounds {
            let found = self.survey(&funcs, Deferrals::find);
            funcs = found.iter().map(|&(func, _)| func).collect();
            let undone = self.attempt(found, |task, deferrals| {
                task.apply(Pass::Defer, |body, cx| {
                    deferrals.apply(body, cx);
                    true
                });
                settle(task);
                if deferrals.succeeded(task.body, task.cx) { Ok(()) } else { Err(()) }
            });
            funcs.retain(|func| !undone.contains_key(func));
        }
    }

    /// Drops what the copies take and give in vain, in up to so many `rounds`.
    pub fn trim(&mut self, rounds: usize, settle: Settle) {
        for _ in 0..rounds {
            if !self.session.wants(self.asked, Pass::Trim) {
                return;
            }
            let changed = trim_copies(&mut self.program);
            if changed.is_empty() {
                return;
            }
            self.settle(&changed, Pass::Trim, settle);
        }
    }

    /// Stores constants in the fields that nothing can read.
    pub fn clear_fields(&mut self, settle: Settle) {
        if self.session.wants(self.asked, Pass::ClearFields) {
            let stores = whole::unread_stores(&mut self.program);
            self.edit(stores, Pass::ClearFields, settle, |body, cx, stores| {
                whole::clear_fields(body, stores, cx.module);
            });
        }
    }

    /// Makes objects once that are the same every time.
    pub fn share(&mut self, settle: Settle) {
        if self.session.wants(self.asked, Pass::Share) {
            let shared = whole::sharing(&mut self.program);
            self.edit(shared, Pass::Share, settle, |body, cx, shared| {
                whole::share_objects(body, shared, cx.module);
            });
        }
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
        self.grant(&wished, pass, settle)
    }

    /// Inlines the `wished` calls that there is room for. Returns the functions that changed.
    fn grant(&mut self, wished: &[(Func, Vec<Wish>)], pass: Pass, settle: Settle) -> Vec<Func> {
        let granted = inline::grant(&mut self.program, wished);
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
        let found = self.session.workers.map(funcs.to_vec(), |func| {
            let body = self.program.open_body(func)?;
            Some((func, look(body, self.program.context(func, &FlowCache::default()))?))
        });
        found.into_iter().flatten().collect()
    }

    /// Settles `funcs`, which `pass` has changed.
    fn settle(&mut self, funcs: &[Func], pass: Pass, settle: Settle) {
        self.edit(funcs.iter().map(|&func| (func, ())).collect(), pass, settle, |_, _, ()| {});
    }

    /// Makes each change with `edit`, and settles the function.
    fn edit<T: Send>(
        &mut self,
        changes: Vec<(Func, T)>,
        pass: Pass,
        settle: Settle,
        edit: impl Fn(&mut Body, Context<'_>, &T) + Sync,
    ) {
        self.attempt::<T, Infallible>(changes, |task, change| {
            task.apply(pass, |body, cx| {
                edit(body, cx, change);
                true
            });
            settle(task);
            Ok(())
        });
    }

    /// Has `work` make each change on a copy of its function, so that it can read any function's
    /// code. Where it gives an objection, the function stays as it was.
    fn attempt<T: Send, Objection: Send>(
        &mut self,
        changes: Vec<(Func, T)>,
        work: impl Fn(&mut Task<'_>, &T) -> Result<(), Objection> + Sync,
    ) -> BTreeMap<Func, Objection> {
        let size = |(func, _): &(Func, T)| self.program.size(*func);
        let done = self.session.workers.map_uneven(changes, size, |(func, change)| {
            let (mut body, mut verdict) = (self.program.module.funcs[func].body.clone()?, Ok(()));
            self.work_on(func, &mut body, |task| verdict = work(task, &change));
            body.compact();
            Some((func, verdict.map(|()| body)))
        });
        let mut objections = BTreeMap::new();
        for (func, verdict) in done.into_iter().flatten() {
            match verdict {
                Ok(body) => self.program.install(func, body),
                Err(objection) => _ = objections.insert(func, objection),
            }
        }
        objections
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
