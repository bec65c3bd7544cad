//! Splits variables that hold a new object on some paths, and something else on others.
//!
//! The walk keeps an object virtual only where every edge brings one of the same shape. A sum that
//! starts as a constant box and is replaced in some iterations has no such shape, and nor has a
//! state that changes its class. Each such variable becomes several: a flag that says whether it
//! holds a new object, the fields of that object, and the *other* reference that it holds if not.
//!
//! ```text
//! entry:  jump test($zero)              entry:  jump test(0)
//! test(s):                              test(v):
//!   v = getfield s, Box.v                 ..
//!   ..                                    branch c, test(v), test(w)
//!   t = new Box(w)
//!   branch c, test(s), test(t)
//! ```
//!
//! Each allocation stays, but is only read, so the rules remove it in the next walk. The object is
//! made where it first escapes, and is an *other* from then on. So no path allocates more.

mod edit;
mod family;
mod graph;
mod prospects;
mod renewed;

pub(crate) use renewed::is_renewed_in_loop;

use rustc_hash::FxHashSet;

use self::family::Family;
use self::graph::Graph;
use crate::flow::{Context, place_phis};
use crate::ir::{Body, Form, Op, Value};

/// The variables of one body that are worth splitting.
pub(crate) struct Splits(Vec<Family>);

impl Splits {
    pub fn find(body: &Body, cx: Context<'_>) -> Option<Self> {
        let graph = Graph::compute(body, cx)?;
        let families = family::families(&graph, &prospects::promising_sites(&graph));
        if families.is_empty() { None } else { Some(Self(families)) }
    }

    pub fn apply(&self, body: &mut Body, cx: Context<'_>) {
        edit::split(body, &self.0, cx.module);
        body.form = Form::Locals;
        place_phis(body);
    }

    /// Whether the allocations that were left to be read are gone from the simplified `body`.
    pub fn succeeded(&self, body: &Body) -> bool {
        let shapes: FxHashSet<_> = self.0.iter().flat_map(|it| &it.shapes).map(|it| it.0).collect();
        let sites =
            body.insts().filter(|it| it.op.allocated().is_some_and(|ty| shapes.contains(&ty)));
        let mut only_read: FxHashSet<Value> = sites.map(|inst| inst.results[0]).collect();
        let keeps = body.insts().filter(|inst| !matches!(inst.op, Op::GetField(_)));
        let passed = body.blocks.values().flat_map(|block| block.term.uses());
        for value in keeps.flat_map(|inst| inst.args.iter().copied()).chain(passed) {
            only_read.remove(&value);
        }
        only_read.is_empty()
    }
}
