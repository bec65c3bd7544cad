//! The way back from a saturated graph to code: first the effects, and then the computations.

use egg::Id;

use super::choices::Prices;
use super::cost::CostModel;
use super::effects::Remover;
use super::function::Function;
use super::plan::Plan;
use super::window::Window;
use crate::ir::{Body, Module, Pos};
use crate::region::EGraph;

/// A change to the code, for the rules behind it to be credited with.
pub(super) struct Change {
    pub class: Id,
    /// The classes of the operands, if it is a new operation.
    pub operands: Vec<Id>,
    pub pos: Pos,
}

/// Records in `function` the edits that make `window` cheaper, if there are any.
pub(super) fn extract(
    window: &Window,
    egraph: &EGraph,
    (module, model): (&Module, &dyn CostModel),
    body: &mut Body,
    function: &mut Function,
) -> Option<Vec<Change>> {
    let removed = Remover { module, egraph, window, body, function, removed: Vec::new() }.run();
    let change =
        |(class, pos): (Id, Pos)| Change { class: egraph.find(class), operands: Vec::new(), pos };
    let mut changes: Vec<Change> = removed.into_iter().map(change).collect();
    let mut window = window.clone();
    window.place(function);
    let prices = Prices { model, module, body, function, window: &window };
    let Some(plan) = Plan::extract(egraph, &prices) else {
        return if changes.is_empty() { None } else { Some(changes) };
    };
    let novelties = plan.novelties(&window, egraph);
    changes.extend(novelties.map(|(class, operands, member)| Change {
        class,
        operands,
        pos: member.pos,
    }));
    plan.commit(&window, body, function);
    Some(changes)
}
