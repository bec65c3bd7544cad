//! Passes that only prepare code for the rules. They are undone if the rules then do nothing.

use super::names::Pass;
use super::task::Task;
use crate::flow::{Splits, loops};

/// What is done to a changed body before it is judged.
type Simplify = fn(&mut Task<'_>);

/// Splits variables in some rounds, as long as the original allocations go.
pub(super) fn split_variables(task: &mut Task<'_>, simplify: Simplify) {
    for _ in 0..task.cx.budgets.split.rounds {
        if !task.start(Pass::Split) {
            return;
        }
        let Some(splits) = Splits::find(task.body, task.cx) else { return };
        let succeeded = task.trial(|task| {
            task.apply(Pass::Split, |body, cx| {
                splits.apply(body, cx);
                true
            });
            simplify(task);
            splits.succeeded(task.body)
        });
        if !succeeded {
            return;
        }
    }
}

/// Carries loads round their loops, if the loops then have fewer.
pub(super) fn carry_loads(task: &mut Task<'_>, simplify: Simplify) {
    if !task.start(Pass::CarryLoads) {
        return;
    }
    let loads = loops::loads_in_innermost_loops(task.body, task.cx);
    if loads == 0 {
        return;
    }
    task.trial(|task| {
        if !task.apply(Pass::CarryLoads, loops::carry_loads) {
            return false;
        }
        simplify(task);
        loops::loads_in_innermost_loops(task.body, task.cx) < loads
    });
}
