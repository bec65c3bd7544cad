//! Staged building: generic helpers, delayed definitions, methods and static conversions.
//!
//! This is what RPython's annotator of low-level helpers gives a front end. `docs/staging.md`
//! is the manual.

mod delayed;
mod error;
mod helpers;
mod interface;
mod key;
mod methods;
mod stage;

pub use self::delayed::Delayed;
pub use self::error::StageError;
pub use self::helpers::Given;
pub use self::interface::{Interface, Placeholder};
pub use self::key::{Argument, Marked, Policy};
pub(crate) use self::key::{Copies, FreshNames, key_of};
pub use self::stage::{Helper, Stage};
use super::{FunctionBuilder, Module, Op, Type, Var};

impl Stage {
    /// Builds the delayed functions, checks the interfaces and resolves all declarations.
    ///
    /// After an error, what is missing or wrong can be defined and `finish` called again. After
    /// success, more can be declared.
    pub fn finish(&mut self, module: &mut Module) -> Result<(), StageError> {
        self.build_definitions(module)?;
        self.check_interfaces(module)?;
        self.resolve(module)
    }
}

/// Gives `value` the static type `to`, with the same object or null in it.
///
/// One of the two types must be a supertype of the other, apart from null. [`Type::any`] serves as
/// the opaque reference. Nothing is checked when the program runs, and the rules fold it away.
#[track_caller]
pub fn convert(f: &mut FunctionBuilder<'_>, value: Var, to: Type) -> Result<Var, StageError> {
    let from = f.inspect(value)?.1.ty;
    let types = &f.module().types;
    let holds = |narrow: Type, wide: Type| types.is_subtype(narrow, wide.nullable());
    if from == to {
        Ok(f.value(Op::SameAs, value))
    } else if holds(from, to) || holds(to, from) {
        Ok(f.value(Op::CastPointer(to), value))
    } else {
        Err(StageError::Inconvertible { from: types.show(from), to: types.show(to) })
    }
}
