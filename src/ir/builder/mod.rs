//! Builds the code of a function from mutable variables, as a front end has them.
//!
//! Each step is checked as it is taken. The first mistake is kept, with the line of Rust that
//! made it, and [`FunctionBuilder::finish`] returns it. So the steps need no `?`, and a function
//! that was built wrongly never gets into the module.

mod draft;
mod operands;

use std::panic::Location;

pub(super) use operands::conversions;
pub use operands::{Label, Operand, Operands, Var};

use self::draft::{Draft, StepOrigin};
use super::check::{Checked, counted, require};
use super::{Const, Exit, Func, Inst, Module, Op, Pos, Symbol, Type, Value, ValueData, Values};

/// What an operation that failed gives, so that callers can index its results without a panic.
const STAND_IN_RESULTS: usize = 16;

/// The first mistake in building a function.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot build `@{func}`: {cause} (at {caller})")]
#[non_exhaustive]
pub struct BuildError {
    /// The function.
    pub func: Symbol,
    /// What was wrong.
    pub cause: String,
    /// The call of the builder that was wrong, or that made the block or variable at fault.
    pub caller: &'static Location<'static>,
    /// The [source position](FunctionBuilder::at) at that call.
    pub pos: Pos,
}

/// Builds one function. Operands are a [`Var`], a Rust scalar, or a tuple or slice of them.
///
/// ```
/// use eggress::interp::Interpreter;
/// use eggress::ir::{Const, FunctionBuilder, Module, Op, Prim, Signature, Type};
///
/// let mut module = Module::default();
/// let countdown = module.declare("countdown", Signature::new([Type::I64], []));
/// let mut f = FunctionBuilder::new(&mut module, countdown);
/// let n = f.param(0, "n");
/// let (body, done) = (f.block("body"), f.block("done"));
/// f.jump(body);
///
/// f.switch_to(body);
/// f.emit(Op::Print, n);
/// let next = f.value(Prim::Sub, (n, 1));
/// f.assign(n, next);
/// let more = f.value(Prim::Gt, (n, 0));
/// f.branch(more, body, done);
///
/// f.switch_to(done);
/// f.ret(());
/// f.finish()?;
/// assert_eq!(Interpreter::new(&module).run(countdown, &[Const::I64(2)]).output, "2\n1\n");
/// # Ok::<(), eggress::ir::BuildError>(())
/// ```
#[must_use = "the function has no code until `finish` is called"]
pub struct FunctionBuilder<'m> {
    draft: Draft<'m>,
    mistake: Option<BuildError>,
}

impl<'m> FunctionBuilder<'m> {
    /// Starts on the entry block of `func`, which `module` has declared and which has no code yet.
    pub fn new(module: &'m mut Module, func: Func) -> Self {
        Self { draft: Draft::new(module, func), mistake: None }
    }

    /// The module, to declare what the function turns out to need.
    pub fn module(&mut self) -> &mut Module {
        self.draft.module
    }

    /// The function that is being built.
    pub fn func(&self) -> Func {
        self.draft.func
    }

    /// Gives what is added from now on this source position, which remarks and traps report.
    pub fn at(&mut self, pos: Pos) {
        self.draft.pos = pos;
    }

    /// Names the parameter at `index` and returns it. It is a variable like any other.
    #[track_caller]
    pub fn param(&mut self, index: usize, name: &str) -> Var {
        let param = self.step(|Draft { body, .. }| {
            let missing = || format!("it has {}", counted(body.params.len(), "parameter"));
            let param = *body.params.get(index).ok_or_else(missing)?;
            body.values[param].name = Some(name.into());
            Ok(param)
        });
        self.or_stand_in(param)
    }

    /// A new variable, to be assigned any number of times.
    #[track_caller]
    pub fn variable(&mut self, name: &str, ty: Type) -> Var {
        let value = self.draft.body.add_value(ty, Some(name.into()));
        self.draft.variables_made[value] = Some(self.here());
        self.draft.var(value)
    }

    /// `constant` as a `ty`. Only null and undefined values cannot be operands as they are.
    pub fn constant(&mut self, ty: Type, constant: Const) -> Var {
        let value = self.draft.body.constant(ty, constant);
        self.draft.var(value)
    }

