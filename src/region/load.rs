//! One block as an e-graph to which no rule has been applied, for running egg on it oneself.
//!
//! Memory that others can see is one chain of heap versions, cut by calls. A new object has a chain
//! of its own, starting at `(fresh p)`, for as long as it is only loaded from and stored to.

use std::collections::BTreeMap;

use egg::Id;
use rustc_hash::FxHashMap;

use super::EGraph;
use super::analysis::Analysis;
use super::language::{Apply, Node};
use crate::ir::{Block, Body, Const, Effects, Inst, Module, Op, Slot, Value};
use crate::rules::Operator;

/// The terms of one block of a body in SSA form, loads and stores included.
///
/// ```
/// use eggress::{egg::Runner, formats::eir, ir::Const, region, rules::RuleSet};
///
/// let module = eir::parse(
///     "struct Box { value: i64 }
///      func @f(p: ref Box) -> i64 {
///      entry:
///        setfield p, Box.value, 7
///        x = getfield p, Box.value
///        return x
///      }",
/// )?;
/// let (_, body) = module.bodies().next().unwrap();
/// let mut graph = region::BlockGraph::load(&module, body, body.entry());
/// let returned = graph.class_of(body.blocks[body.entry()].term.args[0]).unwrap();
///
/// let rewrites = region::rewrites(&RuleSet::shipped());
/// let runner: Runner<_, _> = Runner::default().with_egraph(graph.egraph).run(&rewrites);
/// assert_eq!(runner.egraph[returned].data.constant, Some(Const::I64(7)));
/// # Ok::<(), eggress::diagnostic::Diagnostics>(())
/// ```
#[non_exhaustive]
pub struct BlockGraph {
    /// The graph.
    pub egraph: EGraph,
    classes: FxHashMap<Value, Id>,
    heaps_after: FxHashMap<usize, Id>,
}

/// The memory of a new object that nothing else can reach yet.
struct Private {
    heap: Id,
    /// The key and the value of each store to it, in order.
    stores: Vec<[Id; 2]>,
}

struct Loader<'a> {
    module: &'a Module,
    body: &'a Body,
    graph: BlockGraph,
    public: Id,
    cuts: u32,
    private: BTreeMap<Value, Private>,
}

impl BlockGraph {
    /// Loads `block`. An operation that rules cannot speak of gives a leaf.
    pub fn load(module: &Module, body: &Body, block: Block) -> Self {
        let mut egraph = EGraph::new(Analysis::new(module));
        let public = egraph.add(Node::Heap(0));
        let graph =
            Self { egraph, classes: FxHashMap::default(), heaps_after: FxHashMap::default() };
        let mut loader = Loader { module, body, graph, public, cuts: 0, private: BTreeMap::new() };
        for (index, inst) in body.blocks[block].insts.iter().enumerate() {
            loader.add(index, inst);
        }
        loader.graph.egraph.rebuild();
        loader.graph
    }

    /// The class of a value that the block computes, or uses in a term.
    pub fn class_of(&self, value: Value) -> Option<Id> {
        self.classes.get(&value).copied()
    }

    /// The class of the heap after instruction `index` of the block, if that is a store.
    pub fn heap_after(&self, index: usize) -> Option<Id> {
        self.heaps_after.get(&index).copied()
    }
}

impl Loader<'_> {
    fn class(&mut self, value: Value) -> Id {
        let data = self.body.values[value];
        let leaf = data
            .constant
            .map_or(Node::Value(value, data.ty), |constant| Node::Const(constant, data.ty));
        *self.graph.classes.entry(value).or_insert_with(|| self.graph.egraph.add(leaf))
    }

    fn term(&mut self, operator: Operator, operands: &[Id], result: Option<Value>) -> Id {
        let apply = Apply::new(operator, operands, result.map(|value| self.body.ty(value)));
        let class = self.graph.egraph.add(Node::Apply(apply));
        self.graph.classes.extend(result.map(|value| (value, class)));
        class
    }

    fn add(&mut self, index: usize, inst: &Inst) {
        let slot = inst.op.slot(&self.module.types);
        let is_plain = |&slot: &Slot| {
            matches!(slot, Slot::Field(_)) && self.module.storage(slot).packing.is_none()
        };
        let field = slot.filter(is_plain);
        inst.args.iter().skip(field.iter().len()).for_each(|&arg| self.publish(arg));
        let operands: Vec<Id> = inst.args.iter().map(|&arg| self.class(arg)).collect();
        let effects = inst.op.effects(self.module);
        match (inst.op, field, &inst.results[..]) {
            (Op::Const, _, &[result]) => drop(self.graph.classes.insert(result, operands[0])),
            (Op::Malloc(ty), _, &[object]) => {
                let site = self
                    .graph
                    .egraph
                    .add(Node::Site { object, removable: !self.module.types[ty].finalized });
                let class = self.term(Operator::Malloc, &[site], Some(object));
                let heap = self.term(Operator::Fresh, &[class], None);
                self.private.insert(object, Private { heap, stores: Vec::new() });
            }
            (_, Some(slot), results) => self.access(
                index,
                inst.args[0],
                slot,
                operands.get(1).copied(),
                results.first().copied(),
            ),
            (op, _, &[result]) if effects.is_functional() => {
                let egraph = &mut self.graph.egraph;
                let apply = Apply::of_op(op, &operands, self.body.ty(result), self.module, |ty| {
                    egraph.add(Node::Type(ty))
                });
                self.graph.classes.extend(
                    apply.map(|apply| (result, egraph.add(Node::Apply(apply.canonical())))),
                );
            }
            _ if effects.intersects(Effects::WRITES) => {
                self.cuts += 1;
                self.public = self.graph.egraph.add(Node::Heap(self.cuts));
            }
            _ => {}
        }
        for &result in &inst.results {
            self.class(result);
        }
    }

    fn access(
        &mut self,
        index: usize,
        object: Value,
        slot: Slot,
        stored: Option<Id>,
        result: Option<Value>,
    ) {
        let heap = self.private.get(&object).map_or(self.public, |private| private.heap);
        let (class, key) = (self.class(object), self.graph.egraph.add(Node::Key(slot)));
        let Some(value) = stored else {
            self.term(Operator::GetField, &[heap, class, key], result);
            return;
        };
        let after = self.term(Operator::SetField, &[heap, class, key, value], None);
        self.graph.heaps_after.insert(index, after);
        match self.private.get_mut(&object) {
            Some(private) => {
                private.heap = after;
                private.stores.push([key, value]);
            }
            None => self.public = after,
        }
    }

    /// Moves what a new object holds to the public chain, once something else can reach it.
    fn publish(&mut self, object: Value) {
        let Some(Private { stores, .. }) = self.private.remove(&object) else { return };
        let (types, class) = (&self.module.types, self.class(object));
        let fields = self.body.ty(object).referent().map_or(&[][..], |ty| types.fields(ty));
        let zeros = fields.iter().map(|&field| {
            let ty = types[field].storage.ty;
            [Node::Key(Slot::Field(field)), Node::Const(Const::zero(ty), ty)]
                .map(|leaf| self.graph.egraph.add(leaf))
        });
        for [key, value] in zeros.chain(stores).collect::<Vec<[Id; 2]>>() {
            self.public = self.term(Operator::Known, &[self.public, class, key, value], None);
        }
    }
}
