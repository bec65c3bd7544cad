//! The versions of memory in one window.
//!
//! Memory that others can see is one chain, cut by calls. A new object has a chain of its own,
//! starting at `(fresh p)`, for as long as every access of it is known to be one. When that ends it
//! is *published*: what it holds is appended to the public chain.

use std::collections::BTreeMap;

use egg::Id;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::window::Held;
use crate::ir::{Slot, Value};
use crate::region::{EGraph, Node};
use crate::rules::Operator;

/// The memory of a new object that nothing else can reach yet.
struct Private {
    heap: Id,
    /// Every write to it in order, after the zeros that a struct starts with.
    writes: Vec<[Id; 3]>,
    /// The private objects that it holds, each under a fixed key.
    holds: Vec<(Id, Value)>,
}

pub(super) struct Chains {
    public: Id,
    cuts: u32,
    private: BTreeMap<Value, Private>,
    /// The new object that a value is, or points into.
    objects: FxHashMap<Value, Value>,
}

impl Chains {
    pub fn new(egraph: &mut EGraph) -> Self {
        let (cuts, private, objects) = Default::default();
        Self { public: egraph.add(Node::Heap(0)), cuts, private, objects }
    }

    /// Starts the chain of `object`, whose class is `class`. `zeros` are its keys with their zeros.
    pub fn allocate(&mut self, egraph: &mut EGraph, object: Value, class: Id, zeros: Vec<[Id; 2]>) {
        let heap = egraph.add(Node::heap(Operator::Fresh, &[class]));
        let writes = zeros.into_iter().map(|[key, zero]| [class, key, zero]).collect();
        self.private.insert(object, Private { heap, writes, holds: Vec::new() });
        self.objects.insert(object, object);
    }

    pub fn object(&self, value: Value) -> Option<Value> {
        self.objects.get(&value).copied()
    }

    /// Notes that `alias` is, or points into, whatever `value` does.
    pub fn alias(&mut self, alias: Value, value: Value) {
        if let Some(object) = self.object(value) {
            self.objects.insert(alias, object);
        }
    }

    fn own(&mut self, through: Option<Value>) -> Option<&mut Private> {
        self.private.get_mut(self.objects.get(&through?)?)
    }

    /// The heap that an access `through` a reference meets.
    pub fn heap(&mut self, through: Option<Value>) -> Id {
        let public = self.public;
        self.own(through).map_or(public, |own| own.heap)
    }

    pub fn set_heap(&mut self, through: Option<Value>, heap: Id) {
        match self.own(through) {
            Some(own) => own.heap = heap,
            None => self.public = heap,
        }
    }

    /// Notes a load of `key`, whose result may be a private object too.
    pub fn load(&mut self, egraph: &mut EGraph, through: Option<Value>, key: Id, result: Value) {
        let Some(own) = self.own(through) else { return };
        if !is_fixed(egraph, key) {
            self.publish_contents(egraph, through);
        } else if let Some(&(_, held)) = own.holds.iter().find(|it| it.0 == key) {
            self.objects.insert(result, held);
        }
    }

    /// Adds a store, and returns the heaps before and after it.
    pub fn store(&mut self, egraph: &mut EGraph, through: Option<Value>, held: Held) -> [Id; 2] {
        let Held { location: [object, key], value, class } = held;
        let stored = self.object(value);
        if !is_fixed(egraph, key) {
            self.publish_contents(egraph, through);
        }
        if !is_fixed(egraph, key) || self.own(through).is_none() {
            self.publish(egraph, value);
        }
        let before = self.heap(through);
        let after = egraph.add(Node::heap(Operator::SetField, &[before, object, key, class]));
        self.set_heap(through, after);
        if let Some(own) = self.own(through) {
            own.writes.push([object, key, class]);
            own.holds.retain(|it| it.0 != key);
            own.holds.extend(stored.map(|stored| (key, stored)));
        }
        [before, after]
    }

    fn publish_contents(&mut self, egraph: &mut EGraph, through: Option<Value>) {
        let held = self.own(through).map(|own| std::mem::take(&mut own.holds)).unwrap_or_default();
        held.into_iter().for_each(|(_, object)| self.publish(egraph, object));
    }

    /// Ends the private life of what `value` reaches, since others may now get hold of it.
    pub fn publish(&mut self, egraph: &mut EGraph, value: Value) {
        let mut pending: SmallVec<[Value; 4]> = self.object(value).into_iter().collect();
        while let Some(object) = pending.pop() {
            let Some(Private { writes, holds, .. }) = self.private.remove(&object) else {
                continue;
            };
            pending.extend(holds.iter().map(|it| it.1));
            for [object, key, value] in writes {
                self.public =
                    egraph.add(Node::heap(Operator::Known, &[self.public, object, key, value]));
            }
        }
    }

    /// Forgets what real objects hold.
    pub fn cut(&mut self, egraph: &mut EGraph) {
        self.cuts += 1;
        self.public = egraph.add(Node::Heap(self.cuts));
    }
}

/// Whether no other key can name the same part of an object. Every cell has one key.
fn is_fixed(egraph: &EGraph, key: Id) -> bool {
    matches!(egraph.id_to_node(key), Node::Key(Slot::Field(_)) | Node::Const(..))
}
