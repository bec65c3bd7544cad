//! The e-graph of one walk, and which of its classes the walk's values and versions are.
//!
//! The graph is never rebuilt, which would visit every class. It need not be: a node is only ever
//! merged into a class as it is added, before anything can point at it. So no two nodes become
//! congruent later, and a class keeps the id of its first node, which is the one that is emitted.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use egg::Id;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::budgets::Rewriting;
use crate::flow::Cursor;
use crate::flow::stitch::{Address, Heap, Moment, Version, Write};
use crate::ir::{Bounds, Const, Slot, Symbol, Type, Value};
use crate::region::language::{Terms, folded};
use crate::region::{Analysis, Apply, EGraph, Facts, Node};
use crate::rules::Operator;

/// What the walk needs of a class, beside egg's own tables.
#[derive(Clone, Copy, Default)]
struct Class {
    /// The value that last computed it.
    value: PackedOption<Value>,
    /// How many nodes have joined the first.
    joined: u8,
}

pub(super) struct Graph<'a> {
    budget: &'a Rewriting,
    egraph: EGraph,
    classes: Vec<Class>,
    of_value: SecondaryMap<Value, Option<Id>>,
    of_version: SecondaryMap<Version, Option<Id>>,
    keys: FxHashMap<Slot, Id>,
    /// When each run and each load that rules may ask about last ended.
    ended: FxHashMap<Id, Moment>,
    runs: u16,
}

impl<'a> Graph<'a> {
    pub fn new(analysis: Analysis, budget: &'a Rewriting) -> Self {
        let egraph = analysis.into_graph();
        let classes = vec![Class::default(); egraph.nodes().len()];
        let (of_value, of_version, keys, ended, runs) = Default::default();
        Self { budget, egraph, classes, of_value, of_version, keys, ended, runs }
    }

    pub fn analysis(&self) -> &Analysis {
        &self.egraph.analysis
    }

    /// Starts afresh. Older values and versions come back as leaves.
    pub fn clear(&mut self) {
        if !self.egraph.is_empty() {
            self.egraph = self.egraph.analysis.clone().into_graph();
            self.classes.clear();
            self.classes.resize(self.egraph.nodes().len(), Class::default());
            self.keys.clear();
            self.ended.clear();
            self.runs = 0;
            self.of_value.clear();
            self.of_version.clear();
        }
    }

    /// Starts afresh, for a body with about so many `values`.
    pub fn begin(&mut self, values: usize) {
        self.clear();
        self.of_value.resize(values);
        self.of_version.resize(values);
    }

    /// Starts afresh if the graph has outgrown its budget. No class may be in use.
    #[inline]
    pub fn make_room(&mut self) {
        if self.classes.len() > self.budget.graph_nodes {
            self.clear();
        }
    }

    /// The class of `node`. Equal nodes have one class.
    #[inline]
    pub fn add(&mut self, node: Node) -> Id {
        let class = self.egraph.add(if let Node::Apply(it) = node {
            Node::Apply(it.canonical())
        } else {
            node
        });
        if self.classes.len() < self.egraph.nodes().len() {
            self.classes.push(Class::default());
        }
        class
    }

    pub fn lookup(&self, apply: Apply) -> Option<Id> {
        self.egraph.lookup(Node::Apply(apply))
    }

    pub fn declared(&self, name: Symbol) -> Option<Id> {
        self.egraph.declared(name)
    }

    /// The term for `operator` on any number of `operands`.
    pub fn term(&mut self, operator: Operator, operands: Vec<Id>, ty: Option<Type>) -> Apply {
        let operands = folded(operands, |rest| self.add(Node::heap(Operator::Rest, &rest)));
        Apply::new(operator, &operands, ty)
    }

    /// `apply` as a run that is like no other, unless the numbers for those are used up.
    pub fn new_run(&mut self, apply: Apply) -> Option<Apply> {
        self.runs = self.runs.checked_add(1)?;
        Some(apply.in_run(self.runs))
    }

    /// Notes that the operation of `class` has just run.
    pub fn stamp(&mut self, at: &mut Cursor<'_, '_>, class: Id) {
        self.ended.insert(class, at.now());
    }

    pub fn ended(&self, class: Id) -> Option<Moment> {
        self.ended.get(&class).copied()
    }

    /// Makes `class` the term of `version`.
    pub fn describe(&mut self, version: Version, class: Id) {
        self.of_version[version] = Some(class);
    }

    /// Puts `left` in the class `right`, unless it has a class already or that one is full.
    pub fn merge(&mut self, left: Apply, right: Id) {
        let is_open = usize::from(self.classes[usize::from(right)].joined) + 1
            < self.budget.class_nodes
            && self.node(right).operator().is_some()
            && !left.operands().contains(&right);
        let before = self.classes.len();
        if is_open
            && let class = self.add(Node::Apply(left))
            && usize::from(class) == before
        {
            // The class with users stays the leader, and of two without any, the first.
            self.egraph.union(right, class);
            self.classes[usize::from(right)].joined += 1;
        }
    }

    /// The node of `class` that is emitted.
    #[inline]
    pub fn node(&self, class: Id) -> &Node {
        self.egraph.id_to_node(class)
    }

