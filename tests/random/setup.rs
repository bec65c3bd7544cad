//! The ways to optimize a program. Each seed gets one of them.

use std::fmt;
use std::sync::LazyLock;

use eggress::flow::Strategy;
use eggress::ir::{Body, Const, Exit, Form, Module, Op, Prim, Value};
use eggress::profile::Profile;
use eggress::region::{self, Effort, Rewrite};
use eggress::rules::RuleSet;
use eggress::{Error, Level, Optimizer, Pass, Pipeline, Report};
use fastrand::Rng;

use crate::any_picks::AnyPicks;
use crate::check::Failure;
use crate::extra_rules;
use crate::generate::Flavour;
use crate::own_runner::{self, Unit};
use crate::tally::Tally;

static SHIPPED: LazyLock<RuleSet> = LazyLock::new(RuleSet::shipped);

/// What a program is seen to have exercised if one of these rules fired.
const BY_RULES: &[(&str, &[&str])] = &[
    ("fold a comparison by order", &["order-holds", "order-fails", "equal-by-order"]),
    ("drop a mask", &["bit-masked", "no-common-bit", "bits-already-set"]),
    ("drop an overflow check", &["sum-fits", "difference-fits", "product-fits"]),
    ("drop an index check", &["check-masked"]),
];

/// What it has exercised if this pass changed something.
const BY_PASSES: &[(&str, Pass)] = &[
    ("equate counters", Pass::EquateCounters),
    ("split a variable", Pass::Split),
    ("narrow a phi", Pass::Narrow),
    ("separate a call", Pass::SeparateCalls),
    ("form a switch", Pass::Switch),
    ("remove a loop", Pass::RemoveLoops),
    ("unswitch a loop", Pass::Unswitch),
    ("carry a load", Pass::CarryLoads),
    ("unroll partly", Pass::UnrollPartly),
];

enum Way {
    /// The whole e-graph pipeline with all rules, so its statistics say what was exercised.
    Usual,
    /// The same, with the extra rules under this arrow.
    Extra(&'static str),
    /// Fewer rules or passes, or the classic pipeline.
    Partial,
    OwnRunner(Unit, Vec<Rewrite>),
}

pub struct Setup {
    pub flavour: Flavour,
    optimizer: Optimizer,
    level: Level,
    way: Way,
    /// The same choices on the command line.
    flags: String,
}

impl Setup {
    pub fn usual(flavour: Flavour, level: Level) -> Self {
        let optimizer = Optimizer::new().level(level).verify_each(true).threads(1);
        // A pass leaves a snapshot only if it changed something.
        let optimizer = BY_PASSES
            .iter()
            .map(|it| it.1)
            .chain([Pass::Thread])
            .fold(optimizer, Optimizer::snapshot_after);
        Self { flavour, optimizer, level, way: Way::Usual, flags: format!("-O{level}") }
    }

    pub fn numbered(seed: u64, flavour: Flavour) -> Self {
        let mut rng = Rng::with_seed(!seed);
        let level = [Level::O1, Level::O1, Level::O2, Level::O2, Level::O3][rng.usize(..5)];
        let mut setup = Self::usual(flavour, level);
        // Programs with generators leave SSA afterwards, by every strategy.
        if rng.bool() && flavour != Flavour::Generators {
            let strategy = *rng.choice(Strategy::ALL).unwrap();
            let flags = format!("--emit locals --coalesce {strategy}");
            setup = setup.with(&flags, |it| it.emit(Form::Locals).coalesce(strategy));
        }
        let unusual = match rng.u32(..15) {
            0 => {
                let pipeline = Pipeline::Classic;
                setup.with(&format!("--pipeline {pipeline}"), |it| it.pipeline(pipeline))
            }
            1 | 2 => setup.without_some_rules(&mut rng),
            3 => {
                let count = rng.usize(1..6);
                let passes: Vec<Pass> =
                    (0..count).map(|_| *rng.choice(Pass::ALL).unwrap()).collect();
                let names: Vec<&str> = passes.iter().map(|pass| pass.name()).collect();
                setup.with(&format!("--passes {}", names.join(",")), |it| it.passes(passes))
            }
            4..8 if level == Level::O1 => return setup.with_extra_rules("=>"),
            4..8 => return setup.with_extra_rules(["=>", "~>", "<=>"][rng.usize(..3)]),
            8 => return setup.with_own_runner(Unit::Block, rng.bool()),
            9 => {
                return setup
                    .with_own_runner(Unit::Window([3, 12, 40][rng.usize(..3)]), rng.bool());
            }
            _ => return setup,
        };
        Self { way: Way::Partial, ..unusual }
    }

