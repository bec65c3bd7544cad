//! What the reader knows of a `block`, `loop`, `if` or `try` until its `end`.

use smallvec::SmallVec;

use super::sites::Sites;
use crate::ir::{Block, Catch, Type, Value, Values};

pub(super) type TypeList = SmallVec<[Type; 2]>;

/// An open construct.
#[derive(Default)]
pub(super) struct Frame {
    /// What a branch to it carries.
    pub carried: TypeList,
    /// Where a branch to it leads, once there is one.
    pub label: Option<Block>,
    pub is_loop: bool,
    /// The height of the stack below its parameters.
    pub height: usize,
    /// The arm of an `if` that is still to come, and the parameters that it starts with.
    pub otherwise: Option<(Block, Values)>,
    /// The frame whose clauses are the first to see an exception raised directly in this one.
    pub catcher: Option<usize>,
    /// The sites for which this frame's clauses are next.
    pub sites: Sites,
    /// The clauses of a `try_table`, each with the depth of its label.
    pub clauses: Vec<(Catch, u32)>,
    /// The landings that lead to the current arm of a legacy `try`.
    pub landings: Vec<Block>,
    /// The variable in which they leave the exception, once a `rethrow` has asked for it.
    pub exception: Option<Value>,
}

impl Frame {
    pub(super) fn of_function(results: &[Type]) -> Self {
        Self { carried: results.into(), ..Self::default() }
    }
}
