//! The baseline: conventional separate passes, with no e-graph and no rule file.
//!
//! It is here to show what the e-graph buys and what it costs, so it shares everything else with
//! that pipeline: the IR, the analyses, the joins of virtual objects, and the later passes.

mod copies;
mod identities;
mod memory;
mod numbering;
mod peepholes;
mod ranges;
mod substitute;

use crate::flow::Context;
use crate::flow::clean::remove_unreachable_blocks;
use crate::ir::Body;

pub(crate) use memory::Memory;

/// Runs the passes that leave the control flow alone, and returns whether they changed anything.
pub(crate) fn scalar_passes(body: &mut Body, cx: Context<'_>) -> bool {
    let flow = remove_unreachable_blocks(body, cx.flow);
    let dominators = flow.dominators();
    copies::propagate(body, dominators)
        | peepholes::apply(body, cx.module, dominators)
        | numbering::number_values(body, cx.module, dominators)
}
