//! Uses eggress as a Wasm GC back end, and runs the result on Node 22 or later.
//!
//!     cargo run --example wasm_backend
//!
//! `EGGRESS_NODE` names the program to run if it is not `node`.

use std::error::Error;
use std::ffi::OsString;
use std::process::{Command, ExitStatus};

use eggress::Optimizer;
use eggress::formats::{Format, eir};
use eggress::ir::Module;

const PROGRAM: &str = "
struct Pair { previous: i64, current: i64 }

generator @fibonacci() yields i64 {
entry:
  pair = new Pair(0, 1)
  jump step
step:
  previous = getfield pair, Pair.previous
  current = getfield pair, Pair.current
  yield current
  next = add previous, current
  pair = new Pair(current, next)
  jump step
}

func @main(limit: i64) {
entry:
  numbers = call @fibonacci()
  jump next
next:
  more, number = resume numbers
  small = lt number, limit
  branch small, show, done
show:
  print number
  jump next
done:
  return
}";

fn main() -> Result<(), Box<dyn Error>> {
    let mut module: Module = eir::parse(PROGRAM)?;
    Format::Wasm.prepare(&mut module);
    Optimizer::new().optimize(&mut module)?;

    let file: tempfile::NamedTempFile = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, Format::Wasm.write(&module)?)?;

    let node: OsString = std::env::var_os("EGGRESS_NODE").unwrap_or("node".into());
    let host: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/wasm_host.mjs");
    let status: ExitStatus = Command::new(node).arg(host).arg(file.path()).arg("100").status()?;
    if status.success() {
        Ok(())
    } else {
        Err("the engine failed; it must be Node 22 or later".into())
    }
}
