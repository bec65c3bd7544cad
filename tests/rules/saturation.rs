use eggress::formats::eir;
use eggress::interp::Interpreter;
use eggress::ir::{Const, Module, Op, Prim, Target, Type};
use eggress::region::{self, CostModel, Size, Speed};
use eggress::rules::RuleSet;
use eggress::{Error, Level, Optimizer, Pass, Stats};

const INPUTS: [[i64; 4]; 4] =
    [[3, 5, 7, 11], [0, 0, 0, 0], [-1, i64::MAX, i64::MIN, 2], [9, 1, 0, 3]];

/// A function of four integers whose `code` has `;` for line ends.
fn function(code: &str) -> Module {
    let code = code.replace(';', "\n");
    let text = format!("func @f(a: i64, b: i64, c: i64, d: i64) -> i64 {{\nentry:\n{code}\n}}");
    eir::parse(&text).unwrap_or_else(|faults| panic!("{}", faults.with_text(&text)))
}

fn assert_alike(before: &Module, after: &Module) {
    for args in INPUTS {
        let observe = |module: &Module| {
            let f = module.func_named("f").unwrap();
            Interpreter::new(module).run(f, &args.map(Const::I64)).observation()
        };
        let (old, new) = (eir::print(before), eir::print(after));
        assert_eq!(observe(before), observe(after), "on {args:?}\n{old}\n{new}");
    }
}

fn optimize(optimizer: Optimizer, before: &Module) -> (Module, Stats) {
    let mut after = before.clone();
    let stats = optimizer.verify_each(true).optimize(&mut after).unwrap().stats;
    assert_alike(before, &after);
    (after, stats)
}

fn at(level: Level, code: &str) -> Module {
    optimize(Optimizer::new().level(level), &function(code)).0
}

fn count(module: &Module, prims: &[Prim]) -> usize {
    let insts = module.bodies().flat_map(|(_, body)| body.insts());
    insts.filter(|inst| matches!(inst.op, Op::Prim(prim) if prims.contains(&prim))).count()
}

fn operations(module: &Module) -> usize {
    count(module, Prim::ALL)
}

fn with_rules(text: &str) -> Optimizer {
    let mut rules = RuleSet::shipped();
    rules.add_text("mine.rules", text).unwrap();
    Optimizer::new().rules(rules)
}

const FACTOR: &str =
    "x = mul a, b; y = mul c, a; z = mul a, d; s = add x, y; t = add s, z; return t";

#[test]
fn saturation_finds_what_directed_rewriting_cannot() {
    for (code, eager, saturated) in [
        (FACTOR, 5, 3),
        ("x = add a, b; y = add x, c; print y; z = add c, b; w = add z, a; return w", 4, 2),
        ("x = add a, b; y = add x, c; z = add y, d; w = sub z, b; return w", 4, 2),
        ("x = mul a, b; y = mul a, c; z = add x, y; w = rotl z, d; return w", 4, 3),
        ("x = mul a, 8; y = mul b, 8; z = add x, y; return z", 3, 2),
    ] {
        let found = [Level::O1, Level::O2, Level::O3].map(|level| operations(&at(level, code)));
        assert_eq!(found, [eager, saturated, saturated], "{code}");
    }
}

#[test]
fn a_sum_from_a_dominating_block_is_reused() {
    let code = "x = add a, b; y = add x, c; print y; k = lt a, d; branch k, yes, no;\
        yes:; z = add c, b; w = add z, a; return w; no:; return 0";
    assert_eq!(count(&at(Level::O2, code), &[Prim::Add]), 2);
}

#[test]
fn products_that_stay_live_anyway_are_not_factored() {
    let code = "x = mul a, b; y = mul a, c; print x, y; s = add x, y; return s";
    assert_eq!(eir::print(&at(Level::O2, code)), eir::print(&at(Level::O1, code)));
}

#[test]
fn an_invariant_part_of_a_sum_leaves_its_loop() {
    let code = "i = const 0; jump head; head:; x = add i, a; y = add x, b; print y;\
        i = add i, 1; k = lt i, 100; branch k, head, done; done:; return 0";
    let executed = |passes: &[Pass]| {
        let (module, _) = optimize(Optimizer::new().passes(passes.to_vec()), &function(code));
        let f = module.func_named("f").unwrap();
        Interpreter::new(&module).run(f, &INPUTS[0].map(Const::I64)).counts.instructions
    };
    assert_eq!(executed(&[Pass::Regions]) - executed(&[Pass::Regions, Pass::Saturate]), 99);
}

