//! Extraction in the eager tier: emits the terms that an answer needs and no value holds yet.

use egg::Id;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::graph::Graph;
use super::view::View;
use crate::flow::Cursor;
use crate::ir::{Op, Value, Values};
use crate::region::language::unfolded;
use crate::region::{Apply, Node};
use crate::rules::Operator;

/// Emits the operations in `first`, in order, and then what is missing to have `root` as a value.
pub(super) fn extract(
    graph: &mut Graph<'_>,
    at: &mut Cursor<'_, '_>,
    first: &mut Vec<Id>,
    root: Id,
) -> Option<Value> {
    if emit(graph, at, first, Some(root)) { graph.available(at, root) } else { None }
}

/// The same without a result, and whether that could be done. If not, no run was emitted.
pub(super) fn emit(
    graph: &mut Graph<'_>,
    at: &mut Cursor<'_, '_>,
    first: &mut Vec<Id>,
    root: Option<Id>,
) -> bool {
    let mut pending: SmallVec<[Id; 8]> = root.into_iter().collect();
    let has_runs = first.iter().any(|&class| is_one_run(graph.node(class)));
    pending.extend(first.drain(..).rev());
    if has_runs && !can_emit(graph, at, &pending) {
        return false;
    }
    while let Some(&class) = pending.last() {
        if graph.available(at, class).is_some() {
            pending.pop();
            continue;
        }
        let node = *graph.node(class);
        let value = match node {
            Node::Const(constant, ty) => Some(at.constant(ty, constant)),
            Node::Apply(apply) if has_runs || !apply.is_one_run() => {
                let Some((op, operands)) = operation(graph, &apply) else { return false };
                let before = pending.len();
                pending.extend(
                    operands.iter().copied().filter(|&it| graph.available(at, it).is_none()),
                );
                if pending.len() > before {
                    continue;
                }
                let mut args: Values =
                    operands.iter().filter_map(|&class| graph.available(at, class)).collect();
                if op.is_commutative() && at.body().as_const(args[0]).is_some() {
                    args.swap(0, 1);
                }
                match node.ty() {
                    Some(ty) if !apply.operator().is_run() => Some(at.emit(op, &args, ty)),
                    ty => {
                        let result = at.perform(op, &args, ty);
                        graph.stamp(at, class);
                        result
                    }
                }
            }
            _ => return false,
        };
        match value {
            Some(value) => graph.associate(class, value),
            None => _ = pending.pop(),
        }
    }
    true
}

fn is_one_run(node: &Node) -> bool {
    matches!(node, Node::Apply(apply) if apply.is_one_run())
}

#[inline]
fn operation(graph: &Graph<'_>, apply: &Apply) -> Option<(Op, SmallVec<[Id; 4]>)> {
    let (op, operands) = apply.to_op(|class| graph.node(class).as_type())?;
    let has_own_operands = !matches!(apply.operator(), Operator::MemoryLoad | Operator::ArrayNew);
    if has_own_operands { Some((op, unfolded(operands, &View::new(graph, None)))) } else { None }
}

/// Whether everything that `roots` need is there or can be computed. Only they may be runs.
fn can_emit(graph: &Graph<'_>, at: &Cursor<'_, '_>, roots: &[Id]) -> bool {
    let (mut pending, mut seen) = (roots.to_vec(), FxHashSet::default());
    while let Some(class) = pending.pop() {
        match graph.node(class) {
            _ if graph.available(at, class).is_some() || !seen.insert(class) => {}
            Node::Const(..) => {}
            Node::Apply(apply)
                if let Some((_, operands)) = operation(graph, apply)
                    && (!apply.is_one_run() || graph.ended(class).is_none()) =>
            {
                pending.extend(operands);
            }
            _ => return false,
        }
    }
    true
}
