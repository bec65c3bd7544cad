//! Splits a switch that is too long for one `br_table` into a chain of them.

use crate::formats::wasm::limits::CASES;
use crate::ir::{Body, Const, Exit, Inst, Prim, Terminator, Type};

/// The edges of `body` must have no arguments.
pub(super) fn split_long_switches(body: &mut Body) {
    for mut block in body.blocks.keys() {
        while body.blocks[block].term.exit == Exit::Switch
            && body.blocks[block].term.edges.len() > CASES + 1
        {
            let (next, lowered) = (body.add_block(None), body.add_value(Type::I32, None));
            let passed = body.constant(Type::I32, Const::I32(CASES as i32));
            let term = &mut body.blocks[block].term;
            let (index, pos) = (term.args[0], term.pos);
            let rest: Vec<_> = term.edges.drain(CASES..).collect();
            term.edges.push(next.into());
            // The index is unsigned, and at least `CASES` here, so one out of range stays so.
            body.blocks[next].insts.push(Inst::new(Prim::Sub, &[index, passed], &[lowered], pos));
            body.blocks[next].term = Terminator::new(Exit::Switch, &[lowered], rest, pos);
            block = next;
        }
    }
}