    /// Rewrites the regions with one rule alone, so that no other can contradict it.
    pub fn with_rule(flavour: Flavour, rule: &str) -> Self {
        let mut rules = RuleSet::empty();
        rules.add_text("extra.rules", rule).unwrap();
        let optimizer = Optimizer::new().rules(rules).passes([Pass::Regions]).threads(1);
        let flags = format!("the rule `{rule}`");
        Self { flavour, optimizer, level: Level::O1, way: Way::Partial, flags }
    }

    pub fn optimizer(&self) -> &Optimizer {
        &self.optimizer
    }

    pub fn with_extra_rules(self, arrow: &'static str) -> Self {
        let mut rules = SHIPPED.clone();
        extra_rules::add(&mut rules, arrow);
        let setup = self.with(&format!("(and the extra rules with {arrow})"), |it| it.rules(rules));
        Self { way: Way::Extra(arrow), ..setup }
    }

    pub fn with_any_picks(self, seed: u64) -> Self {
        self.with("(and an extractor that picks at random)", |it| it.extractor(AnyPicks(seed)))
    }

    /// With a profile, a cold function is left as it is.
    pub fn with_profile(self, profile: Profile, kind: &str) -> Self {
        let setup = self.with(&format!("(and {kind} profile)"), |it| it.profile(profile));
        Self { way: Way::Partial, ..setup }
    }

    pub fn with_own_runner(self, unit: Unit, has_extra_rules: bool) -> Self {
        let (mut rules, mut flags) = (SHIPPED.clone(), format!("a stock runner on each {unit:?}"));
        if has_extra_rules {
            extra_rules::add(&mut rules, "<=>");
            flags += " (and the extra rules with <=>)";
        }
        Self { way: Way::OwnRunner(unit, region::rewrites(&rules)), flags, ..self }
    }

    fn with(self, flags: &str, set: impl FnOnce(Optimizer) -> Optimizer) -> Self {
        Self { optimizer: set(self.optimizer), flags: format!("{} {flags}", self.flags), ..self }
    }

    fn without_some_rules(self, rng: &mut Rng) -> Self {
        let (mut rules, percent) = (SHIPPED.clone(), [5, 20, 50][rng.usize(..3)]);
        let mut flags = Vec::new();
        for rule in SHIPPED.iter() {
            if rng.u32(..100) < percent {
                rules.disable(rule.name()).unwrap();
                flags.push(format!("--disable-rule {}", rule.name()));
            }
        }
        flags.dedup();
        self.with(&flags.join(" "), |it| it.rules(rules))
    }

    pub fn optimize(&self, module: &mut Module) -> Result<Tally, Failure> {
        let mut tally = Tally::default();
        if let Way::OwnRunner(unit, rewrites) = &self.way {
            let event = match unit {
                Unit::Block => "change by a stock runner on blocks",
                Unit::Window(_) => "change by a stock runner on windows",
            };
            tally.note(event, own_runner::optimize(module, *unit, rewrites));
            return Ok(tally);
        }
        let report = self.optimizer.optimize(module).map_err(|error| match error {
            Error::Internal { pass, message, .. } => Failure::quoting(pass.name(), message),
            _ => Failure::quoting("refused", error),
        })?;
        if matches!(self.way, Way::Partial) {
            return Ok(tally);
        }
        if self.level != Level::O1 && module.bodies().any(|(_, body)| has_constant_choice(body)) {
            let text = eggress::formats::eir::print(module);
            return Err(Failure::new("a constant branch or selection is left", text));
        }
        self.note_events(&report, &mut tally);
        Ok(tally)
    }

