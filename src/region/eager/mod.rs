//! The first tier: each operation is rewritten by the one-way rules as it enters the e-graph.
//!
//! Its operands are final by then, so one pass does it. The first rule that applies *subsumes* the
//! operation: the right side enters the graph and the left never does. Nothing is ever merged, so
//! one graph serves a whole function, and a guard may use what is known only on the current path.
//! In a long function the graph is pruned now and then, so that it stays in the cache.

mod engine;
mod graph;
mod traced;

use cranelift_entity::SecondaryMap;
use egg::Id;
use smallvec::{SmallVec, smallvec};

use self::graph::Graph;
use super::analysis::Analysis;
use super::language::{Apply, Node};
use super::matcher::{Build, Matcher, Vars};
use super::rewrite::Entry;
use super::table::RuleTable;
use super::trace::{Event, Tracing};
use crate::budgets::Rewriting;
use crate::flow::{Context, Cursor};
use crate::ir::{Const, Effects, Module, Pos, Type, Value, Values};
use crate::rules::Operator;

/// One application of a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Firing {
    /// The rule's place in its set.
    pub rule: usize,
    /// The operation that it was applied for.
    pub pos: Pos,
}

/// Two rules say that one term is two different constants, and one of them is false.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{pos}: rule `{}` gives {}, but rule `{}` gives {}; `eggress rules check` shows which is false", rules[0], values[0], rules[1], values[1])]
#[non_exhaustive]
pub struct Contradiction {
    /// The operation that they disagree about.
    pub pos: Pos,
    /// Their names.
    pub rules: [String; 2],
    /// What each gives.
    pub values: [Const; 2],
}

/// What the rules did in the last walk.
#[derive(Default)]
pub(crate) struct Outcome {
    pub firings: Vec<Firing>,
    /// Rules that were still applying when the budget for one operation ran out.
    pub over_budget: Vec<usize>,
    pub contradiction: Option<Contradiction>,
    /// Under a [`Tracing`], what each firing did.
    pub steps: Vec<Option<Event>>,
    /// Under a [`Tracing`], where the watched rule did not fire.
    pub misses: Vec<Event>,
}

/// A term that may not have been added to the graph yet.
#[derive(Clone, Copy, PartialEq)]
enum Built {
    Class(Id),
    New(Node),
}

pub(crate) struct Eager<'a> {
    table: &'a RuleTable,
    module: &'a Module,
    budget: &'a Rewriting,
    graph: Graph,
    classes: SecondaryMap<Value, Option<Id>>,
    /// The values that have a class.
    classed: Vec<Value>,
    /// The size at which the graph is next pruned, and how much it grows between prunings.
    crowded_at: usize,
    headroom: usize,
    outcome: Outcome,
    pos: Pos,
    fuel: usize,
    /// New classes that can trap, and so must run even if the final term does not use them.
    trapping: Vec<Id>,
    trace: Option<Tracing>,
}

impl<'a> Eager<'a> {
    pub fn new(
        table: &'a RuleTable,
        cx: Context<'a>,
        analysis: Analysis,
        trace: Option<Tracing>,
    ) -> Self {
        let (classes, classed, outcome, pos, fuel, trapping) = Default::default();
        Self {
            table,
            module: cx.module,
            budget: &cx.budgets.rewriting,
            graph: Graph::new(analysis),
            classes,
            classed,
            crowded_at: 0,
            headroom: 0,
            outcome,
            pos,
            fuel,
            trapping,
            trace,
        }
    }

    pub fn take_outcome(&mut self) -> Outcome {
        self.outcome.steps.truncate(self.outcome.firings.len());
        std::mem::take(&mut self.outcome)
    }

    fn node(&self, term: Built) -> Node {
        match term {
            Built::Class(class) => *self.graph.node(class),
            Built::New(node) => node,
        }
    }

    fn class(&mut self, term: Built) -> Id {
        match term {
            Built::Class(class) => class,
            Built::New(Node::Apply(apply)) => self.graph.add(Node::Apply(apply.canonical())),
            Built::New(node) => self.graph.add(node),
        }
    }

