//! Puts what a rule did, or why it did nothing, into words. It only looks on, so a traced run gives
//! the same code.

use egg::{Id, Language};

use super::view::View;
use crate::ir::{Body, Module, Pos};
use crate::region::matcher::{Build, Constants, Matcher};
use crate::region::rewrite::Entry;
use crate::region::trace::{applied, head};
use crate::region::{Apply, Event, Node, RuleTable, Verdict};
use crate::rules::Operator;

/// How deep a term is shown where no match says how much of it matters.
const GLIMPSE: usize = 2;
/// No left side is deeper in practice, and a term can be exponentially larger than its graph.
const DEEPEST: usize = 5;

/// The graph, at one operation of `body`.
pub(super) struct Teller<'v, 'a> {
    pub view: View<'v, 'a>,
    pub module: &'v Module,
    pub body: &'v Body,
    pub pos: Pos,
}

impl Teller<'_, '_> {
    /// The event for `rule`, whose case `matcher` is about to rewrite `root`.
    pub fn firing(
        &self,
        rule: usize,
        matcher: &Matcher,
        root: Apply,
        vars: &[Id],
        mut constants: Constants,
    ) -> Event {
        let mut built = Vec::new();
        for step in &matcher.right {
            let text = match *step {
                Build::Var(var) => self.class(vars[var], vars, 0),
                Build::Constant(_) => {
                    constants.pop().map(|it| head(it, self.module, self.body)).unwrap_or_default()
                }
                Build::Apply(op, arity) => applied(op.name(), built.split_off(built.len() - arity)),
            };
            built.push(text);
        }
        let term = self.node(Node::Apply(root), vars, DEEPEST);
        Event { rule, pos: self.pos, term, verdict: Verdict::Fired(built.concat()) }
    }

    /// Why `rule` did not fire on `root`, if it is about that operator at all. `obstacle` is the
    /// reason in case it matches.
    pub fn miss(
        &self,
        table: &RuleTable,
        rule: usize,
        root: Apply,
        obstacle: Verdict,
    ) -> Option<Event> {
        let rooted = table.index.rooted_at(root.operator()).iter();
        let mut cases = rooted
            .filter(|it| it.rule == rule && it.matcher.operator == root.operator())
            .peekable();
        cases.peek()?;
        let (mut verdict, mut vars) = (Verdict::NoMatch, None);
        cases.any(|Entry { matcher, .. }| {
            matcher.find_unguarded(&self.view, &root, &mut |matched| {
                let holds = matcher.guard_holds(&matched);
                verdict = if holds { obstacle.clone() } else { Verdict::GuardFalse };
                vars = Some(matched.vars);
                holds
            })
        });
        let depth = if vars.is_some() { DEEPEST } else { GLIMPSE };
        let term = self.node(Node::Apply(root), &vars.unwrap_or_default(), depth);
        Some(Event { rule, pos: self.pos, term, verdict })
    }

    /// `node` down to the classes that variables matched, or at most `depth` levels of it.
    fn node(&self, node: Node, vars: &[Id], depth: usize) -> String {
        let text = head(node, self.module, self.body);
        let operand = |&class: &Id| self.class(class, vars, depth - 1);
        if node.is_leaf() { text } else { applied(&text, node.children().iter().map(operand)) }
    }

    fn class(&self, class: Id, vars: &[Id], depth: usize) -> String {
        let node = *self.view.graph.node(class);
        // The history of a heap would drown the term, and an object or a load is best known by name.
        let is_named = matches!(
            node.operator(),
            Some(Operator::Malloc | Operator::Virtual | Operator::GetField)
        );
        if node.is_leaf() || depth > 0 && !vars.contains(&class) && !is_named {
            return self.node(node, vars, depth);
        }
        match (self.view.graph.value(class), node.ty()) {
            (Some(value), Some(ty)) => head(Node::Value(value, ty), self.module, self.body),
            (_, None) if self.view.graph.facts(class).private => "private".to_owned(),
            (_, None) => "heap".to_owned(),
            _ => applied(&node.to_string(), ["..".to_owned()]),
        }
    }
}
