//! The dataflow layer: everything about control flow. It never names egg.

pub(crate) mod clean;
mod context;
mod conversions;
mod dead_stores;
mod leave;
pub(crate) mod loops;
mod narrow;
mod phis;
mod remarks;
mod sink;
pub(crate) mod spill;
mod split;
pub(crate) mod stitch;
mod unchanged;

pub use clean::clean_up;
pub(crate) use context::Context;
pub(crate) use conversions::convert_on_edges;
pub(crate) use dead_stores::remove_dead_stores;
pub(crate) use leave::rebase_offsets;
pub use leave::{
    CoalesceError, Group, Grouping, Savings, Strategy, check_coalescing, coalesce, lay_out,
    leave_ssa, leave_ssa_checked,
};
pub(crate) use narrow::narrow_params;
pub use phis::place_phis;
pub(crate) use phis::{place_phis_to_read, try_place_phis};
pub use remarks::{Cause, Fate, Reason, Remark};
pub(crate) use sink::sink;
pub(crate) use spill::{Frame, keeping_holds, list_holds};
pub(crate) use split::{Splits, is_renewed_in_loop};
pub use stitch::Counts;
pub(crate) use stitch::{Cursor, Engine, Stitched, stitch};
