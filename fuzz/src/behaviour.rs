//! What a program does on a few calls, to hold an optimized form of it to the same.

use eggress::formats::{Format, eir};
use eggress::interp::{Outcome, parse_arguments};
use eggress::ir::{Func, Module, Type};

use crate::world::{self, Seen};

const FUEL: u64 = 3_000;
const INTEGERS: [[&str; 3]; 5] = [
    ["0", "0", "1"],
    ["3", "1", "2"],
    ["1", "5", "0"],
    ["-2", "7", "7"],
    ["10", "-1", "2147483647"],
];

/// The calls on which a program ends with no fault, and what each does.
pub struct Behaviour(Vec<(&'static str, Vec<String>, Seen)>);

impl Behaviour {
    pub fn of(module: &Module) -> Self {
        let mut calls: Vec<(&'static str, Vec<String>, Seen)> = Vec::new();
        for (func, _) in module.bodies() {
            let name = module.funcs[func].name.as_str();
            let mut choices: Vec<Vec<String>> =
                (0..INTEGERS.len()).map(|round| arguments(module, func, round)).collect();
            choices.dedup();
            for args in
                choices.into_iter().filter(|_| module.funcs[func].exported || name == "main")
            {
                let seen = call(module, name, &args, FUEL);
                let ended = seen.filter(|it| !matches!(it.observation.outcome, Outcome::Failed(_)));
                calls.extend(ended.map(|seen| (name, args, seen)));
            }
        }
        Self(calls)
    }

    /// The same by the rules of Bril, where computing with `undef` is a fault.
    pub fn as_bril(module: &Module) -> Self {
        let mut prepared = module.clone();
        Format::Bril.prepare(&mut prepared);
        Self::of(&prepared)
    }

    /// Panics unless `module` cannot be told from the original, and allocates no more.
    pub fn require_of(&self, module: &Module, what: &str) {
        for (name, args, old) in &self.0 {
            let new = call(module, name, args, 100 * FUEL).expect("the function is still there");
            assert!(
                (&old.observation, &old.calls) == (&new.observation, &new.calls)
                    && new.counts.allocs <= old.counts.allocs,
                "{what}: @{name}{args:?} changed from\n{}{:?} {:?}\nto\n{}{:?} {:?}\nin\n{}",
                old.observation,
                old.calls,
                old.counts,
                new.observation,
                new.calls,
                new.counts,
                eir::print(module),
            );
        }
    }

    /// Panics unless `@main` prints the same, which is all that a change of format keeps.
    pub fn require_output_of(&self, module: &Module, what: &str) {
        for (name, args, old) in self.0.iter().filter(|(name, ..)| *name == "main") {
            let new = call(module, name, args, 100 * FUEL).expect("`@main` is still there");
            assert_eq!(old.observation.output, new.observation.output, "{what}: on {args:?}");
        }
    }
}

fn call(module: &Module, name: &str, args: &[String], fuel: u64) -> Option<Seen> {
    let func = module.func_named(name)?;
    let args = parse_arguments(module, func, args).ok()?;
    Some(world::run(module, func, &args, fuel))
}

fn arguments(module: &Module, func: Func, round: usize) -> Vec<String> {
    let objects: Vec<String> = module.prebuilt.values().map(|it| format!("${}", it.name)).collect();
    let spell = |(place, ty): (usize, &Type)| -> String {
        match ty {
            Type::Bool => ((round >> (place % 3)) & 1 == 1).to_string(),
            Type::Char => "x".to_owned(),
            Type::Ref(_) | Type::NonNull(_) if round > 0 && !objects.is_empty() => {
                objects[(round + place * (round / 2)) % objects.len()].clone()
            }
            Type::Ref(_) | Type::NonNull(_) => "null".to_owned(),
            _ => INTEGERS[round][place % 3].to_owned(),
        }
    };
    module.signature(func).params.iter().enumerate().map(spell).collect()
}
