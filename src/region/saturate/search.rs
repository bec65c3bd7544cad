//! Runs the rules on a window's e-graph with [`egg::Runner`], under a counted budget.
//!
//! A window has a few dozen nodes and a rule set about a thousand cases, so a rewrite per case
//! would spend its time on cases that cannot match. The runner gets two rewrites instead, one for
//! the `=>` rules and one for the rest, each behind an index by operator and operand shape.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use egg::{Id, RewriteScheduler, Runner, SearchMatches, Subst, Symbol};
use fixedbitset::FixedBitSet;

use crate::ir::Prim;
use crate::region::matcher::Build;
use crate::region::rewrite::{Entry, Index};
use crate::region::{Analysis, EGraph, Node, Rewrite, RuleTable};
use crate::rules::{Operator, RuleSet};

/// How many matches an iteration may collect for each node that it may still add.
const MATCHES_PER_NODE: usize = 4;

/// A rule set, compiled for saturation.
pub(crate) struct SearchRules {
    simplifying: Index,
    exploring: Index,
    rewrites: [Rewrite; 2],
    /// The operators that the rules for saturation have below the root of a left side.
    inner: Vec<Operator>,
    /// The rules that can be the reason to search a window.
    pub(super) motives: Vec<usize>,
}

/// An application of a rule that taught the graph something.
pub(super) struct Step {
    pub rule: usize,
    pub is_shipped: bool,
    /// The class that it matched.
    pub class: Id,
    /// The class that its right side was in.
    pub right: Id,
    pub round: usize,
    /// The nodes that it added, as indices into [`egg::EGraph::nodes`].
    pub added: Range<usize>,
    /// What it matched, and with which case of the rule.
    pub subst: Subst,
    explores: bool,
}

/// What the rules did to one window.
#[derive(Default)]
pub(super) struct Trace {
    /// How many nodes the graph had before.
    pub loaded: usize,
    pub steps: Vec<Step>,
    /// A budget ended the search while rules were still applying.
    pub was_cut: bool,
}

impl SearchRules {
    pub fn new(rules: &RuleSet, table: &RuleTable) -> Self {
        let simplifying = table.index.clone();
        let exploring = Index::new(rules.iter().enumerate().filter(|r| !r.1.is_eager()));
        let rewrites = [simplifying.rewrite("simplify"), exploring.rewrite("explore")];
        let lefts = exploring.by_root().flatten().filter_map(|it| it.matcher.left.split_last());
        let inner = lefts.flat_map(|(_, below)| below).filter_map(|step| {
            if let Build::Apply(operator, _) = step { Some(*operator) } else { None }
        });
        let mut inner: Vec<Operator> = inner.collect();
        inner.sort_unstable();
        inner.dedup();
        let motives = rules.iter().enumerate().filter(|it| !it.1.is_eager() || !it.1.is_shipped());
        let motives = motives.map(|(place, _)| place).collect();
        Self { simplifying, exploring, rewrites, inner, motives }
    }

    /// The cases rooted at `operator` that only saturation uses.
    pub(super) fn exploring(&self, operator: Operator) -> &[Entry] {
        self.exploring.rooted_at(operator)
    }

    pub(super) fn looks_into(&self, prim: Prim) -> bool {
        self.inner.contains(&Operator::Prim(prim))
    }

    /// The cases that may do more with a load or a store here than they could in the walk, which
    /// keeps a chain of stores for each slot and changes no store but the last.
    pub(super) fn with_more_for(&self, access: Operator) -> impl Iterator<Item = &Entry> {
        let own = self.simplifying.rooted_at(access).iter().filter(|it| !it.is_shipped);
        self.exploring(access).iter().chain(own)
    }

    pub(super) fn entry(&self, step: &Step) -> &Entry {
        let index = if step.explores { &self.exploring } else { &self.simplifying };
        index.entry(&step.subst)
    }

