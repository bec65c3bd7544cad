//! The comparison itself: it must notice a false rule and a count that is not met.

use eggress::Optimizer;
use eggress::rules::RuleSet;
use libtest_mimic::{Failed, Trial};

use crate::{case, ensure};

/// Its one run returns and prints the same whatever is stored first; only `@io` can tell.
const SEEN_FROM_OUTSIDE: &str = "// run $k 5: stores 2
    struct P { x: i64 }
    object $k: P {}
    extern func @io()
    func @main(p: ref P, a: i64) {
      b = popcnt a
      setfield p, P.x, b
      call @io()
      setfield p, P.x, 0
      return
    }";

pub fn trials() -> [Trial; 4] {
    let trial = |name: &str, text: String, complaint: &'static str| {
        Trial::test(format!("harness/{name}"), move || is_refused(&text, complaint))
    };
    let printing = SEEN_FROM_OUTSIDE.replace("call @io()", "print b");
    let harmless = SEEN_FROM_OUTSIDE.replace("popcnt", "neg").replace("stores 2", "stores 1");
    let misspelt = harmless.replace(": stores 1", ":\n// code: loads 0");
    [
        trial("notices_a_count_of_no_operator", misspelt, "cannot count `loads`"),
        trial("notices_other_output", printing, "the behaviour changed"),
        trial("notices_other_memory_at_a_call", SEEN_FROM_OUTSIDE.into(), "outside calls changed"),
        trial("notices_a_missed_count", harmless, "stores should be = 1, and is 2"),
    ]
}

fn is_refused(text: &str, complaint: &str) -> Result<(), Failed> {
    let mut rules = RuleSet::shipped();
    rules.add_text("false.rules", "rule untrue: (popcnt ?x) => ?x")?;
    let failure = case::check_once(text, Optimizer::new().rules(rules)).err().ok_or("it passed")?;
    ensure!(failure.message().is_some_and(|it| it.contains(complaint)), "{failure:?}");
    Ok(())
}
