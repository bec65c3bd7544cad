//! Proofs of why two terms are equal.

use eggress::egg::{Id, Language, Runner, SimpleScheduler};
use eggress::flow::place_phis;
use eggress::formats::eir;
use eggress::ir::{Body, Module};
use eggress::region::{self, BlockGraph, EGraph, Proof, Rewrite, Speed, Unproved};
use eggress::rules::RuleSet;

use crate::run;
use crate::samples::random_block;

fn load(text: &str) -> (Module, Body, BlockGraph) {
    let module = eir::parse(text).unwrap();
    let mut body = module.bodies().next().unwrap().1.clone();
    place_phis(&mut body);
    let graph = BlockGraph::load(&module, &body, body.entry());
    (module, body, graph)
}

fn search<'a>(
    egraph: EGraph,
    rounds: usize,
    rules: impl IntoIterator<Item = &'a Rewrite>,
) -> EGraph {
    let runner: Runner<_, _> = Runner::default().with_scheduler(SimpleScheduler);
    let runner = runner.with_time_limit(std::time::Duration::MAX).with_iter_limit(rounds);
    runner.with_egraph(egraph).run(rules).egraph
}

/// The terms of `egraph` in a graph with no merges, and the class of each there.
fn unmerged(egraph: &EGraph) -> (EGraph, Vec<Id>) {
    let (mut copy, mut ids) = (EGraph::new(egraph.analysis.clone()), Vec::new());
    for node in egraph.nodes() {
        ids.push(copy.add(node.map_children(|child| ids[usize::from(child)])));
    }
    (copy, ids)
}

/// Whether the named rule alone makes the left side equal to the right.
fn is_instance(egraph: &EGraph, rule: &Rewrite, sides: [Id; 2]) -> bool {
    let mut alone = EGraph::new(egraph.analysis.clone());
    let [left, right] = sides.map(|side| egraph.id_to_expr(side));
    let left = alone.add_expr(&left);
    let mut alone = search(alone, 1, [rule]);
    // The rule's right side has its commutative operands in the order of this graph.
    let mut ids: Vec<Id> = Vec::new();
    for node in right.as_ref() {
        let mut node = node.map_children(|child| ids[usize::from(child)]);
        if alone.lookup(node).is_none() && node.operator().is_some_and(|it| it.is_commutative()) {
            node.children_mut().swap(0, 1);
        }
        ids.push(alone.add(node));
    }
    alone.find(left) == alone.find(ids[ids.len() - 1])
}

#[test]
fn the_steps_of_a_proof_are_instances_of_their_rules_and_suffice() {
    let rules = RuleSet::shipped();
    let rewrites = region::rewrites(&rules);
    let (mut long, mut guarded, mut plain) = (0, 0, 0);
    for seed in 0..25 {
        let (module, body, graph) = load(&random_block(seed));
        let loaded = graph.egraph.nodes().len();
        let mut egraph = search(region::with_explanations(&graph.egraph), 2, &rewrites);
        let (terms, ids) = unmerged(&egraph);
        for old in (0..loaded).map(Id::from) {
            let mut all = (0..egraph.nodes().len()).rev().map(Id::from);
            let new = all.find(|&it| egraph.find(it) == egraph.find(old)).unwrap();
            let proof = Proof::of(&mut egraph, [old, new], &module, &body).unwrap();
            let mut check = terms.clone();
            for step in &proof.steps {
                let [left, right] = step.ids.map(|it| ids[usize::from(it)]);
                check.union(left, right);
                let has_guard = rules.named(&step.rule).unwrap().text().contains(" if ");
                assert_eq!(step.guard.is_some(), has_guard, "{proof}");
                if has_guard {
                    assert!(!step.to_string().contains('?'), "{proof}");
                    guarded += 1;
                } else {
                    let rule = rewrites.iter().find(|it| it.name.as_str() == step.rule).unwrap();
                    assert!(is_instance(&egraph, rule, step.ids), "seed {seed}: {step}\n{proof}");
                    plain += 1;
                }
            }
            check.rebuild();
            let [old, new] = [old, new].map(|it| check.find(ids[usize::from(it)]));
            assert_eq!(old, new, "seed {seed}: {proof}");
            long += usize::from(proof.steps.len() > 1);
        }
    }
    assert!(long > 20 && guarded > 20 && plain > 50, "{long} {guarded} {plain}");
}

