//! The memory that nothing can write while one body runs.

use crate::analysis::summaries::Slots;
use crate::flow::Context;
use crate::ir::{Body, Op, Slot};

/// What a body writes, itself and in its calls.
pub(super) struct Unchanged {
    /// By operations that may also initialize an immutable field.
    stored: Slots,
    called: Slots,
}

impl Unchanged {
    pub fn compute(body: &Body, cx: Context<'_>) -> Self {
        let (mut stored, mut called) = (Slots::default(), Slots::default());
        for (op, _) in body.blocks.values().flat_map(|block| block.operations()) {
            let slots = if op.is_store() || op == Op::Yield { &mut stored } else { &mut called };
            slots.extend(&cx.summaries.writes(op, cx.module));
        }
        Self { stored, called }
    }

    /// Whether `slot` keeps its contents in every object, from the time that the body first has it.
    pub fn contains(&self, slot: Slot, cx: Context<'_>) -> bool {
        let survives_calls = cx.summaries.is_frozen(slot, cx.module) || !self.called.contains(slot);
        !cx.module.can_change(slot) || !self.stored.contains(slot) && survives_calls
    }
}
