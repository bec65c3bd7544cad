//! The body being rewritten, with what every walk over it wants to know in advance.
//!
//! A walk only learns about code that it has passed. These questions look ahead: what will this loop
//! write, is this object used again, is it sure to be needed? Each is worked out when first asked,
//! since most bodies have no virtual object that crosses an edge.

use std::cell::{OnceCell, RefCell};
use std::hash::BuildHasher;
use std::rc::Rc;

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::analysis::counters::Induction;
use crate::analysis::{ControlFlow, Loop, possibly_undefined};
use crate::flow::Context;
use crate::ir::{Block, Body, Effects, Inst, Intrinsic, Op, Slot, Value};

/// A loop with more different calls than this is taken to write everything.
const MOST_WRITERS: usize = 16;
/// How many blocks may be visited for exact liveness, per block of the body.
const LIVENESS_EFFORT: usize = 64;
/// How many instructions at the end of a block are searched for an escape.
const MOST_SCANNED: usize = 128;

/// What the code of a loop may write.
#[derive(Clone, Default)]
pub(super) struct Writes {
    /// One bit, by hash, for each slot that is stored to.
    stored: u128,
    /// The calls and opaque operators that write.
    writers: SmallVec<[Op; 2]>,
    pub effects: Effects,
}

impl Writes {
    fn bit(slot: Slot) -> u128 {
        1 << (FxBuildHasher.hash_one(slot) % 127)
    }

    fn add_writer(&mut self, op: Op) {
        if self.writers.len() <= MOST_WRITERS && !self.writers.contains(&op) {
            self.writers.push(op);
        }
    }

    pub fn stores(&self, slot: Slot) -> bool {
        self.stored & Self::bit(slot) != 0
    }

    pub fn clobbers(&self, cx: Context<'_>, slot: Slot) -> bool {
        if self.writers.len() > MOST_WRITERS {
            return cx.module.can_change(slot);
        }
        self.writers.iter().any(|&op| cx.summaries.may_write(op, slot, cx.module))
    }
}

/// Where one pointer is defined and used.
#[derive(Clone, Default)]
struct Uses {
    defined: PackedOption<Block>,
    /// The other blocks that use it.
    blocks: Vec<Block>,
    /// The last block, in dominator order, where it is used for more than reading.
    last_pinned: PackedOption<Block>,
}

/// Live ranges, found only for the few values that carry a virtual object over an edge.
#[derive(Default)]
struct LiveRanges {
    /// The sorted blocks where each value is live on entry; none if that took too long.
    ranges: FxHashMap<Value, Option<Vec<Block>>>,
    visitor: SecondaryMap<Block, Option<Value>>,
    effort: usize,
}

pub(super) struct Input<'a> {
    pub cx: Context<'a>,
    pub body: &'a Body,
    pub size: usize,
    pub flow: Rc<ControlFlow>,
    /// The results of the allocations that are not to be put off.
    pub made_in_place: &'a EntitySet<Value>,
    writes: OnceCell<SecondaryMap<Loop, Writes>>,
    uses: OnceCell<SecondaryMap<Value, Uses>>,
    live: RefCell<LiveRanges>,
    undefined: OnceCell<FxHashSet<Value>>,
    induction: OnceCell<Induction>,
    use_counts: OnceCell<SecondaryMap<Value, u32>>,
}

/// Whether operand `index` of `op` is only looked at: not written, kept or told from others.
pub(super) fn only_reads(op: Op, index: usize) -> bool {
    match op {
        Op::SameAs | Op::PtrAdd | Op::PtrEq => true,
        Op::CastPointer(_) | Op::CheckedCast(_) | Op::IsInstance(_) => true,
        _ => op.is_load() && index == 0,
    }
}

/// Whether `inst` needs its operand `index` as a real object.
pub(super) fn lets_escape(inst: &Inst, index: usize) -> bool {
    let is_target = index == 0 && inst.args.len() > 1 && inst.op.is_store();
    let is_managed =
        matches!(inst.op, Op::Free | Op::IncRef | Op::DecRef | Op::KeepAlive | Op::Select);
    !(is_target || is_managed || only_reads(inst.op, index))
}

impl<'a> Input<'a> {
    pub fn new(cx: Context<'a>, body: &'a Body, made_in_place: &'a EntitySet<Value>) -> Self {
        let (writes, uses, live, undefined, induction, use_counts) = Default::default();
        Self {
            cx,
            body,
            size: body.size(),
            flow: cx.flow.of(body),
            made_in_place,
            writes,
            uses,
            live,
            undefined,
            induction,
            use_counts,
        }
    }

    /// The loop that `header` heads, unless it can also be entered elsewhere.
    pub fn natural_loop(&self, header: Block) -> Option<Loop> {
        if self.flow.is_only_entry(header) { self.flow.loops().headed_by(header) } else { None }
    }

    pub fn writes(&self, of: Loop) -> &Writes {
        &self.writes.get_or_init(|| self.find_writes())[of]
    }

