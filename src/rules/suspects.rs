//! Decides whether a disagreement between two rules shows that one of them is false.
//!
//! It need not. In code that cannot be reached, a reference can be known to be null and not null,
//! or an operand can be one that always traps, and then true rules give different answers.

use std::sync::OnceLock;

use super::check::differs_on_a_sample;
use super::rule::Rule;
use super::set::RuleSet;
use crate::ir::Const;

/// How many inputs a rule is evaluated on once, and how many more at each disagreement.
const SAMPLES: usize = 1000;
const HINTED_SAMPLES: usize = 100;

/// The rules of a set that may be false, by their places in it. The shipped ones are proved.
pub(crate) struct Suspects(Vec<Option<Suspect>>);

struct Suspect {
    rule: Rule,
    fails_a_sample: OnceLock<bool>,
}

impl Suspects {
    pub fn new(rules: &RuleSet) -> Self {
        let suspect = |rule: &Rule| {
            (!rule.is_shipped())
                .then(|| Suspect { rule: rule.clone(), fails_a_sample: OnceLock::new() })
        };
        Self(rules.iter().map(suspect).collect())
    }

    /// Whether evaluation refutes the rule at `place`. `matched` are the constants that it was
    /// applied to, which may be the only ones that it is wrong for.
    pub fn is_false(&self, place: usize, matched: &[Const]) -> bool {
        self.0[place].as_ref().is_some_and(|Suspect { rule, fails_a_sample }| {
            *fails_a_sample.get_or_init(|| differs_on_a_sample(rule, SAMPLES, &[]))
                || !matched.is_empty() && differs_on_a_sample(rule, HINTED_SAMPLES, matched)
        })
    }
}
