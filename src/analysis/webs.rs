//! Where the objects of one body come from, and what is done with them.
//!
//! A *web* is a set of variables that copies, casts and edges connect. Two variables of different
//! webs can hold one object only if both webs are marked as escaping, foreign or parameters. The
//! analysis ignores the order of instructions, so it is linear and works on both forms of a body.

use cranelift_entity::EntityRef;
use fixedbitset::FixedBitSet;

use super::counters::integer;
use super::summaries::Summaries;
pub(crate) use super::traits::{Shape, Traits, Web};
use crate::ir::{Body, Const, Exit, Form, HeapType, Module, Op, Type, Value, Values};

/// The most fields or elements that an object may have and still be followed one by one.
const MOST_PARTS: i64 = 16;

/// The webs of a body.
#[derive(Clone, Debug)]
pub(crate) struct Webs {
    /// A union-find over the values, and then over one stand-in for each result of the function.
    parents: Vec<u32>,
    webs: Vec<Web>,
    first_result: usize,
}

impl Webs {
    /// The webs of `body`, a function with `results` results.
    pub(crate) fn compute(
        body: &Body,
        results: usize,
        module: &Module,
        summaries: &Summaries,
    ) -> Self {
        let size = body.values.len() + results;
        let webs = Self {
            parents: (0..size as u32).collect(),
            webs: vec![Web::default(); size],
            first_result: body.values.len(),
        };
        let mut walk =
            Walk { webs, body, module, summaries, outsiders: outsiders(body), failing: false };
        walk.run();
        let mut webs = walk.webs;
        for node in 0..size {
            webs.parents[node] = webs.find(node) as u32;
        }
        webs
    }

    /// The web of `value`.
    pub(crate) fn of(&self, value: Value) -> Web {
        self.webs[self.id(value)]
    }

    /// A number that the variables of one web share.
    pub(crate) fn id(&self, value: Value) -> usize {
        self.parents[value.index()] as usize
    }

    /// What callers get for each result.
    pub(crate) fn results(&self) -> impl Iterator<Item = Web> {
        let roots = &self.parents[self.first_result..];
        roots.iter().map(|&root| {
            let mut web = self.webs[root as usize].as_result();
            // The caller gives each result a web of its own, and would miss that they are one.
            if roots.iter().filter(|&&other| other == root).count() > 1 {
                web.traits |= Traits::FOREIGN;
            }
            web
        })
    }

    fn find(&mut self, mut node: usize) -> usize {
        while self.parents[node] as usize != node {
            self.parents[node] = self.parents[self.parents[node] as usize];
            node = self.parents[node] as usize;
        }
        node
    }
}

fn outsiders(body: &Body) -> FixedBitSet {
    let mut outsiders = FixedBitSet::with_capacity(body.values.len());
    for inst in body.insts().take_while(|_| body.form == Form::Ssa) {
        let is_outsider = match inst.op {
            Op::CastPointer(_) | Op::CheckedCast(_) => outsiders.contains(inst.args[0].index()),
            op => op.is_load() || matches!(op, Op::Opaque(_)),
        };
        inst.results.iter().for_each(|result| outsiders.set(result.index(), is_outsider));
    }
    outsiders
}

struct Walk<'a> {
    webs: Webs,
    body: &'a Body,
    module: &'a Module,
    summaries: &'a Summaries,
    /// The variables that only ever hold foreign objects. Like constants they join no web, or what
    /// is done with them would be held against every new object that they meet at a join.
    outsiders: FixedBitSet,
    /// The current block ends in an error.
    failing: bool,
}

