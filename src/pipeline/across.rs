//! Lends the pipeline's simplifier, checks and record to the passes over calls and loops.

use super::names::{Level, Pass};
use super::session::Session;
use super::simplify::simplify;
use crate::analysis::Summaries;
use crate::calls::{self, Host, Step};
use crate::flow;
use crate::ir::{Body, Form, Func, Module};

/// Runs `pass`: all steps if it is [`Pass::Calls`], those that keep values out of a generator's
/// frame if it is [`Pass::Spill`], and otherwise the one of its name.
pub(super) fn run(session: &Session<'_>, module: &mut Module, pass: Pass) {
    if module.bodies().any(|(_, body)| body.form != Form::Ssa) {
        session.each(module, Pass::Phis, |_| {});
    }
    // Finished functions are read in SSA form, and then put back exactly as they were.
    let finished = module.bodies().filter(|&(func, _)| module.funcs[func].finished);
    let originals: Vec<(Func, Body)> = finished.map(|(func, body)| (func, body.clone())).collect();
    for &(func, _) in &originals {
        module.funcs[func].body.iter_mut().for_each(flow::place_phis);
    }
    session.guard(pass, || {
        calls::optimize(module, &Across { session, pass });
        Ok(())
    });
    originals.into_iter().for_each(|(func, body)| module.funcs[func].body = Some(body));
    if pass == Pass::Calls && session.options.snapshots.contains(&pass) {
        session.each(module, pass, |_| {});
    }
}

struct Across<'a> {
    session: &'a Session<'a>,
    pass: Pass,
}

fn name(step: Step) -> Pass {
    match step {
        Step::PruneCalls => Pass::PruneCalls,
        Step::TailRecursion => Pass::TailRecursion,
        Step::Thread => Pass::Thread,
        Step::Inline => Pass::Inline,
        Step::Unbox => Pass::Unbox,
        Step::Defer => Pass::Defer,
        Step::InlineRecursion => Pass::InlineRecursion,
        Step::Unroll => Pass::Unroll,
        Step::Rotate => Pass::Rotate,
        Step::Hoist => Pass::Hoist,
        Step::Peel => Pass::Peel,
        Step::ReduceStrength => Pass::ReduceStrength,
        Step::DuplicateTails => Pass::DuplicateTails,
        Step::RemoveFunctions => Pass::RemoveFunctions,
    }
}

impl Host for Across<'_> {
    fn effort(&self) -> usize {
        if self.session.options.level == Level::O3 { 2 } else { 1 }
    }

    fn is_parallel(&self) -> bool {
        self.session.options.threads != 1
    }

    fn wants(&self, step: Step) -> bool {
        let is_part = match self.pass {
            Pass::Calls => true,
            Pass::Spill => {
                matches!(step, Step::PruneCalls | Step::Thread | Step::Inline | Step::Unbox)
            }
            pass => pass == name(step),
        };
        is_part && !self.session.has_failed()
    }

    fn run(
        &self,
        step: Step,
        func: Func,
        body: &mut Body,
        module: &Module,
        work: &mut dyn FnMut(&mut Body) -> bool,
    ) -> bool {
        let mut changed = false;
        self.session.task(module, func, body, name(step), |task| {
            changed = work(task.body);
            if changed {
                task.passed(name(step));
            }
        });
        changed
    }

    fn simplify(&self, func: Func, body: &mut Body, module: &Module, summaries: &Summaries) {
        self.session.task(module, func, body, Pass::Regions, |task| {
            flow::clean_up(task.body, module);
            // A pass that is asked for alone shows only its own work, but unboxing and deferring
            // cannot judge their code before it is simplified.
            if matches!(self.pass, Pass::Calls | Pass::Spill | Pass::Unbox | Pass::Defer) {
                simplify(task, summaries);
                task.passed(Pass::Regions);
            }
        });
    }
}
