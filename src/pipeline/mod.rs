//! Runs the passes. `schedule.rs` has their order.

mod across;
mod bounds;
mod coverage;
mod error;
mod log;
mod names;
mod optimizer;
mod own;
mod panics;
mod passes;
mod report;
mod schedule;
mod session;

mod task;
mod trials;

pub use coverage::{Coverage, Usage};
pub use error::Error;
pub use names::{Pass, Pipeline};
pub use optimizer::Optimizer;
pub use own::PassContext;
pub use report::{Report, Snapshot, Stats};

use std::sync::Arc;
use std::time::Instant;

use self::across::Across;
use self::session::Session;
use self::task::each_body;
use crate::analysis::verify;
use crate::budgets::Level;
use crate::flow;
use crate::ir::{Body, Form, Heat, Module, Target};
use crate::profile::ProfileError;
use crate::workers::Workers;

impl Optimizer {
    /// Verifies `module` and optimizes it. Unless an error says that it has not been changed,
    /// the module is in no defined state, and must not be used.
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
        if self.profile.as_ref().is_some_and(|it| it.program != module.fingerprint()) {
            return Err(ProfileError::OtherProgram.into());
        }
        let unmatched_patterns = self.unmatched_patterns(module);
        let links = std::mem::take(&mut module.links);
        let linked = match self.pipeline {
            Pipeline::Classic => Ok(()),
            _ => self.rule_set().link(module).map_err(Error::Mismatch),
        };
        let report = linked.and_then(|()| self.optimize_linked(module));
        module.links = links;
        Ok(Report { unmatched_patterns, level: Some(self.level), ..report? })
    }

    fn optimize_linked(&self, module: &mut Module) -> Result<Report, Error> {
        // An earlier run has left its limit for the writer.
        module.target.max_growth = None;
        // A writer that has the original code knows the bytes, and takes back what does not fit.
        let writer_decides = module.origin.is_some() && !module.target.ssa;
        if self.level == Level::Os && self.passes.is_none() && !writer_decides {
            return self.optimize_without_growth(module);
        }
        self.optimize_verified(module)
    }

    /// The budgets count operations as passes add them, and foresee neither what tidying leaves nor
    /// what lowering a generator takes. So ever more modest runs are tried, until one has not grown.
    fn optimize_without_growth(&self, module: &mut Module) -> Result<Report, Error> {
        let size = module.written_size.unwrap_or(|module| Some(module.size()));
        let target = module.target;
        let attempt = |optimizer: &Self, limits: Target| {
            let mut result = Module { target: limits, ..module.clone() };
            let report = optimizer.optimize_verified(&mut result)?;
            result.target = Target { for_size: true, ..target };
            Ok::<_, Error>((result, report))
        };
        let mut best = attempt(&self.clone().level(Level::O0), target)?;
        if size(&best.0).is_none() {
            // The format has no generators, so they are lowered at any price.
            best = attempt(&self.clone().passes([Pass::Phis, Pass::Spill]), target)?;
        }
        let most = size(&best.0);
        let max_growth = target.max_growth.or(Some(target.growth_percent));
        let mut limits = vec![Target { max_growth, ..target }, target];
        if module.bodies().any(|(func, _)| module.funcs[func].generator) {
            // This leaves generators as they are.
            limits.push(Target { multiple_results: false, ..target });
        }
        for limits in limits {
            let tried = attempt(self, limits)?;
            if size(&tried.0).is_some_and(|size| Some(size) <= most) {
                best = tried;
                break;
            }
        }
        *module = best.0;
        Ok(best.1)
    }

    fn optimize_verified(&self, module: &mut Module) -> Result<Report, Error> {
        module.open |= self.incremental;
        module.target.for_size = self.level == Level::Os;
        module.target.closed_world = self.closed_world;
        module.target.max_growth = self.max_growth.or(module.target.max_growth);
        for function in module.funcs.values_mut().filter(|function| function.body.is_some()) {
            let name = function.name.as_str();
            function.noinline |= self.no_inline.iter().any(|pattern| pattern.matches(name));
            function.skip |= self.skip.iter().any(|pattern| pattern.matches(name));
            function.finished = function.skip || function.finished && self.incremental;
        }
        let is_idle = self.level == Level::O0 && self.passes.is_none();
        let profile = if is_idle { None } else { self.profile.clone() };
        module.heat = profile.map(|it| Arc::new(Heat::new(it, module.size())));
        if let Some(heat) = &module.heat {
            let open = module.funcs.values_mut().filter(|function| !function.finished);
            open.flat_map(|function| &mut function.body).for_each(|body| heat.annotate(body));
        }
        let outcome = Workers::run(self.threads, |workers| {
            let session = Session::new(self, module, workers);
            let started = Instant::now();
            run(&session, module);
            module.funcs.values_mut().for_each(|it| it.finished = it.body.is_some());
            session.finish(module, started.elapsed())
        });
        outcome.map_err(|cause| Error::Threads(cause.to_string()))?
    }
}

fn run(session: &Session<'_>, module: &mut Module) {
    let options = session.options;
    let passes = match &options.passes {
        Some(named) => named.clone(),
        None if options.level == Level::O0 => Vec::new(),
        None => schedule::usual(session),
    };
    let guarded = |module: &mut Module, pass: Pass| {
        session.guard(pass, || {
            run_pass(session, module, pass);
            Ok(())
        });
    };
    for pass in passes {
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
        Pass::Phis => each_body(session, module, pass, |_| {}),
        Pass::Clean => each_body(session, module, pass, |task| _ = task.clean()),
        Pass::Regions => each_body(session, module, pass, schedule::regions),
        Pass::Spill => schedule::spill(session, module),
        Pass::Saturate if session.options.pipeline == Pipeline::Classic => {}
        Pass::Saturate => each_body(session, module, pass, schedule::saturate),
        Pass::Sink => each_body(session, module, pass, |task| task.sink()),
        Pass::Coalesce => each_body(session, module, pass, |task| task.coalesce()),
        Pass::Own(name) => {
            for own in session.options.own.iter().filter(|own| own.name == name) {
                each_body(session, module, pass, |task| task.run_own(own));
            }
        }
        _ => Across::run(session, module, pass, schedule::calls),
    }
}
