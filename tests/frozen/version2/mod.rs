//! A user of what the second release added. FROZEN: do not edit anything in this folder.

mod extending;
mod items;
mod optimizing;
#[cfg(feature = "wasm")]
mod shipping;

use eggress::formats::eir;
use eggress::interp::{Interpreter, Run};
use eggress::ir::{Const, Func, Module};
use eggress::rules::RuleSet;

/// Three operations that `FACTOR` makes two of.
const PRODUCTS: &str = "func @main(a: i64, b: i64, c: i64) {
  x = mul a, b
  y = mul a, c
  z = add x, y
  print z
  return
}";
const FACTOR: &str = "rule factor: (add (mul ?a ?b) (mul ?a ?c)) ~> (mul ?a (add ?b ?c))";

fn parse(text: &str) -> Module {
    eir::parse(text).unwrap()
}

fn named(module: &Module, name: &str) -> Func {
    module.func_named(name).unwrap()
}

fn only(text: &str) -> RuleSet {
    let mut rules = RuleSet::empty();
    rules.add_text("own.rules", text).unwrap();
    rules
}

fn run<'m>(module: &'m Module, args: &[i64]) -> Run<'m> {
    let args: Vec<Const> = args.iter().map(|&arg| Const::I64(arg)).collect();
    Interpreter::new(module).profile().run(named(module, "main"), &args)
}
