//! The calls and declared operators in a claim. The solver knows nothing of what they compute.
//!
//! Each is an unknown function of its operands and, unless it has no effects, of a *state*. Any
//! effect but reading leads to an unknown new state. So two sides agree only if they do the same
//! such things in the same order.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::formula::{Formula, Id, carrier};
use crate::ir::{Effects, Symbol, Type};
use crate::rules::declarations::Callable;
use crate::rules::function::UserFunction;

#[derive(Default)]
pub(super) struct Unseen {
    functions: FxHashMap<Symbol, UserFunction>,
    first: Option<Id>,
    /// The state now, unless it is still the first.
    pub state: Option<Id>,
}

impl Unseen {
    pub fn is_empty(&self) -> bool {
        self.functions.is_empty()
    }

    /// The result of `callable`. One that has none gives 0.
    pub fn run(&mut self, formula: &mut Formula, callable: &Callable, operands: &[Id]) -> Id {
        let (name, mut operands) = (callable.operator.name(), operands.to_vec());
        if callable.effects != Effects::NONE {
            operands.push(self.state_or_first(formula, self.state));
        }
        if callable.effects.is_observable() {
            self.state = Some(self.call(formula, &format!("{name} then"), &operands, Type::I64));
        }
        match callable.signature.results.first() {
            Some(&ty) => self.call(formula, name, &operands, carrier(ty)),
            None => formula.number(Type::I64, 0),
        }
    }

    /// `state`, or else the one that the claim starts in.
    pub fn state_or_first(&mut self, formula: &mut Formula, state: Option<Id>) -> Id {
        state.unwrap_or_else(|| *self.first.get_or_insert_with(|| formula.input(Type::I64)))
    }

    pub fn call(&mut self, formula: &mut Formula, name: &str, operands: &[Id], result: Type) -> Id {
        let params: Vec<Type> = operands.iter().map(|&id| formula.ty(id)).collect();
        let name = Symbol::from(format!("{name} {params:?} {result:?}"));
        let meaning = Arc::new(|_: &[_]| None);
        let unknown = UserFunction { name, params, result, is_operator: true, meaning };
        formula.call(self.functions.entry(name).or_insert(unknown), operands.to_vec())
    }
}