    #[inline]
    fn class_of(&mut self, cursor: &Cursor<'_, '_>, value: Value) -> Id {
        self.classes[value].unwrap_or_else(|| {
            let data = cursor.body().values[value];
            let class =
                self.graph.add(data.constant.map_or(Node::Value(value, data.ty), |constant| {
                    Node::Const(constant, data.ty)
                }));
            self.associate(class, value);
            class
        })
    }

    fn associate(&mut self, class: Id, value: Value) {
        self.classed.extend(self.classes[value].replace(class).is_none().then_some(value));
        self.graph.set_value(class, value);
    }

    /// What the rules make of the operation at `pos`, if any applies.
    fn simplify(
        &mut self,
        cursor: Option<&Cursor<'_, '_>>,
        pos: Pos,
        root: Apply,
    ) -> Option<Built> {
        (self.pos, self.fuel) = (pos, self.budget.firings);
        self.trapping.clear();
        self.rewrite(cursor, root, 0)
    }

    fn rewrite(
        &mut self,
        cursor: Option<&Cursor<'_, '_>>,
        root: Apply,
        depth: usize,
    ) -> Option<Built> {
        match self.trace {
            None => self.apply_first_rule(cursor, root, depth),
            Some(trace) => self.rewrite_traced(cursor, root, depth, trace),
        }
    }

    fn has_budget(&self, depth: usize) -> bool {
        depth < self.budget.depth && self.fuel > 0
    }

    fn apply_first_rule(
        &mut self,
        cursor: Option<&Cursor<'_, '_>>,
        root: Apply,
        depth: usize,
    ) -> Option<Built> {
        for (sieve, cases) in self.table.sieved(root.operator()) {
            for place in sieve.sift(&root, |class| self.graph.node(class)) {
                let Entry { rule, matcher, .. } = &cases[place];
                // Users' operators share one place in the table.
                let is_own = matcher.operator == root.operator();
                let Some(found) =
                    is_own.then(|| self.first_match(cursor, matcher, &root)).flatten()
                else {
                    continue;
                };
                if !self.has_budget(depth) {
                    let over = &mut self.outcome.over_budget;
                    over.extend((!over.contains(rule)).then_some(*rule));
                    return None;
                }
                if let Some(right) = self.fire(cursor, &root, &cases[place], found, depth) {
                    return Some(right);
                }
            }
        }
        None
    }

    /// Applies `case` where it matched, unless its right side could not run.
    fn fire(
        &mut self,
        cursor: Option<&Cursor<'_, '_>>,
        root: &Apply,
        case: &Entry,
        (vars, constants): (Vars, Constants),
        depth: usize,
    ) -> Option<Built> {
        self.fuel -= 1;
        let marks = (self.outcome.firings.len(), self.trapping.len());
        self.outcome.firings.push(Firing { rule: case.rule, pos: self.pos });
        let ty = Node::Apply(*root).ty();
        let Some(right) = self.build(cursor, &case.matcher, &vars, constants, ty, depth) else {
            self.outcome.firings.truncate(marks.0);
            self.trapping.truncate(marks.1);
            return None;
        };
        if self.table.has_unshipped
            && let Some(constant) = self.node(right).constant()
        {
            self.check_agreement(cursor, root, case.rule, constant);
        }
        Some(right)
    }

    fn first_match(
        &self,
        cursor: Option<&Cursor<'_, '_>>,
        matcher: &Matcher,
        root: &Apply,
    ) -> Option<(Vars, Constants)> {
        let mut found: Option<(Vars, Constants)> = None;
        matcher.find(&self.graph.view(cursor), root, &mut |matched| {
            found = matcher
                .constants(&matched, &self.module.target)
                .map(|constants| (matched.vars, constants));
            found.is_some()
        });
        found
    }

