//! A profile is only advice: true, from other arguments, empty or invented, it changes no behaviour
//! and makes no run allocate more.

use eggress::ir::{Const, Exit, Module, Op};
use eggress::profile::{Callee, Profile};
use eggress::{Level, Optimizer, Pass};
use fastrand::Rng;

use crate::check::{FUEL, check, round_trip};
use crate::generate::{Flavour, Program, generate, methods, run_with};
use crate::setup::Setup;
use crate::tally::Tally;
use crate::{assert_reached, assert_share, report, seeds};

fn counted(module: &Module, inputs: &[Vec<Const>]) -> Profile {
    let (mut total, main) =
        (Profile::new(module.fingerprint()), module.func_named("main").unwrap());
    for input in inputs {
        let run = run_with(module, main, input, &|_, _| {}, |it| it.fuel(FUEL).profile());
        let profile = run.profile.unwrap();
        assert_eq!(profile.total_allocations(), run.counts.allocs);
        total.add(&profile).unwrap();
    }
    total
}

/// Counts that no run could give, at the places of `module`.
fn invented(module: &Module, rng: &mut Rng) -> Profile {
    let mut profile = Profile::new(module.fingerprint());
    let largest = [3, 1000, u64::MAX][rng.usize(..3)];
    let count = |rng: &mut Rng| [0, 1, rng.u64(..=largest), largest][rng.usize(..4)];
    for (func, body) in module.bodies() {
        profile.entries.insert(module.funcs[func].pos, count(rng).max(rng.u64(..2)));
        for block in body.blocks.values() {
            let term = &block.term;
            let edges = if rng.u8(..20) == 0 { rng.usize(..4) } else { term.edges.len() };
            profile.edges.insert(term.pos, (0..edges).map(|_| count(rng)).collect());
            let last = match term.exit {
                Exit::Try(op) | Exit::TailCall(op) => Some((op, term.pos)),
                _ => None,
            };
            for (op, pos) in block.insts.iter().map(|it| (it.op, it.pos)).chain(last) {
                if op.is_allocation() {
                    profile.allocations.insert(pos, count(rng));
                }
                profile.calls.insert(pos, count(rng));
                if let Op::CallIndirect(_) = op {
                    let funcs = 0..=module.funcs.len() as u32;
                    let targets = funcs.map(|index| (Callee::Function(index), count(rng)));
                    profile.targets.insert(pos, targets.collect());
                }
            }
        }
    }
    profile
}

fn check_with_profile(mut program: Program, flavour: Flavour, seed: u64) -> Tally {
    let mut rng = Rng::with_seed(seed);
    let setup = Setup::usual(flavour, [Level::O1, Level::O2, Level::O3, Level::Os][rng.usize(..4)]);
    // What is read from text has positions.
    program.module = round_trip(&program.module, &setup).unwrap();
    let Program { module, inputs } = &program;
    let (kind, profile) = match rng.u32(..10) {
        0 => ("an empty", counted(module, &[])),
        1..3 => ("a true", counted(module, inputs)),
        3..6 => ("the first input's", counted(module, &inputs[..1])),
        _ => ("an invented", invented(module, &mut rng)),
    };
    let setup = setup.with_profile(Profile::read(&profile.to_bytes()).unwrap(), kind);
    let mut tally = match check(&program, &setup) {
        Ok(tally) => tally,
        Err(failure) => panic!("{flavour:?} program {seed}\n{}", report(program, &setup, &failure)),
    };
    note_events(program.module, setup.optimizer(), &mut tally);
    tally
}

fn note_events(mut module: Module, optimizer: &Optimizer, tally: &mut Tally) {
    let optimizer = optimizer.clone().verify_each(false).snapshot_after(Pass::Guard);
    let snapshots = optimizer.optimize(&mut module).unwrap().snapshots;
    tally.note("guard a likely target", snapshots.iter().any(|it| it.pass == Pass::Guard));
    let is_cold_part = |name: &str| name.contains(".cold");
    tally.note("inline a hot part", module.funcs.values().any(|it| is_cold_part(it.name.as_str())));
}

#[test]
fn programs_with_methods_behave_the_same() {
    let mut tally = Tally::default();
    for seed in seeds().start * 2..seeds().end * 2 {
        tally += check_with_profile(methods::generate(seed), Flavour::Objects, seed);
    }
    println!("{tally}");
    assert_reached(&tally, "guard a likely target", 3);
    assert_reached(&tally, "inline a hot part", 1);
}

#[test]
fn programs_of_each_flavour_behave_the_same() {
    let flavours = [Flavour::Objects, Flavour::Generators, Flavour::Shapes, Flavour::Bril];
    let (worlds, mut tally) = (flavours.map(Flavour::world), Tally::default());
    for seed in seeds() {
        let at = seed as usize % flavours.len();
        tally += check_with_profile(generate(&worlds[at], flavours[at], seed), flavours[at], seed);
    }
    println!("{tally}");
    assert_share("runs finish without a trap", tally.finished, tally.runs, 70);
}
