//! Deferring an allocation past the joins where it meets other objects.
//!
//! The walk over the regions must know which objects are virtual, so it gives up on one that may or
//! may not be in a variable, unless a little code can be duplicated. Here the program finds out as
//! it runs. Each such variable gets a flag that says "it is the new object", and then holds null.
//! The object's fields are in a *stand-in* that meets no other object, so the next walk removes it.
//! A real copy is made where the object escapes, once at most.
//!
//! The new code is kept only if the stand-ins are really gone, so no path allocates more than it did.

mod edit;
mod plan;

use super::unbox::has_private;
use super::{Step, Work};
use crate::flow::place_phis;
use crate::ir::{Form, HeapType};

/// Objects that share a variable are deferred in different rounds, and so is one held by another.
const ROUNDS: usize = 3;

pub(super) fn defer_allocations(work: &mut Work<'_>) {
    for _ in 0..ROUNDS {
        let deferrals = plan::deferrals(work.body(), work.scope());
        if deferrals.is_empty() {
            return;
        }
        let before = work.body().clone();
        let applied = work.apply(Step::Defer, |body, scope| {
            edit::defer(body, &deferrals, scope.module);
            body.form = Form::Locals;
            place_phis(body);
            true
        });
        work.settle();
        let is_deferred = |ty: HeapType| deferrals.iter().any(|it| it.shape.ty == ty);
        if !applied || has_private(work.body(), work.scope(), is_deferred) {
            return work.restore(before);
        }
    }
}
