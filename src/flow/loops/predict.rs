//! Following one path through a few blocks with some values known, to see which way it goes.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::ir::{BlockData, Body, Const, Exit, HeapType, Inst, Op, Terminator, Type, Types, Value};

/// What a value surely is on the path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fact {
    /// This constant.
    Is(Const),
    /// An object of exactly this type.
    Object(HeapType),
}

/// The facts along a path.
pub(super) struct Path<'a> {
    body: &'a Body,
    types: &'a Types,
    facts: FxHashMap<Value, Fact>,
}

impl<'a> Path<'a> {
    /// A path on which only constants are known.
    pub(super) fn new(body: &'a Body, types: &'a Types) -> Self {
        Self { body, types, facts: FxHashMap::default() }
    }

    /// What is known of `value`.
    pub(super) fn get(&self, value: Value) -> Option<Fact> {
        match self.body.as_const(value) {
            Some(Const::Undef) => None,
            Some(constant) => Some(Fact::Is(constant)),
            None => self.facts.get(&value).copied(),
        }
    }

    /// Records that `value` was assigned something of which `fact` is known.
    pub(super) fn set(&mut self, value: Value, fact: Option<Fact>) {
        match fact {
            Some(fact) => self.facts.insert(value, fact),
            None => self.facts.remove(&value),
        };
    }

    /// Runs the instructions of `block`, and returns how many of them have no known result.
    pub(super) fn run(&mut self, block: &BlockData) -> usize {
        let mut unknown = 0;
        for inst in &block.insts {
            let fact = self.result(inst);
            unknown += usize::from(!matches!(fact, Some(Fact::Is(_))));
            inst.results.iter().for_each(|&result| self.set(result, fact));
        }
        unknown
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

    fn constant(&self, value: Value) -> Option<Const> {
        if let Fact::Is(constant) = self.get(value)? { Some(constant) } else { None }
    }

    fn result(&self, inst: &Inst) -> Option<Fact> {
        let arg = |index: usize| self.get(inst.args[index]);
        let truth = |holds: bool| Some(Fact::Is(Const::Bool(holds)));
        const NULL: Fact = Fact::Is(Const::Null);
        match inst.op {
            Op::Prim(prim) => {
                let args = inst.args.iter().map(|&arg| self.constant(arg));
                prim.eval(&args.collect::<Option<SmallVec<[Const; 2]>>>()?).ok().map(Fact::Is)
            }
            Op::Const | Op::SameAs | Op::CastPointer(_) => arg(0),
            Op::PtrEq => match (arg(0)?, arg(1)?) {
                (NULL, other) | (other, NULL) => truth(other == NULL),
                _ => None,
            },
            Op::IsInstance(to) => match arg(0)? {
                Fact::Object(ty) => truth(self.types.is_subtype(Type::NonNull(ty), to)),
                NULL => truth(matches!(to, Type::Ref(_))),
                Fact::Is(_) => None,
            },
            op => op.allocated().map(Fact::Object),
        }
    }
}
