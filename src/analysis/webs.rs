//! Where the objects of one body come from, and what is done with them.
//!
//! A *web* is a set of variables that copies, casts and edges connect. Two variables of different
//! webs can hold one object only if both webs are marked as escaping, foreign or parameters. The
//! analysis ignores the order of instructions, so it is linear and works on both forms of a body.

use cranelift_entity::EntityRef;
use fixedbitset::FixedBitSet;

use super::call_graph::operators;
use super::definitions::Definitions;
use super::dispatch::{chain, is_dispatch, uncast};
use super::summaries::{Summaries, Summary};
use super::traffic::Traffic;
pub(crate) use super::traits::{Shape, Traits, Web};
use crate::ir::{Block, Body, Const, Exit, Form, HeapType, Module, Op, Type, Value, Values};

/// The most fields or elements that an object may have and still be followed one by one.
const MOST_PARTS: i64 = 16;

/// The webs of a body.
#[derive(Clone, Debug)]
pub(crate) struct Webs {
    /// A union-find over the values, and then over one stand-in for each result of the function.
    parents: Vec<u32>,
    webs: Vec<Web>,
    first_result: usize,
    /// The blocks in which each web is [kept](Traits::KEPT), in order.
    keeps: Vec<(u32, Block)>,
    traffic: Option<Traffic>,
}

