//! One run: hands each function to a thread, checks what comes back, and gathers the record.
//!
//! Each function has a log of its own, and logs are read in order of function, so neither the
//! record nor the choice of error depends on the threads.

use std::any::Any;
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rayon::prelude::*;

use super::error::Error;
use super::names::{Level, Pass};
use super::optimizer::{Optimizer, Rules};
use super::own::{OwnPass, PassContext};
use super::report::{Report, Snapshot};
use crate::analysis::verify_body;
use crate::flow::{self, Counts, Frame, Remark, Savings, Stitched};
use crate::ir::{Body, Func, Module};
use crate::region::{
    self, Analysis, Budget, Contradiction, Eager, Event, Firing, Outcome, Record, Tracing,
};

/// What has happened to one function.
#[derive(Default)]
pub(super) struct Log {
    pub savings: Savings,
    counts: Counts,
    remarks: Vec<Remark>,
    firings: Vec<Firing>,
    events: Vec<Event>,
    over_budget: Vec<usize>,
    contradiction: Option<Contradiction>,
    searches: Vec<Record>,
    snapshots: Vec<Snapshot>,
    error: Option<Error>,
    /// How many operations may still be duplicated to keep objects virtual.
    budget: Option<usize>,
}

impl Log {
    pub fn budget(&mut self, body: &Body, module: &Module) -> &mut usize {
        let growth = module.target.growth_percent as usize;
        self.budget.get_or_insert_with(|| 40 + (body.size() + 400) * growth / 200)
    }

    pub fn add_walk(&mut self, stitched: Stitched) {
        self.counts += stitched.counts;
        Remark::update(&mut self.remarks, stitched.remarks);
    }

    pub fn add_firings(&mut self, outcome: Outcome) {
        self.firings.extend(outcome.firings);
        self.events.extend(outcome.steps.into_iter().flatten().chain(outcome.misses));
        self.over_budget.extend(outcome.over_budget);
        self.contradiction = self.contradiction.take().or(outcome.contradiction);
    }
}

/// One function, while a pass works on it. Its body is out of the module.
pub(super) struct Task<'a> {
    pub session: &'a Session<'a>,
    pub module: &'a Module,
    pub func: Func,
    pub body: &'a mut Body,
    pub log: &'a mut Log,
}

impl Task<'_> {
    pub fn fail(&mut self, pass: Pass, cause: impl ToString) {
        let function = self.module.funcs[self.func].name.as_str();
        let message = cause.to_string();
        self.log.error.get_or_insert(match pass {
            Pass::Own(name) => Error::OwnPass { function, name, message },
            _ => Error::Internal { function: Some(function), pass, message },
        });
        self.session.failed.store(true, Ordering::Relaxed);
    }

    /// Runs the second tier of rules.
    pub fn saturate(&mut self) {
        let Session { options, rules, analysis, .. } = self.session;
        let budget = if options.level == Level::O3 { Budget::LARGE } else { Budget::USUAL };
        let how = (rules.search(), &*options.cost_model, budget);
        let mut record =
            region::saturate(self.body, self.module, how, analysis, self.session.trace());
        if record.windows.improved > 0 {
            flow::clean_up(self.body, self.module);
        }
        self.log.firings.append(&mut record.firings);
        self.log.events.append(&mut record.events);
        self.log.over_budget.append(&mut record.over_budget);
        self.log.searches.push(record);
    }

    /// Runs a user's pass, which is not trusted to leave valid code.
    pub fn run_own(&mut self, own: &OwnPass) {
        let mut failure = None;
        let (func, module) = (self.func, self.module);
        (own.run)(PassContext { body: self.body, func, module, failure: &mut failure });
        match failure.or_else(|| Some(verify_body(module, func, self.body).err()?.to_string())) {
            Some(cause) => self.fail(Pass::Own(own.name), cause),
            None => flow::place_phis(self.body),
        }
    }

    /// Does what the options ask for after `pass`.
    pub fn passed(&mut self, pass: Pass) {
        let options = self.session.options;
        if options.snapshots.contains(&pass) {
            self.log.snapshots.push(Snapshot { pass, func: self.func, body: self.body.clone() });
        }
        if options.verify_each
            && let Err(faults) = verify_body(self.module, self.func, self.body)
        {
            self.fail(pass, faults);
        }
    }
}

pub(super) struct Session<'a> {
    pub options: &'a Optimizer,
    rules: &'a Rules,
    analysis: Analysis,
    ops_before: usize,
    logs: Mutex<BTreeMap<Func, Log>>,
    frames: Mutex<Vec<Frame>>,
    /// Some body is broken, so no further pass starts.
    failed: AtomicBool,
}

impl<'a> Session<'a> {
    pub fn new(options: &'a Optimizer, module: &Module) -> Self {
        Self {
            options,
            rules: options.compiled_rules(),
            analysis: Analysis::new(module),
            ops_before: module.size(),
            logs: Mutex::default(),
            frames: Mutex::default(),
            failed: AtomicBool::new(false),
        }
    }

    pub fn engine<'m>(&'m self, module: &'m Module) -> Eager<'m> {
        Eager::new(&self.rules.table, module, self.analysis.clone(), self.trace())
    }

