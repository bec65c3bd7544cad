//! Passes that a library user adds. What they leave is always verified.

use std::sync::Arc;

use crate::ir::{Body, Func, Module};

/// One function, as a pass of one's own sees it.
pub struct PassContext<'a> {
    /// Its code, in SSA form. A pass that assigns a value twice sets the form to
    /// [`Locals`](crate::ir::Form::Locals), and phis are then placed for it.
    pub body: &'a mut Body,
    /// Which function it is.
    pub func: Func,
    /// The declarations. Functions are worked on at once, so their code is not in here.
    pub module: &'a Module,
    pub(super) failure: &'a mut Option<String>,
}

impl PassContext<'_> {
    /// Ends the run with [`Error::OwnPass`](crate::Error::OwnPass).
    pub fn fail(self, cause: impl ToString) {
        *self.failure = Some(cause.to_string());
    }
}

#[derive(Clone)]
pub(super) struct OwnPass {
    pub name: &'static str,
    pub run: Arc<dyn Fn(PassContext<'_>) + Send + Sync>,
}
