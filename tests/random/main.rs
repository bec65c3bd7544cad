//! Random programs, run before and after optimization.
//!
//! `EGGRESS_RANDOM=5000` runs that many programs of each flavour, and `EGGRESS_RANDOM=200..300`
//! runs those seeds. A program that fails is shrunk and saved as an `.eir` file under `target/tmp`.

mod across;
mod any_picks;
mod check;
mod claims;
mod extra_rules;
mod generate;
mod own_runner;
mod profiles;
mod setup;
mod shrink;
mod tally;

use std::collections::BTreeMap;
use std::fmt::Write;
use std::ops::Range;

use check::{Failure, check, check_claims};
use claims::Watched;
use eggress::ir::Bounds;
use eggress::rules::{Checker, RuleSet, Verdict};
use eggress::{Level, Optimizer};
use generate::{Flavour, Program, generate};
use own_runner::Unit;
use setup::Setup;
use tally::Tally;

const QUICK: u64 = 40;
/// Shrinking is slow, and one fault tends to fail many programs.
const MOST_SHRUNK: usize = 4;

fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("EGGRESS_RANDOM") else { return 0..QUICK };
    let (first, end) = text.split_once("..").unwrap_or(("0", &text));
    let number = |text: &str| text.parse().expect("EGGRESS_RANDOM is a count, or FIRST..END");
    number(first)..number(end)
}

/// Shrinks `program`, and gives a text that says how it fails and then is the program.
fn report(program: Program, setup: &Setup, failure: &Failure) -> String {
    let fails_alike =
        |candidate: &Program| check(candidate, setup).is_err_and(|f| f.kind == failure.kind);
    let small = shrink::shrink(program, fails_alike);
    let failure = check(&small, setup).unwrap_err();
    let about = format!("{}\nunder {setup}\n{}", failure.kind, failure.detail);
    let comments: String = about.lines().map(|line| format!("// {line}\n")).collect();
    format!("{comments}\n{}", shrink::text(&small))
}

fn run(flavour: Flavour) -> Tally {
    run_under(flavour, |seed| Setup::numbered(seed, flavour))
}

fn run_under(flavour: Flavour, setup: impl Fn(u64) -> Setup) -> Tally {
    let (world, mut tally) = (flavour.world(), Tally::default());
    let mut failed: BTreeMap<String, Vec<u64>> = BTreeMap::new();
    let mut reports = String::new();
    for seed in seeds() {
        let (program, setup) = (generate(&world, flavour, seed), setup(seed));
        match check(&program, &setup) {
            Ok(one) => tally += one,
            Err(failure) => {
                failed.entry(failure.kind.clone()).or_default().push(seed);
                if failed.values().map(Vec::len).sum::<usize>() <= MOST_SHRUNK / 2
                    || failed[&failure.kind].len() == 1 && failed.len() <= MOST_SHRUNK
                {
                    let path = format!("{}/{flavour:?}-{seed}.eir", env!("CARGO_TARGET_TMPDIR"));
                    let text = report(program, &setup, &failure);
                    std::fs::write(&path, &text).unwrap();
                    writeln!(reports, "==== {path}\n{text}").unwrap();
                }
            }
        }
    }
    println!("{flavour:?}: {tally}");
    for (kind, seeds) in &failed {
        let some = &seeds[..seeds.len().min(10)];
        writeln!(reports, "{} failed, such as {some:?}: {kind}", seeds.len()).unwrap();
    }
    assert!(failed.is_empty(), "\n{reports}");
    tally
}

/// A share says little about a few chosen seeds.
fn assert_share(what: &str, part: u64, whole: u64, least_percent: u64) {
    let is_sample = seeds().count() as u64 >= QUICK;
    assert!(!is_sample || part * 100 >= whole * least_percent, "only {part} of {whole} {what}");
}

fn assert_reached(tally: &Tally, event: &str, least_percent: u64) {
    let (did, could) = tally.events.get(event).copied().unwrap_or((0, 1));
    assert_share(&format!("programs {event}"), did, could, least_percent);
}

#[test]
fn programs_with_objects_behave_the_same() {
    let tally = run(Flavour::Objects);
    assert_share("runs finish without a trap", tally.finished, tally.runs, 75);
    assert_reached(&tally, "merge virtual objects", 20);
    assert_reached(&tally, "allocate on an edge", 20);
}

#[test]
fn programs_with_generators_behave_the_same() {
    let tally = run(Flavour::Generators);
    assert_share("runs finish without a trap", tally.finished, tally.runs, 70);
    assert_reached(&tally, "spill values", 70);
}

#[test]
fn bril_programs_behave_the_same() {
    let tally = run(Flavour::Bril);
    assert_share("runs finish without a trap", tally.finished, tally.runs, 90);
    assert_reached(&tally, "merge virtual objects", 10);
    for event in ["remove a loop", "unswitch a loop", "carry a load", "unroll partly"] {
        assert_reached(&tally, event, 5);
    }
}

