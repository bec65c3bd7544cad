//! The flags that set up an [`Optimizer`], and running it with a progress bar.

use std::fmt::Display;
use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use eggress::analysis::verify;
use eggress::flow::Strategy;
use eggress::ir::{Form, Module};
use eggress::profile::Profile;
use eggress::rules::RuleSet;
use eggress::{Error, Level, Optimizer, Pass, Pipeline, Report};
use indicatif::{ProgressBar, ProgressStyle};

use super::choice::choice;
use super::failure::{Failure, remark};
use super::input::Source;

/// A run that ends sooner shows no progress bar.
const PATIENCE: Duration = Duration::from_millis(500);

/// Which rules are used.
#[derive(clap::Args)]
#[command(next_help_heading = "Rules")]
pub struct RuleOptions {
    /// Also use this rule file, or the `*.rules` files of this folder.
    #[arg(long = "rules", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Leave out the shipped rules.
    #[arg(long)]
    no_default_rules: bool,
    /// Switch off one rule.
    #[arg(long, value_name = "NAME")]
    disable_rule: Vec<String>,
}

impl RuleOptions {
    pub fn are_default(&self) -> bool {
        self.paths.is_empty() && !self.no_default_rules && self.disable_rule.is_empty()
    }

    pub fn files(&self) -> Vec<PathBuf> {
        rule_files(&self.paths)
    }

    pub fn load(&self) -> Result<RuleSet, Failure> {
        let mut rules = if self.no_default_rules { RuleSet::empty() } else { RuleSet::shipped() };
        self.paths.iter().try_for_each(|path| rules.add_path(path))?;
        self.disable_rule.iter().try_for_each(|name| rules.disable(name))?;
        Ok(rules)
    }
}

