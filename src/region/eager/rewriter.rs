//! Applies the one-way rules to a term that is about to enter the graph.

use egg::Id;

use super::graph::Graph;
use super::outcome::{Contradiction, Firing, Outcome};
use super::timing::{self, is_in_time};
use super::traced::Teller;
use super::view::View;
use crate::budgets::Rewriting;
use crate::flow::stitch::Owed;
use crate::flow::{Context, Cursor};
use crate::ir::{Body, Const, Effects, Op, Pos, Slot, Type};
use crate::region::language::{Terms, unfolded};
use crate::region::matcher::{Build, Constants, Match, Piece, Vars};
use crate::region::rewrite::Entry;
use crate::region::{Analysis, Apply, Node, RuleTable, Tracing, Verdict};
use crate::rules::Operator;

/// Where the walk is, unless the question comes from between walks.
pub(super) type At<'v, 'a> = Option<&'v Cursor<'v, 'a>>;

/// Memory just before an operation on a whole array. Rules may bring in loads from it.
pub(super) const BULK_HEAP: Node = Node::Heap(u32::MAX);
/// No store changes a length, so one that a rule brings in is asked of any heap.
const LENGTH_HEAP: Node = Node::Heap(u32::MAX - 1);

/// A case that matches, and what it matched.
struct Found<'a> {
    case: &'a Entry,
    vars: Vars,
    constants: Constants,
}

