//! Tells what saturation did, as events. It only looks on, so a traced run gives the same code.

use std::collections::BTreeSet;

use egg::{Id, Language};

use super::credit::Credit;
use super::function::Function;
use super::search::{SearchRules, Step, Trace};
use super::surroundings::Surroundings;
use super::terms::Span;
use super::window::{Member, Window};
use crate::analysis::definitions::Definitions;
use crate::flow::Context;
use crate::ir::{Body, Const, Module, Pos, Type};
use crate::region::matcher::{Build, Match, Vars};
use crate::region::trace::{Event, Verdict, applied, head};
use crate::region::{Analysis, EGraph, Node};
use crate::rules::Expr;

/// How deep a class that no variable holds is spelled out.
const DEEPEST: usize = 3;

/// One window and its e-graph.
pub(super) struct Witness<'a> {
    pub rules: &'a SearchRules,
    pub module: &'a Module,
    pub body: &'a Body,
    pub window: &'a Window,
    pub egraph: &'a EGraph,
}

impl Witness<'_> {
    /// Adds the steps of `trace` that have `credits`, and what came of the `watched` rule.
    /// That replaces what the [`survey`] had guessed.
    pub fn tell(
        &self,
        trace: &Trace,
        credits: &[Credit],
        watched: Option<usize>,
        events: &mut Vec<Event>,
    ) {
        let mut news = Vec::new();
        let mut told: BTreeSet<usize> = BTreeSet::new();
        for Credit { steps, pos, .. } in credits {
            told.extend(steps);
            news.extend(steps.iter().map(|&at| self.event(&trace.steps[at], *pos, Verdict::Fired)));
        }
        for (at, step) in trace.steps.iter().enumerate() {
            if Some(step.rule) == watched && !told.contains(&at) {
                let last = self.term_of(step.class).or(self.window.members.last());
                news.extend(last.map(|term| self.event(step, term.pos, Verdict::LostOnCost)));
            }
        }
        if watched.is_none() {
            return events.extend(news);
        }
        let places: Vec<Pos> = self.window.members.iter().map(|term| term.pos).collect();
        let is_superseded =
            |old: &Event| news.iter().any(|new| (new.rule, new.pos) == (old.rule, old.pos));
        events.retain_mut(|old| {
            let is_guess = !matches!(old.verdict, Verdict::Fired(_) | Verdict::CausedSearch)
                && places.contains(&old.pos);
            // The search ran to its end, so the rule had nothing new to add.
            if is_guess && !trace.was_cut && old.verdict == Verdict::OutOfBudget {
                old.verdict = Verdict::LostOnCost("a term that other rules had given".to_owned());
            }
            !(is_guess && is_superseded(old))
        });
        events.extend(news);
    }

    fn term_of(&self, class: Id) -> Option<&Member> {
        self.window
            .members
            .iter()
            .find(|term| self.egraph.find(term.class) == self.egraph.find(class))
    }

    fn event(&self, step: &Step, pos: Pos, verdict: fn(String) -> Verdict) -> Event {
        let matcher = &self.rules.entry(step).matcher;
        let vars = matcher.vars_in(&step.subst);
        let [term, right] =
            [&matcher.left, &matcher.right].map(|side| self.side(side, &vars, step.class));
        Event { rule: step.rule, pos, term, verdict: verdict(right) }
    }

    /// One side of a rule, as it was matched or built.
    fn side(&self, steps: &[Build], vars: &Vars, root: Id) -> String {
        let egraph = self.egraph;
        let vars: Vars = vars.iter().map(|&class| egraph.find(class)).collect();
        let matched = Match { terms: egraph, vars, root: egraph[root].data.ty };
        let mut built = Vec::new();
        for step in steps {
            let text = match *step {
                Build::Var(var) => self.class(matched.vars[var], DEEPEST),
                Build::Constant(ref expr) => match (expr.eval(&matched), expr) {
                    (None, Expr::Literal(literal, _)) => literal.to_string(),
                    (constant, _) => constant.unwrap_or(Const::Undef).to_string(),
                },
                Build::Apply(operator, arity) => {
                    applied(operator.name(), built.split_off(built.len() - arity))
                }
            };
            built.push(text);
        }
        built.concat()
    }

    /// The variable that holds `class`, or else its oldest node.
    fn class(&self, class: Id, depth: usize) -> String {
        let is_it = |other: Id| self.egraph.find(other) == self.egraph.find(class);
        let oldest = (0..usize::from(class)).find(|&at| is_it(at.into())).unwrap_or(class.into());
        let node = self.egraph.nodes()[oldest];
        let terms = self.window.members.iter().map(|term| (term.class, term.value));
        let inputs = self.window.inputs.iter().map(|input| (input.class, input.value));
        match inputs.chain(terms).find(|&(other, _)| is_it(other)) {
            Some((_, value)) if !node.is_leaf() => self.spelled(Node::Value(value, Type::Bool), 0),
            _ => self.spelled(node, depth),
        }
    }

    fn spelled(&self, node: Node, depth: usize) -> String {
        let text = head(node, self.module, self.body);
        match node.children() {
            [] => text,
            _ if depth == 0 => applied(&text, ["..".to_owned()]),
            children => applied(&text, children.iter().map(|&child| self.class(child, depth - 1))),
        }
    }

    /// What would stop `rule` at `term` of a window that has not been searched. If nothing would,
    /// it is up to the budget where the window is `promising`, and otherwise cannot gain.
    fn foresee(&self, rule: usize, term: &Member, promising: bool) -> Option<Event> {
        let node = self.egraph.nodes()[usize::from(term.class)];
        let Node::Apply(root) = node else { return None };
        let entries = self.rules.exploring(root.operator()).iter();
        let mut verdict = None;
        let mut shown = self.spelled(node, DEEPEST);
        entries.filter(|entry| entry.rule == rule).map(|entry| &entry.matcher).any(|matcher| {
            verdict.get_or_insert(Verdict::NoMatch);
            matcher.find_unguarded(self.egraph, &root, &mut |matched| {
                let text = |side: &[Build]| self.side(side, &matched.vars, term.class);
                let builds = || {
                    matcher.instantiate(&mut self.egraph.clone(), term.class, matched.vars.clone())
                };
                let holds = matcher.guard_holds(&matched);
                shown = text(&matcher.left);
                verdict = Some(match holds {
                    false => Verdict::GuardFalse,
                    true if builds().is_none() => Verdict::Unwritable,
                    true if promising => Verdict::OutOfBudget,
                    true => Verdict::LostOnCost(text(&matcher.right)),
                });
                holds
            })
        });
        Some(Event { rule, pos: term.pos, term: shown, verdict: verdict? })
    }
}

/// A first verdict on `rule` for every operation of `body` with its operator. It stands wherever
/// the search of the `promising` spans does not apply the rule.
pub(super) fn survey(
    body: &Body,
    cx: Context<'_>,
    (rules, rule): (&SearchRules, usize),
    [spans, promising]: [&[Span]; 2],
    analysis: &Analysis,
) -> Vec<Event> {
    let module = cx.module;
    let function =
        Function::new(body, cx.flow.of(body), Definitions::compute(body), cx.budgets.for_speed);
    let starts: BTreeSet<_> = promising.iter().map(|span| (span.block, span.range.start)).collect();
    let mut events = Vec::new();
    for span in spans {
        if function.flow.cfg().is_reachable(span.block) {
            let (window, egraph) =
                Surroundings::find(span, body, module, &function).load(analysis.clone());
            let witness = Witness { rules, module, body, window: &window, egraph: &egraph };
            let searched = starts.contains(&(span.block, span.range.start));
            events.extend(
                window.members.iter().filter_map(|term| witness.foresee(rule, term, searched)),
            );
        }
    }
    events
}
