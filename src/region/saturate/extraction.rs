//! The way back from a saturated graph to code: first the effects, and then the computations.

use egg::Id;

use super::choices::{Choices, Class, Prices};
use super::cost::CostModel;
use super::effects::Remover;
use super::extractor::{Extractor, Picks, WrongPicks};
use super::function::Function;
use super::plan::Plan;
use super::window::Window;
use crate::ir::{Body, Const, Module, Pos};
use crate::region::EGraph;

/// What became of a window.
pub(super) struct Extraction {
    /// The effects that went: the term that each was loaded as, and its position.
    pub removed: Vec<(Id, Pos)>,
    /// The window without those.
    pub window: Window,
    pub choices: Choices,
    /// The way to each class of the new computations, operands first, unless the old ones stay.
    pub ways: Option<Vec<(Class, usize)>>,
}

impl Extraction {
    pub fn is_improved(&self) -> bool {
        !self.removed.is_empty() || self.ways.is_some()
    }
}

/// Records in `function` the edits that make `window` cheaper, if there are any.
pub(super) fn extract(
    window: &Window,
    egraph: &EGraph,
    (module, model, extractor): (&Module, &dyn CostModel, &dyn Extractor),
    body: &mut Body,
    function: &mut Function,
) -> Result<Extraction, WrongPicks> {
    let removed = Remover { module, egraph, window, body, function, removed: Vec::new() }.run();
    let mut window = window.clone();
    window.place(function);
    let prices = Prices { model, module, body, function, window: &window };
    let choices = Choices::new(egraph, &prices);
    // A load that went may have given `undef`, which no class can be had as.
    let mut operands = window.members.iter().flat_map(|member| &member.operands);
    if operands.any(|operand| body.as_const(operand.0) == Some(Const::Undef)) {
        return Ok(Extraction { removed, window, choices, ways: None });
    }
    let picks =
        if choices.roots.is_empty() { Ok(Picks::new()) } else { extractor.pick(&choices, egraph) };
    let picks = picks.map_err(|cause| WrongPicks::Failed(cause.to_string()))?;
    let plan = Plan::new(&choices, &choices.select(&picks)?, egraph, &prices);
    let is_new = |&(_, way): &(Class, usize)| way > 0;
    let ways: Vec<(Class, usize)> = plan.classes().map(|class| (class, picks[&class])).collect();
    let is_taken = (plan.is_cheaper(&prices)
        || extractor.overrules_prices() && ways.iter().any(is_new))
        && plan.keeps_definedness(egraph, &prices);
    if is_taken {
        plan.commit(&window, body, function);
    }
    Ok(Extraction { removed, window, choices, ways: if is_taken { Some(ways) } else { None } })
}
