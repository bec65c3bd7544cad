//! Random graphs, irreducible ones included, full of copies, swaps and unassigned paths.

use eggress::analysis::{Cfg, Dominators, Liveness};
use eggress::flow::Strategy;
use eggress::interp::Outcome;
use eggress::ir::{Block, Body, Module, Value};
use fastrand::Rng;

use crate::{agree, cleaned, locals, main_of, placed, read, run, ssa};

const VARIABLES: [&str; 6] = ["a", "b", "c", "d", "e", "f"];

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("EGGRESS_SEEDS").map_or(150, |count| count.parse().unwrap())
}

/// Only a block that spends fuel may go backwards, so every program ends.
fn program(seed: u64) -> Module {
    let mut rng = Rng::with_seed(seed);
    let blocks = rng.usize(1..12);
    let mut text = String::from("func @main(a: i64, b: i64, fuel: i64) {\n");
    text += "entry:\nc = add a, 1\nd = const i64 0\ne = const i64 1\njump b0\nnever:\nf = const i64 0\njump b0\n";
    for block in 0..blocks {
        let var = |rng: &mut Rng| VARIABLES[rng.usize(..5 + usize::from(seed.is_multiple_of(4)))];
        let later = |rng: &mut Rng| rng.usize(block + 1..=blocks);
        text += &format!("b{block}:\n");
        for _ in 0..rng.usize(..4) {
            let (x, y, z, k) = (var(&mut rng), var(&mut rng), var(&mut rng), rng.u8(..3));
            text += &match rng.u8(..9) {
                0 | 1 => format!("{x} = same_as {y}\n"),
                2 => format!("t = same_as {x}\n{x} = same_as {y}\n{y} = same_as t\n"),
                3 => format!("{x} = const i64 {k}\n"),
                4 => format!("{x} = add {y}, {k}\n{z} = sub {y}, 3\ngo = eq {y}, 2\nprint go\n"),
                5 => format!("{x} = sub {y}, {z}\n"),
                6 => format!("{x} = mul_ovf {y}, 0x2000000000000000 catch b{}\n", later(&mut rng)),
                7 => format!("{x} = add {x}, 1\n"),
                _ => format!("print {x}\n"),
            };
        }
        let (x, y) = (var(&mut rng), var(&mut rng));
        let (p, q, r) = (later(&mut rng), later(&mut rng), later(&mut rng));
        text += &match rng.u8(..7) {
            0 | 1 => format!("jump b{p}\n"),
            2 | 3 => format!("go = lt {x}, {y}\nbranch go, b{p}, b{q}\n"),
            4 => format!("switch {x}, b{p}, b{q}, b{r}\n"),
            _ => format!(
                "fuel = sub fuel, 1\ngo = lt 0, fuel\nbranch go, b{}, b{p}\n",
                rng.usize(..=block)
            ),
        };
    }
    read(&format!("{text}b{blocks}:\nprint a, b, c\nreturn\n}}\n"))
}

/// The inputs on which `module` reads no unassigned variable.
fn inputs(module: &Module) -> Vec<[i64; 3]> {
    let all = [[0, 1, 4], [2, 0, 7], [1, 5, 1], [-3, -3, 12]].into_iter();
    all.filter(|args| !matches!(run(module, args).0.outcome, Outcome::Failed(_))).collect()
}

#[test]
fn every_pass_keeps_what_programs_do() {
    let mut runs = 0;
    for seed in seeds() {
        let source = program(seed);
        let sunk = placed(&source, seed % 2 == 0);
        let mut forms = vec![ssa(&source), cleaned(&source)];
        for &strategy in Strategy::ALL {
            forms.extend([locals(&forms[0], &strategy), locals(&sunk, &strategy)]);
        }
        for args in inputs(&source) {
            forms.iter().for_each(|form| _ = agree(&source, form, &args));
            runs += 1;
        }
    }
    assert!(runs > seeds().end * 3);
}

#[test]
fn a_round_trip_adds_no_executed_copy() {
    for source in seeds().map(program) {
        let back = locals(&ssa(&source), &Strategy::RootOperand);
        for args in inputs(&source) {
            assert!(agree(&source, &back, &args).copies <= run(&source, &args).1.copies);
        }
    }
}

/// Whether a path from the start of `from` reads `value` before assigning it.
fn is_read_from(body: &Body, from: Block, value: Value) -> bool {
    let (mut seen, mut pending) = (Vec::new(), vec![from]);
    while let Some(block) = pending.pop() {
        let data = &body.blocks[block];
        if seen.contains(&block) || data.params.contains(&value) {
            continue;
        }
        seen.push(block);
        match data.insts.iter().find(|i| i.args.contains(&value) || i.results.contains(&value)) {
            Some(first) if first.args.contains(&value) => return true,
            Some(_) => {}
            None if data.term.uses().any(|used| used == value) => return true,
            None => pending.extend(data.term.successors()),
        }
    }
    false
}

#[test]
fn liveness_agrees_with_a_search_of_the_paths() {
    for module in seeds().take(40).map(program).flat_map(|source| [ssa(&source), source]) {
        let body = main_of(&module);
        let cfg = Cfg::compute(body);
        let live = Liveness::compute(body, &cfg);
        for &block in cfg.order() {
            let term = &body.blocks[block].term;
            for value in body.values.keys().filter(|&value| body.as_const(value).is_none()) {
                assert_eq!(live.is_live_in(block, value), is_read_from(body, block, value));
                let out = |edge: &eggress::ir::Edge| {
                    edge.args.contains(&value) || is_read_from(body, edge.target, value)
                };
                assert_eq!(live.is_live_out(block, value), term.edges.iter().any(out));
            }
        }
    }
}

#[test]
fn a_dominator_is_a_block_that_no_path_avoids() {
    for module in seeds().map(program) {
        let body = main_of(&module);
        let cfg = Cfg::compute(body);
        let tree = Dominators::compute(&cfg);
        for &avoided in cfg.order() {
            let (mut reached, mut pending) = (Vec::new(), vec![body.entry()]);
            while let Some(block) = pending.pop() {
                if block != avoided && !reached.contains(&block) {
                    reached.push(block);
                    pending.extend(body.blocks[block].term.successors());
                }
            }
            assert!(cfg.order().iter().all(|b| tree.dominates(avoided, *b) != reached.contains(b)));
        }
    }
}

#[test]
fn the_common_dominator_is_the_nearest() {
    for module in seeds().take(20).map(program).chain([crate::diamonds(20)]) {
        let cfg = Cfg::compute(main_of(&module));
        let tree = Dominators::compute(&cfg);
        for (&a, &b) in cfg.order().iter().flat_map(|a| cfg.order().iter().map(move |b| (a, b))) {
            let mut above = std::iter::successors(Some(a), |&block| tree.parent(block));
            assert_eq!(Some(tree.common(a, b)), above.find(|&block| tree.dominates(block, b)));
        }
    }
}
