//! What a run did, for people: as text, as one HTML page, and as graphs.
//!
//! Everything here is drawn from the [`Report`] that the run returned. `docs/explain.md` shows how
//! to read it.

mod escapes;
mod executions;
mod graph;
mod html;
mod layout;
mod regions;
mod story;
mod survivors;
mod svg;
mod text;

use std::collections::BTreeMap;

pub use self::survivors::Survivor;
use crate::formats::Written;
use crate::formats::eir::Printer;
#[cfg(feature = "wasm")]
use crate::formats::wasm::SourceMap;
use crate::ir::{Body, Func, Module};
use crate::pipeline::{Pass, Report, Snapshot};
use crate::region::{Event, SaturatedRegion};
use crate::rules::{Rule, RuleSet};

/// The account of one run. Rule chains and e-graphs need [`Optimizer::trace`](crate::Optimizer::trace), and the
/// columns of the page need [`Optimizer::snapshot_after`](crate::Optimizer::snapshot_after).
///
/// ```
/// use eggress::{Optimizer, formats::eir, report::Explanation};
///
/// let input = eir::parse("func @f(x: i64) -> i64 {\n  y = add x, 0\n  return y\n}")?;
/// let mut output = input.clone();
/// let optimizer = Optimizer::new().trace();
/// let report = optimizer.optimize(&mut output)?;
/// let explanation = Explanation::new(&input, &output, &report, optimizer.rule_set());
/// assert!(explanation.text().contains("(add x 0) => x"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Explanation<'a> {
    input: &'a Module,
    output: &'a Module,
    report: &'a Report,
    rule_set: &'a RuleSet,
    rules: Vec<&'a Rule>,
    /// Passes only add to a module, so the output's names serve for all earlier code too.
    printer: Printer<'a>,
    funcs: BTreeMap<Func, Record<'a>>,
    only: Option<Func>,
    written: Option<&'a Written>,
    #[cfg(feature = "wasm")]
    source_map: Option<&'a SourceMap>,
}

/// What is known about one function.
#[derive(Default)]
struct Record<'a> {
    /// Its code at the start and after each pass, as far as it was kept.
    stages: Vec<(Option<Pass>, &'a Body)>,
    events: &'a [Event],
    regions: &'a [SaturatedRegion],
    /// Which of those is drawn.
    drawn: usize,
}

impl<'a> Explanation<'a> {
    /// Explains the run under `rules` that turned `input` into `output` and returned `report`.
    pub fn new(
        input: &'a Module,
        output: &'a Module,
        report: &'a Report,
        rules: &'a RuleSet,
    ) -> Self {
        let mut funcs: BTreeMap<Func, Record<'a>> = BTreeMap::new();
        for (func, body) in input.bodies() {
            funcs.entry(func).or_default().stages.push((None, body));
        }
        for Snapshot { func, pass, body, .. } in &report.snapshots {
            funcs.entry(*func).or_default().stages.push((Some(*pass), body));
        }
        for (func, events) in &report.events {
            funcs.entry(*func).or_default().events = events;
        }
        for (func, regions) in &report.regions {
            funcs.entry(*func).or_default().regions = regions;
        }
        Self {
            input,
            output,
            report,
            rule_set: rules,
            rules: rules.iter().collect(),
            printer: Printer::new(output),
            funcs,
            only: None,
            written: None,
            #[cfg(feature = "wasm")]
            source_map: None,
        }
    }

    /// Looks for the survivors in the code that was `written` for the output. Wasm keeps the
    /// original code of the functions whose gain was not worth its bytes.
    pub fn written(self, written: &'a Written) -> Self {
        Self { written: Some(written), ..self }
    }

    /// Shows the survivors at the positions in `map`, the source map of an input in WebAssembly.
    #[cfg(feature = "wasm")]
    pub fn source_map(self, map: &'a SourceMap) -> Self {
        Self { source_map: Some(map), ..self }
    }

    /// Leaves out all functions but `func`.
    pub fn only(mut self, func: Func) -> Self {
        self.funcs.retain(|&other, _| other == func);
        Self { only: Some(func), ..self }
    }
}
