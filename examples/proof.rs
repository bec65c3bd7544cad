//! Asks why two values are equal, and gets every rule and guard that it took.

use std::error::Error;

use eggress::egg::Runner;
use eggress::flow::place_phis;
use eggress::formats::eir;
use eggress::region::{self, BlockGraph, Proof};
use eggress::rules::RuleSet;

const PROGRAM: &str = "
struct Point { x: i64, y: i64 }
func @f(p: ref Point, a: i64, b: i64) -> i64 {
  sum = add a, b
  setfield p, Point.x, sum
  setfield p, Point.y, 0
  x = getfield p, Point.x
  back = sub x, b
  return back
}";

fn main() -> Result<(), Box<dyn Error>> {
    let module = eir::parse(PROGRAM)?;
    let mut body = module.bodies().next().ok_or("there is no code")?.1.clone();
    place_phis(&mut body);
    let graph = BlockGraph::load(&module, &body, body.entry());
    let back = graph.class_of(body.blocks[body.entry()].term.args[0]).ok_or("no result")?;
    let a = graph.class_of(body.params[1]).ok_or("`a` is not used")?;

    let runner: Runner<_, _> =
        Runner::default().with_egraph(region::with_explanations(&graph.egraph));
    let mut egraph = runner.with_iter_limit(4).run(&region::rewrites(&RuleSet::shipped())).egraph;

    let proof = Proof::of(&mut egraph, [back, a], &module, &body)?;
    print!("{proof}");
    assert!(proof.to_string().contains("by get-past-store, since distinct(.x, .y)"));

    // egg's own form has the whole term after each step, and no guards.
    println!("\n{}", egraph.explain_id_equivalence(back, a).get_flat_string());
    Ok(())
}
