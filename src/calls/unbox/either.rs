//! The callee's side of a result that is a new object on some paths only.
//!
//! The returned value is followed back through the joins, to where it is known which of the two it
//! is. From there the flag and the parts travel as block parameters of their own, so the new object
//! meets nothing, and the next walk removes it.

use rustc_hash::{FxHashMap, FxHashSet};

use super::code::Code;
use super::key::{Rest, either_types};
use crate::analysis::Cfg;
use crate::analysis::definitions::Definitions;
use crate::analysis::webs::{Shape, Traits, Webs};
use crate::flow::Context;
use crate::ir::{Block, Body, Const, Exit, Op, Type, Value, Values};

/// Where one result of a body comes from.
pub(super) struct Sources {
    definitions: Definitions,
    cfg: Cfg,
    /// The block parameters that it passes through, with their blocks and places.
    joins: Vec<(Value, Block, usize)>,
    /// The values that it starts as.
    pub leaves: Vec<Value>,
}

fn returns(body: &Body) -> impl Iterator<Item = Block> + use<> {
    let blocks = body.blocks.iter().filter(|(_, data)| data.term.exit == Exit::Return);
    blocks.map(|(block, _)| block).collect::<Vec<Block>>().into_iter()
}

impl Sources {
    pub(super) fn of(body: &Body, result: usize) -> Self {
        let (definitions, cfg) = (Definitions::compute(body), Cfg::compute(body));
        let mut found = Self { definitions, cfg, joins: Vec::new(), leaves: Vec::new() };
        let mut pending: Vec<Value> =
            returns(body).map(|block| body.blocks[block].term.args[result]).collect();
        let mut seen = FxHashSet::default();
        while let Some(next) = pending.pop() {
            let value = found.uncast(body, next);
            if !seen.insert(value) {
                continue;
            }
            match found.join_of(body, value) {
                Some((block, at)) => {
                    found.joins.push((value, block, at));
                    let edges = found.cfg.incoming(block).iter();
                    pending.extend(edges.map(|it| it.edge(body).args[at]));
                }
                None => found.leaves.push(value),
            }
        }
        found
    }

    fn uncast(&self, body: &Body, mut value: Value) -> Value {
        while let Some(inst) = self.definitions.inst(body, value)
            && matches!(inst.op, Op::SameAs | Op::Const | Op::CastPointer(_))
        {
            value = inst.args[0];
        }
        value
    }

    fn join_of(&self, body: &Body, value: Value) -> Option<(Block, usize)> {
        let block = self.definitions.block(value)?;
        let is_landing = self.cfg.predecessors(block).any(|it| body.blocks[it].term.op().is_some());
        if is_landing { None } else { Some((block, self.definitions.place(block, value)?)) }
    }

    /// The leaves that are new objects of `shape`, and that nothing but this `result` leads to.
    fn fresh(&self, body: &Body, cx: Context<'_>, result: usize, shape: Shape) -> FxHashSet<Value> {
        // With no results, what is returned at different places stays apart.
        let webs = Webs::compute(body, 0, cx.module, cx.summaries);
        let mut shown = FxHashSet::default();
        for block in returns(body) {
            let others = body.blocks[block].term.args.iter().enumerate();
            shown.extend(others.filter(|&(at, _)| at != result).map(|(_, &it)| webs.id(it)));
        }
        let joined: FxHashSet<usize> = self.joins.iter().map(|it| webs.id(it.0)).collect();
        let is_fresh = |&leaf: &Value| {
            let Some(inst) = self.definitions.inst(body, leaf) else { return false };
            let (web, id) = (webs.of(leaf), webs.id(leaf));
            let has_shape = match inst.op {
                Op::New(ty) | Op::NewArray(ty) => Shape { ty, parts: inst.args.len() } == shape,
                op => {
                    op.is_allocation()
                        && !web.traits.intersects(Traits::PINNED)
                        && web.shape == Some(shape)
                }
            };
            // The parts are read before the first join, so nothing may change them later.
            let is_stale = joined.contains(&id) && web.traits.intersects(Traits::WRITTEN);
            has_shape
                && !is_stale
                && !web.traits.intersects(Traits::ESCAPES)
                && !shown.contains(&id)
        };
        self.leaves.iter().copied().filter(is_fresh).collect()
    }
}

/// The values that each return gives in place of one result.
pub(super) type Spread = FxHashMap<Block, Values>;

/// Makes `body` compute what stands for its `result`, which is declared as `ty`. Gives nothing, and
/// leaves the body alone, if that is never a new object or can be something that `rest` excludes.
pub(super) fn split(
    body: &mut Body,
    cx: Context<'_>,
    (result, ty): (usize, Type),
    shape: Shape,
    rest: Rest,
) -> Option<Spread> {
    let sources = Sources::of(body, result);
    let fresh = sources.fresh(body, cx, result, shape);
    let is_allowed = |leaf: &Value| match rest {
        Rest::Nothing => fresh.contains(leaf),
        Rest::Null => {
            fresh.contains(leaf) || matches!(body.as_const(*leaf), Some(Const::Null | Const::Undef))
        }
        Rest::Any => true,
    };
    if fresh.is_empty() || !sources.leaves.iter().all(is_allowed) {
        return None;
    }
    let types = either_types(cx.module, shape, rest, ty);
    let mut joined: FxHashMap<Value, Values> = FxHashMap::default();
    for &(param, block, _) in &sources.joins {
        let params: Values = types.iter().map(|&ty| body.add_value(ty, None)).collect();
        body.blocks[block].params.extend(&params);
        joined.insert(param, params);
    }
    let spread = |body: &mut Body, block: Block, whole: Value| -> Values {
        let source = sources.uncast(body, whole);
        if let Some(params) = joined.get(&source) {
            return params.clone();
        }
        let mut values: Values =
            types.iter().map(|&ty| body.constant(ty, Const::zero(ty))).collect();
        let pos = body.blocks[block].term.pos;
        let mut code = Code::new(body, cx.module, pos);
        if fresh.contains(&source) {
            values.truncate(types.len() - shape.parts);
            if let Some(flag) = values.first_mut() {
                *flag = code.body.constant(Type::Bool, Const::Bool(true));
            }
            values.extend((0..shape.parts).map(|index| code.load(source, shape, index)));
        } else if rest == Rest::Any {
            values[1] = code.cast(source, types[1]);
        }
        let insts = code.insts;
        body.blocks[block].insts.extend(insts);
        values
    };
    for &(_, block, at) in &sources.joins {
        for edge in sources.cfg.incoming(block) {
            let whole = edge.edge(body).args[at];
            let values = spread(body, edge.from, whole);
            edge.edge_mut(body).args.extend(values);
        }
    }
    let mut returned = Spread::default();
    for block in returns(body) {
        let whole = body.blocks[block].term.args[result];
        returned.insert(block, spread(body, block, whole));
    }
    Some(returned)
}
