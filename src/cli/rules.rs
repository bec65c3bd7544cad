//! `eggress rules`: checking rules, listing them, and seeing which ones fire.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::time::Duration;

use eggress::diagnostic::Diagnostic;
use eggress::formats::{Format, eir};
use eggress::rules::{Checker, Doubt, Refutation, Rule, RuleSet, Trial, Verdict};
use eggress::{Coverage, Optimizer, Usage};
use rayon::prelude::*;

use super::choice::choice;
use super::failure::{Failure, remark};
use super::input::Source;
use super::options::{self, Options, RuleOptions, rule_files};
use super::output::{self, print};

/// Rules are checked in parallel, and reported in order, so many at a time.
const BATCH: usize = 16;

pub const EXAMPLES: &str = "\
Examples:
  eggress rules check mine.rules --replay wrong.eir
  eggress rules check rules/ --strict
  eggress rules check library.rules --with program.eir
  eggress rules list --verbose
  eggress rules coverage *.bril --rules mine.rules";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Prove or refute rules. Proofs need the `z3` program on the PATH.
    Check(Check),
    /// Show the rules in priority order.
    List {
        /// Also show each rule's reason and where it is defined.
        #[arg(short, long)]
        verbose: bool,
        #[command(flatten)]
        rules: RuleOptions,
    },
    /// Optimize programs, and count what each rule did.
    Coverage {
        /// The programs. Their extensions pick the formats.
        #[arg(value_name = "IN", required = true)]
        inputs: Vec<PathBuf>,
        /// The format of the programs, whatever their extensions.
        #[arg(long, value_name = "FORMAT", value_parser = choice(Format::ALL, Format::name), ignore_case = true)]
        from: Option<Format>,
        #[command(flatten)]
        options: Options,
    },
}

#[derive(clap::Args)]
pub struct Check {
    /// Rule files, or folders of them [default: the shipped rules].
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Check only this rule.
    #[arg(long = "rule", value_name = "NAME")]
    only: Vec<String>,
    /// How long the solver may take over one question.
    #[arg(long, value_name = "SECONDS", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    /// Write a program for `eggress run` that shows the first counterexample.
    #[arg(long, value_name = "FILE.eir")]
    replay: Option<PathBuf>,
    /// Try the rules over calls and fields with this program's functions, on the values of its
    /// `// run` lines and on random ones.
    #[arg(long, value_name = "PROGRAM")]
    with: Option<PathBuf>,
    /// Fail unless every rule is proved.
    #[arg(long)]
    strict: bool,
}

pub fn execute(command: &Command) -> Result<(), Failure> {
    match command {
        Command::Check(args) => check(args),
        Command::List { verbose, rules } => list(&rules.load()?, *verbose),
        Command::Coverage { inputs, from, options } => {
            coverage(inputs, *from, &options.optimizer()?)
        }
    }
}

fn check(args: &Check) -> Result<(), Failure> {
    output::keep_apart(args.replay.as_deref(), &rule_files(&args.paths))?;
    output::keep_apart(args.replay.as_deref(), args.with.as_slice())?;
    let mut set = RuleSet::shipped();
    let mut faults = Vec::new();
    for path in &args.paths {
        match set.add_path(path).map_err(Failure::from) {
            Err(Failure::Faults(found)) => faults.extend(found),
            outcome => outcome?,
        }
    }
    if !faults.is_empty() {
        return Err(Failure::Faults(faults));
    }
    let mut rules: Vec<&Rule> =
        args.only.iter().map(|name| set.named(name)).collect::<Result<_, _>>()?;
    if rules.is_empty() {
        rules.extend(set.iter().filter(|rule| rule.is_shipped() == args.paths.is_empty()));
    }
    rules.iter().for_each(|rule| warn_about(&set, rule));

    let mut checker = Checker::new().timeout(Duration::from_secs(args.timeout.into()));
    if let Some(path) = &args.with {
        checker = checker.trial(trial(&set, path)?);
    }
    let mut verdicts = Vec::new();
    for batch in rules.chunks(BATCH) {
        let found: Vec<Verdict> = batch.par_iter().map(|rule| checker.check(rule)).collect();
        // The exit status is the verdict, even if nobody reads the lines.
        match print(&batch.iter().zip(&found).map(describe).collect::<String>()) {
            Err(Failure::ClosedPipe) => {}
            outcome => outcome?,
        }
        verdicts.extend(found);
    }
    if verdicts.iter().any(|v| matches!(v, Verdict::Tested(Doubt::NoSolver | Doubt::NeverApplied)))
    {
        remark("note: for proofs, install the `z3` program and put it on the PATH");
    }
    if verdicts.iter().any(|it| matches!(it, Verdict::Tested(Doubt::NoProgram))) {
        remark("note: `--with PROGRAM` tries such rules with the program's own functions");
    }
    if rules.is_empty() {
        remark("note: there are no rules to check");
    }
    let refutations: Vec<&Refutation> = (verdicts.iter())
        .filter_map(|verdict| if let Verdict::Refuted(why) = verdict { Some(why) } else { None })
        .collect();
    if refutations.is_empty() {
        let unproved = verdicts.iter().filter(|it| !matches!(it, Verdict::Proved)).count();
        if args.strict && unproved > 0 {
            return Err(some_are(unproved, rules.len(), "not proved"));
        }
        return Ok(());
    }
    if let Some(path) = &args.replay {
        let program = refutations.iter().find_map(|why| match why {
            Refutation::Counterexample(found) => found.program.as_ref(),
            _ => None,
        });
        match program {
            Some(program) => output::write(path, eir::print(program).as_bytes())?,
            None => remark("note: no counterexample here can be written as a program"),
        }
    }
    Err(some_are(refutations.len(), rules.len(), "wrong"))
}

