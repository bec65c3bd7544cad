//! The code for split variables. It assigns some of the pieces several times.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::family::{Family, passes};
use super::graph::{Question, Role};
use crate::analysis::uses::Point;
use crate::ir::{
    Appender, Block, Body, Const, Edge, Field, HeapType, Inst, Module, Op, Pos, Prim, Type, Value,
    Values,
};

/// What stands for one variable.
#[derive(Clone)]
struct Pieces<'a> {
    family: &'a Family,
    /// What it holds, or null while that is a new object.
    other: Value,
    is_new: Value,
    /// For each shape of the family, whether the new object has it.
    shapes: Values,
    parts: Values,
}

impl Pieces<'_> {
    fn all(&self) -> impl Iterator<Item = Value> {
        [self.other, self.is_new].into_iter().chain(self.shapes.iter().chain(&self.parts).copied())
    }

    /// The variable with the answer, and whether that also holds for other references.
    fn part(&self, question: Question) -> Option<(Value, bool)> {
        let at = self.family.parts.iter().position(|part| part.question == question)?;
        Some((self.parts[at], self.family.parts[at].is_total))
    }
}

/// The operands of one operation that are split, each by its place.
type Roles = SmallVec<[(usize, Role); 2]>;

struct Editor<'a> {
    code: Appender<&'a mut Body>,
    module: &'a Module,
    /// For each variable, under all of its names.
    pieces: FxHashMap<Value, Pieces<'a>>,
}

pub(super) fn split(body: &mut Body, families: &[Family], module: &Module) {
    let code = body.append_to(body.entry(), Pos::default());
    let mut editor = Editor { code, module, pieces: FxHashMap::default() };
    let mut roles: BTreeMap<Point, Roles> = BTreeMap::new();
    for family in families {
        editor.declare(family);
        family.sites.iter().for_each(|&site| _ = roles.entry(site).or_default());
        for &(point, index, role) in &family.operands {
            roles.entry(point).or_default().push((index, role));
        }
    }
    let blocks: BTreeSet<Block> = roles.keys().map(|&(block, _)| block).collect();
    blocks.into_iter().for_each(|block| editor.rewrite(block, &roles));
    editor.split_params();
}

impl<'a> Editor<'a> {
    fn declare(&mut self, family: &'a Family) {
        let body = &mut *self.code.body;
        for &variable in &family.variables {
            let other = body.add_value(body.ty(variable).nullable(), body.values[variable].name);
            let is_new = body.add_value(Type::Bool, None);
            let shapes = family.shapes.iter().map(|_| body.add_value(Type::Bool, None)).collect();
            let parts = family.parts.iter().map(|part| match part.question {
                Question::Instance(_) => body.add_value(Type::Bool, None),
                Question::Field(field) => {
                    let data = &self.module.types[field];
                    body.add_value(data.storage.ty.nullable(), Some(data.name))
                }
            });
            let parts = parts.collect();
            self.pieces.insert(variable, Pieces { family, other, is_new, shapes, parts });
        }
        for &(cast, variable) in &family.casts {
            self.pieces.insert(cast, self.pieces[&variable].clone());
        }
    }

    fn rewrite(&mut self, block: Block, roles: &BTreeMap<Point, Roles>) {
        let insts = std::mem::take(&mut self.code.body.blocks[block].insts);
        let mut term = std::mem::take(&mut self.code.body.blocks[block].term);
        let count = insts.len();
        self.code.block = block;
        for (at, inst) in insts.into_iter().enumerate() {
            match roles.get(&(block, at)) {
                Some(roles) => self.instruction(inst, roles),
                None => self.code.push(inst),
            }
        }
        self.code.pos = term.pos;
        for &(index, _) in roles.get(&(block, count)).into_iter().flatten() {
            term.args[index] = self.make_real(term.args[index]);
        }
        self.code.body.blocks[self.code.block].term = term;
    }

