//! The comparison: what has to hold between a program and its optimized form.

use std::cell::Cell;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use eggress::analysis::verify;
use eggress::flow::Strategy;
use eggress::formats::{bril, eir};
use eggress::interp::{Cause, Limit, Observation, Outcome};
use eggress::ir::{Const, Module};
use eggress::{Optimizer, Pass};

use crate::claims::Watched;
use crate::generate::{Flavour, Program, run};
use crate::setup::Setup;
use crate::tally::Tally;

pub const FUEL: u64 = 100_000;

/// Something that went wrong. The same fault tends to give the same `kind`.
#[derive(Debug)]
pub struct Failure {
    pub kind: String,
    pub detail: String,
}

impl Failure {
    pub fn new(kind: impl Into<String>, detail: impl fmt::Display) -> Self {
        Self { kind: kind.into(), detail: detail.to_string() }
    }

    /// A failure whose kind is the first line of `message`, less its names and numbers.
    pub fn quoting(what: &str, message: impl fmt::Display) -> Self {
        let message = message.to_string();
        let words: String =
            message.lines().next().unwrap_or_default().split('`').step_by(2).collect();
        Self::new(format!("{what}: {}", words.replace(char::is_numeric, "")), message)
    }
}

fn observe(module: &Module, input: &[Const], fuel: u64) -> (Observation, u64) {
    let run = run(module, module.func_named("main").unwrap(), input, fuel, &|_, _| {});
    (run.observation(), run.counts.allocs)
}

/// Runs `watched` on `input`. Gives what it did, and how many values were held to their bounds.
pub fn check_claims(watched: &Watched, input: &[Const]) -> Result<(Observation, u64), Failure> {
    let (checked, outside) = (Cell::new(0), Cell::new(None));
    let watch = |value: Const, claim: usize| {
        let number = if let Const::Char(it) = value { Some(it as i64) } else { value.as_int() };
        // `undef` is no number, and has no bounds to keep.
        if let Some(number) = number {
            checked.set(checked.get() + 1);
            if !watched.claims[claim].contains(number) {
                outside.set(outside.get().or(Some((number, claim))));
            }
        }
    };
    let main = watched.module.func_named("main").unwrap();
    let found = run(&watched.module, main, input, 20 * FUEL, &watch).observation();
    let Some((number, claim)) = outside.get() else { return Ok((found, checked.get())) };
    let (bounds, text) = (watched.claims[claim], code(&eir::print(&watched.module)));
    let detail = format!("on {input:?}, claim {claim} is {bounds:?}, but it is {number}\n{text}");
    Err(Failure::new("a value is outside its bounds", detail))
}

/// Prints `module` in its flavour's format, and reads that back.
pub fn round_trip(module: &Module, setup: &Setup) -> Result<Module, Failure> {
    let unreadable = |faults| Failure::quoting("the output cannot be read back", faults);
    if setup.flavour == Flavour::Bril {
        let text =
            bril::print_text(module).map_err(|f| Failure::quoting("cannot write Bril", f))?;
        return bril::parse_text(&text).map_err(unreadable);
    }
    eir::parse(&eir::print(module)).map_err(unreadable)
}

pub fn check(program: &Program, setup: &Setup) -> Result<Tally, Failure> {
    verify(&program.module)
        .map_err(|faults| Failure::quoting("the input is ill-formed", faults))?;
    let mut before = Vec::new();
    for input in &program.inputs {
        match observe(&program.module, input, FUEL) {
            (Observation { outcome: Outcome::Failed(Cause::Limit(Limit::Fuel)), .. }, _) => {}
            (Observation { outcome: Outcome::Failed(cause), .. }, _) => {
                return Err(Failure::quoting("the input faults", cause));
            }
            (observation, allocs) => before.push((input, observation, allocs)),
        }
    }
    catch_unwind(AssertUnwindSafe(|| compare(program, setup, &before))).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        Err(Failure::quoting("panic", text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("")))
    })
}

fn compare(
    program: &Program,
    setup: &Setup,
    before: &[(&Vec<Const>, Observation, u64)],
) -> Result<Tally, Failure> {
    let mut optimized = program.module.clone();
    let mut tally = setup.optimize(&mut optimized)?;
    verify(&optimized).map_err(|faults| Failure::quoting("the output is ill-formed", faults))?;
    let reread = round_trip(&optimized, setup)?;
    let mut versions = vec![(optimized.clone(), String::new())];
    versions.push((reread, " once it is printed and read back".to_owned()));
    if setup.flavour == Flavour::Generators {
        for &strategy in Strategy::ALL {
            let (mut module, leave) =
                (optimized.clone(), Optimizer::new().passes([Pass::Coalesce]));
            let left = leave.coalesce(strategy).verify_each(true).threads(1).optimize(&mut module);
            left.map_err(|error| Failure::quoting("coalescing", error))?;
            versions.push((module, format!(" once it is coalesced by {strategy}")));
        }
    }
    (tally.programs, tally.runs) = (1, program.inputs.len() as u64);
    let (watched, mut checked) = (Watched::new(&program.module, setup.optimizer()), 0);
    for (input, expected, allocs_before) in before {
        let (found, values) = check_claims(&watched, input)?;
        if found != *expected {
            let text = code(&eir::print(&watched.module));
            let detail = format!("on {input:?}\nbefore:\n{expected}after:\n{found}{text}");
            return Err(Failure::new("the code that has the bounds behaves differently", detail));
        }
        checked += values;
        for (module, when) in &versions {
            let (found, allocs) = observe(module, input, 10 * FUEL);
            let kind = match &found.outcome {
                Outcome::Failed(cause) => Failure::quoting("the output fails", cause).kind,
                _ if found != *expected => "the output behaves differently".to_owned(),
                _ if allocs > *allocs_before => "the output allocates more".to_owned(),
                _ => {
                    tally.allocs_before += allocs_before;
                    tally.allocs_after += allocs;
                    continue;
                }
            };
            let (old, new) = (expected.to_string(), found.to_string());
            let only = |a: &str, b: &str| -> String {
                let shared =
                    |line: &str| line.starts_with(['#', 'g', 'p']) && b.lines().any(|l| l == line);
                let lines = a.lines().filter(|line| line.starts_with("printed") || !shared(line));
                lines.map(|line| format!("  {line}\n")).collect()
            };
            let detail = format!(
                "on {input:?}\nbefore, with {allocs_before} allocations:\n{}\
                 after, with {allocs} allocations:\n{}the output:\n{}",
                only(&old, &new),
                only(&new, &old),
                code(&eir::print(&optimized)),
            );
            return Err(Failure::new(kind + when, detail));
        }
        tally.finished += u64::from(matches!(expected.outcome, Outcome::Returned(_)));
    }
    tally.note("hold values to their bounds", checked > 0);
    Ok(tally)
}

/// The functions in the `text` of a module.
fn code(text: &str) -> String {
    let is_code = |line: &&str| line.starts_with([' ', '}']) || line.ends_with([':', '{']);
    text.lines().filter(is_code).map(|line| format!("  {line}\n")).collect()
}
