//! WebAssembly, read, optimized and written.
//!
//! Tests that need more than Rust show as ignored unless its variable is set: `EGGRESS_NODE` (Node
//! 22 or later), `EGGRESS_CORPUS` (the folder that holds `wasm-spec`, `wasm-escape` and
//! `wasm-real`), and `EGGRESS_WASM_REAL` (where the real programs are installed).
//!
//! The spec suite rewrites all functions, or with `EGGRESS_REWRITE_IMPROVED` only those that gain.
//! With `EGGRESS_COUNTING` it runs the counting modules instead.

mod across;
mod backend;
mod binaryen;
mod corpus;
mod counting;
mod debugging;
mod engine;
mod exceptions;
#[path = "../support/figures.rs"]
mod figures;
#[allow(dead_code, unused_imports, reason = "the random-program tests use the rest")]
#[path = "../random/generate/mod.rs"]
mod generate;
mod generators;
mod growth;
mod joins;
mod limits;
mod modules;
mod operators;
mod profiles;
mod real;
mod sections;
mod size;
mod smith;
mod spec;
#[path = "../../benches/speed/wide.rs"]
mod wide;

use eggress::formats::wasm::{self, Rewrite};
use eggress::formats::{Format, Written};
use eggress::ir::Module;
use eggress::profile::Profile;
use eggress::{Level, Optimizer};
use libtest_mimic::{Arguments, Trial};

const NODE: &str = "EGGRESS_NODE";
const CORPUS: &str = "EGGRESS_CORPUS";
const REAL: &str = "EGGRESS_WASM_REAL";

fn main() {
    let groups = [
        modules::trials,
        across::trials,
        operators::trials,
        sections::trials,
        debugging::trials,
        size::trials,
        profiles::trials,
        backend::trials,
        generators::trials,
        limits::trials,
        growth::trials,
        smith::trials,
        exceptions::trials,
        joins::trials,
        spec::trials,
        corpus::trials,
        real::trials,
    ];
    let trials = groups.into_iter().flat_map(|group| group()).collect();
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

/// A trial that is ignored unless all the environment variables in `needs` are set.
fn trial(name: impl Into<String>, needs: &[&str], test: impl FnOnce() + Send + 'static) -> Trial {
    let missing = needs.iter().any(|variable| std::env::var_os(variable).is_none());
    Trial::test(name, || {
        test();
        Ok(())
    })
    .with_ignored_flag(missing)
}

/// A trial for each of the named functions.
#[macro_export]
macro_rules! trials {
    ($needs:expr; $($test:ident),* $(,)?) => {
        vec![$($crate::trial(concat!(module_path!(), "::", stringify!($test)), $needs, $test)),*]
    };
}

fn path_in(variable: &str) -> std::path::PathBuf {
    std::env::var_os(variable).unwrap_or_else(|| panic!("set {variable}")).into()
}

/// The seeds of a random test: `0..quick`, or `EGGRESS_RANDOM` as a count or as `FIRST..END`.
fn seeds(quick: u64) -> std::ops::Range<u64> {
    let Ok(text) = std::env::var("EGGRESS_RANDOM") else { return 0..quick };
    let (first, end) = text.split_once("..").unwrap_or(("0", &text));
    first.parse().unwrap()..end.parse().unwrap()
}

fn try_optimize(mut module: Module, level: Level, rewrite: Rewrite) -> Result<Written, String> {
    Format::Wasm.prepare(&mut module);
    let optimizer = Optimizer::new().level(level).threads(1).verify_each(true);
    optimizer.optimize(&mut module).map_err(|error| error.to_string())?;
    wasm::write(&module, rewrite).map_err(|faults| faults.to_string())
}

fn optimize(module: Module, level: Level, rewrite: Rewrite) -> Written {
    try_optimize(module, level, rewrite).unwrap_or_else(|error| panic!("{error}"))
}

fn optimize_with(binary: &[u8], profile: Profile, rewrite: Rewrite) -> Vec<u8> {
    let mut module = read(binary);
    Optimizer::new().profile(profile).threads(1).verify_each(true).optimize(&mut module).unwrap();
    wasm::write(&module, rewrite).unwrap().bytes
}

fn read(binary: &[u8]) -> Module {
    wasm::read(binary).unwrap_or_else(|faults| panic!("{faults}"))
}

fn assemble(text: &str) -> Vec<u8> {
    wasm::assemble(text).unwrap_or_else(|faults| panic!("{}", faults.with_text(text)))
}
