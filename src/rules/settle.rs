//! Turns an inferred equation into cases that are well typed wherever they match.
//!
//! A matcher tests the type of each variable by itself. So where the right side or the guard
//! needs two types to be equal that the left side leaves independent, the equation becomes one
//! case per type.

use super::infer::{Inference, Member, Reading, Variable};
use super::kinds::{Typing, Unifier, Unknown, members};
use super::pattern::{Case, Expr, Pattern, TypeOf, VarInfo};
use super::syntax::Equation;
use super::vocabulary::Vocabulary;
use crate::diagnostic::Diagnostic;
use crate::ir::{Type, TypeSet};

const MOST_SPLITS: usize = 256;

/// The cases of `equation` for one `member` of its family. An example gives exactly one, in
/// which every value has one type.
pub(super) fn cases(
    equation: &Equation,
    member: &Member,
    reading: Reading,
    vocabulary: &Vocabulary,
) -> Result<Vec<(Case, Typing)>, Vec<Diagnostic>> {
    let (from, to) = match reading {
        Reading::Backwards => (&equation.right, &equation.left),
        _ => (&equation.left, &equation.right),
    };
    let mut inference = Inference::new(vocabulary, member, reading);
    let (left, root) = inference.left(from);
    let matched = inference.unifier.clone();
    let right = inference.pattern(to, root);
    let guard = equation.guard.as_ref().map(|guard| inference.guard(guard));
    let Inference { unifier, vars, applications, matched_literals, mut faults, .. } = inference;

    let bound = vars.iter().filter(|var| var.entity.is_none());
    let anchors: Vec<Unknown> = bound.map(|var| var.sort).chain([root]).collect();
    if faults.is_empty() && reading != Reading::Example {
        for (pos, sort) in matched_literals {
            let anchored = anchors.iter().any(|&a| matched.find(a) == matched.find(sort));
            if !anchored && members(matched.kinds(sort).values).count() > 1 {
                let fault = Diagnostic::new(pos, "nothing fixes this constant's type");
                faults.push(fault.with_help(
                    "name a term of its type, as in `?n @ (length ?a)`, or match `?c:const`",
                ));
            }
        }
    }
    if !faults.is_empty() {
        return Err(faults);
    }

    let mut splits = vec![unifier];
    for &a in anchors.iter().chain(&applications) {
        let tied = |&b: &Unknown| {
            splits[0].find(a) == splits[0].find(b) && matched.find(a) != matched.find(b)
        };
        if reading == Reading::Example {
            splits = splits[0].split(a, TypeSet::ALL).into_iter().take(1).collect();
        } else if anchors.contains(&a) && anchors.iter().any(tied) {
            splits = splits.iter().flat_map(|unifier| unifier.split(a, TypeSet::ALL)).collect();
        }
        if splits.len() > MOST_SPLITS {
            let fault = Diagnostic::new(from.pos(), "the rule mixes too many types");
            return Err(vec![fault.with_help("annotate some variables, as in `?x:i64`")]);
        }
    }
    let case = |unifier: &Unifier| -> Case {
        let types = Settled { unifier, vars: &vars, root };
        let info = |var: &Variable| VarInfo {
            name: var.name.into(),
            sort: unifier.kinds(var.sort).sort(),
            constant: var.constant,
            is_declared: var.entity.is_some(),
        };
        Case {
            left: types.pattern(&left),
            right: types.pattern(&right),
            guard: guard.as_ref().map(|guard| types.expr(guard)),
            vars: vars.iter().map(info).collect(),
            root: unifier.kinds(root).values,
        }
    };
    let typing = |unifier: Unifier| Typing {
        unifier,
        vars: vars.iter().map(|var| var.sort).collect(),
        applications: applications.clone(),
    };
    Ok(splits.into_iter().map(|unifier| (case(&unifier), typing(unifier))).collect())
}

/// Tells each constant where its type comes from.
struct Settled<'a> {
    unifier: &'a Unifier,
    vars: &'a [Variable],
    root: Unknown,
}

impl Settled<'_> {
    fn type_of(&self, pending: TypeOf) -> TypeOf {
        let TypeOf::Var(sort) = pending else { return pending };
        let types = self.unifier.kinds(sort).values;
        let same = |other: Unknown| self.unifier.find(other) == self.unifier.find(sort);
        let default = members(types).next().unwrap_or(Type::I64);
        if types.scalars().any(|ty| TypeSet::of(ty) == types) {
            TypeOf::Fixed(default)
        } else if same(self.root) {
            TypeOf::Root
        } else {
            let var = self.vars.iter().position(|var| same(var.sort));
            var.map_or(TypeOf::Fixed(default), TypeOf::Var)
        }
    }

    fn pattern(&self, pattern: &Pattern) -> Pattern {
        match pattern {
            Pattern::Var(var) => Pattern::Var(*var),
            Pattern::Named(var, inner) => Pattern::Named(*var, Box::new(self.pattern(inner))),
            Pattern::Literal(literal, of) => Pattern::Literal(*literal, self.type_of(*of)),
            Pattern::Computed(expr) => Pattern::Computed(self.expr(expr)),
            Pattern::Apply(operator, operands) => {
                Pattern::Apply(*operator, operands.iter().map(|p| self.pattern(p)).collect())
            }
        }
    }

    fn expr(&self, expr: &Expr) -> Expr {
        let all = |operands: &[Expr]| operands.iter().map(|e| self.expr(e)).collect::<Vec<Expr>>();
        match expr {
            Expr::Var(_) | Expr::Measure(..) | Expr::Holds(..) | Expr::Own(..) => expr.clone(),
            Expr::Extreme(order, operands) => Expr::Extreme(*order, all(operands)),
            Expr::Literal(literal, of) => Expr::Literal(*literal, self.type_of(*of)),
            Expr::Prim(prim, operands) => Expr::Prim(*prim, all(operands)),
            Expr::Call(function, operands) => Expr::Call(function.clone(), all(operands)),
            Expr::And(a, b) => Expr::And(Box::new(self.expr(a)), Box::new(self.expr(b))),
            Expr::Or(a, b) => Expr::Or(Box::new(self.expr(a)), Box::new(self.expr(b))),
        }
    }
}
