//! Random programs under rules over calls, with stores, releases, branches and loops in between.
//!
//! `EGGRESS_RANDOM=5000` runs that many.

use std::collections::BTreeMap;

use eggress::formats::eir;
use eggress::interp::{Interpreter, Outcome};
use eggress::ir::{Const, Module};
use eggress::rules::RuleSet;
use eggress::{Level, Optimizer};
use fastrand::Rng;

const LIBRARY: &str = include_str!("programs/library.eir");
const RULES: &str = include_str!("programs/library.rules");

const START: &str = "func @main(x0: i64, x1: i64) {
entry:
  x2 = const i64 7
  l0 = call @make(x0, x1)
  l1 = call @make(x1, 5)
  l2 = call @make(2, x0)
  p0 = call @pair(x0, x1)
  p1 = call @pair(x1, 9)
  p2 = call @pair(3, x0)
  setglobal spare, l1
";

/// `X`, `L` and `P` are any variables of their kinds, and `A` is one list throughout. At each `...`
/// come other statements, which may spoil what the rule needs.
const STATEMENTS: &[&str] = &[
    "t# = call @concat(A, L) ... X = length t#",
    "t# = call @concat(A, L) ... X = call @sum(t#)",
    "t# = call @concat(L, L); A = same_as t# ... X = call @sum(t#); A = call @make(X, X)",
    "t# = call @concat(L, A) ... call @show(t#)",
    "A = call @make(X, X) ... X = call @sum(A)",
    "A = malloc_array List, 2 ... X = call @sum(A)",
    "A = call @make(X, 0)",
    "s# = call @sum(A) ... u# = call @sum(A); X = sub s#, u#",
    "p0 = call @pair(X, X) ... X = getfield p0, Pair.b",
    "s# = getfield p1, Pair.a ... u# = call @first(p1); X = xor s#, u#",
    "s# = call @first(P) ... X = neg s#",
    "x1 = mul x0, x0",
    "s# = neg X; X = call @square(s#)",
    "X = call @mix(X, X, X, X, X, X, X, 3)",
    "h# = new Handle(X); q# = call @boxed_id(h#) ... X = getfield q#, Pair.b; decref h#",
    "h# = new Handle(X); q# = call @boxed_id(h#); decref h# ... X = getfield q#, Pair.b",
    "h# = new Handle(X); q# = call @boxed_id(h#); setfield h#, Handle.id, X; X = getfield q#, Pair.b; decref h#",
    "setitem L, 0, X",
    "setitem L, 0, X",
    "call @poke(L, X)",
    "call @poke_spare(X)",
    "setglobal spare, L",
    "setfield P, Pair.a, X; setfield P, Pair.b, X",
    "L = same_as L; P = same_as P",
    "X = add X, 1; print X",
    "c# = lt X, X; branch c#, yes#, no#; yes#: ... jump end#; no#: ... jump end#; end#:",
    "i# = const i64 0; jump head#; head#: ... i# = add i#, 1; c# = lt i#, 3; branch c#, head#, end#; end#:",
    "t# = call @concat(A, L); i# = const i64 0; jump head#; head#:; s# = call @sum(t#); u# = call @sum(A); print s#, u# ... i# = add i#, 1; c# = lt i#, 2; branch c#, head#, end#; end#:",
];

fn statements(rng: &mut Rng, count: usize, depth: usize, text: &mut String) {
    for _ in 0..count {
        let (number, list) = (text.len(), rng.u8(..3));
        let template = STATEMENTS[rng.usize(..STATEMENTS.len())];
        for (place, part) in template.split("...").enumerate() {
            if place > 0 && depth < 3 {
                let count = rng.usize(..3);
                statements(rng, count, depth + 1, text);
            }
            for line in part.split(';') {
                let mut letters = line.trim().chars().peekable();
                while let Some(letter) = letters.next() {
                    let is_alone = letters.peek().is_none_or(|next| !next.is_alphabetic());
                    *text += &match letter {
                        'X' | 'L' | 'P' if is_alone => {
                            format!("{}{}", letter.to_ascii_lowercase(), rng.u8(..3))
                        }
                        'A' => format!("l{list}"),
                        '#' => number.to_string(),
                        _ => letter.to_string(),
                    };
                }
                text.push('\n');
            }
        }
    }
}

fn program(seed: u64) -> String {
    let (mut rng, mut text) = (Rng::with_seed(seed), START.to_owned());
    statements(&mut rng, 6, 0, &mut text);
    let end = "print x0, x1, x2\ncall @show(l0)\nreturn\n}\n";
    format!("{LIBRARY}{text}{end}")
}

/// The first seed on which `rules` change what the program does, and how often each rule applied.
fn first_difference(rules: &str, seeds: u64) -> (Option<String>, BTreeMap<String, u64>) {
    let mut set = RuleSet::shipped();
    set.add_text("library.rules", rules).unwrap();
    let optimizer = Optimizer::new().rules(set).verify_each(true).threads(1);
    let mut applied = BTreeMap::new();
    for seed in 0..seeds {
        let text = program(seed);
        let before = eir::parse(&text).unwrap_or_else(|faults| panic!("{faults}"));
        let (mut after, level) = (before.clone(), [Level::O1, Level::O2][seed as usize % 2]);
        let report = optimizer.clone().level(level).optimize(&mut after);
        let stats = report.unwrap_or_else(|error| panic!("{seed}: {error}\n{text}")).stats;
        for name in stats.rules.keys().chain(stats.saturation.keys()) {
            *applied.entry(name.clone()).or_default() += 1;
        }
        for args in [[1, 2], [6, -3], [4, 4]] {
            let observe = |module: &Module| {
                let main = module.func_named("main").unwrap();
                Interpreter::new(module).run(main, &args.map(Const::I64)).observation()
            };
            let (expected, found) = (observe(&before), observe(&after));
            assert!(matches!(expected.outcome, Outcome::Returned(_)), "{expected}{text}");
            if found != expected {
                let code = &text[LIBRARY.len()..];
                let difference = format!("{seed} on {args:?}\n{expected}{found}{code}");
                return (Some(difference + &eir::print(&after)), applied);
            }
        }
    }
    (None, applied)
}

#[test]
fn rules_over_calls_all_apply_and_change_no_behaviour() {
    let seeds = std::env::var("EGGRESS_RANDOM").ok().and_then(|it| it.parse().ok()).unwrap_or(60);
    let (difference, applied) = first_difference(RULES, seeds);
    assert!(difference.is_none(), "{}", difference.unwrap());
    for rule in crate::load(RULES).iter() {
        let count = applied.get(rule.name()).copied().unwrap_or(0);
        assert!(count * 40 >= seeds, "`{}` applied in {count} of {seeds}", rule.name());
    }
}

#[test]
fn the_programs_notice_a_read_that_is_not_declared() {
    let untrue =
        RULES.replace("@sum(ref List) -> i64 effects reads", "@sum(ref List) -> i64 effects none");
    assert!(first_difference(&untrue, 60).0.is_some());
}
