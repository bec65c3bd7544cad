//! RPython's flow graphs print the same once optimized, and run less than after PyPy's own passes.
//!
//! The bridge in `integrations/rpython/` passes its own tests.
//!
//! `EGGRESS_CORPUS` is the folder that holds `rpython/`, and `EGGRESS_RPYTHON` a Python 2.7 that has
//! RPython. A test that lacks its variable shows as ignored.

#[path = "../support/figures.rs"]
mod figures;

use std::path::PathBuf;
use std::process::Command;

use eggress::formats::eir;
use eggress::interp::{Counts, Interpreter, parse_arguments};
use eggress::ir::Module;
use eggress::{Optimizer, Pipeline};
use libtest_mimic::{Arguments, Trial};

/// Each program, with the instructions and allocations that it runs after `backend_optimizations`.
const PROGRAMS: [(&str, u64, u64); 4] = [
    ("boxed", 1_278_201, 24_009),
    ("iters", 545_495, 18_493),
    ("rbigint", 1_816_888, 8_149),
    ("tlc", 1_009_806, 8_020),
];

fn main() {
    let corpus = std::env::var_os("EGGRESS_CORPUS").map(PathBuf::from);
    let is_missing = corpus.is_none();
    let trial = Trial::test("programs_print_the_same_and_run_less", || {
        optimize_all(corpus.expect("set EGGRESS_CORPUS").join("rpython"));
        Ok(())
    });
    let trials = vec![trial.with_ignored_flag(is_missing), bridge_tests()];
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

/// Runs the bridge's tests in turn, since each translation deletes a cache that all of them share.
fn bridge_tests() -> Trial {
    let tools = std::env::var_os("EGGRESS_RPYTHON").zip(option_env!("CARGO_BIN_EXE_eggress"));
    let is_missing = tools.is_none();
    let trial = Trial::test("bridge", move || {
        let (python, eggress) = tools.ok_or("set EGGRESS_RPYTHON, and build the command")?;
        let scratch = tempfile::tempdir()?;
        let ended = Command::new(python)
            .args(["-B", "-m", "unittest", "discover"])
            .current_dir("integrations/rpython")
            .env("EGGRESS", eggress)
            .env("EGGRESS_FLAGS", "--verify-each")
            .env("PYPY_USESSION_DIR", scratch.path())
            .output()?;
        if ended.status.success() {
            Ok(())
        } else {
            Err(String::from_utf8_lossy(&ended.stderr).into())
        }
    });
    trial.with_ignored_flag(is_missing)
}

/// What `module` executes, once it has printed what the `// run` line of its `text` says.
fn run(module: &Module, text: &str, what: &str) -> Counts {
    let line = text.lines().find_map(|line| line.strip_prefix("// run ")).unwrap();
    let (arg, expected) = line.split_once(": prints ").unwrap();
    let main = module.func_named("main").unwrap();
    let run = Interpreter::new(module)
        .run(main, &parse_arguments(module, main, &[arg.to_owned()]).unwrap());
    assert!(run.result.is_ok(), "{what} fails");
    assert_eq!(run.output.trim_end(), expected, "{what}");
    run.counts
}

fn optimize_all(folder: PathBuf) {
    let mut measured = Vec::new();
    for (name, instructions, allocs) in PROGRAMS {
        let text = std::fs::read_to_string(folder.join(name).with_extension("eir")).unwrap();
        let original = eir::parse(&text).unwrap();
        run(&original, &text, name);
        for &pipeline in Pipeline::ALL {
            let (mut module, what) = (original.clone(), format!("{name} {pipeline}"));
            Optimizer::new().pipeline(pipeline).verify_each(true).optimize(&mut module).unwrap();
            let counts = run(&module, &text, &what);
            assert!(
                counts.instructions < instructions && counts.allocs <= allocs,
                "{what}: {counts:?}"
            );
            measured.push((format!("instructions {what}"), counts.instructions as f64));
            measured.push((format!("allocs {what}"), counts.allocs as f64));
        }
    }
    figures::hold("tests/rpython/figures.tsv", measured);
}
