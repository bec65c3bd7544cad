//! What a loop header assumes. `header.rs` guesses it, and `back_edge.rs` checks it.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::guesses::{Claim, Place};
use super::memory::Address;
use super::objects::Object;
use crate::ir::{Block, Value, Values};

/// What a header assumes, and so what every edge back to it must supply.
pub(super) struct Header {
    /// Its output block.
    pub block: Block,
    /// What the input's parameters stand for.
    pub args: Values,
    /// Each parameter of the output block, with its position.
    pub params: FxHashMap<Value, usize>,
    pub objects: FxHashMap<Value, Assumed>,
    /// The objects that the loop knows by the name they had before it.
    pub invariant: Vec<Value>,
    /// The cells that are carried in parameters.
    pub cells: Vec<(Address, Value)>,
}

pub(super) struct Assumed {
    pub object: Rc<Object>,
    pub place: Place,
}

/// The claim that keeps `object`, at `place` in a header, as it is.
pub(super) fn claim_for(object: &Object, place: Place) -> Claim {
    if object.mirror.is_some() { Claim::OnlyReadInLoop(place) } else { Claim::StaysVirtual(place) }
}
