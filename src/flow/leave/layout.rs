//! The order of the blocks, chosen so that the jumps which run most often fall through.
//!
//! A branch names both its targets and gains nothing from the order. So each block simply follows
//! the hottest jump that leads to it, which puts a loop's body before its test, and the hottest
//! plain `return` comes last. A jump that is left may be replaced by a copy of a short target.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntitySet, SecondaryMap};
use smallvec::SmallVec;

use crate::analysis::{Cfg, ControlFlow, Frequencies, is_less};
use crate::budgets::{Budgets, Level};
use crate::ir::{Block, BlockData, Body, Exit, Form, Inst, Module, Terminator};

/// Orders the blocks of `body`, drops unreachable ones, and marks as implicit the jumps that fall
/// through and a `return` of nothing at the very end.
pub fn lay_out(body: &mut Body, module: &Module) {
    if body.blocks.len() > 1 {
        skip_empty_blocks(body);
        let flow = ControlFlow::of(body);
        let mut chains = Chains::link(body, &flow);
        chains.end_with_return(body, flow.frequencies());
        if body.form == Form::Locals {
            // The layout is the same at every level.
            copy_short_targets(body, &Budgets::new(Level::O1, module), &flow, &chains);
        }
        let order = chains.order(body, flow.cfg());
        body.reorder(&order);
    }
    let next = body.blocks.keys().skip(1).map(Some).chain([None]);
    for (data, next) in body.blocks.values_mut().zip(next) {
        data.term.implicit =
            next.map_or(is_plain_return(&data.term), |_| plain_jump(&data.term) == next);
    }
}

/// The target of a jump that passes nothing.
fn plain_jump(term: &Terminator) -> Option<Block> {
    if term.exit == Exit::Jump && term.edges[0].args.is_empty() {
        Some(term.edges[0].target)
    } else {
        None
    }
}

fn is_plain_return(term: &Terminator) -> bool {
    term.exit == Exit::Return && term.args.is_empty()
}

/// Leads edges past the blocks that coalescing has left with nothing but a jump.
fn skip_empty_blocks(body: &mut Body) {
    let passes_to = |data: &BlockData| {
        if data.params.is_empty() && data.insts.is_empty() { plain_jump(&data.term) } else { None }
    };
    if !body.blocks.values().any(|data| passes_to(data).is_some()) {
        return;
    }
    let mut beyond: SecondaryMap<Block, PackedOption<Block>> = body.block_table();
    let cfg = Cfg::compute(body);
    for &block in cfg.order().iter().rev() {
        if let Some(next) = passes_to(&body.blocks[block]) {
            beyond[block] = beyond[next].expand().unwrap_or(next).into();
        }
    }
    for data in body.blocks.values_mut().filter(|data| !matches!(data.term.exit, Exit::Try(_))) {
        for edge in &mut data.term.edges {
            edge.target = beyond[edge.target].expand().unwrap_or(edge.target);
        }
    }
}

/// Runs of blocks in which each falls through into the next.
struct Chains {
    before: SecondaryMap<Block, PackedOption<Block>>,
    /// The block that should come last.
    last: Option<Block>,
}

impl Chains {
    fn link(body: &Body, flow: &ControlFlow) -> Self {
        let mut before: SecondaryMap<Block, PackedOption<Block>> = body.block_table();

        // Of equals the later one wins, as it does in code that was laid out by hand.
        for from in body.blocks.keys().filter(|&block| flow.cfg().is_reachable(block)) {
            let hotter =
                |rival| is_less(flow.frequencies().block(from), flow.frequencies().block(rival));
            if let Some(to) = plain_jump(&body.blocks[from].term)
                && to != body.entry()
                && !before[to].expand().is_some_and(hotter)
            {
                before[to] = from.into();
            }
        }
        Self { before, last: None }
    }

    fn backwards_from(&self, end: Block) -> impl Iterator<Item = Block> {
        std::iter::successors(Some(end), |&block| self.before[block].expand())
    }

