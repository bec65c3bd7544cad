//! `eggress compare`: what each pipeline, or each set of rules, makes of some programs.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use eggress::compare::{Comparison, Entry, Table, samples_in};
use eggress::formats::Format;
use indicatif::ProgressBar;

use super::failure::Failure;
use super::input::Source;
use super::options::{RuleOptions, blame};
use super::output;

const EXAMPLES: &str = "\
Examples:
  eggress compare benchmarks/
  eggress compare a.bril b.eir --rules mine.rules --stats table.json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Programs, or folders to search for them. Each is run with the arguments on its `# ARGS:` or
    /// `// run` lines.
    #[arg(value_name = "PATH", required = true)]
    programs: Vec<PathBuf>,
    /// Do not run a program that executes more instructions than this.
    #[arg(long, value_name = "N", default_value_t = Comparison::DEFAULT_FUEL)]
    fuel: u64,
    /// Also write the figures to this file, as JSON.
    #[arg(long, value_name = "FILE")]
    stats: Option<PathBuf>,
    #[command(flatten)]
    rules: RuleOptions,
}

pub fn execute(args: &Args) -> Result<(), Failure> {
    output::keep_apart(args.stats.as_deref(), &args.rules.files())?;
    let comparison = if args.rules.are_default() {
        Comparison::of_pipelines()
    } else {
        Comparison::of_rules(args.rules.load()?)
    };
    let comparison = comparison.fuel(args.fuel);
    let mut programs = Vec::new();
    for path in &args.programs {
        let before = programs.len();
        let unreadable =
            |cause: io::Error| Failure::of_io(&format!("read {}", path.display()), cause);
        collect(path, &mut programs).map_err(unreadable)?;
        if programs.len() == before {
            return Err(Failure::Input(format!("there are no programs in {}", path.display())));
        }
    }
    output::keep_apart(args.stats.as_deref(), &programs)?;

    // One bad file among many must not cost the table of the others.
    let (mut table, mut refused) = (Table::default(), 0);
    let bar = ProgressBar::new(programs.len() as u64);
    for path in bar.wrap_iter(programs.iter()) {
        match measure(&comparison, path) {
            Ok(entry) => table.push(entry),
            Err(failure @ Failure::Internal(_)) => return Err(failure),
            Err(failure) => {
                bar.suspend(|| failure.report());
                refused += 1;
            }
        }
    }
    bar.finish_and_clear();
    if !table.entries().is_empty() {
        output::print(&table.to_string())?;
        args.stats.iter().try_for_each(|path| output::write_stats(path, &table))?;
    }
    match (table.has_differences(), refused) {
        (true, _) => Err(Failure::Input("some results do not behave like their input".to_owned())),
        (_, 0) => Ok(()),
        _ => Err(Failure::Input(format!("{refused} of {} files were left out", programs.len()))),
    }
}

/// Adds `path`, or the programs below it in name order. Links to folders are not followed.
fn collect(path: &Path, programs: &mut Vec<PathBuf>) -> io::Result<()> {
    if !fs::metadata(path)?.is_dir() {
        programs.push(path.to_owned());
        return Ok(());
    }
    let mut entries: Vec<fs::DirEntry> = fs::read_dir(path)?.collect::<io::Result<_>>()?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        if entry.file_type()?.is_dir() {
            collect(&entry.path(), programs)?;
        } else if Format::of_path(entry.path()).is_some() {
            programs.push(entry.path());
        }
    }
    Ok(())
}

fn measure(comparison: &Comparison, path: &Path) -> Result<Entry, Failure> {
    let source = Source::load(path, None)?;
    let module = source.module()?;
    let samples = source.text().map_or(Vec::new(), |text| samples_in(&text));
    let entry = comparison.measure(&source.name, &module, &samples);
    entry.map_err(|error| blame(error, &source))
}
