//! The functions that old code reached by an indirect call which the new code has resolved.
//!
//! Old code does not name such a callee. But an operation keeps its position, so new code shows
//! which functions were inlined into it or copied for it. One that a guard led to may have left no
//! operation at all, so the module lists those.

use std::collections::BTreeMap;

use cranelift_entity::EntityRef;

use super::origin::Origin;
use super::sketch::Site;
use crate::analysis::ControlFlow;
use crate::ir::{Func, Module};

/// Those functions for `func`, each with its runs for one call, given the `old` and the `new` sites that it leads to.
pub(super) fn resolved_callees(
    module: &Module,
    origin: &Origin,
    func: Func,
    old: &[Site],
    new: &[Site],
) -> BTreeMap<Func, f64> {
    let Some(boundary) = &module.boundary else { return BTreeMap::new() };
    let mut bodies: BTreeMap<Func, f64> = BTreeMap::from([(func, 1.0)]);
    for site in new {
        if let Some(copy) = site.callee.filter(|&it| origin.original(it).is_none()) {
            *bodies.entry(copy).or_default() += site.runs;
        }
    }
    let mut named: Vec<Func> =
        old.iter().chain(new).filter_map(|site| site.callee).chain([func]).collect();
    named.sort_unstable();
    let mut entered: BTreeMap<Func, f64> = BTreeMap::new();
    for (within, calls) in bodies {
        let Some(body) = &module.funcs[within].body else { continue };
        let mut flow = None;
        for (block, data) in &body.blocks {
            for pos in data.insts.iter().map(|inst| inst.pos).chain([data.term.pos]) {
                let after = origin.functions.partition_point(|it| it.start <= pos.column);
                let own = after.checked_sub(1).map(|at| Func::new(origin.imports + at));
                for &source in module.guarded.get(&pos).into_iter().flatten().chain(&own) {
                    if named.binary_search(&source).is_err()
                        && boundary.referenced.binary_search(&source).is_ok()
                    {
                        let flow = flow.get_or_insert_with(|| ControlFlow::of(body));
                        entered.entry(source).or_insert(calls * flow.frequencies().block(block));
                    }
                }
            }
        }
    }
    entered
}