impl Walk<'_> {
    fn run(&mut self) {
        let body = self.body;
        body.params.iter().for_each(|&param| self.mark(param, Traits::PARAMETER));
        let results: Values =
            (self.webs.first_result..self.webs.webs.len()).map(Value::new).collect();
        results.iter().for_each(|&result| self.mark(result, Traits::RETURNED));
        for block in body.blocks.values() {
            let term = &block.term;
            self.failing = matches!(term.exit, Exit::Throw | Exit::Unreachable);
            for inst in &block.insts {
                self.operation(inst.op, &inst.args, &inst.results);
            }
            let landing = |edge: usize| &body.blocks[term.edges[edge].target].params;
            match term.exit {
                Exit::Return => self.flow_all(&term.args, &results),
                Exit::Throw => self.mark(term.args[0], Traits::LOST),
                Exit::TailCall(op) => self.operation(op, &term.args, &results),
                Exit::Try(op) => {
                    self.operation(op, &term.args, landing(0));
                    for &caught in (1..term.edges.len()).flat_map(landing) {
                        self.mark(caught, Traits::FOREIGN);
                    }
                }
                _ => {
                    for (index, edge) in term.edges.iter().enumerate() {
                        self.flow_all(&edge.args, landing(index));
                    }
                }
            }
        }
    }

    fn operation(&mut self, op: Op, args: &[Value], results: &[Value]) {
        let body = self.body;

        match op {
            Op::Prim(_) | Op::IsInstance(_) | Op::Length | Op::KeepAlive | Op::Free => {}
            Op::Const | Op::SameAs | Op::CastPointer(_) | Op::CheckedCast(_) | Op::PtrAdd => {
                self.flow_all(&args[..1], results);
            }
            Op::Select => args[1..].iter().for_each(|&arg| self.flow_all(&[arg], results)),
            Op::PtrEq if args.iter().any(|&arg| body.as_const(arg).is_some()) => {}
            Op::PtrEq => args.iter().for_each(|&arg| self.mark(arg, Traits::COMPARED)),
            Op::Alloc(ty) => self.allocation(op, ty, args, results),
            _ if let Some(ty) = op.allocated() => self.allocation(op, ty, args, results),
            _ if op.is_load() || op.is_store() => {
                if matches!(op, Op::GetItem(_) | Op::SetItem(_)) && integer(body, args[1]).is_none()
                {
                    self.mark(args[0], Traits::PINNED);
                }
                results.iter().for_each(|&result| self.mark(result, Traits::FOREIGN));
                if op.is_store() {
                    self.store(op, args);
                }
            }
            Op::CallIndirect(_) => {
                args.iter().chain(results).for_each(|&value| self.mark(value, Traits::PINNED));
                self.mark(args[args.len() - 1], Traits::CALLED);
                self.call(op, args, results);
            }
            _ => self.call(op, args, results),
        }
    }

    fn allocation(&mut self, op: Op, ty: HeapType, args: &[Value], to: &[Value]) {
        let types = &self.module.types;
        let size = match op {
            Op::Malloc(_) => Some(types.fields(ty).len() as i64),
            Op::MallocArray(_) | Op::Alloc(_) => integer(self.body, args[0]),
            _ => {
                args.iter().for_each(|&arg| self.mark(arg, Traits::LOST));
                Some(args.len() as i64)
            }
        };
        // A generator's frame is there so that a resumption need not pass every slot in and out.
        let is_frame = types.generator_of(ty).is_some();
        let is_plain = !types[ty].finalized && !types[ty].counted && !is_frame;
        let has_zero = |ty: Type| Const::zero(ty) != Const::Undef;
        let is_filled = match op {
            Op::Malloc(_) => types.fields(ty).iter().all(|&f| has_zero(types[f].storage.ty)),
            Op::MallocArray(_) => types.element(ty).is_some_and(|element| has_zero(element.ty)),
            Op::Alloc(_) => false,
            _ => true,
        };
        let web = match size.filter(|size| is_plain && (0..=MOST_PARTS).contains(size)) {
            Some(parts) if is_filled => {
                Web { traits: Traits::ALLOCATED, shape: Some(Shape { ty, parts: parts as usize }) }
            }
            Some(_) => (Traits::ALLOCATED | Traits::PINNED).into(),
            None if is_plain => Traits::PINNED.into(),
            None => Traits::LOST.into(),
        };
        to.iter().for_each(|&result| self.add(result, web));
    }

    fn store(&mut self, op: Op, args: &[Value]) {
        self.mark(args[args.len() - 1], Traits::LOST);
        if args.len() > 1 {
            self.mark(args[0], Traits::WRITTEN);
            // A rebuilt object is initialized already, and cannot take its initializing store.
            if op.slot(&self.module.types).is_some_and(|slot| !self.module.storage(slot).mutable) {
                self.mark(args[0], Traits::PINNED);
            }
        }
    }

    fn call(&mut self, op: Op, args: &[Value], results: &[Value]) {
        let Some(summary) = self.summaries.of(op) else {
            args.iter().for_each(|&arg| self.mark(arg, Traits::LOST));
            return results.iter().for_each(|&result| self.mark(result, Traits::FOREIGN));
        };
        for (&arg, &traits) in args.iter().zip(&summary.params) {
            self.mark(arg, traits.without(Traits::RETURNED));
            if traits.intersects(Traits::RETURNED) && self.body.ty(arg).is_pointer() {
                results.iter().for_each(|&result| self.flow_all(&[arg], &[result]));
            }
        }
        results.iter().zip(&summary.results).for_each(|(&result, &web)| self.add(result, web));
    }

    fn flow_all(&mut self, from: &[Value], to: &[Value]) {
        for (&from, &to) in from.iter().zip(to) {
            match self.body.as_const(from) {
                _ if !self.body.ty(from).is_pointer() => {}
                Some(Const::Null | Const::Undef) => self.mark(to, Traits::NULL),
                Some(_) => self.mark(to, Traits::FOREIGN),
                None if self.outsiders.contains(from.index()) => self.mark(to, Traits::FOREIGN),
                None => {
                    let root = self.webs.find(from.index());
                    self.add(to, self.webs.webs[root]);
                    self.webs.parents[root] = self.webs.find(to.index()) as u32;
                }
            }
        }
    }

    fn mark(&mut self, value: Value, traits: Traits) {
        let traits = if self.failing { traits.without(Traits::ESCAPES_OFTEN) } else { traits };
        self.add(value, traits.into());
    }

    fn add(&mut self, value: Value, web: Web) {
        let root = self.webs.find(value.index());
        self.webs.webs[root].absorb(web);
    }
}