pub(super) struct Rewriter<'a> {
    pub table: &'a RuleTable,
    cx: Context<'a>,
    budget: &'a Rewriting,
    trace: Option<Tracing>,
    pub graph: Graph<'a>,
    pub outcome: Outcome,
    /// New classes that can trap or have other effects, in order. They must run even if the final
    /// term does not use them.
    pub must_run: Vec<Id>,
    /// The checks of the load in question that the rules so far have not shown to pass.
    pub owed: Owed,
    /// A rule was still applying to the term in question when its budget ran out.
    is_cut_short: bool,
    /// The type of the elements, while the question is about a whole array.
    element: Option<Type>,
    pos: Pos,
    fuel: usize,
    deepest: usize,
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
        let budget = &cx.budgets.rewriting;
        let (outcome, must_run, element, pos, fuel, deepest, subsumed) = Default::default();
        Self {
            table,
            cx,
            budget,
            trace,
            graph: Graph::new(analysis, budget),
            outcome,
            must_run,
            owed: Owed::Nothing,
            is_cut_short: false,
            element,
            pos,
            fuel,
            deepest,
            subsumed,
        }
    }

    /// What the rules make of `root`, the operation at `pos` in `body`, if any applies.
    pub fn simplify(&mut self, at: At<'_, '_>, body: &Body, pos: Pos, root: Apply) -> Option<Id> {
        (self.pos, self.fuel, self.deepest) = (pos, self.budget.firings, self.budget.depth);
        (self.owed, self.is_cut_short) = (Owed::Nothing, false);
        self.must_run.clear();
        let fired = self.outcome.firings.len();
        let class = self.rewrite(at, body, root, 0)?;
        // Runs are never shared, so a rule that loops would multiply them in each walk.
        let is_run = |&class: &Id| self.graph.node(class).operator().is_some_and(Operator::is_run);
        if self.is_cut_short && self.must_run.iter().any(is_run) {
            self.outcome.keep(fired);
            self.must_run.clear();
            return None;
        }
        Some(class)
    }

    /// The same for a term about many elements, of type `element`, which starts from [`BULK_HEAP`].
    pub fn simplify_bulk(&mut self, at: &Cursor<'_, '_>, root: Apply, element: Type) -> Option<Id> {
        let elements = self.cx.budgets.walk.elements;
        (self.fuel, self.deepest) = (self.budget.firings * elements, self.budget.depth + elements);
        (self.pos, self.element) = (at.pos(), Some(element));
        self.must_run.clear();
        let heap = self.rewrite(Some(at), at.body(), root, 0);
        self.element = None;
        heap
    }

    pub fn effects(&self, op: Op) -> Effects {
        self.cx.summaries.effects(op, self.cx.module)
    }

    fn rewrite(&mut self, at: At<'_, '_>, body: &Body, root: Apply, depth: usize) -> Option<Id> {
        let (place, has_budget) =
            (self.outcome.firings.len(), depth < self.deepest && self.fuel > 0);
        let mut result = None;
        let mut next = 0;
        while let Some(found) = self.find(at, &root, &mut next) {
            // Deeper down, a load may be from an earlier heap than the one that a run would see.
            if found.case.matcher.is_timed && depth > 0 && self.is_plain_load(&root) {
                continue;
            }
            if depth >= self.deepest || self.fuel == 0 {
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
                module: self.cx.module,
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
            if case.matcher.is_timed
                && !is_in_time(view, self.cx, (&case.matcher, &matched.vars), root, self.pending())
            {
                return false;
            }
            let constants = case.matcher.constants(&matched, &self.cx.module.target);
            found = constants.map(|constants| Found { case, vars: matched.vars, constants });
            found.is_some()
        });
        found
    }

    fn is_plain_load(&self, apply: &Apply) -> bool {
        apply.operator() == Operator::GetField
            && *self.graph.node(apply.operands()[2]) != Node::Key(Slot::Length)
    }

    /// What the operations that rules have brought in so far may do.
    fn pending(&self) -> Effects {
        let view = View::new(&self.graph, None);
        self.must_run.iter().fold(Effects::NONE, |all, &class| match self.graph.node(class) {
            Node::Apply(apply) => all | timing::effects(&view, self.cx, apply),
            _ => all,
        })
    }

    fn note_over_budget(&mut self, case: &Entry) {
        // Looking back through a long run of stores is bound to end like this.
        let is_expected = case.is_shipped && case.matcher.operator == Operator::GetField;
        self.is_cut_short |= !is_expected;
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
        let Found { case: Entry { rule, matcher, is_shipped, .. }, vars, constants } = found;
        let ty = Node::Apply(*root).ty();
        let (fired, trapping, subsumed) =
            (self.outcome.firings.len(), self.must_run.len(), self.subsumed);
        self.fuel -= 1;
        self.outcome.firings.push(Firing { rule: *rule, pos: self.pos });
        if self.trace.is_some() {
            let teller = Teller {
                view: View::new(&self.graph, at),
                module: self.cx.module,
                body,
                pos: self.pos,
            };
            self.outcome.steps.push(teller.firing(*rule, matcher, *root, &vars, constants.clone()));
        }
        let is_timeless = matcher.is_symmetric && {
            let matched =
                Match { terms: &View::new(&self.graph, None), vars: vars.clone(), root: ty };
            matcher.guard_holds(&matched)
                && matcher.constants(&matched, &self.cx.module.target).as_ref() == Some(&constants)
        };
        self.subsumed += usize::from(!is_timeless);
        let right = matcher.build(&vars, constants, |piece| match piece {
            Piece::Constant(node) => Some(self.graph.add(node)),
            Piece::Apply(operator, operands, _) => {
                let apply = self.graph.analysis().apply(
                    &View::new(&self.graph, None),
                    operator,
                    operands,
                    ty.or(self.element),
                )?;
                self.enter(at, body, apply, depth + 1)
            }
        });
        let fits = |&right: &Id| {
            *is_shipped
                || ty.zip(self.graph.node(right).ty()).is_none_or(|(a, b)| self.may_be(a, b))
        };
        let Some(right) = right.filter(fits) else {
            self.outcome.keep(fired);
            self.must_run.truncate(trapping);
            return None;
        };
        self.outcome.spared_objects |= matcher.spares_objects;
        if !is_shipped {
            self.owed = self.owed.max(matcher.owed);
        }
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
        let matched = self.as_matched(apply);
        if let Some(class) = self.rewrite(at, body, matched, depth) {
            return Some(class);
        }
        if apply.operator() == Operator::GetField {
            let is_bulk = *self.graph.node(apply.operands()[0]) == BULK_HEAP;
            return if is_bulk { Some(self.graph.add(Node::Apply(apply))) } else { None };
        }
        if !self.graph.analysis().allows(&View::new(&self.graph, None), &apply) {
            return None;
        }
        let Some((op, operands)) = apply.to_op(|class| self.graph.node(class).as_type()) else {
            return Some(self.graph.add(Node::Apply(apply)));
        };
        if (apply.operator().is_run() || op == Op::Length) && !self.can_take(at?, op, operands) {
            return None;
        }
        let effects = self.effects(op);
        let is_repeatable = effects.is_functional() && Node::Apply(apply).ty().is_some();
        let apply = if is_repeatable { apply } else { self.graph.new_run(apply)? };
        let class = self.graph.add(Node::Apply(apply));
        if effects != Effects::NONE || !is_repeatable {
            self.must_run.push(class);
        }
        Some(class)
    }

    /// `apply` as left sides spell it.
    fn as_matched(&mut self, apply: Apply) -> Apply {
        if apply.operator() != Operator::Length {
            return apply;
        }
        let [heap, key] = [LENGTH_HEAP, Node::Key(Slot::Length)].map(|leaf| self.graph.add(leaf));
        Apply::new(Operator::GetField, &[heap, apply.operands()[0], key], Node::Apply(apply).ty())
    }

    /// Whether `op` is still there to be run, and `operands` can be of the types that it takes.
    fn can_take(&self, at: &Cursor<'_, '_>, op: Op, operands: &[Id]) -> bool {
        let (module, view) = (self.cx.module, View::new(&self.graph, None));
        if op == Op::Length
            && let Some(array) = self.graph.available(at, operands[0])
        {
            return at.array_type(array).is_some();
        }
        let operands = unfolded(operands, &view);
        let given: Vec<Type> = operands.iter().filter_map(|&class| view.ty(class)).collect();
        let is_null = |at: usize| view.constant(operands[at]) == Some(Const::Null);
        !matches!(op, Op::Call(func) if module.funcs[func].removed)
            && op.types(module, self.cx.func, &given).is_ok_and(|wanted| {
                let mut pairs = given.iter().zip(wanted.operands).enumerate();
                pairs.all(|(at, (&given, wanted))| is_null(at) || self.may_be(given, wanted))
            })
    }

    /// Whether a value can be of both types. The walk drops casts, so it is the rule that says it is.
    fn may_be(&self, a: Type, b: Type) -> bool {
        self.cx.module.types.are_related(a, b)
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
