//! The baseline: conventional separate passes, with no e-graph and no rule file.
//!
//! It is here to show what the e-graph buys and what it costs, so it shares everything else with
//! that pipeline: the IR, the analyses, the joins of virtual objects, and the later passes.

mod copies;
mod identities;
mod memory;
mod numbering;
mod peepholes;
mod substitute;

use crate::analysis::Dominators;
use crate::flow::clean::remove_unreachable_blocks;
use crate::flow::{self, Context, Stitched};
use crate::ir::{Body, Module};
use memory::Memory;

/// Each round can only simplify, so this bound matters for long chains of dependent gains alone.
const MOST_ROUNDS: usize = 8;

/// Runs the passes on `body`, which is in SSA form, until nothing changes.
///
/// The operations that it duplicates are taken from `budget`. It returns the record of each walk.
pub(crate) fn simplify(body: &mut Body, cx: Context<'_>, budget: &mut usize) -> Vec<Stitched> {
    let mut walks = Vec::new();
    scalar_passes(body, cx.module);
    flow::clean_up(body, cx.module);
    for _ in 0..MOST_ROUNDS {
        let mut memory = Memory::default();
        let stitched = flow::stitch(body, cx, &mut memory, budget);
        let mut changed = stitched.unfinished;
        walks.push(stitched);
        changed |= scalar_passes(body, cx.module);
        changed |= flow::clean_up(body, cx.module);
        changed |= flow::remove_dead_stores(body, cx, &mut memory);
        if !changed {
            break;
        }
    }
    walks
}

/// Runs the passes that leave the control flow alone, and returns whether they changed anything.
fn scalar_passes(body: &mut Body, module: &Module) -> bool {
    let cfg = remove_unreachable_blocks(body);
    let dominators = Dominators::compute(&cfg);
    copies::propagate(body, &dominators)
        | peepholes::apply(body, module, &dominators)
        | numbering::number_values(body, module, &dominators)
}
