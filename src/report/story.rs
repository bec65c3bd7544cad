//! Sorts the record of a function into what the text and the page both tell: which operations the
//! rules changed, and what became of each allocation.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Explanation;
use crate::flow::{Cause, Fate, Reason, Remark};
use crate::formats::eir::Line;
use crate::ir::{BlockData, Body, Exit, Func, Pos};
use crate::region::{Event, Verdict};

/// An operation that rules applied to.
pub(super) struct Change<'a> {
    pub pos: Pos,
    /// The operation as it was read.
    pub source: &'a str,
    /// Each rule's name and what it did, in order.
    pub steps: Vec<(&'a str, String)>,
    /// The operations of the output that stem from it.
    pub now: Vec<String>,
}

/// Everything that the text and the page look up by position or by function.
pub(super) struct Index<'a> {
    sources: FxHashMap<Pos, String>,
    remarks: FxHashMap<&'a str, Vec<&'a Remark>>,
}

impl<'a> Index<'a> {
    pub fn source(&self, pos: Pos) -> &str {
        self.sources.get(&pos).map_or("", String::as_str)
    }

    pub fn remarks(&self, function: &str) -> &[&'a Remark] {
        self.remarks.get(function).map_or(&[], Vec::as_slice)
    }
}

/// `events` without repeats, which come from later rounds over the same code.
pub(super) fn distinct(events: &[Event]) -> impl Iterator<Item = &Event> {
    let mut seen = FxHashSet::default();
    events.iter().filter(move |&event| seen.insert(event))
}

impl<'a> Explanation<'a> {
    pub(super) fn name(&self, func: Func) -> &'static str {
        self.output.funcs[func].name.as_str()
    }

    /// The lines that have a position. A pass gives a new jump that of some neighbour, so jumps
    /// say nothing about it.
    fn placed_lines(&self, func: Func, body: &Body) -> Vec<Line> {
        let blocks = self.printer.listing(func, body).blocks.into_iter().zip(body.blocks.values());
        let without_jump = |(lines, data): (Vec<Line>, &BlockData)| {
            let kept = lines.len() - usize::from(data.term.exit == Exit::Jump);
            lines.into_iter().take(kept)
        };
        blocks.flat_map(without_jump).filter(|line| line.pos.is_known()).collect()
    }

    /// Inlining carries positions from one function into another, so sources are per module.
    pub(super) fn index(&self) -> Index<'a> {
        let mut index = Index { sources: FxHashMap::default(), remarks: FxHashMap::default() };
        for line in self.input.bodies().flat_map(|(func, body)| self.placed_lines(func, body)) {
            index.sources.entry(line.pos).or_insert_with(|| line.text());
        }
        for remark in &self.report.stats.remarks {
            index.remarks.entry(remark.function).or_default().push(remark);
        }
        index
    }

    /// The operations of `func` that rules changed, in source order.
    pub(super) fn changes<'i>(&'i self, func: Func, index: &'i Index<'_>) -> Vec<Change<'i>> {
        let mut changes = BTreeMap::new();
        for &Event { rule, pos, ref term, ref verdict, .. } in distinct(self.funcs[&func].events) {
            let deed = match verdict {
                Verdict::Fired(result) => format!("{term} => {result}"),
                Verdict::CausedSearch => format!("got {term} searched"),
                _ => continue,
            };
            let source = index.sources.get(&pos).map_or("(added by a pass)", String::as_str);
            let blank = || Change { pos, source, steps: vec![], now: vec![] };
            changes.entry(pos).or_insert_with(blank).steps.push((self.rules[rule].name(), deed));
        }
        if changes.is_empty() {
            return Vec::new();
        }
        let result = self.output.funcs[func].body.iter();
        let lines: Vec<Line> = result.flat_map(|body| self.placed_lines(func, body)).collect();
        for line in lines.iter().filter(|line| !index.source(line.pos).is_empty()) {
            changes.entry(line.pos).and_modify(|change| change.now.push(line.text()));
        }
        changes.into_values().collect()
    }
}

/// The allocation of `remark`, as it was read if that is known.
pub(super) fn site(remark: &Remark, index: &Index<'_>) -> String {
    match (index.source(remark.pos), remark.variable) {
        ("", Some(variable)) => format!("{variable}: {}", remark.ty),
        ("", None) => remark.ty.to_owned(),
        (source, _) => source.to_owned(),
    }
}

pub(super) fn fate(fate: Fate) -> &'static str {
    match fate {
        Fate::Removed => "removed",
        Fate::Delayed => "delayed to the paths that need it",
        Fate::Kept => "kept",
    }
}

/// Why an object had to exist, in a sentence.
pub(super) fn cause(cause: &Cause, index: &Index<'_>) -> String {
    let what = reason(cause.reason, index.source(cause.pos));
    if cause.pos.is_known() { format!("at {}, {what}", cause.pos) } else { what }
}

/// The same without the place. `source` is the operation there, if that is known.
pub(super) fn reason(reason: Reason, source: &str) -> String {
    match (reason, source) {
        (Reason::Operation(name), "") => format!("`{name}` needs it"),
        (Reason::Operation(_), source) => format!("`{source}` needs it"),
        (Reason::Join, _) => "it meets something at a join that it cannot merge with".to_owned(),
        (Reason::Loop, _) => "it does not keep its shape round a loop".to_owned(),
        (Reason::Limit, _) => "its size is not constant, or is over a limit".to_owned(),
        (Reason::NoRule, _) => "it has a finalizer, or no rule removes allocations".to_owned(),
    }
}
