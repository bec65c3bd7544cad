//! Inlining, callees first, so that what is copied is already simplified.
//!
//! Functions at one height of the call graph are handled together: their wishes are gathered in
//! parallel, granted from the module's budget in a fixed order, and carried out in parallel again.

mod policy;
mod splice;

use cranelift_entity::SecondaryMap;

use self::policy::Wish;
use super::{Program, Site, Step};
use crate::analysis::call_graph::{CallGraph, Callee};
use crate::ir::Func;

/// Each round looks at the calls that the last one brought in or made direct.
const ROUNDS: usize = 4;

impl Program<'_> {
    /// Inlines the calls that are worth it. A recursive function is only inlined into those that
    /// it calls in turn, once, which can leave a function that calls just itself.
    pub(super) fn inline(&mut self) {
        let graph = CallGraph::direct(self.module);
        let mut heights: SecondaryMap<Func, usize> = SecondaryMap::new();
        let mut cycles: SecondaryMap<Func, Option<usize>> = SecondaryMap::new();
        let mut levels = Vec::new();
        for (index, component) in graph.components().iter().enumerate() {
            let callees =
                component.iter().flat_map(|&it| graph.callees(it)).filter_map(Callee::func);
            let height = callees.map(|callee| heights[callee]).max().unwrap_or(0);
            levels.resize(levels.len().max(height + 1), Vec::new());
            for func in component.iter().copied().filter_map(Callee::func) {
                heights[func] = height + 1;
                cycles[func] = graph.is_recursive(component).then_some(index);
                levels[height].push(func);
            }
        }
        for mut funcs in levels {
            for round in 0..ROUNDS {
                funcs = self.inline_round(&funcs, |program, caller, site| {
                    let callee = site.callee;
                    let shares_cycle = cycles[callee].is_some() && cycles[callee] == cycles[caller];
                    // Most of a large cycle runs rarely, so its members count as ordinary callees.
                    callee != caller
                        && !program.ledger.calls_itself(callee)
                        && (round == 0 || !shares_cycle)
                });
            }
        }
    }

    /// Inlines small recursive functions into themselves, once, which halves the calls they make.
    pub(super) fn inline_recursion(&mut self) {
        if !self.module.target.optimized_later {
            self.inline_round(&self.open_functions(), |_, caller, site| site.callee == caller);
        }
    }

    /// Returns the functions that changed.
    fn inline_round(
        &mut self,
        funcs: &[Func],
        considers: impl Fn(&Self, Func, Site) -> bool + Sync,
    ) -> Vec<Func> {
        let wished = self.survey(funcs, |body, scope| {
            let considers = |site: Site| considers(self, scope.func, site);
            Some(policy::wishes(body, scope, &self.ledger, considers))
        });
        let mut wishes: Vec<(Func, Wish)> = wished
            .iter()
            .flat_map(|(func, wishes)| wishes.iter().map(|&wish| (*func, wish)))
            .collect();
        wishes.sort_by_key(|(_, wish)| (wish.reason, wish.growth));
        let mut room = self.ledger.room();
        wishes.retain(|(_, wish)| room.take(wish.growth));
        wishes.sort_by_key(|&(func, wish)| (func, wish.site));
        let granted: Vec<(Func, Vec<Site>)> = wishes
            .chunk_by(|a, b| a.0 == b.0)
            .map(|group| (group[0].0, group.iter().map(|(_, wish)| wish.site).collect()))
            .collect();
        self.rewrite(&granted, |work, sites| {
            work.apply(Step::Inline, |body, scope| {
                splice::inline_calls(body, sites, scope.module, scope.summaries);
                true
            });
            work.settle();
        });
        granted.into_iter().map(|(func, _)| func).collect()
    }
}
