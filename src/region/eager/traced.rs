//! Rewriting with a record of it. It only looks on, so a traced run gives the same code.

use egg::{Id, Language};

use super::{Built, Eager};
use crate::flow::Cursor;
use crate::ir::Body;
use crate::region::language::{Apply, Node};
use crate::region::matcher::{Build, Matcher};
use crate::region::trace::{Event, Tracing, Verdict, applied, head};

/// How deep a term is shown where no match says how much of it matters.
const GLIMPSE: usize = 2;
/// No left side is deeper in practice, and a term can be exponentially larger than its graph.
const DEEPEST: usize = 5;

impl Eager<'_> {
    pub(super) fn rewrite_traced(
        &mut self,
        cursor: Option<&Cursor<'_, '_>>,
        root: Apply,
        depth: usize,
        trace: Tracing,
    ) -> Option<Built> {
        let place = self.outcome.firings.len();
        self.align_steps();
        let starved = !self.has_budget(depth);
        let result = self.apply_first_rule(cursor, root, depth);
        self.align_steps();
        let fired = result.map(|_| self.outcome.firings[place].rule);
        if let Some(rule) = fired {
            self.outcome.steps[place] = self.step(cursor, rule, root);
        }
        if let Some(watched) = trace.watched.filter(|&rule| fired != Some(rule)) {
            let obstacle = match fired {
                Some(first) if first < watched => Verdict::Preempted(first),
                _ if starved => Verdict::OutOfBudget,
                _ => Verdict::Unwritable,
            };
            self.outcome.misses.extend(self.miss(cursor, watched, root, obstacle));
        }
        result
    }

    /// Keeps one step for each firing: drops those of firings that were taken back, and leaves room
    /// for those whose right sides are still being built.
    fn align_steps(&mut self) {
        self.outcome.steps.resize(self.outcome.firings.len(), None);
    }

    fn cases(&self, rule: usize, root: Apply) -> impl Iterator<Item = &Matcher> {
        let rooted = self.table.rooted_at(root.operator()).iter();
        let own = rooted
            .filter(move |case| case.rule == rule && case.matcher.operator == root.operator());
        own.map(|case| &case.matcher)
    }

    fn step(&self, cursor: Option<&Cursor<'_, '_>>, rule: usize, root: Apply) -> Option<Event> {
        let (matcher, (vars, mut constants)) = self
            .cases(rule, root)
            .find_map(|matcher| Some((matcher, self.first_match(cursor, matcher, &root)?)))?;
        let body = cursor.map(Cursor::body);
        let mut built = Vec::new();
        for step in &matcher.right {
            let text = match *step {
                Build::Var(var) => self.show_class(body, vars[var], &vars, 0),
                Build::Constant(_) => head(constants.pop()?, self.module, body),
                Build::Apply(op, arity) => applied(op.name(), built.split_off(built.len() - arity)),
            };
            built.push(text);
        }
        let term = self.show(body, Node::Apply(root), &vars, DEEPEST);
        Some(Event { rule, pos: self.pos, term, verdict: Verdict::Fired(built.pop()?) })
    }

    /// Why `rule` did not fire on `root`, if it is about that operator at all. `obstacle` is the
    /// reason in case it matches.
    fn miss(
        &self,
        cursor: Option<&Cursor<'_, '_>>,
        rule: usize,
        root: Apply,
        obstacle: Verdict,
    ) -> Option<Event> {
        self.cases(rule, root).next()?;
        let (mut verdict, mut vars) = (Verdict::NoMatch, None);
        self.cases(rule, root).any(|matcher| {
            matcher.find_unguarded(&self.graph.view(cursor), &root, &mut |matched| {
                let holds = matcher.guard_holds(&matched);
                verdict = if holds { obstacle.clone() } else { Verdict::GuardFalse };
                vars = Some(matched.vars);
                holds
            })
        });
        let depth = if vars.is_some() { DEEPEST } else { GLIMPSE };
        let body = cursor.map(Cursor::body);
        let term = self.show(body, Node::Apply(root), &vars.unwrap_or_default(), depth);
        Some(Event { rule, pos: self.pos, term, verdict })
    }

    /// `node` down to the classes that variables matched, or at most `depth` levels of it.
    fn show(&self, body: Option<&Body>, node: Node, vars: &[Id], depth: usize) -> String {
        let text = head(node, self.module, body);
        let operand = |&class: &Id| self.show_class(body, class, vars, depth - 1);
        if node.is_leaf() { text } else { applied(&text, node.children().iter().map(operand)) }
    }

    fn show_class(&self, body: Option<&Body>, class: Id, vars: &[Id], depth: usize) -> String {
        let node = *self.graph.node(class);
        if node.is_leaf() || depth > 0 && !vars.contains(&class) {
            return self.show(body, node, vars, depth);
        }
        let value = self.graph.value(class);
        match value.zip(node.ty()) {
            Some((value, ty)) => head(Node::Value(value, ty), self.module, body),
            None if node.ty().is_none() => self.show(body, node, vars, 1),
            None => applied(&node.to_string(), ["..".to_owned()]),
        }
    }
}
