use eggress::egg::Runner;
use eggress::flow::place_phis;
use eggress::formats::eir;
use eggress::ir::{Const, Op};
use eggress::region::{self, BlockGraph};
use eggress::rules::{Operator, RuleSet};
use eggress::{Error, Optimizer};

use crate::{BOXED_LOOP, RARE_ESCAPE, STRAIGHT_LINE, counts, optimized, run};

fn without(names: &[&str]) -> Optimizer {
    let mut rules = RuleSet::shipped();
    names.iter().for_each(|name| rules.disable(name).unwrap());
    Optimizer::new().rules(rules)
}

/// The shipped files, passed through `edit` and loaded as a user's.
fn edited(edit: impl Fn(String) -> String) -> RuleSet {
    let folder = tempfile::tempdir().unwrap();
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/rewrites")).unwrap() {
        let path = entry.unwrap().path();
        let text = edit(std::fs::read_to_string(&path).unwrap());
        std::fs::write(folder.path().join(path.file_name().unwrap()), text).unwrap();
    }
    let mut rules = RuleSet::empty();
    rules.add_path(folder.path()).unwrap();
    rules
}

#[test]
fn the_shipped_rules_remove_everything() {
    assert_eq!(counts(STRAIGHT_LINE, Optimizer::new(), &[3, 4]), [0, 0, 0, 0]);
    assert_eq!(counts(BOXED_LOOP, Optimizer::new(), &[100]), [0, 0, 0, 0]);
    assert_eq!(counts(RARE_ESCAPE, Optimizer::new(), &[1000])[0], 10);
}

#[test]
fn without_rules_allocations_loads_stores_and_copies_stay() {
    let none = || Optimizer::new().rules(RuleSet::empty());
    assert_eq!(counts(STRAIGHT_LINE, none(), &[3, 4]), [2, 4, 4, 1]);
    assert_eq!(counts(BOXED_LOOP, none(), &[100]), [101, 101, 100, 0]);
}

#[test]
fn without_rules_nothing_is_folded() {
    let text = "func @main() {\nentry:\n  x = add 1, 2\n  print x\n  return\n}";
    let print = |optimizer| eir::print(&optimized(text, optimizer).0);
    assert!(print(Optimizer::new().rules(RuleSet::empty())).contains("add 1, 2"));
    assert!(print(Optimizer::new()).contains("print 3"));
}

#[test]
fn disabling_a_rule_brings_back_what_it_removed() {
    assert_eq!(counts(STRAIGHT_LINE, without(&["lazy-malloc"]), &[3, 4]), [2, 0, 4, 0]);
    assert_eq!(counts(BOXED_LOOP, without(&["lazy-malloc"]), &[100])[0], 101);

    let copy =
        "func @main(x: i64) {\nentry:\n  y = same_as x\n  z = add y, 0\n  print z\n  return\n}";
    let (module, _) = optimized(copy, without(&["same-as"]));
    assert_eq!(run(&module, &[1]).counts.copies, 1);
    assert!(!eir::print(&module).contains("add"));

    let reload = "struct Box { value: i64 }
        global kept: ref Box
        func @main(x: i64) {
        entry:
          p = malloc Box
          setglobal kept, p
          setfield p, Box.value, x
          y = getfield p, Box.value
          print y
          return
        }";
    assert_eq!(counts(reload, Optimizer::new(), &[1]), [1, 0, 2, 0]);
    assert_eq!(counts(reload, without(&["get-setfield"]), &[1]), [1, 1, 2, 0]);
}

#[test]
fn rule_names_mean_nothing() {
    let renamed = edited(|text| text.replace("\nrule ", "\nrule renamed-"));
    assert!(renamed.iter().all(|rule| rule.name().starts_with("renamed-")));
    for text in [STRAIGHT_LINE, BOXED_LOOP, RARE_ESCAPE] {
        let (shipped, _) = optimized(text, Optimizer::new());
        let (module, report) = optimized(text, Optimizer::new().rules(renamed.clone()));
        assert_eq!(eir::print(&module), eir::print(&shipped));
        assert!(report.stats.rules.contains_key("renamed-lazy-malloc"));
    }
}

