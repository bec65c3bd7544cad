//! What a call may do: its effects, the memory it touches, and the fate of its arguments.
//!
//! Summaries are computed callees first, and to a fixed point where functions are recursive. They
//! describe behaviour, not code, so one stays true however its function is optimized afterwards.

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::call_graph::{CallGraph, Callee};
use super::counters::LoopNest;
use super::frozen::initialized_late;
use super::webs::{Traits, Web, Webs};
use crate::ir::{Body, Const, Effects, Exit, Form, Func, HeapType, Module, Op, Slot, Type, Value};

/// A set of slots, in fixed space. It may claim to hold a slot that was never put in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Slots([u64; 8]);

impl Slots {
    const ALL: Self = Self([u64::MAX; 8]);

    fn bit(slot: Slot) -> usize {
        match slot {
            Slot::Field(field) => field.index() % 384,
            Slot::Item(array) | Slot::Cell(array) => 384 + array.index() % 63,
            Slot::Length => 447,
            Slot::Global(global) => 448 + global.index() % 64,
        }
    }

    fn of(slot: Slot) -> Self {
        let mut slots: Self = Self::default();
        slots.0[Self::bit(slot) / 64] = 1 << (Self::bit(slot) % 64);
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
struct Footprint {
    effects: Effects,
    /// It may never finish. Callers see that as `WRITES_WORLD`.
    endless: bool,
    reads: Slots,
    writes: Slots,
}

impl Footprint {
    /// These `effects`, on `slots`.
    fn new(effects: Effects, slots: Slots) -> Self {
        let slots_if = |effect: Effects| effects.intersects(effect).then_some(slots);
        let reads: Slots = slots_if(Effects::READS).unwrap_or_default();
        let writes: Slots = slots_if(Effects::WRITES).unwrap_or_default();
        Self { effects, endless: false, reads, writes }
    }

    fn extend(&mut self, other: &Self) {
        self.effects = self.effects | other.effects;
        self.endless |= other.endless;
        self.reads.extend(&other.reads);
        self.writes.extend(&other.writes);
    }
}

/// What a call of one function, or through one function type, may do.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Summary {
    footprint: Footprint,
    /// What may happen to each argument.
    pub(crate) params: SmallVec<[Traits; 8]>,
    /// Where each result comes from.
    pub(crate) results: SmallVec<[Web; 1]>,
}

impl Summary {
    /// A call that does nothing and never returns: the start of the fixed point.
    fn least(module: &Module, ty: HeapType) -> Self {
        let (params, results): (usize, usize) =
            module.types.signature(ty).map_or((0, 0), |it| (it.params.len(), it.results.len()));
        Self {
            footprint: Footprint::default(),
            params: SmallVec::from_elem(Traits::default(), params),
            results: SmallVec::from_elem(Web::default(), results),
        }
    }

    /// A call with `effects` on any memory, and of whose arguments and results nothing is known.
    fn opaque(module: &Module, ty: HeapType, effects: Effects) -> Self {
        let mut summary: Self = Self::least(module, ty);
        summary.footprint = Footprint::new(effects, Slots::ALL);
        summary.params.fill(Traits::LOST);
        summary.results.fill(Traits::FOREIGN.into());
        summary
    }

    /// Adds what `other` may do, and tells whether that is news about arguments or results.
    fn absorb(&mut self, other: &Self) -> bool {
        let before: Self = self.clone();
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
    direct: SecondaryMap<Func, Option<Box<Summary>>>,
    indirect: FxHashMap<HeapType, Summary>,
    /// The immutable slots that a call may still initialize, once they are known.
    initialized_late: Option<FxHashSet<Slot>>,
}

impl Summaries {
    /// The summaries of all functions of `module`. Loops are only seen to end in SSA form.
    pub fn compute(module: &Module) -> Self {
        let graph: CallGraph = CallGraph::complete(module);
        let mut summaries: Self =
            Self { initialized_late: Some(initialized_late(module)), ..Self::default() };
        for component in graph.components() {
            summaries.solve(module, &graph, &component);
        }
        summaries
    }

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
        // The frame that allocated an object runs in a store of its own, and during a yield.
        let may_initialize: bool = (op.is_store() || op == Op::Yield) && module.can_change(slot);
        (may_initialize || !self.is_frozen(slot, module)) && self.writes(op, module).contains(slot)
    }

