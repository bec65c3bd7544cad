//! The direct calls in a body, whether instructions, `Try`s or tail calls.

use crate::ir::{Block, Body, Exit, Func, Op, Pos, Value};

/// A direct call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Site {
    pub(super) block: Block,
    /// Its place among the instructions; their number, if it is the terminator.
    pub(super) index: usize,
    pub(super) callee: Func,
}

impl Site {
    /// The direct calls of `body`, in layout order.
    pub(super) fn all(body: &Body) -> impl Iterator<Item = Self> {
        body.blocks.iter().flat_map(|(block, data)| {
            data.operations().enumerate().filter_map(move |(index, (op, _))| match op {
                Op::Call(callee) => Some(Self { block, index, callee }),
                _ => None,
            })
        })
    }

    /// The terminator's kind, if the call is the terminator.
    pub(super) fn exit(self, body: &Body) -> Option<Exit> {
        let data = &body.blocks[self.block];
        if self.index == data.insts.len() { Some(data.term.exit) } else { None }
    }

    pub(super) fn op_mut(self, body: &mut Body) -> Option<&mut Op> {
        let data = &mut body.blocks[self.block];
        match (data.insts.get_mut(self.index), &mut data.term.exit) {
            (Some(inst), _) => Some(&mut inst.op),
            (None, Exit::Try(op) | Exit::TailCall(op)) => Some(op),
            _ => None,
        }
    }

    pub(super) fn pos(self, body: &Body) -> Pos {
        let data = &body.blocks[self.block];
        data.insts.get(self.index).map_or(data.term.pos, |inst| inst.pos)
    }

    pub(super) fn args(self, body: &Body) -> &[Value] {
        let data = &body.blocks[self.block];
        data.insts.get(self.index).map_or(&data.term.args, |inst| &inst.args)
    }

    /// The variables that receive the results. A tail call has none.
    pub(super) fn results(self, body: &Body) -> &[Value] {
        let data = &body.blocks[self.block];
        match (data.insts.get(self.index), data.term.successors().next()) {
            (Some(inst), _) => &inst.results,
            (None, Some(landing)) => &body.blocks[landing].params,
            (None, None) => &[],
        }
    }
}
