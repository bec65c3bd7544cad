//! Bril, read and written: small programs of our own, and the upstream corpus where there is one.

mod corpus;
#[path = "../support/figures.rs"]
mod figures;
mod loops;
mod reading;
mod writing;

use eggress::formats::bril;
use eggress::interp::{Counts, Interpreter, parse_arguments};
use eggress::ir::Module;
use libtest_mimic::{Arguments, Trial};

fn main() {
    let mut trials = reading::trials();
    trials.extend(writing::trials());
    trials.extend(loops::trials());
    trials.extend(corpus::trials());
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

fn trial(name: impl Into<String>, test: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name, || {
        test();
        Ok(())
    })
}

/// A trial for each of the named functions.
#[macro_export]
macro_rules! trials {
    ($($test:ident),* $(,)?) => {
        vec![$($crate::trial(concat!(module_path!(), "::", stringify!($test)), $test)),*]
    };
}

fn read(text: &str) -> Module {
    bril::parse_text(text).unwrap_or_else(|faults| panic!("{faults}\n{text}"))
}

/// What `@main` prints and executes on the words of `args`, or why it fails.
fn run(module: &Module, args: &str) -> Result<(String, Counts), String> {
    let main = module.func_named("main").unwrap();
    let words: Vec<String> = args.split_whitespace().map(str::to_owned).collect();
    let run = Interpreter::new(module).run(main, &parse_arguments(module, main, &words).unwrap());
    run.result.map(|_| (run.output, run.counts)).map_err(|error| error.to_string())
}

/// `module` after a trip through text, and after one through JSON.
fn rewritten(module: &Module) -> [Module; 2] {
    let json = bril::print_json(module).unwrap();
    [read(&bril::print_text(module).unwrap()), bril::parse_json(&json).unwrap()]
}
