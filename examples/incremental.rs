//! Adds a function to an optimized module, and optimizes only that.

use eggress::Optimizer;
use eggress::formats::eir;
use eggress::ir::{Func, FunctionBuilder, Module, Op, Signature, Type, Var};

const LIBRARY: &str = "
struct Box { value: i64 }

func @box(x: i64) -> ref Box {
  p = new Box(x)
  return p
}

func @unbox(p: ref Box) -> i64 {
  x = getfield p, Box.value
  return x
}";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let optimizer: Optimizer = Optimizer::new().incremental(true);
    let mut module: Module = eir::parse(LIBRARY)?;
    optimizer.optimize(&mut module)?;

    let wrap: Func = module.func_named("box").ok_or("no @box")?;
    let unwrap: Func = module.func_named("unbox").ok_or("no @unbox")?;
    let round_trip: Func = module.declare("round_trip", Signature::new([Type::I64], [Type::I64]));
    let mut f: FunctionBuilder<'_> = FunctionBuilder::new(&mut module, round_trip);
    let x: Var = f.param(0, "x");
    let boxed: Var = f.value(Op::Call(wrap), x);
    let back: Var = f.value(Op::Call(unwrap), boxed);
    f.ret(back);
    f.finish()?;

    optimizer.optimize(&mut module)?;
    let text: String = eir::print(&module);
    print!("{text}");
    assert!(!text.contains("call @"));
    Ok(())
}
