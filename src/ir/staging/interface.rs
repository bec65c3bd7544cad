//! The methods that a type promises to have.

use crate::ir::{Symbol, Type};

/// A parameter or result type in an [`Interface`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Placeholder {
    /// A reference to the type that implements the interface.
    This,
    /// This type.
    Is(Type),
}

#[derive(Clone, Debug)]
pub(super) struct Method {
    pub(super) name: Symbol,
    pub(super) params: Vec<Placeholder>,
    pub(super) results: Vec<Placeholder>,
}

/// The methods that a type must have.
#[derive(Clone, Debug, Default)]
pub struct Interface {
    pub(super) methods: Vec<Method>,
}

impl Interface {
    /// An interface that asks for all that `base` does.
    pub fn extending(base: &Self) -> Self {
        base.clone()
    }

    /// Also asks for a method, in place of any inherited one of that name. `params` begins with
    /// the receiver.
    pub fn method(mut self, name: &str, params: &[Placeholder], results: &[Placeholder]) -> Self {
        let name: Symbol = name.into();
        self.methods.retain(|method| method.name != name);
        self.methods.push(Method { name, params: params.into(), results: results.into() });
        self
    }
}
