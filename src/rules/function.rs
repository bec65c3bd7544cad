//! Functions that a library user adds to the rule language.

use std::fmt;
use std::sync::Arc;

use crate::ir::{Const, Symbol, Type};

type Meaning = dyn Fn(&[Const]) -> Option<Const> + Send + Sync;

/// A library user's function on constants: a predicate, or the meaning of a pure operator.
#[derive(Clone)]
pub struct UserFunction {
    pub(super) name: Symbol,
    pub(super) params: Vec<Type>,
    pub(super) result: Type,
    /// Patterns may name it too, and not only expressions.
    pub(super) is_operator: bool,
    pub(super) meaning: Arc<Meaning>,
}

impl UserFunction {
    pub(super) fn predicate(
        name: &str,
        params: &[Type],
        holds: impl Fn(&[Const]) -> bool + Send + Sync + 'static,
    ) -> Self {
        Self {
            name: name.into(),
            params: params.to_vec(),
            result: Type::Bool,
            is_operator: false,
            meaning: Arc::new(move |operands| Some(Const::Bool(holds(operands)))),
        }
    }

    /// Its result on `operands`, if it has one of the declared type.
    pub(super) fn call(&self, operands: &[Const]) -> Option<Const> {
        (self.meaning)(operands).filter(|result| result.scalar_type() == Some(self.result))
    }
}

impl PartialEq for UserFunction {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.meaning, &other.meaning)
    }
}

impl fmt::Debug for UserFunction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name.as_str())
    }
}
