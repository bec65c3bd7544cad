//! Which operations give the same result in every iteration of a loop, given invariant operands.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

use crate::analysis::summaries::Slots;
use crate::analysis::webs::{Traits, Webs};
use crate::analysis::{ControlFlow, Loop};
use crate::flow::Context;
use crate::ir::{Body, Effects, Inst, Op, Value};

/// The memory that a loop may write.
#[derive(Clone, Default)]
struct Writes {
    /// In objects that may be reachable in several ways.
    shared: Slots,
    /// The webs of private objects that it writes.
    private: FxHashSet<usize>,
}

/// What each loop of a body leaves unchanged.
pub(super) struct Invariants<'a> {
    cx: Context<'a>,
    webs: Webs,
    writes: SecondaryMap<Loop, Writes>,
}

impl<'a> Invariants<'a> {
    pub(super) fn compute(body: &Body, flow: &ControlFlow, cx: Context<'a>) -> Self {
        let mut found = Self { cx, webs: cx.webs(body), writes: SecondaryMap::new() };
        for &block in flow.cfg().order() {
            let Some(of) = flow.loops().innermost(block) else { continue };
            for (op, args) in body.blocks[block].operations() {
                found.record(body, of, op, args);
            }
        }
        for of in flow.loops().iter() {
            if let Some(parent) = flow.loops().parent(of) {
                let Writes { shared, private } = found.writes[of].clone();
                found.writes[parent].shared.extend(&shared);
                found.writes[parent].private.extend(private);
            }
        }
        found
    }

    /// Whether `inst` would do the same in every iteration of `of` if its operands were the same.
    pub(super) fn is_steady(&self, body: &Body, of: Loop, inst: &Inst) -> bool {
        let Context { module, summaries, .. } = self.cx;
        let loaded = if inst.op.is_load() { inst.op.slot(&module.types) } else { None };
        match loaded {
            None => summaries.effects(inst.op, module).is_functional(),
            Some(slot) if !module.can_change(slot) => true,
            Some(slot) => match inst.args.first().and_then(|&it| self.private_web(body, it)) {
                Some(web) => !self.writes[of].private.contains(&web),
                None => !self.writes[of].shared.contains(slot),
            },
        }
    }

    fn private_web(&self, body: &Body, value: Value) -> Option<usize> {
        let is_object = body.ty(value).is_pointer() && body.as_const(value).is_none();
        let web = self.webs.of(value);
        (is_object && web.is_new() && !web.traits.intersects(Traits::ESCAPES))
            .then(|| self.webs.id(value))
    }

    fn record(&mut self, body: &Body, of: Loop, op: Op, args: &[Value]) {
        let Context { module, summaries, .. } = self.cx;
        if !summaries.effects(op, module).intersects(Effects::WRITES) {
            return;
        }
        let private: Vec<usize> =
            args.iter().filter_map(|&it| self.private_web(body, it)).collect();
        // A stored value escapes, so a private operand of a store is its object.
        if !op.is_store() || private.is_empty() {
            self.writes[of].shared.extend(&summaries.writes(op, module));
        }
        self.writes[of].private.extend(private);
    }
}
