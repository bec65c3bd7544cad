//! The rule language, the checker, and the shipped rules.

mod bounds;
mod checking;
mod declarations;
mod formats;
mod language;
mod random_calls;
mod saturation;
mod shipped;
mod transfer;

use eggress::rules::RuleSet;

fn load(text: &str) -> RuleSet {
    let mut rules = RuleSet::empty();
    rules.add_text("test.rules", text).unwrap_or_else(|error| panic!("{error}"));
    rules
}
