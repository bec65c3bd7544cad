//! Takes one block into an `egg::EGraph`, runs a stock `Runner` with the shipped rules, and takes
//! it back. No other pass runs, and yet its allocations, loads and copies are gone.

use std::error::Error;

use eggress::egg::Runner;
use eggress::flow::place_phis;
use eggress::formats::eir;
use eggress::interp::Interpreter;
use eggress::ir::{Const, Module, Op};
use eggress::region::{self, BlockGraph, Speed};
use eggress::rules::RuleSet;

fn main() -> Result<(), Box<dyn Error>> {
    let original = eir::parse(include_str!("programs/straight_line.eir"))?;
    let mut module = original.clone();
    let main = module.func_named("main").ok_or("there is no @main")?;
    let mut body = module.funcs[main].body.take().ok_or("@main has no code")?;
    place_phis(&mut body);

    let mut graph = BlockGraph::load(&module, &body, body.entry());
    let runner: Runner<_, _> = Runner::default().with_egraph(graph.egraph).with_iter_limit(6);
    graph.egraph = runner.run(&region::rewrites(&RuleSet::shipped())).egraph;
    graph.extract(&mut body, &module, &Speed);

    let is_left = |op: Op| op.is_allocation() || op.is_load() || op.is_store() || op == Op::SameAs;
    assert!(!body.insts().any(|inst| is_left(inst.op)));
    module.funcs[main].body = Some(body);
    print!("{}", eir::print(&module));

    let printed = |module: &Module| {
        Interpreter::new(module).run(main, &[Const::I64(3), Const::I64(4)]).observation()
    };
    assert_eq!(printed(&module), printed(&original));
    Ok(())
}
