//! The code for deferred allocations. It assigns some variables several times.
//!
//! Each variable that may hold the object is replaced by a flag and by an *other*, which is null
//! where the flag is set. Its old name is assigned again just where the real object is needed.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::plan::Deferral;
use crate::analysis::uses::Point;
use crate::calls::unbox::{blank_object, copy_object};
use crate::ir::{
    Appender, Block, BlockData, Body, Const, Edge, Inst, Module, Op, Pos, Type, Value,
};

type Code<'a> = Appender<&'a mut Body>;

/// What stands for one variable.
#[derive(Clone, Copy)]
struct Split {
    flag: Value,
    other: Value,
}

impl Split {
    /// Makes it stand for the new object.
    fn set_deferred(self, code: &mut Code<'_>) {
        code.set(self.flag, Const::Bool(true));
        code.set(self.other, Const::Null);
    }
}

/// The variables of one deferred object.
struct Object<'a> {
    deferral: &'a Deferral,
    stand_in: Value,
    /// The real object once it is made, and null until then.
    real: Value,
}

#[derive(Clone, Copy)]
enum Role {
    Site,
    Access,
    Escape,
}

struct Editor<'a> {
    code: Code<'a>,
    module: &'a Module,
    splits: FxHashMap<Value, Split>,
}

pub(super) fn defer(body: &mut Body, deferrals: &[Deferral], module: &Module) {
    let code = body.append_to(body.entry(), Pos::default());
    let mut editor = Editor { code, module, splits: FxHashMap::default() };
    let objects: Vec<Object<'_>> = deferrals.iter().map(|it| editor.declare(it)).collect();
    editor.split_params();

    let mut roles = BTreeMap::new();
    for object in &objects {
        let Deferral { site, accesses, escapes, .. } = object.deferral;
        roles.insert(*site, (Role::Site, object));
        roles.extend(accesses.iter().map(|&place| (place, (Role::Access, object))));
        roles.extend(escapes.iter().map(|&place| (place, (Role::Escape, object))));
    }
    let starts: Vec<(Block, Vec<Inst>)> = objects.iter().map(|it| editor.start(it)).collect();
    let blocks: BTreeSet<Block> = roles.keys().map(|&(block, _)| block).collect();
    blocks.into_iter().for_each(|block| editor.rewrite(block, &roles));
    for (block, insts) in starts {
        body.blocks[block].insts.splice(..0, insts);
    }
}

