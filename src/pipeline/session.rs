//! What the threads of one run share: the options, the rules, the logs, and whether a pass failed.
//!
//! Each function has a log of its own, and logs are read in order of function, so neither the
//! record nor the choice of error depends on the threads.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::error::Error;
use super::log::Log;
use super::optimizer::{Optimizer, Rules};
use super::panics::catching;
use super::report::Report;
use crate::budgets::Budgets;
use crate::flow::Frame;
use crate::ir::{Func, Module};
use crate::pipeline::Pass;
use crate::region::{Analysis, Tracing};
use crate::workers::Workers;

pub(super) struct Session<'a> {
    pub options: &'a Optimizer,
    pub rules: &'a Rules,
    pub budgets: Budgets,
    pub analysis: Analysis,
    pub workers: Workers,
    ops_before: usize,
    logs: Mutex<BTreeMap<Func, Box<Log>>>,
    frames: Mutex<Vec<Frame>>,
    /// Some body is broken, so no further pass starts.
    failed: AtomicBool,
}

impl<'a> Session<'a> {
    pub fn new(options: &'a Optimizer, module: &Module, workers: Workers) -> Self {
        Self {
            options,
            rules: options.compiled_rules(),
            budgets: Budgets::new(options.level, module),
            analysis: Analysis::new(module).with_rules(options.rule_set()),
            workers,
            ops_before: module.size(),
            logs: Mutex::default(),
            frames: Mutex::default(),
            failed: AtomicBool::new(false),
        }
    }

    pub fn trace(&self) -> Option<Tracing> {
        if !self.options.trace {
            return None;
        }
        let place = |name: &String| self.rules.table.names().iter().position(|own| own == name);
        Some(Tracing { watched: self.options.watched.as_ref().and_then(place) })
    }

    pub fn logs(&self) -> MutexGuard<'_, BTreeMap<Func, Box<Log>>> {
        self.logs.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add_frames(&self, frames: Vec<Frame>) {
        self.frames.lock().unwrap_or_else(PoisonError::into_inner).extend(frames);
    }

    /// Whether some body is broken.
    pub fn has_failed(&self) -> bool {
        self.failed.load(Ordering::Relaxed)
    }

    pub fn fail(&self) {
        self.failed.store(true, Ordering::Relaxed);
    }

    /// Whether the passes were asked for by name. Each then shows only its own work.
    pub fn names_passes(&self) -> bool {
        self.options.passes.is_some()
    }

    /// Whether `part` is to run now, given that the pass `asked` for is under way.
    pub fn wants(&self, asked: Pass, part: Pass) -> bool {
        asked.includes(part)
            && (part != Pass::Saturate || asked == part || self.budgets.saturation.is_on)
            && (self.budgets.for_speed || !part.is_for_speed())
            && !self.has_failed()
    }

    /// Runs `work` on the module as a whole, unless a body is broken. A panic becomes an error.
    pub fn guard(&self, pass: Pass, work: impl FnOnce() -> Result<(), String>) {
        if !self.has_failed()
            && let Err(message) = catching(work).flatten()
            && !self.failed.swap(true, Ordering::Relaxed)
        {
            let error = Error::Internal { function: None, pass, message };
            self.logs().entry(Func::from_u32(0)).or_default().error = Some(error);
        }
    }

    pub fn finish(self, module: &mut Module, elapsed: Duration) -> Result<Report, Error> {
        let names = self.rules.table.names();
        let mut report = Report::default();
        let is_own: Vec<bool> = self.rules.set.iter().map(|rule| !rule.is_shipped()).collect();
        for (func, log) in std::mem::take(&mut *self.logs()) {
            module.funcs[func].changed_by_user |= log.is_changed_by_user(&is_own);
            log.enter(&mut report, func, module, names)?;
        }
        let mut fired = vec![0; names.len()];
        report.firings.iter().flat_map(|(_, all)| all).for_each(|it| fired[it.rule] += 1);
        let frames = self.frames.into_inner().unwrap_or_else(PoisonError::into_inner);
        let stats = &mut report.stats;
        (stats.ops_before, stats.ops_after) = (self.ops_before, module.size());
        stats.optimize_seconds = elapsed.as_secs_f64();
        stats.frames = frames.iter().map(|it| (it.generator.to_string(), it.slots)).collect();
        stats.over_budget.sort();
        stats.over_budget.dedup();
        stats.rules = names.iter().cloned().zip(fired).filter(|&(_, times)| times > 0).collect();
        Ok(report)
    }
}
