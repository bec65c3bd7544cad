//! A body that does the same, and whose SSA form is small: a loop round one `switch`.
//!
//! It is slower, so it only stands in for the analyses, where a function is left as it was.

use crate::analysis::Cfg;
use crate::ir::{Block, Body, Const, Edge, Exit, Inst, Op, Pos, Terminator, Type};

/// Leads every edge into a join through one dispatching block, which is then the only join.
pub(super) fn flatten(body: &mut Body) {
    let cfg = Cfg::compute(body);
    let (hub, state) = (body.add_block(None), body.add_value(Type::I32, None));
    let joins = cfg.order().iter().copied().filter(|&block| cfg.incoming(block).len() > 1);
    let joins: Vec<Block> = joins.collect();
    for (number, &join) in (0..).zip(&joins) {
        let number = body.constant(Type::I32, Const::I32(number));
        let params = std::mem::take(&mut body.blocks[join].params);
        for edge in cfg.incoming(join) {
            let stub = body.add_block(None);
            let data = &mut body.blocks[stub];
            data.params = params.clone();
            data.insts.push(Inst::new(Op::Const, &[number], &[state], Pos::default()));
            data.term = Terminator::jump(hub, Pos::default());
            edge.edge_mut(body).target = stub;
        }
    }
    let cases = joins.into_iter().map(Edge::from);
    body.blocks[hub].term = Terminator::new(Exit::Switch, &[state], cases, Pos::default());
}
