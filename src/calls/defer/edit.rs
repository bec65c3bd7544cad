//! The code for deferred allocations. It assigns some variables several times.
//!
//! Each variable that may hold the object is replaced by a flag and by an *other*, which is null
//! where the flag is set. Its old name is assigned again just where the real object is needed.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::plan::{Deferral, Point, forwards};
use crate::calls::unbox::{blank_object, copy_object};
use crate::ir::{
    Block, BlockData, Body, Const, Edge, Exit, Inst, Module, Op, Pos, Terminator, Type, Value,
};

/// What stands for one variable.
#[derive(Clone, Copy)]
struct Split {
    flag: Value,
    other: Value,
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
    body: &'a mut Body,
    module: &'a Module,
    splits: FxHashMap<Value, Split>,
    /// The block being filled.
    block: Block,
    pos: Pos,
}

pub(super) fn defer(body: &mut Body, deferrals: &[Deferral], module: &Module) {
    let (block, pos) = (body.entry(), Pos::default());
    let mut editor = Editor { body, module, splits: FxHashMap::default(), block, pos };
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
    let mut blocks: Vec<Block> = roles.keys().map(|&(block, _)| block).collect();
    blocks.dedup();
    blocks.into_iter().for_each(|block| editor.rewrite(block, &roles));
    for (block, insts) in starts {
        body.blocks[block].insts.splice(..0, insts);
    }
}

