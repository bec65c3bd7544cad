//! What a call knows about those of its arguments that select the targets of indirect calls.

use rustc_hash::FxHashSet;

use crate::analysis::definitions::Definitions;
use crate::analysis::dispatch::{chain, is_dispatch, uncast};
use crate::analysis::webs::Traits;
use crate::calls::Site;
use crate::flow::Context;
use crate::ir::{Body, Const, Field, Inst, Module, Op, Slot, Value};

/// An argument, or a field of it, is a constant for as long as the call lasts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Fact {
    pub(super) arg: usize,
    pub(super) field: Option<Field>,
    pub(super) constant: Const,
}

/// The fields that some selector is loaded through. Facts about others would only multiply copies.
pub(crate) fn selecting_fields(module: &Module) -> FxHashSet<Field> {
    let mut fields = FxHashSet::default();
    for (_, body) in module.bodies() {
        let mut definitions = None;
        let operations = body.blocks.values().flat_map(|block| block.operations());
        for (_, args) in operations.filter(|&(op, _)| is_dispatch(op, module)) {
            let definitions = definitions.get_or_insert_with(|| Definitions::compute(body));
            for value in chain(body, definitions, args) {
                if let Some(&Inst { op: Op::GetField(field), .. }) = definitions.inst(body, value) {
                    fields.insert(module.types.widest(field));
                }
            }
        }
    }
    fields
}

/// Finds the facts at the calls of one body.
pub(super) struct Finder<'a> {
    pub body: &'a Body,
    pub cx: Context<'a>,
    pub definitions: Definitions,
    pub fields: &'a FxHashSet<Field>,
    /// What holds of the body's own parameters.
    pub given: &'a [Fact],
}

impl Finder<'_> {
    pub(super) fn facts(&self, site: Site) -> Vec<Fact> {
        let Some(summary) = self.cx.summaries.of(Op::Call(site.callee)) else { return Vec::new() };
        let mut facts = Vec::new();
        for (arg, &value) in site.args(self.body).iter().enumerate() {
            if !summary.params[arg].intersects(Traits::SELECTS) {
                continue;
            }
            let value = uncast(self.body, &self.definitions, value);
            if let Some(constant) = self.constant(value) {
                facts.push(Fact { arg, field: None, constant });
            }
            let given = self.given.iter().filter(|fact| self.body.params[fact.arg] == value);
            facts.extend(given.map(|&fact| Fact { arg, ..fact }));
            let made = self.definitions.inst(self.body, value);
            let Some(Inst { op: Op::New(ty), args, .. }) = made else { continue };
            for (&field, &initial) in self.cx.module.types.fields(*ty).iter().zip(args) {
                let widest = self.cx.module.types.widest(field);
                if let Some(constant) = self.constant(initial)
                    && self.fields.contains(&widest)
                    && self.lasts(value, field, constant, site)
                {
                    facts.push(Fact { arg, field: Some(widest), constant });
                }
            }
        }
        facts
    }

    fn constant(&self, value: Value) -> Option<Const> {
        self.body.as_const(value).filter(|it| !matches!(it, Const::Null | Const::Undef))
    }

    /// Whether `field` of the new `object` still gives `constant` until the call at `site` ends.
    fn lasts(&self, object: Value, field: Field, constant: Const, site: Site) -> bool {
        let Context { module, summaries, .. } = self.cx;
        let (slot, storage) = (Slot::Field(field), module.types[field].storage);
        if storage.packing.is_some() {
            return false;
        }
        // An initializing store can only replace a zero.
        if !module.can_change(slot) || !storage.mutable && constant != Const::zero(storage.ty) {
            return true;
        }
        let made = self.definitions.index(object).unwrap_or(0);
        let since = self.body.blocks[site.block].operations().take(site.index + 1).skip(made);
        self.definitions.block(object) == Some(site.block)
            && since.into_iter().all(|(op, _)| !summaries.may_write(op, slot, module))
    }
}

/// Makes `body` use the constants of `facts`, which hold of its parameters.
pub(super) fn assume(body: &mut Body, facts: &[Fact], module: &Module) {
    let definitions = Definitions::compute(body);
    let fits = |body: &Body, constant: Const, value: Value| {
        module.type_of(constant).filter(|&ty| module.types.is_subtype(ty, body.ty(value)))
    };
    let known = |inst: &Inst| {
        let Op::GetField(field) = inst.op else { return None };
        let object = uncast(body, &definitions, inst.args[0]);
        let field = Some(module.types.widest(field));
        let fact = facts.iter().find(|it| it.field == field && body.params[it.arg] == object)?;
        Some((inst.results[0], fact.constant))
    };
    for (result, constant) in body.insts().filter_map(known).collect::<Vec<_>>() {
        let Some(ty) = fits(body, constant, result) else { continue };
        let constant = body.constant(ty, constant);
        if let Some(inst) = definitions.inst_mut(body, result) {
            *inst = Inst::new(Op::Const, &[constant], &[result], inst.pos);
        }
    }
    for &Fact { arg, constant, .. } in facts.iter().filter(|fact| fact.field.is_none()) {
        let (param, entry) = (body.params[arg], body.entry());
        let Some(ty) = fits(body, constant, param) else { continue };
        body.params[arg] = body.import(body.values[param]);
        let (constant, pos) = (body.constant(ty, constant), body.blocks[entry].term.pos);
        body.blocks[entry].insts.insert(0, Inst::new(Op::Const, &[constant], &[param], pos));
    }
}