    /// Whether `slot` is only ever written by the frame that allocated the object.
    pub(crate) fn is_frozen(&self, slot: Slot, module: &Module) -> bool {
        let never_late = |late: &FxHashSet<Slot>| !late.contains(&slot);
        !module.can_change(slot)
            || !module.storage(slot).mutable
                && self.initialized_late.as_ref().is_some_and(never_late)
    }

    /// Whether `op` may read a location of `slot` that existed before it ran.
    pub fn may_read(&self, op: Op, slot: Slot, module: &Module) -> bool {
        self.footprint(op, module).reads.contains(slot)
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

    /// Summarizes `func` anew, after its code changed or was added.
    pub(crate) fn refresh(&mut self, module: &Module, func: Func) {
        self.direct[func] = Some(Box::new(self.summarize(module, func)));
    }

    /// Takes `summary` to describe `func`, which has no code yet.
    pub(crate) fn assume(&mut self, func: Func, summary: Summary) {
        self.direct[func] = Some(Box::new(summary));
    }

    fn get(&self, callee: Callee) -> Option<&Summary> {
        match callee {
            Callee::Direct(func) => self.direct[func].as_deref(),
            Callee::Indirect(ty) => self.indirect.get(&ty),
        }
    }

    fn entry(&mut self, module: &Module, callee: Callee) -> &mut Summary {
        match callee {
            Callee::Direct(func) => self.direct[func]
                .get_or_insert_with(|| Box::new(Summary::least(module, module.funcs[func].ty))),
            Callee::Indirect(ty) => {
                self.indirect.entry(ty).or_insert_with(|| Summary::least(module, ty))
            }
        }
    }

    fn footprint(&self, op: Op, module: &Module) -> Footprint {
        match self.of(op) {
            Some(summary) => summary.footprint,
            None => {
                let slots: Slots = op.slot(&module.types).map_or(Slots::ALL, Slots::of);
                Footprint::new(op.effects(module), slots)
            }
        }
    }

    /// Summarizes functions that may all call each other. They share one footprint.
    fn solve(&mut self, module: &Module, graph: &CallGraph, component: &[Callee]) {
        let mut shared: Footprint = Footprint::default();
        let mut callers: FxHashMap<Callee, Vec<usize>> = FxHashMap::default();
        if graph.is_recursive(component) {
            shared.endless = true;
            for (index, &member) in component.iter().enumerate() {
                self.entry(module, member);
                graph.callees(member).for_each(|it| callers.entry(it).or_default().push(index));
            }
        }
        let mut is_stale: Vec<bool> = vec![true; component.len()];
        let mut stale: std::collections::VecDeque<usize> = (0..component.len()).collect();
        while let Some(index) = stale.pop_front() {
            is_stale[index] = false;
            let member: Callee = component[index];
            let found: Summary = match member {
                Callee::Direct(func) => self.summarize(module, func),
                Callee::Indirect(ty) => self.any_of(module, ty, graph.callees(member)),
            };
            shared.extend(&found.footprint);
            if self.entry(module, member).absorb(&found) {
                let affected = callers.get(&member).into_iter().flatten().copied();
                stale.extend(affected.filter(|&it| !std::mem::replace(&mut is_stale[it], true)));
            }
        }
        component.iter().for_each(|&member| self.entry(module, member).footprint = shared);
    }

    fn any_of(
        &self,
        module: &Module,
        ty: HeapType,
        targets: impl Iterator<Item = Callee>,
    ) -> Summary {
        let mut summary: Summary = Summary::least(module, ty);
        summary.footprint.effects = Effects::TRAPS;
        for target in targets.filter_map(|target| self.get(target)) {
            summary.absorb(target);
        }
        summary
    }

    fn summarize(&self, module: &Module, func: Func) -> Summary {
        let ty: HeapType = module.funcs[func].ty;
        let Some(body) = &module.funcs[func].body else {
            return Summary::opaque(module, ty, Effects::ALL);
        };
        if module.funcs[func].generator {
            // Making a generator runs none of its code, but may take over counted arguments.
            let effects: Effects = Effects::ALLOCATES | Effects::ESCAPES | Effects::WRITES_WORLD;
            return Summary::opaque(module, ty, effects);
        }
        let results: &[Type] = &module.signature(func).results;
        let webs: Webs = Webs::compute(body, results.len(), module, self);
        let mut footprint: Footprint = self.footprint_of_body(body, &webs, module);
        let shows_objects: bool =
            results.iter().any(|ty| ty.is_pointer() || matches!(ty, Type::Opaque(_)))
                || footprint
                    .effects
                    .intersects(Effects::WRITES | Effects::WRITES_WORLD | Effects::THROWS);
        if !shows_objects {
            footprint.effects = footprint.effects.without(Effects::ALLOCATES | Effects::ESCAPES);
        }
        let params = body.params.iter().map(|&param| webs.of(param).as_parameter());
        Summary { footprint, params: params.collect(), results: webs.results().collect() }
    }

    fn footprint_of_body(&self, body: &Body, webs: &Webs, module: &Module) -> Footprint {
        let mut total: Footprint = Footprint::default();
        let mut add = |op: Op, args: &[Value], mut absent: Effects| {
            let object: Option<Value> = args
                .first()
                .copied()
                .filter(|_| (op.is_load() || op.is_store()) && !matches!(op, Op::SetGlobal(_)));
            if object.is_some_and(|it| body.as_const(it).is_none() && webs.of(it).is_new()) {
                absent = absent | Effects::READS | Effects::WRITES;
            }
            if op.effects(module).intersects(Effects::TRAPS) && cannot_trap(body, op, args) {
                absent = absent | Effects::TRAPS;
            }
            // An operator that keeps its operand, and not in the heap, keeps it somewhere unseen.
            let hoards: bool = op.effects(module).intersects(Effects::ESCAPES)
                && !op.effects(module).intersects(Effects::ALLOCATES | Effects::WRITES);
            if hoards || op.makes_finalized(&module.types) {
                total.effects = total.effects | Effects::WRITES_WORLD;
            }
            if op.effects(module).without(absent) != Effects::NONE {
                let mut own: Footprint = self.footprint(op, module);
                if absent.intersects(Effects::READS) {
                    (own.reads, own.writes) = Default::default();
                }
                total.extend(&Footprint { effects: own.effects.without(absent), ..own });
            }
        };
        let mut of_exits: Effects = Effects::NONE;
        for block in body.blocks.values() {
            for inst in &block.insts {
                add(inst.op, &inst.args, if inst.safe { Effects::TRAPS } else { Effects::NONE });
            }
            match block.term.exit {
                Exit::Try(Op::Prim(_)) => {}
                Exit::Try(op) => {
                    let mut handlers = block.term.successors().skip(1);
                    let is_caught: bool =
                        handlers.any(|landing| body.blocks[landing].catches_all());
                    add(
                        op,
                        &block.term.args,
                        if is_caught { Effects::THROWS } else { Effects::NONE },
                    );
                }
                Exit::TailCall(op) => add(op, &block.term.args, Effects::NONE),
                Exit::Throw => of_exits = of_exits | Effects::THROWS | Effects::ESCAPES,
                Exit::Unreachable => of_exits = of_exits | Effects::TRAPS,
                _ => {}
            }
        }
        total.effects = total.effects | of_exits;
        total.endless =
            total.endless || total.effects.intersects(Effects::WRITES_WORLD) || !surely_ends(body);
        total
    }
}

fn surely_ends(body: &Body) -> bool {
    LoopNest::compute(body).is_none_or(|nest| body.form == Form::Ssa && nest.all_finite(body))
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
