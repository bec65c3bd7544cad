//! Objects that have not been allocated yet.
//!
//! A virtual object is named by a variable of the output that nothing has assigned so far. Wherever
//! the object is allocated, that same variable is assigned, and phi placement sorts it out. So an
//! object has one name before and after it escapes, and "real" just means "not listed here".

use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::guesses::Mirror;
use super::ledger::Entry;
use super::memory::Memory;
use crate::ir::{HeapType, Module, Op, Slot, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Layout {
    Struct,
    Array,
    /// Unmanaged cells, which start unwritten and must be freed.
    Cells,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Shape {
    pub layout: Layout,
    pub ty: HeapType,
    /// The number of fields, elements or cells.
    pub len: u32,
}

impl Shape {
    /// The operators that load and store part `index`.
    pub fn accessors(self, module: &Module, index: usize) -> (Op, Op) {
        match self.layout {
            Layout::Struct => {
                let field = module.types.fields(self.ty)[index];
                (Op::GetField(field), Op::SetField(field))
            }
            Layout::Array => (Op::GetItem(self.ty), Op::SetItem(self.ty)),
            Layout::Cells => (Op::Load(self.ty), Op::Store(self.ty)),
        }
    }

    pub fn slot(self, module: &Module, index: usize) -> Slot {
        self.accessors(module, index).0.slot(&module.types).unwrap_or(Slot::Length)
    }
}

/// A field, element or cell of a virtual object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Part {
    Unwritten,
    Holds(Value),
    /// In a mirror only: the original may have changed.
    Stale,
}

impl Part {
    pub fn value(self) -> Option<Value> {
        if let Self::Holds(value) = self { Some(value) } else { None }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Object {
    pub shape: Shape,
    pub parts: SmallVec<[Part; 4]>,
    /// The reference count. It is 0 once the object is released or freed.
    pub count: u32,
    /// Set if this is only a read-only copy of the parts of an object that may exist elsewhere.
    /// It can never be allocated, written or compared.
    pub mirror: Option<Mirror>,
    /// The pointers into it that were computed on this path, and are assigned when it is.
    pub interior: Vec<Value>,
    /// What selections may still cost before allocating would have been cheaper.
    pub allowance: u32,
    /// How many loops were around the place that made it.
    pub depth: u32,
    pub entry: Entry,
}

impl Object {
    pub fn values(&self) -> impl DoubleEndedIterator<Item = Value> {
        self.parts.iter().filter_map(|part| part.value())
    }
}

/// What differs from path to path.
#[derive(Clone, Debug, Default)]
pub(super) struct State {
    pub objects: FxHashMap<Value, Rc<Object>>,
    /// Those of `objects` that are mirrors.
    pub mirrors: Vec<Value>,
    /// The values of the input that stand for virtual objects, or did when they were defined.
    pub roots: Vec<Value>,
    pub memory: Memory,
}

impl State {
    pub fn insert(&mut self, name: Value, object: Rc<Object>) {
        if object.mirror.is_some() {
            self.mirrors.push(name);
        }
        self.objects.insert(name, object);
    }

    pub fn edit(&mut self, name: Value) -> Option<&mut Object> {
        self.objects.get_mut(&name).map(Rc::make_mut)
    }

    /// Marks the parts of mirrors that `may_change`.
    pub fn spoil_mirrors(&mut self, module: &Module, may_change: impl Fn(Value, Slot) -> bool) {
        for &name in &self.mirrors {
            let Some(object) = self.objects.get_mut(&name) else { continue };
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
