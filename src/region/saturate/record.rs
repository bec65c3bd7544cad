//! What saturation did, by rule: for statistics, for explanations, and to blame a false rule.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use serde::Serialize;

use super::credit::Credit;
use super::extractor::WrongPicks;
use super::region::SaturatedRegion;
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
    /// An effect has gone, or a value has turned out to be another.
    pub did_more_than_respell: bool,
    pub efforts: BTreeMap<usize, Effort>,
    /// The applications that the new code comes from.
    pub firings: Vec<Firing>,
    /// A user's rules that hit a budget.
    pub over_budget: Vec<usize>,
    pub merge: Option<Merge>,
    /// In a traced run, what the rules did to which terms.
    pub events: Vec<Event>,
    /// In a traced run, the graph of each search.
    pub regions: Vec<SaturatedRegion>,
    /// The window for which the extractor gave a wrong answer.
    pub wrong_picks: Option<(Pos, WrongPicks)>,
}

impl Record {
    /// Whether the run is going to end with an error.
    pub fn has_failed(&self) -> bool {
        self.merge.is_some() || self.wrong_picks.is_some()
    }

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

    /// Counts a win for each rule among the steps of `credit`.
    pub(super) fn credit(&mut self, trace: &Trace, credit: &Credit) {
        let mut rules: Vec<usize> = Vec::new();
        for rule in credit.steps.iter().map(|&at| trace.steps[at].rule) {
            if !rules.contains(&rule) {
                rules.push(rule);
                self.efforts.entry(rule).or_default().won += 1;
                self.firings.push(Firing { rule, pos: credit.pos });
            }
        }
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
