//! Random graphs in which new objects meet old ones, are aliased, and escape on some ways out.

use std::fmt::Write;

use eggress::formats::eir;
use eggress::interp::Interpreter;
use eggress::ir::Const;
use eggress::{Optimizer, Pass};
use fastrand::Rng;

const BLOCKS: usize = 6;

const PRELUDE: &str = "
struct Base { x: i64 }
struct Pair : Base { next: ref Base }
object $old: Pair { x: 1, next: null }
global kept: ref Base
func @main(state: i64) -> i64 {
entry:
  p: ref Base = same_as $old
  q: ref Base = same_as $old
  r: ref Base = same_as $old
  fuel = same_as 12
  jump b0
save:
  setglobal kept, p
  same = ptr_eq q, p
  print same
  setglobal kept, r
  branch same, done, b1
done:
  return state
";

fn statement(rng: &mut Rng) -> String {
    let [a, b] = [(); 2].map(|()| rng.choice(["p", "q", "r"]).unwrap());
    match rng.u8(..16) {
        0 | 1 => format!("{a} = new Pair(state, null)"),
        2 => format!("{a} = new Pair(state, {b})"),
        3 => format!("{a} = new Base(state)"),
        4 | 5 => format!("{a} = same_as {b}"),
        6 => format!("{a} = same_as $old"),
        7 => format!("{a} = checked_cast {b}, Base"),
        8 => format!("test = is_instance {a}, Pair\n print test"),
        9 => format!("test = ptr_eq {a}, $old\n print test"),
        10..=12 => format!("setfield {a}, Base.x, state"),
        _ => format!("x = getfield {a}, Base.x\n print x"),
    }
}

fn generate(rng: &mut Rng) -> String {
    let mut text = PRELUDE.to_owned();
    if rng.u8(..4) > 0 {
        text = text.replace("branch same, done, b1", "jump done");
    }
    for block in 0..BLOCKS {
        let statements: Vec<String> = (0..rng.usize(..3)).map(|_| statement(rng)).collect();
        let [yes, no] = [(); 2].map(|()| match rng.usize(..BLOCKS + 1) {
            BLOCKS => "save".to_owned(),
            other => format!("b{other}"),
        });
        write!(
            text,
            "b{block}:\n{}\n fuel = sub fuel, 1\n over = lt fuel, 0\n branch over, done, c{block}
             c{block}:\n state = mul state, 6364136223846793005\n state = add state, 1
             heads = lt state, 0\n branch heads, {yes}, {no}\n",
            statements.join("\n"),
        )
        .unwrap();
    }
    text + "}"
}

#[test]
fn deferred_objects_behave_the_same_and_are_allocated_less() {
    let count = std::env::var("EGGRESS_RANDOM").ok().and_then(|it| it.parse().ok()).unwrap_or(150);
    let mut spared = 0;
    for seed in 0..count {
        let text = generate(&mut Rng::with_seed(seed));
        let original = eir::parse(&text).unwrap_or_else(|faults| panic!("{faults}\n{text}"));
        let after = |passes: &[Pass]| {
            let mut module = original.clone();
            let optimizer = Optimizer::new().passes(passes.to_vec()).verify_each(true).threads(1);
            optimizer.optimize(&mut module).unwrap_or_else(|error| panic!("{error}\n{text}"));
            module
        };
        let (walked, deferred) = (after(&[Pass::Regions]), after(&[Pass::Regions, Pass::Defer]));
        for state in 1..8 {
            let [original, walked, deferred] = [&original, &walked, &deferred].map(|module| {
                let main = module.func_named("main").unwrap();
                Interpreter::new(module).run(main, &[Const::I64(state)])
            });
            assert_eq!(original.observation(), deferred.observation(), "on {state}\n{text}");
            assert!(deferred.counts.allocs <= walked.counts.allocs, "on {state}\n{text}");
            spared += walked.counts.allocs - deferred.counts.allocs;
        }
    }
    assert!(spared > count / 4, "only {spared} allocations were spared");
}
