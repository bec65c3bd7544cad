//! Gives a parameter the type that it is cast to or tested for, if every edge brings that type.
//!
//! The next walk then folds the cast or the test, by the rules. Parameters that feed each other
//! round a loop are narrowed together.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::analysis::definitions::Definitions;
use crate::analysis::{ControlFlow, Incoming};
use crate::flow::Context;
use crate::ir::{Body, Const, HeapType, Op, Type, Types, Value};

/// How many parameters are narrowed for one cast.
const MOST_PARAMS: usize = 16;

/// Narrows the parameters that casts and type tests read, and tells whether there were any.
pub(crate) fn narrow_params(body: &mut Body, cx: Context<'_>) -> bool {
    let params = body.blocks.values().flat_map(|block| &block.params);
    let params: FxHashSet<Value> =
        params.copied().filter(|&it| body.ty(it).referent().is_some()).collect();
    if params.is_empty() {
        return false;
    }
    let mut wanted: Vec<(Value, Type)> = Vec::new();
    let mut casts: FxHashMap<Value, SmallVec<[Value; 2]>> = FxHashMap::default();
    for inst in body.insts() {
        let (Op::CheckedCast(to) | Op::CastPointer(to) | Op::IsInstance(to)) = inst.op else {
            continue;
        };
        if params.contains(&inst.args[0]) {
            wanted.push((inst.args[0], to));
        }
        if inst.op == Op::CheckedCast(to) {
            casts.entry(inst.args[0]).or_default().push(inst.results[0]);
        }
    }
    if wanted.is_empty() {
        return false;
    }
    let (types, flow) = (&cx.module.types, cx.flow.of(body));
    let narrower = Narrower { types, flow: &flow, definitions: Definitions::compute(body), casts };
    let mut changed = false;
    for (param, to) in wanted {
        if let Some(heap) = to.referent()
            && body.ty(param).referent().is_some_and(|own| !types.extends(own, heap))
            && let Some(plan) = narrower.plan(body, param, heap)
        {
            plan.apply(body, heap);
            changed = true;
        }
    }
    changed
}

struct Narrower<'a> {
    types: &'a Types,
    flow: &'a ControlFlow,
    definitions: Definitions,
    /// The results of the checked casts of each value.
    casts: FxHashMap<Value, SmallVec<[Value; 2]>>,
}

#[derive(Default)]
struct Plan {
    params: Vec<Value>,
    /// The arguments that must change, each by its edge and its place.
    args: Vec<(Incoming, usize, Value)>,
}

/// `ty`, pointing at `heap` instead.
fn narrowed(ty: Type, heap: HeapType) -> Type {
    if let Type::NonNull(_) = ty { Type::NonNull(heap) } else { Type::Ref(heap) }
}

impl Narrower<'_> {
    fn plan(&self, body: &Body, first: Value, heap: HeapType) -> Option<Plan> {
        let mut plan = Plan { params: vec![first], ..Plan::default() };
        let mut next = 0;
        while let Some(&param) = plan.params.get(next) {
            next += 1;
            let (block, ty) = (self.definitions.block(param)?, narrowed(body.ty(param), heap));
            let place = self.definitions.place(block, param)?;
            if next > MOST_PARAMS || !self.types.can_stand_in(ty, body.ty(param)) {
                return None;
            }
            let fits = |value: Value| self.types.is_subtype(body.ty(value), ty);
            for &at in self.flow.cfg().incoming(block) {
                // The parameters of a landing get no arguments.
                let arg = *at.edge(body).args.get(place)?;
                let has_run = |cast: Value| {
                    let home = self.definitions.block(cast);
                    home.is_some_and(|home| self.flow.dominators().dominates(home, at.from))
                };
                if fits(arg) || plan.params.contains(&arg) {
                    continue;
                }
                let mut casts = self.casts.get(&arg).into_iter().flatten().take(MOST_PARAMS);
                if matches!(body.as_const(arg), Some(Const::Null | Const::Undef)) {
                    plan.args.push((at, place, arg));
                } else if let Some(&cast) = casts.find(|&&cast| fits(cast) && has_run(cast)) {
                    plan.args.push((at, place, cast));
                } else {
                    plan.params.push(arg);
                }
            }
        }
        Some(plan)
    }
}

impl Plan {
    fn apply(self, body: &mut Body, heap: HeapType) {
        for param in self.params {
            body.values[param].ty = narrowed(body.ty(param), heap);
        }
        for (at, place, mut arg) in self.args {
            if let Some(constant) = body.as_const(arg) {
                arg = body.constant(narrowed(body.ty(arg), heap), constant);
            }
            at.edge_mut(body).args[place] = arg;
        }
    }
}
