//! The rules do the rewriting, and the optimizer reports what they did.

mod bounds;
mod credit;
mod extractors;
mod graphs;
mod heap_rules;
mod inferred_holds;
mod long_functions;
mod own_passes;
mod proofs;
mod remarks;
mod rules_do_the_work;
mod samples;

use eggress::formats::eir;
use eggress::interp::{Interpreter, Run};
use eggress::ir::{Const, Module};
use eggress::{Level, Optimizer, Report};

const STRAIGHT_LINE: &str = include_str!("../../examples/programs/straight_line.eir");
const BOXED_LOOP: &str = include_str!("../../examples/programs/boxed_loop.eir");
const RARE_ESCAPE: &str = include_str!("../../examples/programs/rare_escape.eir");

fn optimized(text: &str, optimizer: Optimizer) -> (Module, Report) {
    optimized_at(Level::O1, text, optimizer)
}

fn optimized_at(level: Level, text: &str, optimizer: Optimizer) -> (Module, Report) {
    let mut module = eir::parse(text).unwrap_or_else(|faults| panic!("{faults}"));
    let report = optimizer.level(level).verify_each(true).optimize(&mut module);
    (module, report.unwrap_or_else(|error| panic!("{error}")))
}

fn run<'a>(module: &'a Module, args: &[i64]) -> Run<'a> {
    let args: Vec<_> = args.iter().copied().map(Const::I64).collect();
    Interpreter::new(module).run(module.func_named("main").unwrap(), &args)
}

/// The executed allocations, loads, stores and copies, once the behaviour is seen to be the same.
fn counts(text: &str, optimizer: Optimizer, args: &[i64]) -> [u64; 4] {
    let (input, output) = (eir::parse(text).unwrap(), optimized(text, optimizer).0);
    let (before, after) = (run(&input, args), run(&output, args));
    assert_eq!(before.observation(), after.observation());
    [after.counts.allocs, after.counts.loads, after.counts.stores, after.counts.copies]
}
