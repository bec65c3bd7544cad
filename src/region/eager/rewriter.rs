//! Applies the one-way rules to a term that is about to enter the graph.

use egg::Id;

use super::graph::Graph;
use super::outcome::{Contradiction, Firing, Outcome};
use super::traced::Teller;
use super::view::View;
use crate::budgets::Rewriting;
use crate::flow::{Context, Cursor};
use crate::ir::{Body, Const, Effects, Module, Pos};
use crate::region::language::Terms;
use crate::region::matcher::{Build, Constants, Match, Piece, Vars};
use crate::region::rewrite::Entry;
use crate::region::{Analysis, Apply, Node, RuleTable, Tracing, Verdict};
use crate::rules::Operator;

/// Where the walk is, unless the question comes from between walks.
pub(super) type At<'v, 'a> = Option<&'v Cursor<'v, 'a>>;

/// A case that matches, and what it matched.
struct Found<'a> {
    case: &'a Entry,
    vars: Vars,
    constants: Constants,
}

pub(super) struct Rewriter<'a> {
    table: &'a RuleTable,
    module: &'a Module,
    budget: &'a Rewriting,
    trace: Option<Tracing>,
    pub graph: Graph<'a>,
    pub outcome: Outcome,
    /// New classes that can trap, and so must run even if the final term does not use them.
    pub trapping: Vec<Id>,
    pos: Pos,
    fuel: usize,
    /// How many firings so far hold only here, or only one way.
    subsumed: usize,
}

impl<'a> Rewriter<'a> {
    pub fn new(
        table: &'a RuleTable,
        cx: Context<'a>,
        analysis: Analysis,
        trace: Option<Tracing>,
    ) -> Self {
        let (module, budget) = (cx.module, &cx.budgets.rewriting);
        let (outcome, trapping, pos, fuel, subsumed) = Default::default();
        Self {
            table,
            module,
            budget,
            trace,
            graph: Graph::new(analysis, budget),
            outcome,
            trapping,
            pos,
            fuel,
            subsumed,
        }
    }

    /// What the rules make of `root`, the operation at `pos` in `body`, if any applies.
    pub fn simplify(&mut self, at: At<'_, '_>, body: &Body, pos: Pos, root: Apply) -> Option<Id> {
        (self.pos, self.fuel) = (pos, self.budget.firings);
        self.trapping.clear();
        self.rewrite(at, body, root, 0)
    }

    fn rewrite(&mut self, at: At<'_, '_>, body: &Body, root: Apply, depth: usize) -> Option<Id> {
        let (place, has_budget) =
            (self.outcome.firings.len(), depth < self.budget.depth && self.fuel > 0);
        let mut result = None;
        let mut next = 0;
        while let Some(found) = self.find(at, &root, &mut next) {
            if depth >= self.budget.depth || self.fuel == 0 {
                self.note_over_budget(found.case);
                break;
            }
            result = self.fire(at, body, &root, found, depth);
            if result.is_some() {
                break;
            }
        }
        if let Some(Tracing { watched: Some(watched) }) = self.trace {
            let obstacle = match result.map(|_| self.outcome.firings[place].rule) {
                Some(first) if first == watched => return result,
                Some(first) if first < watched => Verdict::Preempted(first),
                _ if !has_budget => Verdict::OutOfBudget,
                _ => Verdict::Unwritable,
            };
            let teller = Teller {
                view: View::new(&self.graph, at),
                module: self.module,
                body,
                pos: self.pos,
            };
            self.outcome.misses.extend(teller.miss(self.table, watched, root, obstacle));
        }
        result
    }