    /// Explores until the graph has `nodes` nodes or `rounds` have passed, and simplifies on for
    /// a little longer.
    pub(super) fn run(&self, egraph: EGraph, nodes: usize, rounds: usize) -> (EGraph, Trace) {
        let trace =
            Rc::new(RefCell::new(Trace { loaded: egraph.nodes().len(), ..Trace::default() }));
        let scheduler = Scheduler {
            simplifying: self.simplifying.clone(),
            exploring: self.exploring.clone(),
            explore_name: self.rewrites[1].name,
            nodes,
            rounds,
            trace: trace.clone(),
            seen: [None; 2],
        };
        let runner: Runner<Node, Analysis> = Runner::new(Analysis::default())
            .with_egraph(egraph)
            .with_scheduler(scheduler)
            .with_iter_limit(rounds + 2)
            .with_node_limit(usize::MAX)
            .with_time_limit(Duration::MAX)
            .run(&self.rewrites);
        let mut trace = trace.take();
        trace.was_cut |= !matches!(runner.stop_reason, Some(egg::StopReason::Saturated));
        (runner.egraph, trace)
    }
}

struct Scheduler {
    simplifying: Index,
    exploring: Index,
    explore_name: Symbol,
    nodes: usize,
    rounds: usize,
    trace: Rc<RefCell<Trace>>,
    /// For each rewrite, the numbers of nodes and of steps at its last complete search.
    seen: [Option<(usize, usize)>; 2],
}

impl Scheduler {
    /// How many more nodes `rewrite` may add.
    fn room(&self, round: usize, egraph: &EGraph, rewrite: &Rewrite) -> usize {
        let limit = match rewrite.name == self.explore_name {
            _ if egraph.analysis.conflict.is_some() => 0,
            true if round >= self.rounds => 0,
            true => self.nodes,
            false => self.nodes * 3 / 2,
        };
        let room = limit.saturating_sub(egraph.nodes().len());
        self.trace.borrow_mut().was_cut |= room == 0;
        room
    }

    /// Which classes have changed since there were so many `nodes` and `steps`, or are built from
    /// one that has. The others would only match as they did then.
    fn changed_since(&self, egraph: &EGraph, (nodes, steps): (usize, usize)) -> FixedBitSet {
        let mut changed = FixedBitSet::with_capacity(egraph.nodes().len());
        let mut pending: Vec<Id> = (nodes..egraph.nodes().len()).map(Id::from).collect();
        pending.extend(self.trace.borrow().steps[steps..].iter().map(|step| step.class));
        while let Some(class) = pending.pop() {
            if !changed.put(egraph.find(class).into()) {
                pending.extend(egraph[class].parents());
            }
        }
        changed
    }
}

impl RewriteScheduler<Node, Analysis> for Scheduler {
    fn search_rewrite<'a>(
        &mut self,
        round: usize,
        egraph: &EGraph,
        rewrite: &'a Rewrite,
    ) -> Vec<SearchMatches<'a, Node>> {
        let mut limit = self.room(round, egraph, rewrite) * MATCHES_PER_NODE;
        let which = usize::from(rewrite.name == self.explore_name);
        let changed = self.seen[which].map(|then| self.changed_since(egraph, then));
        let mut found = Vec::new();
        for class in egraph.classes() {
            if limit > 0
                && changed.as_ref().is_none_or(|changed| changed.contains(class.id.into()))
                && let Some(matches) =
                    rewrite.searcher.search_eclass_with_limit(egraph, class.id, limit)
            {
                limit -= matches.substs.len();
                found.push(matches);
            }
        }
        if limit > 0 {
            self.seen[which] = Some((egraph.nodes().len(), self.trace.borrow().steps.len()));
        }
        found
    }

    fn apply_rewrite(
        &mut self,
        round: usize,
        egraph: &mut EGraph,
        rewrite: &Rewrite,
        matches: Vec<SearchMatches<Node>>,
    ) -> usize {
        let explores = rewrite.name == self.explore_name;
        let index = if explores { &self.exploring } else { &self.simplifying };
        let mut applied = 0;
        for SearchMatches { eclass, substs, .. } in &matches {
            for subst in substs {
                if self.room(round, egraph, rewrite) == 0 {
                    return applied;
                }
                let before = egraph.nodes().len();
                if let Some(right) = index.apply(egraph, *eclass, subst) {
                    let &Entry { rule, is_shipped, .. } = index.entry(subst);
                    let added = before..egraph.nodes().len();
                    self.trace.borrow_mut().steps.push(Step {
                        rule,
                        is_shipped,
                        class: *eclass,
                        right,
                        round,
                        added,
                        subst: subst.clone(),
                        explores,
                    });
                    applied += 1;
                }
            }
        }
        applied
    }
}
