//! Moving invariant operations out of loops.
//!
//! An operation that cannot fail moves from anywhere. One that can fail moves only if the first
//! iteration was sure to run it, with nothing before it that the failure would now cut off.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

use super::copy::{preheader, with_preheaders};
use super::invariants::Invariants;
use crate::analysis::counters::Induction;
use crate::analysis::summaries::cannot_trap;
use crate::analysis::{Loop, possibly_undefined};
use crate::flow::Context;
use crate::ir::{Block, Body, Effects, Exit, Inst, Op, Value};

/// What may have happened between the start of an iteration and some point in it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Before {
    Nothing,
    /// Output or stores, but the point is sure to be reached.
    Effects,
    /// The point may not be reached.
    Anything,
}

/// Moves invariant operations to the block before their loop.
pub(crate) fn hoist_invariants(body: &mut Body, cx: Context<'_>) -> bool {
    with_preheaders(body, cx, |body, induction| {
        let (flow, loops) = (&induction.flow, induction.flow.loops());
        let mut own_blocks: SecondaryMap<Loop, Vec<Block>> = SecondaryMap::new();
        for &block in flow.cfg().order() {
            if let Some(of) = loops.innermost(block) {
                own_blocks[of].push(block);
            }
        }
        let (invariants, doubtful) =
            (Invariants::compute(body, flow, cx), possibly_undefined(body));
        let mut hoister =
            Hoister { cx, induction, invariants, doubtful, moved_to: SecondaryMap::new() };
        let mut changed = false;
        for of in loops.iter() {
            let hoisted = hoister.take_invariants(body, of, &own_blocks[of]);
            changed |= !hoisted.is_empty();
            body.blocks[preheader(flow, of)].insts.extend(hoisted);
        }
        changed
    })
}

struct Hoister<'a> {
    cx: Context<'a>,
    induction: &'a Induction,
    invariants: Invariants<'a>,
    doubtful: FxHashSet<Value>,
    moved_to: SecondaryMap<Value, Option<Block>>,
}

impl Hoister<'_> {
    fn take_invariants(&mut self, body: &mut Body, of: Loop, blocks: &[Block]) -> Vec<Inst> {
        let flow = &self.induction.flow;
        let spine: FxHashSet<Block> = flow.spine(of).into_iter().collect();
        let mut hoisted = Vec::new();
        let mut before = Before::Nothing;
        for &block in blocks {
            let mut insts = std::mem::take(&mut body.blocks[block].insts);
            let moves = |inst: &mut Inst| {
                let here = if spine.contains(&block) { before } else { Before::Anything };
                let moves = inst.args.iter().all(|&arg| self.is_invariant(of, arg))
                    && self.invariants.is_steady(body, of, inst)
                    && here <= self.tolerance(body, inst);
                if moves {
                    inst.safe = false;
                    let to = Some(preheader(flow, of));
                    inst.results.iter().for_each(|&it| self.moved_to[it] = to);
                } else {
                    before = before.max(self.after(body, inst));
                }
                moves
            };
            hoisted.extend(insts.extract_if(.., moves));
            body.blocks[block].insts = insts;
            let goes_on =
                |to: Block| flow.loops().innermost(to) == Some(of) && !flow.cfg().is_header(to);
            let term = &body.blocks[block].term;
            if matches!(term.exit, Exit::Try(_)) || !term.successors().all(goes_on) {
                before = Before::Anything;
            }
        }
        hoisted
    }

    fn is_invariant(&self, of: Loop, value: Value) -> bool {
        match self.moved_to[value] {
            Some(block) => !self.induction.flow.loops().contains(of, block),
            None => self.induction.is_invariant(of, value),
        }
    }

    fn traps(&self, body: &Body, inst: &Inst) -> bool {
        self.cx.summaries.effects(inst.op, self.cx.module).intersects(Effects::TRAPS)
            && !cannot_trap(body, inst.op, &inst.args)
    }

    /// The most that `inst` can be moved across.
    fn tolerance(&self, body: &Body, inst: &Inst) -> Before {
        // Other operations may rely on an earlier test, and fault without it.
        let is_harmless = match inst.op {
            Op::Prim(_) | Op::PtrAdd | Op::Select | Op::PtrEq | Op::GetGlobal(_) => true,
            // Without checks, a class test may be a load that only suits the objects which get to it.
            Op::IsInstance(_) => !self.cx.module.target.unchecked,
            _ => false,
        };
        if self.traps(body, inst) || inst.args.iter().any(|arg| self.doubtful.contains(arg)) {
            Before::Nothing
        } else if is_harmless && !self.cx.module.target.few_registers {
            Before::Anything
        } else {
            Before::Effects
        }
    }

    fn after(&self, body: &Body, inst: &Inst) -> Before {
        let effects = self.cx.summaries.effects(inst.op, self.cx.module);
        let may_stall = effects.intersects(Effects::THROWS | Effects::WRITES_WORLD);
        if !inst.safe && self.traps(body, inst) || may_stall && inst.op != Op::Print {
            Before::Anything
        } else if effects.intersects(Effects::WRITES | Effects::WRITES_WORLD)
            || inst.op.makes_finalized(&self.cx.module.types)
        {
            Before::Effects
        } else {
            Before::Nothing
        }
    }
}
