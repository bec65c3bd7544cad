//! Chooses which values may share a local when SSA is left.

use std::error::Error;

use eggress::Optimizer;
use eggress::flow::{Group, Grouping};
use eggress::formats::eir;
use eggress::ir::{Body, Form, Module, Value};

const PROGRAM: &str = "
export func @f(x: i64) -> i64 {
  tmp_square = mul x, x
  tmp_cube = mul tmp_square, x
  mixed = xor tmp_cube, x
  tmp_last = mul mixed, mixed
  return tmp_last
}";

/// Packs a front end's temporaries, and keeps the programmer's variables for a debugger.
struct Temporaries;

impl Grouping for Temporaries {
    fn group(&self, body: &Body, value: Value) -> Group {
        match body.values[value].name {
            Some(name) if !name.as_str().starts_with("tmp_") => Group::Named(name),
            _ => Group::Numbered(0),
        }
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut module: Module = eir::parse(PROGRAM)?;
    let optimizer: Optimizer = Optimizer::new().emit(Form::Locals).coalesce(Temporaries);
    let report: eggress::Report = optimizer.optimize(&mut module)?;
    print!("{}", eir::print(&module));
    assert_eq!(report.stats.coalescing.locals_after, 3);
    Ok(())
}
