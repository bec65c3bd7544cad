//! Guarding: testing for the likely targets of an indirect call, and calling those directly.
//!
//! The old call stays as the last resort, so any list of guards is right. `targets.rs` finds what
//! can be tested, `policy.rs` chooses, and `edit.rs` carries out whatever it is given.

mod edit;
mod policy;
mod targets;

pub(crate) use self::edit::add_guards;
pub(crate) use self::policy::{grant, guarded_calls};
pub(crate) use self::targets::Targets;
