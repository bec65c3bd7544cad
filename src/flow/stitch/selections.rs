//! Turns a `select` between objects into a branch, so that a join can keep them virtual.
//!
//! `r = select c, p, q` needs both objects for real. `branch c, next(p), next(q)` needs neither.

use rustc_hash::FxHashSet;

use crate::ir::{BlockData, Body, Edge, Exit, Inst, Terminator, Value};

/// Replaces the selections that give `results`. The body stays in SSA form.
pub(super) fn expand(body: &mut Body, results: &FxHashSet<Value>) {
    let is_chosen =
        |inst: &Inst| inst.results.first().is_some_and(|result| results.contains(result));
    for block in body.blocks.keys() {
        while let Some(index) = body.blocks[block].insts.iter().rposition(is_chosen) {
            let data = &mut body.blocks[block];
            let mut rest = data.insts.split_off(index).into_iter();
            let Some(Inst { args, results, pos, .. }) = rest.next() else { break };
            let term = std::mem::take(&mut data.term);
            let after = BlockData {
                params: results.to_vec(),
                insts: rest.collect(),
                term,
                ..BlockData::default()
            };
            let target = body.blocks.push(after);
            let edges = args[1..].iter().map(|&arm| Edge { target, args: [arm][..].into() });
            body.blocks[block].term = Terminator::new(Exit::Branch, &args[..1], edges, pos);
        }
    }
}
