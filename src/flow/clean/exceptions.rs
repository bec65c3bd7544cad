//! Tagged exceptions that need not exist: those that are raised and caught in one body, and those
//! that a handler takes hold of and never uses.

use crate::ir::{BlockData, Body, Catch, Edge, Exit, Module, Op, Terminator, Values};

/// Turns each raise that a landing surely takes into a jump there, and tells whether there were any.
pub(super) fn simplify_exceptions(body: &mut Body, module: &Module) -> bool {
    drop_unused_exceptions(body);
    let mut changed = false;
    for block in body.blocks.keys() {
        if let Some(edge) = caught_by(body, &body.blocks[block].term, module) {
            body.blocks[edge.target].catch = None;
            body.blocks[block].term = Terminator::jump(edge, body.blocks[block].term.pos);
            changed = true;
        }
    }
    changed
}

fn drop_unused_exceptions(body: &mut Body) {
    let takes_hold = |data: &BlockData| data.catch.is_some_and(|catch| catch.with_exception);
    if !body.blocks.values().any(takes_hold) {
        return;
    }
    let uses = body.use_counts();
    for data in body.blocks.values_mut().filter(|data| takes_hold(data)) {
        if data.params.pop_if(|exception| uses[*exception] == 0).is_some() {
            data.catch = data.catch.map(|catch| Catch { with_exception: false, ..catch });
        }
    }
}

/// The edge that does what `term` does, if that raises a tag for a landing which only needs the payload.
fn caught_by(body: &Body, term: &Terminator, module: &Module) -> Option<Edge> {
    let Exit::Try(Op::Opaque(operator)) = term.exit else { return None };
    let raised = *module.tags.raised_by.get(&operator)?;
    for target in term.successors().skip(1) {
        let Catch { tag, with_exception } = body.blocks[target].catch?;
        let args = match tag {
            None => Values::new(),
            Some(tag) if module.tags.are_same(tag, raised)? => term.args.clone(),
            Some(_) => continue,
        };
        return if with_exception { None } else { Some(Edge { target, args }) };
    }
    None
}
