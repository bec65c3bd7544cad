//! The ways to rewrite a body outside a run keep what a generator is inferred to hold.

use eggress::Optimizer;
use eggress::analysis::verify;
use eggress::egg::Runner;
use eggress::flow::place_phis;
use eggress::formats::eir;
use eggress::ir::{Body, Func, Module};
use eggress::region::{self, BlockGraph, EGraph, Speed};
use eggress::rules::RuleSet;

use crate::run;

/// `@main` closes a generator with this `code` at its `yield`. The count of the cell then shows.
fn program(code: &str) -> Module {
    let text = format!(
        "counted struct Cell {{ value: i64 }}
        global kept: ref Cell = null
        global slot: ref Cell = null
        generator @steps(c: ref Cell, n: i64) yields i64 {{
          {code}
          return
        }}
        func @main() {{
          c = new Cell(7)
          setglobal kept, c
          g = call @steps(c, 5)
          more, value = resume g
          print value
          close g
          return
        }}"
    );
    eir::parse(&text).unwrap_or_else(|faults| panic!("{}", faults.with_text(&text)))
}

/// `old` takes over the reference of the place that it is loaded from, which `c` would not.
const TAKEN_BACK: &str = "incref c
    setglobal slot, c
    old = getglobal slot
    setglobal slot, null
    yield n
    decref old
    decref c";

/// The first load and the sum can go, and the same is held.
const HARMLESS: &str = "setfield c, Cell.value, n
    a = getfield c, Cell.value
    b = add a, 0
    borrowed = getglobal kept
    yield b
    d = getfield borrowed, Cell.value
    print d
    decref c";

fn search(egraph: EGraph) -> EGraph {
    let runner = Runner::<_, _>::default().with_egraph(egraph).with_iter_limit(3);
    runner.run(&region::rewrites(&RuleSet::shipped())).egraph
}

const WAYS: [fn(&Module, Func, &mut Body); 3] = [
    |module, _, body| _ = region::search_windows(body, module, 100, &Speed, search),
    |module, _, body| {
        place_phis(body);
        let mut graph = BlockGraph::load(module, body, body.entry());
        graph.egraph = search(graph.egraph);
        graph.extract(body, module, &Speed);
    },
    |module, func, body| *body = Optimizer::new().bounds(module, func).unwrap().0,
];

/// The generator after each way, once the program is seen to behave the same.
fn rewritten(code: &str) -> [Body; 3] {
    WAYS.map(|rewrite| {
        let (before, mut after) = (program(code), program(code));
        let steps = before.func_named("steps").unwrap();
        let mut body = after.funcs[steps].body.take().unwrap();
        rewrite(&before, steps, &mut body);
        after.funcs[steps].body = Some(body.clone());
        verify(&after).unwrap();
        let text = eir::print(&after);
        assert_eq!(run(&before, &[]).observation(), run(&after, &[]).observation(), "{text}");
        body
    })
}

#[test]
fn a_load_that_takes_over_a_reference_stays() {
    let forwarded = TAKEN_BACK.replace("old = getglobal slot", "").replace("old", "c");
    let [before, after] =
        [TAKEN_BACK, &forwarded].map(|code| run(&program(code), &[]).observation());
    assert_ne!(before, after);
    for body in rewritten(TAKEN_BACK) {
        assert_eq!(body.insts().filter(|inst| inst.op.is_load()).count(), 1);
    }
}

#[test]
fn a_generator_that_holds_the_same_is_still_rewritten() {
    for body in rewritten(HARMLESS) {
        let yielded = body.insts().find(|inst| inst.op == eggress::ir::Op::Yield).unwrap();
        assert_eq!(yielded.args[..], [body.params[1]]);
    }
}
