//! What a call may do: its effects, the memory it touches, and the fate of its arguments.
//!
//! A summary describes behaviour, not code, so it stays true however its function is optimized
//! afterwards.

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::call_graph::Callee;
use super::traits::{Traits, Web};
use crate::ir::{Body, Const, Effects, Func, HeapType, Module, Op, Slot, Type, Value};

/// A set of slots, in fixed space. It may claim to hold a slot that was never put in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Slots([u64; 8]);

impl Slots {
    pub(super) const ALL: Self = Self([u64::MAX; 8]);

    fn bit(slot: Slot) -> usize {
        match slot {
            Slot::Field(field) => field.index() % 384,
            Slot::Item(array) | Slot::Cell(array) => 384 + array.index() % 63,
            Slot::Length => 447,
            Slot::Global(global) => 448 + global.index() % 64,
        }
    }

    fn of(slot: Slot) -> Self {
        let mut slots = Self::default();
        slots.0[Self::bit(slot) / 64] = 1 << (Self::bit(slot) % 64);
        slots
    }

    /// The slots in all objects of these `types`, their subtypes included.
    pub(super) fn in_objects_of(types: &[HeapType], module: &Module) -> Self {
        let table = &module.types;
        let mut slots = Self::default();
        for (ty, _) in table.iter() {
            if table.ancestors(ty).any(|above| types.contains(&above)) {
                // A field that is narrowed is also read under the names that it has further up.
                let fields = table.ancestors(ty).flat_map(|above| table.fields(above));
                let fields = fields.map(|&field| Slot::Field(field));
                let items = table.element(ty).map(|_| Slot::Cell(ty));
                for slot in fields.chain(items).chain(Op::GetItem(ty).slot(table)) {
                    slots.extend(&Self::of(slot));
                }
            }
        }
        slots
    }

    /// Whether `slot` may be in the set.
    pub(crate) fn contains(&self, slot: Slot) -> bool {
        self.0[Self::bit(slot) / 64] >> (Self::bit(slot) % 64) & 1 == 1
    }

    /// Adds the slots of `other`.
    pub(crate) fn extend(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(mine, theirs)| *mine |= theirs);
    }
}

/// The effects of some code. Accesses to objects that it made itself do not count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Footprint {
    pub(super) effects: Effects,
    /// It may never finish. Callers see that as `WRITES_WORLD`.
    pub(super) endless: bool,
    pub(super) reads: Slots,
    pub(super) writes: Slots,
}

impl Footprint {
    /// These `effects`, on `slots`.
    fn new(effects: Effects, slots: Slots) -> Self {
        let slots_if = |effect: Effects| effects.intersects(effect).then_some(slots);
        let reads = slots_if(Effects::READS).unwrap_or_default();
        let writes = slots_if(Effects::WRITES).unwrap_or_default();
        Self { effects, endless: false, reads, writes }
    }

    /// Leaves only what the `declared` effects allow.
    pub(super) fn confine(&mut self, declared: Effects) {
        let allowed = if declared.hoards() { declared | Effects::WRITES_WORLD } else { declared };
        self.effects = self.effects.within(allowed);
        self.endless &= allowed.intersects(Effects::WRITES_WORLD);
        if !allowed.intersects(Effects::READS) {
            self.reads = Slots::default();
        }
        if !allowed.intersects(Effects::WRITES) {
            self.writes = Slots::default();
        }
    }

    pub(super) fn extend(&mut self, other: &Self) {
        self.effects = self.effects | other.effects;
        self.endless |= other.endless;
        self.reads.extend(&other.reads);
        self.writes.extend(&other.writes);
    }
}

/// What a call of one function, or through one function type, may do.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Summary {
    pub(super) footprint: Footprint,
    /// What may happen to each argument.
    pub(crate) params: SmallVec<[Traits; 8]>,
    /// Where each result comes from.
    pub(crate) results: SmallVec<[Web; 1]>,
}

impl Summary {
    /// A call that does nothing and never returns: the start of the fixed point.
    pub(super) fn least(module: &Module, ty: HeapType) -> Self {
        let (params, results) =
            module.types.signature(ty).map_or((0, 0), |it| (it.params.len(), it.results.len()));
        Self {
            footprint: Footprint::default(),
            params: SmallVec::from_elem(Traits::default(), params),
            results: SmallVec::from_elem(Web::default(), results),
        }
    }

    /// A call with `effects` on `slots`, and of whose arguments and results nothing is known.
    pub(super) fn opaque(module: &Module, ty: HeapType, effects: Effects, slots: Slots) -> Self {
        let mut summary = Self::least(module, ty);
        summary.footprint = Footprint::new(effects, slots);
        summary.params.fill(Traits::LOST);
        summary.results.fill(Traits::FOREIGN.into());
        summary
    }

