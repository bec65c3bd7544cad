//! `eggress opt`: reads a program, optimizes it and writes it.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal};
use std::path::PathBuf;

use eggress::flow::Fate;
use eggress::formats::{Format, Written, eir};
use eggress::ir::Module;
use eggress::{Optimizer, Pass, Snapshot, Stats};

use super::choice::choice;
use super::failure::{Failure, remark};
use super::input::Input;
use super::options::{Options, optimize, warn_about};
#[cfg(feature = "wasm")]
use super::shipping::{self, Shipping};
use super::{STANDARD, output};

const EXAMPLES: &str = "\
Examples:
  eggress opt loop.eir
  eggress opt in.bril -o out.bril --stats stats.json
  eggress opt loop.eir --rules mine.rules --emit locals
  eggress opt app.wasm -o app.opt.wasm
  bril2json < in.bril | eggress opt - --from json | brili";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    input: Input,
    /// Where the result goes. A file is replaced whole or not at all.
    #[arg(short, long, value_name = "OUT", default_value = STANDARD)]
    output: PathBuf,
    /// The format of the output [default: by its extension, or else that of the input].
    #[arg(long, value_name = "FORMAT", value_parser = choice(Format::ALL, Format::name), ignore_case = true)]
    to: Option<Format>,
    /// Write the figures and remarks of the run to this file, as JSON.
    #[arg(long, value_name = "FILE")]
    stats: Option<PathBuf>,
    /// Print the code to standard error after this pass.
    #[arg(long, value_name = "PASS", value_delimiter = ',', value_parser = choice(Pass::ALL, Pass::name))]
    print_after: Vec<Pass>,
    /// Add no functions with several results, for engines without that feature. Generators are then not lowered.
    #[arg(long)]
    no_multiple_results: bool,
    /// Write `.eir` with every type and upcast, and with the original of each copy, for a program to read.
    #[arg(long)]
    explicit: bool,
    #[command(flatten)]
    options: Options,
    #[cfg(feature = "wasm")]
    #[command(flatten)]
    shipping: Shipping,
}

/// The `--stats` file.
#[derive(serde::Serialize)]
struct Figures<'a> {
    #[serde(flatten)]
    stats: &'a Stats,
    bytes_before: usize,
    bytes_after: usize,
    output: &'a Written,
}

pub fn execute(args: &Args) -> Result<(), Failure> {
    output::keep_apart(args.stats.as_deref(), &[&args.input.path, &args.output])?;
    for written in args.stats.iter().chain([&args.output]) {
        output::keep_apart(Some(written), &args.options.files())?;
    }
    let optimizer = args.options.optimizer()?;
    let optimizer = args.print_after.iter().copied().fold(optimizer, Optimizer::snapshot_after);
    let source = args.input.load()?;
    let to = args.to.or(Format::of_path(&args.output)).unwrap_or(source.format);
    if args.explicit && to != Format::Eir {
        return Err(Failure::Usage(format!(
            "`--explicit` is a form of `eir` output, not of `{to}`"
        )));
    }
    #[cfg(feature = "wasm")]
    let write_options = {
        let inputs = [args.options.files(), vec![args.input.path.clone()]].concat();
        let inputs: Vec<&PathBuf> = inputs.iter().collect();
        let outputs: Vec<&PathBuf> = args.stats.iter().chain([&args.output]).collect();
        let options = args.shipping.options(&source, to, &inputs, &outputs)?;
        options.threads(args.options.threads())
    };
    let (module, report) = optimize(&optimizer, &source, || {
        let mut module = source.module()?;
        to.prepare(&mut module);
        module.target.multiple_results &= !args.no_multiple_results;
        Ok(module)
    })?;
    for name in &report.stats.over_budget {
        if optimizer.rule_set().named(name).is_ok_and(|rule| !rule.is_shipped()) {
            remark(&format!("warning: rule `{name}` was still applying when its budget ran out"));
        }
    }
    warn_about(&report);
    print_snapshots(&module, &report.snapshots);
    #[cfg(feature = "wasm")]
    let written = shipping::write(&module, to, &write_options);
    #[cfg(not(feature = "wasm"))]
    let written = to.write_with_notes(&module);
    let mut written = written.map_err(|faults| source.refuse(faults))?;
    if args.explicit {
        written.bytes = eir::print_explicit(&module).into_bytes();
    }
    let bytes = &written.bytes;
    output::keep_off_terminal(&args.output, bytes)?;
    // The program goes last, so that any failure leaves an old one in place.
    let figures = Figures {
        stats: &report.stats,
        bytes_before: source.bytes().len(),
        bytes_after: bytes.len(),
        output: &written,
    };
    args.stats.iter().try_for_each(|path| output::write_stats(path, &figures))?;
    let outputs = [(args.output.as_path(), bytes.as_slice())];
    #[cfg(feature = "wasm")]
    let outputs = [&args.shipping.maps(&written)[..], &outputs].concat();
    output::write_together(&outputs)?;
    written.warnings.iter().for_each(|warning| remark(&format!("warning: {warning}")));
    if io::stderr().is_terminal() {
        remark(&summary(&figures));
    }
    Ok(())
}

fn print_snapshots(module: &Module, snapshots: &[Snapshot]) {
    let mut printer = None;
    for Snapshot { pass, func, body, .. } in snapshots {
        let printer = printer.get_or_insert_with(|| eir::Printer::new(module));
        remark(&format!("// after {pass}\n{}", printer.function(*func, body)));
    }
}

fn summary(figures: &Figures<'_>) -> String {
    let Figures { stats, bytes_before, bytes_after, output: written } = *figures;
    let Stats { ops_before, ops_after, optimize_seconds, remarks, .. } = stats;
    let mut line =
        format!("operations: {ops_before} -> {ops_after}, in {:.1} ms", optimize_seconds * 1e3);
    if !remarks.is_empty() {
        let left =
            || remarks.iter().filter(|it| it.fate == Fate::Removed || !it.in_removed_function);
        let [removed, delayed, kept] = [Fate::Removed, Fate::Delayed, Fate::Kept]
            .map(|fate| left().filter(|remark| remark.fate == fate).count());
        line += &format!("; allocations: {removed} removed, {delayed} delayed, {kept} kept");
    }
    line += &format!("\nbytes: {bytes_before} -> {bytes_after}");
    let Written { rewritten, kept, copied, .. } = written;
    if kept + copied.len() > 0 {
        line += &format!("\nfunctions: {rewritten} rewritten, {kept} kept as they were");
    }
    let mut reasons: BTreeMap<&str, usize> = BTreeMap::new();
    copied.iter().for_each(|function| *reasons.entry(&function.reason).or_default() += 1);
    for (reason, count) in reasons {
        line += &format!(", {count} copied ({reason})");
    }
    if !stats.over_budget.is_empty() {
        line += &format!("\nrules that a budget stopped: {}", stats.over_budget.join(", "));
    }
    line
}