    fn instruction(&mut self, mut inst: Inst, roles: &Roles) {
        self.code.pos = inst.pos;
        for &(index, _) in roles.iter().filter(|it| it.1.takes_whole()) {
            inst.args[index] = self.make_real(inst.args[index]);
        }
        match roles.iter().find(|it| !it.1.takes_whole()) {
            Some((_, Role::Asks(question))) => self.ask(&inst, *question),
            Some((index, Role::Compares)) => self.compare(&inst, *index),
            Some((_, Role::Writes(field))) => self.write(&inst, *field),
            Some(_) => {}
            None => {
                let made = inst.op.allocated().map(|shape| (inst.results[0], shape));
                self.code.push(inst);
                if let Some((site, shape)) = made.filter(|it| self.pieces.contains_key(&it.0)) {
                    self.take_apart(site, shape);
                }
            }
        }
    }

    /// Fills in the pieces of the new object `site`.
    fn take_apart(&mut self, site: Value, shape: HeapType) {
        let (pieces, types) = (self.pieces[&site].clone(), &self.module.types);
        self.code.set(pieces.other, Const::Null);
        self.code.set(pieces.is_new, Const::Bool(true));
        for (&flag, &(ty, _)) in pieces.shapes.iter().zip(&pieces.family.shapes) {
            self.code.set(flag, Const::Bool(ty == shape));
        }
        for (&value, part) in pieces.parts.iter().zip(&pieces.family.parts) {
            match part.question {
                Question::Instance(ty) => {
                    self.code.set(value, Const::Bool(types.is_subtype(Type::NonNull(shape), ty)));
                }
                Question::Field(field) if types.extends(shape, types[field].owner) => {
                    let object = self.cast(site, Type::NonNull(shape));
                    self.code.emit(Op::GetField(field), &[object], &[value]);
                }
                Question::Field(_) => self.code.set(value, Const::zero(self.code.body.ty(value))),
            }
        }
    }

    fn ask(&mut self, inst: &Inst, question: Question) {
        let (object, pieces) = (inst.args[0], self.pieces[&inst.args[0]].clone());
        let Some((part, is_total)) = pieces.part(question) else { return };
        let (op, ty) = match question {
            Question::Field(field) => (inst.op, self.module.types[field].storage.ty),
            Question::Instance(ty) => (Op::IsInstance(ty), Type::Bool),
        };
        let is_cast = matches!(inst.op, Op::CheckedCast(_));
        let (code, types) = (&mut self.code, &self.module.types);
        let answer = if is_cast { code.body.add_value(ty, None) } else { inst.results[0] };
        let from_part = |code: &mut Appender<_>| {
            let part = code.cast(part, ty, types);
            code.emit(Op::SameAs, &[part], &[answer]);
        };
        if is_total {
            from_part(code);
        } else {
            code.either(pieces.is_new, from_part, |code| {
                let other = code.cast(pieces.other, code.body.ty(object).nullable(), types);
                code.emit(op, &[other], &[answer]);
            });
        }
        if let Op::CheckedCast(to) = inst.op {
            // Traps as a failed cast does, with no need for the object.
            let failed = code.branch(answer);
            let null = code.body.constant(to.nullable(), Const::Null);
            code.body.blocks[failed].term.pos = code.pos;
            let mut failure = code.body.append_to(failed, code.pos);
            failure.compute(Op::CheckedCast(to.non_null()), &[null], to.non_null());
        }
    }

    /// Nothing else has a new object, so it is equal to nothing.
    fn compare(&mut self, inst: &Inst, index: usize) {
        let Pieces { other, is_new, .. } = self.pieces[&inst.args[index]];
        let [is_old, is_same] = [(); 2].map(|()| self.code.body.add_value(Type::Bool, None));
        let other = self.cast(other, self.code.body.ty(inst.args[index]).nullable());
        self.code.emit(Prim::Not, &[is_new], &[is_old]);
        self.code.emit(Op::PtrEq, &[other, inst.args[1 - index]], &[is_same]);
        self.code.emit(Prim::And, &[is_old, is_same], &inst.results);
    }

    fn write(&mut self, inst: &Inst, field: Field) {
        let (object, pieces) = (inst.args[0], self.pieces[&inst.args[0]].clone());
        let to_part = |code: &mut Appender<_>| {
            if let Some((part, _)) = pieces.part(Question::Field(field)) {
                code.emit(Op::SameAs, &inst.args[1..], &[part]);
            }
        };
        self.code.either(pieces.is_new, to_part, |code| {
            let other =
                code.cast(pieces.other, code.body.ty(object).nullable(), &self.module.types);
            code.emit(inst.op, &[other, inst.args[1]], &[]);
        });
    }

