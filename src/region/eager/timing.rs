//! Whether a rule over runs applies where its operations did not run one after the other.
//!
//! A rule speaks of its left side run in one go, and of its right side run in place of the root.
//! In a program the inner operations ran earlier. That makes no difference if memory has not
//! changed since, or if no other operation of the rule touches memory: then the rule is about values
//! alone. The heap and the world are judged apart.
//!
//! The inner operations must also have run as the pattern has them: each by itself, in its order.

use egg::Id;
use smallvec::SmallVec;

use super::view::View;
use crate::flow::Context;
use crate::ir::{Effects, Slot, Type};
use crate::region::language::{Terms, unfolded};
use crate::region::matcher::{Build, Matcher};
use crate::region::{Apply, Node};
use crate::rules::Operator;

/// Whether `matcher` may rewrite `root`, with its variables bound to `vars`. `pending` are the
/// effects of what rules have brought in before it, and which has not been emitted yet.
pub(super) fn is_in_time(
    view: &View<'_, '_>,
    cx: Context<'_>,
    (matcher, vars): (&Matcher, &[Id]),
    root: &Apply,
    pending: Effects,
) -> bool {
    let Some(at) = view.at else { return false };
    // The graph spells a length as a load, but these rules say `length` where they mean one.
    if matcher.keys.iter().any(|&var| *view.graph.node(vars[var]) == Node::Key(Slot::Length)) {
        return false;
    }
    let mut earlier: SmallVec<[(Id, &Apply); 2]> = SmallVec::new();
    for &(var, operator) in &matcher.earlier {
        let found = view.nodes(vars[var]).iter().find(|node| node.operator() == Some(operator));
        let Some(Node::Apply(apply)) = found else { return false };
        earlier.push((vars[var], apply));
    }
    let brought = matcher.right.iter().map(|step| match *step {
        Build::Apply(Operator::LoadField, _) => Effects::READS,
        Build::Apply(operator, _) => {
            let callable = view.graph.analysis().linked.callables.get(&operator);
            callable.map_or(Effects::NONE, |it| cx.summaries.effects(it.op, cx.module))
        }
        _ => Effects::NONE,
    });
    let matched = earlier.iter().map(|it| it.1).chain([root]).map(|it| effects(view, cx, it));
    let all: SmallVec<[Effects; 8]> = matched.chain(brought).collect();

    // What can be freed or released may be gone by now, and the right side would use it again.
    let is_mortal = |&class: &Id| {
        view.ty(class).is_some_and(|ty| {
            matches!(ty, Type::Ptr(_) | Type::Opaque(_)) || cx.module.types.is_counted(ty)
        })
    };
    let heap = Effects::READS | Effects::WRITES | Effects::ALLOCATES;
    let world = Effects::READS_WORLD | Effects::WRITES_WORLD;
    earlier.iter().zip(&all).enumerate().all(|(place, (&(class, apply), &own))| {
        let is_repeat = earlier[..place].iter().any(|it| it.0 == class);
        // One that is before a write in the pattern has either seen that write, or is out of order.
        let follows = |kind: Effects| all[..place].iter().any(|it| it.intersects(kind));
        if is_repeat && own.intersects(Effects::ALLOCATES)
            || own.intersects(Effects::WRITES) && follows(heap)
            || own.intersects(Effects::WRITES_WORLD) && follows(world)
        {
            return false;
        }
        let shares = |kind: Effects| {
            own.intersects(kind) && all.iter().filter(|it| it.intersects(kind)).count() > 1
        };
        let mut fatal = if shares(heap) { Effects::WRITES } else { Effects::NONE };
        if shares(world) || unfolded(apply.operands(), view).iter().any(is_mortal) {
            fatal = fatal | Effects::WRITES_WORLD;
        }
        let since = view.graph.ended(class).map_or(Effects::ALL, |then| at.changes_since(then));
        !(since | pending).intersects(fatal)
    })
}

/// What the operation of `apply` may do, as far as memory goes.
pub(super) fn effects(view: &View<'_, '_>, cx: Context<'_>, apply: &Apply) -> Effects {
    match apply.operator() {
        Operator::GetField => match *view.graph.node(apply.operands()[2]) {
            Node::Key(slot) if !cx.module.can_change(slot) => Effects::NONE,
            _ => Effects::READS,
        },
        Operator::SetField => Effects::WRITES,
        _ => match apply.to_op(|class| view.graph.node(class).as_type()) {
            Some((op, _)) => cx.summaries.effects(op, cx.module),
            None => Effects::NONE,
        },
    }
}
