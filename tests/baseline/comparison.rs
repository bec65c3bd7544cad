//! The comparison tells better from worse, and right from wrong.

use eggress::Optimizer;
use eggress::compare::{Comparison, Sample, Table, samples_in};
use eggress::rules::RuleSet;

use crate::support::parse;

const BOXED: &str = "// run 5
    // run 6: prints 36
    struct Box { value: i64 }
    func @main(n: i64) {
      box = new Box(n)
      value = getfield box, Box.value
      square = mul value, value
      print square
      return
    }";

fn table(comparison: &Comparison, samples: &[Sample]) -> Table {
    let mut table = Table::default();
    for name in ["one", "two"] {
        table.push(comparison.measure(name, &parse(BOXED), samples).unwrap());
    }
    table
}

/// The lines of `table`, with single spaces.
fn lines(table: &Table) -> Vec<String> {
    let words = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    table.to_string().lines().map(words).collect()
}

#[test]
fn weaker_rules_lose_to_the_shipped_ones() {
    let table = table(&Comparison::of_rules(RuleSet::empty()), &samples_in(BOXED));
    let lines = lines(&table);
    assert_eq!(lines[1], "one input 10 2 2 0 0 5 -");
    assert!(lines.contains(&"total input 20 4 4 0 0 10 -".to_owned()), "{table}");
    assert!(
        lines
            .iter()
            .any(|line| line.starts_with("mean ratio shipped") && line.contains("0.100 0.100 - -")),
        "{table}"
    );
    assert_eq!(table.losses().len(), 2);
    assert!(table.losses()[0].to_string().contains("2 allocations against 0, 2 loads against 0"));
    assert!(!table.has_differences());
}

#[test]
fn a_false_rule_is_found_out() {
    let mut rules = RuleSet::shipped();
    rules.add_text("false.rules", "rule squash: (mul ?x ?x) => ?x").unwrap();
    let table = table(&Comparison::of_rules(rules), &samples_in(BOXED));
    let differs: Vec<bool> = table.entries()[0].rows.iter().map(|row| row.differs).collect();
    assert_eq!(differs, [false, false, true]);
    assert!(table.has_differences() && lines(&table)[3].ends_with("BEHAVES DIFFERENTLY"));
}

#[test]
fn what_cannot_run_is_noted_and_still_measured() {
    let comparison = Comparison::default().with("only", Optimizer::new());
    for (comparison, samples) in [
        (comparison.clone(), vec![]),
        (comparison.clone(), vec![Sample::new("absent", ["1"])]),
        (comparison.fuel(1), vec![Sample::new("main", ["1"])]),
    ] {
        let table = table(&comparison, &samples);
        assert_eq!(lines(&table)[1], "one input - - - - - 5 -");
        assert!(table.to_string().contains("was not run: "), "{table}");
    }
}