    /// Builds a right side, rewriting each new node. Fails if some part of it could not run.
    fn build(
        &mut self,
        cursor: Option<&Cursor<'_, '_>>,
        matcher: &Matcher,
        vars: &[Id],
        mut constants: Constants,
        root: Option<Type>,
        depth: usize,
    ) -> Option<Built> {
        let mut built: SmallVec<[Built; 4]> = SmallVec::new();
        for step in &matcher.right {
            let term = match *step {
                Build::Var(var) => Built::Class(vars[var]),
                Build::Constant(_) => Built::New(constants.pop()?),
                Build::Apply(operator, arity) => {
                    let mut operands: SmallVec<[Id; 4]> = SmallVec::new();
                    for term in built.drain(built.len() - arity..) {
                        // A load that no rule answers can only run as the operation itself.
                        (self.node(term).operator() != Some(Operator::GetField)).then_some(())?;
                        operands.push(self.class(term));
                    }
                    let apply = self.graph.analysis().apply(
                        &self.graph.view(None),
                        operator,
                        &operands,
                        root,
                    )?;
                    self.rewrite(cursor, apply, depth + 1).or_else(|| self.admit(apply))?
                }
            };
            built.push(term);
        }
        built.pop()
    }

    /// `apply` as a term, if the target can run it.
    fn admit(&mut self, apply: Apply) -> Option<Built> {
        self.graph.analysis().allows(&self.graph.view(None), &apply).then_some(())?;
        let op = apply.to_op(|class| self.graph.node(class).as_type());
        if op.is_some_and(|(op, _)| op.effects(self.module).intersects(Effects::TRAPS)) {
            let class = self.class(Built::New(Node::Apply(apply)));
            self.trapping.push(class);
        }
        Some(Built::New(Node::Apply(apply)))
    }

    /// Looks for a rule that makes `root` a constant other than the one that rule `first` gave.
    fn check_agreement(
        &mut self,
        cursor: Option<&Cursor<'_, '_>>,
        root: &Apply,
        first: usize,
        given: Const,
    ) {
        for Entry { rule, matcher, .. } in self
            .table
            .rooted_at(root.operator())
            .iter()
            .filter(|case| case.matcher.operator == root.operator())
        {
            let other =
                self.first_match(cursor, matcher, root).and_then(|(vars, constants)| match matcher
                    .right[..]
                {
                    [Build::Var(var)] => self.graph.node(vars[var]).constant(),
                    [Build::Constant(_)] => constants[0].constant(),
                    _ => None,
                });
            if let Some(other) = other.filter(|&other| other != given) {
                let operands = root.operands().iter();
                let matched: Vec<Const> =
                    operands.filter_map(|&class| self.graph.node(class).constant()).collect();
                if ![first, *rule].iter().any(|&it| self.table.suspects.is_false(it, &matched)) {
                    continue;
                }
                let rules = [first, *rule].map(|rule| self.table.names()[rule].clone());
                self.outcome.contradiction.get_or_insert(Contradiction {
                    pos: self.pos,
                    rules,
                    values: [given, other],
                });
            }
        }
    }

    /// Emits what is missing to have `term` as a value, after the new operations that can trap.
    fn extract(&mut self, cursor: &mut Cursor<'_, '_>, term: Built) -> Option<Value> {
        let root = self.class(term);
        let mut pending: SmallVec<[Id; 8]> = smallvec![root];
        pending.extend(self.trapping.drain(..).rev());
        while let Some(&class) = pending.last() {
            if self.graph.available(cursor, class).is_some() {
                pending.pop();
                continue;
            }
            let node = *self.graph.node(class);
            let value = match node {
                Node::Const(constant, ty) => cursor.constant(ty, constant),
                Node::Apply(apply) => {
                    let (op, operands) = apply.to_op(|class| self.graph.node(class).as_type())?;
                    let missing = operands
                        .iter()
                        .filter(|&&class| self.graph.available(cursor, class).is_none());
                    let before = pending.len();
                    pending.extend(missing.copied());
                    if pending.len() > before {
                        continue;
                    }
                    let mut args: Values = operands
                        .iter()
                        .filter_map(|&class| self.graph.available(cursor, class))
                        .collect();
                    if op.is_commutative() && cursor.body().as_const(args[0]).is_some() {
                        args.swap(0, 1);
                    }
                    cursor.emit(op, &args, node.ty()?)
                }
                _ => return None,
            };
            self.associate(class, value);
        }
        self.graph.available(cursor, root)
    }
}

type Constants = SmallVec<[Node; 2]>;
