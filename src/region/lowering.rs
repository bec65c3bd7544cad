//! Respells a case in the terms that the e-graph has.
//!
//! A length is a load of its own key, and an e-node has at most four operands. Where the case is
//! about runs, each inner run and load gets a variable, so that a match can be asked when they ran.

use super::language::folded;
use super::linked::LENGTH;
use crate::rules::{Case, Operator, Pattern, Sort, Var, VarInfo};

pub(super) struct Lowered {
    pub case: Case,
    /// Whether the case holds only if memory has not changed between its operations.
    pub is_timed: bool,
    /// Then the inner operations of its left side that may touch memory.
    pub earlier: Vec<(Var, Operator)>,
}

impl Lowered {
    pub fn new(case: &Case) -> Self {
        let is_timed = case.operators().any(Operator::is_run)
            || case.right.operators().any(|it| it == Operator::Length);
        let mut lowered = Self { case: case.clone(), is_timed, earlier: Vec::new() };
        if case.operators().any(|it| it.is_run() || it.index() >= Operator::Length.index()) {
            lowered.case.left = lowered.left(&case.left, true);
            lowered.case.right = right(&case.right);
        }
        lowered
    }

    fn left(&mut self, pattern: &Pattern, is_root: bool) -> Pattern {
        let (mut operator, operands) = match pattern {
            Pattern::Apply(operator, operands) => (*operator, operands),
            Pattern::Named(var, inner) => {
                return Pattern::Named(*var, Box::new(self.left(inner, false)));
            }
            leaf => return leaf.clone(),
        };
        let mut operands: Vec<Pattern> = operands.iter().map(|it| self.left(it, false)).collect();
        if operator == Operator::Length {
            operator = Operator::GetField;
            operands.insert(0, Pattern::Var(self.add_var("_", Sort::Heap)));
            operands.push(Pattern::Var(self.add_var(LENGTH, Sort::Key)));
        }
        let applied = apply(operator, operands);
        if is_root || !self.is_timed || !(operator.is_run() || operator == Operator::GetField) {
            return applied;
        }
        let var = self.add_var("_", Sort::Nothing);
        self.earlier.push((var, operator));
        Pattern::Named(var, Box::new(applied))
    }

    fn add_var(&mut self, name: &str, sort: Sort) -> Var {
        let is_declared = name == LENGTH;
        self.case.vars.push(VarInfo { name: name.into(), sort, constant: false, is_declared });
        self.case.vars.len() - 1
    }
}

fn right(pattern: &Pattern) -> Pattern {
    match pattern {
        Pattern::Apply(head, operands) => apply(*head, operands.iter().map(right).collect()),
        leaf => leaf.clone(),
    }
}

fn apply(operator: Operator, operands: Vec<Pattern>) -> Pattern {
    Pattern::Apply(operator, folded(operands, |rest| Pattern::Apply(Operator::Rest, rest)))
}