#[test]
fn the_right_side_of_a_heap_rule_decides_the_result() {
    let text = "struct Box { value: i64 }
        func @main(x: i64) {
        entry:
          p = malloc Box
          setfield p, Box.value, x
          y = getfield p, Box.value
          print y
          return
        }";
    let printed = |from: &str, to: &str| {
        let rules = edited(|text| text.replacen(from, to, 1));
        run(&optimized(text, Optimizer::new().rules(rules)).0, &[5]).output
    };
    assert_eq!(printed("no such text", ""), "5\n");
    assert_eq!(
        printed("(vset _ ?p ?f ?v) ?p ?f) => ?v", "(vset _ ?p ?f ?v) ?p ?f) => (add ?v 1)"),
        "6\n"
    );
    assert_eq!(printed("=> (vset ?h ?p ?f ?v) if", "=> (vset ?h ?p ?f (mul ?v ?v)) if"), "25\n");
}

#[test]
fn a_stock_runner_applies_the_heap_rules() {
    let module = eir::parse(
        "struct Pair { a: i64, b: i64, c: i64 }
        extern func @sink(ref Pair)
        func @f(x: i64) -> (i64, i64, i64, i64) {
        entry:
          p = malloc Pair
          setfield p, Pair.a, 1
          first = getfield p, Pair.a
          setfield p, Pair.a, x
          setfield p, Pair.b, 2
          second = getfield p, Pair.a
          unwritten = getfield p, Pair.c
          call @sink(p)
          unknown = getfield p, Pair.a
          return first, second, unwritten, unknown
        }",
    )
    .unwrap();
    let mut body = module.bodies().next().unwrap().1.clone();
    place_phis(&mut body);
    let block = &body.blocks[body.entry()];
    assert!(matches!(block.insts[0].op, Op::Malloc(_)));

    let graph = BlockGraph::load(&module, &body, body.entry());
    let class = |value| graph.class_of(value).unwrap();
    let [first, second, unwritten, unknown] = [0, 1, 2, 3].map(|at| class(block.term.args[at]));
    let (x, object) = (class(body.params[0]), class(block.insts[0].results[0]));
    let store = graph.heap_after(1).unwrap();
    assert_eq!(graph.egraph[first].data.constant, None);

    let rewrites = region::rewrites(&RuleSet::shipped());
    let runner = Runner::default().with_egraph(graph.egraph).run(&rewrites);
    let egraph = runner.egraph;
    let has = |class, wanted| egraph[class].iter().any(|node| node.operator() == Some(wanted));
    assert!(has(object, Operator::Virtual) && has(store, Operator::VSet));
    assert_eq!(egraph[first].data.constant, Some(Const::I64(1)));
    assert_eq!(egraph.find(second), egraph.find(x));
    assert_eq!(egraph[unwritten].data.constant, Some(Const::I64(0)));
    assert_ne!(egraph.find(unknown), egraph.find(x));
    assert_eq!(egraph.analysis.conflict, None);
}

#[test]
fn rules_that_disagree_about_a_constant_are_named() {
    let mut rules = RuleSet::shipped();
    rules.add_text("bad.rules", "rule off-by-one: (sub ?x ?x) => 1").unwrap();
    let text = "func @main(x: i64) {\nentry:\n  y = sub x, x\n  print y\n  return\n}";
    let error = Optimizer::new().rules(rules).optimize(&mut eir::parse(text).unwrap()).unwrap_err();
    let Error::FalseRule { source, .. } = &error else { panic!("{error}") };
    assert_eq!(source.rules[0], "off-by-one");
    assert_eq!(source.values, [Const::I64(1), Const::I64(0)]);
}

#[test]
fn a_rule_that_loops_is_named_and_the_output_stays_right() {
    let looping = || {
        let mut rules = RuleSet::empty();
        rules
            .add_text("loop.rules", "rule grow: (add ?x ?y) => (add (add ?x 1) (add ?y -1))")
            .unwrap();
        Optimizer::new().rules(rules)
    };
    counts(STRAIGHT_LINE, looping(), &[3, 4]);
    assert_eq!(optimized(STRAIGHT_LINE, looping()).1.stats.over_budget, ["grow"]);
}
