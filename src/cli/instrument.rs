//! `eggress instrument`: writes the form of a Wasm module that counts what runs.

use std::path::PathBuf;

use eggress::formats::{Format, decode, wasm};

use super::failure::Failure;
use super::input::Input;
use super::{STANDARD, output};

const EXAMPLES: &str = "\
Examples:
  eggress instrument app.wasm -o app.counting.wasm
  (run it, and save the bytes of its memory `eggress.profile` as app.profile)
  eggress opt app.wasm --profile app.profile -o app.opt.wasm";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    input: Input,
    /// Where the counting module goes. It is text if the name ends in `.wat`.
    #[arg(short, long, value_name = "OUT", default_value = STANDARD)]
    output: PathBuf,
}

pub fn execute(args: &Args) -> Result<(), Failure> {
    // The profile will be of no use without the input.
    output::keep_apart(Some(&args.output), &[&args.input.path])?;
    let to = Format::of_path(&args.output).unwrap_or(Format::Wasm);
    if !matches!(to, Format::Wasm | Format::Wat) {
        return Err(Failure::Usage(format!("a counting module is WebAssembly, not `{to}`")));
    }
    let source = args.input.load()?;
    let counting = match source.format {
        Format::Wasm => wasm::instrument(source.bytes()),
        Format::Wat => {
            decode(source.bytes()).and_then(|text| wasm::instrument(&wasm::assemble(&text)?))
        }
        other => {
            let fix = format!("`eggress run {} --profile FILE` writes its profile", source.name);
            return Err(Failure::Usage(format!(
                "a `.{other}` program needs no counting form; {fix}"
            )));
        }
    };
    let mut bytes = counting.map_err(|faults| source.refuse(faults))?;
    if to == Format::Wat {
        bytes = wasm::print(&bytes).map_err(|faults| source.refuse(faults))?.into_bytes();
    }
    output::keep_off_terminal(&args.output, &bytes)?;
    output::write(&args.output, &bytes)
}
