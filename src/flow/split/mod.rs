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

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

use self::family::Family;
use self::graph::Graph;
use crate::flow::{Context, place_phis};
use crate::ir::{Body, Form, Inst, Op, Value, Values, reached_from};

/// The variables of one body that are worth splitting.
pub(crate) struct Splits(Vec<Family>);

impl Splits {
    pub fn find(body: &Body, cx: Context<'_>) -> Option<Self> {
        if cx.is_cold() {
            return None;
        }
        let graph = Graph::compute(body, cx)?;
        let mut sites = graph.sites.clone();
        sites.retain(|&site| prospects::is_often_spared(&graph, site));
        let families = family::families(&graph, &sites);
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
        let mut sites =
            body.insts().filter(|it| it.op.allocated().is_some_and(|ty| shapes.contains(&ty)));
        let needed = needed_whole(body);
        sites.all(|inst| needed.contains(&inst.results[0]))
    }
}

/// The variables whose objects go somewhere, by way of any copies, and are not just looked into.
fn needed_whole(body: &Body) -> FxHashSet<Value> {
    let mut needed = Vec::new();
    let mut sources: SecondaryMap<Value, Values> = SecondaryMap::new();
    for block in body.blocks.values() {
        needed.extend(&block.term.args);
        body.passed_by(block).for_each(|(param, arg)| sources[param].push(arg));
        for Inst { op, args, results, .. } in &block.insts {
            match op {
                _ if *op == Op::Const || op.forwards() => sources[results[0]].push(args[0]),
                Op::GetField(_) | Op::IsInstance(_) => {}
                Op::SetField(_) => needed.push(args[1]),
                _ => needed.extend(args),
            }
        }
    }
    reached_from(needed, |value| sources[value].iter().copied())
}
