//! Runs the rules with a scheduler of one's own choosing, and lets eggress extract the result.

use std::error::Error;

use eggress::egg::{BackoffScheduler, Runner};
use eggress::formats::eir;
use eggress::ir::{Body, Func, Module};
use eggress::region::{self, Analysis, Node, Rewrite, Speed};
use eggress::rules::RuleSet;

const PROGRAM: &str = "
func @f(a: i64, b: i64, c: i64, d: i64) -> i64 {
entry:
  ab = mul a, b
  ca = mul c, a
  ad = mul a, d
  s = add ab, ca
  t = add s, ad
  return t
}";

fn main() -> Result<(), Box<dyn Error>> {
    let mut module: Module = eir::parse(PROGRAM)?;
    let f: Func = module.func_named("f").ok_or("there is no @f")?;
    let mut body: Body = module.funcs[f].body.take().ok_or("@f has no body")?;
    let rewrites: Vec<Rewrite> = region::rewrites(&RuleSet::shipped());

    region::search_windows(&mut body, &module, 100, &Speed, |egraph| {
        let runner: Runner<Node, Analysis> = Runner::default()
            .with_egraph(egraph)
            .with_scheduler(BackoffScheduler::default().with_initial_match_limit(200))
            .with_iter_limit(5)
            .run(&rewrites);
        for (round, iteration) in runner.iterations.iter().enumerate() {
            println!("round {round}: {} nodes, {:?}", iteration.egraph_nodes, iteration.applied);
        }
        runner.egraph
    });

    assert_eq!(body.insts().count(), 3);
    module.funcs[f].body = Some(body);
    print!("{}", eir::print(&module));
    Ok(())
}