impl Editor<'_> {
    fn declare<'d>(&mut self, deferral: &'d Deferral) -> Object<'d> {
        for &variable in &deferral.variables {
            let (ty, name) = (self.body.ty(variable), self.body.values[variable].name);
            let other = self.body.add_value(ty.nullable(), name);
            let flag = self.fresh(Type::Bool);
            self.splits.insert(variable, Split { flag, other });
        }
        let name = self.body.values[deferral.variables[0]].name;
        let stand_in = self.body.add_value(Type::NonNull(deferral.shape.ty), name);
        Object { deferral, stand_in, real: self.body.add_value(Type::Ref(deferral.shape.ty), name) }
    }

    /// Makes the edges pass a flag and an other for each parameter that may be the object.
    fn split_params(&mut self) {
        for block in self.body.blocks.keys() {
            for index in 0..self.body.blocks[block].term.edges.len() {
                let Edge { target, mut args } = self.body.blocks[block].term.edges[index].clone();
                for at in 0..args.len() {
                    if self.splits.contains_key(&self.body.blocks[target].params[at]) {
                        let Split { flag, other } = self.split_of(args[at]);
                        args[at] = other;
                        args.push(flag);
                    }
                }
                self.body.blocks[block].term.edges[index].args = args;
            }
        }
        for BlockData { params, .. } in self.body.blocks.values_mut() {
            for at in 0..params.len() {
                if let Some(&Split { flag, other }) = self.splits.get(&params[at]) {
                    params[at] = other;
                    params.push(flag);
                }
            }
        }
    }

    fn split_of(&mut self, value: Value) -> Split {
        let flag = self.truth(false);
        self.splits.get(&value).copied().unwrap_or(Split { flag, other: value })
    }

    /// A blank stand-in, so that the paths which pass no site bring one to the joins too.
    fn start(&mut self, object: &Object<'_>) -> (Block, Vec<Inst>) {
        let &Deferral { site, shape, start, .. } = object.deferral;
        let pos = self.body.blocks[site.0].insts[site.1].pos;
        let mut insts = blank_object(self.body, self.module, shape, object.stand_in, pos);
        let null = self.null_for(object.real);
        insts.push(Inst::new(Op::Const, &[null], &[object.real], pos));
        (start, insts)
    }

    fn rewrite(&mut self, block: Block, roles: &BTreeMap<Point, (Role, &Object<'_>)>) {
        let insts = std::mem::take(&mut self.body.blocks[block].insts);
        let term = std::mem::take(&mut self.body.blocks[block].term);
        let count = insts.len();
        self.block = block;
        for (at, inst) in insts.into_iter().enumerate() {
            self.pos = inst.pos;
            match roles.get(&(block, at)) {
                Some(&(Role::Site, object)) => self.site(&inst, object),
                Some(&(Role::Access, object)) => self.access(&inst, object),
                role => {
                    if let Some((_, object)) = role {
                        self.escape(&inst.args, object);
                    }
                    self.body.blocks[self.block].insts.push(inst);
                }
            }
        }
        if let Some((_, object)) = roles.get(&(block, count)) {
            self.pos = term.pos;
            self.escape(&term.args, object);
        }
        self.body.blocks[self.block].term = term;
    }

    fn site(&mut self, inst: &Inst, object: &Object<'_>) {
        self.emit(inst.op, &inst.args, &[object.stand_in]);
        let null = self.null_for(object.real);
        self.emit(Op::Const, &[null], &[object.real]);
        self.set_deferred(inst.results[0]);
    }

    fn set_deferred(&mut self, variable: Value) {
        let Split { flag, other } = self.splits[&variable];
        let (yes, null) = (self.truth(true), self.null_for(other));
        self.emit(Op::Const, &[yes], &[flag]);
        self.emit(Op::Const, &[null], &[other]);
    }

    fn access(&mut self, inst: &Inst, object: &Object<'_>) {
        let variable = inst.args[0];
        let Split { flag, other } = self.splits[&variable];
        self.either(
            flag,
            |this| {
                if forwards(inst.op) {
                    return this.set_deferred(inst.results[0]);
                }
                let mut args = inst.args.clone();
                args[0] = object.stand_in;
                this.emit(inst.op, &args, &inst.results);
            },
            |this| {
                let mut args = inst.args.clone();
                args[0] = this.narrowed(other, variable);
                this.emit(inst.op, &args, &inst.results);
                if forwards(inst.op) {
                    let Split { flag, other } = this.splits[&inst.results[0]];
                    let no = this.truth(false);
                    this.emit(Op::Const, &[no], &[flag]);
                    this.emit(Op::SameAs, &inst.results, &[other]);
                }
            },
        );
    }

    /// Assigns those of `args` that may be the object, and makes it if one of them is.
    fn escape(&mut self, args: &[Value], object: &Object<'_>) {
        let Object { deferral, stand_in, real } = *object;
        for &variable in args.iter().filter(|arg| deferral.variables.contains(arg)) {
            let Split { flag, other } = self.splits[&variable];
            let whole = self.fresh(self.body.ty(other));
            let make = |this: &mut Self| {
                let insts =
                    copy_object(this.body, this.module, stand_in, deferral.shape, real, this.pos);
                this.body.blocks[this.block].insts.extend(insts);
            };
            let take_real = |this: &mut Self| {
                let (null, is_missing) = (this.null_for(real), this.fresh(Type::Bool));
                this.emit(Op::PtrEq, &[real, null], &[is_missing]);
                this.either(is_missing, make, |_| {});
                this.emit(Op::SameAs, &[real], &[whole]);
            };
            self.either(flag, take_real, |this| this.emit(Op::SameAs, &[other], &[whole]));
            let narrowed = self.narrowed(whole, variable);
            self.emit(Op::SameAs, &[narrowed], &[variable]);
        }
    }

    /// `value`, at the type of `model`.
    fn narrowed(&mut self, value: Value, model: Value) -> Value {
        let ty = self.body.ty(model);
        if self.body.ty(value) == ty {
            return value;
        }
        let narrowed = self.fresh(ty);
        self.emit(Op::CastPointer(ty), &[value], &[narrowed]);
        narrowed
    }

    /// Writes a branch on `condition` with two arms, and goes on where they meet.
    fn either(
        &mut self,
        condition: Value,
        if_true: impl FnOnce(&mut Self),
        if_false: impl FnOnce(&mut Self),
    ) {
        let [yes, no, join] = [(); 3].map(|()| self.body.add_block(None));
        self.body.blocks[self.block].term =
            Terminator::new(Exit::Branch, &[condition], [yes.into(), no.into()], self.pos);
        self.block = yes;
        if_true(self);
        self.body.blocks[self.block].term = Terminator::jump(join, self.pos);
        self.block = no;
        if_false(self);
        self.body.blocks[self.block].term = Terminator::jump(join, self.pos);
        self.block = join;
    }

    fn emit(&mut self, op: Op, args: &[Value], results: &[Value]) {
        self.body.blocks[self.block].insts.push(Inst::new(op, args, results, self.pos));
    }

    fn fresh(&mut self, ty: Type) -> Value {
        self.body.add_value(ty, None)
    }

    fn truth(&mut self, truth: bool) -> Value {
        self.body.constant(Type::Bool, Const::Bool(truth))
    }

    fn null_for(&mut self, variable: Value) -> Value {
        self.body.constant(self.body.ty(variable), Const::Null)
    }
}
