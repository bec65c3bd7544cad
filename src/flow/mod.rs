//! The dataflow layer: everything about control flow. It never names egg.

pub(crate) mod clean;
mod leave;
pub(crate) mod loops;
mod offsets;
mod phis;
pub(crate) mod shape;
mod sink;
pub(crate) mod spill;

pub use clean::clean_up;
pub use leave::{
    CoalesceError, Group, Grouping, Savings, Strategy, check_coalescing, coalesce, lay_out,
    leave_ssa, leave_ssa_checked,
};
pub(crate) use offsets::rebase_offsets;
pub use phis::place_phis;
pub(crate) use sink::sink;
mod dead_stores;
mod remarks;
mod stitch;

pub(crate) use dead_stores::remove_dead_stores;
pub use remarks::{Cause, Fate, Reason, Remark};
pub(crate) use spill::{Frame, list_holds};
pub use stitch::Counts;
pub(crate) use stitch::{Address, Contents, Context, Engine, Region, Stitched, StoreFate, stitch};
