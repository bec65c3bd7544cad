//! Following one path through a few blocks with some values known, to see which way it goes.

use std::cell::OnceCell;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::analysis::definitions::Definitions;
use crate::flow::Context;
use crate::flow::unchanged::Unchanged;
use crate::ir::{BlockData, Body, Const, Exit, HeapType, Inst, Op, Slot, Terminator, Type, Value};

/// What a value surely is on the path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fact {
    /// This constant.
    Is(Const),
    /// An object from the allocation that has this result.
    Made(Value),
}

/// What holds on every path through a body.
pub(super) struct Known<'a> {
    pub body: &'a Body,
    pub cx: Context<'a>,
    definitions: Definitions,
    unchanged: OnceCell<Unchanged>,
}

impl<'a> Known<'a> {
    pub(super) fn new(body: &'a Body, cx: Context<'a>) -> Self {
        Self { body, cx, definitions: Definitions::compute(body), unchanged: OnceCell::new() }
    }

    /// What is known of `value` wherever it is used.
    pub(super) fn get(&self, value: Value) -> Option<Fact> {
        match self.body.as_const(value) {
            Some(Const::Undef) => None,
            Some(constant) => Some(Fact::Is(constant)),
            None => self.allocated(value).map(|_| Fact::Made(value)),
        }
    }

    fn allocated(&self, site: Value) -> Option<HeapType> {
        self.definitions.inst(self.body, site)?.op.allocated()
    }

    /// The exact type of `object`.
    fn type_of(&self, object: Fact) -> Option<Type> {
        match object {
            Fact::Made(site) => self.allocated(site).map(Type::NonNull),
            Fact::Is(constant @ Const::Object(_)) => self.cx.module.type_of(constant),
            Fact::Is(_) => None,
        }
    }

    /// What the field or element `index` of `object` holds, which lies in `slot`.
    fn part(&self, object: Fact, slot: Slot, index: usize) -> Option<Fact> {
        let Self { body, cx, .. } = *self;
        let storage = cx.module.storage(slot);
        let first = match object {
            Fact::Is(Const::Object(it)) if cx.summaries.is_frozen(slot, cx.module) => {
                Fact::Is(*cx.module.prebuilt[it].contents.get(index)?)
            }
            Fact::Is(_) => return None,
            Fact::Made(site) => {
                if !self.unchanged.get_or_init(|| Unchanged::compute(body, cx)).contains(slot, cx) {
                    return None;
                }
                let inst = self.definitions.inst(body, site)?;
                match inst.op {
                    Op::New(_) | Op::NewArray(_) => self.get(*inst.args.get(index)?)?,
                    _ => Fact::Is(Const::zero(storage.ty)),
                }
            }
        };
        match (first, storage.packing) {
            (Fact::Is(Const::Undef), _) => None,
            (Fact::Is(it), Some(packing)) => {
                Const::int(storage.ty, packing.narrow(it.as_int()?)).map(Fact::Is)
            }
            _ => Some(first),
        }
    }
}

/// The facts along a path.
pub(super) struct Path<'a> {
    known: &'a Known<'a>,
    facts: FxHashMap<Value, Fact>,
}

impl<'a> Path<'a> {
    /// A path on which nothing more is known than on any other.
    pub(super) fn new(known: &'a Known<'a>) -> Self {
        Self { known, facts: FxHashMap::default() }
    }

    /// What is known of `value`.
    pub(super) fn get(&self, value: Value) -> Option<Fact> {
        self.facts.get(&value).copied().or_else(|| self.known.get(value))
    }

    /// Records that `value` was assigned something of which `fact` is known.
    pub(super) fn set(&mut self, value: Value, fact: Option<Fact>) {
        match fact {
            Some(fact) => self.facts.insert(value, fact),
            None => self.facts.remove(&value),
        };
    }

    /// Passes `args` to `params`, all at once.
    pub(super) fn pass(&mut self, args: &[Value], params: &[Value]) {
        let facts: SmallVec<[Option<Fact>; 8]> = args.iter().map(|&arg| self.get(arg)).collect();
        params.iter().zip(facts).for_each(|(&param, fact)| self.set(param, fact));
    }

    /// Runs `inst`, and tells whether its result is a known constant.
    pub(super) fn step(&mut self, inst: &Inst) -> bool {
        let fact = self.result(inst);
        inst.results.iter().for_each(|&result| self.set(result, fact));
        matches!(fact, Some(Fact::Is(_)))
    }

    /// Runs the instructions of `block`, and returns how many of them have no known result.
    pub(super) fn run(&mut self, block: &BlockData) -> usize {
        block.insts.iter().filter(|inst| !self.step(inst)).count()
    }

    /// The edge that a branch or a switch takes, if that is known.
    pub(super) fn choice(&self, term: &Terminator) -> Option<usize> {
        match (term.exit, self.constant(*term.args.first()?)?) {
            (Exit::Branch, Const::Bool(taken)) => Some(usize::from(!taken)),
            (Exit::Switch, case) => {
                let last = term.edges.len() - 1;
                Some(usize::try_from(case.as_int()?).map_or(last, |case| case.min(last)))
            }
            _ => None,
        }
    }

    pub(super) fn constant(&self, value: Value) -> Option<Const> {
        if let Fact::Is(constant) = self.get(value)? { Some(constant) } else { None }
    }

    fn result(&self, inst: &Inst) -> Option<Fact> {
        let (known, types) = (self.known, &self.known.cx.module.types);
        let arg = |index: usize| self.get(inst.args[index]);
        let truth = |holds: bool| Some(Fact::Is(Const::Bool(holds)));
        let is_a = |ty: Type| Some(types.is_subtype(known.type_of(arg(0)?)?, ty));
        match inst.op {
            Op::Prim(prim) => {
                let args = inst.args.iter().map(|&arg| self.constant(arg));
                prim.eval(&args.collect::<Option<SmallVec<[Const; 2]>>>()?).ok().map(Fact::Is)
            }
            Op::Const | Op::SameAs | Op::CastPointer(_) | Op::CheckedCast(_) => arg(0),
            Op::Select if self.constant(inst.args[0])? == Const::Bool(true) => arg(1),
            Op::Select => arg(2),
            Op::PtrEq => match (arg(0)?, arg(1)?) {
                // One site makes many objects.
                (Fact::Made(a), Fact::Made(b)) if a == b => None,
                (a, b) => truth(a == b),
            },
            Op::IsInstance(to) if arg(0)? == Fact::Is(Const::Null) => {
                truth(matches!(to, Type::Ref(_)))
            }
            Op::IsInstance(to) => truth(is_a(to)?),
            Op::GetField(field) if is_a(Type::Ref(types[field].owner))? => {
                known.part(arg(0)?, inst.op.slot(types)?, types[field].index as usize)
            }
            Op::GetItem(array) if is_a(Type::Ref(array))? => {
                let index = self.constant(inst.args[1])?.as_int()?.try_into().ok()?;
                known.part(arg(0)?, inst.op.slot(types)?, index)
            }
            _ => None,
        }
    }
}
