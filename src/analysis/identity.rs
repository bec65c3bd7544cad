//! Which allocations make objects that are never told apart from their like, and never written.
//!
//! The search goes backwards from each comparison and store, through variables, fields and direct
//! calls. Where it meets a value of unknown origin, every object that fits its type counts as found.
//! Outside code is left to [`observed_types`](super::exposure::observed_types).

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};

use super::call_graph::{addresses, static_addresses};
use super::exposure::{Exposed, entry_points};
use crate::ir::{Body, Effects, Exit, Field, Func, HeapType, Module, Op, Type, Value};

/// Where references are handed from one body to another.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Place {
    Param(Func, usize),
    Result(Func, usize),
    Field(Field),
}

#[derive(Clone, Default)]
struct Node {
    /// What it can point at. Places are taken to hold anything.
    ty: Option<HeapType>,
    sources: Vec<usize>,
    has_unknown_source: bool,
}

/// An operand whose object is compared or written.
struct Use {
    node: usize,
    /// For a comparison, the type of the other operand.
    against: Option<HeapType>,
}

/// How references flow through a module.
pub(crate) struct Flows<'a> {
    module: &'a Module,
    nodes: Vec<Node>,
    places: FxHashMap<Place, usize>,
    uses: Vec<Use>,
    /// The node of the first value of each body of `module`.
    firsts: SecondaryMap<Func, usize>,
}

/// The allocations of one type that a search has reached.
pub(crate) struct Reached<'a>(&'a Flows<'a>, FxHashSet<usize>);

impl Reached<'_> {
    /// Whether the object in `value` of `func` may be among them.
    pub fn contains(&self, func: Func, value: Value) -> bool {
        self.1.contains(&(self.0.firsts[func] + value.index()))
    }
}

impl<'a> Flows<'a> {
    pub fn new(module: &'a Module, observed: &Exposed) -> Self {
        let (nodes, places, uses, firsts) = Default::default();
        let mut flows = Self { module, nodes, places, uses, firsts };
        for (func, body) in module.bodies() {
            flows.firsts[func] = flows.nodes.len();
            flows.add(func, body);
        }
        let taken = module.bodies().flat_map(|(_, body)| addresses(body));
        for func in taken.chain(static_addresses(module)).chain(entry_points(module)) {
            for at in 0..module.signature(func).params.len() {
                let param = flows.place(Place::Param(func, at));
                flows.nodes[param].has_unknown_source = true;
            }
        }
        for (ty, _) in module.types.iter().filter(|&(ty, _)| observed[ty]) {
            for &field in module.types.fields(ty) {
                let field = flows.field(field);
                flows.nodes[field].has_unknown_source = true;
            }
        }
        flows
    }

    pub fn size(&self) -> usize {
        self.nodes.len()
    }

    /// Adds `body`, which may run as the code of `func`.
    pub fn add(&mut self, func: Func, body: &Body) {
        let first = self.nodes.len();
        let node = |ty: Type| Node { ty: ty.referent(), ..Node::default() };
        self.nodes.extend(body.values.values().map(|value| node(value.ty)));
        let nodes = |values: &[Value]| -> Vec<usize> {
            values.iter().map(|value| first + value.index()).collect()
        };
        let params = self.all(body.params.len(), |at| Place::Param(func, at));
        self.flow(&params, &nodes(&body.params));
        let results = self.module.signature(func).results.len();
        let results = self.all(results, |at| Place::Result(func, at));
        for block in body.blocks.values() {
            for inst in &block.insts {
                self.operation(body, first, inst.op, &inst.args, &nodes(&inst.results));
            }
            let term = &block.term;
            let params = |edge: usize| nodes(&body.blocks[term.edges[edge].target].params);
            match term.exit {
                Exit::Return => self.flow(&nodes(&term.args), &results),
                Exit::TailCall(op) => self.operation(body, first, op, &term.args, &results),
                Exit::Try(op) => {
                    self.operation(body, first, op, &term.args, &params(0));
                    (1..term.edges.len()).for_each(|edge| self.lose_track(&params(edge)));
                }
                _ => {
                    for (index, edge) in term.edges.iter().enumerate() {
                        self.flow(&nodes(&edge.args), &params(index));
                    }
                }
            }
        }
    }

