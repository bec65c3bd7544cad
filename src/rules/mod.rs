//! Rewrite rules: their text form, their types, and checking that they are true.

mod check;
mod function;
mod infer;
mod kinds;
mod lexer;
mod measure;
mod nan_choice;
mod operator;
mod pattern;
mod rule;
mod set;
mod settle;
mod suspects;
mod syntax;
mod vocabulary;
mod warnings;

pub use check::{Checker, Counterexample, Doubt, Refutation, Verdict};
pub(crate) use nan_choice::NanChoice;
pub use operator::{Operator, Predicate};
pub(crate) use pattern::{Bindings, Case, Expr, Literal, Pattern, Sort, TypeOf, Var};
pub use rule::Rule;
pub use set::{RuleError, RuleSet};
pub(crate) use suspects::Suspects;
