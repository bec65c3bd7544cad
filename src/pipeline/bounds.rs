//! The bounds that the optimizer finds, for those who want to use or check them.

use std::collections::BTreeMap;

use super::optimizer::Optimizer;
use crate::analysis::{FlowCache, Summaries};
use crate::budgets::{Budgets, Room};
use crate::flow::{Context, keeping_holds, place_phis, stitch};
use crate::ir::{Body, Bounds, Func, Module, Value};
use crate::region::{Analysis, Eager};

impl Optimizer {
    /// Rewrites the regions of `func` once, and gives that code with the bounds of its integers.
    ///
    /// The code is in SSA form and may hold dead operations. A value is within its bounds whenever
    /// it is assigned, unless it is `undef`. A value of which nothing is known is left out, and a
    /// function without code gives nothing. A generator is not rewritten if that would change
    /// what is inferred about the references that it holds.
    ///
    /// ```
    /// use eggress::{Optimizer, formats::eir};
    ///
    /// let module = eir::parse(
    ///     "func @f(x: i64) -> i64 {
    ///        low = and x, 7
    ///        next = add low, 1
    ///        return next
    ///      }",
    /// )?;
    /// let (body, bounds) = Optimizer::new().bounds(&module, module.func_named("f").unwrap()).unwrap();
    /// let next = bounds[&body.blocks[body.entry()].term.args[0]];
    /// assert_eq!((next.lowest(), next.highest()), (1, 8));
    /// # Ok::<(), eggress::diagnostic::Diagnostics>(())
    /// ```
    ///
    /// # Panics
    ///
    /// It may if `module` does not [`verify`](crate::analysis::verify).
    pub fn bounds(&self, module: &Module, func: Func) -> Option<(Body, BTreeMap<Value, Bounds>)> {
        let mut body = module.funcs[func].body.clone()?;
        let (summaries, budgets) = (&Summaries::default(), &Budgets::new(self.level, module));
        let cx = Context { module, summaries, budgets, func, flow: &FlowCache::default() };
        let mut engine = Eager::new(&self.compiled_rules().table, cx, Analysis::new(module), None);
        let walk = |body: &mut Body| {
            place_phis(body);
            stitch(body, cx, &mut engine, &mut Room(0)).bounds
        };
        let Some(on_paths) = keeping_holds(&mut body, module, walk) else {
            keeping_holds(&mut body, module, place_phis);
            return Some((body, BTreeMap::new()));
        };
        let mut all: BTreeMap<Value, Bounds> = BTreeMap::new();
        for (value, bounds) in on_paths.into_iter().chain(engine.bounds()) {
            if body.as_const(value).is_none() && bounds != Bounds::of_type(body.ty(value)) {
                all.entry(value).and_modify(|known| *known = known.meet(bounds)).or_insert(bounds);
            }
        }
        Some((body, all))
    }
}
