//! Puts calls, declared operators, linear memory and whole arrays to the rules.

use egg::{Id, Language};
use smallvec::smallvec;

use super::emit::{emit, extract};
use super::rewriter::{BULK_HEAP, Rewriter};
use crate::flow::Cursor;
use crate::flow::stitch::{Bulk, Element};
use crate::ir::{Intrinsic, Op, Type, Value, Values};
use crate::region::language::operator_of;
use crate::region::{Apply, Node};
use crate::rules::Operator;

/// The results of `op`, after emitting either it or what the rules make of it.
pub(super) fn operate(
    rules: &mut Rewriter<'_>,
    at: &mut Cursor<'_, '_>,
    op: Op,
    args: &[Value],
    ty: Option<Type>,
) -> Option<Values> {
    let (module, graph) = (at.module(), &mut rules.graph);
    let mut operands: Vec<Id> = args.iter().map(|&arg| graph.class_of(at, arg)).collect();
    let mut unchanged = None;
    match op.intrinsic(module) {
        Some(Intrinsic::Load(key) | Intrinsic::Store(key)) => {
            let world = at.now().world;
            operands.insert(0, graph.heap(at, world));
            operands.insert(2, graph.add(Node::Access(key)));
            unchanged = Some(operands[0]);
        }
        Some(Intrinsic::ArrayNew(ty)) => operands.insert(0, graph.add(Node::Type(Type::Ref(ty)))),
        _ => {}
    }
    let mut root = graph.term(operator_of(op, module)?, operands, ty).standing_for(op);
    // A version of linear memory among the operands tells one load from another.
    if unchanged.is_none() && !(ty.is_some() && rules.effects(op).is_functional()) {
        root = rules.graph.new_run(root)?;
    }

    let fired = rules.outcome.firings.len();
    if let Some(class) = rules.simplify(Some(at), at.body(), at.pos(), root) {
        let Rewriter { graph, must_run, .. } = rules;
        if ty.is_some() {
            if let Some(result) = extract(graph, at, must_run, class) {
                return Some(smallvec![result]);
            }
        } else if unchanged.is_none_or(|before| class == before) && emit(graph, at, must_run, None)
        {
            return Some(Values::new());
        }
        rules.outcome.keep(fired);
    }

    let graph = &mut rules.graph;
    let class = graph.add(Node::Apply(root));
    let result = graph.available(at, class).or_else(|| at.perform(op, args, ty));
    match (result, unchanged) {
        (Some(result), _) => graph.associate(class, result),
        (None, Some(_)) => graph.describe(at.now().world, class),
        (None, None) => {}
    }
    if unchanged.is_none() {
        graph.stamp(at, class);
    }
    Some(result.into_iter().collect())
}

/// Lets rules see that `array` came from `malloc_array`, with `length` elements.
pub(super) fn note_array(
    rules: &mut Rewriter<'_>,
    at: &mut Cursor<'_, '_>,
    op: Op,
    length: Value,
    array: Value,
) -> Option<()> {
    let (graph, ty) = (&mut rules.graph, at.body().ty(array));
    let operands = [graph.add(Node::Type(Type::Ref(op.allocated()?))), graph.class_of(at, length)];
    let term = Apply::new(Operator::MallocArray, &operands, Some(ty)).standing_for(op);
    let term = graph.new_run(term)?;
    // A virtual array has its class already.
    let class = match graph.existing_class(array) {
        Some(class) => {
            graph.merge(term, class);
            class
        }
        None => {
            let class = graph.add(Node::Apply(term));
            graph.define(at, class, array);
            class
        }
    };
    graph.stamp(at, class);
    Some(())
}

/// The stores that the rules make of `bulk`, in order.
pub(super) fn split(
    rules: &mut Rewriter<'_>,
    at: &mut Cursor<'_, '_>,
    bulk: Bulk<'_>,
) -> Option<Vec<(Value, Element)>> {
    let graph = &mut rules.graph;
    let before = graph.add(BULK_HEAP);
    let mut operands = vec![before];
    operands.extend(bulk.args.iter().map(|&arg| graph.class_of(at, arg)));
    let (array, source) = (operands[1], operands[3]);
    let operator = if bulk.is_copy { Operator::ArrayCopy } else { Operator::ArrayFill };
    let root = graph.term(operator, operands, None);
    let mut heap = rules.simplify_bulk(at, root, bulk.element)?;

    let Rewriter { graph, must_run, .. } = rules;
    let mut stores = Vec::new();
    while heap != before {
        let store = *graph.node(heap);
        let &[earlier, object, index, value] = store.children() else { return None };
        if store.operator() != Some(Operator::SetField) || object != array || !must_run.is_empty() {
            return None;
        }
        let stored = *graph.node(value);
        let element = match *stored.children() {
            [read, from, index] if read == before && from == source && bulk.is_copy => {
                Element::Loaded(extract(graph, at, must_run, index)?)
            }
            _ => Element::Given(extract(graph, at, must_run, value)?),
        };
        stores.push((extract(graph, at, must_run, index)?, element));
        heap = earlier;
    }
    stores.reverse();
    Some(stores)
}
