//! Into SSA and out again. Every step is verified, and run against the program it started from.

mod cleaning;
mod coalescing;
mod phis;
mod placement;
mod random;

use eggress::analysis::verify;
use eggress::flow::{self, Grouping};
use eggress::formats::eir;
use eggress::interp::{Counts, Interpreter, Observation, Outcome};
use eggress::ir::{Body, Const, Module, Op, Value};
use eggress::{Optimizer, Pass};

fn read(text: &str) -> Module {
    eir::parse(text).unwrap_or_else(|errors| panic!("{errors}\n{text}"))
}

/// `module` with `pass` applied to every body.
fn apply(module: &Module, mut pass: impl FnMut(&mut Body, &Module)) -> Module {
    let mut result = module.clone();
    for body in result.funcs.values_mut().filter_map(|function| function.body.as_mut()) {
        pass(body, module);
    }
    verify(&result).unwrap_or_else(|errors| panic!("{errors}\n{}", eir::print(&result)));
    result
}

fn ssa(module: &Module) -> Module {
    apply(module, |body, _| flow::place_phis(body))
}

fn cleaned(module: &Module) -> Module {
    apply(&ssa(module), |body, module| _ = flow::clean_up(body, module))
}

fn locals(module: &Module, grouping: &dyn Grouping) -> Module {
    apply(module, |body, within| {
        flow::leave_ssa_checked(body, within, grouping)
            .unwrap_or_else(|error| panic!("{error}\n{}", eir::print(module)));
    })
}

/// SSA with copies and constants forwarded to their uses, which is what makes ranges overlap.
fn propagated(module: &Module) -> Module {
    apply(&ssa(module), |body, module| {
        let mut source: Vec<Value> = body.values.keys().collect();
        for inst in body.insts().filter(|inst| matches!(inst.op, Op::SameAs | Op::Const)) {
            source[inst.results[0].as_u32() as usize] = inst.args[0];
        }
        for value in body.blocks.values_mut().flat_map(|block| block.uses_mut()) {
            while source[value.as_u32() as usize] != *value {
                *value = source[value.as_u32() as usize];
            }
        }
        flow::clean_up(body, module);
    })
}

/// Propagated SSA after the passes that prepare for leaving it.
fn placed(module: &Module, immediates: bool) -> Module {
    let mut module = propagated(module);
    module.target.immediates = immediates;
    Optimizer::new().passes([Pass::Sink]).verify_each(true).optimize(&mut module).unwrap();
    module
}

fn main_of(module: &Module) -> &Body {
    module.funcs[module.func_named("main").unwrap()].body.as_ref().unwrap()
}

fn run(module: &Module, args: &[i64]) -> (Observation, Counts) {
    let args: Vec<Const> = args.iter().map(|&arg| Const::I64(arg)).collect();
    let run =
        Interpreter::new(module).fuel(2_000_000).run(module.func_named("main").unwrap(), &args);
    (run.observation(), run.counts)
}

/// Checks that both do the same on `args`, and returns what `after` executed.
#[track_caller]
fn agree(before: &Module, after: &Module, args: &[i64]) -> Counts {
    let (expected, (found, counts)) = (run(before, args).0, run(after, args));
    assert!(!matches!(expected.outcome, Outcome::Failed(_)), "{expected}");
    assert!(
        expected == found,
        "{args:?}: {expected}\n{found}\n{}\n{}",
        eir::print(before),
        eir::print(after)
    );
    counts
}

/// The names of the parameters of all blocks of `@main`, sorted.
fn phis(module: &Module) -> Vec<&'static str> {
    let body = main_of(module);
    let params = body.blocks.values().flat_map(|block| &block.params);
    let mut names: Vec<_> = params.filter_map(|&p| Some(body.values[p].name?.as_str())).collect();
    names.sort();
    names
}

/// `count` diamonds in a row. Each may change `x` and a variable of its own, read at the very end.
fn diamonds(count: usize) -> Module {
    let mut text = String::from("func @main(x: i64) {\nentry:\njump top0\n");
    for i in 0..count {
        text +=
            &format!("top{i}:\nv{i} = add x, {i}\nc = lt x, {i}\nbranch c, arm{i}, top{}\n", i + 1);
        text += &format!("arm{i}:\nx = add x, 3\nv{i} = neg v{i}\njump top{}\n", i + 1);
    }
    text += &format!("top{count}:\n");
    text.extend((0..count).map(|i| format!("x = xor x, v{i}\n")));
    read(&(text + "print x\nreturn\n}\n"))
}
