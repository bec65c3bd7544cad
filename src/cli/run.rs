//! `eggress run`: calls `@main` in the reference interpreter.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::PathBuf;

use eggress::diagnostic::Diagnostic;
use eggress::interp::{Cause, Error, Interpreter, parse_arguments};

use super::failure::Failure;
use super::input::Input;
use super::output;

const EXAMPLES: &str = "\
Examples:
  eggress run loop.eir -- 1000
  eggress opt loop.eir | eggress run - --from eir --stats - -- 1000";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    input: Input,
    /// Write how many instructions, allocations, loads, stores and copies ran, as JSON.
    #[arg(long, value_name = "FILE")]
    stats: Option<PathBuf>,
    /// Stop after about this many instructions.
    #[arg(long, value_name = "N")]
    fuel: Option<u64>,
    /// The arguments of @main, spelled as `print` writes them.
    #[arg(allow_negative_numbers = true)]
    args: Vec<String>,
}

pub fn execute(args: &Args) -> Result<(), Failure> {
    output::keep_apart(args.stats.as_deref(), &[&args.input.path])?;
    let source = args.input.load()?;
    let module = source.module()?;
    let missing = || Failure::Input(format!("{} has no function `@main`", source.name));
    let main = module.func_named("main").ok_or_else(missing)?;
    let values =
        parse_arguments(&module, main, &args.args).map_err(|it| Failure::Usage(it.to_string()))?;

    // A terminal gets each line at once.
    let capacity = if io::stdout().is_terminal() { 0 } else { 1 << 16 };
    let mut out = BufWriter::with_capacity(capacity, io::stdout().lock());
    let interpreter = Interpreter::new(&module).fuel(args.fuel.unwrap_or(u64::MAX));
    let run = interpreter.output(&mut out).run(main, &values);
    let unwritable = |cause: io::Error| Failure::of_io("write the output", cause);
    out.flush().map_err(unwritable)?;
    args.stats.iter().try_for_each(|path| output::write_stats(path, &run.counts))?;

    let Err(Error { cause, func, pos, .. }) = run.result else { return Ok(()) };
    let fault = Diagnostic::new(pos, format!("{cause} in `@{func}`"));
    Err(match cause {
        Cause::Output(kind) => unwritable(kind.into()),
        Cause::NoDefinition(_) => source.refuse(fault.into()),
        _ => Failure::Trap(source.locate(fault.into())),
    })
}
