//! Staged building: generic helpers, delayed definitions, methods and static conversions.
//!
//! This is what RPython's annotator of low-level helpers gives a front end. `docs/staging.md`
//! is the manual.

mod delayed;
mod error;
mod helpers;
mod key;
mod methods;

use std::collections::{BTreeSet, VecDeque};
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use self::delayed::Definition;
pub use self::delayed::Delayed;
pub use self::error::StageError;
pub use self::helpers::{Given, Helper};
pub use self::key::{Argument, Marked, Policy};
pub(crate) use self::key::{Copies, FreshNames, key_of};
pub use self::methods::{Interface, Placeholder};
use super::{Func, FunctionBuilder, Global, HeapType, Module, Op, Symbol, Type, Types, Value};

/// The helpers, methods and open declarations of one module that is being built.
///
/// ```
/// use eggress::ir::staging::{Helper, Stage};
/// use eggress::ir::{Const, FunctionBuilder, Module, Op, Signature};
///
/// let mut module = Module::default();
/// let mut stage = Stage::default();
/// stage.add_helper(Helper::new("show", |_| vec![], |_, f, _, values| {
///     f.emit(Op::Print, values);
///     f.ret(());
///     Ok(())
/// }));
///
/// let main = module.declare("main", Signature::default());
/// let mut f = FunctionBuilder::new(&mut module, main);
/// for constant in [Const::I64(1), Const::I64(2), Const::f64(1.0)] {
///     stage.call(&mut f, "show", &[constant.into()])?;
/// }
/// f.ret(());
/// f.finish()?;
/// stage.finish(&mut module)?;
/// assert_eq!(stage.copies(), 2);
/// assert!(module.func_named("show.f64").is_some());
/// # Ok::<(), eggress::ir::staging::StageError>(())
/// ```
#[derive(Default)]
pub struct Stage {
    helpers: FxHashMap<Symbol, Rc<Helper>>,
    copies: Copies,
    /// How many copies are being built, each for the one before.
    depth: usize,
    /// What was declared since the last `finish`. A struct leaves when it is defined.
    functions: Vec<Func>,
    constants: BTreeSet<Global>,
    structs: BTreeSet<HeapType>,
    definitions: VecDeque<(Func, Definition)>,
    /// The functions in `definitions`.
    defined: FxHashSet<Func>,
    methods: FxHashMap<(HeapType, Symbol), Func>,
    promises: Vec<(HeapType, Interface)>,
}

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
pub fn convert(f: &mut FunctionBuilder<'_>, value: Value, to: Type) -> Result<Value, StageError> {
    let from: Type = f.inspect(value)?.1.ty;
    let types: &Types = &f.module().types;
    let holds = |narrow: Type, wide: Type| types.is_subtype(narrow, wide.nullable());
    if from == to {
        Ok(f.value(Op::SameAs, value))
    } else if holds(from, to) || holds(to, from) {
        Ok(f.value(Op::CastPointer(to), value))
    } else {
        Err(StageError::Inconvertible { from: types.show(from), to: types.show(to) })
    }
}
