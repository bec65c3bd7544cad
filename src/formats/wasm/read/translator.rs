//! The state of the translation of one function: its stack, its locals and the block being filled.
//!
//! The operand stack holds values of the IR. `local.get` pushes the local's own variable, and a
//! copy is made only if the local could be assigned while that entry is still on the stack.

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};
use wasm_encoder::{Encode, Instruction};
use wasmparser::{FuncValidator, Operator, ValidatorResources};

use super::frame::Frame;
use super::opaque::Opaques;
use super::survey::Survey;
use crate::budgets::Room;
use crate::budgets::linear::LANDINGS;
use crate::formats::wasm::custom::hints::Hints;
use crate::formats::wasm::origin::Features;
use crate::formats::wasm::types::TypeMap;
use crate::ir::{
    Block, Body, Const, Edge, Exit, Func, Global, HeapType, Inst, Module, Op, Pos, Prim, Signature,
    Terminator, Type, Value, Values,
};

/// Searching more of the stack than this for a local costs more than copying would.
const SEARCHED: usize = 16;

/// What the translations of all functions share.
pub(super) struct Context {
    pub module: Module,
    pub types: TypeMap,
    pub opaques: Opaques,
    pub features: Features,
    pub imports: usize,
    pub hints: Hints,
    pub survey: Survey,
    /// The function type of each tag.
    pub tags: Vec<HeapType>,
    /// Mutable imports that may be one and the same global.
    pub aliased: FxHashSet<Global>,
}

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
    pub prologue: Vec<Inst>,
    pub pos: Pos,
    /// The branch hint on the current instruction.
    pub likely: Option<bool>,
    pub legacy_try: bool,
    /// How many more landings there may be.
    pub landings: Room,
    /// Why the function has to stay as it is.
    pub obstacle: Option<&'static str>,
}

impl<'a> Translator<'a> {
    pub(super) fn new(
        cx: &'a mut Context,
        func: Func,
        validator: FuncValidator<ValidatorResources>,
        bytes: usize,
    ) -> Self {
        let Signature { params, results } = cx.module.signature(func).clone();
        let mut body = Body::default();
        body.params = params.iter().map(|&ty| body.add_value(ty, None)).collect();
        let mut is_local = SecondaryMap::new();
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
            likely: None,
            legacy_try: false,
            landings: Room(LANDINGS.of(bytes)),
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
        Values::from_slice(&self.stack[self.stack.len() - count..])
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

    pub(super) fn frame(&mut self, depth: u32) -> &mut Frame {
        let at = self.frames.len() - 1 - depth as usize;
        &mut self.frames[at]
    }

    pub(super) fn end_block(
        &mut self,
        exit: Exit,
        args: &[Value],
        edges: impl IntoIterator<Item = Edge>,
    ) {
        if let Some(block) = self.block.take() {
            let likely = if exit == Exit::Branch { self.likely } else { None };
            let term = Terminator::new(exit, args, edges, self.pos);
            self.body.blocks[block].term = Terminator { likely, ..term };
        }
    }

    pub(super) fn block_with(&mut self, params: &[Type]) -> Block {
        let block = self.body.add_block(None);
        self.body.blocks[block].params = self.fresh(params).into_vec();
        block
    }

    /// Goes on in `block`, with its parameters on the stack.
    pub(super) fn enter(&mut self, block: Block) {
        self.block = Some(block);
        self.stack.extend(&self.body.blocks[block].params);
    }

    pub(super) fn is_null(&mut self, reference: Value) -> Value {
        let null = self.body.constant(self.body.ty(reference).nullable(), Const::Null);
        self.compute(Op::PtrEq, &[reference, null], Type::Bool)
    }

    pub(super) fn signature(&self, ty: HeapType) -> Signature {
        self.cx.module.types.signature(ty).cloned().unwrap_or_default()
    }

    pub(super) fn intern(
        &mut self,
        operator: &Operator<'_>,
        encoding: &[u8],
        signature: Signature,
    ) -> Op {
        let Context { module, types, opaques, .. } = self.cx;
        Op::Opaque(opaques.intern(module, types, operator, encoding, signature))
    }

    pub(super) fn zero_vector(&mut self, vector: Type) -> Op {
        let mut encoding = Vec::new();
        Instruction::V128Const(0).encode(&mut encoding);
        let operator = Operator::V128Const { value: 0_i128.into() };
        self.intern(&operator, &encoding, Signature::new([], [vector]))
    }
}
