//! Output quality beside optimization time, for several optimizers on the same programs.
//!
//! Each result is run in the interpreter, which counts what it executes and checks that it still
//! behaves like the input.

mod samples;
mod table;

pub use samples::{Sample, samples_in};
pub use table::{Loss, Table};

use serde::Serialize;

use crate::budgets::Level;
use crate::interp::{Counts, Interpreter, Observation, Outcome, parse_arguments};
use crate::ir::{Const, Form, Func, Module};
use crate::pipeline::{Error, Optimizer, Pipeline};
use crate::rules::RuleSet;

/// Some named optimizers. The first is the baseline that the others should not lose to.
///
/// ```
/// use eggress::compare::{Comparison, Table, samples_in};
///
/// let text = "// run 7
///     struct Box { value: i64 }
///     func @main(n: i64) {
///       box = new Box(n)
///       value = getfield box, Box.value
///       print value
///       return
///     }";
/// let module = eggress::formats::eir::parse(text)?;
/// let entry = Comparison::of_pipelines().measure("box", &module, &samples_in(text))?;
/// let allocs: Vec<u64> = entry.rows.iter().map(|row| row.counts.unwrap().allocs).collect();
/// assert_eq!(allocs, [1, 0, 0, 0]);
///
/// let mut table = Table::default();
/// table.push(entry);
/// println!("{table}");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Comparison {
    optimizers: Vec<(String, Optimizer)>,
    fuel: u64,
}

/// What a comparison found for one program.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Entry {
    /// The program's name.
    pub program: String,
    /// The input, and then the result of each optimizer.
    pub rows: Vec<Row>,
    /// Why some sample was not run.
    pub notes: Vec<String>,
}

/// One version of a program.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Row {
    /// The optimizer that made it, or `input`.
    pub name: String,
    /// What it executes on all samples together, if any could be run.
    pub counts: Option<Counts>,
    /// Its operations.
    pub size: usize,
    /// How long it took to make.
    pub seconds: Option<f64>,
    /// On some sample it does not behave like the input.
    pub differs: bool,
}

/// A call that the input finished.
struct Reference {
    func: Func,
    args: Vec<Const>,
    observation: Observation,
    counts: Counts,
}

impl Default for Comparison {
    fn default() -> Self {
        Self { optimizers: Vec::new(), fuel: Self::DEFAULT_FUEL }
    }
}

impl Comparison {
    /// How many instructions an input may execute on one sample, unless [`Comparison::fuel`] is set.
    pub const DEFAULT_FUEL: u64 = 200_000_000;

    /// The classic pipeline against `-O1` and `-O2`.
    pub fn of_pipelines() -> Self {
        Self::default()
            .with("classic", Optimizer::new().pipeline(Pipeline::Classic))
            .with("-O1", Optimizer::new().level(Level::O1))
            .with("-O2", Optimizer::new().level(Level::O2))
    }

    /// The shipped rules against `rules`, both at `-O2`.
    pub fn of_rules(rules: RuleSet) -> Self {
        Self::default()
            .with("shipped", Optimizer::new())
            .with("yours", Optimizer::new().rules(rules))
    }

    /// Adds an optimizer. It will run on one thread, and leave SSA, so that copies count.
    pub fn with(mut self, name: impl Into<String>, optimizer: Optimizer) -> Self {
        self.optimizers.push((name.into(), optimizer.threads(1).emit(Form::Locals)));
        self
    }

    /// Leaves out the samples on which the input executes more `instructions` than this.
    pub fn fuel(self, instructions: u64) -> Self {
        Self { fuel: instructions, ..self }
    }

    /// Optimizes `module` with each optimizer, and runs every version on the `samples`. Without
    /// any, `@main` is run with no arguments.
    pub fn measure(
        &self,
        program: &str,
        module: &Module,
        samples: &[Sample],
    ) -> Result<Entry, Error> {
        let mut versions: Vec<(&str, Module, f64)> = Vec::new();
        for (name, optimizer) in &self.optimizers {
            let mut version = module.clone();
            let seconds = optimizer.optimize(&mut version)?.stats.optimize_seconds;
            versions.push((name, version, seconds));
        }
        let mut notes = Vec::new();
        let mut references = Vec::new();
        let bare = [Sample::new("main", [""; 0])];
        for sample in if samples.is_empty() { &bare } else { samples } {
            match self.reference(module, sample) {
                Ok(reference) => references.push(reference),
                Err(cause) => notes.push(format!("{sample} was not run: {cause}")),
            }
        }
        let counts = total(references.iter().map(|reference| reference.counts));
        let (name, size) = ("input".to_owned(), module.size());
        let mut rows = vec![Row { name, counts, size, seconds: None, differs: false }];
        for (name, version, seconds) in versions {
            let mut differs = false;
            let counts = total(references.iter().map(|reference| {
                // A wrong rule can make a program run for ever.
                let fuel = reference.counts.instructions.saturating_mul(20) + 100_000;
                let run =
                    Interpreter::new(&version).fuel(fuel).run(reference.func, &reference.args);
                differs |= run.observation() != reference.observation;
                run.counts
            }));
            let (name, size) = (name.to_owned(), version.size());
            rows.push(Row { name, counts, size, seconds: Some(seconds), differs });
        }
        Ok(Entry { program: program.to_owned(), rows, notes })
    }

    fn reference(&self, module: &Module, sample: &Sample) -> Result<Reference, String> {
        let func = module.func_named(&sample.func).ok_or("there is no such function")?;
        if sample.func != "main" && !module.funcs[func].exported {
            return Err("it is not exported".to_owned());
        }
        let args =
            parse_arguments(module, func, &sample.args).map_err(|error| error.to_string())?;
        let run = Interpreter::new(module).fuel(self.fuel).run(func, &args);
        let observation = run.observation();
        match observation.outcome {
            Outcome::Failed(cause) => Err(cause.to_string()),
            _ => Ok(Reference { func, args, observation, counts: run.counts }),
        }
    }
}

fn total(counts: impl Iterator<Item = Counts>) -> Option<Counts> {
    counts.reduce(|a, b| Counts {
        instructions: a.instructions + b.instructions,
        allocs: a.allocs + b.allocs,
        loads: a.loads + b.loads,
        stores: a.stores + b.stores,
        copies: a.copies + b.copies,
    })
}
