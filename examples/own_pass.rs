//! Adds a pass to the pipeline. It strips debugging output, which lets an allocation go.

use std::error::Error;

use eggress::formats::eir;
use eggress::ir::{Module, Op};
use eggress::{Optimizer, PassContext};

const PROGRAM: &str = "
struct Box { value: i64 }
extern func @debug(ref Box)

export func @f(x: i64) -> i64 {
  box = new Box(x)
  call @debug(box)
  y = getfield box, Box.value
  return y
}";

fn strip_debugging(cx: PassContext<'_>) {
    let debug: Option<Op> = cx.module.func_named("debug").map(Op::Call);
    for block in cx.body.blocks.values_mut() {
        block.insts.retain(|inst| Some(inst.op) != debug);
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut module: Module = eir::parse(PROGRAM)?;
    Optimizer::new().add_pass("strip-debugging", strip_debugging).optimize(&mut module)?;
    let text: String = eir::print(&module);
    print!("{text}");
    assert!(text.contains("return x") && !text.contains("new Box"));
    Ok(())
}