    pub fn trace(&self) -> Option<Tracing> {
        let place = |name: &String| self.rules.table.names().iter().position(|own| own == name);
        self.options
            .trace
            .then(|| Tracing { watched: self.options.watched.as_ref().and_then(place) })
    }

    fn logs(&self) -> MutexGuard<'_, BTreeMap<Func, Log>> {
        self.logs.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add_frames(&self, frames: Vec<Frame>) {
        self.frames.lock().unwrap_or_else(PoisonError::into_inner).extend(frames);
    }

    /// Whether some body is broken.
    pub fn has_failed(&self) -> bool {
        self.failed.load(Ordering::Relaxed)
    }

    /// Runs `work` on the module as a whole, unless a body is broken. A panic becomes an error.
    pub fn guard(&self, pass: Pass, work: impl FnOnce() -> Result<(), String>) {
        let as_text = |panic: Box<dyn std::any::Any + Send>| Err(panic_text(&*panic).to_owned());
        if !self.has_failed()
            && let Err(message) = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(as_text)
            && !self.failed.swap(true, Ordering::Relaxed)
        {
            let error = Error::Internal { function: None, pass, message };
            self.logs().entry(Func::from_u32(0)).or_default().error = Some(error);
        }
    }

    /// Runs `work` on every body, in SSA form.
    pub fn each(&self, module: &mut Module, pass: Pass, work: impl Fn(&mut Task<'_>) + Sync) {
        if self.has_failed() {
            return;
        }
        let bodies = module
            .funcs
            .iter_mut()
            .filter(|(_, function)| !function.finished)
            .filter_map(|(func, function)| Some((func, function.body.take()?)));
        let mut bodies: Vec<(Func, Body)> = bodies.collect();
        let (done, total) = (AtomicUsize::new(0), bodies.len());
        let one = |(func, body): &mut (Func, Body)| {
            self.task(module, *func, body, pass, |task| {
                flow::place_phis(task.body);
                work(task);
                task.passed(pass);
            });
            if let Some(progress) = &self.options.progress {
                progress(pass, done.fetch_add(1, Ordering::Relaxed) + 1, total);
            }
        };
        if self.options.threads == 1 || total < 2 {
            bodies.iter_mut().for_each(one);
        } else {
            bodies.par_iter_mut().for_each(one);
        }
        for (func, body) in bodies {
            module.funcs[func].body = Some(body);
        }
    }

    /// Runs `work` on one body. A panic becomes an error that names the function and the pass.
    pub fn task(
        &self,
        module: &Module,
        func: Func,
        body: &mut Body,
        pass: Pass,
        work: impl FnOnce(&mut Task<'_>),
    ) {
        let mut log = self.logs().remove(&func).unwrap_or_default();
        let mut task = Task { session: self, module, func, body, log: &mut log };
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| work(&mut task))) {
            task.fail(pass, panic_text(&*panic));
        }
        self.logs().insert(func, log);
    }

    pub fn finish(self, module: &Module, elapsed: Duration) -> Result<Report, Error> {
        let names = self.rules.table.names();
        let mut fired = vec![0; names.len()];
        let mut report = Report::default();
        let stats = &mut report.stats;
        (stats.ops_before, stats.ops_after) = (self.ops_before, module.size());
        stats.optimize_seconds = elapsed.as_secs_f64();
        for (func, log) in std::mem::take(&mut *self.logs()) {
            if let Some(source) = log.contradiction {
                return Err(Error::FalseRule {
                    function: module.funcs[func].name.as_str(),
                    source,
                });
            }
            for Record { windows, efforts, merge, .. } in log.searches {
                if let Some(merge) = merge {
                    return Err(Error::MergedConstants {
                        function: module.funcs[func].name.as_str(),
                        pos: merge.pos,
                        values: merge.values,
                        rules: merge.rules.iter().map(|&rule| names[rule].clone()).collect(),
                    });
                }
                stats.windows += windows;
                for (rule, effort) in efforts {
                    *stats.saturation.entry(names[rule].clone()).or_default() += effort;
                }
            }
            log.error.map_or(Ok(()), Err)?;
            log.firings.iter().for_each(|firing| fired[firing.rule] += 1);
            stats.over_budget.extend(log.over_budget.iter().map(|&rule| names[rule].clone()));
            stats.flow += log.counts;
            stats.coalescing += log.savings;
            for mut remark in log.remarks {
                remark.in_removed_function = module.funcs[func].removed;
                stats.remarks.push(remark);
            }
            report.snapshots.extend(log.snapshots);
            report.firings.push((func, log.firings));
            report.events.push((func, log.events));
        }
        let frames = self.frames.into_inner().unwrap_or_else(PoisonError::into_inner);
        stats.frames = frames.iter().map(|it| (it.generator.to_string(), it.slots)).collect();
        stats.over_budget.sort();
        stats.over_budget.dedup();
        stats.rules = names.iter().cloned().zip(fired).filter(|&(_, times)| times > 0).collect();
        Ok(report)
    }
}

fn panic_text(panic: &(dyn Any + Send)) -> &str {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("it panicked")
}