    /// Picks the `return` that gains most from coming last. One in the chain of the entry can come
    /// last only if that chain is cut, at the price of a jump.
    fn end_with_return(&mut self, body: &Body, frequencies: &Frequencies) {
        let mut best: (f64, Option<Block>) = (0.0, None);
        for (end, _) in body.blocks.iter().filter(|(_, data)| is_plain_return(&data.term)) {
            let price = |to: &Block| self.before[*to].expand().map(|from| frequencies.block(from));
            let mut gain = frequencies.block(end);
            let mut cut = None;
            if self.backwards_from(end).last() == Some(body.entry()) {
                let links = self.backwards_from(end).filter_map(|to| Some((price(&to)?, to)));
                let Some((price, to)) = links.min_by(|a, b| a.0.total_cmp(&b.0)) else { continue };
                (gain, cut) = (gain - price, Some(to));
            }
            if gain > 0.0 && !is_less(gain, best.0) {
                (best, self.last) = ((gain, cut), Some(end));
            }
        }
        if let Some(cut) = best.1 {
            self.before[cut] = None.into();
        }
    }

    /// The reachable blocks chain by chain, otherwise in the order that they had.
    fn order(&self, body: &Body, cfg: &Cfg) -> Vec<Block> {
        let mut after: SecondaryMap<Block, PackedOption<Block>> = body.block_table();

        for &to in cfg.order() {
            if let Some(from) = self.before[to].expand() {
                after[from] = to.into();
            }
        }
        let last_chain: Vec<Block> =
            self.last.into_iter().flat_map(|end| self.backwards_from(end)).collect();
        let mut placed = EntitySet::new();
        placed.extend(last_chain.iter().copied());
        let mut order = Vec::with_capacity(cfg.order().len());
        // A cycle of jumps has no first block, so whatever is left over starts a chain too.
        let firsts =
            body.blocks.keys().filter(|&b| cfg.is_reachable(b) && self.before[b].is_none());
        for first in firsts.chain(cfg.order().iter().copied()) {
            let chain = std::iter::successors(Some(first), |&block| after[block].expand());
            order.extend(chain.take_while(|&block| placed.insert(block)));
        }
        order.extend(last_chain.iter().rev());
        order
    }
}

/// Replaces jumps that cannot fall through, hottest first, by the rest of their target's chain if
/// that is short. The target's other ways in are unaffected, so no path gets longer.
fn copy_short_targets(body: &mut Body, budgets: &Budgets, flow: &ControlFlow, chains: &Chains) {
    let mut room = budgets.growth.layout.of(body.size());
    if room == 0 {
        return;
    }
    let is_paid = |from: Block, to: Block| chains.before[to] != from.into();
    let mut jumps = flow.cfg().order().to_vec();
    jumps.retain(|&from| plain_jump(&body.blocks[from].term).is_some_and(|to| is_paid(from, to)));
    jumps.sort_by(|&a, &b| flow.frequencies().block(b).total_cmp(&flow.frequencies().block(a)));
    for from in jumps {
        let limit = if flow.loops().depth(from) > 0 {
            budgets.loops.laid_out_hot_tail
        } else {
            budgets.loops.laid_out_tail
        };
        let next = |block: Block| plain_jump(&body.blocks[block].term);
        let rest = std::iter::successors(next(from), |&b| next(b).filter(|&to| !is_paid(b, to)));
        let rest: SmallVec<[Block; 4]> = rest.take(limit + 1).collect();
        let Some(&end) = rest.last() else { continue };
        let size: usize = rest.iter().map(|&block| body.blocks[block].insts.len()).sum();
        // A copy of the last `return` would cost what the jump to it does, and landings are private.
        if size.max(rest.len()) <= limit.min(room)
            && chains.last != Some(end)
            && end != from
            && body.blocks[end].term.op().is_none()
            && body.blocks[end].term.edges.len() <= 2
        {
            let insts: Vec<Inst> =
                rest.iter().flat_map(|&b| &body.blocks[b].insts).cloned().collect();
            room -= size;
            body.blocks[from].insts.extend(insts);
            body.blocks[from].term = body.blocks[end].term.clone();
        }
    }
}
