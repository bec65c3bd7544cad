//! What saturation did, by rule: for statistics, for explanations, and to blame a false rule.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use egg::{Id, Language};
use serde::Serialize;

use super::search::{Step, Trace};
use crate::ir::{Const, Pos};
use crate::region::{EGraph, Event, Firing};

/// What one rule did in saturation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Effort {
    /// How often it told an e-graph something new, whether or not that was extracted.
    pub applied: usize,
    /// How many operations of the extracted code it is credited with.
    pub won: usize,
    /// How many e-nodes it added.
    pub nodes_added: usize,
    /// In how many windows it had added the most nodes when a budget ran out.
    pub hit_budget: usize,
}

impl AddAssign for Effort {
    fn add_assign(&mut self, other: Self) {
        self.applied += other.applied;
        self.won += other.won;
        self.nodes_added += other.nodes_added;
        self.hit_budget += other.hit_budget;
    }
}

/// What became of the windows in which some rule might have paid.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Windows {
    /// How many were saturated.
    pub searched: usize,
    /// How many of those became cheaper.
    pub improved: usize,
    /// How many were left alone because their function's budget was spent.
    pub skipped: usize,
}

impl AddAssign for Windows {
    fn add_assign(&mut self, other: Self) {
        self.searched += other.searched;
        self.improved += other.improved;
        self.skipped += other.skipped;
    }
}

/// Rules made two different constants equal.
pub(crate) struct Merge {
    pub pos: Pos,
    pub values: [Const; 2],
    /// The rules that may be at fault.
    pub rules: Vec<usize>,
}

/// Rules are named by their place in their set.
#[derive(Default)]
pub(crate) struct Record {
    pub windows: Windows,
    pub efforts: BTreeMap<usize, Effort>,
    /// The applications that the new code comes from.
    pub firings: Vec<Firing>,
    /// A user's rules that hit a budget.
    pub over_budget: Vec<usize>,
    pub merge: Option<Merge>,
    /// In a traced run, what the rules did to which terms.
    pub events: Vec<Event>,
}

impl Record {
    pub(super) fn add_search(&mut self, trace: &Trace) {
        self.windows.searched += 1;
        let mut efforts: BTreeMap<usize, (Effort, bool)> = BTreeMap::new();
        for step in &trace.steps {
            let (effort, is_shipped) = efforts.entry(step.rule).or_default();
            *effort += Effort { applied: 1, nodes_added: step.added.len(), ..Effort::default() };
            *is_shipped = step.is_shipped;
        }
        // A user's rule is blamed first, since its terms can make the shipped rules grow.
        let greediest = efforts.iter_mut().max_by_key(|(_, (effort, is_shipped))| {
            (!*is_shipped && effort.applied > 2, effort.nodes_added)
        });
        if trace.was_cut
            && let Some((&rule, (effort, is_shipped))) = greediest
        {
            effort.hit_budget = 1;
            if !*is_shipped {
                self.over_budget.push(rule);
            }
        }
        for (rule, (effort, _)) in efforts {
            *self.efforts.entry(rule).or_default() += effort;
        }
    }

    /// Credits the code at `pos`, which has `class` from `operands`, to the step that made its
    /// node, and to the first that showed its class equal to one that was there already. Gives
    /// the places of those steps.
    pub(super) fn credit(
        &mut self,
        trace: &Trace,
        egraph: &EGraph,
        class: Id,
        operands: &[Id],
        pos: Pos,
    ) -> Vec<usize> {
        let made = |step: &Step| {
            step.added.clone().any(|node| {
                let children = egraph.nodes()[node].children();
                egraph.find(Id::from(node)) == class
                    && children.len() == operands.len()
                    && children.iter().all(|&child| operands.contains(&egraph.find(child)))
            })
        };
        let maker = trace.steps.iter().position(made);
        let on_class = |step: &Step| egraph.find(step.class) == class;
        let merger = trace.steps.iter().position(|step| on_class(step) && step.added.is_empty());
        let mut steps: Vec<usize> = maker.into_iter().chain(merger).collect();
        if steps.is_empty() {
            steps.extend(trace.steps.iter().position(on_class));
        }
        steps.dedup_by_key(|&mut at| trace.steps[at].rule);
        for rule in steps.iter().map(|&at| trace.steps[at].rule) {
            self.efforts.entry(rule).or_default().won += 1;
            self.firings.push(Firing { rule, pos });
        }
        steps
    }

    /// Blames the rules that touched the class of both `values`, and every rule of a user's that
    /// applied, since a falsehood can spread by congruence.
    pub(super) fn blame(&mut self, trace: &Trace, egraph: &EGraph, values: [Const; 2], pos: Pos) {
        let is_involved = |step: &&Step| {
            let constant = egraph[step.class].data.constant;
            !step.is_shipped || constant.is_some_and(|constant| values.contains(&constant))
        };
        let mut steps: Vec<&Step> = trace.steps.iter().filter(is_involved).collect();
        steps.sort_by_key(|step| step.rule);
        steps.dedup_by_key(|step| step.rule);
        self.merge = Some(Merge { pos, values, rules: steps.iter().map(|s| s.rule).collect() });
    }
}
