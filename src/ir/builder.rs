//! Builds the code of a function from mutable variables, as a front end has them.
//!
//! Each step is checked as it is taken. The first mistake is kept, with the line of Rust that
//! made it, and [`FunctionBuilder::finish`] returns it. So the steps need no `?`, and a function
//! that was built wrongly never gets into the module.

use std::panic::Location;

use cranelift_entity::SecondaryMap;

use super::body::{Body, Edge, Exit, Inst, Terminator, ValueData, Values};
use super::check::{Checked, Code, counted, require};
use super::constant::Const;
use super::entities::{Block, Func, Value};
use super::module::Module;
use super::op::Op;
use super::operands::{Operand, Operands};
use super::types::Type;
use super::{Pos, Symbol};

/// The first mistake in building a function.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot build `@{func}`: {cause} (at {caller})")]
#[non_exhaustive]
pub struct BuildError {
    /// The function.
    pub func: Symbol,
    /// What was wrong.
    pub cause: String,
    /// The call of the builder that was wrong.
    pub caller: &'static Location<'static>,
}

/// Builds one function. Operands are a value, a Rust scalar, or a tuple or slice of them.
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
    module: &'m mut Module,
    func: Func,
    body: Body,
    current: Block,
    ended: SecondaryMap<Block, bool>,
    pos: Pos,
    mistake: Option<BuildError>,
}

impl<'m> FunctionBuilder<'m> {
    /// Starts on the entry block of `func`, which `module` has declared.
    pub fn new(module: &'m mut Module, func: Func) -> Self {
        let mut body: Body = Body::default();
        let current: Block = body.add_block(None);
        if module.funcs.is_valid(func) {
            let types = module.signature(func).params.iter();
            body.params = types.map(|&ty| body.add_value(ty, None)).collect();
        }
        let ended: SecondaryMap<Block, bool> = SecondaryMap::new();
        Self { module, func, body, current, ended, pos: Pos::default(), mistake: None }
    }

    /// The module, to declare what the function turns out to need.
    pub fn module(&mut self) -> &mut Module {
        self.module
    }

    /// Gives what is added from now on this source position.
    pub fn at(&mut self, pos: Pos) {
        self.pos = pos;
    }

    /// Names the parameter at `index` and returns it. It is a variable like any other.
    #[track_caller]
    pub fn param(&mut self, index: usize, name: &str) -> Value {
        let param: Option<Value> = self.step(|this| {
            let missing = || format!("it has {}", counted(this.body.params.len(), "parameter"));
            let param: Value = *this.body.params.get(index).ok_or_else(missing)?;
            this.body.values[param].name = Some(name.into());
            Ok(param)
        });
        param.unwrap_or_else(|| self.stand_in())
    }

    /// A new variable, to be assigned any number of times.
    pub fn variable(&mut self, name: &str, ty: Type) -> Value {
        self.body.add_value(ty, Some(name.into()))
    }

    /// `constant` as a `ty`. Only null and undefined values cannot be operands as they are.
    pub fn constant(&mut self, ty: Type, constant: Const) -> Value {
        self.body.constant(ty, constant)
    }

    /// A new block, to be filled after [`FunctionBuilder::switch_to`].
    pub fn block(&mut self, name: &str) -> Block {
        self.body.add_block(Some(name.into()))
    }

    /// Makes `block` the one that is added to.
    #[track_caller]
    pub fn switch_to(&mut self, block: Block) {
        if let Some(block) = self.step(|this| this.own_block(block)) {
            self.current = block;
        }
    }

    /// Whether the current block has its terminator.
    pub fn has_ended(&self) -> bool {
        self.ended[self.current]
    }

    /// Copies `value` into `variable`.
    #[track_caller]
    pub fn assign(&mut self, variable: Value, value: impl Into<Operand>) {
        self.step(|this| {
            let both: Values = this.resolve((variable, value.into()))?;
            let op: Op = this.body.as_const(both[1]).map_or(Op::SameAs, |_| Op::Const);
            this.push(Inst::new(op, &both[1..], &both[..1], this.pos))
        });
    }

    /// Adds an operation, and returns its results.
    #[track_caller]
    pub fn emit(&mut self, op: impl Into<Op>, operands: impl Operands) -> Values {
        let results: Option<Values> = self.step(|this| {
            let inst: Inst = this.operation(op.into(), operands)?;
            this.push(inst.clone()).map(|()| inst.results)
        });
        // Callers index the results, and that must not hide the mistake behind a panic.
        results.unwrap_or_else(|| Values::from_elem(self.stand_in(), STAND_IN_RESULTS))
    }

