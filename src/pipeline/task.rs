//! One function while passes work on it. Its body is out of the module for that time.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::error::Error;
use super::log::Log;
use super::panics::catching;
use super::report::Snapshot;
use super::session::Session;
use crate::analysis::{FlowCache, Summaries, verify_body};
use crate::flow::{Context, place_phis, try_place_phis};
use crate::ir::{Body, Func, Module};
use crate::pipeline::Pass;

pub(super) struct Task<'a> {
    pub session: &'a Session<'a>,
    pub cx: Context<'a>,
    pub body: &'a mut Body,
    pub log: &'a mut Log,
    /// The pass that the module is going through, which may be made of others.
    asked: Pass,
    /// The pass that is to blame for a failure.
    running: Pass,
    /// The body changed since its regions were last rewritten.
    is_stale: bool,
    has_changed: bool,
}

impl Task<'_> {
    /// Has `work` change `body`, and tells whether it did. A panic becomes an error that names the
    /// function and the pass.
    pub fn run(
        session: &Session<'_>,
        asked: Pass,
        cx: Context<'_>,
        body: &mut Body,
        work: impl FnOnce(&mut Task<'_>),
    ) -> bool {
        let mut log = session.logs().remove(&cx.func).unwrap_or_default();
        let mut task = Task {
            session,
            cx,
            body,
            log: &mut log,
            asked,
            running: asked,
            is_stale: false,
            has_changed: false,
        };
        if let Err(panic) = catching(|| work(&mut task)) {
            task.fail(panic);
        }
        let has_changed = task.has_changed;
        session.logs().insert(cx.func, log);
        has_changed
    }

    /// Whether `pass` is to run. If so, it is the one that is running from now on.
    pub fn start(&mut self, pass: Pass) -> bool {
        let is_wanted = self.session.wants(self.asked, pass);
        if is_wanted {
            self.running = pass;
        }
        is_wanted
    }

    /// Runs `pass` by calling `edit`, if it is wanted. Both tell whether the body changed.
    pub fn apply(&mut self, pass: Pass, edit: impl FnOnce(&mut Body, Context<'_>) -> bool) -> bool {
        self.apply_with(pass, |task| edit(task.body, task.cx))
    }

    /// The same, for a pass that needs the task.
    pub fn apply_with(&mut self, pass: Pass, edit: impl FnOnce(&mut Self) -> bool) -> bool {
        let changed = self.start(pass) && edit(self);
        if changed {
            (self.is_stale, self.has_changed) = (true, true);
            self.passed(pass);
        }
        changed
    }

    /// Has `attempt` change the body, and undoes that unless it tells of success.
    pub fn trial(&mut self, attempt: impl FnOnce(&mut Self) -> bool) -> bool {
        let before = (self.body.clone(), self.is_stale, self.has_changed);
        let succeeded = attempt(self);
        if !succeeded {
            (*self.body, self.is_stale, self.has_changed) = before;
        }
        succeeded
    }

    /// Whether the body was changed by [`Task::apply`] since this was last asked.
    pub fn take_stale(&mut self) -> bool {
        std::mem::take(&mut self.is_stale)
    }

    /// Does what the options ask for after `pass`.
    pub fn passed(&mut self, pass: Pass) {
        let (options, func) = (self.session.options, self.cx.func);
        if options.snapshots.contains(&pass) {
            self.log.snapshots.push(Snapshot { pass, func, body: self.body.clone() });
        }
        if options.verify_each
            && let Err(faults) = verify_body(self.cx.module, func, self.body)
        {
            self.fail(faults);
        }
    }

    pub fn fail(&mut self, cause: impl ToString) {
        let function = self.cx.module.funcs[self.cx.func].name.as_str();
        let message = cause.to_string();
        self.log.error.get_or_insert(match self.running {
            Pass::Own(name) => Error::OwnPass { function, name, message },
            pass => Error::Internal { function: Some(function), pass, message },
        });
        self.session.fail();
    }
}

/// Runs `pass` by calling `work` on every body that is not finished, in SSA form. One for which
/// that form would be too large is skipped from then on.
pub(super) fn each_body(
    session: &Session<'_>,
    module: &mut Module,
    pass: Pass,
    work: impl Fn(&mut Task<'_>) + Sync,
) {
    if session.has_failed() {
        return;
    }
    // Without summaries, a call may do anything.
    let summaries = if matches!(pass, Pass::Regions | Pass::Saturate) {
        Summaries::compute_with(module, session.workers)
    } else {
        Summaries::default()
    };
    let open = module.funcs.iter_mut().filter(|(_, function)| !function.finished);
    let mut bodies: Vec<(Func, Body)> =
        open.filter_map(|(func, function)| Some((func, function.body.take()?))).collect();
    let (done, total) = (AtomicUsize::new(0), bodies.len());
    let size = |job: &&mut (Func, Body)| job.1.values.len();
    session.workers.map_uneven(bodies.iter_mut().collect(), size, |(func, body)| {
        let (budgets, flow) = (&session.budgets, &FlowCache::default());
        let cx = Context { module, summaries: &summaries, budgets, func: *func, flow };
        Task::run(session, pass, cx, body, |task| {
            if module.funcs[*func].generator {
                // Some formats take it only once it is lowered.
                place_phis(task.body);
            }
            task.log.is_too_tangled = !try_place_phis(task.body);
            if !task.log.is_too_tangled {
                work(task);
                task.passed(pass);
                task.body.compact();
            }
        });
        if let Some(progress) = &session.options.progress {
            progress(pass, done.fetch_add(1, Ordering::Relaxed) + 1, total);
        }
    });
    let logs = session.logs();
    for (func, body) in bodies {
        let function = &mut module.funcs[func];
        function.body = Some(body);
        if logs[&func].is_too_tangled {
            (function.skip, function.finished) = (true, true);
        }
    }
}
