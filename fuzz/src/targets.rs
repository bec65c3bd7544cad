//! What must hold of any input. A target panics if it does not.

use std::sync::LazyLock;

use eggress::analysis::verify;
use eggress::flow::Strategy;
use eggress::formats::{Format, decode, eir};
use eggress::ir::{Form, Module};
use eggress::rules::{Checker, RuleSet};
use eggress::{Error, Level, Optimizer, Pipeline};

use crate::behaviour::Behaviour;

/// Bytes are refused with a message, or are a program that can be run, written and read back.
pub fn reader(format: Format, bytes: &[u8]) {
    match format.read(bytes) {
        Err(faults) => assert!(faults.to_string().starts_with("error")),
        Ok(module) => {
            let behaviour = Behaviour::of(&module);
            behaviour
                .require_of(&read_back(Format::Eir, &module).expect("it is written"), "as eir");
            for format in [Format::Bril, Format::BrilJson] {
                if let Some(copy) = read_back(format, &module) {
                    Behaviour::as_bril(&module).require_output_of(&copy, format.name());
                }
            }
        }
    }
}

/// Bytes are refused with a message, or are rules that can be checked and used, true or not.
pub fn rules(bytes: &[u8]) {
    static PROGRAM: LazyLock<Module> = LazyLock::new(|| {
        eir::parse(include_str!("../operations.eir")).expect("the program for rules is valid")
    });
    let (Ok(text), mut rules) = (decode(bytes), RuleSet::empty()) else { return };
    if let Err(faults) = rules.add_text("fuzz.rules", &text) {
        return assert!(faults.to_string().starts_with("error"));
    }
    let checker = Checker::new().solver(None).samples(3);
    let refuted = rules.iter().filter(|it| checker.check(it).word() == "refuted").count();
    let optimizer = Optimizer::new().rules(rules).threads(1).verify_each(true);
    let outcome = optimizer.optimize(&mut PROGRAM.clone());
    assert!(!matches!(outcome, Err(Error::Internal { .. })), "{refuted} refuted: {outcome:?}");
}

/// The program in `bytes`, if there is one.
pub fn program(bytes: &[u8]) -> Option<(Format, Module)> {
    let format = if bytes.windows(2).any(|it| it == b";\n") { Format::Bril } else { Format::Eir };
    Some((format, format.read(bytes).ok()?))
}

/// Both pipelines keep the behaviour, and give code that can be written and read back.
pub fn pipeline(format: Format, module: &Module) {
    static OPTIMIZER: LazyLock<Optimizer> = LazyLock::new(|| {
        let mut rules = RuleSet::shipped();
        if let Some(path) = std::env::var_os("EGGRESS_FUZZ_RULES") {
            rules.add_path(path).unwrap_or_else(|error| panic!("{error}"));
        }
        Optimizer::new().rules(rules).threads(1).verify_each(true)
    });
    let behaviour = Behaviour::of(module);
    // The input picks the options, so that a finding can be run again.
    let pick = module.size();
    let usual = OPTIMIZER
        .clone()
        .level([Level::O1, Level::O2, Level::O3][pick % 3])
        .coalesce(Strategy::ALL[pick / 3 % Strategy::ALL.len()])
        .emit([Form::Ssa, Form::Locals][pick % 2]);
    let optimized = |pipeline: Pipeline, to: Format, behaviour: &Behaviour| -> Module {
        let mut result = module.clone();
        to.prepare(&mut result);
        let outcome = usual.clone().pipeline(pipeline).optimize(&mut result);
        outcome.unwrap_or_else(|error| panic!("{pipeline} for {to}, options {pick}: {error}"));
        verify(&result).unwrap_or_else(|faults| panic!("{pipeline} for {to}: {faults}"));
        behaviour.require_of(&result, &format!("{pipeline} for {to}, options {pick}"));
        result
    };
    for pipeline in [Pipeline::EGraph, Pipeline::Classic] {
        let copy = read_back(format, &optimized(pipeline, format, &behaviour));
        let copy = copy.expect("a program can be written in its own format");
        match format {
            Format::Eir => behaviour.require_of(&copy, "read back"),
            _ => behaviour.require_output_of(&copy, "read back"),
        }
    }
    if format == Format::Eir && Format::Bril.write(module).is_ok() {
        let behaviour = Behaviour::as_bril(module);
        let copy = read_back(Format::Bril, &optimized(Pipeline::EGraph, Format::Bril, &behaviour));
        behaviour.require_output_of(&copy.expect("it can still be written as Bril"), "as Bril");
    } else {
        read_back(Format::Wasm, &optimized(Pipeline::EGraph, Format::Wasm, &behaviour));
    }
}

/// `module` after a trip through `format`, unless that format cannot hold it.
fn read_back(format: Format, module: &Module) -> Option<Module> {
    let refused = |faults: &eggress::diagnostic::Diagnostics| {
        assert!(!faults.to_string().contains("internal error"), "{faults}");
    };
    let bytes = format.write(module).inspect_err(refused).ok()?;
    let text = || String::from_utf8_lossy(&bytes);
    Some(
        format
            .read(&bytes)
            .unwrap_or_else(|faults| panic!("unreadable {format}: {faults}\n{}", text())),
    )
}
