//! Which objects have a fair chance to die before anything needs them.

use std::collections::BTreeMap;

use super::graph::Graph;
use crate::analysis::Incoming;
use crate::ir::{Block, Exit, Value};

/// A smaller share of the objects is not followed any further.
const NEGLIGIBLE: f64 = 0.01;

/// Follows the objects of `site` along the edges, in the shares that those are guessed to have.
pub(super) fn is_often_spared(graph: &Graph<'_>, site: Value) -> bool {
    let (body, budget) = (graph.body, &graph.cx.budgets.split);
    let (cfg, frequencies) = (graph.flow.cfg(), graph.flow.frequencies());
    let Some(home) = graph.definitions.block(site) else { return false };
    let mut shares: BTreeMap<(u32, Block, Value), f64> =
        [((cfg.rank(home), home, site), 1.0)].into();
    let mut spared = 0.0;
    for _ in 0..budget.followed_blocks {
        let Some(((_, from, variable), share)) = shares.pop_first() else { break };
        if share < NEGLIGIBLE
            || graph.uses[&variable].len() > budget.uses
            || graph.escapes(variable).any(|(block, _)| block == from)
        {
            continue;
        }
        let term = &body.blocks[from].term;
        if matches!(term.exit, Exit::Return | Exit::TailCall(_)) {
            spared += share;
        }
        for (index, edge) in (0..).zip(&term.edges) {
            let share =
                share * frequencies.edge(Incoming { from, index }) / frequencies.block(from);
            let place =
                edge.args.iter().position(|arg| graph.variables.get(arg) == Some(&variable));
            let holder = match place {
                Some(place) => body.blocks[edge.target].params[place],
                None if graph.is_live_in(variable, edge.target) => variable,
                None => {
                    spared += share;
                    continue;
                }
            };
            *shares.entry((cfg.rank(edge.target), edge.target, holder)).or_default() += share;
        }
        if spared * 100.0 >= f64::from(budget.spared_percent) {
            return true;
        }
    }
    false
}