    fn note_events(&self, Report { stats, snapshots, .. }: &Report, tally: &mut Tally) {
        let fired = |names: &[&str]| names.iter().any(|&name| stats.rules.contains_key(name));
        let searched = |names: &[&str], count: fn(&Effort) -> usize| {
            names.iter().filter_map(|&name| stats.saturation.get(name)).any(|it| count(it) > 0)
        };
        tally.note("merge virtual objects", stats.flow.merged_objects > 0);
        tally.note("allocate on an edge", stats.flow.allocated_on_edges > 0);
        tally.note("spill values", stats.frames.values().any(|&slots| slots > 0));
        let after =
            |pass: Pass| snapshots.iter().filter(move |it| it.pass == pass).map(|it| &it.body);
        BY_PASSES.iter().for_each(|&(event, pass)| tally.note(event, after(pass).next().is_some()));
        tally.note("thread on a field", after(Pass::Thread).any(has_unused_test_of_a_field));
        BY_RULES.iter().for_each(|(event, names)| tally.note(event, fired(names)));
        if self.level != Level::O1 {
            let loads = ["get-setfield", "get-vset", "get-fresh", "get-known", "get-past-store"];
            tally.note("improve a window", stats.windows.improved > 0);
            tally.note("lose a load in a window", searched(&loads, |it| it.won));
            tally.note("lose an object in a window", searched(&["lazy-malloc"], |it| it.won));
        }
        match self.way {
            Way::Extra("=>") => {
                tally.note("apply an extra `=>` to memory", fired(extra_rules::ON_MEMORY));
                tally.note("apply an extra `=>` through a trap", fired(extra_rules::ON_TRAPS));
            }
            Way::Extra("~>") => {
                let applied = searched(extra_rules::ON_MEMORY, |it| it.applied);
                tally.note("apply an extra `~>` to memory", applied);
                let applied = searched(extra_rules::ON_TRAPS, |it| it.applied);
                tally.note("apply an extra `~>` through a trap", applied);
            }
            Way::Extra(_) => {
                let applied = searched(&["store-again", "exchange"], |it| it.applied);
                tally.note("apply an extra `<=>` to memory", applied);
            }
            _ => {}
        }
    }
}

/// Threading leaves the condition of the branch that it has passed behind, unused.
fn has_unused_test_of_a_field(body: &Body) -> bool {
    let is_used =
        |value: Value| body.blocks.values().any(|block| block.uses().any(|it| it == value));
    body.blocks.values().any(|block| {
        let [.., load, test] = &block.insts[..] else { return false };
        matches!(load.op, Op::GetField(_))
            && test.args.contains(&load.results[0])
            && matches!(test.op, Op::PtrEq | Op::Prim(Prim::Eq))
            && !is_used(test.results[0])
    })
}

/// Whether `body` branches or selects on a constant, be that an operand or put in a variable.
fn has_constant_choice(body: &Body) -> bool {
    let is_constant = |value: Value| {
        let mut definitions = body.insts().filter(|inst| inst.results.contains(&value));
        let source = match definitions.next() {
            Some(inst) if inst.op == Op::Const && body.form == Form::Ssa => inst.args[0],
            _ => value,
        };
        body.as_const(source).is_some_and(|it| it != Const::Undef)
    };
    let mut terms = body.blocks.values().map(|block| &block.term);
    terms.any(|it| matches!(it.exit, Exit::Branch | Exit::Switch) && is_constant(it.args[0]))
        || body.insts().any(|inst| inst.op == Op::Select && is_constant(inst.args[0]))
}

impl fmt::Display for Setup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} --verify-each", self.flags)
    }
}