#[test]
fn a_variable_that_may_be_unassigned_is_not_read_before_the_loop() {
    let code = "k = lt 0, a; branch k, set, start; set:; v = mul b, b; jump start;\
        start:; i = const 0; jump head; head:; branch k, use, next;\
        use:; x = add i, v; y = add x, c; print y; jump next;\
        next:; i = add i, 1; m = lt i, 9; branch m, head, done; done:; return 0";
    let (_, stats) = optimize(Optimizer::new().passes([Pass::Saturate]), &function(code));
    assert_eq!((stats.windows.searched, stats.windows.improved), (1, 0));
}

#[test]
fn traps_stay_and_keep_their_order() {
    let code = "x = mul a, b; q = div d, c; print 1; y = mul a, q; r = add_ovf b, b; print 2;\
        s = add x, y; t = sub s, y; return t";
    let after = at(Level::O2, code);
    assert_eq!((count(&after, &[Prim::Div, Prim::AddOvf]), operations(&after)), (2, 3));
}

#[test]
fn doubling_chains_and_long_sums_stay_bounded() {
    let doubling = "a = add a, a;".repeat(200) + "return a";
    let terms: String = (0..60).map(|n| format!("t{n} = div {}, b;", n + 2)).collect();
    let sum: String = (0..60).map(|n| format!("a = add a, t{n};")).collect();
    for code in [doubling, terms + &sum + "return a"] {
        for level in [Level::O2, Level::O3] {
            let before = function(&code);
            let (after, stats) = optimize(Optimizer::new().level(level), &before);
            assert!(operations(&after) <= operations(&before));
            let nodes: usize = stats.saturation.values().map(|effort| effort.nodes_added).sum();
            assert!(nodes < 25_000, "{nodes}");
        }
    }
}

#[test]
fn the_budget_goes_to_loops_first() {
    let cold = "x = add a, b; y = add x, c; a = add y, d; print a; b = xor a, b;".repeat(150);
    let code = format!(
        "{cold} i = const 0; jump head; head:; x = mul i, a; y = mul i, b; z = add x, y; print z;\
         i = add i, 1; k = lt i, 3; branch k, head, done; done:; return 0"
    );
    let (after, stats) = optimize(Optimizer::new().passes([Pass::Saturate]), &function(&code));
    assert!(stats.windows.skipped > 0);
    assert_eq!(count(&after, &[Prim::Mul]), 1);
}

#[test]
fn rules_that_merge_two_constants_stop_the_run_and_are_named() {
    let optimizer = with_rules("rule one: (mul ?x ?y) ~> 1\nrule two: (mul ?x ?y) ~> 2");
    let error = optimizer.optimize(&mut function("x = mul a, b; return x")).unwrap_err();
    let Error::MergedConstants { rules, .. } = &error else { panic!("{error}") };
    assert_eq!(rules, &["one", "two"]);
}

#[test]
fn a_result_never_comes_to_depend_on_an_input_that_may_be_undefined() {
    // `q` equals `r`, and is computed anyway. No input makes `k` true.
    const CANCELLED: &str = "p = add a, d; s = add p, b; q = sub s, d; k = eq a, 77";
    const USES: &str = "r = add a, b; t = select k, q, a; u = select k, s, t";
    let six_conditions: String = (0..6)
        .map(|n| format!("k{n} = eq b, 7{n}; w{n} = select k{n}, a, b; print w{n}; "))
        .collect();
    for code in [
        format!("{CANCELLED}; {USES}; print r; return u"),
        format!(
            "{CANCELLED}; branch k, on, on; on:; {USES}; z = sub s, d; y = select k, z, a; print r, y; return u"
        ),
        format!("{CANCELLED}; {USES}; z = select k, a, r; print z; return u"),
        format!("{six_conditions} {CANCELLED}; {USES}; z = select k, a, r; print z; return u"),
    ] {
        let text = format!(
            "func @f(a: i64, b: i64, c: i64, d: i64) -> i64 {{\n r = call @g(a, b, undef)\n return r\n}}
             func @g(a: i64, b: i64, d: i64) -> i64 {{\nentry:\n{}\n}}",
            code.replace(';', "\n")
        );
        let optimizer = Optimizer::new().level(Level::O3).passes([Pass::Saturate]);
        let (_, stats) = optimize(optimizer, &eir::parse(&text).unwrap());
        assert!(stats.windows.searched > 0, "{code}");
    }
}

#[test]
fn a_computation_may_read_a_load_of_undef_that_has_gone() {
    let code = "t = malloc_array [i64], 100; setitem t, c, undef; x = getitem t, c;\
        y = add x, a; z = add y, b; k = eq a, 77; r = select k, z, a; return r";
    let (after, _) = optimize(Optimizer::new().passes([Pass::Saturate]), &function(code));
    assert!(!eir::print(&after).contains("getitem"));
}