    #[inline]
    pub fn nodes(&self, class: Id) -> &[Node] {
        match self.classes[usize::from(class)].joined {
            0 => std::slice::from_ref(self.node(class)),
            _ => &self.egraph[class].nodes,
        }
    }

    #[inline]
    pub fn facts(&self, class: Id) -> &Facts {
        &self.egraph[class].data
    }

    /// Each value that has a class, with the bounds of that.
    pub fn bounds(&self) -> impl Iterator<Item = (Value, Bounds)> {
        self.of_value
            .iter()
            .filter_map(|(value, class)| Some((value, self.facts((*class)?).bounds)))
    }

    /// Notes that `value` computes `class`.
    pub fn associate(&mut self, class: Id, value: Value) {
        self.of_value[value] = Some(class);
        self.classes[usize::from(class)].value = value.into();
    }

    /// Makes `value` that of `class`, whose term says nothing about its bounds.
    pub fn define(&mut self, at: &Cursor<'_, '_>, class: Id, value: Value) {
        self.associate(class, value);
        let bounds = at.own_bounds(value);
        if self.node(class).constant().is_none() && bounds != Bounds::of_type(at.body().ty(value)) {
            let facts = &mut self.egraph[class].data;
            *facts = facts.within(bounds);
        }
    }

    /// The value that last computed `class`.
    #[inline]
    pub fn value(&self, class: Id) -> Option<Value> {
        self.classes[usize::from(class)].value.expand()
    }

    /// That value, if it can be used at the current operation.
    #[inline]
    pub fn available(&self, at: &Cursor<'_, '_>, class: Id) -> Option<Value> {
        self.value(class).filter(|&value| at.is_available(value))
    }

    pub fn existing_class(&self, value: Value) -> Option<Id> {
        self.of_value[value]
    }

    #[inline]
    pub fn class_of(&mut self, at: &Cursor<'_, '_>, value: Value) -> Id {
        self.of_value[value].unwrap_or_else(|| {
            let class = self.add(Node::leaf(at.body(), value));
            self.define(at, class, value);
            class
        })
    }

    /// The object and the key of `address`.
    pub fn location(&mut self, at: &Cursor<'_, '_>, address: Address, is_private: bool) -> [Id; 2] {
        let object = address.object.expand().map(|it| self.class_of(at, it));
        let object = object.unwrap_or_else(|| self.add(Node::Globals));
        match (address.slot, address.index.expand()) {
            // Two pointers may be into one array, so for rules each cell is an object of its own.
            (Slot::Cell(array), Some(offset)) if !is_private => {
                let mut cell = object;
                if at.body().as_const(offset) != Some(Const::I64(0)) {
                    let operands = [object, self.class_of(at, offset)];
                    cell = self.add(Node::Apply(Apply::new(
                        Operator::PtrAdd,
                        &operands,
                        Some(Type::Ptr(array)),
                    )));
                }
                [cell, self.add(Node::Key(address.slot))]
            }
            (_, Some(index)) => [object, self.class_of(at, index)],
            (slot, None) if let Some(&key) = self.keys.get(&slot) => [object, key],
            (slot, None) => {
                let key = self.add(Node::key(at.module(), slot));
                self.keys.insert(slot, key);
                [object, key]
            }
        }
    }

    /// The class of a version of memory, with those before it as far back as rules can look.
    pub fn heap(&mut self, at: &Cursor<'_, '_>, mut version: Version) -> Id {
        let mut later: SmallVec<[Version; 8]> = SmallVec::new();
        let mut class = loop {
            if let Some(class) = self.of_version[version] {
                break class;
            }
            break match at.heap(version) {
                Heap::Written { before, .. } if later.len() < self.budget.depth => {
                    later.push(std::mem::replace(&mut version, before));
                    continue;
                }
                Heap::Fresh(object) => {
                    let object = self.class_of(at, object);
                    let class = self.add(Node::heap(Operator::Fresh, &[object]));
                    // The object may be a leaf by now.
                    self.egraph[class].data.private = true;
                    class
                }
                Heap::Private | Heap::Written { how: Write::Deferred, .. } => {
                    self.add(Node::Private(version.as_u32()))
                }
                _ => self.add(Node::Heap(version.as_u32())),
            };
        };
        self.of_version[version] = Some(class);
        for &version in later.iter().rev() {
            if let Heap::Written { how, address, value, .. } = at.heap(version) {
                class = self.write(at, how, class, address, value);
            }
            self.of_version[version] = Some(class);
        }
        class
    }

    /// The heap that is `before`, with `value` at `address`.
    pub fn write(
        &mut self,
        at: &Cursor<'_, '_>,
        how: Write,
        before: Id,
        address: Address,
        value: Value,
    ) -> Id {
        let operator = match how {
            Write::Stored => Operator::SetField,
            Write::Deferred => Operator::VSet,
            Write::Known => Operator::Known,
        };
        let [object, key] = self.location(at, address, how == Write::Deferred);
        let value = self.class_of(at, value);
        self.add(Node::heap(operator, &[before, object, key, value]))
    }
}
