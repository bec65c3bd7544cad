//! The translation of one function: the loop over its instructions, its stack and its locals.
//!
//! The operand stack holds values of the IR. `local.get` pushes the local's own variable, and a
//! copy is made only if the local could be assigned while that entry is still on the stack.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use wasmparser::{
    FuncToValidate, FuncValidator, FunctionBody, Operator, OperatorsReader, Result,
    ValidatorResources,
};

use super::Context;
use super::frame::Frame;
use crate::formats::wasm::origin::{Code, Mention, Original};
use crate::formats::wasm::profile::Profile;
use crate::ir::{Block, Body, Const, Func, Inst, Op, Pos, Prim, Signature, Type, Value, Values};

/// Searching more of the stack than this for a local costs more than copying would.
const SEARCHED: usize = 16;

pub(super) struct Translator<'a> {
    pub cx: &'a mut Context,
    /// It has already seen the current instruction.
    pub validator: FuncValidator<ValidatorResources>,
    pub body: Body,
    /// The block being filled. There is none in unreachable code.
    pub block: Option<Block>,
    pub frames: Vec<Frame>,
    /// How many constructs have been opened in unreachable code and not yet closed.
    pub skipped: usize,
    pub stack: Vec<Value>,
    /// No entry below this height is a local's variable.
    settled: usize,
    locals: FxHashMap<u32, Value>,
    is_local: SecondaryMap<Value, bool>,
    /// The instructions that give locals their first values.
    prologue: Vec<Inst>,
    pub pos: Pos,
    pub legacy_try: bool,
    /// Why the function has to stay as it is.
    pub obstacle: Option<&'static str>,
}

/// Validates `source`, and gives its function a body if it can have one.
pub(super) fn translate(
    cx: &mut Context,
    unchecked: FuncToValidate<ValidatorResources>,
    source: &FunctionBody<'_>,
) -> Result<Original> {
    let func = Func::from_u32(unchecked.index);
    let start = source.range().start;
    let mut validator = unchecked.into_validator(Default::default());
    let mut reader = source.get_binary_reader();
    validator.read_locals(&mut reader)?;
    let mut operators = OperatorsReader::new(reader);
    let mut code = Code { bytes: source.as_bytes().to_vec(), mentions: Vec::new() };
    let mut translator = Translator::new(cx, func, validator);
    while !operators.eof() {
        let (operator, offset) = operators.read_with_offset()?;
        let from = (offset - start) as usize;
        let to = (operators.original_position() - start) as usize;
        translator.validator.op(offset, &operator)?;
        if let Operator::Call { function_index }
        | Operator::ReturnCall { function_index }
        | Operator::RefFunc { function_index } = operator
        {
            let reference = matches!(operator, Operator::RefFunc { .. });
            let func = Func::from_u32(function_index);
            code.mentions.push(Mention { place: from + 1..to, func, reference });
        }
        if translator.obstacle.is_none() {
            translator.pos = Pos::new(0, offset as u32);
            translator.instruction(&operator, &code.bytes[from..to])?;
        }
    }
    operators.finish()?;

    let Translator { mut body, prologue, legacy_try, obstacle, .. } = translator;
    cx.module.funcs[func].pos = Pos::new(0, start as u32);
    if let Some(obstacle) = obstacle {
        return Ok(Original { code, profile: Err(obstacle), legacy_try });
    }
    let entry = body.entry();
    body.blocks[entry].insts.splice(0..0, prologue);
    let profile = Profile::of(&body);
    cx.module.funcs[func].body = Some(body);
    Ok(Original { code, profile: Ok(profile), legacy_try })
}

impl<'a> Translator<'a> {
    fn new(cx: &'a mut Context, func: Func, validator: FuncValidator<ValidatorResources>) -> Self {
        let Signature { params, results } = cx.module.signature(func).clone();
        let mut body = Body::default();
        body.params = params.iter().map(|&ty| body.add_value(ty, None)).collect();
        let mut is_local: SecondaryMap<Value, bool> = SecondaryMap::new();
        body.params.iter().for_each(|&param| is_local[param] = true);
        Self {
            cx,
            validator,
            block: Some(body.add_block(None)),
            frames: vec![Frame::of_function(&results)],
            skipped: 0,
            stack: Vec::new(),
            settled: 0,
            locals: (0..).zip(body.params.iter().copied()).collect(),
            is_local,
            prologue: Vec::new(),
            pos: Pos::default(),
            legacy_try: false,
            obstacle: None,
            body,
        }
    }

