//! Where the copies of an edge go.
//!
//! They go before a jump, or at the top of a target with no other way in. Failing that they go
//! before the branch, if its other edge cannot tell and that is no dearer, and only as a last
//! resort in a block of their own.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

use super::classes::Classes;
use super::parallel::Move;
use super::ranges::Ranges;
use crate::analysis::{ControlFlow, Incoming, is_less};
use crate::ir::{Block, Body, Exit, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Site {
    Source,
    Target(Block),
    NewBlock,
}

/// What one edge still has to move, and where.
pub(super) struct Transfer {
    pub(super) edge: Incoming,
    pub(super) moves: Vec<Move>,
    pub(super) site: Site,
}

impl Transfer {
    /// The moves of `edge`, in the place that is always right for them.
    pub(super) fn new(body: &Body, flow: &ControlFlow, edge: Incoming, moves: Vec<Move>) -> Self {
        let site = match target(body, edge) {
            _ if body.blocks[edge.from].term.exit == Exit::Jump => Site::Source,
            target if flow.cfg().incoming(target).len() == 1 => Site::Target(target),
            _ => Site::NewBlock,
        };
        Self { edge, moves, site }
    }
}

fn target(body: &Body, edge: Incoming) -> Block {
    edge.edge(body).target
}

/// Moves transfers, which come block by block, before their branch where that pays. The arguments
/// of edges must be locals already. A branch takes those of one edge at most, and its other edge
/// is spared the moves that they share.
pub(super) fn hoist(
    body: &Body,
    flow: &ControlFlow,
    ranges: &Ranges<'_>,
    classes: &mut Classes,
    transfers: &mut Vec<Transfer>,
) {
    if transfers.iter().all(|transfer| transfer.site != Site::NewBlock) {
        return;
    }
    let rivals = hottest_jumps(body, flow, transfers);
    // Only one jump can fall through into a target: a new one or its strongest rival pays.
    let cost = |transfer: &Transfer, moves: usize| {
        let taken = flow.frequencies().edge(transfer.edge);
        let jumps = moves > 0 && transfer.site == Site::NewBlock;
        let jump = taken.min(rivals[target(body, transfer.edge)][1]);
        moves as f64 * taken + if jumps { jump } else { 0.0 }
    };
    for both in transfers.chunk_by_mut(|a, b| a.edge.from == b.edge.from) {
        let from = both[0].edge.from;
        let term = &body.blocks[from].term;
        if term.exit != Exit::Branch {
            continue;
        }
        let mut best = (both.iter().map(|t| cost(t, t.moves.len())).sum(), None);
        for (at, own) in both.iter().enumerate().filter(|(_, own)| own.site == Site::NewBlock) {
            let left = both
                .get(1 - at)
                .map_or(0.0, |other| cost(other, without(&other.moves, &own.moves).len()));
            let total = own.moves.len() as f64 * flow.frequencies().block(from) + left;
            let other = &term.edges[1 - own.edge.index as usize];
            let read: FxHashSet<Value> = term.args.iter().chain(&other.args).copied().collect();
            let way_in = ranges.way_in(other.target);
            let is_noticed = |m: &Move| read.contains(&m.to) || classes.is_live_at(m.to, way_in);
            if !is_less(best.0, total) && !own.moves.iter().any(is_noticed) {
                best = (total, Some(at));
            }
        }
        if let Some(at) = best.1 {
            both[at].site = Site::Source;
            if both.len() == 2 {
                both[1 - at].moves = without(&both[1 - at].moves, &both[at].moves);
            }
        }
    }
    transfers.retain(|transfer| !transfer.moves.is_empty());
}

fn without(moves: &[Move], done: &[Move]) -> Vec<Move> {
    let done: FxHashSet<&Move> = done.iter().collect();
    moves.iter().filter(|own| !done.contains(own)).copied().collect()
}

/// For each block, the two highest frequencies of the jumps that may come to lead there.
fn hottest_jumps(
    body: &Body,
    flow: &ControlFlow,
    transfers: &[Transfer],
) -> SecondaryMap<Block, [f64; 2]> {
    let plain =
        flow.cfg().order().iter().filter(|&&from| body.blocks[from].term.exit == Exit::Jump);
    let split = transfers.iter().filter(|own| own.site == Site::NewBlock).map(|own| own.edge);
    let mut jumps: SecondaryMap<Block, [f64; 2]> = body.block_table();

    for edge in plain.map(|&from| Incoming { from, index: 0 }).chain(split) {
        let ([first, second], new) = (jumps[target(body, edge)], flow.frequencies().edge(edge));
        jumps[target(body, edge)] = [first.max(new), second.max(first.min(new))];
    }
    jumps
}
