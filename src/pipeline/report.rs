//! What a run did, as data.

use std::collections::BTreeMap;

use serde::Serialize;

use super::names::Pass;
use crate::budgets::Level;
use crate::flow::{Counts, Remark, Savings};
use crate::ir::{Body, Func};
use crate::region::{Effort, Event, Firing, SaturatedRegion, Windows};

/// The figures of a run. `opt --stats` writes them as one JSON object.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Stats {
    /// Instructions and terminators in the input.
    pub ops_before: usize,
    /// Instructions and terminators in the output.
    pub ops_after: usize,
    /// Wall-clock time, without reading, verifying the input and writing.
    pub optimize_seconds: f64,
    /// How often each rule fired. Rules that never did are left out.
    pub rules: BTreeMap<String, usize>,
    /// The rules that were still applying when a budget ran out.
    pub over_budget: Vec<String>,
    /// The functions that were left as they were, since their SSA form would be too large.
    pub unoptimized: Vec<String>,
    /// What became of the windows that saturation looked at.
    pub windows: Windows,
    /// What each rule did in saturation. Only what was extracted counts in [`Stats::rules`].
    pub saturation: BTreeMap<String, Effort>,
    /// The data slots in the frame of each generator.
    pub frames: BTreeMap<String, usize>,
    /// What the dataflow layer did.
    pub flow: Counts,
    /// What coalescing saved.
    pub coalescing: Savings,
    /// What became of each allocation site, by function and position.
    pub remarks: Vec<Remark>,
}

/// A body as some pass left it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Snapshot {
    /// The pass.
    pub pass: Pass,
    /// The function.
    pub func: Func,
    /// Its code.
    pub body: Body,
}

/// The record of a run.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// Its figures and remarks.
    pub stats: Stats,
    /// The snapshots that were asked for, by function and then in the order they were taken.
    pub snapshots: Vec<Snapshot>,
    /// The applications of rules in each function, in order.
    pub firings: Vec<(Func, Vec<Firing>)>,
    /// In a traced run, what the rules did to which terms in each function.
    pub events: Vec<(Func, Vec<Event>)>,
    /// In a traced run, the e-graphs that saturation searched in each function, hottest first.
    pub regions: Vec<(Func, Vec<SaturatedRegion>)>,
    /// The patterns of [`no_inline`](super::Optimizer::no_inline) and
    /// [`skip`](super::Optimizer::skip) that match no function with code in the input.
    pub unmatched_patterns: Vec<String>,
    /// The level of the run, whose limits an explanation names.
    pub(crate) level: Option<Level>,
}
