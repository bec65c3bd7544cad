//! Tells the rules that keep an engine's choice of NaN from those that make part of it.
//!
//! `(fmul (fabs ?x) (fabs ?x)) => (fabs (fmul ?x ?x))` is true: the left side may give a NaN of
//! either sign, and the right side picks one. But an e-graph would also put the left side where the
//! program has the right, whose sign is promised. So only rules that keep the choice may merge.

use super::operator::Operator;
use super::pattern::{Bindings, Case, Pattern};
use crate::ir::{Const, Prim};

/// Whether `prim` computes a NaN, and does not just copy one or change its sign.
pub(super) fn computes_nans(prim: Prim) -> bool {
    use Prim::*;
    matches!(prim, Fadd | Fsub | Fmul | Fdiv | Fmin | Fmax | Fsqrt | Promote | Demote)
        || matches!(prim, Fceil | Ffloor | Ftrunc | Fnearest)
}

/// The sides of a case whose left side leaves a choice of NaN. The sides of any other true case
/// give the same bits.
#[derive(Clone, Debug)]
pub(crate) struct NanChoice {
    left: Pattern,
    right: Pattern,
}

impl NanChoice {
    pub fn of(case: &Case) -> Option<Self> {
        arithmetic_operands(&case.left)?;
        Some(Self { left: case.left.clone(), right: case.right.clone() })
    }

    /// Whether the right side surely allows every NaN that the left side does, if the rule is true.
    pub fn is_kept(&self, matched: &impl Bindings) -> bool {
        if is_number(&self.right, matched) {
            return true;
        }
        let sources = [&self.left, &self.right].map(|side| payload_sources(side, matched));
        let [Some(left), Some(right)] = sources else { return false };
        left.iter().all(|source| right.contains(source))
    }
}

fn arithmetic_operands(side: &Pattern) -> Option<&[Pattern]> {
    match side {
        Pattern::Apply(Operator::Prim(prim), operands) if computes_nans(*prim) => Some(operands),
        _ => None,
    }
}

/// The terms that open the payload of `side` if they are unusual NaNs, if `side` is arithmetic.
fn payload_sources<'a>(side: &'a Pattern, matched: &impl Bindings) -> Option<Vec<&'a Pattern>> {
    let mut sources = Vec::new();
    for mut operand in arithmetic_operands(side)? {
        while let Pattern::Apply(Operator::Prim(Prim::Fneg | Prim::Fabs), inner) = operand {
            operand = &inner[0];
        }
        if !is_number(operand, matched) {
            sources.push(operand);
        }
    }
    Some(sources)
}

/// Whether `pattern` stands for a float constant other than a NaN.
fn is_number(pattern: &Pattern, matched: &impl Bindings) -> bool {
    let constant = match pattern {
        Pattern::Var(var) => matched.constant(*var),
        Pattern::Literal(literal, of) => matched.type_of(*of).and_then(|ty| literal.at(ty)),
        Pattern::Computed(expr) => expr.eval(matched),
        Pattern::Apply(..) | Pattern::Named(..) => None,
    };
    constant.and_then(Const::as_float).is_some_and(|value| !value.is_nan())
}