    /// Adds what `other` may do, and tells whether that is news about arguments or results.
    pub(super) fn absorb(&mut self, other: &Self) -> bool {
        let before = self.clone();
        self.footprint.extend(&other.footprint);
        self.params.iter_mut().zip(&other.params).for_each(|(mine, &theirs)| *mine |= theirs);
        self.results.iter_mut().zip(&other.results).for_each(|(mine, &theirs)| mine.absorb(theirs));
        self.params != before.params || self.results != before.results
    }
}

/// What the operations of a module may do, with calls looked into.
///
/// A function that was added after the summaries were computed may do anything.
#[derive(Clone, Debug, Default)]
pub struct Summaries {
    pub(super) direct: SecondaryMap<Func, Option<Box<Summary>>>,
    pub(super) indirect: FxHashMap<HeapType, Summary>,
    /// The slots of the operators and outside functions that name the types they touch.
    pub(super) confined: FxHashMap<Op, Slots>,
    /// The immutable slots that a call may still initialize, once they are known.
    pub(super) initialized_late: Option<FxHashSet<Slot>>,
}

impl Summaries {
    /// The most that `op` may do.
    #[inline]
    pub fn effects(&self, op: Op, module: &Module) -> Effects {
        match self.of(op).map(|summary| &summary.footprint) {
            Some(&Footprint { effects, endless: true, .. }) => effects | Effects::WRITES_WORLD,
            Some(footprint) => footprint.effects,
            None => op.effects(module),
        }
    }

    /// Whether `op` is a call that, once it has returned, would only return the same again.
    pub(crate) fn is_repeatable(&self, op: Op) -> bool {
        self.of(op).is_some_and(|summary| summary.footprint.effects.is_functional())
    }

    /// Whether `op` may write a location of `slot` that existed before it ran.
    pub fn may_write(&self, op: Op, slot: Slot, module: &Module) -> bool {
        self.writer(op, module)(slot)
    }

    /// The same, for asking about many slots.
    pub(crate) fn writer(&self, op: Op, module: &Module) -> impl Fn(Slot) -> bool {
        // The frame that allocated an object runs in a store of its own, and during a yield.
        let (writes, initializes) = (self.writes(op, module), op.is_store() || op == Op::Yield);
        move |slot| {
            writes.contains(slot)
                && (initializes && module.can_change(slot) || !self.is_frozen(slot, module))
        }
    }

    /// Whether `slot` is only ever written by the frame that allocated the object.
    pub(crate) fn is_frozen(&self, slot: Slot, module: &Module) -> bool {
        let never_late = |late: &FxHashSet<Slot>| !late.contains(&slot);
        !module.storage(slot).mutable
            && (!module.can_change(slot) || self.initialized_late.as_ref().is_some_and(never_late))
    }

    /// Whether `op` may read a location of `slot` that existed before it ran.
    pub fn may_read(&self, op: Op, slot: Slot, module: &Module) -> bool {
        self.footprint(op, module).reads.contains(slot)
    }

    /// Whether a rule may bring in a read of `slot`. That can happen anywhere, in any later walk.
    pub(crate) fn rules_may_read(&self, slot: Slot, module: &Module) -> bool {
        module.links.brought.iter().any(|&op| self.may_read(op, slot, module))
    }

    /// The slots in which `op` may write a location that existed before it ran.
    pub(crate) fn writes(&self, op: Op, module: &Module) -> Slots {
        self.footprint(op, module).writes
    }

    /// The summary of `op`, if it is a call that has one.
    #[inline]
    pub(crate) fn of(&self, op: Op) -> Option<&Summary> {
        self.get(Callee::of(op)?)
    }

    /// Takes `summary` to describe `func`, which has no code yet.
    pub(crate) fn assume(&mut self, func: Func, summary: Summary) {
        self.direct[func] = Some(Box::new(summary));
    }

    pub(super) fn get(&self, callee: Callee) -> Option<&Summary> {
        match callee {
            Callee::Direct(func) => self.direct[func].as_deref(),
            Callee::Indirect(ty) => self.indirect.get(&ty),
        }
    }

    /// The slots that `op` is declared to keep to.
    pub(super) fn reach(&self, op: Op) -> Slots {
        self.confined.get(&op).copied().unwrap_or(Slots::ALL)
    }

    pub(super) fn footprint(&self, op: Op, module: &Module) -> Footprint {
        match self.of(op) {
            Some(summary) => summary.footprint,
            None => {
                let slots = op.slot(&module.types).map_or_else(|| self.reach(op), Slots::of);
                Footprint::new(op.effects(module), slots)
            }
        }
    }
}

/// Whether the types and constants among `args` rule out a trap, wherever the operation stands.
pub(crate) fn cannot_trap(body: &Body, op: Op, args: &[Value]) -> bool {
    match op {
        Op::Prim(prim) => {
            let known: SmallVec<[Option<Const>; 2]> =
                args.iter().map(|&a| body.as_const(a)).collect();
            !prim.can_trap_on(&known)
        }
        Op::GetField(_) | Op::SetField(_) | Op::Length => {
            matches!(body.ty(args[0]), Type::NonNull(_))
        }
        _ => false,
    }
}