    /// The reference that `name` stands for. A new object is allocated, and is an other from now on.
    fn make_real(&mut self, name: Value) -> Value {
        let (pieces, ty) = (self.pieces[&name].clone(), self.code.body.ty(name));
        let types = &self.module.types;
        let fits = |shape: HeapType| types.is_subtype(Type::NonNull(shape), ty);
        let held = self.code.body.ty(pieces.other);
        let mut shapes: Vec<_> = pieces.family.shapes.iter().zip(&pieces.shapes).collect();
        shapes.retain(|(it, _)| fits(it.0) && types.is_subtype(Type::NonNull(it.0), held));
        if shapes.is_empty() {
            return self.cast(pieces.other, ty);
        }
        let done = self.code.branch(pieces.is_new);
        for (at, &(&(shape, pos), &flag)) in shapes.iter().enumerate() {
            let next = if at + 1 < shapes.len() { self.code.branch(flag) } else { done };
            let mut fields = Values::new();
            for &field in types.fields(shape) {
                let part = pieces.part(Question::Field(field));
                fields.extend(part.map(|(part, _)| self.cast(part, types[field].storage.ty)));
            }
            self.code.push(Inst::new(Op::New(shape), &fields, &[pieces.other], pos));
            self.code.jump(done);
            self.code.block = next;
        }
        self.code.set(pieces.is_new, Const::Bool(false));
        self.cast(pieces.other, ty)
    }

    /// Makes the edges pass the pieces of each parameter that is split.
    fn split_params(&mut self) {
        for block in self.code.body.blocks.keys() {
            (self.code.block, self.code.pos) = (block, self.code.body.blocks[block].term.pos);
            for index in 0..self.code.body.blocks[block].term.edges.len() {
                let Edge { target, args } = self.code.body.blocks[block].term.edges[index].clone();
                let mut passed = Values::new();
                for (at, arg) in args.into_iter().enumerate() {
                    match self.pieces.get(&self.code.body.blocks[target].params[at]).cloned() {
                        Some(pieces) => passed.extend(self.pass(arg, &pieces)),
                        None => passed.push(arg),
                    }
                }
                self.code.body.blocks[block].term.edges[index].args = passed;
            }
        }
        for data in self.code.body.blocks.values_mut() {
            for param in std::mem::take(&mut data.params) {
                match self.pieces.get(&param) {
                    Some(pieces) => data.params.extend(pieces.all()),
                    None => data.params.push(param),
                }
            }
        }
    }

    /// What the pieces `to` get, where their variable got `arg`.
    fn pass(&mut self, arg: Value, to: &Pieces<'_>) -> Values {
        if let Some(from) = self.pieces.get(&arg).cloned() {
            let other = self.cast(from.other, self.code.body.ty(to.other));
            return Pieces { other, ..from }.all().collect();
        }
        let mut passed: Values = smallvec![arg];
        passed.extend([to.is_new].iter().chain(&to.shapes).map(|&flag| self.blank(flag)));
        for (&value, part) in to.parts.iter().zip(&to.family.parts) {
            let answer = if part.is_total { self.answer(arg, part.question, value) } else { None };
            passed.push(answer.unwrap_or_else(|| self.blank(value)));
        }
        passed
    }

    /// The answer for a reference from outside, in a variable like `model`, if it has one.
    fn answer(&mut self, other: Value, question: Question, model: Value) -> Option<Value> {
        match question {
            Question::Instance(ty) => {
                let truth = passes(self.code.body, self.module, other, ty)?;
                Some(self.code.body.constant(Type::Bool, Const::Bool(truth)))
            }
            Question::Field(field) => {
                let owner = Type::NonNull(self.module.types[field].owner);
                if !passes(self.code.body, self.module, other, owner)? {
                    return None;
                }
                let (object, loaded) =
                    (self.cast(other, owner), self.code.body.import(self.code.body.values[model]));
                self.code.emit(Op::GetField(field), &[object], &[loaded]);
                Some(loaded)
            }
        }
    }

    fn cast(&mut self, value: Value, ty: Type) -> Value {
        self.code.cast(value, ty, &self.module.types)
    }

    /// Something to put in `variable` where it will not be read.
    fn blank(&mut self, variable: Value) -> Value {
        let ty = self.code.body.ty(variable);
        self.code.body.constant(ty, Const::zero(ty))
    }
}
