//! The order of the optimizing passes, and the rounds in which they repeat.

use super::across::Across;
use super::names::Pass;
use super::names::Pass::*;
use super::passes::Saturated;
use super::session::Session;
use super::task::{Task, each_body};
use super::trials::{carry_loads, split_variables};
use crate::budgets::Budgets;
use crate::calls::prune_calls;
use crate::calls::unbox::Reach;
use crate::flow::spill::Spiller;
use crate::flow::{Context, convert_on_edges, loops, narrow_params};
use crate::ir::{Body, Module};
use crate::region::Goal;

/// What runs when no passes are named. `Spill`, `Calls` and `Regions` are spelled out below.
pub(super) fn usual(session: &Session<'_>) -> Vec<Pass> {
    let mut passes = vec![Phis, Regions, Spill, Calls];
    passes.extend(session.options.own.iter().flat_map(|own| [Own(own.name), Regions]));
    if session.budgets.saturation.is_on {
        passes.push(Saturate);
    }
    passes.push(Sink);
    passes
}

pub(super) fn calls(program: &mut Across<'_>, budgets: &Budgets) {
    program.each(settle);
    program.clear_fields(settle);
    program.in_rounds(settle, |program, memory, round| {
        program.inline(round, budgets.rounds.inline, settle);
        program.unbox(memory, Reach::Sure, &budgets.unbox.callees, settle);
        program.unbox(memory, Reach::Hopeful, &budgets.unbox.hopeful_callees, settle);
        program.each(|task| split_variables(task, settle));
        program.defer(budgets.rounds.defer, settle);
        program.inline_factories(settle);
        program.specialize(memory, settle);
        program.guard(memory, settle);
    });
    // What an unused function still reads would have to be passed.
    program.remove_functions();
    program.trim(budgets.rounds.trim, settle);
    program.share(settle);
    program.inline_recursion(settle);
    program.each(shape_loops);
    program.remove_functions();
}

fn shape_loops(task: &mut Task<'_>) {
    if task.cx.is_cold() {
        return;
    }
    let rounds = &task.cx.budgets.rounds;
    repeat(task, rounds.counters, EquateCounters, loops::equate_counters);
    repeat(task, rounds.unroll, Unroll, loops::unroll_loops);
    repeat(task, rounds.idle_loops, RemoveLoops, loops::remove_idle_loops);
    task.apply(Switch, loops::form_switches);
    simplify(task);
    if task.apply(Rotate, loops::rotate_loops) {
        untangle(task);
    }
    task.apply(Hoist, loops::hoist_invariants);
    repeat(task, rounds.unswitch, Unswitch, loops::unswitch_loops);
    task.apply(Peel, loops::peel_loops);
    simplify(task);
    carry_loads(task, |task| _ = simplify(task));
    task.apply(ReduceStrength, loops::reduce_strength);
    task.apply(Hoist, loops::hoist_invariants);
    simplify(task);
    task.apply(UnrollPartly, loops::unroll_partly);
    simplify(task);
    if task.apply(DuplicateTails, loops::duplicate_tails) {
        // The copies may pass constants back to a header, as with a flag that flips.
        simplify(task);
        task.apply(Thread, loops::thread_jumps);
    }
    simplify(task);
}

/// Applies `pass` and settles the body, for as long as that changes it.
fn repeat(
    task: &mut Task<'_>,
    rounds: usize,
    pass: Pass,
    edit: fn(&mut Body, Context<'_>) -> bool,
) {
    for _ in 0..rounds {
        if !task.apply(pass, edit) {
            break;
        }
        settle(task);
    }
}

/// Untangles and saturates a body, so that later passes measure and copy simplified code.
fn settle(task: &mut Task<'_>) {
    untangle(task);
    for _ in 0..task.cx.budgets.rounds.saturate {
        let mut outcome = Saturated::InVain;
        task.apply_with(Saturate, |task| {
            outcome = task.saturate(Goal::Equalities);
            outcome != Saturated::InVain
        });
        if outcome != Saturated::Markedly {
            task.take_stale();
            break;
        }
        untangle(task);
    }
}

/// Simplifies a body, and takes the steps that this opens up.
fn untangle(task: &mut Task<'_>) {
    simplify(task);
    for _ in 0..task.cx.budgets.rounds.untangle {
        task.apply(PruneCalls, prune_calls);
        task.apply(TailRecursion, loops::loop_tail_recursion);
        task.apply(Narrow, narrow_params);
        task.apply(Narrow, convert_on_edges);
        task.apply(Thread, loops::thread_jumps);
        task.apply(SeparateCalls, loops::separate_calls);
        if !simplify(task) {
            break;
        }
    }
}

/// Rewrites the regions again if a pass has changed the body, and tells whether one had.
fn simplify(task: &mut Task<'_>) -> bool {
    let is_stale = task.take_stale();
    if is_stale {
        task.clean();
        if task.start(Regions) {
            regions(task);
            task.passed(Regions);
        }
    }
    is_stale
}

pub(super) fn regions(task: &mut Task<'_>) {
    task.prepare_walks();
    for walks in 1.. {
        let prospect = task.walk();
        if !task.may_walk_again(walks, prospect) {
            break;
        }
    }
}

/// The last search, with a budget of its own. A body that it improves may be walked again.
pub(super) fn saturate(task: &mut Task<'_>) {
    if task.saturate(Goal::Cost) == Saturated::Markedly && !task.session.names_passes() {
        regions(task);
    }
}

/// Lowers the generators, innermost first, with the passes in between that let frames dissolve.
pub(super) fn spill(session: &Session<'_>, module: &mut Module) {
    let mut spiller = Spiller::new(module, session.options.verify_each);
    let is_alone = session.names_passes();
    while !spiller.is_done() && !session.has_failed() {
        if !is_alone && spiller.awaits_inlining(module) {
            Across::run(session, module, Spill, calls);
        }
        session.guard(Spill, || spiller.round(module).map_err(|fault| fault.to_string()));
        each_body(session, module, Spill, |_| {});
        if !is_alone {
            each_body(session, module, Regions, regions);
        }
    }
    session.add_frames(spiller.frames);
}
