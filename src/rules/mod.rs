//! Rewrite rules: their text form, their types, and checking that they are true.

mod operator;
mod pattern;

pub use operator::{Operator, Predicate};
pub use pattern::{Bindings, Case, Expr, Literal, Pattern, Sort, TypeOf, Var, VarInfo};
