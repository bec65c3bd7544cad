//! Inlining, callees first, so that what is copied is already simplified.
//!
//! Functions at one height of the call graph are handled together: their wishes are gathered in
//! parallel, granted from the module's budget in a fixed order, and carried out in parallel again.

mod outline;
mod policy;
mod splice;
mod subjects;

use cranelift_entity::SecondaryMap;

use crate::analysis::call_graph::{CallGraph, Callee};
use crate::calls::{Program, Site};
use crate::ir::{Func, Module};

pub(super) use self::outline::{cold_parts, outline};
pub(super) use self::policy::freed_objects;
pub(crate) use self::policy::{Wish, factories, wishes};
pub(crate) use self::splice::inline_calls;

/// The call graph as it was before any inlining.
pub(crate) struct Heights {
    /// The functions at each height, leaves first.
    pub levels: Vec<Vec<Func>>,
    /// For a recursive function, the first of its cycle.
    cycles: SecondaryMap<Func, Option<Callee>>,
}

impl Heights {
    pub fn of(module: &Module) -> Self {
        let graph = CallGraph::direct(module);
        let mut found = Self { levels: Vec::new(), cycles: SecondaryMap::new() };
        for level in graph.levels() {
            for cycle in level.iter().filter(|component| graph.is_recursive(component)) {
                let members = cycle.iter().copied().filter_map(Callee::func);
                members.for_each(|func| found.cycles[func] = Some(cycle[0]));
            }
            found.levels.push(level.into_iter().flatten().filter_map(Callee::func).collect());
        }
        found
    }

    /// Whether inlining the call from `caller` to `callee` in this `round` is sure to end.
    ///
    /// A function that calls itself is refused. The members of a longer cycle are inlined into
    /// each other once, since most of a large cycle runs rarely.
    pub fn admits(&self, program: &Program<'_>, caller: Func, callee: Func, round: usize) -> bool {
        let shares_cycle =
            self.cycles[callee].is_some() && self.cycles[callee] == self.cycles[caller];
        callee != caller && !program.ledger.calls_itself(callee) && (round == 0 || !shares_cycle)
    }
}

/// The calls to inline in each function: the best of the `wished`, while the module has room.
pub(crate) fn grant(
    program: &mut Program<'_>,
    wished: &[(Func, Vec<Wish>)],
) -> Vec<(Func, Vec<Site>)> {
    let mut wishes: Vec<(Func, Wish)> =
        wished.iter().flat_map(|(func, wishes)| wishes.iter().map(|&wish| (*func, wish))).collect();
    wishes.sort_by(|(_, a), (_, b)| a.reason.cmp(&b.reason).then(a.price().total_cmp(&b.price())));
    let mut room = program.ledger.room();
    wishes.retain(|(_, wish)| room.take(wish.growth));
    wishes.sort_by_key(|&(func, wish)| (func, wish.site));
    for (_, Wish { site, .. }) in &mut wishes {
        site.callee = program.hot_part(site.callee);
    }
    wishes
        .chunk_by(|a, b| a.0 == b.0)
        .map(|group| (group[0].0, group.iter().map(|(_, wish)| wish.site).collect()))
        .collect()
}
