//! A user of the first release. FROZEN: do not edit anything in this folder.

mod building;
mod extending;
mod items;
mod optimizing;

use eggress::formats::eir;
use eggress::interp::Interpreter;
use eggress::ir::{Const, Module};

/// Sums the numbers below `n`, in a new box each time.
const BOXED: &str = "struct Box { value: i64 }
func @main(n: i64) {
entry:
  sum = new Box(0)
  i = const i64 0
  jump test
test:
  more = lt i, n
  branch more, body, done
body:
  old = getfield sum, Box.value
  total = add old, i
  sum = new Box(total)
  i = add i, 1
  jump test
done:
  result = getfield sum, Box.value
  print result
  return
}";

fn parse(text: &str) -> Module {
    eir::parse(text).unwrap()
}

/// What `@main` prints, and how often it allocates.
fn run(module: &Module, args: &[i64]) -> (String, u64) {
    let args: Vec<Const> = args.iter().map(|&arg| Const::I64(arg)).collect();
    let run = Interpreter::new(module).run(module.func_named("main").unwrap(), &args);
    assert!(run.result.is_ok(), "{:?}", run.result);
    (run.output, run.counts.allocs)
}
