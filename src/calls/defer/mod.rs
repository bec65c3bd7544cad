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

use self::plan::Deferral;
use super::unbox::has_private;
use crate::flow::{Context, place_phis};
use crate::ir::{Body, Form};

/// Allocations of one body that can be deferred together.
pub(crate) struct Deferrals(Vec<Deferral>);

impl Deferrals {
    pub fn find(body: &Body, cx: Context<'_>) -> Option<Self> {
        let deferrals = plan::deferrals(body, cx);
        if deferrals.is_empty() { None } else { Some(Self(deferrals)) }
    }

    pub fn apply(&self, body: &mut Body, cx: Context<'_>) {
        edit::defer(body, &self.0, cx.module);
        body.form = Form::Locals;
        place_phis(body);
    }

    /// Whether the stand-ins are gone from `body`, now that it has been simplified.
    pub fn succeeded(&self, body: &Body, cx: Context<'_>) -> bool {
        !has_private(body, cx, |ty| self.0.iter().any(|it| it.shape.ty == ty))
    }
}
