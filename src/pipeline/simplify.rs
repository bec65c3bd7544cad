//! The pass over the regions of one body, with either engine.

use super::names::Pipeline;
use super::session::Task;
use crate::analysis::Summaries;
use crate::{classic, flow};

/// How often the regions of a body are rewritten, while tidying up keeps uncovering more.
const MOST_ROUNDS: usize = 4;
/// What further rounds find in a larger body is mostly scalar, and an engine finds that itself.
const LARGEST_REPEATED: usize = 200;

/// Rewrites the straight-line code of one body and removes its allocations.
pub(super) fn simplify(task: &mut Task<'_>, summaries: &Summaries) {
    let cx = flow::Context { module: task.module, summaries, func: task.func };
    if task.session.options.pipeline == Pipeline::Classic {
        let budget = task.log.budget(task.body, cx.module);
        let walks = classic::simplify(task.body, cx, budget);
        return walks.into_iter().for_each(|walk| task.log.add_walk(walk));
    }
    let mut engine = task.session.engine(task.module);
    // Dead code could keep an object alive.
    if task.body.insts().any(|inst| inst.op.is_allocation()) {
        flow::clean_up(task.body, cx.module);
    }
    let once = cx.module.target.optimized_later && task.body.size() > LARGEST_REPEATED;
    for _ in 0..if once { 1 } else { MOST_ROUNDS } {
        let stitched =
            flow::stitch(task.body, cx, &mut engine, task.log.budget(task.body, cx.module));
        let mut again = stitched.unfinished | flow::clean_up(task.body, cx.module);
        again |= flow::remove_dead_stores(task.body, cx, &mut engine);
        task.log.add_walk(stitched);
        task.log.add_firings(engine.take_outcome());
        if !again {
            break;
        }
    }
}
