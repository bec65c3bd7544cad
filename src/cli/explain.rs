//! `eggress explain`: optimizes a program and tells what happened, in place of the result.

use std::path::PathBuf;

use eggress::diagnostic::{Diagnostic, Pos};
use eggress::ir::{Func, Module};
use eggress::report::Explanation;
use eggress::{Optimizer, Pass};

use super::failure::Failure;
use super::input::Input;
use super::options::{Options, optimize};
use super::output;
#[cfg(feature = "wasm")]
use super::shipping::load_source_map;

const EXAMPLES: &str = "\
Examples:
  eggress explain loop.eir
  eggress explain loop.eir --rules mine.rules --rule my-rule
  eggress explain loop.eir --html loop.html
  eggress explain loop.eir --dot - | dot -Tsvg > loop.svg";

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
    /// The source map of a Wasm input, for the positions of the allocations that stay.
    #[cfg(feature = "wasm")]
    #[arg(long, value_name = "FILE")]
    input_source_map: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
}

pub fn execute(args: &Args) -> Result<(), Failure> {
    for report in [&args.html, &args.dot] {
        output::keep_apart(report.as_deref(), &[&args.input.path])?;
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
    let source_map = args.input_source_map.as_deref().map(load_source_map).transpose()?;
    let (result, report) = optimize(&optimizer, &source, || Ok(input.clone()))?;

    let mut explanation =
        Explanation::new(&input, &result, &report, &rules).level(args.options.level);
    #[cfg(feature = "wasm")]
    if let Some(map) = &source_map {
        explanation = explanation.source_map(map);
    }
    if let Some(name) = &args.function {
        explanation = explanation.only(function(&result, name.trim_start_matches('@'))?);
    }
    if let Some(path) = &args.html {
        output::write(path, explanation.html(&source.name).as_bytes())?;
    }
    if let Some(path) = &args.dot {
        output::write(path, explanation.dot().as_bytes())?;
    }
    let text = match &args.rule {
        Some(name) => explanation.rule(name)?,
        None if args.html.is_none() && args.dot.is_none() => explanation.text(),
        None => String::new(),
    };
    output::print(&text)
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
