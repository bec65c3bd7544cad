//! The passes, in order.

mod across;
mod coverage;
mod error;
mod names;
mod optimizer;
mod own;
mod report;
mod session;
mod simplify;

pub use coverage::{Coverage, Usage};
pub use error::Error;
pub use names::{Level, Pass, Pipeline};
pub use optimizer::Optimizer;
pub use own::PassContext;
pub use report::{Report, Snapshot, Stats};

use std::time::Instant;

use self::session::{Session, Task};
use self::simplify::simplify;
use crate::analysis::{Summaries, verify};
use crate::flow::{self, spill::Spiller};
use crate::ir::{Body, Form, Module};

impl Optimizer {
    /// Verifies `module` and optimizes it. Unless an error says that it has not been changed,
    /// the module
    /// is in no defined state, and must not be used.
    pub fn optimize(&self, module: &mut Module) -> Result<Report, Error> {
        for &pass in self.passes.iter().flatten() {
            if let Pass::Own(name) = pass
                && self.own.iter().all(|own| own.name != name)
            {
                return Err(Error::UnknownPass(name));
            }
        }
        if let Some(name) = self.watched.as_ref().filter(|it| self.rule_set().named(it).is_err()) {
            return Err(Error::UnknownRule(name.clone()));
        }
        verify(module)?;
        module.open |= self.incremental;
        module.funcs.values_mut().for_each(|it| it.finished &= self.incremental);
        let session = Session::new(self, module);
        let started = Instant::now();
        if self.threads > 1 {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(self.threads).build();
            pool.map_err(|cause| Error::Threads(cause.to_string()))?
                .install(|| run(&session, module));
        } else {
            run(&session, module);
        }
        module.funcs.values_mut().for_each(|it| it.finished = it.body.is_some());
        session.finish(module, started.elapsed())
    }
}

/// What runs when no passes are named.
fn usual_passes(options: &Optimizer) -> Vec<Pass> {
    if options.level == Level::O0 {
        return Vec::new();
    }
    let mut passes = vec![Pass::Phis, Pass::Regions, Pass::Spill, Pass::Calls];
    passes.extend(options.own.iter().flat_map(|own| [Pass::Own(own.name), Pass::Regions]));
    passes.extend((options.level >= Level::O2).then_some(Pass::Saturate));
    passes.push(Pass::Sink);
    passes
}

fn run(session: &Session<'_>, module: &mut Module) {
    let options = session.options;
    let guarded = |module: &mut Module, pass: Pass| {
        session.guard(pass, || {
            run_pass(session, module, pass);
            Ok(())
        });
    };
    for pass in options.passes.clone().unwrap_or_else(|| usual_passes(options)) {
        guarded(module, pass);
    }
    let wants_locals = options.emit == Form::Locals || !module.target.ssa;
    if wants_locals && module.bodies().any(|(_, body)| has_phis(body)) {
        guarded(module, Pass::Coalesce);
    }
}

fn has_phis(body: &Body) -> bool {
    let mut edges = body.blocks.values().flat_map(|block| &block.term.edges);
    body.form == Form::Ssa || edges.any(|edge| !edge.args.is_empty())
}

fn run_pass(session: &Session<'_>, module: &mut Module, pass: Pass) {
    flow::list_holds(module);
    match pass {
        Pass::Phis => session.each(module, pass, |_| {}),
        Pass::Clean => session.each(module, pass, |task| {
            flow::clean_up(task.body, task.module);
        }),
        Pass::Regions => {
            let summaries = Summaries::compute(module);
            session.each(module, pass, |task| simplify(task, &summaries));
        }
        Pass::Spill => spill(session, module),
        Pass::Sink => session.each(module, pass, |task| {
            flow::sink(task.body, task.module);
            flow::rebase_offsets(task.body, task.module);
        }),
        Pass::Saturate if session.options.pipeline == Pipeline::Classic => {}
        Pass::Saturate => session.each(module, pass, |task| task.saturate()),
        Pass::Coalesce => session.each(module, pass, coalesce),
        Pass::Own(name) => {
            for own in session.options.own.iter().filter(|own| own.name == name) {
                session.each(module, pass, |task| task.run_own(own));
            }
        }
        _ => across::run(session, module, pass),
    }
}

/// Lowers the generators, with the passes between the rounds that let frames dissolve.
fn spill(session: &Session<'_>, module: &mut Module) {
    let mut spiller = Spiller::new(module, session.options.verify_each);
    // A pass that is asked for by name shows only its own work.
    let is_alone = session.options.passes.is_some();
    while !spiller.is_done() && !session.has_failed() {
        if !is_alone && spiller.awaits_inlining(module) {
            across::run(session, module, Pass::Spill);
        }
        session.guard(Pass::Spill, || spiller.round(module).map_err(|fault| fault.to_string()));
        session.each(module, Pass::Spill, |_| {});
        if !is_alone {
            run_pass(session, module, Pass::Regions);
        }
    }
    session.add_frames(spiller.frames);
}

fn coalesce(task: &mut Task<'_>) {
    let options = task.session.options;
    if !options.verify_each {
        task.log.savings += flow::leave_ssa(task.body, task.module, &*options.grouping);
        return;
    }
    match flow::leave_ssa_checked(task.body, task.module, &*options.grouping) {
        Ok(savings) => task.log.savings += savings,
        Err(fault) => task.fail(Pass::Coalesce, fault),
    }
}