impl Webs {
    /// Whether any web of `body` can have a shape. That takes far less time than finding them.
    pub(crate) fn may_have_shape(body: &Body, summaries: &Summaries) -> bool {
        let gives_new = |it: &Summary| it.results.iter().any(|web| web.shape.is_some());
        operators(body).any(|op| op.is_allocation() || summaries.of(op).is_some_and(gives_new))
    }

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
            keeps: Vec::new(),
            traffic: Traffic::new(body, module, size),
        };
        let mut walk = Walk {
            webs,
            body,
            module,
            summaries,
            outsiders: outsiders(body),
            definitions: None,
            block: body.entry(),
            failing: false,
            is_handled: false,
        };
        walk.run();
        let mut webs = walk.webs;
        for node in 0..size {
            webs.parents[node] = webs.find(node) as u32;
        }
        if let Some(traffic) = &mut webs.traffic {
            webs.parents
                .iter()
                .enumerate()
                .for_each(|(node, &root)| traffic.merge(node, root as usize));
            for (root, web) in webs.webs.iter_mut().enumerate() {
                web.traits = traffic.revise(root, web.traits);
            }
        }
        webs.keeps.iter_mut().for_each(|(node, _)| *node = webs.parents[*node as usize]);
        webs.keeps.sort_unstable();
        webs
    }

    /// How often `block` runs in one call, by a profile's counts. Without any, it is once.
    pub(crate) fn runs(&self, block: Block) -> f64 {
        self.traffic.as_ref().map_or(1.0, |traffic| traffic.runs(block))
    }

    /// The same, for how many objects come into the web of `value`.
    pub(crate) fn made(&self, value: Value) -> f64 {
        self.traffic.as_ref().map_or(1.0, |traffic| traffic.made(self.id(value)))
    }

    /// Whether a profile shows that most objects in the web of `value` would not escape, but for one
    /// operation of `block`.
    pub(crate) fn is_rarely_lost_but_in(&self, value: Value, block: Block) -> bool {
        self.traffic.as_ref().is_some_and(|it| it.is_rarely_lost(self.id(value), it.runs(block)))
    }

    /// How many operations keep the web of `value`.
    pub(crate) fn times_kept(&self, value: Value) -> usize {
        let web = self.id(value) as u32;
        self.keeps.partition_point(|it| it.0 <= web) - self.keeps.partition_point(|it| it.0 < web)
    }

    /// Whether the web of `value` is kept somewhere, and on every way from `start` to a return.
    /// With a profile, it is enough that the other ways are not the usual ones.
    pub(crate) fn is_always_kept(&self, body: &Body, start: Block, value: Value) -> bool {
        if !self.of(value).traits.intersects(Traits::KEPT) {
            return false;
        }
        if let Some(traffic) = &self.traffic {
            return !traffic.is_rarely_lost(self.id(value), 0.0);
        }
        let web = self.id(value) as u32;
        let mut seen = FixedBitSet::with_capacity(body.blocks.len());
        let mut pending = vec![start];
        while let Some(block) = pending.pop() {
            if !seen.put(block.index()) && self.keeps.binary_search(&(web, block)).is_err() {
                let term = &body.blocks[block].term;
                if matches!(term.exit, Exit::Return | Exit::TailCall(_)) {
                    return false;
                }
                pending.extend(term.successors());
            }
        }
        true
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

/// Whether `block` ends in an error.
pub(crate) fn fails(body: &Body, block: Block) -> bool {
    matches!(body.blocks[block].term.exit, Exit::Throw | Exit::Unreachable)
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
    /// Only a body with an indirect call needs these.
    definitions: Option<Definitions>,
    block: Block,
    /// The current block ends in an error.
    failing: bool,
    /// The current operation has a handler.
    is_handled: bool,
}

impl Walk<'_> {
    fn run(&mut self) {
        let body = self.body;
        body.params.iter().for_each(|&param| self.mark(param, Traits::PARAMETER));
        let results: Values =
            (self.webs.first_result..self.webs.webs.len()).map(Value::new).collect();
        results.iter().for_each(|&result| self.mark(result, Traits::RETURNED));
        for (id, block) in &body.blocks {
            let term = &block.term;
            (self.block, self.failing, self.is_handled) = (id, fails(body, id), false);
            for inst in block.insts.iter().filter(|inst| !matches!(inst.op, Op::Prim(_))) {
                self.operation(inst.op, &inst.args, &inst.results);
            }
            let landing = |edge: usize| &body.blocks[term.edges[edge].target].params;
            match term.exit {
                Exit::Return => self.flow_all(&term.args, &results),
                Exit::Throw => self.mark(term.args[0], Traits::LOST),
                Exit::TailCall(op) => self.operation(op, &term.args, &results),
                Exit::Try(op) => {
                    self.is_handled = true;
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
        let constant = |index: usize| body.as_const(args[index]).and_then(Const::as_int);
        match op {
            Op::Prim(_) | Op::IsInstance(_) | Op::Length | Op::KeepAlive | Op::Free => {}
            Op::Const | Op::SameAs | Op::CastPointer(_) | Op::CheckedCast(_) | Op::PtrAdd => {
                self.flow_all(&args[..1], results);
            }
            Op::Select => args[1..].iter().for_each(|&arg| self.flow_all(&[arg], results)),
            Op::PtrEq if args.iter().any(|&arg| body.as_const(arg).is_some()) => {}
            Op::PtrEq => args.iter().for_each(|&arg| self.mark(arg, Traits::COMPARED)),
            Op::Malloc(ty) | Op::New(ty) => {
                let fields = self.module.types.fields(ty).len();
                self.allocation(op, ty, Some(fields as i64), args, results);
            }
            Op::NewArray(ty) => self.allocation(op, ty, Some(args.len() as i64), args, results),
            Op::MallocArray(ty) | Op::Alloc(ty) => {
                self.allocation(op, ty, constant(0), &[], results);
            }
            _ if op.is_load() || op.is_store() => {
                if matches!(op, Op::GetItem(_) | Op::SetItem(_)) && constant(1).is_none() {
                    self.mark(args[0], Traits::PINNED);
                }
                results.iter().for_each(|&result| self.mark(result, Traits::FOREIGN));
                if op.is_store() {
                    self.store(op, args);
                }
            }
            _ if is_dispatch(op, self.module) => self.dispatch(op, args, results),
            _ => self.call(op, args, results, &[]),
        }
    }

    fn allocation(
        &mut self,
        op: Op,
        ty: HeapType,
        size: Option<i64>,
        args: &[Value],
        to: &[Value],
    ) {
        let types = &self.module.types;
        args.iter().for_each(|&arg| self.mark(arg, Traits::LOST));
        let is_plain = types.is_plain(ty);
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

    fn dispatch(&mut self, op: Op, args: &[Value], results: &[Value]) {
        let body = self.body;
        // No copy can take the parts of these, but an error can afford to allocate them.
        let needed = if self.failing { Traits::ESCAPES } else { Traits::PINNED };
        for &arg in args {
            match &mut self.webs.traffic {
                Some(traffic) => traffic.note_dispatch(arg.index(), self.block),
                None => self.mark(arg, needed),
            }
        }
        results.iter().for_each(|&result| self.mark(result, Traits::PINNED));
        if body.form != Form::Ssa {
            return self.call(op, args, results, &[]);
        }
        let definitions = self.definitions.get_or_insert_with(|| Definitions::compute(body));
        let chain = chain(body, definitions, args);
        let selects = |&arg: &Value| chain.contains(&uncast(body, definitions, arg));
        let receivers: Values = args.iter().copied().filter(selects).collect();
        chain.iter().for_each(|&value| self.mark(value, Traits::SELECTS));
        self.call(op, args, results, &receivers);
    }

    fn call(&mut self, op: Op, args: &[Value], results: &[Value], receivers: &[Value]) {
        let summary = self.summaries.of(op);
        for (at, &arg) in args.iter().enumerate() {
            let mut traits = match summary {
                Some(summary) => summary.params.get(at).copied().unwrap_or_default(),
                None => Traits::LOST,
            };
            if self.is_handled && traits.intersects(Traits::ESCAPES) {
                traits |= Traits::OUTLIVES;
            }
            // Only a direct call can be made to take over the object.
            if !matches!(op, Op::Call(_)) && traits.intersects(Traits::OUTLIVES) {
                traits |= Traits::ESCAPES_HERE;
            }
            if receivers.contains(&arg) {
                traits = traits.without(Traits::GUESSES);
            }
            self.mark(arg, traits.without(Traits::RETURNED));
            if traits.intersects(Traits::RETURNED) {
                for &result in results {
                    // The stand-ins for the results of a tail call are no values.
                    if self.body.values.get(result).is_none_or(|it| it.ty.is_pointer()) {
                        self.flow_all(&[arg], &[result]);
                    }
                }
            }
        }
        for (at, &result) in results.iter().enumerate() {
            self.add(result, summary.map_or(Traits::FOREIGN.into(), |it| it.results[at]));
        }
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
                    let (web, into) = (self.webs.webs[root], self.webs.find(to.index()));
                    self.webs.webs[into].absorb(web);
                    self.webs.parents[root] = into as u32;
                }
            }
        }
    }

    #[inline]
    fn mark(&mut self, value: Value, traits: Traits) {
        let traits = if self.failing { traits.without(Traits::LASTING) } else { traits };
        if traits.intersects(Traits::KEPT) {
            self.webs.keeps.push((value.as_u32(), self.block));
        }
        self.add(value, traits.into());
    }

    #[inline]
    fn add(&mut self, value: Value, web: Web) {
        if let Some(traffic) = &mut self.webs.traffic {
            traffic.note(value.index(), web.traits, self.block);
        }
        let root = self.webs.find(value.index());
        self.webs.webs[root].absorb(web);
    }
}