fn trial(rules: &RuleSet, path: &Path) -> Result<Trial, Failure> {
    let source = Source::load(path, None)?;
    let module = source.module()?;
    let runs = Trial::runs_in(&source.text().unwrap_or_default(), &module)
        .map_err(|faults| source.refuse(faults))?;
    if runs.is_empty() {
        remark("note: the program has no `// run` line, so only random values are tried");
    }
    Trial::new(rules, module, &runs).map_err(|faults| Failure::Faults(vec![faults]))
}

fn some_are(some: usize, all: usize, what: &str) -> Failure {
    let verb = if some == 1 { "is" } else { "are" };
    Failure::Input(format!("{some} of the {all} checked {verb} {what}"))
}

fn warn_about(set: &RuleSet, rule: &Rule) {
    for Diagnostic { pos, message, help, .. } in set.warnings(rule) {
        remark(&format!("warning: in `{}`, {message}\n  --> {}:{pos}", rule.name(), rule.file()));
        if let Some(help) = help {
            remark(&format!("  help: {help}"));
        }
    }
}

fn describe((rule, verdict): (&&Rule, &Verdict)) -> String {
    let detail = match verdict {
        Verdict::Tested(Doubt::NoSolver) => String::new(),
        Verdict::Tested(doubt) => format!(" ({doubt})"),
        Verdict::Refuted(why) => {
            format!("\n--> {}:{}\n{why}", rule.file(), rule.pos()).replace('\n', "\n  ")
        }
        _ => String::new(),
    };
    format!("{}: {}{detail}\n", rule.name(), verdict.word())
}

fn list(rules: &RuleSet, verbose: bool) -> Result<(), Failure> {
    let entry = |rule: &Rule| -> String {
        let head = format!("{} {}", rule.name(), rule.family());
        let line = format!("{}: {}\n", head.trim_end(), rule.text());
        match rule.doc() {
            _ if !verbose => line,
            "" => format!("{line}  --> {}:{}\n\n", rule.file(), rule.pos()),
            doc => format!("{line}  {doc}\n  --> {}:{}\n\n", rule.file(), rule.pos()),
        }
    };
    print(&rules.iter().map(entry).collect::<String>())
}

fn coverage(paths: &[PathBuf], from: Option<Format>, optimizer: &Optimizer) -> Result<(), Failure> {
    let mut coverage = Coverage::new(optimizer.rule_set());
    for path in paths {
        let source = Source::load(path, from)?;
        coverage.add(&options::optimize(optimizer, &source, || source.module())?.1.stats);
    }
    let (mut fired, idle): (Vec<&Usage>, Vec<&Usage>) =
        coverage.rules().iter().partition(|usage| usage.fired > 0);
    fired.sort_by_key(|usage| Reverse((usage.won, usage.fired)));

    let mut table = "    fired       won  nodes added  programs  rule\n".to_owned();
    for Usage { rule, fired, won, nodes_added, programs, .. } in &fired {
        table += &format!("{fired:>9} {won:>9} {nodes_added:>12} {programs:>9}  {rule}\n");
    }
    if !idle.is_empty() {
        table += "\nnever fired:\n";
        table.extend(idle.iter().map(|usage| format!("  {}\n", usage.rule)));
    }
    let won = fired.iter().filter(|usage| usage.won > 0).count();
    let all = coverage.rules().len();
    print(&format!("{table}\n{} of {all} rules fired, and {won} changed the code\n", fired.len()))
}