    /// The static type of `var`. One of another function has none here.
    pub fn type_of(&self, var: Var) -> Option<Type> {
        self.draft.value_of(var).ok().map(|value| self.draft.body.ty(value))
    }

    /// A new block, to be filled after [`FunctionBuilder::switch_to`].
    #[track_caller]
    pub fn block(&mut self, name: &str) -> Label {
        let block = self.draft.body.add_block(Some(name.into()));
        self.draft.blocks_made[block] = Some(self.here());
        self.draft.label(block)
    }

    /// The block that is added to.
    pub fn current_block(&self) -> Label {
        self.draft.label(self.draft.current)
    }

    /// Makes `block` the one that is added to.
    #[track_caller]
    pub fn switch_to(&mut self, block: Label) {
        if let Some(block) = self.step(|draft| draft.block_of(block)) {
            self.draft.current = block;
        }
    }

    /// Whether the current block has its terminator.
    pub fn has_ended(&self) -> bool {
        self.draft.ended.contains(self.draft.current)
    }

    /// Copies `value` into `variable`.
    #[track_caller]
    pub fn assign(&mut self, variable: Var, value: impl Into<Operand>) {
        self.step(|draft| {
            let both = draft.resolve((variable, value.into()))?;
            let (types, name) = (&draft.module.types, || draft.code().name(both[0]));
            let [held, given] = [both[0], both[1]].map(|it| draft.body.ty(it));
            let fits = types.is_subtype(given, held);
            require!(fits, "{} holds `{}`, not `{}`", name(), types.show(held), types.show(given))?;
            let op = draft.body.as_const(both[1]).map_or(Op::SameAs, |_| Op::Const);
            draft.push(Inst::new(op, &both[1..], &both[..1], draft.pos))
        });
    }

    /// Adds an operation, and returns its results.
    #[track_caller]
    pub fn emit(&mut self, op: impl Into<Op>, operands: impl Operands) -> Vec<Var> {
        let results = self.step(|draft| {
            let inst = draft.operation(op.into(), operands)?;
            draft.push(inst.clone()).map(|()| inst.results)
        });
        self.or_stand_ins(results)
    }

    /// Adds an operation that has one result, and returns that.
    #[track_caller]
    pub fn value(&mut self, op: impl Into<Op>, operands: impl Operands) -> Var {
        let op: Op = op.into();
        let results = self.emit(op, operands);
        let one = self.step(|draft| match results[..] {
            [one] => Ok(one.value),
            _ => Err(format!("`{}` gives {} results, not 1", op.name(draft.module), results.len())),
        });
        self.or_stand_in(one)
    }

    /// Adds an operation that may raise or overflow, and returns its results. On failure any
    /// exception goes into the variable `exception`, and control goes to `handler`.
    #[track_caller]
    pub fn emit_catching(
        &mut self,
        op: impl Into<Op>,
        operands: impl Operands,
        exception: Option<Var>,
        handler: Label,
    ) -> Vec<Var> {
        let results = self.step(|draft| {
            let Inst { op, args, results, .. } = draft.operation(op.into(), operands)?;
            let [success, failure] = [(); 2].map(|()| draft.body.add_block(None));
            draft.body.blocks[success].params = results.to_vec();
            draft.body.blocks[failure].params = draft.resolve(exception.as_slice())?.to_vec();
            draft.end(Exit::Try(op), &args, &[draft.label(success), draft.label(failure)])?;
            draft.current = failure;
            draft.end(Exit::Jump, &[], &[handler])?;
            draft.current = success;
            Ok(results)
        });
        self.or_stand_ins(results)
    }

    /// Ends the block with a jump.
    #[track_caller]
    pub fn jump(&mut self, target: Label) {
        self.end(Exit::Jump, (), &[target]);
    }

    /// Ends the block by going to `yes` if `condition` holds, and otherwise to `no`.
    #[track_caller]
    pub fn branch(&mut self, condition: impl Into<Operand>, yes: Label, no: Label) {
        self.end(Exit::Branch, condition.into(), &[yes, no]);
    }