    /// Adds an operation that has one result, and returns that.
    #[track_caller]
    pub fn value(&mut self, op: impl Into<Op>, operands: impl Operands) -> Value {
        let op: Op = op.into();
        let results: Values = self.emit(op, operands);
        let one: Option<Value> = self.step(|this| match results[..] {
            [one] => Ok(one),
            _ => Err(format!("`{}` gives {} results, not 1", op.name(this.module), results.len())),
        });
        one.unwrap_or_else(|| self.stand_in())
    }

    /// Adds an operation that may raise or overflow, and returns its results. On failure any
    /// exception goes into the variable `exception`, and control goes to `handler`.
    #[track_caller]
    pub fn emit_catching(
        &mut self,
        op: impl Into<Op>,
        operands: impl Operands,
        exception: Option<Value>,
        handler: Block,
    ) -> Values {
        let results: Option<Values> = self.step(|this| {
            let Inst { op, args, results, .. } = this.operation(op.into(), operands)?;
            let [success, failure] = [this.body.add_block(None), this.body.add_block(None)];
            this.body.blocks[success].params = results.to_vec();
            this.body.blocks[failure].params = this.resolve(exception.as_slice())?.to_vec();
            this.end(Exit::Try(op), &args[..], &[success, failure])?;
            this.current = failure;
            this.end(Exit::Jump, (), &[handler])?;
            this.current = success;
            Ok(results)
        });
        results.unwrap_or_else(|| Values::from_elem(self.stand_in(), STAND_IN_RESULTS))
    }

    /// Ends the block with a jump.
    #[track_caller]
    pub fn jump(&mut self, target: Block) {
        self.step(|this| this.end(Exit::Jump, (), &[target]));
    }

    /// Ends the block by going to `yes` if `condition` holds, and otherwise to `no`.
    #[track_caller]
    pub fn branch(&mut self, condition: impl Into<Operand>, yes: Block, no: Block) {
        self.step(|this| this.end(Exit::Branch, condition.into(), &[yes, no]));
    }

    /// Ends the block by going to the case that `index` numbers, or else to `otherwise`.
    #[track_caller]
    pub fn switch(&mut self, index: impl Into<Operand>, cases: &[Block], otherwise: Block) {
        self.step(|this| this.end(Exit::Switch, index.into(), &[cases, &[otherwise]].concat()));
    }

    /// Ends the block by returning `results`.
    #[track_caller]
    pub fn ret(&mut self, results: impl Operands) {
        self.step(|this| this.end(Exit::Return, results, &[]));
    }

    /// Ends the block by raising `exception` in the caller.
    #[track_caller]
    pub fn throw(&mut self, exception: impl Into<Operand>) {
        self.step(|this| this.end(Exit::Throw, exception.into(), &[]));
    }

    /// Ends the block by returning what `call` gives.
    #[track_caller]
    pub fn tail_call(&mut self, call: Op, operands: impl Operands) {
        self.step(|this| this.end(Exit::TailCall(call), operands, &[]));
    }

    /// Ends the block with a trap.
    #[track_caller]
    pub fn unreachable(&mut self) {
        self.step(|this| this.end(Exit::Unreachable, (), &[]));
    }

    /// Gives the function its code, or returns the first mistake and leaves it as it was.
    #[track_caller]
    pub fn finish(mut self) -> Result<(), BuildError> {
        self.step(|this| this.check_complete());
        if let Some(mistake) = self.mistake {
            return Err(mistake);
        }
        self.module.funcs[self.func].body = Some(self.body);
        Ok(())
    }

    /// The value that `operand` is, with what is known of it, or else the first mistake so far.
    #[track_caller]
    pub(super) fn inspect(
        &mut self,
        operand: impl Into<Operand>,
    ) -> Result<(Value, ValueData), BuildError> {
        let value: Option<Value> = self.step(|this| Ok(this.resolve(operand.into())?[0]));
        let value: Value = value.unwrap_or_else(|| self.stand_in());
        self.mistake.clone().map_or(Ok((value, self.body.values[value])), Err)
    }

