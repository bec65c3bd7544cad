//! Rewrite rules: their text form, their types, and checking that they are true.

mod check;
mod function;
mod infer;
mod kinds;
mod lexer;
mod operator;
mod pattern;
mod rule;
mod set;
mod settle;
mod syntax;
mod vocabulary;

pub use check::{Checker, Counterexample, Doubt, Refutation, Verdict};
pub use operator::{Operator, Predicate};
pub(crate) use pattern::{Bindings, Case, Expr, Literal, Pattern, Sort, TypeOf, Var};
pub use rule::Rule;
pub use set::{RuleError, RuleSet};
