//! Extractors, proofs, analyses and rules about one's own functions.

use eggress::egg::Runner;
use eggress::flow::place_phis;
use eggress::formats::eir;
use eggress::ir::{Const, Op, Prim, Type};
use eggress::region::{
    self, BlockGraph, Choices, EGraph, Extractor, LocalSearch, Picks, Proof, Source, Speed, Unproved,
    WrongPicks,
};
use eggress::rules::{Checker, Doubt, Known, Operator, OwnAnalysis, RuleSet, Trial, Verdict};
use eggress::{Error, Optimizer};

use super::{FACTOR, PRODUCTS, named, only, parse, run};

type Failed = Box<dyn std::error::Error + Send + Sync>;

/// Answers as the default does, once it has seen that the choices are as promised.
struct Careful;

impl Extractor for Careful {
    fn pick(&self, choices: &Choices, egraph: &EGraph) -> Result<Picks, Failed> {
        let classes = (0..choices.ways.len()).filter(|&class| !choices.ways[class].is_empty());
        let old_price = choices.check(&classes.map(|class| (class, 0)).collect())?;
        assert!(matches!(choices.check(&Picks::new()), Err(WrongPicks::Missing(_))));
        assert_eq!(choices.ids.len(), choices.ways.len());
        for way in choices.ways.iter().flatten() {
            assert!(way.operands.iter().all(|&class| class < choices.ways.len()));
            if let Source::Input(index) = way.source {
                assert!(index < choices.inputs.len());
            }
        }
        let picks = LocalSearch.pick(choices, egraph)?;
        assert!(choices.check(&picks)? <= old_price);
        Ok(picks)
    }

    fn overrules_prices(&self) -> bool {
        false
    }
}

struct Silent;

impl Extractor for Silent {
    fn pick(&self, _: &Choices, _: &EGraph) -> Result<Picks, Failed> {
        Err("no answer".into())
    }
}

#[test]
fn an_extractor_chooses_and_a_wrong_one_is_an_error() {
    let optimizer = || Optimizer::new().rules(only(FACTOR));
    let mut module = parse(PRODUCTS);
    optimizer().extractor(Careful).optimize(&mut module).unwrap();
    assert_eq!(eir::print(&module).matches("mul").count(), 1);
    assert_eq!(run(&module, &[2, 3, 4]).output, "14\n");
    assert!(module.funcs[named(&module, "main")].changed_by_user);

    let refused = optimizer().extractor(Silent).optimize(&mut parse(PRODUCTS));
    assert!(matches!(refused, Err(Error::Extractor { function: "main", cause: WrongPicks::Failed(_), .. })));
}

#[test]
fn a_block_goes_through_egg_with_a_proof() {
    let module = parse(PRODUCTS);
    let mut body = module.funcs[named(&module, "main")].body.clone().unwrap();
    place_phis(&mut body);
    let rewrites = region::rewrites(&only(FACTOR));
    let searched = || {
        let mut graph = BlockGraph::load(&module, &body, body.entry());
        let runner = Runner::<_, _>::default().with_egraph(region::with_explanations(&graph.egraph));
        graph.egraph = runner.with_explanations_enabled().run(&rewrites).egraph;
        graph
    };
    let (mut graph, again, unused) = (searched(), searched(), searched());
    let sum = graph.class_of(body.blocks[body.entry()].insts[2].results[0]).unwrap();
    let a = graph.class_of(body.params[0]).unwrap();
    let ids = (0..graph.egraph.nodes().len()).map(Into::into);
    let product = ids.filter(|&id| id != sum && graph.egraph.find(id) == graph.egraph.find(sum)).last();
    let proof = Proof::of(&mut graph.egraph, [sum, product.unwrap()], &module, &body).unwrap();
    assert!(proof.steps.iter().any(|step| step.rule == "factor" && step.guard.is_none()));
    assert_eq!(Proof::of(&mut graph.egraph, [sum, a], &module, &body), Err(Unproved::NotEqual));

    let mut copy = body.clone();
    assert!(unused.extract_with(&mut copy, &module, &Speed, &Silent).is_err());
    assert_eq!(again.extract_with(&mut copy, &module, &Speed, &Careful), Ok(true));
    assert!(graph.extract(&mut body, &module, &Speed));
    assert_eq!(body.insts().filter(|inst| inst.op == Op::Prim(Prim::Mul)).count(), 1);
}

/// The word is 1 for what is a multiple of three.
struct Threes;

impl OwnAnalysis for Threes {
    fn make(&self, operator: Option<Operator>, term: &Known, operands: &[Known]) -> u64 {
        match operator {
            Some(Operator::Prim(Prim::MulOvf)) => operands[0].own | operands[1].own,
            _ => term.constant.and_then(Const::as_int).is_some_and(|it| it % 3 == 0).into(),
        }
    }

    fn meet(&self, a: u64, b: u64) -> u64 {
        a | b
    }
}

#[test]
fn a_guard_asks_an_analysis() {
    let mut rules = RuleSet::empty();
    rules.set_analysis(Threes);
    let means = |values: &[Const]| values[0].as_int().unwrap() % 3 == 0;
    rules.add_fact("threefold", &[Type::I64], |known| known[0].own == 1, means).unwrap();
    rules.add_text("own.rules", "rule exact: (rem ?x 3) => 0 if threefold(?x)").unwrap();
    assert_eq!(Checker::new().solver(None).check(rules.named("exact").unwrap()).word(), "tested");
    for (factor, fires) in [(6, true), (7, false)] {
        let text = format!("func @main(x: i64) {{\n y = mul_ovf x, {factor}\n z = rem y, 3\n print z\n return\n}}");
        let report = Optimizer::new().rules(rules.clone()).optimize(&mut parse(&text)).unwrap();
        assert_eq!(report.stats.rules.contains_key("exact"), fires);
    }
}

#[test]
fn rules_name_a_program_and_are_tried_with_it() {
    let text = "// run 3
        noinline func @twice(x: i64) -> i64 {\n y = add x, x\n return y\n}
        func @main(x: i64) {\n y = call @twice(x)\n print y\n return\n}";
    let mut module = parse(text);
    let mut rules = only(
        "extern func @twice(i64) -> i64 effects none
         rule right: (@twice ?x) => (shl ?x 1)
         rule wrong: (@twice ?x) => ?x",
    );
    let runs = Trial::runs_in(text, &module).unwrap();
    assert_eq!(runs, [(named(&module, "main"), vec![Const::I64(3)])]);
    let checker = Checker::new().solver(None).trial(Trial::new(&rules, module.clone(), &runs).unwrap());
    assert!(matches!(checker.check(rules.named("right").unwrap()), Verdict::Tested(Doubt::Tried(1..))));
    assert!(matches!(checker.check(rules.named("wrong").unwrap()), Verdict::Refuted(_)));

    let other = only("extern func @twice(i32) -> i32");
    assert!(other.link(&mut module).is_err());
    assert!(matches!(Optimizer::new().rules(other).optimize(&mut module), Err(Error::Mismatch(_))));
    rules.disable("wrong").unwrap();
    Optimizer::new().rules(rules).optimize(&mut module).unwrap();
    assert!(!eir::print(&module).contains("call ") && run(&module, &[4]).output == "8\n");

    let rules = only("rule plain: (abs ?x) => ?x if ?x >= 0");
    let plain = rules.named("plain").unwrap();
    assert!(!plain.warnings().is_empty() && !rules.warnings(plain).is_empty());
}
