//! Run-time values and the objects that they point at.
//!
//! Arrays take memory only as they are written, so a huge one costs nothing. Unreachable objects
//! are collected, except those that still have to be freed or released: they are leaks to report.

use std::collections::BTreeMap;

use cranelift_entity::{EntityRef, PrimaryMap};
use fixedbitset::FixedBitSet;

use super::error::{Fault, Limit};
use crate::ir::{Block, Const, Field, Func, Global, HeapKind, HeapType, Module, Pos, Storage};

/// A struct, an array, a generator or some unmanaged cells, in the heap of one run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Object(u32);

impl Object {
    fn index(self) -> usize {
        self.0 as usize
    }
}

/// A run-time value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Datum {
    /// A scalar, null, a function or an undefined value. Never a [`Const::Object`].
    Const(Const),
    /// A reference to an object.
    Ref(Object),
    /// An element pointer: unmanaged cells, and an offset from the first.
    Ptr(Object, i64),
    /// What a variable or a cell holds before its first assignment. Reading it is a fault.
    Unassigned,
}

impl Datum {
    pub(super) const NULL: Self = Self::Const(Const::Null);
    pub(super) const UNDEF: Self = Self::Const(Const::Undef);

    pub(super) fn object(self) -> Option<Object> {
        match self {
            Self::Ref(object) | Self::Ptr(object, _) => Some(object),
            Self::Const(_) | Self::Unassigned => None,
        }
    }

    /// What `storage` holds after this is stored in it.
    #[inline]
    pub(super) fn stored_as(self, storage: Storage) -> Self {
        let (Some(packing), Self::Const(constant)) = (storage.packing, self) else { return self };
        let narrow = |value: i64| Const::int(storage.ty, packing.narrow(value));
        constant.as_int().and_then(narrow).map_or(self, Self::Const)
    }
}

impl From<Const> for Datum {
    /// Prebuilt objects come first in every heap.
    #[inline]
    fn from(constant: Const) -> Self {
        match constant {
            Const::Object(prebuilt) => Self::Ref(Object(prebuilt.as_u32())),
            _ => Self::Const(constant),
        }
    }
}

/// Who ends the life of an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Life {
    Collected,
    Counted(u64),
    Unmanaged,
    /// It was freed, or its count reached zero.
    Ended,
}

/// How far a generator has run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    Created,
    /// At the `yield` with this block and index.
    Suspended(Block, usize),
    Running,
    Finished,
}

#[derive(Debug)]
pub(super) struct Generator {
    pub func: Func,
    pub state: State,
    /// The counted references that its code will release if it is resumed.
    pub held: Vec<Datum>,
    /// The references that it took of its own at its last suspension.
    pub retained: Vec<Datum>,
}

impl Generator {
    /// Finishes it, and gives the references that are left to release.
    pub fn give_up(&mut self) -> Vec<Datum> {
        self.state = State::Finished;
        self.held.drain(..).chain(self.retained.drain(..)).collect()
    }
}

#[derive(Debug)]
pub(super) struct ObjectData {
    pub ty: HeapType,
    pub life: Life,
    pub length: u64,
    /// The first fields or elements. For a suspended generator, its variables.
    pub cells: Vec<Datum>,
    /// Written elements too far out for `cells` to reach them.
    far: BTreeMap<u64, Datum>,
    /// What every other element holds.
    pub blank: Datum,
    pub generator: Option<Box<Generator>>,
    /// Where it was allocated, unless it is prebuilt.
    pub site: Option<(Func, Pos)>,
    pub hash: Option<i64>,
}

const NEAR_CELLS: u64 = 1 << 22;
const CELL_BYTES: usize = size_of::<Datum>();
const FAR_CELL_BYTES: usize = 4 * CELL_BYTES;
const FIRST_COLLECTION: usize = 1 << 22;

/// Makes room for `more` items, or fails with `limit` if the system gives less memory than a run
/// may use.
#[inline]
pub(super) fn grow<T>(items: &mut Vec<T>, more: usize, limit: Limit) -> Result<(), Limit> {
    items.try_reserve(more).map_err(|_| limit)
}

impl ObjectData {
    /// An object that holds `cells`.
    pub fn new(ty: HeapType, cells: Vec<Datum>) -> Self {
        Self { length: cells.len() as u64, cells, ..Self::filled(ty, 0, Datum::Unassigned) }
    }

    /// An array of `length` times `blank`.
    pub fn filled(ty: HeapType, length: u64, blank: Datum) -> Self {
        let (cells, far): (Vec<Datum>, BTreeMap<u64, Datum>) = Default::default();
        let life = Life::Collected;
        Self { ty, life, length, cells, far, blank, generator: None, site: None, hash: None }
    }