#[test]
fn a_rule_that_explodes_is_named_and_the_output_stays_right() {
    let optimizer = with_rules("rule grow: (mul ?x ?y) ~> (sub (mul ?x (add ?y 3)) (mul ?x 3))");
    let (after, stats) = optimize(optimizer, &function(FACTOR));
    assert_eq!(stats.over_budget, ["grow"]);
    assert!(operations(&after) <= 5);
}

#[test]
fn the_cost_model_decides() {
    #[derive(Debug)]
    struct DearSums;
    impl CostModel for DearSums {
        fn operation(&self, op: Op, _: Type, _: &Target) -> u32 {
            if op == Op::Prim(Prim::Add) { 50 } else { 1 }
        }
    }
    let rules = || with_rules("rule triple: (mul ?x 3) <=> (add (add ?x ?x) ?x)");
    let products = |optimizer, code| count(&optimize(optimizer, &function(code)).0, &[Prim::Mul]);
    assert_eq!(products(rules().cost_model(Speed), "x = mul a, 3; return x"), 0);
    assert_eq!(products(rules().cost_model(Size), "x = mul a, 3; return x"), 1);
    assert_eq!(products(rules().cost_model(DearSums), "x = add a, a; y = add x, a; return y"), 1);
}

#[test]
fn a_constant_at_hand_is_preferred_where_constants_are_instructions() {
    let mut module = function("print 1; x = add a, -1; return x");
    assert_eq!(count(&optimize(Optimizer::new(), &module).0, &[Prim::Sub]), 0);
    module.target.immediates = false;
    assert_eq!(count(&optimize(Optimizer::new(), &module).0, &[Prim::Sub]), 1);
}

/// Arithmetic on a few variables, with output and divisions in between, in a loop or not.
fn random_code(rng: &mut fastrand::Rng, looping: bool) -> String {
    let mut code = String::new();
    for _ in 0..rng.usize(3..30) {
        let mut pick = |from: &[&'static str]| from[rng.usize(..from.len())];
        let operands = ["a", "b", "c", "d", "x", "y", "i", "a", "x", "y", "1", "3", "-2"];
        let op = pick(&["add", "add", "add", "sub", "sub", "mul", "mul", "and", "xor", "shl"]);
        code += &match (pick(&["x", "y", "c", "x", "y"]), pick(&operands[..10]), pick(&operands)) {
            (to, "d", "i") => format!("{to} = div x, y;"),
            (to, "b" | "d", "b" | "1") => format!("print {to};"),
            (to, "i", "d") => format!("jump l{0}; l{0}:; print {to};", code.len()),
            (to, left, right) => format!("{to} = {op} {left}, {right};"),
        };
    }
    let start = "x = add a, 7; y = xor b, c; i = sub a, a; jump head; head:";
    let again =
        if looping { "i = add i, 1; k = lt i, 3; branch k, head, done; done:;" } else { "" };
    format!("{start}; {code} {again} print x, c; return y")
}

fn price(module: &Module) -> u32 {
    let insts = module.bodies().flat_map(|(_, body)| body.insts());
    insts.map(|inst| module.target.cost(inst.op)).sum()
}

#[test]
fn random_arithmetic_keeps_its_meaning_and_never_gets_dearer() {
    let seeds = std::env::var("EGGRESS_RANDOM").map_or(120, |n| n.parse().unwrap_or(120));
    let rewrites = region::rewrites(&RuleSet::shipped());
    let mut improved = 0;
    for seed in 0..seeds {
        let looping = seed % 2 == 1;
        let mut before = function(&random_code(&mut fastrand::Rng::with_seed(seed), looping));
        before.target.immediates = seed % 4 != 3;
        let first = if seed % 3 == 0 { Pass::Clean } else { Pass::Regions };
        let (mut before, _) = optimize(Optimizer::new().passes([first]), &before);
        let level = if seed % 20 < 2 { Level::O3 } else { Level::O2 };
        let (after, stats) =
            optimize(Optimizer::new().level(level).passes([Pass::Saturate]), &before);
        assert!(looping || price(&after) <= price(&before), "seed {seed}");
        improved += stats.windows.improved;

        // Small windows lean on each other's values.
        let original = before.clone();
        let f = before.func_named("f").unwrap();
        let mut body = before.funcs[f].body.take().unwrap();
        region::search_windows(&mut body, &before, 3, &Speed, |egraph| {
            let runner = eggress::egg::Runner::<_, _>::default().with_egraph(egraph);
            if seed % 5 == 0 {
                runner.with_iter_limit(2).run(&rewrites).egraph
            } else {
                runner.egraph
            }
        });
        before.funcs[f].body = Some(body);
        eggress::analysis::verify(&before).unwrap();
        assert_alike(&original, &before);
    }
    assert!(improved > 20, "{improved}");
}
