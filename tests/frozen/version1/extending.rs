//! Rules, operators, passes, cost models, groupings and searches of one's own.

use eggress::egg::{Id, Runner};
use eggress::flow::{self, Group, Grouping};
use eggress::ir::{
    Body, Const, Effects, Form, FunctionBuilder, Inst, Module, Op, OpaqueData, Prim, Signature,
    Target, Type, Value,
};
use eggress::region::{self, Analysis, Apply, BlockGraph, CostModel, Node, Size, Speed};
use eggress::rules::{Checker, Doubt, Operator, Refutation, RuleError, RuleSet, Verdict};
use eggress::{Error, Optimizer, Pass, PassContext};

use super::{BOXED, parse, run};

const NINE: &str = "func @main(x: i64) {\nentry:\n  y = mul x, 9\n  print y\n  return\n}";
const TIMES_NINE: &str = "rule times-nine: (mul ?x 9) ~> (add (shl ?x 3) ?x)";

fn only(text: &str) -> RuleSet {
    let mut rules = RuleSet::empty();
    rules.add_text("own.rules", text).unwrap();
    rules
}

fn count(module: &Module, op: impl Into<Op> + Copy) -> usize {
    module.bodies().flat_map(|(_, body)| body.insts()).filter(|inst| inst.op == op.into()).count()
}

#[test]
fn a_rule_fires_until_it_is_disabled() {
    let mut rules =
        only("/// Why.\nrule nine: (mul ?x 9) => (add (shl ?x 3) ?x)\n  test (mul x 8) stays");
    let rule = rules.named("nine").unwrap();
    assert_eq!(
        (rule.name(), rule.doc(), rule.file(), rule.pos().line),
        ("nine", "Why.", "own.rules", 2)
    );
    assert!(
        rule.is_eager() && !rule.is_two_way() && !rule.is_shipped() && rule.example_count() == 1
    );
    let mut module = parse(NINE);
    let report = Optimizer::new().rules(rules.clone()).watch("nine").optimize(&mut module).unwrap();
    assert!(report.stats.rules["nine"] > 0);
    let mut events = report.events.iter().flat_map(|(_, events)| events);
    assert!(events.any(|it| it.pos.line == 3 && matches!(it.verdict, region::Verdict::Fired(_))));
    assert_eq!((count(&module, Prim::Mul), run(&module, &[5]).0), (0, "45\n".into()));

    rules.disable("nine").unwrap();
    assert_eq!(rules.iter().count(), 0);
    let mut module = parse(NINE);
    Optimizer::new().rules(rules.clone()).optimize(&mut module).unwrap();
    assert_eq!(count(&module, Prim::Mul), 1);

    assert!(matches!(rules.disable("ten"), Err(RuleError::UnknownRule { .. })));
    assert!(matches!(
        rules.add_text("bad", "rule a: (add ?x 0) => ?y"),
        Err(RuleError::Invalid(_))
    ));
    assert!(matches!(rules.add_path("no/such/file.rules"), Err(RuleError::Unreadable { .. })));
    assert!(RuleSet::shipped().iter().all(|rule| rule.is_shipped()));
}

#[test]
fn rules_are_checked_without_a_solver() {
    let rules = only("rule right: (add ?x 0) => ?x\nrule wrong: (div ?x 2) => (shr ?x 1)");
    let check =
        |name: &str| Checker::new().solver(None).samples(200).check(rules.named(name).unwrap());
    assert!(matches!(check("right"), Verdict::Tested(Doubt::NoSolver)));
    let Verdict::Refuted(Refutation::Counterexample(found)) = check("wrong") else { panic!() };
    assert_ne!(found.left, found.right);
    assert_eq!(check("wrong").word(), "refuted");
    assert!(found.program.unwrap().func_named("left").is_some());
}

#[test]
fn rules_speak_of_an_operator_and_a_predicate() {
    let max = OpaqueData::new("larger", Signature::new([Type::I64; 2], [Type::I64]), Effects::NONE);
    let max = max.with_cost(2).with_meaning(|operands| Ok(operands[0].max(operands[1])));
    let mut rules = RuleSet::shipped();
    rules.add_operator(&max).unwrap();
    rules.add_predicate("is_least", &[Type::I64], |args| args[0] == Const::I64(i64::MIN)).unwrap();
    rules.add_text("own.rules", "rule least: (larger ?x ?c:const) => ?x if is_least(?c)").unwrap();
    let mut module = Module::default();
    let max = Op::Opaque(module.opaques.push(max));
    let main = module.declare("main", Signature::new([Type::I64], []));
    let mut f = FunctionBuilder::new(&mut module, main);
    let x = f.param(0, "x");
    let results = (f.value(max, (x, i64::MIN)), f.value(max, (x, 3)));
    f.emit(Op::Print, results);
    f.ret(());
    f.finish().unwrap();
    Optimizer::new().rules(rules).optimize(&mut module).unwrap();
    assert_eq!((count(&module, max), run(&module, &[-5]).0), (1, "-5 3\n".into()));
}

fn greet(cx: PassContext<'_>) {
    assert_eq!(cx.module.funcs[cx.func].name.as_str(), "main");
    let (entry, letter) = (cx.body.entry(), cx.body.constant(Type::Char, Const::Char('a')));
    cx.body.blocks[entry].insts.insert(0, Inst::new(Op::Print, &[letter], &[], Default::default()));
}

