//! Programs in which many things are live across many edges stay small, and do what they did.

use eggress::formats::wasm::Rewrite;
use eggress::formats::{Format, eir};
use eggress::interp::Interpreter;
use eggress::ir::{Const, Form, Module};
use eggress::{Level, Optimizer, Stats};
use libtest_mimic::Trial;
use serde_json::json;

use crate::backend::{Batch, parse};
use crate::engine::{self, hex};
use crate::wide::{EIR, WAT, Wide};
use crate::{NODE, assemble, optimize, read, trial, trials};

/// Past the budgets on joins, objects and generators, and narrow enough to check every pass.
const WIDTH: usize = 150;
const SEEDS: std::ops::Range<i64> = 0..6;

pub fn trials() -> Vec<Trial> {
    let mut all = trials![&[];
        ranges_that_are_cut_short_cost_no_copies,
        a_function_with_too_many_phis_is_left_as_it_was,
        dead_phis_are_not_counted,
        homed_values_share_slots,
        only_different_tags_multiply_landings,
    ];
    for &family in EIR {
        let name = format!("growth::{}", family.name);
        all.push(trial(&name, &[], move || stays_small(family)));
        all.push(trial(name + "_as_wasm", &[NODE], move || runs_as_wasm(family)));
    }
    for &family in WAT {
        all.push(trial(format!("growth::{}", family.name), &[NODE], move || {
            wasm_stays_small(family)
        }));
    }
    all
}

fn text(name: &str, width: usize) -> String {
    (EIR.iter().chain(WAT).find(|family| family.name == name).unwrap().text)(width)
}

/// `input` in locals, once it is seen to do the same.
fn optimized(input: &Module, checks: bool) -> (Module, Stats) {
    let mut output = input.clone();
    let optimizer = Optimizer::new().threads(1).emit(Form::Locals).verify_each(checks);
    let stats = optimizer.optimize(&mut output).unwrap().stats;
    for seed in SEEDS {
        let [before, after] = [input, &output].map(|module| {
            let main = module.func_named("main").unwrap();
            let run = Interpreter::new(module).run(main, &[Const::I64(seed)]);
            (run.observation(), run.counts.allocs)
        });
        assert_eq!(before.0, after.0, "seed {seed}");
        // A frame is an allocation, and a generator is not counted as one.
        assert!(after.1 <= before.1 + 1, "seed {seed}");
    }
    (output, stats)
}

fn stays_small(family: Wide) {
    let input = family.format.read((family.text)(WIDTH).as_bytes()).unwrap();
    let (_, stats) = optimized(&input, true);
    // Each `yield` becomes a case, a store and a return, in two functions.
    let most = if stats.frames.is_empty() { 2 } else { 5 };
    assert!(
        stats.ops_after <= most * stats.ops_before,
        "{} -> {}",
        stats.ops_before,
        stats.ops_after
    );
}

fn runs_as_wasm(family: Wide) {
    let mut batch = Batch::default();
    let inputs: Vec<Vec<Const>> = SEEDS.map(|seed| vec![Const::I64(seed)]).collect();
    batch.add(family.name, &parse(&(family.text)(WIDTH)), Level::O2, &inputs);
    batch.check();
}

fn wasm_stays_small(family: Wide) {
    let original = assemble(&(family.text)(WIDTH));
    let written = optimize(read(&original), Level::O2, Rewrite::All);
    let sizes = [original.len(), written.bytes.len()];
    assert!(sizes[1] <= 2 * sizes[0], "{sizes:?}");
    assert_eq!(written.copied.is_empty(), family.name != "wasm_tries_of_many_tags");
    let calls = vec![json!({ "name": "run", "args": [] }); 20];
    let jobs = [&original, &written.bytes].map(|it| json!({ "binary": hex(it), "calls": calls }));
    let seen = engine::run("observe", jobs.to_vec().into());
    assert!(seen[0][0].as_str().unwrap().contains("gives"), "{}", seen[0]);
    assert_eq!(seen[0], seen[1]);
}

fn ranges_that_are_cut_short_cost_no_copies() {
    let (_, stats) = optimized(&parse(&text("state_machine", 1200)), false);
    assert!(stats.coalescing.copies_after < 10, "{:?}", stats.coalescing);
}

fn a_function_with_too_many_phis_is_left_as_it_was() {
    let input = parse(&text("loop_nest", 700));
    let (output, stats) = optimized(&input, false);
    assert_eq!(stats.unoptimized, ["main"]);
    assert!(stats.ops_after <= stats.ops_before);
    // What it calls is kept, though only it does so.
    assert!(eir::print(&output).contains("func @roll"));
    Format::Wasm.write(&output).unwrap();
}

fn dead_phis_are_not_counted() {
    let (_, stats) = optimized(&parse(&text("short_lives_in_a_loop", 1000)), false);
    assert!(stats.unoptimized.is_empty());
}

/// Ten groups of 150 values, of which only one is live at a time.
fn homed_values_share_slots() {
    let one = text("yields_in_a_row", WIDTH);
    let (start, end) =
        (one.find("v0 = ").unwrap(), one.find(&format!("print v{}", WIDTH - 1)).unwrap());
    let ten = [&one[..start], &one[start..end].repeat(10), &one[end..]].concat();
    let (_, stats) = optimized(&parse(&ten), false);
    assert_eq!(stats.frames["steps"], WIDTH);
}

fn only_different_tags_multiply_landings() {
    let blocks = |name: &str| {
        let module = read(&assemble(&text(name, 1000)));
        module.bodies().map(|(_, body)| body.blocks.len()).max().unwrap()
    };
    assert!((1000..10_000).contains(&blocks("wasm_tries_of_one_tag")));
    assert!(blocks("wasm_tries_of_many_tags") < 10, "it is not translated");
}
