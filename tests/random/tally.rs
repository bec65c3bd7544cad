//! What the programs that passed have exercised.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::AddAssign;

#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub programs: u64,
    pub runs: u64,
    pub finished: u64,
    pub allocs_before: u64,
    pub allocs_after: u64,
    /// For each thing that can happen: in how many programs it did, and in how many it could.
    pub events: BTreeMap<&'static str, (u64, u64)>,
}

impl Tally {
    pub fn note(&mut self, event: &'static str, happened: bool) {
        self.events.insert(event, (happened.into(), 1));
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.programs += other.programs;
        self.runs += other.runs;
        self.finished += other.finished;
        self.allocs_before += other.allocs_before;
        self.allocs_after += other.allocs_after;
        for (event, (did, could)) in other.events {
            let sum = self.events.entry(event).or_default();
            *sum = (sum.0 + did, sum.1 + could);
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let percent = |part: u64, whole: u64| 100 * part / whole.max(1);
        write!(
            f,
            "{} programs; {}% of runs finish without a trap; {}% of allocations remain",
            self.programs,
            percent(self.finished, self.runs),
            percent(self.allocs_after, self.allocs_before),
        )?;
        self.events
            .iter()
            .try_for_each(|(event, (did, could))| write!(f, "\n  {did} of {could} {event}"))
    }
}
