//! The transformations across calls and over the whole module, on programs that are made for them.

use eggress::interp::Outcome;
use eggress::ir::{Const, Module};
use eggress::{Optimizer, Pass};

use crate::check::check;
use crate::generate::{self, Flavour, methods};
use crate::setup::Setup;
use crate::tally::Tally;
use crate::{assert_reached, report, seeds};

/// The programs are small, so each seed stands for several.
const PER_SEED: u64 = 5;

/// Each event, the pass that then leaves a snapshot, and the least share of programs in percent.
const BY_PASS: [(&str, Pass, u64); 5] = [
    ("specialize a callee", Pass::Specialize, 10),
    ("guard a call", Pass::Guard, 10),
    ("trim a copy", Pass::Trim, 10),
    ("clear a field", Pass::ClearFields, 10),
    ("share an object", Pass::Share, 5),
];

/// The same, with what is then in the name of a copy.
const BY_NAME: [(&str, &str, u64); 5] = [
    ("unbox a result that may be null", "_or_null", 3),
    ("unbox a result that may be another object", "_or_other", 3),
    ("unbox a result that is the argument", ".to.same", 1),
    ("unbox an argument that an error keeps", "lent_", 1),
    ("unbox an argument that some path keeps", "given_", 2),
];

fn numbers() -> std::ops::Range<u64> {
    seeds().start * PER_SEED..seeds().end * PER_SEED
}

#[test]
fn programs_with_methods_behave_the_same() {
    let mut tally = Tally::default();
    for number in numbers() {
        let (program, setup) =
            (methods::generate(number), Setup::numbered(number, Flavour::Objects));
        match check(&program, &setup) {
            Ok(one) => tally += one,
            Err(failure) => panic!("program {number}\n{}", report(program, &setup, &failure)),
        }
        tally += events(program.module, setup.optimizer());
    }
    println!("{tally}");
    BY_PASS.iter().for_each(|&(event, _, least)| assert_reached(&tally, event, least));
    BY_NAME.iter().for_each(|&(event, _, least)| assert_reached(&tally, event, least));
}

fn events(mut module: Module, optimizer: &Optimizer) -> Tally {
    let watching = BY_PASS.iter().fold(optimizer.clone(), |it, row| it.snapshot_after(row.1));
    let snapshots = watching.verify_each(false).optimize(&mut module).unwrap().snapshots;
    let mut tally = Tally::default();
    for (event, pass, _) in BY_PASS {
        tally.note(
            event,
            snapshots.iter().any(|it| it.pass == pass && !module.funcs[it.func].removed),
        );
    }
    for (event, part, _) in BY_NAME {
        tally.note(
            event,
            module.bodies().any(|(func, _)| module.funcs[func].name.as_str().contains(part)),
        );
    }
    tally
}

/// The promise is that nothing looks at the heap afterwards, so this does not.
#[test]
fn a_closed_world_keeps_the_output_and_removes_more() {
    let mut tally = Tally::default();
    for number in numbers() {
        let program = methods::generate(number);
        let [open, closed] = [false, true].map(|closed| {
            let mut module = program.module.clone();
            let optimizer = Optimizer::new().closed_world(closed).verify_each(closed).threads(1);
            optimizer.optimize(&mut module).unwrap();
            module
        });
        let mut gains = false;
        for input in &program.inputs {
            let [before, usual, after] = [&program.module, &open, &closed].map(|it| run(it, input));
            assert_eq!(before.0, after.0, "program {number}, on {input:?}");
            assert!(after.1 <= before.1, "program {number} allocates more, on {input:?}");
            gains |= after.1 < usual.1;
        }
        let mut one = Tally::default();
        one.note("gain by the promise", gains);
        tally += one;
    }
    assert_reached(&tally, "gain by the promise", 2);
}

/// How `@main` ends and what it prints, and how often it allocates.
fn run(module: &Module, input: &[Const]) -> ((Outcome, String), u64) {
    let run =
        generate::run(module, module.func_named("main").unwrap(), input, u64::MAX, &|_, _| {});
    let seen = run.observation();
    ((seen.outcome, seen.output), run.counts.allocs)
}
