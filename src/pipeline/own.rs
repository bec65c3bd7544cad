//! Passes and extractors that a library user adds. What they leave is always verified.

use std::error::Error;
use std::sync::Arc;

use super::panics::catching;
use crate::ir::{Body, Func, Module};
use crate::region::{Choices, EGraph, Extractor, Picks};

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

/// Blames a panic on the extractor, where it would be taken for a bug in eggress.
pub(super) struct OwnExtractor<E>(pub E);

impl<E: Extractor> Extractor for OwnExtractor<E> {
    fn pick(
        &self,
        choices: &Choices,
        egraph: &EGraph,
    ) -> Result<Picks, Box<dyn Error + Send + Sync>> {
        catching(|| self.0.pick(choices, egraph))?
    }

    fn overrules_prices(&self) -> bool {
        self.0.overrules_prices()
    }
}
