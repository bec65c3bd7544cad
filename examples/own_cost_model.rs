//! Prices operations for another machine, so that saturation extracts other code.

use std::error::Error;

use eggress::Optimizer;
use eggress::formats::eir;
use eggress::ir::{Module, Op, Prim, Target, Type};
use eggress::region::{CostModel, Size};
use eggress::rules::RuleSet;

const PROGRAM: &str = "
export func @f(x: i64) -> i64 {
  y = mul x, 9
  return y
}";

/// A machine that multiplies in software.
struct NoMultiplier;

impl CostModel for NoMultiplier {
    fn operation(&self, op: Op, _: Type, target: &Target) -> u32 {
        if op == Op::Prim(Prim::Mul) { 40 } else { target.cost(op) }
    }
}

fn optimized(optimizer: Optimizer) -> Result<String, Box<dyn Error>> {
    let mut module: Module = eir::parse(PROGRAM)?;
    optimizer.optimize(&mut module)?;
    Ok(eir::print(&module))
}

fn main() -> Result<(), Box<dyn Error>> {
    // `~>` only offers its right side, and the cost model chooses.
    let mut rules: RuleSet = RuleSet::shipped();
    rules.add_text("nine.rules", "rule times-nine: (mul ?x 9) ~> (add (shl ?x 3) ?x)")?;
    let optimizer: Optimizer = Optimizer::new().rules(rules);
    let small: String = optimized(optimizer.clone().cost_model(Size))?;
    let own: String = optimized(optimizer.cost_model(NoMultiplier))?;
    println!("// for size\n{small}\n// with no multiplier\n{own}");
    assert!(small.contains("mul") && !own.contains("mul"));
    Ok(())
}
