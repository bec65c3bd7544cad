//! The code on both sides of an unboxed call. Each side takes objects apart with ordinary loads
//! and rebuilds them with ordinary allocations, which the next walk over the regions removes.

use super::key::{Key, Part, Passing, storage};
use crate::analysis::webs::Shape;
use crate::calls::Site;
use crate::ir::{Block, Body, Const, Exit, Func, Inst, Module, Op, Pos, Type, Value, Values};

/// Makes `body`, a copy of the callee's, take and return what `key` says.
pub(super) fn wrap_callee(body: &mut Body, key: &Key, module: &Module) {
    let pos = module.funcs[key.callee].pos;
    let wholes = std::mem::take(&mut body.params);
    let mut code = Code { body, module, pos, insts: Vec::new() };
    for (&passing, &whole) in key.args.iter().zip(&wholes) {
        let parts = code.receive(passing, whole, &wholes);
        code.body.params.extend(parts);
    }
    let entry = code.body.entry();
    code.body.blocks[entry].insts.splice(..0, code.insts.drain(..));
    for block in code.body.blocks.keys() {
        if code.body.blocks[block].term.exit == Exit::Return {
            code.pos = code.body.blocks[block].term.pos;
            let returned = code.body.blocks[block].term.args.clone();
            let mut values = code.send(&key.results, &returned);
            values
                .extend(key.written.iter().map(|it| code.load(wholes[it.arg], it.shape, it.index)));
            let data = &mut code.body.blocks[block];
            data.insts.append(&mut code.insts);
            (data.term.args, data.term.implicit) = (values, false);
        }
    }
}

/// Makes each of `calls`, which are in layout order, call the given copy.
pub(crate) fn redirect_calls(body: &mut Body, calls: &[(Site, Key, Func)], module: &Module) {
    let mut landings = Vec::new();
    for in_block in calls.chunk_by(|a, b| a.0.block == b.0.block) {
        let block = in_block[0].0.block;
        let mut old = std::mem::take(&mut body.blocks[block].insts).into_iter();
        let mut code = Code { body, module, pos: Pos::default(), insts: Vec::new() };
        let mut passed = 0;
        for (site, key, copy) in in_block {
            code.insts.extend(old.by_ref().take(site.index - passed));
            passed = site.index + 1;
            match old.next() {
                Some(call) => code.redirect_instruction(&call, key, *copy),
                None => landings.extend(code.redirect_terminator(block, key, *copy)),
            }
        }
        code.insts.extend(old);
        body.blocks[block].insts = code.insts;
    }
    for (landing, insts) in landings {
        body.blocks[landing].insts.splice(..0, insts);
    }
}

/// The instructions that make `copy` a new object with the parts of `original`.
pub(in crate::calls) fn copy_object(
    body: &mut Body,
    module: &Module,
    original: Value,
    shape: Shape,
    copy: Value,
    pos: Pos,
) -> Vec<Inst> {
    let mut code = Code { body, module, pos, insts: Vec::new() };
    let parts = code.send(&[Passing::Parts(shape)], &[original]);
    code.allocate(shape, &parts, copy);
    code.insts
}

/// The instructions that make `object` a new one whose parts are zero, or else undefined.
pub(in crate::calls) fn blank_object(
    body: &mut Body,
    module: &Module,
    shape: Shape,
    object: Value,
    pos: Pos,
) -> Vec<Inst> {
    let types = (0..shape.parts).map(|index| storage(module, shape, index).ty);
    let parts: Values = types.map(|ty| body.constant(ty, Const::zero(ty))).collect();
    let mut code = Code { body, module, pos, insts: Vec::new() };
    code.allocate(shape, &parts, object);
    code.insts
}

/// A run of new instructions.
struct Code<'a> {
    body: &'a mut Body,
    module: &'a Module,
    pos: Pos,
    insts: Vec<Inst>,
}

