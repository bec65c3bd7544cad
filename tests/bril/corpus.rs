//! Upstream's conformance files and benchmarks.
//!
//! `EGGRESS_CORPUS` is the folder that holds `bril/` and `bril-conformance/`. `EGGRESS_BRIL_ORACLE`
//! is an independent interpreter, a Node script. Without them the tests show as ignored.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use eggress::flow::{self, Strategy};
use eggress::formats::bril;
use eggress::{Level, Optimizer, Pipeline};
use libtest_mimic::Trial;
use rayon::prelude::*;
use serde_json::Value;

use crate::{figures, read, rewritten, run, trial};

pub fn trials() -> Vec<Trial> {
    let kinds = [
        ("parse", "bril", parses as fn(&Path)),
        ("print", "json", prints),
        ("interp", "bril", runs),
        ("interp-error", "bril", fails),
    ];
    let Some(corpus) = std::env::var_os("EGGRESS_CORPUS").map(PathBuf::from) else {
        return vec![trial("corpus", || panic!("set EGGRESS_CORPUS")).with_ignored_flag(true)];
    };
    let mut trials = Vec::new();
    for (kind, extension, check) in kinds {
        let found = files(&corpus.join("bril-conformance").join(kind), extension);
        assert!(!found.is_empty(), "no `{kind}` files in {}", corpus.display());
        for path in found {
            let name = format!("corpus::{kind}::{}", path.file_stem().unwrap().display());
            trials.push(trial(name, move || check(&path)));
        }
    }
    let benchmarks = corpus.join("bril");
    let folder = benchmarks.clone();
    trials.push(trial("corpus::a_trip_through_ssa_adds_no_copy", move || ssa_is_free(&folder)));
    let oracle = std::env::var_os("EGGRESS_BRIL_ORACLE").map(PathBuf::from);
    let (folder, ignored) = (benchmarks.clone(), oracle.is_none());
    let optimize = move || optimize_all(&folder, &oracle.expect("set EGGRESS_BRIL_ORACLE"));
    trials.push(trial("corpus::benchmarks_print_the_same", optimize).with_ignored_flag(ignored));
    trials.push(trial("corpus::counts_match_the_baselines", move || counts_match(&benchmarks)));
    trials
}

fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            found.extend(files(&path, extension));
        } else if path.extension().is_some_and(|found| found == extension) {
            found.push(path);
        }
    }
    found.sort();
    found
}

fn text(path: &Path, extension: &str) -> String {
    fs::read_to_string(path.with_extension(extension)).unwrap()
}

/// Positions are not written, so those that the expected file has are compared with the module's.
fn parses(path: &Path) {
    let module = read(&text(path, "bril"));
    let mut expected: Value = serde_json::from_str(&text(path, "json")).unwrap();
    let function = expected["functions"][0].as_object_mut().unwrap();
    if function.remove("pos").is_some() {
        let mut positions = Vec::new();
        for instr in function["instrs"].as_array_mut().unwrap() {
            let pos = instr.as_object_mut().unwrap().remove("pos").unwrap();
            if instr.get("op").is_some_and(|op| op != "jmp") {
                positions.push(format!("{}:{}", pos["row"], pos["col"]));
            }
        }
        let body = module.bodies().next().unwrap().1;
        assert_eq!(body.insts().map(|inst| inst.pos.to_string()).collect::<Vec<_>>(), positions);
    }
    let written = bril::print_json(&module).unwrap();
    assert_eq!(serde_json::from_str::<Value>(&written).unwrap(), expected);
}

fn prints(path: &Path) {
    let module = bril::parse_json(&text(path, "json")).unwrap();
    assert_eq!(bril::print_text(&module).unwrap(), text(path, "bril"));
}

fn runs(path: &Path) {
    let source = text(path, "bril");
    let args = source.lines().find_map(|line| line.strip_prefix("# ARGS:")).unwrap_or("");
    let module = read(&source);
    let (output, counts) = run(&module, args).unwrap();
    assert_eq!(output, text(path, "out"));
    if counts.instructions >= QUICK {
        return;
    }
    for module in rewritten(&module) {
        assert_eq!(run(&module, args).unwrap().0, output);
    }
    for &pipeline in Pipeline::ALL {
        let mut module = module.clone();
        Optimizer::new().pipeline(pipeline).verify_each(true).optimize(&mut module).unwrap();
        assert_eq!(run(&rewritten(&module)[0], args).unwrap().0, output, "{pipeline}");
    }
}

/// A static error is found on reading, and any other one on running.
fn fails(path: &Path) {
    if let Ok(module) = bril::parse_text(&text(path, "bril")) {
        run(&module, "").unwrap_err();
    }
}

/// Programs that execute more instructions than this take seconds in a debug build.
const QUICK: u64 = 1_000_000;

/// A row of `baselines.tsv`.
struct Benchmark {
    name: String,
    path: PathBuf,
    args: String,
    /// Instructions, allocations, loads, stores and copies, unoptimized.
    counts: Vec<u64>,
}

