//! Which rules earn their place, over many runs.

use super::report::Stats;
use crate::rules::RuleSet;

/// What one rule did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// Its name.
    pub rule: String,
    /// How often it applied, in either tier.
    pub fired: usize,
    /// How many of those applications changed the code.
    pub won: usize,
    /// How many e-nodes it added in saturation.
    pub nodes_added: usize,
    /// In how many runs it fired.
    pub programs: usize,
}

/// The use of each rule of a set, summed over runs.
///
/// ```
/// use eggress::{Coverage, Optimizer, formats::eir};
///
/// let optimizer = Optimizer::new();
/// let mut coverage = Coverage::new(optimizer.rule_set());
/// let mut module = eir::parse("func @f(x: i64) -> i64 {\nentry:\n  y = add x, 0\n  return y\n}")?;
/// coverage.add(&optimizer.optimize(&mut module)?.stats);
/// let fired: Vec<_> = coverage.rules().iter().filter(|usage| usage.fired > 0).collect();
/// assert_eq!((fired.len(), fired[0].rule.as_str()), (1, "add-zero"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Coverage(Vec<Usage>);

impl Coverage {
    /// No use yet of any of `rules`.
    pub fn new(rules: &RuleSet) -> Self {
        Self(
            rules
                .iter()
                .map(|rule| Usage { rule: rule.name().into(), ..Usage::default() })
                .collect(),
        )
    }

    /// Counts one more run.
    pub fn add(&mut self, stats: &Stats) {
        for usage in &mut self.0 {
            let won = stats.rules.get(&usage.rule).copied().unwrap_or(0);
            let effort = stats.saturation.get(&usage.rule).copied().unwrap_or_default();
            let fired = won + effort.applied.saturating_sub(effort.won);
            usage.fired += fired;
            usage.won += won;
            usage.nodes_added += effort.nodes_added;
            usage.programs += usize::from(fired > 0);
        }
    }

    /// Every rule, in priority order.
    pub fn rules(&self) -> &[Usage] {
        &self.0
    }
}