/// `paths`, and the rule files in those that are folders. What cannot be read is refused when the
/// rules are loaded.
pub fn rule_files(paths: &[PathBuf]) -> Vec<PathBuf> {
    let is_rules =
        |path: &PathBuf| path.extension().is_some_and(|it| it.eq_ignore_ascii_case("rules"));
    let entries = paths.iter().flat_map(fs::read_dir).flatten().flatten();
    entries.map(|entry| entry.path()).filter(is_rules).chain(paths.iter().cloned()).collect()
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Emit {
    Ssa,
    Locals,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Optimization")]
pub struct Options {
    /// How hard to try: 0 only reads and writes, 1 rewrites, 2 also saturates, 3 has larger budgets, s is 2 without growth.
    #[arg(short = 'O', value_parser = choice(Level::ALL, Level::name), default_value = "2", overrides_with = "level")]
    level: Level,
    /// Let the uncompressed code grow by this whole number of percent, in place of the usual limits.
    #[arg(long, value_name = "PERCENT")]
    max_growth: Option<u32>,
    /// Optimize for the runs that this profile counted. Several add up.
    #[arg(long = "profile", value_name = "FILE")]
    profiles: Vec<PathBuf>,
    /// Never inline the functions with such a name, written without `@`. `*` is any text.
    #[arg(long, value_name = "PATTERN")]
    no_inline: Vec<String>,
    /// Neither optimize, inline nor copy the functions with such a name.
    #[arg(long, value_name = "PATTERN")]
    skip: Vec<String>,
    /// Promise that the host neither looks into nor compares the objects that it gets as `any` or `externref`.
    #[arg(long)]
    closed_world: bool,
    /// What simplifies straight-line code.
    #[arg(long, value_parser = choice(Pipeline::ALL, Pipeline::name), default_value = "egraph")]
    pipeline: Pipeline,
    /// The number of threads, which does not change the result [default: one per core].
    #[arg(short = 'j', long = "jobs", value_name = "N", value_parser = clap::value_parser!(u16).range(..=1024))]
    threads: Option<u16>,
    /// The form of `.eir` output. Other formats always use locals.
    #[arg(long, value_name = "FORM", default_value = "ssa")]
    emit: Emit,
    /// Which values may share a local when SSA is left.
    #[arg(long, value_name = "STRATEGY", value_parser = choice(Strategy::ALL, Strategy::name), default_value_t)]
    coalesce: Strategy,
    /// Run just these passes, in this order.
    #[arg(long, value_name = "A,B,...", value_delimiter = ',', value_parser = choice(Pass::ALL, Pass::name))]
    passes: Option<Vec<Pass>>,
    /// Verify the code after every pass.
    #[arg(long)]
    verify_each: bool,
    #[command(flatten)]
    rules: RuleOptions,
}

impl Options {
    pub fn optimizer(&self) -> Result<Optimizer, Failure> {
        let optimizer = Optimizer::new()
            .level(self.level)
            .pipeline(self.pipeline)
            .threads(self.threads())
            .emit(if matches!(self.emit, Emit::Ssa) { Form::Ssa } else { Form::Locals })
            .coalesce(self.coalesce)
            .closed_world(self.closed_world)
            .verify_each(self.verify_each)
            .rules(self.rules.load()?);
        let optimizer = self.max_growth.into_iter().fold(optimizer, Optimizer::max_growth);
        let optimizer = self.profile()?.into_iter().fold(optimizer, Optimizer::profile);
        let optimizer = self.no_inline.iter().fold(optimizer, |it, name| it.no_inline(name));
        let optimizer = self.skip.iter().fold(optimizer, |it, name| it.skip(name));
        Ok(self.passes.iter().cloned().fold(optimizer, Optimizer::passes))
    }

    pub fn threads(&self) -> usize {
        self.threads.map_or(0, usize::from)
    }

    /// The files that these flags read, which no output may replace.
    pub fn files(&self) -> Vec<PathBuf> {
        [self.profiles.clone(), self.rules.files()].concat()
    }

    /// The sum of the profiles, if there are any.
    fn profile(&self) -> Result<Option<Profile>, Failure> {
        let mut total: Option<Profile> = None;
        for path in &self.profiles {
            let name = path.display();
            let refuse =
                |why: &dyn Display| Failure::Input(format!("cannot use the profile {name}: {why}"));
            let bytes = fs::read(path).map_err(|it| Failure::of_io(&format!("read {name}"), it))?;
            let profile = Profile::read(&bytes).map_err(|cause| refuse(&cause))?;
            let first = self.profiles[0].display();
            total.get_or_insert_with(|| Profile::new(profile.program)).add(&profile).map_err(
                |_| refuse(&format_args!("it belongs to another program than {first} does")),
            )?;
        }
        Ok(total)
    }
}

/// Optimizes the module that `read` gives for `source`. What does not verify is never handed on.
pub fn optimize(
    optimizer: &Optimizer,
    source: &Source,
    read: impl Fn() -> Result<Module, Failure>,
) -> Result<(Module, Report), Failure> {
    let attempt = |optimizer: Optimizer| -> Result<(Module, Report), Failure> {
        let mut module = read()?;
        let outcome = with_progress(optimizer, &mut module);
        Ok((module, outcome.map_err(|error| blame(error, source))?))
    };
    let (module, report) = attempt(optimizer.clone())?;
    let faults = match verify(&module) {
        Ok(()) => return Ok((module, report)),
        Err(faults) => faults,
    };
    // A run is repeatable, so a second one with all the checks names the pass.
    attempt(optimizer.clone().verify_each(true))?;
    let about = "internal error: the result is ill-formed; please report it with the input";
    Err(Failure::Internal(format!("{about}\n{}", source.locate(faults))))
}

/// Tells what a run left undone.
pub fn warn_about(report: &Report) {
    for pattern in &report.unmatched_patterns {
        remark(&format!("warning: no function with code has a name that matches `{pattern}`"));
    }
    for name in &report.stats.unoptimized {
        remark(&format!("warning: `@{name}` is not optimized: it would need too many phis"));
    }
}

/// The bar hides itself unless standard error is a terminal.
fn with_progress(optimizer: Optimizer, module: &mut Module) -> Result<Report, Error> {
    let style = ProgressStyle::with_template("{msg:>16} {bar:40} {pos}/{len} functions");
    let bar = ProgressBar::no_length().with_style(style.expect("a valid template"));
    let (shown, started) = (bar.clone(), Instant::now());
    let optimizer = optimizer.on_progress(move |pass, done, total| {
        if !shown.is_hidden() && started.elapsed() > PATIENCE {
            shown.set_length(total as u64);
            shown.set_position(done as u64);
            shown.set_message(pass.name());
        }
    });
    let outcome = optimizer.optimize(module);
    bar.finish_and_clear();
    outcome
}

/// Whose fault it is that the program of `source` could not be optimized.
pub fn blame(error: Error, source: &Source) -> Failure {
    match error {
        Error::Invalid(faults) => source.refuse(faults),
        Error::Mismatch(faults) => Failure::Faults(vec![faults]),
        Error::Profile(cause) => {
            Failure::Input(format!("cannot use the profile for {}: {cause}", source.name))
        }
        Error::Internal { .. } => Failure::Internal(error.to_string()),
        _ => Failure::Input(error.to_string()),
    }
}