#[test]
fn programs_with_joins_and_loops_of_known_shapes_behave_the_same() {
    let tally = run(Flavour::Shapes);
    assert_share("runs finish without a trap", tally.finished, tally.runs, 70);
    for event in [
        "split a variable",
        "narrow a phi",
        "separate a call",
        "thread on a field",
        "form a switch",
        "remove a loop",
        "unswitch a loop",
        "carry a load",
        "unroll partly",
    ] {
        assert_reached(&tally, event, 5);
    }
}

#[test]
fn programs_with_integers_behave_the_same() {
    let tally = run(Flavour::Integers);
    assert_share("runs finish without a trap", tally.finished, tally.runs, 70);
    assert_reached(&tally, "hold values to their bounds", 80);
    assert_reached(&tally, "fold a comparison by order", 50);
    assert_reached(&tally, "drop a mask", 2);
    assert_reached(&tally, "drop an overflow check", 10);
    assert_reached(&tally, "drop an index check", 15);
    assert_reached(&tally, "equate counters", 5);
    assert_reached(&tally, "improve a window", 30);
    assert_reached(&tally, "lose a load in a window", 3);
    assert_reached(&tally, "lose an object in a window", 5);
}

#[test]
fn extra_rules_apply_with_each_arrow_and_change_no_behaviour() {
    let tally = run_under(Flavour::Integers, |seed| {
        let ways = [(Level::O1, "=>"), (Level::O2, "~>"), (Level::O2, "<=>")];
        let (level, arrow) = ways[seed as usize % ways.len()];
        Setup::usual(Flavour::Integers, level).with_extra_rules(arrow)
    });
    for arrow in ["=>", "~>", "<=>"] {
        assert_reached(&tally, &format!("apply an extra `{arrow}` to memory"), 5);
    }
    assert_reached(&tally, "apply an extra `=>` through a trap", 3);
    assert_reached(&tally, "apply an extra `~>` through a trap", 3);
}

#[test]
fn a_stock_runner_changes_the_code_and_no_behaviour() {
    let tally = run_under(Flavour::Integers, |seed| {
        let unit = if seed % 2 == 0 { Unit::Block } else { Unit::Window(20) };
        Setup::usual(Flavour::Integers, Level::O2).with_own_runner(unit, seed % 4 < 2)
    });
    assert_reached(&tally, "change by a stock runner on blocks", 80);
    assert_reached(&tally, "change by a stock runner on windows", 80);
}

#[test]
fn a_stock_runner_keeps_what_generators_hold() {
    let tally = run_under(Flavour::Generators, |seed| {
        let unit = if seed % 2 == 0 { Unit::Block } else { Unit::Window(20) };
        Setup::usual(Flavour::Generators, Level::O2).with_own_runner(unit, false)
    });
    assert_reached(&tally, "change by a stock runner on blocks", 80);
    assert_reached(&tally, "change by a stock runner on windows", 80);
}

#[test]
fn no_answer_of_an_extractor_changes_any_behaviour() {
    for flavour in [Flavour::Integers, Flavour::Bril] {
        let tally = run_under(flavour, |seed| {
            let setup = Setup::usual(flavour, Level::O2).with_any_picks(seed);
            if seed % 2 == 0 { setup.with_extra_rules("<=>") } else { setup }
        });
        assert_reached(&tally, "improve a window", 50);
    }
}

#[test]
fn no_extra_rule_is_refuted() {
    let mut rules = RuleSet::empty();
    extra_rules::add(&mut rules, "<=>");
    for rule in rules.iter() {
        let verdict = Checker::new().check(rule);
        assert!(!matches!(verdict, Verdict::Refuted(_)), "{}: {verdict:?}", rule.name());
    }
}

#[test]
fn bounds_that_are_too_tight_by_one_are_caught() {
    let world = Flavour::Integers.world();
    let tighteners: [fn(Bounds) -> Bounds; 2] = [
        |it| Bounds::between(it.lowest().saturating_add(1), i64::MAX),
        |it| Bounds::between(i64::MIN, it.highest().saturating_sub(1)),
    ];
    for tighten in tighteners {
        let is_caught = |seed: &u64| {
            let program = generate(&world, Flavour::Integers, *seed);
            let mut watched = Watched::new(&program.module, &Optimizer::new());
            watched.claims.iter_mut().for_each(|claim| *claim = tighten(*claim));
            program.inputs.iter().any(|input| check_claims(&watched, input).is_err())
        };
        assert!((0..10).filter(is_caught).count() >= 7);
    }
}

#[test]
fn a_rule_that_ignores_identity_is_caught_and_shrunk() {
    let wrong = "rule careless: (ptr_eq _ _) => false";
    let (world, setup) = (Flavour::Objects.world(), Setup::with_rule(Flavour::Objects, wrong));
    let mut programs: Vec<Program> =
        (0..QUICK).map(|seed| generate(&world, Flavour::Objects, seed)).collect();
    programs.sort_by_key(|program| program.module.size());
    let differs = |program: &Program| {
        check(program, &setup).is_err_and(|failure| failure.kind.contains("behaves differently"))
    };
    let caught = programs.into_iter().find(differs).unwrap();
    let small = shrink::shrink(caught, differs);
    let text = shrink::text(&small);
    assert!(small.module.size() <= 20 && text.contains("ptr_eq"), "{text}");
}
