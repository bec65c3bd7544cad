//! The ways to optimize a program. Each seed gets one of them.

use std::fmt;
use std::sync::LazyLock;

use eggress::flow::Strategy;
use eggress::ir::{Form, Module};
use eggress::rules::RuleSet;
use eggress::{Error, Level, Optimizer, Pass, Pipeline};
use fastrand::Rng;

use crate::check::{Failure, Tally};
use crate::generate::Flavour;

static SHIPPED: LazyLock<RuleSet> = LazyLock::new(RuleSet::shipped);

pub struct Setup {
    pub flavour: Flavour,
    optimizer: Optimizer,
    /// It is the whole e-graph pipeline with all rules, so its statistics say what was exercised.
    is_usual: bool,
    /// The same choices on the command line.
    flags: String,
}

impl Setup {
    pub fn numbered(seed: u64, flavour: Flavour) -> Self {
        let mut rng = Rng::with_seed(!seed);
        let level = [Level::O1, Level::O1, Level::O2, Level::O2, Level::O3][rng.usize(..5)];
        let optimizer = Optimizer::new().level(level).verify_each(true).threads(1);
        let mut setup = Self { flavour, optimizer, is_usual: true, flags: format!("-O{level}") };
        // Programs with generators leave SSA afterwards, by every strategy.
        if rng.bool() && flavour != Flavour::Generators {
            let strategy = *rng.choice(Strategy::ALL).unwrap();
            let flags = format!("--emit locals --coalesce {strategy}");
            setup = setup.with(&flags, |it| it.emit(Form::Locals).coalesce(strategy));
        }
        let unusual = match rng.u32(..10) {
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
            _ => return setup,
        };
        Self { is_usual: false, ..unusual }
    }

    /// Rewrites the regions with one rule alone, so that no other can contradict it.
    pub fn with_rule(flavour: Flavour, rule: &str) -> Self {
        let mut rules = RuleSet::empty();
        rules.add_text("extra.rules", rule).unwrap();
        let optimizer = Optimizer::new().rules(rules).passes([Pass::Regions]).threads(1);
        Self { flavour, optimizer, is_usual: false, flags: format!("the rule `{rule}`") }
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
        let stats = self.optimizer.optimize(module).map_err(|error| match error {
            Error::Internal { pass, message, .. } => Failure::quoting(pass.name(), message),
            _ => Failure::quoting("refused", error),
        })?;
        let stats = stats.stats;
        let count = |happened: bool| u64::from(self.is_usual && happened);
        Ok(Tally {
            usual: count(true),
            merged: count(stats.flow.merged_objects > 0),
            allocated_on_edge: count(stats.flow.allocated_on_edges > 0),
            spilled: count(stats.frames.values().any(|&slots| slots > 0)),
            ..Tally::default()
        })
    }
}

impl fmt::Display for Setup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} --verify-each", self.flags)
    }
}
