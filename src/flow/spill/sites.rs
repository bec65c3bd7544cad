//! Replaces `resume`, `resume_throw` and `close` by calls.
//!
//! Where the operand was just made by a lowered generator, the call is direct. Where it is some
//! frame, because no generator of its type is left, the call goes through its header. Elsewhere
//! the operation stays, and means that call whenever it meets a frame.

use rustc_hash::{FxHashMap, FxHashSet};

use super::edit::Code;
use super::frame::Headers;
use crate::analysis::call_graph::operators;
use crate::flow::phis::place_phis;
use crate::ir::{Body, Exit, Func, HeapType, Module, Op, Pos, Type, Types, Value, Values};

/// The functions that were generators and now make frames, each with its function for each of
/// [`Op::ON_GENERATORS`].
pub(super) type Makers = FxHashMap<Func, Vec<Func>>;

pub(super) fn lower(module: &mut Module, headers: &Headers, makers: &Makers) {
    let mixed = mixed_types(module);
    let open = module.funcs.values_mut().filter(|function| !function.finished);
    for body in open.filter_map(|function| function.body.as_mut()) {
        if operators(body).any(|op| Op::ON_GENERATORS.contains(&op)) {
            place_phis(body);
            let made = made_frames(body, makers);
            Sites { types: &module.types, headers, mixed: &mixed, made }.lower(body);
        }
    }
}

/// The generator types whose objects need not start with that type's header.
fn mixed_types(module: &Module) -> FxHashSet<HeapType> {
    let types = &module.types;
    let unlowered = module.funcs.iter().filter(|(_, it)| it.generator && !it.removed);
    let made = unlowered.filter_map(|(func, _)| module.signature(func).results.first()?.referent());
    let subtypes = types.iter().filter(|&(ty, _)| types.generator_of(ty) == Some(ty));
    made.chain(subtypes.filter_map(|(_, data)| data.parent)).collect()
}

/// The results of calls of the makers, with their functions.
fn made_frames<'a>(body: &Body, makers: &'a Makers) -> FxHashMap<Value, &'a [Func]> {
    let made = body.insts().filter_map(|inst| match inst.op {
        Op::Call(func) => Some((*inst.results.first()?, &makers.get(&func)?[..])),
        _ => None,
    });
    made.collect()
}

struct Sites<'a> {
    types: &'a Types,
    headers: &'a Headers,
    mixed: &'a FxHashSet<HeapType>,
    made: FxHashMap<Value, &'a [Func]>,
}

impl Sites<'_> {
    fn lower(&self, body: &mut Body) {
        for block in body.blocks.keys() {
            let mut code = Code::new(body, self.types, Pos::default());
            for mut inst in std::mem::take(&mut code.body.blocks[block].insts) {
                code.pos = inst.pos;
                inst.op = self.call(&mut code, inst.op, &mut inst.args).unwrap_or(inst.op);
                code.insts.push(inst);
            }
            let mut term = std::mem::take(&mut code.body.blocks[block].term);
            if let Exit::Try(op) = term.exit {
                code.pos = term.pos;
                term.exit = Exit::Try(self.call(&mut code, op, &mut term.args).unwrap_or(op));
            }
            code.append_to(block);
            body.blocks[block].term = term;
        }
    }

    /// The call that stands for `op`, if there is one. It may need `code`, and one more operand.
    fn call(&self, code: &mut Code<'_>, op: Op, args: &mut Values) -> Option<Op> {
        let which = Op::ON_GENERATORS.iter().position(|&it| it == op)?;
        if let Some(entries) = self.made.get(&args[0]) {
            return Some(Op::Call(entries[which]));
        }
        let ty = code.body.ty(args[0]).referent()?;
        let generator = self.types.generator_of(ty)?;
        let header = *self.headers.get(&generator)?;
        if self.mixed.contains(&generator) && !self.types.extends(ty, header) {
            return None;
        }
        let entry = self.types.frame_entry(header, op)?;
        let frame = code.value(Op::CastPointer(Type::Ref(header)), &args[..1], Type::Ref(header));
        args.push(code.load(frame, entry));
        self.types[entry].storage.ty.referent().map(Op::CallIndirect)
    }
}
