//! Leads the edges of a crowded join through a tree of small joins.
//!
//! Where each of n edges assigns one of n variables, as the cases of a state machine do, one join
//! needs n arguments on every edge. Edges that lie close together agree on most variables, so in a
//! tree each variable has phis only on its way to the root, and the arguments number n log n.

use cranelift_entity::SecondaryMap;

use crate::analysis::{ControlFlow, Incoming};
use crate::budgets::linear::{CROWDED_JOIN, FUNNEL_WIDTH};
use crate::ir::{Block, Body, Edge, Terminator, Value};

/// Gives a tree to each join that `phis` would crowd, and tells whether there were any.
pub(super) fn funnel_crowded_joins(
    body: &mut Body,
    flow: &ControlFlow,
    phis: &[(Value, Block)],
) -> bool {
    if phis.len() <= CROWDED_JOIN {
        return false;
    }
    let (cfg, blocks) = (flow.cfg(), body.blocks.len());
    let mut counts: SecondaryMap<Block, usize> = body.block_table();
    phis.iter().for_each(|&(_, join)| counts[join] += 1);
    for &join in cfg.order() {
        if counts[join].min(cfg.incoming(join).len()) > CROWDED_JOIN {
            let mut edges = cfg.incoming(join).to_vec();
            edges.sort_by_key(|edge| flow.dominators().position(edge.from));
            // A join of edges from inside a loop and from outside would become its header.
            let (back, forward) =
                edges.into_iter().partition(|edge| cfg.is_retreating(edge.from, join));
            funnel(body, join, back);
            funnel(body, join, forward);
        }
    }
    body.blocks.len() > blocks
}

fn funnel(body: &mut Body, join: Block, mut edges: Vec<Incoming>) {
    while edges.len() > FUNNEL_WIDTH {
        edges = edges.chunks(FUNNEL_WIDTH).map(|group| gather(body, join, group)).collect();
    }
}

/// Has `edges` meet in a new block on their way to `join`, and gives the one edge that is left.
fn gather(body: &mut Body, join: Block, edges: &[Incoming]) -> Incoming {
    if let &[only] = edges {
        return only;
    }
    let block = body.add_block(None);
    let params = body.blocks[join].params.clone();
    let params: Vec<Value> = params.iter().map(|&it| body.import(body.values[it])).collect();
    let pos = body.blocks[edges[0].from].term.pos;
    body.blocks[block].term = Terminator::jump(Edge::new(join, &params), pos);
    body.blocks[block].params = params;
    for edge in edges {
        edge.edge_mut(body).target = block;
    }
    Incoming { from: block, index: 0 }
}
