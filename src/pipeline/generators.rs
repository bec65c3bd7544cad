//! Lowers the generators, with the passes between the rounds that let frames dissolve.

use super::across;
use super::names::Pass;
use super::session::Session;
use crate::flow::spill::Spiller;
use crate::ir::Module;

pub(super) fn spill(session: &Session<'_>, module: &mut Module) {
    let mut spiller: Spiller = Spiller::new(module, session.options.verify_each);
    // A pass that is asked for by name shows only its own work.
    let is_alone: bool = session.options.passes.is_some();
    while !spiller.is_done() && !session.has_failed() {
        if !is_alone && spiller.awaits_inlining(module) {
            across::run(session, module, Pass::Spill);
        }
        session.guard(Pass::Spill, || spiller.round(module).map_err(|fault| fault.to_string()));
        session.each(module, Pass::Spill, |_| {});
        if !is_alone {
            super::run_pass(session, module, Pass::Regions);
        }
    }
    session.add_frames(spiller.frames);
}
