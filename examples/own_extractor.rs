//! Extracts the code that finishes soonest on a machine that runs many operations at once.

use std::error::Error;

use eggress::formats::eir;
use eggress::region::{Choices, EGraph, Extractor, Picks};
use eggress::{Level, Optimizer};

const PROGRAM: &str = "
export func @f(a: i64, b: i64, c: i64, d: i64) -> i64 {
  x = mul a, b
  y = mul x, c
  z = mul y, d
  return z
}";

/// Minimizes the longest chain of operations, whatever their sum.
struct Latency;

impl Extractor for Latency {
    fn pick(&self, choices: &Choices, _: &EGraph) -> Result<Picks, Box<dyn Error + Send + Sync>> {
        // A way that is ready for the first root is ready for all.
        let deadline = choices.roots.iter().map(|root| root.place).min().unwrap_or(0);
        let mut picks: Picks = Picks::new();
        let mut times: Vec<f64> = vec![f64::INFINITY; choices.ways.len()];
        let mut is_falling = true;
        while std::mem::take(&mut is_falling) {
            for (class, ways) in choices.ways.iter().enumerate() {
                for (index, way) in ways.iter().enumerate().filter(|it| it.1.ready <= deadline) {
                    let start = way.operands.iter().map(|&it| times[it]).fold(0.0, f64::max);
                    if start + way.price < times[class] {
                        (times[class], is_falling) = (start + way.price, true);
                        picks.insert(class, index);
                    }
                }
            }
        }
        // What is ready only later stays as the code had it.
        for class in (0..choices.ways.len()).filter(|&class| !choices.ways[class].is_empty()) {
            picks.entry(class).or_insert(0);
        }
        Ok(picks)
    }

    fn overrules_prices(&self) -> bool {
        true
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut module = eir::parse(PROGRAM)?;
    Optimizer::new().level(Level::O3).extractor(Latency).optimize(&mut module)?;
    print!("{}", eir::print(&module));

    // Two of the three products need nothing but parameters.
    let (_, body) = module.bodies().next().ok_or("there is no code")?;
    let first = body.insts().filter(|inst| inst.args.iter().all(|arg| body.params.contains(arg)));
    assert_eq!((first.count(), body.insts().count()), (2, 3));
    Ok(())
}
