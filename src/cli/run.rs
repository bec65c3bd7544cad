//! `eggress run`: calls `@main` in the reference interpreter.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use eggress::diagnostic::Diagnostic;
use eggress::interp::{Cause, Error, Interpreter, parse_arguments};

use super::failure::Failure;
use super::input::Input;
use super::{STANDARD, output};

const EXAMPLES: &str = "\
Examples:
  eggress run loop.eir -- 1000
  eggress run loop.eir --profile loop.profile -- 1000
  eggress opt loop.eir | eggress run - --from eir --stats - -- 1000";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    input: Input,
    /// Write how many instructions, allocations, loads, stores and copies ran, as JSON.
    #[arg(long, value_name = "FILE")]
    stats: Option<PathBuf>,
    /// Write how often each part ran to this file, for `opt --profile`.
    #[arg(long, value_name = "FILE")]
    profile: Option<PathBuf>,
    /// Stop after about this many instructions.
    #[arg(long, value_name = "N")]
    fuel: Option<u64>,
    /// The arguments of @main, spelled as `print` writes them.
    #[arg(allow_negative_numbers = true)]
    args: Vec<String>,
}

pub fn execute(args: &Args) -> Result<(), Failure> {
    output::keep_apart(args.stats.as_deref(), &[&args.input.path])?;
    let others: Vec<&PathBuf> = args.stats.iter().chain([&args.input.path]).collect();
    output::keep_apart(args.profile.as_deref(), &others)?;
    if args.profile.as_deref() == Some(Path::new(STANDARD)) {
        return Err(Failure::Usage("a profile is binary; give `--profile` a file".to_owned()));
    }
    let source = args.input.load()?;
    let module = source.module()?;
    let missing = || Failure::Input(format!("{} has no function `@main`", source.name));
    let main = module.func_named("main").ok_or_else(missing)?;
    let values =
        parse_arguments(&module, main, &args.args).map_err(|it| Failure::Usage(it.to_string()))?;

    // A terminal gets each line at once.
    let capacity = if io::stdout().is_terminal() { 0 } else { 1 << 16 };
    let mut out = BufWriter::with_capacity(capacity, io::stdout().lock());
    let mut interpreter = Interpreter::new(&module).fuel(args.fuel.unwrap_or(u64::MAX));
    if args.profile.is_some() {
        interpreter = interpreter.profile();
    }
    let run = interpreter.output(&mut out).run(main, &values);
    let unwritable = |cause: io::Error| Failure::of_io("write the output", cause);
    out.flush().map_err(unwritable)?;
    args.stats.iter().try_for_each(|path| output::write_stats(path, &run.counts))?;
    if let Some((path, profile)) = args.profile.as_ref().zip(run.profile.as_ref()) {
        output::write(path, &profile.to_bytes())?;
    }

    let Err(Error { cause, func, pos, .. }) = run.result else { return Ok(()) };
    let fault = Diagnostic::new(pos, format!("{cause} in `@{func}`"));
    Err(match cause {
        Cause::Output(kind) => unwritable(kind.into()),
        Cause::NoDefinition(_) => source.refuse(fault.into()),
        _ => Failure::Trap(source.locate(fault.into())),
    })
}
