//! The facts that the `if` of a `test` line states about its unknown values.

use crate::ir::{Bounds, Const, Prim, Type};
use crate::rules::measure::Measure;
use crate::rules::operator::Predicate;
use crate::rules::own_analysis::OwnFact;
use crate::rules::pattern::{Expr, Var};
use crate::rules::rule::Example;

pub(super) struct Stated {
    pub facts: Vec<(Predicate, Vec<Var>)>,
    pub own: Vec<(OwnFact, Vec<Var>)>,
    /// One for each variable of the test.
    pub bounds: Vec<Bounds>,
}

impl Stated {
    /// What `example` states, or else what is wrong with its `if`.
    pub fn of(example: &Example) -> Result<Self, &'static str> {
        let typing = &example.typing;
        let type_of = |var: Var| typing.first_type(typing.vars[var]).unwrap_or(Type::I64);
        let bounds = (0..typing.vars.len()).map(|var| Bounds::of_type(type_of(var))).collect();
        let mut stated = Self { facts: Vec::new(), own: Vec::new(), bounds };
        let mut pending: Vec<&Expr> = example.case.guard.iter().collect();
        while let Some(next) = pending.pop() {
            match next {
                Expr::And(a, b) => pending.extend([&**a, &**b]),
                Expr::Holds(Predicate::NonNeg, vars) => {
                    stated.narrow(vars[0], Bounds::between(0, i64::MAX))?;
                }
                Expr::Holds(predicate, vars) => stated.facts.push((*predicate, vars.clone())),
                Expr::Own(fact, vars) => stated.own.push((fact.clone(), vars.clone())),
                Expr::Prim(Prim::Eq, sides)
                    if let [Expr::Measure(measure, var), Expr::Literal(literal, _)] = sides[..]
                        && let Some(value) = literal.at(type_of(var)).and_then(Const::as_int) =>
                {
                    stated.narrow(var, measured(measure, value, type_of(var)))?;
                }
                _ if has_measure(next) => return Err("bounds are stated as in `lowest(x) == 0`"),
                _ => {}
            }
        }
        Ok(stated)
    }

    fn narrow(&mut self, var: Var, bounds: Bounds) -> Result<(), &'static str> {
        if self.bounds[var].excludes(bounds) {
            return Err("no value is within its bounds");
        }
        self.bounds[var] = self.bounds[var].meet(bounds);
        Ok(())
    }
}

/// The integers of `ty` for which `measure` may give `value`.
fn measured(measure: Measure, value: i64, ty: Type) -> Bounds {
    match measure {
        Measure::Lowest => Bounds::between(value, i64::MAX),
        Measure::Highest => Bounds::between(i64::MIN, value),
        Measure::MaybeOnes => Bounds::with_bits(ty, value, 0),
        Measure::SureOnes => Bounds::with_bits(ty, -1, value),
    }
}

fn has_measure(expr: &Expr) -> bool {
    match expr {
        Expr::Measure(..) => true,
        Expr::Var(_) | Expr::Literal(..) | Expr::Holds(..) | Expr::Own(..) => false,
        Expr::Prim(_, operands) | Expr::Call(_, operands) | Expr::Extreme(_, operands) => {
            operands.iter().any(has_measure)
        }
        Expr::And(a, b) | Expr::Or(a, b) => has_measure(a) || has_measure(b),
    }
}