    #[inline]
    pub fn get(&self, index: u64) -> Datum {
        let near = usize::try_from(index).ok().and_then(|at| self.cells.get(at));
        near.or_else(|| self.far.get(&index)).copied().unwrap_or(self.blank)
    }

    /// The cells that take memory, with their indices, in order.
    pub fn written(&self) -> impl Iterator<Item = (u64, Datum)> {
        let far = self.far.iter().map(|(&index, &datum)| (index, datum));
        (0..).zip(self.cells.iter().copied()).chain(far)
    }

    fn bytes(&self) -> usize {
        let own = size_of::<Self>() + self.generator.as_deref().map_or(0, size_of_val);
        own + self.cells.len() * CELL_BYTES + self.far.len() * FAR_CELL_BYTES
    }
}

/// The objects and globals of one run.
#[derive(Debug)]
pub struct Heap<'m> {
    pub(crate) module: &'m Module,
    pub(super) globals: PrimaryMap<Global, Datum>,
    /// The references that host functions were given, each once.
    pub(super) given_away: Vec<Datum>,
    /// How many objects with a finalizer were allocated.
    pub(super) finalized: u64,
    is_given_away: FixedBitSet,
    objects: Vec<ObjectData>,
    vacant: Vec<Object>,
    bytes: usize,
    next_collection: usize,
    hashes: i64,
}

impl<'m> Heap<'m> {
    pub(super) fn new(module: &'m Module) -> Self {
        let objects = module.prebuilt.values().map(|prebuilt| {
            ObjectData::new(prebuilt.ty, prebuilt.contents.iter().map(|&c| c.into()).collect())
        });
        let globals = module.globals.values().map(|global| global.initial.unwrap_or(Const::Undef));
        Self {
            module,
            globals: globals.map(Datum::from).collect(),
            given_away: Vec::new(),
            finalized: 0,
            is_given_away: FixedBitSet::new(),
            objects: objects.collect(),
            vacant: Vec::new(),
            bytes: 0,
            next_collection: FIRST_COLLECTION,
            hashes: 0,
        }
    }

    /// The exact type of `object`.
    pub fn type_of(&self, object: Object) -> HeapType {
        self.data(object).ty
    }

    /// What `field` of `object` holds.
    #[inline]
    pub fn field(&self, object: Object, field: Field) -> Result<Datum, Fault> {
        let index = self.place_of(object, field)?;
        Ok(self.data(object).get(index))
    }

    /// Stores `value` in `field` of `object`.
    #[inline]
    pub fn set_field(&mut self, object: Object, field: Field, value: Datum) -> Result<(), Fault> {
        let index = self.place_of(object, field)?;
        self.store(object, index, self.module.types[field].storage, value)
    }

    /// Element `index` of `object`, if that is an array of more elements.
    pub fn item(&self, object: Object, index: u64) -> Option<Datum> {
        let data = self.data(object);
        let is_array = self.module.types.element(data.ty).is_some();
        if is_array && index < data.length { Some(data.get(index)) } else { None }
    }

    /// The fields or elements of a struct, or of an array of at most `most`.
    pub(crate) fn parts(&self, object: Object, most: usize) -> Option<Vec<Datum>> {
        match &self.module.types[self.type_of(object)].kind {
            HeapKind::Struct(fields) => {
                fields.iter().map(|&it| self.field(object, it).ok()).collect()
            }
            HeapKind::Array(_) if self.item(object, most as u64).is_none() => {
                Some((0..).map_while(|index| self.item(object, index)).collect())
            }
            _ => None,
        }
    }

    /// What `global` holds.
    pub fn global(&self, global: Global) -> Datum {
        self.globals[global]
    }

    #[inline]
    fn place_of(&self, object: Object, field: Field) -> Result<u64, Fault> {
        self.instance(object, self.module.types[field].owner)?;
        Ok(self.module.types[field].index.into())
    }

    #[inline]
    pub(super) fn data(&self, object: Object) -> &ObjectData {
        &self.objects[object.index()]
    }

    #[inline]
    pub(super) fn data_mut(&mut self, object: Object) -> &mut ObjectData {
        &mut self.objects[object.index()]
    }

    /// A managed object that is about to be used as a `ty`.
    #[inline]
    pub(super) fn instance(&self, object: Object, ty: HeapType) -> Result<&ObjectData, Fault> {
        let data = self.data(object);
        if data.ty != ty && !self.module.types.extends(data.ty, ty) {
            return Err(Fault::WrongCast);
        }
        if data.life == Life::Ended { Err(Fault::UseAfterRelease) } else { Ok(data) }
    }