    /// The first case that matches `root`, from place `next` on among those of its operator.
    fn find(&self, at: At<'_, '_>, root: &Apply, next: &mut usize) -> Option<Found<'a>> {
        let view = View::new(&self.graph, at);
        self.table.index.candidates(root, &view).find_map(|(place, case)| {
            if place < *next {
                return None;
            }
            *next = place + 1;
            self.matches(&view, case, root)
        })
    }

    fn matches(&self, view: &View<'_, '_>, case: &'a Entry, root: &Apply) -> Option<Found<'a>> {
        let mut found = None;

        case.matcher.find(view, root, &mut |matched| {
            let constants = case.matcher.constants(&matched, &self.module.target);
            found = constants.map(|constants| Found { case, vars: matched.vars, constants });
            found.is_some()
        });
        found
    }

    fn note_over_budget(&mut self, case: &Entry) {
        // Looking back through a long run of stores is bound to end like this.
        let is_expected = case.is_shipped && case.matcher.operator == Operator::GetField;
        if !is_expected && !self.outcome.over_budget.contains(&case.rule) {
            self.outcome.over_budget.push(case.rule);
        }
    }

    /// Builds the right side, rewriting each new node in turn. Fails if some part could not run.
    fn fire(
        &mut self,
        at: At<'_, '_>,
        body: &Body,
        root: &Apply,
        found: Found<'a>,
        depth: usize,
    ) -> Option<Id> {
        let Found { case: Entry { rule, matcher, .. }, vars, constants } = found;
        let ty = Node::Apply(*root).ty();
        let (fired, trapping, subsumed) =
            (self.outcome.firings.len(), self.trapping.len(), self.subsumed);
        self.fuel -= 1;
        self.outcome.firings.push(Firing { rule: *rule, pos: self.pos });
        if self.trace.is_some() {
            let teller = Teller {
                view: View::new(&self.graph, at),
                module: self.module,
                body,
                pos: self.pos,
            };
            self.outcome.steps.push(teller.firing(*rule, matcher, *root, &vars, constants.clone()));
        }
        let is_timeless = matcher.is_symmetric && {
            let matched =
                Match { terms: &View::new(&self.graph, None), vars: vars.clone(), root: ty };
            matcher.guard_holds(&matched)
                && matcher.constants(&matched, &self.module.target).as_ref() == Some(&constants)
        };
        self.subsumed += usize::from(!is_timeless);
        let right = matcher.build(&vars, constants, |piece| match piece {
            Piece::Constant(node) => Some(self.graph.add(node)),
            Piece::Apply(operator, operands, _) => {
                let apply = self.graph.analysis().apply(
                    &View::new(&self.graph, None),
                    operator,
                    operands,
                    ty,
                )?;
                self.enter(at, body, apply, depth + 1)
            }
        });
        let Some(right) = right else {
            self.outcome.keep(fired);
            self.trapping.truncate(trapping);
            return None;
        };
        if self.subsumed == subsumed {
            self.graph.merge(*root, right);
        }
        if self.table.has_unshipped
            && let Some(constant) = self.graph.node(right).constant()
        {
            self.check_agreement(at, root, *rule, constant);
        }
        Some(right)
    }

    /// The class for a node of a right side, if the target can run it.
    fn enter(&mut self, at: At<'_, '_>, body: &Body, apply: Apply, depth: usize) -> Option<Id> {
        // A store or an available load of the program is reused. A rule cannot add a load.
        if matches!(apply.operator(), Operator::GetField | Operator::SetField)
            && let Some(class) = self.graph.lookup(apply)
            && (apply.operator() == Operator::SetField
                || at.is_some_and(|at| self.graph.available(at, class).is_some()))
        {
            return Some(class);
        }
        if let Some(class) = self.rewrite(at, body, apply, depth) {
            return Some(class);
        }
        if apply.operator() == Operator::GetField
            || !self.graph.analysis().allows(&View::new(&self.graph, None), &apply)
        {
            return None;
        }
        let class = self.graph.add(Node::Apply(apply));
        let op = apply.to_op(|class| self.graph.node(class).as_type());
        if op.is_some_and(|(op, _)| op.effects(self.module).intersects(Effects::TRAPS)) {
            self.trapping.push(class);
        }
        Some(class)
    }

    /// Looks for a rule that makes `root` a constant other than the one that rule `first` gave.
    fn check_agreement(&mut self, at: At<'_, '_>, root: &Apply, first: usize, given: Const) {
        let view = View::new(&self.graph, at);
        for (_, case) in self.table.index.candidates(root, &view) {
            let Some(Found { vars, constants, .. }) = self.matches(&view, case, root) else {
                continue;
            };
            let other = match case.matcher.right[..] {
                [Build::Var(var)] => view.constant(vars[var]),
                [Build::Constant(_)] => constants[0].constant(),
                _ => None,
            };
            let Some(other) = other.filter(|&other| other != given) else { continue };
            let matched: Vec<Const> =
                root.operands().iter().filter_map(|&it| view.constant(it)).collect();
            let rules = [first, case.rule];
            if rules.iter().any(|&rule| self.table.suspects.is_false(rule, &matched)) {
                let rules = rules.map(|rule| self.table.names()[rule].clone());
                self.outcome.contradiction.get_or_insert(Contradiction {
                    pos: self.pos,
                    rules,
                    values: [given, other],
                });
            }
        }
    }
}