    fn operation(&mut self, body: &Body, first: usize, op: Op, args: &[Value], to: &[usize]) {
        let module = self.module;
        let from: Vec<usize> = args.iter().map(|value| first + value.index()).collect();
        match op {
            Op::Prim(_) | Op::Malloc(_) | Op::MallocArray(_) | Op::NewArray(_) => {}
            Op::Const | Op::SameAs | Op::CastPointer(_) | Op::CheckedCast(_) => {
                self.flow(&from, to)
            }
            Op::Select => from[1..].iter().for_each(|&arm| self.flow(&[arm], to)),
            // An object that is made once is still none of the constants that exist now.
            Op::PtrEq if args.iter().any(|&arg| body.as_const(arg).is_some()) => {}
            Op::PtrEq => {
                for (node, other) in [(from[0], args[1]), (from[1], args[0])] {
                    self.uses.push(Use { node, against: body.ty(other).referent() });
                }
            }
            Op::IdentityHash => {
                self.uses.push(Use { node: from[0], against: body.ty(args[0]).referent() });
            }
            Op::New(ty) => {
                let fields = module.types.fields(ty).iter();
                let fields: Vec<usize> = fields.map(|&field| self.field(field)).collect();
                self.flow(&from, &fields);
            }
            Op::GetField(field) => {
                let field = self.field(field);
                self.flow(&[field], to);
            }
            Op::SetField(field) => {
                let field = self.field(field);
                self.flow(&from[1..], &[field]);
                self.uses.push(Use { node: from[0], against: None });
            }
            Op::SetItem(_) => self.uses.push(Use { node: from[0], against: None }),
            Op::Call(callee) => {
                let params = self.all(from.len(), |at| Place::Param(callee, at));
                self.flow(&from, &params);
                if module.funcs[callee].body.is_none() || module.funcs[callee].generator {
                    return self.lose_track(to);
                }
                let results = self.all(to.len(), |at| Place::Result(callee, at));
                self.flow(&results, to);
            }
            Op::Opaque(_) if module.table_call(op).is_none() => {
                let effects = op.effects(module);
                // Such as a bulk copy.
                if effects.intersects(Effects::WRITES) {
                    self.uses.extend(from.iter().map(|&node| Use { node, against: None }));
                }
                let is_new = module.boundary.is_some()
                    && effects.intersects(Effects::ALLOCATES)
                    && !effects.intersects(Effects::READS);
                if !is_new {
                    self.lose_track(to);
                }
            }
            _ => self.lose_track(to),
        }
    }

    fn place(&mut self, place: Place) -> usize {
        *self.places.entry(place).or_insert_with(|| {
            self.nodes.push(Node::default());
            self.nodes.len() - 1
        })
    }

    fn field(&mut self, field: Field) -> usize {
        self.place(Place::Field(self.module.types.widest(field)))
    }

    fn all(&mut self, count: usize, place: impl Fn(usize) -> Place) -> Vec<usize> {
        (0..count).map(|at| self.place(place(at))).collect()
    }

    fn flow(&mut self, from: &[usize], to: &[usize]) {
        from.iter().zip(to).for_each(|(&from, &to)| self.nodes[to].sources.push(from));
    }

    fn lose_track(&mut self, nodes: &[usize]) {
        nodes.iter().for_each(|&node| self.nodes[node].has_unknown_source = true);
    }

    /// The allocations of `ty` whose objects may be compared, or written if `writing_matters`.
    /// Gives nothing if any may be, or if `step` refuses to go on.
    pub fn reached(
        &self,
        ty: HeapType,
        writing_matters: bool,
        mut step: impl FnMut() -> bool,
    ) -> Option<Reached<'_>> {
        let types = &self.module.types;
        let mut pending = Vec::new();
        for &Use { node, against } in &self.uses {
            let counts = against.map_or(writing_matters, |other| types.extends(ty, other));
            if counts && self.nodes[node].ty.is_some_and(|own| types.extends(ty, own)) {
                pending.push(node);
            }
        }
        let mut reached = FxHashSet::default();
        while let Some(next) = pending.pop() {
            let node = &self.nodes[next];
            if node.ty.is_none_or(|own| types.extends(ty, own)) && reached.insert(next) {
                if node.has_unknown_source || !step() {
                    return None;
                }
                pending.extend(&node.sources);
            }
        }
        Some(Reached(self, reached))
    }
}
