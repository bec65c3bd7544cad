//! The entries of a comparison, as a text table with a summary.

use std::fmt;

use serde::Serialize;

use super::{Entry, Row, total};
use crate::interp::Counts;

/// One program folded to nothing must not carry a mean, so no ratio counts as less than this.
const LEAST_RATIO: f64 = 0.1;

/// The entries of one [`Comparison`](super::Comparison). Its `Display` form is the table.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Table {
    entries: Vec<Entry>,
}

/// A program on which an optimizer's result executes more than the baseline's.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Loss<'a> {
    /// The program's name.
    pub program: &'a str,
    /// The worse result.
    pub row: &'a Row,
    /// The result of the first optimizer.
    pub baseline: &'a Row,
}

impl Loss<'_> {
    /// Each count that is greater than the baseline's: its name, and the two numbers.
    fn excesses(&self) -> impl Iterator<Item = (&'static str, u64, u64)> {
        let both = self.row.counts.zip(self.baseline.counts);
        let counts = ["instructions", "allocations", "loads"].into_iter().zip(COUNTS);
        let all = counts.filter_map(move |(what, of)| Some((what, of(both?.0), of(both?.1))));
        all.filter(|(_, ours, theirs)| ours > theirs)
    }
}

impl fmt::Display for Loss<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { program, row, baseline } = self;
        let show = |(what, ours, theirs)| format!("{ours} {what} against {theirs}");
        let excesses = self.excesses().map(show).collect::<Vec<String>>().join(", ");
        write!(f, "{program}: {} is worse than {}, with {excesses}", row.name, baseline.name)
    }
}

impl Table {
    /// Adds a program.
    pub fn push(&mut self, entry: Entry) {
        self.entries.push(entry);
    }

    /// The programs so far.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// The results that execute more instructions, allocations or loads than the baseline's.
    pub fn losses(&self) -> Vec<Loss<'_>> {
        let mut losses = Vec::new();
        for Entry { program, rows, .. } in &self.entries {
            if let [_, baseline, others @ ..] = &rows[..] {
                losses.extend(others.iter().map(|row| Loss { program, row, baseline }));
            }
        }
        losses.retain(|loss| loss.excesses().next().is_some());
        losses
    }

    /// Whether some result does not behave like its input.
    pub fn has_differences(&self) -> bool {
        self.entries.iter().flat_map(|entry| &entry.rows).any(|row| row.differs)
    }

    /// The input and the result of optimizer number `at`, for each program.
    fn pairs(&self, at: usize) -> impl Iterator<Item = (&Row, &Row)> {
        self.entries.iter().filter_map(move |entry| entry.rows.first().zip(entry.rows.get(at)))
    }

    fn total(&self, at: usize, name: &str) -> Row {
        let rows = || self.pairs(at).map(|(_, row)| row);
        Row {
            name: name.to_owned(),
            counts: total(rows().filter_map(|row| row.counts)),
            size: rows().map(|row| row.size).sum(),
            seconds: rows().map(|row| row.seconds).sum(),
            differs: false,
        }
    }

    /// The geometric mean of `measure` after against before, where there was any before.
    fn mean(&self, at: usize, measure: impl Fn(&Row) -> Option<u64>) -> String {
        let pairs = self.pairs(at).filter_map(|(input, row)| measure(input).zip(measure(row)));
        let logs: Vec<f64> = pairs
            .filter(|&(before, _)| before > 0)
            .map(|(before, after)| (after as f64 / before as f64).max(LEAST_RATIO).ln())
            .collect();
        match logs.len() {
            0 => "-".to_owned(),
            count => format!("{:.3}", (logs.iter().sum::<f64>() / count as f64).exp()),
        }
    }

    fn summary(&self) -> Vec<Line> {
        let names = || self.entries[0].rows.iter().map(|row| row.name.as_str()).enumerate();
        let totals = names().map(|(at, name)| line("total", &self.total(at, name)));
        let means = names().skip(1).map(|(at, name)| {
            let counts = COUNTS.map(|count| self.mean(at, |row| row.counts.map(count)));
            let size = self.mean(at, |row| Some(row.size as u64));
            let titles = ["mean ratio", name].map(str::to_owned);
            titles.into_iter().chain(counts).chain([size]).collect()
        });
        let blank = || std::iter::once(Line::new());
        blank().chain(totals).chain(blank()).chain(means).collect()
    }
}

type Line = Vec<String>;

const HEADINGS: [&str; 9] =
    ["program", "version", "instructions", "allocs", "loads", "stores", "copies", "size", "ms"];
const COUNTS: [fn(Counts) -> u64; 5] =
    [|c| c.instructions, |c| c.allocs, |c| c.loads, |c| c.stores, |c| c.copies];

fn line(program: &str, row: &Row) -> Line {
    let mut line = vec![program.to_owned(), row.name.clone()];
    line.extend(COUNTS.map(|count| row.counts.map_or("-".to_owned(), |c| count(c).to_string())));
    line.push(row.size.to_string());
    line.push(row.seconds.map_or("-".to_owned(), |seconds| format!("{:.2}", seconds * 1e3)));
    if row.differs {
        line.push("BEHAVES DIFFERENTLY".to_owned());
    }
    line
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = vec![HEADINGS.map(str::to_owned).into()];
        for entry in &self.entries {
            lines.extend(entry.rows.iter().map(|row| line(&entry.program, row)));
        }
        if self.entries.len() > 1 {
            lines.extend(self.summary());
        }
        let widths: [usize; HEADINGS.len()] = std::array::from_fn(|column| {
            let cells = lines.iter().filter_map(|line| line.get(column));
            cells.map(|cell| cell.chars().count()).max().unwrap_or(0)
        });
        for line in &lines {
            let pad = |(column, cell): (usize, &String)| match widths.get(column) {
                Some(&width) if column < 2 => format!("{cell:width$}"),
                Some(&width) => format!("{cell:>width$}"),
                None => cell.clone(),
            };
            let cells: Vec<String> = line.iter().enumerate().map(pad).collect();
            writeln!(f, "{}", cells.join("  "))?;
        }
        let mut remarks: Vec<String> = self.losses().iter().map(Loss::to_string).collect();
        for Entry { program, notes, .. } in &self.entries {
            remarks.extend(notes.iter().map(|note| format!("{program}: {note}")));
        }
        if !remarks.is_empty() {
            writeln!(f, "\n{}", remarks.join("\n"))?;
        }
        Ok(())
    }
}
