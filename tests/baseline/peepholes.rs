//! Random chains of operators on few operands, so that most peepholes match sooner or later.

use std::fmt::Write;

use eggress::formats::eir;
use eggress::interp::Interpreter;
use eggress::ir::{Const, Module, Prim, Type};
use eggress::{Optimizer, Pass, Pipeline};

use crate::support::parse;

const INTEGERS: [i64; 12] = [0, 1, -1, 2, 4, 7, 31, 32, 40, 255, i64::MIN, i64::MAX];
const FLOATS: [f64; 5] = [0.0, -0.0, 2.0, f64::INFINITY, f64::NAN];
const PARAMS: [Type; 4] = [Type::I64, Type::I32, Type::Bool, Type::F64];

fn constant(ty: Type, random: &mut fastrand::Rng) -> Const {
    match ty {
        Type::Bool => Const::Bool(random.bool()),
        Type::F64 => Const::f64(random.choice(FLOATS).unwrap()),
        _ => Const::int(ty, random.choice(INTEGERS).unwrap()).unwrap(),
    }
}

/// A function of two parameters of each type, which prints the results of a few operations.
fn chain(random: &mut fastrand::Rng) -> String {
    use Prim::*;
    let common =
        [Add, Sub, Mul, And, Or, Xor, Not, Neg, Eq, Ne, Lt, Shl, ShrU, BoolToI32, Extend, ExtendU];
    let show = |ty: Type| Module::default().types.show(ty);
    let mut values = PARAMS.repeat(2);
    let params: Vec<String> =
        values.iter().enumerate().map(|(at, &ty)| format!("v{at}: {}", show(ty))).collect();
    let mut text = format!("func @main({}) {{\n", params.join(", "));
    let mut ty = random.choice(PARAMS).unwrap();
    while values.len() < 20 {
        let prim = *random
            .choice(if values.len().is_multiple_of(3) { Prim::ALL } else { &common })
            .unwrap();
        let scheme = prim.scheme();
        if !scheme.domain.contains(ty) || !PARAMS.contains(&scheme.result.at(ty)) {
            ty = if random.u8(..8) == 0 { random.choice(PARAMS).unwrap() } else { ty };
            continue;
        }
        let mut operand = |latest: bool| {
            let mut fitting = (0..values.len()).rev().filter(|&at| values[at] == ty).cycle();
            match (latest, random.bool()) {
                (true, _) => format!("v{}", fitting.next().unwrap()),
                (_, true) => format!("v{}", fitting.nth(random.usize(..4)).unwrap()),
                _ => format!("{} {}", show(ty), constant(ty, random)).to_lowercase(),
            }
        };
        let mut operands: Vec<String> = (0..scheme.arity).map(|at| operand(at == 0)).collect();
        if random.u8(..3) == 0 {
            operands.reverse();
        }
        let result = values.len();
        writeln!(text, "v{result} = {} {}\nprint v{result}", prim.name(), operands.join(", "))
            .unwrap();
        ty = scheme.result.at(ty);
        values.push(ty);
    }
    text + "return\n}\n"
}

fn classic(module: &Module) -> Module {
    let mut module = module.clone();
    let optimizer = Optimizer::new().pipeline(Pipeline::Classic).passes([Pass::Regions]);
    optimizer.threads(1).verify_each(true).optimize(&mut module).unwrap();
    module
}

#[test]
fn peepholes_keep_results_and_traps() {
    let mut random = fastrand::Rng::with_seed(5);
    let (mut before, mut after) = (0, 0);
    for _ in 0..600 {
        let text = chain(&mut random);
        let input = parse(&text);
        let output = classic(&input);
        (before, after) = (before + input.size(), after + output.size());
        for _ in 0..6 {
            let args: Vec<Const> =
                PARAMS.repeat(2).into_iter().map(|ty| constant(ty, &mut random)).collect();
            let [expected, found] = [&input, &output].map(|module| {
                Interpreter::new(module)
                    .run(module.func_named("main").unwrap(), &args)
                    .observation()
            });
            assert_eq!(found, expected, "{args:?}\n{text}\n{}", eir::print(&output));
        }
    }
    assert!(after < before * 9 / 10, "{before} operations became {after}");
}

#[test]
fn passes_repeat_until_nothing_changes() {
    // The load gives the sum, the peephole the index, and only then is the second load known.
    let module = classic(&parse(
        "struct Box { value: i64 }
         func @main(n: i64) {
           sum = add n, 1
           box = new Box(sum)
           loaded = getfield box, Box.value
           index = sub loaded, n
           items = malloc_array [i64], 30
           setitem items, 1, n
           item = getitem items, index
           print item
           return
         }",
    ));
    assert_eq!(module.size(), 2, "{}", eir::print(&module));
}

#[test]
fn nothing_is_brought_in_that_the_target_lacks() {
    let mut module = eggress::formats::bril::parse_text(
        "@main(n: int) {
           eight: int = const 8; zero: int = const 0; big: int = const 4503599627370497;
           shifted: int = mul n eight; negated: int = sub zero n; inexact: int = mul big eight;
           same: bool = eq n zero; differs: bool = not same;
           nothing: float = const 0; nan: float = fdiv nothing nothing;
           print shifted negated inexact differs nan;
         }",
    )
    .unwrap();
    Optimizer::new().pipeline(Pipeline::Classic).optimize(&mut module).unwrap();
    let text = eggress::formats::bril::print_text(&module).unwrap();
    assert_eq!(text.matches("= mul ").count(), 2, "{text}");
}

#[test]
fn no_rule_fires_at_any_level() {
    let text = "func @main(a: i64, b: i64, c: i64) {
        ab = mul a, b
        ac = mul a, c
        sum = add ab, ac
        print sum
        return
    }";
    for &level in eggress::Level::ALL {
        let optimizer = Optimizer::new().pipeline(Pipeline::Classic).level(level);
        let stats = optimizer.optimize(&mut parse(text)).unwrap().stats;
        assert!(stats.rules.is_empty() && stats.ops_after == 5, "{stats:?}");
    }
}