impl Editor<'_> {
    fn declare<'d>(&mut self, deferral: &'d Deferral) -> Object<'d> {
        let body = &mut *self.code.body;
        for &variable in &deferral.variables {
            let other = body.add_value(body.ty(variable).nullable(), body.values[variable].name);
            self.splits.insert(variable, Split { flag: body.add_value(Type::Bool, None), other });
        }
        let name = body.values[deferral.variables[0]].name;
        let stand_in = body.add_value(Type::NonNull(deferral.shape.ty), name);
        Object { deferral, stand_in, real: body.add_value(Type::Ref(deferral.shape.ty), name) }
    }

    /// Makes the edges pass a flag and an other for each parameter that may be the object.
    fn split_params(&mut self) {
        let body = &mut *self.code.body;
        for block in body.blocks.keys() {
            for index in 0..body.blocks[block].term.edges.len() {
                let Edge { target, mut args } = body.blocks[block].term.edges[index].clone();
                for at in 0..args.len() {
                    if self.splits.contains_key(&body.blocks[target].params[at]) {
                        let flag = body.constant(Type::Bool, Const::Bool(false));
                        let outside = Split { flag, other: args[at] };
                        let Split { flag, other } = *self.splits.get(&args[at]).unwrap_or(&outside);
                        args[at] = other;
                        args.push(flag);
                    }
                }
                body.blocks[block].term.edges[index].args = args;
            }
        }
        for BlockData { params, .. } in body.blocks.values_mut() {
            for at in 0..params.len() {
                if let Some(&Split { flag, other }) = self.splits.get(&params[at]) {
                    params[at] = other;
                    params.push(flag);
                }
            }
        }
    }

    /// A blank stand-in, so that the paths which pass no site bring one to the joins too.
    fn start(&mut self, object: &Object<'_>) -> (Block, Vec<Inst>) {
        let &Deferral { site, shape, start, .. } = object.deferral;
        let pos = self.code.body.blocks[site.0].insts[site.1].pos;
        let mut insts = blank_object(self.code.body, self.module, shape, object.stand_in, pos);
        let null = self.code.body.constant(Type::Ref(shape.ty), Const::Null);
        insts.push(Inst::new(Op::Const, &[null], &[object.real], pos));
        (start, insts)
    }

    fn rewrite(&mut self, block: Block, roles: &BTreeMap<Point, (Role, &Object<'_>)>) {
        let insts = std::mem::take(&mut self.code.body.blocks[block].insts);
        let term = std::mem::take(&mut self.code.body.blocks[block].term);
        let count = insts.len();
        self.code.block = block;
        for (at, inst) in insts.into_iter().enumerate() {
            self.code.pos = inst.pos;
            match roles.get(&(block, at)) {
                Some(&(Role::Site, object)) => self.site(&inst, object),
                Some(&(Role::Access, object)) => self.access(&inst, object),
                role => {
                    if let Some((_, object)) = role {
                        self.escape(&inst.args, object);
                    }
                    self.code.push(inst);
                }
            }
        }
        if let Some((_, object)) = roles.get(&(block, count)) {
            self.code.pos = term.pos;
            self.escape(&term.args, object);
        }
        self.code.body.blocks[self.code.block].term = term;
    }

    fn site(&mut self, inst: &Inst, object: &Object<'_>) {
        self.code.emit(inst.op, &inst.args, &[object.stand_in]);
        self.code.set(object.real, Const::Null);
        self.splits[&inst.results[0]].set_deferred(&mut self.code);
    }

    fn access(&mut self, inst: &Inst, object: &Object<'_>) {
        let Split { flag, other } = self.splits[&inst.args[0]];
        let copy = if inst.op.forwards() { Some(self.splits[&inst.results[0]]) } else { None };
        let run_on = |code: &mut Code<'_>, first: Value| {
            code.emit(inst.op, &[&[first], &inst.args[1..]].concat(), &inst.results);
        };
        let on_stand_in = |code: &mut Code<'_>| match copy {
            Some(copy) => copy.set_deferred(code),
            None => run_on(code, object.stand_in),
        };
        self.code.either(flag, on_stand_in, |code| {
            let other = code.cast(other, code.body.ty(inst.args[0]), &self.module.types);
            run_on(code, other);
            if let Some(Split { flag, other }) = copy {
                code.set(flag, Const::Bool(false));
                code.emit(Op::SameAs, &inst.results, &[other]);
            }
        });
    }

    /// Assigns those of `args` that may be the object, and makes it if one of them is.
    fn escape(&mut self, args: &[Value], object: &Object<'_>) {
        let Object { deferral, stand_in, real } = *object;
        let (code, module) = (&mut self.code, self.module);
        for &variable in args.iter().filter(|arg| deferral.variables.contains(arg)) {
            let Split { flag, other } = self.splits[&variable];
            let whole = code.body.add_value(code.body.ty(other), None);
            let make = |code: &mut Code<'_>| {
                let insts =
                    copy_object(code.body, module, stand_in, deferral.shape, real, code.pos);
                code.body.blocks[code.block].insts.extend(insts);
            };
            let take_real = |code: &mut Code<'_>| {
                let null = code.body.constant(code.body.ty(real), Const::Null);
                let is_missing = code.compute(Op::PtrEq, &[real, null], Type::Bool);
                code.either(is_missing, make, |_| {});
                code.emit(Op::SameAs, &[real], &[whole]);
            };
            code.either(flag, take_real, |code| code.emit(Op::SameAs, &[other], &[whole]));
            let narrowed = code.cast(whole, code.body.ty(variable), &module.types);
            code.emit(Op::SameAs, &[narrowed], &[variable]);
        }
    }
}
