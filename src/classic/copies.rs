//! Copy propagation. A copy that changes the static type is left to the memory pass, which keeps
//! track of types.

use super::substitute::substitute;
use crate::analysis::Dominators;
use crate::ir::{Body, Op};

/// Replaces each copy by its source, and returns whether there were any.
pub(super) fn propagate(body: &mut Body, dominators: &Dominators) -> bool {
    substitute(body, dominators, |body, _, inst| {
        let is_copy = matches!(inst.op, Op::SameAs | Op::Const);
        (is_copy && body.ty(inst.args[0]) == body.ty(inst.results[0])).then(|| inst.args[0])
    })
}