#[test]
fn a_graph_with_explanations_can_be_extracted_from() {
    let (rewrites, mut changed) = (region::rewrites(&RuleSet::shipped()), 0);
    for seed in 0..25 {
        let (before, mut body, mut graph) = load(&random_block(seed));
        graph.egraph = search(region::with_explanations(&graph.egraph), 2, &rewrites);
        changed += usize::from(graph.extract(&mut body, &before, &Speed));
        let mut after = before.clone();
        after.funcs[before.func_named("main").unwrap()].body = Some(body);
        for args in [[1, 2, 3], [0, 7, 1], [5, 5, 0]] {
            assert_eq!(run(&before, &args).observation(), run(&after, &args).observation());
        }
    }
    assert!(changed > 10, "{changed}");
}

const HALVED: &str = "func @f(x: i64, y: i64) -> i64 {
  x = and x, 255
  y = add x, y
  x = div x, 2
  return x
}";

#[test]
fn a_proof_shows_guards_on_terms_and_merges_of_ones_own() {
    let mut rules = RuleSet::empty();
    rules
        .add_text("mine.rules", "rule halve: (div ?iffy 2) => (shr_u ?iffy 1)if nonneg(?iffy)")
        .unwrap();
    let (module, body, graph) = load(HALVED);
    let result = graph.class_of(body.blocks[body.entry()].term.args[0]).unwrap();
    let y = graph.class_of(body.params[1]).unwrap();
    let mut egraph = region::with_explanations(&graph.egraph).with_explanations_enabled();
    egraph = search(egraph, 1, &region::rewrites(&rules));
    egraph.union_trusted(Id::from(egraph.nodes().len() - 1), y, "a hunch");
    assert_eq!(
        Proof::of(&mut egraph, [y, result], &module, &body).unwrap().to_string(),
        "y = (div (and x 255) 2)
  (shr_u (and x 255) 1) = y  by a hunch
  (div (and x 255) 2) = (shr_u (and x 255) 1)  by halve, since nonneg((and x 255))\n"
    );
}

#[test]
fn there_is_no_proof_of_what_is_not_known() {
    let (module, body, mut graph) = load(HALVED);
    let [x, y] = [0, 1].map(|at| graph.class_of(body.params[at]).unwrap());
    let prove = |egraph: &mut EGraph, terms| Proof::of(egraph, terms, &module, &body);
    assert_eq!(prove(&mut graph.egraph, [x, x]), Err(Unproved::NoExplanations));
    let mut egraph = region::with_explanations(&graph.egraph);
    assert_eq!(prove(&mut egraph, [x, y]), Err(Unproved::NotEqual));
    assert_eq!(prove(&mut egraph, [x, 99.into()]), Err(Unproved::NoSuchTerm(99.into())));
    assert_eq!(prove(&mut egraph, [x, x]).unwrap().steps, []);
}

#[test]
fn a_proof_about_a_huge_term_stays_small() {
    let doublings = "a = rotl a, a\n".repeat(18);
    let text = format!(
        "export func @f(a: i64, b: i64, c: i64) -> i64 {{\n{doublings}x = mul a, b\ny = mul a, c\nr = add x, y\nreturn r\n}}"
    );
    let mut module = eir::parse(&text).unwrap();
    let report = eggress::Optimizer::new().trace().optimize(&mut module).unwrap();
    let proof = report.regions[0].1.iter().flat_map(|it| &it.proofs).next().unwrap();
    let text = proof.to_string();
    assert!(text.len() < 2000 && proof.abbreviations.len() > 10, "{text}");
    for word in text.split([' ', ')', '\n']).filter(|word| word.starts_with('&')) {
        assert_eq!(proof.abbreviations.iter().filter(|it| it.0 == word).count(), 1, "{text}");
    }
}
