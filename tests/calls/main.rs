//! Staged building, and what the passes over calls promise beyond the file tests.

mod deferring;
mod generics;
mod pipeline;
mod staging;

use eggress::interp::Interpreter;
use eggress::ir::Module;

/// What `@main` prints.
fn output(module: &Module) -> String {
    eggress::analysis::verify(module).unwrap();
    let run = Interpreter::new(module).run(module.func_named("main").unwrap(), &[]);
    run.result.as_ref().unwrap();
    run.output
}

/// The names of the functions that have code, in order.
fn names(module: &Module) -> Vec<&'static str> {
    module.bodies().map(|(func, _)| module.funcs[func].name.as_str()).collect()
}
