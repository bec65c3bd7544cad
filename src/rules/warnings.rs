//! What is valid in a rule, but probably not what its author meant.

use super::pattern::{Case, Expr, Var};
use crate::diagnostic::{Diagnostic, Pos};

/// The warnings about the `cases` of the rule at `pos`.
pub(super) fn about(cases: &[Case], pos: Pos) -> Vec<Diagnostic> {
    let mut warnings = Vec::new();
    for case in cases {
        let Some(guard) = &case.guard else { continue };
        for (var, info) in case.vars.iter().enumerate() {
            if info.constant || !needs_constant(guard, var) {
                continue;
            }
            let name = info.name;
            let message = format!("the guard computes with `{name}`, so it matches only constants");
            let help =
                format!("write `{name}:const`, or ask for a fact such as `nonneg({name})` instead");
            let warning = Diagnostic::new(pos, message).with_help(help);
            if !warnings.contains(&warning) {
                warnings.push(warning);
            }
        }
    }
    warnings
}

/// Whether `guard` can be true only if `var` matched a constant.
fn needs_constant(guard: &Expr, var: Var) -> bool {
    match guard {
        Expr::Var(used) => *used == var,
        Expr::Literal(..) | Expr::Measure(..) | Expr::Holds(..) | Expr::Own(..) => false,
        Expr::Prim(_, operands) | Expr::Call(_, operands) | Expr::Extreme(_, operands) => {
            operands.iter().any(|operand| needs_constant(operand, var))
        }
        Expr::And(a, b) => needs_constant(a, var) || needs_constant(b, var),
        Expr::Or(a, b) => needs_constant(a, var) && needs_constant(b, var),
    }
}