    pub(super) fn pop(&mut self) -> Value {
        self.take(1)[0]
    }

    /// Pops `count` operands, and gives them in the order in which they were pushed.
    pub(super) fn take(&mut self, count: usize) -> Values {
        let operands = self.peek(count);
        self.truncate(self.stack.len() - count);
        operands
    }

    pub(super) fn peek(&self, count: usize) -> Values {
        self.stack[self.stack.len() - count..].into()
    }

    pub(super) fn truncate(&mut self, height: usize) {
        self.stack.truncate(height);
        self.settled = self.settled.min(height);
    }

    pub(super) fn emit(&mut self, op: impl Into<Op>, args: &[Value], results: &[Value]) {
        if let Some(block) = self.block {
            self.body.blocks[block].insts.push(Inst::new(op, args, results, self.pos));
        }
    }

    /// The result of a new instruction.
    pub(super) fn compute(&mut self, op: impl Into<Op>, args: &[Value], ty: Type) -> Value {
        let result = self.body.add_value(ty, None);
        self.emit(op, args, &[result]);
        result
    }

    pub(super) fn fresh(&mut self, types: &[Type]) -> Values {
        types.iter().map(|&ty| self.body.add_value(ty, None)).collect()
    }

    /// Pushes a `bool` as Wasm's 0 or 1.
    pub(super) fn push_truth(&mut self, truth: Value) {
        let number = self.compute(Prim::BoolToI32, &[truth], Type::I32);
        self.stack.push(number);
    }

    /// Pops an `i32` as a `bool`.
    pub(super) fn pop_truth(&mut self) -> Value {
        let number = self.pop();
        if let Some(&mut Inst { op: Op::Prim(Prim::BoolToI32), ref args, .. }) = self.maker(number)
        {
            let truth = args[0];
            if let Some(block) = self.block {
                self.body.blocks[block].insts.pop();
            }
            return truth;
        }
        let zero = self.body.constant(Type::I32, Const::I32(0));
        self.compute(Prim::Ne, &[number, zero], Type::Bool)
    }

    /// The last instruction, if all it gives is the popped `value`, which then has no other use.
    fn maker(&mut self, value: Value) -> Option<&mut Inst> {
        let last = self.body.blocks[self.block?].insts.last_mut()?;
        if last.results[..] == [value] && !self.is_local[value] { Some(last) } else { None }
    }

    /// The variable of a local, made on first use: a function may declare thousands.
    pub(super) fn local(&mut self, index: u32) -> Value {
        if let Some(&variable) = self.locals.get(&index) {
            return variable;
        }
        let declared = self.validator.get_local_type(index);
        let ty = declared.map_or(Type::I32, |ty| self.cx.types.value(ty));
        let variable = self.body.add_value(ty, None);
        let first = match (ty, Const::zero(ty)) {
            (Type::Opaque(_), _) => {
                Some(Inst::new(self.zero_vector(ty), &[], &[variable], self.pos))
            }
            (_, Const::Undef) => None,
            (_, zero) => {
                Some(Inst::new(Op::Const, &[self.body.constant(ty, zero)], &[variable], self.pos))
            }
        };
        self.prologue.extend(first);
        self.locals.insert(index, variable);
        self.is_local[variable] = true;
        variable
    }

    /// Pops a value into a local, and gives the local's variable.
    pub(super) fn set_local(&mut self, index: u32) -> Value {
        let (value, variable) = (self.pop(), self.local(index));
        let unsettled = &self.stack[self.settled..];
        if unsettled.len() > SEARCHED || unsettled.contains(&variable) {
            self.settle();
        }
        let same_type = self.body.ty(value) == self.body.ty(variable);
        match self.maker(value) {
            Some(maker) if same_type => maker.results[0] = variable,
            _ => self.emit(Op::SameAs, &[value], &[variable]),
        }
        variable
    }

    /// Replaces the locals on the stack with copies of them.
    pub(super) fn settle(&mut self) {
        for at in self.settled..self.stack.len() {
            let entry = self.stack[at];
            if self.is_local[entry] {
                self.stack[at] = self.compute(Op::SameAs, &[entry], self.body.ty(entry));
            }
        }
        self.settled = self.stack.len();
    }
}
