//! `eggress explain`: optimizes a program and tells what happened, in place of the result.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use eggress::diagnostic::{Diagnostic, Pos};
use eggress::ir::{Func, Module};
use eggress::region::SaturatedRegion;
use eggress::report::Explanation;
use eggress::{Optimizer, Pass};

use super::failure::Failure;
use super::input::Input;
use super::options::{Options, optimize, warn_about};
use super::output;
#[cfg(feature = "wasm")]
use super::shipping;

const EXAMPLES: &str = "\
Examples:
  eggress explain loop.eir
  eggress explain loop.eir --rules mine.rules --rule my-rule
  eggress explain loop.eir --html loop.html
  eggress explain loop.eir --dot - | dot -Tsvg > loop.svg
  eggress explain sums.eir --function main --egraph main.json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    input: Input,
    /// Tell where this rule fired, and why it did not elsewhere.
    #[arg(long, value_name = "NAME")]
    rule: Option<String>,
    /// Explain only this function.
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// Write a page with a column for each pass, the graphs, the remarks and the rule counts.
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write the control-flow graphs and e-graphs for Graphviz.
    #[arg(long, value_name = "FILE")]
    dot: Option<PathBuf>,
    /// Write the e-graph of the function's hottest saturated region, as egraph-serialize JSON.
    #[arg(long, value_name = "FILE", requires = "function")]
    egraph: Option<PathBuf>,
    /// List the regions that saturation searched, hottest first.
    #[arg(long, conflicts_with = "rule")]
    regions: bool,
    /// Write and draw the region with this number in `--regions`. With no file to write, print its proofs.
    #[arg(long, value_name = "N", requires = "function")]
    region: Option<NonZeroUsize>,
    /// The source map of a Wasm input, for the positions of the allocations that stay.
    #[cfg(feature = "wasm")]
    #[arg(long, value_name = "FILE")]
    input_source_map: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
}

pub fn execute(args: &Args) -> Result<(), Failure> {
    let files: Vec<&PathBuf> =
        [&args.html, &args.dot, &args.egraph].into_iter().flatten().collect();
    let mut taken: Vec<PathBuf> = args.options.files();
    taken.push(args.input.path.clone());
    #[cfg(feature = "wasm")]
    taken.extend(args.input_source_map.clone());
    for &file in &files {
        output::keep_apart(Some(file), &taken)?;
        taken.push(file.clone());
    }
    let mut optimizer = args.options.optimizer()?.trace();
    let rules = optimizer.rule_set().clone();
    if let Some(name) = &args.rule {
        optimizer = optimizer.watch(rules.named(name)?.name());
    }
    if args.html.is_some() {
        optimizer = Pass::ALL.iter().copied().fold(optimizer, Optimizer::snapshot_after);
    }
    let source = args.input.load()?;
    let input = source.module()?;
    #[cfg(feature = "wasm")]
    let source_map = shipping::source_map_of(&source, args.input_source_map.as_deref())?;
    let (result, report) = optimize(&optimizer, &source, || Ok(input.clone()))?;
    warn_about(&report);

    let mut explanation = Explanation::new(&input, &result, &report, &rules);
    #[cfg(feature = "wasm")]
    if let Some(map) = &source_map {
        explanation = explanation.source_map(map);
    }
    #[cfg(feature = "wasm")]
    let written = shipping::as_shipped(&result, source.format).map_err(|it| source.refuse(it))?;
    #[cfg(feature = "wasm")]
    if let Some(written) = &written {
        explanation = explanation.written(written);
    }
    if let Some(name) = &args.function {
        let func = function(&result, name.trim_start_matches('@'))?;
        let index = args.region.map_or(0, |number| number.get() - 1);
        explanation = explanation.only(func).select_region(func, index);
        if args.egraph.is_some() || args.region.is_some() {
            let region =
                region(explanation.regions(func), index, result.funcs[func].name.as_str())?;
            if let Some(path) = &args.egraph {
                output::write(path, region.json().as_bytes())?;
            }
        }
    }
    if let Some(path) = &args.html {
        output::write(path, explanation.html(&source.name).as_bytes())?;
    }
    if let Some(path) = &args.dot {
        output::write(path, explanation.dot().as_bytes())?;
    }
    let text = match &args.rule {
        Some(name) => explanation.rule(name)?,
        None if args.regions => explanation.regions_text(),
        None if !files.is_empty() => String::new(),
        None if args.region.is_some() => explanation.proofs_text(),
        None => explanation.text(),
    };
    output::print(&text)
}

/// The one at `index` among the `regions` of the function called `name`.
fn region<'a>(
    regions: &'a [SaturatedRegion],
    index: usize,
    name: &str,
) -> Result<&'a SaturatedRegion, Failure> {
    regions.get(index).ok_or_else(|| match regions.len() {
        0 => Failure::Input(format!(
            "no region of `@{name}` was saturated; that takes -O2, and code that a `~>` or `<=>` rule fits"
        )),
        last => Failure::Usage(format!(
            "`@{name}` has no region {}; its last is {last}, and --regions lists them", index + 1
        )),
    })
}

/// The function called `name`, even if optimization has removed it.
fn function(module: &Module, name: &str) -> Result<Func, Failure> {
    let names = || module.funcs.iter().map(|(func, function)| (func, function.name.as_str()));
    names().find(|&(_, own)| own == name).map(|(func, _)| func).ok_or_else(|| {
        let near = Diagnostic::new(Pos::default(), "").suggesting(name, names().map(|it| it.1));
        let help = near.help.map(|help| format!("; {help}")).unwrap_or_default();
        Failure::Usage(format!("there is no function `@{name}`{help}"))
    })
}
