//! The command line: one module for each subcommand. `docs/cli.md` is its manual.

mod choice;
mod compare;
mod explain;
mod failure;
mod input;
#[cfg(feature = "wasm")]
mod instrument;
mod interrupts;
mod last_resort;
mod opt;
mod options;
mod output;
mod rules;
mod run;
#[cfg(feature = "wasm")]
mod shipping;

use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use clap_complete::Shell;

use failure::Failure;

/// The path that stands for standard input or output.
const STANDARD: &str = "-";

const EXAMPLES: &str = "\
Examples:
  eggress opt loop.eir                     Print the optimized program
  eggress opt in.bril -o out.bril -O3      Optimize a file into another
  eggress run loop.eir --stats - -- 1000   Run @main(1000) and count what it does
  eggress explain loop.eir --html a.html   Show what each rule and pass did

Exit status: 0 on success, 1 for bad input, a refuted rule or any other error, 2 for wrong usage or
a program that traps under `run`.";

/// A compiler optimizer that removes heap allocations with e-graph rewrite rules.
#[derive(Parser)]
#[command(name = "eggress", version, after_help = EXAMPLES)]
enum Command {
    /// Optimize a program.
    Opt(opt::Args),
    /// Run a program's @main in the reference interpreter.
    Run(run::Args),
    /// Write the form of a Wasm module that counts what runs, for `opt --profile`.
    #[cfg(feature = "wasm")]
    Instrument(instrument::Args),
    /// Compare the pipelines, or your rules with the shipped ones, on some programs.
    Compare(compare::Args),
    /// Tell which rules changed what, and what became of each allocation.
    Explain(explain::Args),
    /// Check rules, list them, or see which ones fire.
    #[command(subcommand, after_help = rules::EXAMPLES)]
    Rules(rules::Command),
    /// Print a completion script for a shell.
    Completions {
        /// The shell that will read it.
        shell: Shell,
    },
}

impl Command {
    fn execute(self) -> Result<(), Failure> {
        match self {
            Self::Opt(args) => opt::execute(&args),
            Self::Run(args) => run::execute(&args),
            #[cfg(feature = "wasm")]
            Self::Instrument(args) => instrument::execute(&args),
            Self::Compare(args) => compare::execute(&args),
            Self::Explain(args) => explain::execute(&args),
            Self::Rules(command) => rules::execute(&command),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "eggress", &mut script);
                output::write(Path::new(STANDARD), &script)
            }
        }
    }
}

pub fn main() -> ExitCode {
    match last_resort::guard(|| Command::parse().execute()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => failure.report(),
    }
}