#[test]
fn a_pass_edits_a_body_or_fails() {
    let mut module = parse(BOXED);
    Optimizer::new().add_pass("greet", greet).optimize(&mut module).unwrap();
    assert_eq!(run(&module, &[5]), ("a\n10\n".into(), 0));
    let failed =
        Optimizer::new().add_pass("refuse", |cx| cx.fail("no")).optimize(&mut parse(BOXED));
    assert!(matches!(failed, Err(Error::OwnPass { function: "main", name: "refuse", .. })));
    let unknown = Optimizer::new().passes([Pass::Own("absent")]).optimize(&mut parse(BOXED));
    assert!(matches!(unknown, Err(Error::UnknownPass("absent"))));
}

/// Has only the method that the trait requires.
struct SlowMultiplier;

impl CostModel for SlowMultiplier {
    fn operation(&self, op: Op, _: Type, target: &Target) -> u32 {
        if op == Op::Prim(Prim::Mul) { 40 } else { target.cost(op) }
    }
}

struct Flat;

impl CostModel for Flat {
    fn operation(&self, _: Op, _: Type, _: &Target) -> u32 {
        1
    }
    fn constant(&self, _: Const, _: Type, _: &Target) -> u32 {
        0
    }
    fn counts_executions(&self) -> bool {
        false
    }
}

#[test]
fn the_cost_model_and_the_target_choose_the_code() {
    let products = |optimizer: Optimizer, target: Target| {
        let mut module = parse(NINE);
        module.target = target;
        optimizer.rules(only(TIMES_NINE)).optimize(&mut module).unwrap();
        assert_eq!(run(&module, &[5]).0, "45\n");
        count(&module, Prim::Mul)
    };
    let (optimizer, target) = (Optimizer::new, Target::default());
    assert_eq!(products(optimizer().cost_model(Size), target), 1);
    assert_eq!(products(optimizer().cost_model(Flat), target), 1);
    assert_eq!(products(optimizer().cost_model(SlowMultiplier), target), 0);
    let slow = target.with_costs(|op| if op == Op::Prim(Prim::Mul) { 40 } else { 1 });
    assert_eq!(products(optimizer().cost_model(Speed), slow), 0);
    assert_eq!(products(optimizer(), slow.with_operators(|op, _| op != Op::Prim(Prim::Shl))), 1);
    assert_eq!(products(optimizer(), slow.with_constants(|it| it != Const::I64(3))), 1);
}

/// Has only the method that the trait requires.
struct Together;

impl Grouping for Together {
    fn group(&self, _: &Body, _: Value) -> Group {
        Group::Numbered(0)
    }
}

struct Apart;

impl Grouping for Apart {
    fn group(&self, _: &Body, _: Value) -> Group {
        Group::Alone
    }
    fn merges_copy(&self, _: &Body, _: Value, _: Value) -> bool {
        false
    }
    fn writes_parameters(&self) -> bool {
        false
    }
}

#[test]
fn a_grouping_chooses_the_locals() {
    let (mut module, mut together) = (parse(BOXED), parse(BOXED));
    let optimizer = Optimizer::new().emit(Form::Locals).coalesce(Together);
    let savings = optimizer.optimize(&mut together).unwrap().stats.coalescing;
    assert!(savings.locals() > 0 && savings.locals_after < savings.locals_before);

    let main = module.func_named("main").unwrap();
    let mut body = module.funcs[main].body.clone().unwrap();
    flow::place_phis(&mut body);
    assert!(flow::leave_ssa(&mut body, &module, &Apart).copies_after > 0);
    module.funcs[main].body = Some(body);
    assert_eq!([&module, &together].map(|it| run(it, &[5]).0), ["10\n", "10\n"]);
}

#[test]
fn egg_runs_on_a_block_and_on_a_window() {
    let mut module = parse(NINE);
    let main = module.func_named("main").unwrap();
    let mut body = module.funcs[main].body.clone().unwrap();
    flow::place_phis(&mut body);
    let rewrites = region::rewrites(&only(TIMES_NINE));
    let saturate = |egraph: region::EGraph| {
        Runner::<Node, Analysis>::default()
            .with_egraph(egraph)
            .with_iter_limit(3)
            .run(&rewrites)
            .egraph
    };

    let graph = BlockGraph::load(&module, &body, body.entry());
    let product: Id = graph.class_of(body.insts().next().unwrap().results[0]).unwrap();
    let x = graph.class_of(body.params[0]).unwrap();
    let mut egraph = saturate(graph.egraph);
    assert_eq!(egraph[product].data.ty, Some(Type::I64));
    assert!(
        egraph[product].nodes.iter().any(|it| it.operator() == Some(Operator::Prim(Prim::Add)))
    );
    let negated =
        egraph.add(Node::Apply(Apply::new(Operator::Prim(Prim::Neg), &[x], Some(Type::I64))));
    assert_ne!(egraph.find(negated), egraph.find(product));

    assert!(region::search_windows(&mut body, &module, 100, &SlowMultiplier, saturate));
    module.funcs[main].body = Some(body);
    assert_eq!((count(&module, Prim::Mul), run(&module, &[5]).0), (0, "45\n".into()));
}
