//! The state of staged building, and the callbacks that it holds. They get it back when they run.

use std::collections::{BTreeSet, VecDeque};
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::error::StageError;
use super::interface::Interface;
use super::key::{Argument, Copies, Marked, Policy};
use crate::ir::{Func, FunctionBuilder, Global, HeapType, Symbol, Type, Var};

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
    pub(super) helpers: FxHashMap<Symbol, Rc<Helper>>,
    pub(super) copies: Copies,
    /// How many copies are being built, each for the one before.
    pub(super) depth: usize,
    /// What was declared since the last `finish`. A struct leaves when it is defined.
    pub(super) functions: Vec<Func>,
    pub(super) constants: BTreeSet<Global>,
    pub(super) structs: BTreeSet<HeapType>,
    pub(super) definitions: VecDeque<(Func, Definition)>,
    /// The functions in `definitions`.
    pub(super) defined: FxHashSet<Func>,
    pub(super) methods: FxHashMap<(HeapType, Symbol), Func>,
    pub(super) promises: Vec<(HeapType, Interface)>,
}

/// Writes the code of a delayed function.
pub(super) type Definition =
    Box<dyn FnOnce(&mut Stage, &mut FunctionBuilder<'_>) -> Result<(), StageError>>;

pub(super) type Results = dyn Fn(&[Argument]) -> Vec<Type>;
pub(super) type Build =
    dyn Fn(&mut Stage, &mut FunctionBuilder<'_>, &[Argument], &[Var]) -> Result<(), StageError>;

/// A generic routine.
pub struct Helper {
    pub(super) name: Symbol,
    pub(super) policy: Box<dyn Policy>,
    pub(super) results: Box<Results>,
    pub(super) build: Box<Build>,
}

impl Helper {
    /// A helper with the usual policy and no marked argument.
    ///
    /// `results` gives the result types for a key. `build` writes the code for a key, and gets a
    /// parameter or a constant for each argument that is not a type.
    pub fn new(
        name: &str,
        results: impl Fn(&[Argument]) -> Vec<Type> + 'static,
        build: impl Fn(
            &mut Stage,
            &mut FunctionBuilder<'_>,
            &[Argument],
            &[Var],
        ) -> Result<(), StageError>
        + 'static,
    ) -> Self {
        let policy: Box<dyn Policy> = Box::new(Marked::default());
        Self { name: name.into(), policy, results: Box::new(results), build: Box::new(build) }
    }

    /// The same helper with another policy.
    pub fn with_policy(self, policy: impl Policy + 'static) -> Self {
        Self { policy: Box::new(policy), ..self }
    }
}
