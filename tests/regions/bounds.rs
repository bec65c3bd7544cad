//! What follows from bounds is the work of rules, and in the classic pipeline of its range pass.

use eggress::formats::eir;
use eggress::ir::{Module, Op, Prim};
use eggress::rules::RuleSet;
use eggress::{Level, Optimizer, Pipeline};

use crate::{optimized, optimized_at, run};

const DECIDED: &str = "func @main(x: i64, n: i64) {
    entry:
      low = and x, 7
      next = add_ovf low, 1
      small = lt next, 100
      again = and low, 15
      index = check_index low, 8
      print small, again, index
      near = lt_u x, 10
      branch near, inside, count
    inside:
      nearer = lt_u x, 20
      print nearer
      jump count
    count:
      i = const i64 0
      jump test
    test:
      more = lt i, n
      branch more, body, done
    body:
      negative = lt i, 0
      quarter = div i, 4
      print negative, quarter
      i = add i, 1
      jump test
    done:
      return
    }";

/// How many operations of `module` are one of `prims`.
fn count(module: &Module, prims: &[Prim]) -> usize {
    let insts = module.bodies().flat_map(|(_, body)| body.insts());
    insts.filter(|inst| matches!(inst.op, Op::Prim(prim) if prims.contains(&prim))).count()
}

fn same_behaviour(text: &str, output: &Module) {
    let input = eir::parse(text).unwrap();
    for args in [[3, 6], [-1, 0], [15, 1], [i64::MIN, -4]] {
        assert_eq!(run(&input, &args).observation(), run(output, &args).observation());
    }
}

/// Whether some `print` has a constant truth value.
fn prints_a_constant(module: &Module) -> bool {
    let text = eir::print(module);
    text.lines().any(|it| it.contains("print") && (it.contains("true") || it.contains("false")))
}

#[test]
fn both_pipelines_use_bounds() {
    for &pipeline in Pipeline::ALL {
        let (module, _) = optimized(DECIDED, Optimizer::new().pipeline(pipeline));
        same_behaviour(DECIDED, &module);
        let text = eir::print(&module);
        for folded in ["print true, low, low", "print true\n", "print false, "] {
            assert!(text.contains(folded), "{pipeline} lacks `{folded}`:\n{text}");
        }
        assert_eq!(count(&module, &[Prim::AddOvf, Prim::CheckIndex, Prim::Div]), 0, "{text}");
        assert_eq!((count(&module, &[Prim::And]), count(&module, &[Prim::ShrU])), (1, 1), "{text}");
    }
}

#[test]
fn without_rules_no_comparison_folds_and_no_check_goes() {
    for level in [Level::O1, Level::O2, Level::O3] {
        let (module, _) = optimized_at(level, DECIDED, Optimizer::new().rules(RuleSet::empty()));
        same_behaviour(DECIDED, &module);
        assert!(!prints_a_constant(&module), "{}", eir::print(&module));
        assert_eq!(count(&module, &[Prim::LtU]), 2);
        for prim in [Prim::AddOvf, Prim::CheckIndex, Prim::Div] {
            assert!(count(&module, &[prim]) > 0, "{prim:?} went at {level}");
        }
    }
}

#[test]
fn a_rule_need_not_guess_the_spelling_that_other_rules_leave() {
    let text = "func @main(x: i64, unused: i64) {
          four = mul x, 4
          eight = mul x, 8
          sum = add four, eight
          print sum
          return
        }";
    let mut rules = RuleSet::shipped();
    let rule = "rule twelve: (add (mul ?x 4) (mul ?x 8)) => (mul ?x 12)";
    rules.add_text("extra.rules", rule).unwrap();
    let (module, report) = optimized(text, Optimizer::new().rules(rules));
    same_behaviour(text, &module);
    assert_eq!(report.stats.rules.get("twelve"), Some(&1));
    assert!(eir::print(&module).contains("mul x, 12"));
    assert_eq!(count(&module, &[Prim::Shl, Prim::Add]), 0);
}
