//! An extractor of one's own decides, and a wrong answer is an error.

use std::error::Error;

use eggress::flow::place_phis;
use eggress::formats::eir;
use eggress::ir::{Module, Op, Prim};
use eggress::region::{
    BlockGraph, Choices, EGraph, Extractor, LocalSearch, Picks, Source, Speed, WrongPicks,
};
use eggress::rules::RuleSet;
use eggress::{Optimizer, Pass};

use crate::run;

type Answer = Result<Picks, Box<dyn Error + Send + Sync>>;

/// Starts from the code as it is, and lets `edit` change the picks.
struct Edited {
    edit: fn(&Choices, &mut Picks),
    overrules_prices: bool,
}

impl Extractor for Edited {
    fn pick(&self, choices: &Choices, _: &EGraph) -> Answer {
        let classes = (0..choices.ways.len()).filter(|&class| !choices.ways[class].is_empty());
        let mut picks = classes.map(|class| (class, 0)).collect();
        (self.edit)(choices, &mut picks);
        Ok(picks)
    }

    fn overrules_prices(&self) -> bool {
        self.overrules_prices
    }
}

/// `x` is needed before `y` is loaded.
const PROGRAM: &str = "global g: i64 = 0
export func @main(a: i64, b: i64) -> i64 {
  x = mul a, 3
  print x
  y = getglobal g
  z = xor y, b
  return z
}";

const RULES: &str = "rule longer: (mul ?x 3) ~> (add (add ?x ?x) ?x)
rule round: (xor ?x ?y) ~> (not (not (xor ?x ?y)))";

fn optimize(rules: &str, extractor: impl Extractor + 'static) -> Result<Module, eggress::Error> {
    let (before, mut set) = (eir::parse(PROGRAM).unwrap(), RuleSet::empty());
    set.add_text("mine.rules", rules).unwrap();
    let optimizer = Optimizer::new().rules(set).passes([Pass::Saturate]).verify_each(true);
    let mut after = before.clone();
    optimizer.cost_model(eggress::region::Size).extractor(extractor).optimize(&mut after)?;
    assert_eq!(run(&before, &[4, 9]).observation(), run(&after, &[4, 9]).observation());
    Ok(after)
}

fn refusal(rules: &str, edit: fn(&Choices, &mut Picks)) -> WrongPicks {
    let error = optimize(rules, Edited { edit, overrules_prices: true }).unwrap_err();
    assert!(error.to_string().starts_with("the extractor failed in `@main` at 3:7: "), "{error}");
    let eggress::Error::Extractor { cause, .. } = error else { panic!("{error}") };
    cause
}

/// Picks `prim` for root number `root`.
fn pick(choices: &Choices, picks: &mut Picks, root: usize, prim: Prim) {
    let class = choices.roots[root].class;
    let is_it = |source: Source| matches!(source, Source::Op(op, _) if op == Op::Prim(prim));
    picks.insert(class, choices.ways[class].iter().position(|way| is_it(way.source)).unwrap());
}

#[test]
fn dearer_code_is_taken_only_from_one_that_overrules_prices() {
    let edit = |choices: &Choices, picks: &mut Picks| {
        assert_eq!((choices.inputs.len(), choices.check(picks)), (3, Ok(2.0)));
        pick(choices, picks, 0, Prim::Add);
        assert_eq!(choices.check(picks), Ok(3.0));
    };
    for overrules_prices in [false, true] {
        let text = eir::print(&optimize(RULES, Edited { edit, overrules_prices }).unwrap());
        assert_eq!(text.contains("mul"), !overrules_prices, "{text}");
    }
}

#[test]
fn each_kind_of_wrong_answer_is_refused() {
    let no_way = refusal(RULES, |choices, picks| _ = picks.insert(choices.roots[0].class, 7));
    assert!(matches!(no_way, WrongPicks::NoSuchWay { way: 7, .. }), "{no_way}");
    let no_class = refusal(RULES, |_, picks| _ = picks.insert(usize::MAX, 0));
    assert!(matches!(no_class, WrongPicks::NoSuchWay { class: usize::MAX, .. }), "{no_class}");
    assert!(matches!(refusal(RULES, |_, picks| picks.clear()), WrongPicks::Missing(_)));
    let no_operand = refusal(RULES, |choices, picks| {
        picks.remove(&choices.ways[choices.roots[1].class][0].operands[0]);
    });
    assert!(matches!(no_operand, WrongPicks::Missing(_)), "{no_operand}");
    let cycle = refusal(RULES, |choices, picks| pick(choices, picks, 1, Prim::Not));
    assert!(matches!(cycle, WrongPicks::Cycle(_)), "{cycle}");
    let panicked = refusal(RULES, |_, _| panic!("out of ideas"));
    assert_eq!(panicked, WrongPicks::Failed("out of ideas".to_owned()));
}

#[test]
fn a_value_cannot_be_used_before_it_is_loaded() {
    let module = eir::parse(PROGRAM).unwrap();
    let mut body = module.bodies().next().unwrap().1.clone();
    place_phis(&mut body);
    let before = body.clone();
    let mut graph = BlockGraph::load(&module, &body, body.entry());
    let [x, y] = [0, 2].map(|at| body.blocks[body.entry()].insts[at].results[0]);
    graph.egraph.union(graph.class_of(x).unwrap(), graph.class_of(y).unwrap());
    let edit = |choices: &Choices, picks: &mut Picks| _ = picks.insert(choices.roots[0].class, 1);
    let extractor = Edited { edit, overrules_prices: false };
    let wrong = graph.extract_with(&mut body, &module, &Speed, &extractor).unwrap_err();
    assert!(matches!(wrong, WrongPicks::TooLate { place: 0, ready: 3, .. }), "{wrong}");
    assert_eq!(body.blocks, before.blocks);
}

#[test]
fn the_default_can_be_called_and_a_failure_is_passed_on() {
    struct GivesUp;
    impl Extractor for GivesUp {
        fn pick(&self, choices: &Choices, egraph: &EGraph) -> Answer {
            let price = choices.check(&LocalSearch.pick(choices, egraph)?)?;
            Err(format!("cannot beat {price}").into())
        }
    }
    assert!(optimize(RULES, GivesUp).unwrap_err().to_string().ends_with("cannot beat 2"));
}
