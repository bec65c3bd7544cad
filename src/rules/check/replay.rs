//! Builds a program that shows a counterexample on real operators and real objects.
//!
//! Each key that the model touches becomes a field of one struct type. A heap term is a history
//! and not a place, so each load first puts back its cell's initial value and then makes the
//! stores of its heap.

use rustc_hash::FxHashMap;

use super::claim::Claim;
use super::formula::{Id, Subformula};
use super::memory::{Address, Read, Space};
use crate::ir::{Appender, Body, Const, Field, HeapType, Module, Op, Signature, Type, Value};

/// The program for `claim` where its terms have the values `at` and its sides give `results`.
pub(super) fn program(claim: &Claim, at: &[Const], results: (Id, Id)) -> Option<Module> {
    let mut module = Module::default();
    let mut keys = Vec::new();
    let mut fields = Vec::new();
    for read in &claim.memory.reads {
        for address in read.heap.writes.iter().map(|write| write.0).chain([read.address]) {
            let Space::Cells(ty) = address.space else { return None };
            if !keys.contains(&(address.space, at[address.key])) {
                keys.push((address.space, at[address.key]));
                fields.push((format!("key{}", fields.len()), ty));
            }
        }
    }
    let fields: Vec<(&str, Type)> = fields.iter().map(|(name, ty)| (name.as_str(), *ty)).collect();
    let layout = (!fields.is_empty()).then(|| module.types.add_struct("Object", &fields));

    let ty = claim.formula.ty(results.0);
    let mut main = Appender::start();
    let sides = [("left", results.0, claim.traps.0), ("right", results.1, claim.traps.1)];
    for (name, result, traps) in sides {
        let (code, keys) = (Appender::start(), &keys);
        let (values, objects) = Default::default();
        let mut side = Side { claim, at, module: &module, layout, keys, code, values, objects };
        side.traps(traps)?;
        let value = side.value(result)?;
        let body = side.code.returning(&[value]);
        let func = module.declare(name, Signature::new([], [ty]));
        module.funcs[func].body = Some(body);
        let given = main.compute(Op::Call(func), &[], ty);
        main.emit(Op::Print, &[given], &[]);
    }
    let func = module.declare("main", Signature::default());
    module.funcs[func].body = Some(main.returning(&[]));
    Some(module)
}

struct Side<'a> {
    claim: &'a Claim<'a>,
    at: &'a [Const],
    module: &'a Module,
    layout: Option<HeapType>,
    /// What each field of the layout stands for.
    keys: &'a [(Space, Const)],
    code: Appender<Body>,
    values: FxHashMap<Id, Value>,
    objects: FxHashMap<Const, Value>,
}

impl Side<'_> {
    fn constant(&mut self, id: Id) -> Value {
        let mut vars = self.claim.vars.iter().flatten();
        let is_undef = vars.any(|var| var.bits == id && self.at[var.is_undef] == Const::Bool(true));
        let constant = if is_undef { Const::Undef } else { self.at[id] };
        self.code.body.constant(self.claim.formula.ty(id), constant)
    }

    /// Runs the operator that the trap code `id` comes from, even if no result needs it.
    fn traps(&mut self, id: Id) -> Option<()> {
        match &self.claim.formula.terms[id].0 {
            // Whether it faults or traps, it is the same operator that has to run.
            &Subformula::Select(_, fault, trap) if self.claim.formula.as_const(fault).is_some() => {
                self.traps(trap)
            }
            &Subformula::Select(passed, later, first) => {
                self.traps(if self.at[passed] == Const::Bool(true) { later } else { first })
            }
            Subformula::TrapOf(prim, ids) => {
                let ty = prim.scheme().result.at(self.claim.formula.ty(ids[0]));
                self.compute(Op::Prim(*prim), ids, ty).map(drop)
            }
            _ => Some(()),
        }
    }

    fn compute(&mut self, op: Op, ids: &[Id], ty: Type) -> Option<Value> {
        let args: Option<Vec<Value>> = ids.iter().map(|&id| self.value(id)).collect();
        Some(self.code.compute(op, &args?, ty))
    }

    fn value(&mut self, id: Id) -> Option<Value> {
        if let Some(&value) = self.values.get(&id) {
            return Some(value);
        }
        // A read that the model has already resolved to a stored value is just that value.
        let is_load = |read: &&Read| read.result == id && read.heap.writes.iter().all(|w| w.1 < id);
        let (term, ty) = &self.claim.formula.terms[id];
        let value = match (self.claim.memory.reads.iter().find(is_load), term) {
            (Some(read), _) => self.load(read)?,
            _ if self.claim.measures.iter().any(|measure| measure.2 == id) => self.constant(id),
            (_, Subformula::Prim(prim, ids)) => self.compute(Op::Prim(*prim), ids, *ty)?,
            (_, &Subformula::Select(c, yes, no)) => self.compute(Op::Select, &[c, yes, no], *ty)?,
            _ => self.constant(id),
        };
        self.values.insert(id, value);
        Some(value)
    }

    fn load(&mut self, read: &Read) -> Option<Value> {
        let mut stores = vec![(read.address, self.constant(read.initial))];
        for &(address, value) in &read.heap.writes {
            stores.push((address, self.value(value)?));
        }
        for (address, value) in stores {
            let (object, field) = self.place(address)?;
            self.code.emit(Op::SetField(field), &[object, value], &[]);
        }
        let (object, field) = self.place(read.address)?;
        Some(self.code.compute(Op::GetField(field), &[object], self.claim.formula.ty(read.result)))
    }

    fn place(&mut self, address: Address) -> Option<(Value, Field)> {
        let layout = self.layout?;
        let key = (address.space, self.at[address.key]);
        let index = self.keys.iter().position(|&known| known == key)?;
        let object = *(self.objects.entry(self.at[address.object]))
            .or_insert_with(|| self.code.compute(Op::Malloc(layout), &[], Type::Ref(layout)));
        Some((object, self.module.types.fields(layout)[index]))
    }
}