    fn find_writes(&self) -> SecondaryMap<Loop, Writes> {
        let Context { module, summaries, .. } = self.cx;
        let mut all: SecondaryMap<Loop, Writes> = SecondaryMap::new();
        for &block in self.flow.cfg().order() {
            let Some(inside) = self.flow.loops().innermost(block) else { continue };
            let data = &self.body.blocks[block];
            for op in data.insts.iter().map(|inst| inst.op).chain(data.term.op()) {
                let effects = summaries.effects(op, module);
                all[inside].effects = all[inside].effects | effects;
                if effects.intersects(Effects::WRITES) {
                    // A fill or a copy may turn into stores, which reach virtual arrays.
                    if let Some(array) = op.intrinsic(module).and_then(Intrinsic::written)
                        && let Some(slot) = Op::SetItem(array).slot(&module.types)
                    {
                        all[inside].stored |= Writes::bit(slot);
                    }
                    match op.slot(&module.types) {
                        Some(slot) => all[inside].stored |= Writes::bit(slot),
                        None => all[inside].add_writer(op),
                    }
                }
            }
        }
        for inner in self.flow.loops().iter() {
            let Some(outer) = self.flow.loops().parent(inner) else { continue };
            let Writes { stored, writers, effects } = all[inner].clone();
            all[outer].effects = all[outer].effects | effects;
            all[outer].stored |= stored;
            writers.into_iter().for_each(|op| all[outer].add_writer(op));
        }
        all
    }

    fn uses(&self, value: Value) -> &Uses {
        &self.uses.get_or_init(|| self.find_uses())[value]
    }

    fn find_uses(&self) -> SecondaryMap<Value, Uses> {
        let mut all: SecondaryMap<Value, Uses> = self.body.value_table();
        let is_pointer = |value: &Value| self.body.ty(*value).is_pointer();
        for &block in self.flow.dominators().preorder() {
            let data = &self.body.blocks[block];
            for value in data.defs().filter(is_pointer) {
                all[value].defined = block.into();
            }
            let mut note = |value: Value, pins: bool| {
                let uses = &mut all[value];
                if uses.defined.is_none() {
                    return;
                }
                if uses.defined != block.into() && uses.blocks.last() != Some(&block) {
                    uses.blocks.push(block);
                }
                if pins {
                    uses.last_pinned = block.into();
                }
            };
            for inst in &data.insts {
                (0..).zip(&inst.args).for_each(|(at, &arg)| note(arg, !only_reads(inst.op, at)));
            }
            data.term.args.iter().for_each(|&arg| note(arg, true));
            data.term.edges.iter().flat_map(|edge| &edge.args).for_each(|&arg| note(arg, false));
        }
        all
    }

    /// Whether `value` is unassigned on some path, so that no load from it may run ahead of time,
    /// whatever its type says.
    pub fn may_be_undefined(&self, value: Value) -> bool {
        self.undefined.get_or_init(|| possibly_undefined(self.body)).contains(&value)
    }

    pub fn induction(&self) -> &Induction {
        self.induction.get_or_init(|| Induction::new(self.body, self.flow.clone()))
    }

    /// Whether `value` is a parameter of `block` with just one use.
    pub fn is_used_once(&self, value: Value, block: Block) -> bool {
        let counts = self.use_counts.get_or_init(|| self.body.use_counts());
        counts[value] == 1
            && self.induction().definitions.block(value) == Some(block)
            && self.induction().definitions.index(value).is_none()
    }

    /// Whether `value` is surely used for more than reading, at or after `block`.
    pub fn is_pinned_after(&self, value: Value, block: Block) -> bool {
        let pinned = self.uses(value).last_pinned.expand();
        pinned.is_some_and(|pinned| self.flow.dominators().dominates(block, pinned))
    }

    /// Whether `value` is passed on, stored or returned in `block`, within a few operations of its end.
    pub fn escapes_at_once(&self, value: Value, block: Block) -> bool {
        let data = &self.body.blocks[block];
        let gives_away = |inst: &Inst| {
            (0..inst.args.len()).any(|index| inst.args[index] == value && lets_escape(inst, index))
        };
        data.term.args.contains(&value)
            || data.insts.iter().rev().take(MOST_SCANNED).any(gives_away)
    }

    /// Whether the pointer `value` may be used at or after the start of `block`.
    pub fn is_live_in(&self, value: Value, block: Block) -> bool {
        let Uses { defined, blocks, .. } = self.uses(value);
        let Some(defined) = defined.expand() else { return false };
        if blocks.is_empty()
            || defined == block
            || !self.flow.dominators().dominates(defined, block)
        {
            return false;
        }
        let LiveRanges { ranges, visitor, effort } = &mut *self.live.borrow_mut();
        let range = ranges.entry(value).or_insert_with(|| {
            let mut range = Vec::new();
            let mut pending = blocks.to_vec();
            while let Some(block) = pending.pop() {
                *effort += 1;
                if *effort > LIVENESS_EFFORT * (self.body.blocks.len() + 1000) {
                    return None;
                }
                if block != defined && visitor[block].replace(value) != Some(value) {
                    range.push(block);
                    pending.extend(self.flow.cfg().predecessors(block));
                }
            }
            range.sort_unstable();
            Some(range)
        });
        range.as_ref().is_none_or(|range| range.binary_search(&block).is_ok())
    }
}
