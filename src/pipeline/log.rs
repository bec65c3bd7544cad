//! What has happened to one function, and its part in the report of the run.

use super::error::Error;
use super::report::{Report, Snapshot};
use crate::budgets::Room;
use crate::flow::{Counts, Remark, Savings, Stitched};
use crate::ir::{Func, Module};
use crate::region::{Contradiction, Event, Firing, Outcome, Record, Searched, Windows};

#[derive(Default)]
pub(super) struct Log {
    pub savings: Savings,
    pub snapshots: Vec<Snapshot>,
    pub error: Option<Error>,
    /// How many operations may still be duplicated to keep objects virtual.
    pub duplication: Option<Room>,
    pub searched: Searched,
    pub changed_by_own_pass: bool,
    /// Its SSA form would be too large.
    pub is_too_tangled: bool,
    counts: Counts,
    remarks: Vec<Remark>,
    firings: Vec<Firing>,
    events: Vec<Event>,
    over_budget: Vec<usize>,
    contradiction: Option<Contradiction>,
    searches: Vec<Record>,
}

impl Log {
    pub fn add_walk(&mut self, stitched: Stitched) {
        self.counts += stitched.counts;
        Remark::update(&mut self.remarks, stitched.remarks);
    }

    pub fn add_firings(&mut self, outcome: Outcome) {
        self.firings.extend(outcome.firings);
        self.events.extend(outcome.steps.into_iter().chain(outcome.misses));
        self.over_budget.extend(outcome.over_budget);
        self.contradiction = self.contradiction.take().or(outcome.contradiction);
    }

    pub fn add_search(&mut self, mut record: Record) {
        self.firings.append(&mut record.firings);
        self.events.append(&mut record.events);
        self.over_budget.append(&mut record.over_budget);
        if record.windows != Windows::default() {
            self.searches.push(record);
        }
    }

    /// Whether a pass of the user's changed the function, or a rule for which `is_own` is set.
    pub fn is_changed_by_user(&self, is_own: &[bool]) -> bool {
        self.changed_by_own_pass || self.firings.iter().any(|firing| is_own[firing.rule])
    }

    /// Adds the log of `func` to `report`, or gives its error. `names` are those of the rules.
    pub fn enter(
        self,
        report: &mut Report,
        func: Func,
        module: &Module,
        names: &[String],
    ) -> Result<(), Error> {
        let (function, stats) = (module.funcs[func].name.as_str(), &mut report.stats);
        if let Some(source) = self.contradiction {
            return Err(Error::FalseRule { function, source });
        }
        let mut all = Vec::new();
        for Record { windows, efforts, merge, wrong_picks, regions, .. } in self.searches {
            if let Some((pos, cause)) = wrong_picks {
                return Err(Error::Extractor { function, pos, cause });
            }
            all.extend(regions);
            if let Some(merge) = merge {
                let rules = merge.rules.iter().map(|&rule| names[rule].clone()).collect();
                return Err(Error::MergedConstants {
                    function,
                    pos: merge.pos,
                    values: merge.values,
                    rules,
                });
            }
            stats.windows += windows;
            for (rule, effort) in efforts {
                *stats.saturation.entry(names[rule].clone()).or_default() += effort;
            }
        }
        if let Some(error) = self.error {
            return Err(error);
        }
        stats.over_budget.extend(self.over_budget.iter().map(|&rule| names[rule].clone()));
        if self.is_too_tangled {
            stats.unoptimized.push(function.to_owned());
        }
        stats.flow += self.counts;
        stats.coalescing += self.savings;
        for mut remark in self.remarks {
            remark.in_removed_function = module.funcs[func].removed;
            stats.remarks.push(remark);
        }
        report.snapshots.extend(self.snapshots);
        report.firings.push((func, self.firings));
        report.events.push((func, self.events));
        // Of equally hot ones, one that changed has more to show, and so has a longer one.
        all.sort_by(|a, b| {
            let interest = (b.is_improved, b.operations).cmp(&(a.is_improved, a.operations));
            b.runs.total_cmp(&a.runs).then(interest)
        });
        report.regions.push((func, all));
        Ok(())
    }
}
