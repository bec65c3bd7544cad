//! Tidying SSA: what any pass may leave behind and no rule can see.
//!
//! Nothing here folds a constant or removes a loop. Each part keeps the body in SSA form and the
//! surviving blocks in their order.

mod blocks;
mod dead_code;
mod exceptions;
mod params;

pub(crate) use blocks::{remove_unreachable_blocks, simplify_blocks};
pub(crate) use dead_code::{must_run, remove_dead_code, sweep};
pub(crate) use params::{remove_trivial_params, remove_trivial_params_if};

use crate::analysis::FlowCache;
use crate::ir::{Body, Module};

/// Each round strips one more level from a nest of branches that decide nothing.
const MAX_ROUNDS: usize = 8;

/// Removes dead code, trivial parameters, and blocks and branches that do nothing, from SSA.
///
/// Returns whether a parameter was replaced by another value, or a raise by a jump, after
/// which rules may find more.
pub fn clean_up(body: &mut Body, module: &Module) -> bool {
    tidy(body, module, &FlowCache::default())
}

/// [`clean_up`], sharing the control flow with the passes before and after it.
pub(crate) fn tidy(body: &mut Body, module: &Module, cache: &FlowCache) -> bool {
    let mut replaced = false;
    for _ in 0..MAX_ROUNDS {
        let flow = remove_unreachable_blocks(body, cache);
        replaced |= remove_trivial_params(body, module, flow.cfg());
        remove_dead_code(body, module, flow.cfg());
        let dropped_uses = simplify_blocks(body, flow.cfg(), cache);
        let caught = exceptions::simplify_exceptions(body, module);
        replaced |= caught;
        if !dropped_uses && !caught {
            break;
        }
    }
    replaced
}