fn benchmarks(folder: &Path) -> Vec<Benchmark> {
    let table = fs::read_to_string(folder.join("baselines.tsv")).unwrap();
    let row = |line: &str| {
        let cells: Vec<&str> = line.split('\t').collect();
        Benchmark {
            name: cells[0].to_owned(),
            path: folder.join(cells[0]).with_extension("bril"),
            args: cells[1].to_owned(),
            counts: cells[2..7].iter().map(|cell| cell.parse().unwrap()).collect(),
        }
    };
    let rows: Vec<Benchmark> = table.lines().skip(1).map(row).collect();
    assert_eq!(rows.len(), files(folder, "bril").len());
    rows
}

fn counts_match(folder: &Path) {
    for Benchmark { name, path, args, counts } in benchmarks(folder) {
        let [_, module] = rewritten(&read(&text(&path, "bril")));
        if counts[0] < QUICK {
            let (output, c) = run(&module, &args).unwrap();
            assert_eq!(output, text(&path, "out"), "{name}");
            assert_eq!(counts, [c.instructions, c.allocs, c.loads, c.stores, c.copies], "{name}");
        }
    }
}

fn ssa_is_free(folder: &Path) {
    for Benchmark { name, path, args, counts } in benchmarks(folder) {
        let source = read(&text(&path, "bril"));
        let mut module = source.clone();
        for body in module.funcs.values_mut().filter_map(|function| function.body.as_mut()) {
            flow::leave_ssa_checked(body, &source, &Strategy::RootOperand).unwrap();
        }
        if counts[0] < QUICK {
            let (output, after) = run(&rewritten(&module)[0], &args).unwrap();
            assert_eq!(output, text(&path, "out"), "{name}");
            assert!(after.copies <= counts[4], "{name}: {} copies", after.copies);
        }
    }
}

/// What one run executes.
#[derive(Clone, Copy, serde::Deserialize)]
struct Executed {
    instructions: u64,
    allocs: u64,
}

/// What the oracle prints for `program`, and what it executes.
fn consult(oracle: &Path, program: &str, args: &str) -> Result<(String, Executed), String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, program).unwrap();
    let mut command = Command::new("node");
    let done = command.arg(oracle).arg(file.path()).args(args.split_whitespace()).output().unwrap();
    let [output, report] =
        [done.stdout, done.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Ok((output, serde_json::from_str(&report).map_err(|_| report)?))
}

/// What `benchmark` executes after each of the `optimizers`.
fn optimize_one(
    benchmark: &Benchmark,
    optimizers: &[(&str, Optimizer)],
    oracle: &Path,
) -> Vec<Executed> {
    let Benchmark { name, path, args, .. } = benchmark;
    let source = text(path, "bril");
    let expected = fs::read_to_string(path.with_extension("out"))
        .unwrap_or_else(|_| consult(oracle, &source, args).unwrap().0);
    let executed = |program: &str, by: &str| {
        let (output, count) =
            consult(oracle, program, args).unwrap_or_else(|e| panic!("{name}, {by}: {e}"));
        assert!(output == expected, "{name} prints something else after {by}");
        count
    };
    // Pipelines often agree, and the oracle is slow to start.
    let mut known = HashMap::new();
    let mut all = Vec::new();
    for (by, optimizer) in optimizers {
        let mut module = read(&source);
        optimizer.optimize(&mut module).unwrap_or_else(|error| panic!("{name}, {by}: {error}"));
        let (text, json) = (bril::print_text(&module).unwrap(), bril::print_json(&module).unwrap());
        assert_eq!(bril::print_text(&bril::parse_json(&json).unwrap()).unwrap(), text, "{name}");
        // Both forms hold one program, so the optimizers take turns at which the oracle reads.
        let written = [&text, &json][(all.len() + name.len()) % 2].clone();
        all.push(*known.entry(text).or_insert_with(|| executed(&written, by)));
    }
    all
}

fn optimize_all(folder: &Path, oracle: &Path) {
    let base = Optimizer::new().threads(1);
    let optimizers = [
        ("classic", base.clone().pipeline(Pipeline::Classic)),
        ("-O1", base.clone().level(Level::O1)),
        ("-O2", base.level(Level::O2)),
    ];
    let benchmarks = benchmarks(folder);
    let executed: Vec<Vec<Executed>> =
        benchmarks.par_iter().map(|it| optimize_one(it, &optimizers, oracle)).collect();
    let (mut scores, mut measured) = (Vec::new(), Vec::new());
    for (at, (by, _)) in optimizers.iter().enumerate() {
        let mut logs = 0.0;
        for (Benchmark { name, counts, .. }, executed) in benchmarks.iter().zip(&executed) {
            let Executed { instructions, allocs } = executed[at];
            assert!(instructions <= counts[0], "{by} made {name} slower");
            assert!(allocs <= counts[1], "{by} made {name} allocate more");
            logs += (instructions as f64 / counts[0] as f64).max(0.1).ln();
            if counts[1] > 0 {
                measured.push((format!("allocs {name} {by}"), allocs as f64));
            }
        }
        let score = (logs / benchmarks.len() as f64).exp();
        println!("{by}: score {score:.3} over {} programs", benchmarks.len());
        measured.push((format!("score {by}"), score));
        scores.push(score);
    }
    assert!(scores[2] < scores[0].min(scores[1]), "saturation gains nothing");
    figures::hold("tests/bril/corpus.tsv", measured);
}
