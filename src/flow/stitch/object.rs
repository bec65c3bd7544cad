//! The description of an object that has not been allocated yet: a *virtual* object.
//!
//! It is named by a variable of the output that nothing has assigned so far. Wherever the object
//! is allocated, that same variable is assigned, and phi placement sorts it out. So an object has
//! one name before and after it escapes, and "real" just means "not described".
//!
//! A *mirror* describes an object that may be real, such as one that is virtual on only one edge
//! into a join. It holds a copy of the parts, so it can answer loads and nothing else.

use cranelift_entity::packed_option::PackedOption;
use smallvec::SmallVec;

use super::guesses::Mirror;
use super::ledger::Entry;
use super::versions::Version;
use crate::ir::{Const, HeapType, Module, Op, Slot, Storage, Type, Value, ValueData};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Layout {
    Struct,
    Array,
    /// Unmanaged cells, which start unwritten and must be freed.
    Cells,
}

/// The kind, type and size of an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Blueprint {
    pub layout: Layout,
    pub ty: HeapType,
    /// The number of fields, elements or cells.
    pub len: u32,
}

impl Blueprint {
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

    pub fn storage(self, module: &Module, index: usize) -> Storage {
        let types = &module.types;
        types.element(self.ty).unwrap_or_else(|| types[types.fields(self.ty)[index]].storage)
    }

    /// Whether a part can be set after its object is allocated.
    pub fn is_patchable(self, module: &Module, index: usize) -> bool {
        let Storage { ty, mutable, .. } = self.storage(module, index);
        let types = &module.types;
        if types.fields(self.ty).get(index).is_some_and(|&field| types.is_narrowed(field)) {
            return false;
        }
        self.layout == Layout::Cells
            || (Const::zero(ty) != Const::Undef && (mutable || module.target.initializing_stores))
    }

    /// Whether unwritten parts have no value that could be stored in their place, as with cells
    /// that hold pointers.
    pub fn lacks_default(self, module: &Module) -> bool {
        self.layout == Layout::Cells && Const::zero(self.storage(module, 0).ty) == Const::Undef
    }

    /// A description for a variable that holds part `index`.
    pub fn part_data(self, module: &Module, index: usize) -> ValueData {
        let name = module.types.fields(self.ty).get(index).map(|&field| module.types[field].name);
        ValueData { ty: self.storage(module, index).ty, name, constant: None }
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
    pub shape: Blueprint,
    pub parts: SmallVec<[Part; 4]>,
    /// The current version of its memory, unless paths have met since its last store.
    pub heap: PackedOption<Version>,
    /// For each part, the version made by the last store to it since then. It may be short.
    pub stores: SmallVec<[PackedOption<Version>; 4]>,
    /// The reference count. It is 0 once the object is released or freed.
    pub count: u32,
    /// Set if this is a mirror. It can never be allocated, written or compared.
    pub mirror: Option<Mirror>,
    /// The pointers into it that were computed on this path, and are assigned when it is.
    pub interior: Vec<Value>,
    /// An access at a variable index becomes a chain of `select`s. This is what those may still
    /// cost before allocating would have been cheaper.
    pub allowance: u32,
    /// How many loops were around the place that made it.
    pub depth: u32,
    /// Its line in the ledger.
    pub entry: Entry,
}

impl Object {
    pub fn values(&self) -> impl DoubleEndedIterator<Item = Value> {
        self.parts.iter().filter_map(|part| part.value())
    }

    /// Records the store that made `version`.
    pub fn write(&mut self, index: usize, value: Value, version: Version) {
        self.stores.resize(self.parts.len(), None.into());
        (self.parts[index], self.stores[index]) = (Part::Holds(value), version.into());
        self.heap = version.into();
    }

    /// Starts a new chain of versions, since other paths have stored other things.
    pub fn forget_stores(&mut self) {
        self.heap = None.into();
        self.stores.clear();
    }

    /// The counted references that it holds, each with the type of its part.
    pub fn counted_parts(&self, module: &Module) -> impl DoubleEndedIterator<Item = (Value, Type)> {
        let held = self.parts.iter().enumerate().filter_map(|(index, part)| {
            Some((part.value()?, self.shape.storage(module, index).ty))
        });
        held.filter(|&(_, ty)| module.types.is_counted(ty))
    }

    /// Whether the two can be described as one.
    pub fn is_like(&self, other: &Self, module: &Module) -> bool {
        let written = |part: &Part| *part != Part::Unwritten;
        (self.shape, self.count) == (other.shape, other.count)
            && (!self.shape.lacks_default(module)
                || self.parts.iter().map(written).eq(other.parts.iter().map(written)))
    }
}