impl Code<'_> {
    fn redirect_instruction(&mut self, call: &Inst, key: &Key, copy: Func) {
        self.pos = call.pos;
        let args = self.send(&key.args, &call.args);
        let at = self.insts.len();
        self.emit(Op::Call(copy), &args, &[]);
        self.insts[at].results = self.take_results(key, &call.args, &call.results);
    }

    /// Returns the success landing, if there is one, and what it has to begin with.
    fn redirect_terminator(
        &mut self,
        block: Block,
        key: &Key,
        copy: Func,
    ) -> Option<(Block, Vec<Inst>)> {
        self.pos = self.body.blocks[block].term.pos;
        let wholes = self.body.blocks[block].term.args.clone();
        let args = self.send(&key.args, &wholes);
        let term = &mut self.body.blocks[block].term;
        term.args = args;
        if let Exit::Try(op) | Exit::TailCall(op) = &mut term.exit {
            *op = Op::Call(copy);
        }
        let landing = term.successors().next()?;
        let at = self.insts.len();
        let results = std::mem::take(&mut self.body.blocks[landing].params);
        self.body.blocks[landing].params = self.take_results(key, &wholes, &results).to_vec();
        Some((landing, self.insts.split_off(at)))
    }

    /// Rebuilds `results` and updates `args` from new variables, which it returns.
    fn take_results(&mut self, key: &Key, args: &[Value], results: &[Value]) -> Values {
        let mut received = Values::new();
        for (&passing, &whole) in key.results.iter().zip(results) {
            received.extend(self.receive(passing, whole, results));
        }
        for &Part { arg, shape, index } in &key.written {
            let value = self.part_variable(shape, index);
            let (ops, mut operands) = self.access(args[arg], shape, index);
            operands.push(value);
            self.emit(ops[1], &operands, &[]);
            received.push(value);
        }
        received
    }

    /// The values to pass for `wholes`.
    fn send(&mut self, passings: &[Passing], wholes: &[Value]) -> Values {
        let mut sent = Values::new();
        for (&passing, &whole) in passings.iter().zip(wholes) {
            match passing {
                Passing::Whole => sent.push(whole),
                Passing::Parts(shape) => {
                    sent.extend((0..shape.parts).map(|it| self.load(whole, shape, it)))
                }
                Passing::SameAs(_) | Passing::Constant(_) => {}
            }
        }
        sent
    }

    /// Defines `whole`, one of `wholes`, from the variables that it returns.
    fn receive(&mut self, passing: Passing, whole: Value, wholes: &[Value]) -> Values {
        let mut parts = Values::new();
        match passing {
            Passing::Whole => parts.push(whole),
            Passing::Parts(shape) => {
                parts.extend((0..shape.parts).map(|index| self.part_variable(shape, index)));
                self.allocate(shape, &parts, whole);
            }
            Passing::SameAs(first) => {
                self.emit(Op::CastPointer(self.body.ty(whole)), &[wholes[first]], &[whole]);
            }
            Passing::Constant(constant) => {
                let ty = self.module.type_of(constant).unwrap_or(self.body.ty(whole));
                let constant = self.body.constant(ty, constant);
                self.emit(Op::Const, &[constant], &[whole]);
            }
        }
        parts
    }

    fn allocate(&mut self, shape: Shape, parts: &[Value], whole: Value) {
        let is_array = self.module.types.element(shape.ty).is_some();
        let op = if is_array { Op::NewArray(shape.ty) } else { Op::New(shape.ty) };
        self.emit(op, parts, &[whole]);
    }

    fn part_variable(&mut self, shape: Shape, index: usize) -> Value {
        let field = self.module.types.fields(shape.ty).get(index);
        let name = field.map(|&field| self.module.types[field].name);
        self.body.add_value(storage(self.module, shape, index).ty, name)
    }

    fn load(&mut self, object: Value, shape: Shape, index: usize) -> Value {
        let value = self.part_variable(shape, index);
        let (ops, operands) = self.access(object, shape, index);
        self.emit(ops[0], &operands, &[value]);
        value
    }

    /// The load and the store for a part of `object`, and the operands that say where it is.
    fn access(&mut self, mut object: Value, shape: Shape, index: usize) -> ([Op; 2], Values) {
        let exact = Type::NonNull(shape.ty);
        if !self.module.types.is_subtype(self.body.ty(object), exact.nullable()) {
            let cast = self.body.add_value(exact, self.body.values[object].name);
            self.emit(Op::CastPointer(exact), &[object], &[cast]);
            object = cast;
        }
        let mut operands = Values::from_slice(&[object]);
        if let Some(&field) = self.module.types.fields(shape.ty).get(index) {
            return ([Op::GetField(field), Op::SetField(field)], operands);
        }
        let ty = self.module.target.index_type;
        operands.extend(Const::int(ty, index as i64).map(|index| self.body.constant(ty, index)));
        ([Op::GetItem(shape.ty), Op::SetItem(shape.ty)], operands)
    }

    fn emit(&mut self, op: Op, args: &[Value], results: &[Value]) {
        self.insts.push(Inst::new(op, args, results, self.pos));
    }
}