    /// Writes a field, an element or a cell that is known to exist.
    #[inline]
    pub(super) fn store(
        &mut self,
        object: Object,
        index: u64,
        storage: Storage,
        value: Datum,
    ) -> Result<(), Fault> {
        let value = value.stored_as(storage);
        let data = &mut self.objects[object.index()];
        if !storage.mutable
            && ![value, Const::zero(storage.ty).into(), Datum::UNDEF].contains(&data.get(index))
        {
            return Err(Fault::ImmutableStore);
        }
        if index < data.cells.len() as u64 {
            data.cells[index as usize] = value;
        } else if index < NEAR_CELLS {
            self.bytes += (index as usize + 1 - data.cells.len()) * CELL_BYTES;
            data.cells.resize(index as usize, data.blank);
            data.cells.push(value);
        } else if data.far.insert(index, value).is_none() {
            self.bytes += FAR_CELL_BYTES;
        }
        Ok(())
    }

    pub(super) fn add(&mut self, mut data: ObjectData) -> Object {
        if data.life == Life::Collected && self.module.types[data.ty].counted {
            data.life = Life::Counted(1);
        }
        self.finalized += u64::from(self.module.types[data.ty].finalized);
        self.bytes += data.bytes();
        if let Some(object) = self.vacant.pop() {
            self.objects[object.index()] = data;
            return object;
        }
        self.objects.push(data);
        Object(self.objects.len() as u32 - 1)
    }

    /// Ends the life of `object`, and gives what it held.
    pub(super) fn end(&mut self, object: Object) -> ObjectData {
        let data = self.data_mut(object);
        let ended = ObjectData::new(data.ty, Vec::new());
        std::mem::replace(data, ObjectData { life: Life::Ended, hash: data.hash, ..ended })
    }

    pub(super) fn identity_hash(&mut self, object: Object) -> i64 {
        *self.objects[object.index()].hash.get_or_insert_with(|| {
            self.hashes += 1;
            self.hashes
        })
    }

    pub(super) fn give_away(&mut self, data: &[Datum]) {
        self.is_given_away.grow(self.objects.len());
        let is_new =
            |datum: &&Datum| datum.object().is_some_and(|o| !self.is_given_away.put(o.index()));
        self.given_away.extend(data.iter().filter(is_new));
    }

    /// `datum` as a constant, unless it points at something made at run time.
    pub(crate) fn constant(&self, datum: Datum) -> Option<Const> {
        match datum {
            Datum::Const(constant) => Some(constant),
            Datum::Ref(object) if object.index() < self.module.prebuilt.len() => {
                Some(Const::Object(EntityRef::new(object.index())))
            }
            _ => None,
        }
    }

    /// The objects that `roots`, the globals, the prebuilt objects or the host can reach.
    fn reachable(&self, roots: &[Datum]) -> FixedBitSet {
        let mut seen = FixedBitSet::with_capacity(self.objects.len());
        let roots = roots.iter().chain(self.globals.values()).chain(&self.given_away);
        let prebuilt = (0..self.module.prebuilt.len() as u32).map(Object);
        let mut pending: Vec<Object> = roots.filter_map(|d| d.object()).chain(prebuilt).collect();
        while let Some(object) = pending.pop() {
            if !seen.put(object.index()) {
                pending.extend(self.data(object).written().filter_map(|(_, cell)| cell.object()));
            }
        }
        seen
    }

    /// Collects garbage when the heap has doubled, and checks what is left against `limit`.
    #[inline]
    pub(super) fn make_room(&mut self, stack: &[Datum], limit: usize) -> Result<(), Limit> {
        if self.bytes > self.next_collection.min(limit) {
            self.collect(stack);
            // Without the margin, a nearly full heap would be collected at every allocation.
            if self.bytes > limit - limit / 8 {
                return Err(Limit::Memory);
            }
        }
        grow(&mut self.objects, usize::from(self.vacant.is_empty()), Limit::Memory)
    }

    fn collect(&mut self, stack: &[Datum]) {
        let live = self.reachable(stack);
        self.vacant.clear();
        self.bytes = 0;
        for index in 0..self.objects.len() {
            let (object, data) = (Object(index as u32), &self.objects[index]);
            if live[index] || matches!(data.life, Life::Counted(_) | Life::Unmanaged) {
                self.bytes += data.bytes();
            } else {
                self.end(object);
                self.vacant.push(object);
            }
        }
        let walked = self.bytes + size_of_val(stack) + self.vacant.len() * CELL_BYTES;
        self.next_collection = FIRST_COLLECTION.max(self.bytes + walked);
    }

    /// An object that had to be freed or released, and that nobody can reach any more.
    pub(super) fn leak(&self, results: &[Datum]) -> Option<(Fault, (Func, Pos))> {
        self.reachable(results).zeroes().find_map(|index| {
            let data = &self.objects[index];
            match data.life {
                Life::Counted(_) => Some((Fault::ReferenceLeak, data.site?)),
                Life::Unmanaged => Some((Fault::MemoryLeak, data.site?)),
                Life::Collected | Life::Ended => None,
            }
        })
    }
}
