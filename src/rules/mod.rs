//! Rewrite rules: their text form, their types, and checking that they are true.

mod check;
mod declarations;
mod function;
mod idle;
mod infer;
mod kinds;
mod lexer;
mod link;
mod measure;
mod nan_choice;
mod operator;
mod own_analysis;
mod pattern;
mod rule;
mod set;
mod settle;
mod suspects;
mod syntax;
mod vocabulary;
mod warnings;

pub use check::{Checker, Counterexample, Doubt, Refutation, Trial, Verdict};
pub(crate) use nan_choice::NanChoice;
pub use operator::{Operator, Predicate};
pub(crate) use own_analysis::OwnFact;
pub use own_analysis::{Known, OwnAnalysis};
pub(crate) use pattern::{Bindings, Case, Expr, Literal, Pattern, Sort, TypeOf, Var, VarInfo};
pub use rule::Rule;
pub use set::{RuleError, RuleSet};
pub(crate) use suspects::Suspects;
