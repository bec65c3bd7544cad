//! The heap on the current path: the virtual objects, and what real objects are known to hold.
//!
//! A real object never points at a virtual one. Storing a virtual object anywhere real makes it
//! real first, so nothing that the walk cannot see can reach it.

use std::rc::Rc;

use cranelift_entity::{EntitySet, PrimaryMap};
use rustc_hash::{FxHashMap, FxHashSet};

use super::guesses::Mirrors;
use super::ledger::Ledger;
use super::memory::{Cell, Clock, Memory};
use super::object::{Object, Part};
use super::output::Output;
use super::versions::{Address, Heap, Moment, Version};
use crate::budgets;
use crate::ir::{Effects, Module, Slot, Value};

/// How many objects are searched for a cycle before one is assumed.
const MOST_SEARCHED: usize = 64;

/// What differs from path to path.
#[derive(Clone, Debug, Default)]
pub(super) struct State {
    pub objects: FxHashMap<Value, Rc<Object>>,
    /// Those of `objects` that are mirrors.
    mirrors: Vec<Value>,
    /// The values of the input that stand for virtual objects, or did when they were defined.
    pub roots: Vec<Value>,
    pub memory: Memory,
}

impl State {
    /// A state with no virtual objects yet.
    pub fn new(roots: Vec<Value>, memory: Memory) -> Self {
        Self { roots, memory, ..Self::default() }
    }

    pub fn insert(&mut self, name: Value, object: Rc<Object>) {
        if object.mirror.is_some() {
            self.mirrors.push(name);
        }
        self.objects.insert(name, object);
    }
}

pub(super) struct Objects<'a> {
    budget: &'a budgets::Walk,
    state: State,
    /// The values that have named a virtual object on any path. Most have not, and need no lookup.
    named: EntitySet<Value>,
    /// Counts what is learned about memory, to tell old from new.
    clock: u32,
    versions: PrimaryMap<Version, Heap>,
    ledger: Ledger,
    mirrors: Mirrors,
}

impl<'a> Objects<'a> {
    pub fn new(budget: &'a budgets::Walk) -> Self {
        let (state, named, clock, versions, ledger, mirrors) = Default::default();
        Self { budget, state, named, clock, versions, ledger, mirrors }
    }

    pub fn set_state(&mut self, state: State) {
        self.state = state;
    }

    pub fn swap_state(&mut self, other: &mut State) {
        std::mem::swap(&mut self.state, other);
    }

    /// Takes the state away, for an edge to carry.
    pub fn take_state(&mut self) -> State {
        self.state.memory.trim(self.budget.cells_on_edge);
        std::mem::take(&mut self.state)
    }

    pub fn ledger(&mut self) -> &mut Ledger {
        &mut self.ledger
    }

    pub fn mirrors(&mut self) -> &mut Mirrors {
        &mut self.mirrors
    }

    /// Notes that `name` may stand for a virtual object from now on.
    pub fn declare(&mut self, name: Value) {
        self.named.insert(name);
    }

    pub fn insert(&mut self, name: Value, object: Object) {
        self.declare(name);
        self.state.insert(name, Rc::new(object));
    }