    /// Takes a step, unless an earlier one failed.
    #[track_caller]
    fn step<T>(&mut self, action: impl FnOnce(&mut Self) -> Checked<T>) -> Option<T> {
        if self.mistake.is_some() {
            return None;
        }
        let caller: &Location<'_> = Location::caller();
        let (func, outcome): (Symbol, Checked<T>) = match self.module.funcs.get(self.func) {
            Some(function) => (function.name, action(self)),
            None => (self.func.to_string().into(), Err("it belongs to another module".to_owned())),
        };
        outcome.map_err(|cause| self.mistake = Some(BuildError { func, cause, caller })).ok()
    }

    fn stand_in(&mut self) -> Value {
        self.body.constant(Type::I64, Const::Undef)
    }

    fn code(&self) -> Code<'_> {
        Code { module: self.module, func: self.func, body: &self.body }
    }

    fn label(&self, block: Block) -> String {
        let unnamed =
            || if block == self.body.entry() { "entry".into() } else { block.to_string() };
        self.body.blocks[block].name.map_or_else(unnamed, |name| name.to_string())
    }

    fn own_block(&self, block: Block) -> Checked<Block> {
        require!(self.body.blocks.is_valid(block), "`{block}` belongs to another function")?;
        Ok(block)
    }

    fn resolve(&mut self, operands: impl Operands) -> Checked<Values> {
        let resolve_one = |operand: Operand| -> Checked<Value> {
            let value: Value = match operand {
                Operand::Value(value) => value,
                Operand::Const(constant) => {
                    require!(self.module.has_constant(constant), "{constant:?} {FOREIGN}")?;
                    let untyped = "null and undefined values need a type; use `constant`";
                    self.body.constant(self.module.type_of(constant).ok_or(untyped)?, constant)
                }
            };
            require!(self.body.values.is_valid(value), "`{value}` belongs to another function")?;
            require!(self.module.has_value(&self.body.values[value]), "`{value}` {FOREIGN}")?;
            Ok(value)
        };
        operands.into_list().into_iter().map(resolve_one).collect()
    }

    fn operation(&mut self, op: Op, operands: impl Operands) -> Checked<Inst> {
        require!(self.module.has_op(op), "{op:?} {FOREIGN}")?;
        let args: Values = self.resolve(operands)?;
        let types = self.code().check_op(op, &args)?.results.into_iter();
        let results: Values = types.map(|ty| self.body.add_value(ty, None)).collect();
        Ok(Inst::new(op, &args, &results, self.pos))
    }

    fn check_open(&self) -> Checked {
        require!(!self.has_ended(), "the block `{}` has already ended", self.label(self.current))
    }

    fn push(&mut self, inst: Inst) -> Checked {
        self.check_open()?;
        self.code().check_inst(&inst)?;
        self.body.blocks[self.current].insts.push(inst);
        Ok(())
    }

    fn end(&mut self, exit: Exit, operands: impl Operands, targets: &[Block]) -> Checked {
        self.check_open()?;
        let edges = targets.iter().map(|&target| self.own_block(target).map(Edge::from));
        let edges: Vec<Edge> = edges.collect::<Checked<_>>()?;
        let term: Terminator = Terminator::new(exit, &self.resolve(operands)?, edges, self.pos);
        term.op()
            .into_iter()
            .try_for_each(|op| require!(self.module.has_op(op), "{op:?} {FOREIGN}"))?;
        self.code().check_terminator(&term)?;
        self.body.blocks[self.current].term = term;
        self.ended[self.current] = true;
        Ok(())
    }

    /// A block that nothing leads to and that holds nothing may be left without an end.
    fn check_complete(&self) -> Checked {
        let mut assigned: SecondaryMap<Value, bool> = SecondaryMap::new();
        self.body.params.iter().for_each(|&param| assigned[param] = true);
        self.body.blocks.values().flat_map(|it| it.defs()).for_each(|it| assigned[it] = true);
        let ended = |block: Block| {
            require!(self.ended[block], "the block `{}` has no terminator", self.label(block))
        };
        ended(self.body.entry())?;
        self.body.blocks.iter().try_for_each(|(block, data)| {
            data.term.successors().chain(data.insts.first().map(|_| block)).try_for_each(ended)?;
            data.uses().try_for_each(|value| {
                let known: bool = assigned[value] || self.body.as_const(value).is_some();
                require!(known, "{} is read but never assigned", self.code().name(value))
            })
        })
    }
}

const FOREIGN: &str = "mentions something of another module";
const STAND_IN_RESULTS: usize = 16;
