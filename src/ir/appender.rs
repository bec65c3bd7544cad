//! Adding code at the end of a block. Unlike the builder it checks nothing, so it is for passes.

use std::borrow::BorrowMut;

use super::{Block, Body, Const, Edge, Exit, Inst, Op, Pos, Terminator, Type, Types, Value};

/// The end of a block in a body, which is owned or borrowed.
pub(crate) struct Appender<B> {
    pub body: B,
    pub block: Block,
    /// Where what is added comes from.
    pub pos: Pos,
}

impl Body {
    pub(crate) fn append_to(&mut self, block: Block, pos: Pos) -> Appender<&mut Self> {
        Appender { body: self, block, pos }
    }
}

impl Appender<Body> {
    /// At the entry of a new body.
    pub fn start() -> Self {
        let mut body = Body::default();
        Self { block: body.add_block(None), body, pos: Pos::default() }
    }

    /// The body, once it returns `values` here.
    pub fn returning(mut self, values: &[Value]) -> Body {
        self.end(Exit::Return, values, []);
        self.body
    }
}

impl<B: BorrowMut<Body>> Appender<B> {
    pub fn push(&mut self, inst: Inst) {
        self.body.borrow_mut().blocks[self.block].insts.push(inst);
    }

    pub fn emit(&mut self, op: impl Into<Op>, args: &[Value], results: &[Value]) {
        self.push(Inst::new(op, args, results, self.pos));
    }

    /// The result of `op`, in a new variable of type `ty`.
    pub fn compute(&mut self, op: impl Into<Op>, args: &[Value], ty: Type) -> Value {
        let result = self.body.borrow_mut().add_value(ty, None);
        self.emit(op, args, &[result]);
        result
    }

    pub fn set(&mut self, variable: Value, constant: Const) {
        let body = self.body.borrow_mut();
        let constant = body.constant(body.ty(variable), constant);
        self.emit(Op::Const, &[constant], &[variable]);
    }

    /// `value`, under a static type that fits `ty`.
    pub fn cast(&mut self, value: Value, ty: Type, types: &Types) -> Value {
        let fits = types.is_subtype(self.body.borrow().ty(value), ty);
        if fits { value } else { self.compute(Op::CastPointer(ty), &[value], ty) }
    }

    pub fn end(&mut self, exit: Exit, args: &[Value], edges: impl IntoIterator<Item = Edge>) {
        let term = Terminator::new(exit, args, edges, self.pos);
        self.body.borrow_mut().blocks[self.block].term = term;
    }

    pub fn jump(&mut self, edge: impl Into<Edge>) {
        self.end(Exit::Jump, &[], [edge.into()]);
    }

    /// Branches on `condition`, and goes on in the block for true. Returns the one for false.
    pub fn branch(&mut self, condition: Value) -> Block {
        let [yes, no] = [(); 2].map(|()| self.body.borrow_mut().add_block(None));
        self.end(Exit::Branch, &[condition], [yes.into(), no.into()]);
        self.block = yes;
        no
    }

    /// Writes a branch on `condition` with two arms, and goes on where they meet.
    pub fn either(
        &mut self,
        condition: Value,
        yes: impl FnOnce(&mut Self),
        no: impl FnOnce(&mut Self),
    ) {
        let (other, join) = (self.branch(condition), self.body.borrow_mut().add_block(None));
        yes(self);
        self.jump(join);
        self.block = other;
        no(self);
        self.jump(join);
        self.block = join;
    }
}
