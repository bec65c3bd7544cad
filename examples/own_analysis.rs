//! Adds an e-class analysis, of what each integer is a multiple of, and a rule that asks it.

use std::error::Error;

use eggress::Optimizer;
use eggress::formats::eir;
use eggress::ir::{Const, Prim, Type};
use eggress::rules::{Checker, Known, Operator, OwnAnalysis, RuleSet};

const PROGRAM: &str = "
export func @f(x: i64, y: i64) -> i64 {
  a = mul_ovf x, 6
  b = mul_ovf y, 15
  sum = add_ovf a, b
  r = rem sum, 3
  return r
}";

const RULE: &str = "rule exact: (rem ?x ?d:const) => 0 if multiple_of(?x, ?d) and ?d > 0";

/// The word is a number that divides the value.
struct Divisors;

fn gcd(mut a: u64, mut b: u64) -> u64 {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}

impl OwnAnalysis for Divisors {
    fn make(&self, operator: Option<Operator>, term: &Known, operands: &[Known]) -> u64 {
        let divisor = |at: usize| operands[at].own.max(1);
        match operator {
            Some(Operator::Prim(Prim::MulOvf)) => divisor(0).checked_mul(divisor(1)).unwrap_or(0),
            Some(Operator::Prim(Prim::AddOvf | Prim::SubOvf)) => gcd(divisor(0), divisor(1)),
            _ => term.constant.and_then(Const::as_int).map_or(0, i64::unsigned_abs),
        }
    }

    fn meet(&self, a: u64, b: u64) -> u64 {
        a.max(b)
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut rules = RuleSet::shipped();
    rules.set_analysis(Divisors);
    let magnitude = |it: Const| it.as_int().map_or(0, i64::unsigned_abs);
    rules.add_fact(
        "multiple_of",
        &[Type::I64; 2],
        move |known| {
            known[1].constant.is_some_and(|d| known[0].own.max(1).is_multiple_of(magnitude(d)))
        },
        move |values| magnitude(values[0]).is_multiple_of(magnitude(values[1])),
    )?;
    rules.add_text("mine.rules", RULE)?;
    assert_eq!(Checker::new().solver(None).check(rules.named("exact")?).word(), "tested");

    let optimizer = Optimizer::new().rules(rules);
    for (divisor, is_exact) in [("3", true), ("5", false)] {
        let mut module = eir::parse(&PROGRAM.replace("sum, 3", &format!("sum, {divisor}")))?;
        optimizer.optimize(&mut module)?;
        let text = eir::print(&module);
        print!("{text}");
        assert_eq!(text.contains("return 0"), is_exact);
    }
    Ok(())
}