    /// The virtual object that `value` names in `state`.
    #[inline]
    pub fn get_in<'s>(&self, state: &'s State, value: Value) -> Option<&'s Rc<Object>> {
        if self.named.contains(value) { state.objects.get(&value) } else { None }
    }

    /// The virtual object that `value` names.
    #[inline]
    pub fn get(&self, value: Value) -> Option<&Rc<Object>> {
        self.get_in(&self.state, value)
    }

    pub fn edit(&mut self, name: Value) -> Option<&mut Object> {
        self.state.objects.get_mut(&name).map(Rc::make_mut)
    }

    pub fn remove(&mut self, name: Value) -> Option<Rc<Object>> {
        self.state.objects.remove(&name)
    }

    /// Whether `value` names a virtual object or points into one.
    #[inline]
    pub fn is_virtual(&self, out: &Output<'_>, value: Value) -> bool {
        self.get(out.base(value)).is_some()
    }

    pub fn len(&self) -> usize {
        self.state.objects.len()
    }

    pub fn is_empty(&self) -> bool {
        self.state.objects.is_empty()
    }

    pub fn roots(&self) -> &[Value] {
        &self.state.roots
    }

    pub fn clear_roots(&mut self) {
        self.state.roots.clear();
    }

    pub fn add_root(&mut self, root: Value) {
        self.state.roots.push(root);
    }

    /// Forgets all virtual objects but the `live` ones. The others have died unallocated.
    pub fn keep(&mut self, roots: Vec<Value>, live: &[Value]) {
        let are_all_live = live.len() == self.len()
            && live.iter().all(|name| self.state.objects.contains_key(name));
        if are_all_live && self.state.mirrors.is_empty() {
            self.state.roots = roots;
            return;
        }
        let mut all = std::mem::take(&mut self.state);
        self.state = State::new(roots, all.memory);
        for &name in live {
            if let Some(object) = all.objects.remove(&name) {
                self.state.insert(name, object);
            }
        }
        all.objects.values().for_each(|object| self.ledger.spare(object.entry));
    }

    /// The virtual objects that the values in `pending` name or reach, in a fixed order.
    pub fn reachable(
        &self,
        out: &Output<'_>,
        mut pending: Vec<Value>,
    ) -> impl Iterator<Item = Value> {
        let mut seen = FxHashSet::default();
        std::iter::from_fn(move || {
            loop {
                let name = out.base(pending.pop()?);
                if let Some(object) = self.get(name)
                    && seen.insert(name)
                {
                    pending.extend(object.values());
                    return Some(name);
                }
            }
        })
    }

    /// Whether `value` may lead to the virtual object `target`.
    pub fn may_reach(&self, out: &Output<'_>, value: Value, target: Value) -> bool {
        let mut reached = self.reachable(out, vec![value]).enumerate();
        reached.any(|(seen, name)| name == target || seen == MOST_SEARCHED)
    }

    pub fn memory(&self) -> &Memory {
        &self.state.memory
    }

    pub fn trim_for_edge(&mut self) {
        self.state.memory.trim(self.budget.cells_on_edge);
    }

    /// Notes that a real object holds `value`, and which `store` put it there, if one did.
    pub fn remember(&mut self, at: Address, value: Value, store: Option<Version>) {
        self.clock += 1;
        self.state.memory.trim(self.budget.cells_in_region);
        self.state.memory.set(Cell { at, value, store: store.into(), age: self.clock });
        if let Some(store) = store {
            self.state.memory.set_head(at.slot, store);
        }
    }

    pub fn heap(&self, version: Version) -> Heap {
        self.versions[version]
    }

    pub fn add_version(&mut self, heap: Heap) -> Version {
        self.versions.push(heap)
    }

    /// The current version of `slot` in real objects.
    pub fn head(&mut self, slot: Slot) -> Version {
        self.state.memory.head(slot).unwrap_or_else(|| {
            let version = self.versions.push(Heap::Unknown);
            self.state.memory.set_head(slot, version);
            version
        })
    }

    pub fn now(&mut self) -> Moment {
        let Clock { heap, world } = self.state.memory.clock;
        let [heap, world] = [heap, world]
            .map(|it| it.expand().unwrap_or_else(|| self.versions.push(Heap::Unknown)));
        self.state.memory.clock = Clock { heap: heap.into(), world: world.into() };
        Moment { heap, world }
    }

    /// Notes that something with `effects` has run.
    #[inline]
    pub fn tick(&mut self, effects: Effects) {
        self.state.memory.clock = self.state.memory.clock.after(effects);
    }

    /// The current version of the virtual object `name`.
    pub fn head_of(&mut self, name: Value) -> Version {
        self.get(name).and_then(|object| object.heap.expand()).unwrap_or_else(|| {
            let version = self.versions.push(Heap::Private);
            if let Some(object) = self.edit(name) {
                object.heap = version.into();
            }
            version
        })
    }

    /// Forgets the cells of `slot` that a store may have `reached`.
    pub fn forget_in(&mut self, slot: Slot, reached: impl Fn(&Self, Address) -> bool) {
        let mut memory = std::mem::take(&mut self.state.memory);
        memory.forget_in(slot, |at| reached(self, at));
        self.state.memory = memory;
    }

    /// Forgets all that is in the slots which a call `may_write`.
    pub fn clobber(&mut self, module: &Module, may_write: impl Fn(Slot) -> bool) {
        self.state.memory.clobber(&may_write);
        self.spoil_mirrors(module, |_, slot| may_write(slot));
    }

    /// Marks the parts of mirrors that `may_change`.
    pub fn spoil_mirrors(&mut self, module: &Module, may_change: impl Fn(Value, Slot) -> bool) {
        for &name in &self.state.mirrors {
            let Some(object) = self.state.objects.get_mut(&name) else { continue };
            for index in 0..object.parts.len() {
                if object.parts[index] != Part::Stale
                    && may_change(name, object.shape.slot(module, index))
                {
                    Rc::make_mut(object).parts[index] = Part::Stale;
                }
            }
        }
    }
}
