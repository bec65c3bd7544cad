//! What follows from all the code of a module together: objects that can be made once, and fields
//! that nothing reads.

mod constants;
mod share;
mod unread;

pub(crate) use self::share::{share_objects, sharing};
pub(crate) use self::unread::{clear_fields, unread_stores};
