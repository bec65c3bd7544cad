//! Holds measured figures to a committed table, so that neither a loss nor a gain goes unseen.
//!
//! A table has one line for each figure: its name, a tab and its value.

use std::collections::BTreeMap;
use std::path::Path;
use std::{env, fs};

/// The share of a recorded figure by which a measured one may differ, either way.
const TOLERANCE: f64 = 0.01;

/// Panics unless `table` has just the `measured` names, each with its value to within 1%.
/// With `EGGRESS_BLESS=1`, it rewrites the table instead, so no two callers may share one.
#[track_caller]
pub fn hold(table: impl AsRef<Path>, measured: impl IntoIterator<Item = (String, f64)>) {
    let path = table.as_ref();
    let mut figures = BTreeMap::new();
    for (name, value) in measured {
        assert!(value.is_finite(), "`{name}` is {value}");
        assert!(figures.insert(name.clone(), value).is_none(), "`{name}` was measured twice");
    }
    if env::var_os("EGGRESS_BLESS").is_some_and(|value| value == "1") {
        let line = |(name, value): (&String, &f64)| format!("{name}\t{}\n", rounded(*value));
        return fs::write(path, figures.iter().map(line).collect::<String>()).unwrap();
    }
    let hint = "If that is intended, run the test again with EGGRESS_BLESS=1.";
    let text = fs::read_to_string(path)
        .unwrap_or_else(|error| panic!("cannot read {}: {error}\n{hint}", path.display()));
    let found = differences(&text, figures);
    assert!(found.is_empty(), "{} is out of date:\n{}\n{hint}", path.display(), found.join("\n"));
}

/// A line for each figure on which the text of a table and the `measured` ones disagree.
pub fn differences(table: &str, mut measured: BTreeMap<String, f64>) -> Vec<String> {
    let mut found = Vec::new();
    for line in table.lines() {
        let (name, value) = line.rsplit_once('\t').expect("each line has a tab");
        let recorded: f64 = value.parse().expect("each line ends with a number");
        match measured.remove(name) {
            Some(value) if (value - recorded).abs() <= recorded.abs() * TOLERANCE => {}
            Some(value) => found.push(format!("{name}: was {recorded}, is {}", rounded(value))),
            None => found.push(format!("{name}: was {recorded}, is not measured")),
        }
    }
    found.extend(measured.iter().map(|(name, &value)| format!("{name}: new, {}", rounded(value))));
    found
}

/// `value` to five significant digits, unless it is whole.
fn rounded(value: f64) -> f64 {
    if value.fract() == 0.0 { value } else { format!("{value:.4e}").parse().unwrap() }
}
