//! Leaving SSA: from block parameters to as few locals, copies and jumps as we can find.
//!
//! Values whose live ranges allow it are merged into classes, and each class becomes one local.
//! What an edge still has to move is a parallel copy. Afterwards only landings have parameters.
//! The approach is that of Boissinot et al., "Revisiting Out-of-SSA Translation for Correctness,
//! Code Quality, and Efficiency".

mod check;
mod classes;
mod constants;
mod copies;
mod grouping;
mod initial;
mod layout;
mod merge;
mod offsets;
mod parallel;
pub(super) mod ranges;
mod runs;
mod segments;
mod sites;

use classes::Classes;
use initial::share_initial_values;
use ranges::Ranges;

use super::phis::place_phis;
use crate::analysis::ControlFlow;
use crate::ir::{Body, Module, Target};

pub use check::{CoalesceError, check_coalescing};
pub use copies::Savings;
pub use grouping::{Group, Grouping, Strategy};
pub use layout::lay_out;
pub(crate) use offsets::rebase_offsets;

/// Turns `body` into mutable locals: [`coalesce`], then [`lay_out`]. If the target has no
/// immediate operands, `const` instructions are placed first, where the fewest will run.
pub fn leave_ssa(body: &mut Body, module: &Module, grouping: &dyn Grouping) -> Savings {
    let savings = coalesce_for(body, grouping, &module.target);
    share_initial_values(body);
    lay_out(body, module);
    savings
}

/// Does what [`leave_ssa`] does, and has [`check_coalescing`] confirm it.
pub fn leave_ssa_checked(
    body: &mut Body,
    module: &Module,
    grouping: &dyn Grouping,
) -> Result<Savings, CoalesceError> {
    place_phis(body);
    let before = body.clone();
    let savings = coalesce_for(body, grouping, &module.target);
    check_coalescing(&before, body)?;
    share_initial_values(body);
    lay_out(body, module);
    Ok(savings)
}

/// Merges the values of `body` into locals, and replaces block parameters by copies.
///
/// The blocks of an SSA body keep their ids, and unreachable ones are emptied. An edge that needs
/// a block for its copies gets a new one at the end. Landings keep their parameters.
pub fn coalesce(body: &mut Body, grouping: &dyn Grouping) -> Savings {
    coalesce_for(body, grouping, &Target::default())
}

fn coalesce_for(body: &mut Body, grouping: &dyn Grouping, target: &Target) -> Savings {
    place_phis(body);
    let flow = &ControlFlow::of(body);
    if !target.immediates {
        constants::place(body, flow);
    }
    let mut ranges = Ranges::compute(body, flow);
    let mut classes = Classes::new(body, &mut ranges, grouping.writes_parameters());
    merge::copies(body, flow, &mut classes, grouping);
    merge::constants(body, &mut ranges, &mut classes, grouping);
    merge::protect_copies(body, &ranges, &mut classes);
    merge::groups(body, &ranges, &mut classes, grouping);
    copies::lower(body, &ranges, &mut classes, target)
}