    /// Ends the block by going to the case that `index` numbers, or else to `otherwise`.
    #[track_caller]
    pub fn switch(&mut self, index: impl Into<Operand>, cases: &[Label], otherwise: Label) {
        self.end(Exit::Switch, index.into(), &[cases, &[otherwise]].concat());
    }

    /// Ends the block by returning `results`.
    #[track_caller]
    pub fn ret(&mut self, results: impl Operands) {
        self.end(Exit::Return, results, &[]);
    }

    /// Ends the block by raising `exception` in the caller. A handler in this function is reached
    /// with a jump.
    #[track_caller]
    pub fn throw(&mut self, exception: impl Into<Operand>) {
        self.end(Exit::Throw, exception.into(), &[]);
    }

    /// Ends the block by returning what `call` gives.
    #[track_caller]
    pub fn tail_call(&mut self, call: Op, operands: impl Operands) {
        self.end(Exit::TailCall(call), operands, &[]);
    }

    /// Ends the block with a trap.
    #[track_caller]
    pub fn unreachable(&mut self) {
        self.end(Exit::Unreachable, (), &[]);
    }

    /// Gives the function its code, or returns the first mistake and leaves it as it was.
    ///
    /// Blocks that no path reaches are dropped, so they need not be complete.
    #[track_caller]
    pub fn finish(mut self) -> Result<(), BuildError> {
        self.step(|it| require!(it.module.funcs[it.func].body.is_none(), "it already has code"));
        let blocks = self.draft.reachable();
        if self.mistake.is_none()
            && let Some((cause, made)) = self.draft.gap_in(&blocks)
        {
            self.fail(cause, made.unwrap_or(self.here()));
        }
        self.mistake.map_or(Ok(()), Err)?;
        self.draft.body.reorder(&blocks);
        self.draft.module.funcs[self.draft.func].body = Some(self.draft.body);
        Ok(())
    }

    /// The variable that `operand` is, with what is known of it, or else the first mistake so far.
    #[track_caller]
    pub(super) fn inspect(
        &mut self,
        operand: impl Into<Operand>,
    ) -> Result<(Var, ValueData), BuildError> {
        let value = self.step(|draft| Ok(draft.resolve(operand.into())?[0]));
        let var = self.or_stand_in(value);
        self.mistake.clone().map_or(Ok((var, self.draft.body.values[var.value])), Err)
    }

    #[track_caller]
    fn end(&mut self, exit: Exit, operands: impl Operands, targets: &[Label]) {
        self.step(|draft| draft.resolve(operands).and_then(|args| draft.end(exit, &args, targets)));
    }

    /// Takes a step, unless an earlier one failed.
    #[track_caller]
    fn step<T>(&mut self, action: impl FnOnce(&mut Draft<'m>) -> Checked<T>) -> Option<T> {
        if self.mistake.is_some() {
            return None;
        }
        let (place, is_declared) = (self.here(), self.draft.module.funcs.is_valid(self.func()));
        let outcome = require!(is_declared, "it belongs to another module")
            .and_then(|()| action(&mut self.draft));
        outcome.map_err(|cause| self.fail(cause, place)).ok()
    }

    #[track_caller]
    fn here(&self) -> StepOrigin {
        (Location::caller(), self.draft.pos)
    }

    fn fail(&mut self, cause: String, (caller, pos): StepOrigin) {
        let declared = self.draft.module.funcs.get(self.func()).map(|it| it.name);
        let func = declared.unwrap_or_else(|| self.func().to_string().into());
        self.mistake = Some(BuildError { func, cause, caller, pos });
    }

    fn or_stand_in(&mut self, value: Option<Value>) -> Var {
        let value = value.unwrap_or_else(|| self.draft.body.constant(Type::I64, Const::Undef));
        self.draft.var(value)
    }

    fn or_stand_ins(&mut self, values: Option<Values>) -> Vec<Var> {
        match values {
            Some(values) => values.into_iter().map(|value| self.draft.var(value)).collect(),
            None => vec![self.or_stand_in(None); STAND_IN_RESULTS],
        }
    }
}
