//! The passes, in order.

mod across;
mod coverage;
mod error;
mod generators;
mod names;
mod optimizer;
mod own;
mod report;
mod session;

pub use coverage::{Coverage, Usage};
pub use error::Error;
pub use names::{Level, Pass, Pipeline};
pub use optimizer::Optimizer;
pub use own::PassContext;
pub use report::{Report, Snapshot, Stats};

use self::session::{Session, Task};
use crate::analysis::Summaries;
use crate::classic;
use crate::flow;
use crate::ir::{Body, Form, Module};
use crate::region::Eager;

/// How often the regions of a body are rewritten, while tidying up keeps uncovering more.
const MOST_ROUNDS: usize = 4;

/// What runs when no passes are named.
fn usual_passes(options: &Optimizer) -> Vec<Pass> {
    if options.level == Level::O0 {
        return Vec::new();
    }
    let mut passes: Vec<Pass> = vec![Pass::Phis, Pass::Regions, Pass::Spill, Pass::Calls];
    passes.extend(options.own.iter().flat_map(|own| [Pass::Own(own.name), Pass::Regions]));
    passes.extend((options.level >= Level::O2).then_some(Pass::Saturate));
    passes.push(Pass::Sink);
    passes
}

fn run(session: &Session<'_>, module: &mut Module) {
    let options: &Optimizer = session.options;
    for pass in options.passes.clone().unwrap_or_else(|| usual_passes(options)) {
        run_pass(session, module, pass);
    }
    let wants_locals: bool = options.emit == Form::Locals || !module.target.ssa;
    if wants_locals && module.bodies().any(|(_, body)| has_phis(body)) {
        run_pass(session, module, Pass::Coalesce);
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
            let summaries: Summaries = Summaries::compute(module);
            session.each(module, pass, |task| simplify(task, &summaries));
        }
        Pass::Spill => generators::spill(session, module),
        Pass::Sink => session.each(module, pass, |task| {
            flow::sink(task.body, task.module);
            flow::rebase_offsets(task.body, task.module);
        }),
        Pass::Saturate if session.options.pipeline == Pipeline::Classic => {}
        Pass::Saturate => session.each(module, pass, |task| task.saturate()),
        Pass::Coalesce => session.each(module, pass, coalesce),
        Pass::Own(name) => own::run(session, module, name),
        _ => across::run(session, module, pass),
    }
}

/// Rewrites the straight-line code of one body and removes its allocations.
fn simplify(task: &mut Task<'_>, summaries: &Summaries) {
    let cx: flow::Context<'_> = flow::Context { module: task.module, summaries, func: task.func };
    if task.session.options.pipeline == Pipeline::Classic {
        let budget: &mut usize = task.log.budget(task.body, cx.module);
        let walks: Vec<flow::Stitched> = classic::simplify(task.body, cx, budget);
        return walks.into_iter().for_each(|walk| task.log.add_walk(walk));
    }
    let mut engine: Eager<'_> = task.session.engine(task.module);
    // Dead code could keep an object alive.
    if task.body.insts().any(|inst| inst.op.is_allocation()) {
        flow::clean_up(task.body, cx.module);
    }
    for _ in 0..MOST_ROUNDS {
        let stitched: flow::Stitched =
            flow::stitch(task.body, cx, &mut engine, task.log.budget(task.body, cx.module));
        let mut again: bool = stitched.unfinished | flow::clean_up(task.body, cx.module);
        again |= flow::remove_dead_stores(task.body, cx, &mut engine);
        task.log.add_walk(stitched);
        task.log.add_firings(engine.take_outcome());
        if !again {
            break;
        }
    }
}

fn coalesce(task: &mut Task<'_>) {
    let options: &Optimizer = task.session.options;
    if !options.verify_each {
        task.log.savings += flow::leave_ssa(task.body, task.module, &*options.grouping);
        return;
    }
    match flow::leave_ssa_checked(task.body, task.module, &*options.grouping) {
        Ok(savings) => task.log.savings += savings,
        Err(fault) => task.fail(Pass::Coalesce, fault),
    }
}
