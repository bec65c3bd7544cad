//! Edits to a body that several steps need.

use crate::ir::{
    Block, BlockData, Body, Const, Edge, Effects, Exit, Field, Form, Inst, Module, Op, Pos,
    Terminator, Type, Types, Value,
};

/// Makes every instruction that `wanted` picks a `try`, whose failure landing `fail` fills in.
pub(super) fn make_tries(
    body: &mut Body,
    wanted: impl Fn(&Inst) -> bool,
    mut fail: impl FnMut(&Inst, Value) -> (Vec<Inst>, Terminator),
) {
    let mut order = Vec::new();
    let mut failures = Vec::new();
    for mut block in body.blocks.keys() {
        let insts = std::mem::take(&mut body.blocks[block].insts);
        let last = std::mem::take(&mut body.blocks[block].term);
        order.push(block);
        for inst in insts {
            if !wanted(&inst) {
                body.blocks[block].insts.push(inst);
                continue;
            }
            let exception = body.add_value(Type::any(), Some("exception".into()));
            let (insts, term) = fail(&inst, exception);
            let landings = [
                BlockData { params: inst.results.to_vec(), ..BlockData::default() },
                BlockData { params: vec![exception], insts, term, ..BlockData::default() },
            ]
            .map(|data| body.blocks.push(data));
            body.blocks[block].term =
                Terminator::new(Exit::Try(inst.op), &inst.args, landings.map(Edge::from), inst.pos);
            block = landings[0];
            order.push(block);
            failures.push(landings[1]);
        }
        body.blocks[block].term = last;
    }
    order.extend(failures);
    body.reorder(&order);
}

/// Runs `cleanup` whenever an exception leaves the body, other than one thrown in at a `yield`.
pub(super) fn on_exception(body: &mut Body, module: &Module, cleanup: Vec<Inst>, pos: Pos) {
    let (handler, exception) =
        (body.add_block(None), body.add_value(Type::any(), Some("exception".into())));
    let pass_on = |raised: Value, pos: Pos| Terminator::jump(Edge::new(handler, &[raised]), pos);
    for block in body.blocks.values_mut().filter(|block| block.term.exit == Exit::Throw) {
        block.term = pass_on(block.term.args[0], block.term.pos);
    }
    let term = Terminator::new(Exit::Throw, &[exception], [], pos);
    body.blocks[handler] =
        BlockData { params: vec![exception], insts: cleanup, term, ..BlockData::default() };
    let raises =
        |inst: &Inst| inst.op != Op::Yield && inst.effects(module).intersects(Effects::THROWS);
    make_tries(body, raises, |inst, raised| (Vec::new(), pass_on(raised, inst.pos)));
}

/// Appends instructions to a list.
pub(super) struct Code<'a> {
    pub body: &'a mut Body,
    pub types: &'a Types,
    pub pos: Pos,
    pub insts: Vec<Inst>,
}

impl<'a> Code<'a> {
    pub fn new(body: &'a mut Body, types: &'a Types, pos: Pos) -> Self {
        Self { body, types, pos, insts: Vec::new() }
    }

    pub fn emit(&mut self, op: impl Into<Op>, args: &[Value], results: &[Value]) {
        self.insts.push(Inst::new(op, args, results, self.pos));
    }

    /// Gives the result of `op`, in a new variable of type `ty`.
    pub fn value(&mut self, op: impl Into<Op>, args: &[Value], ty: Type) -> Value {
        let result = self.body.add_value(ty, None);
        self.emit(op, args, &[result]);
        result
    }

    pub fn load(&mut self, object: Value, field: Field) -> Value {
        self.value(Op::GetField(field), &[object], self.types[field].storage.ty)
    }

    /// Assigns `variable` again, from a `field` that may be of a wider type.
    pub fn reload(&mut self, variable: Value, object: Value, field: Field) {
        self.body.form = Form::Locals;
        let ty = self.body.ty(variable);
        if self.types.is_subtype(self.types[field].storage.ty, ty) {
            return self.emit(Op::GetField(field), &[object], &[variable]);
        }
        let wide = self.load(object, field);
        self.emit(Op::CastPointer(ty), &[wide], &[variable]);
    }

    pub fn store(&mut self, object: Value, field: Field, constant: Const) {
        let value = self.body.constant(self.types[field].storage.ty, constant);
        self.emit(Op::SetField(field), &[object, value], &[]);
    }

    /// Moves what was written so far to the end of `block`.
    pub fn append_to(&mut self, block: Block) {
        self.body.blocks[block].insts.append(&mut self.insts);
    }

    /// Moves what was written so far to the start of `block`.
    pub fn prepend_to(&mut self, block: Block) {
        self.body.blocks[block].insts.splice(..0, self.insts.drain(..));
    }

    /// Appends what was written so far to `block`, and ends that.
    pub fn end(&mut self, block: Block, exit: Exit, args: &[Value], edges: Vec<Edge>) {
        self.append_to(block);
        self.body.blocks[block].term = Terminator::new(exit, args, edges, self.pos);
    }
}
