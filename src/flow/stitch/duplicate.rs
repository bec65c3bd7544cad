//! Copies the code after a join, so that an object which is virtual on some edges can stay so.
//!
//! Say that `p` is new in one arm and comes from outside in the other, and is then written. No one
//! description fits both. With a copy of that code for the first arm there is nothing to merge.
//!
//! The copy runs from the join to the object's last use. Where the object escapes anyway, the copy
//! leads back into the original. Copies reuse the original's values, and phi placement repairs that.

use rustc_hash::{FxHashMap, FxHashSet};

use super::input::{Input, lets_escape};
use crate::analysis::Incoming;
use crate::budgets::Room;
use crate::ir::{Block, BlockData, Body, Exit, Form, Op, Value};

/// An object that had to be allocated only because of a join.
pub(super) struct Conflict {
    pub join: Block,
    /// The value of the input through which the join reaches it.
    pub root: Value,
    /// The edges to set apart.
    pub edges: Vec<Incoming>,
}

/// Some blocks to copy, the join first, and the edges that will lead to the copy.
pub(super) struct Plan {
    blocks: Vec<Block>,
    edges: Vec<Incoming>,
}

/// Chooses copies that do not overlap, and takes their size from `budget`.
pub(super) fn plan(input: &Input<'_>, conflicts: Vec<Conflict>, budget: &mut Room) -> Vec<Plan> {
    let mut taken = FxHashSet::default();
    let mut plans = Vec::new();
    for Conflict { join, root, edges } in conflicts {
        if edges.is_empty() || input.flow.cfg().is_header(join) || taken.contains(&join) {
            continue;
        }
        let Some((blocks, size)) =
            extent(input, join, root, input.cx.budgets.walk.copied.min(budget.0))
        else {
            continue;
        };
        // The source of a redirected edge must not be copied either, or its copy would miss that.
        let touched: Vec<Block> =
            blocks.iter().copied().chain(edges.iter().map(|edge| edge.from)).collect();
        if !touched.iter().any(|block| taken.contains(block)) {
            taken.extend(touched);
            budget.take(size);
            plans.push(Plan { blocks, edges });
        }
    }
    plans
}

/// The blocks to copy and their size, if that lets the object die unallocated on some path.
fn extent(input: &Input<'_>, join: Block, root: Value, most: usize) -> Option<(Vec<Block>, usize)> {
    let (body, loops) = (input.body, input.flow.loops());
    let mut aliases = vec![root];
    let mut blocks = Vec::new();
    let mut pending = vec![join];
    let (mut size, mut pays) = (0, false);
    while let Some(block) = pending.pop() {
        let data = &body.blocks[block];
        if blocks.contains(&block) {
            continue;
        }
        if data.insts.len() > most {
            return None;
        }
        // A landing belongs to its `try`, so it is copied with it whatever it does.
        let escapes = escapes_in(data, &mut aliases);
        let is_landing = input
            .flow
            .cfg()
            .predecessors(block)
            .take(1)
            .any(|from| matches!(body.blocks[from].term.exit, Exit::Try(_)));
        if escapes && !is_landing {
            continue;
        }
        blocks.push(block);
        size += data.insts.len() + 1;
        if size > most {
            return None;
        }
        pays |= !escapes && data.term.edges.is_empty() && data.term.exit != Exit::Unreachable;
        for edge in &data.term.edges {
            let params = body.blocks[edge.target].params.iter().zip(&edge.args);
            let passed: Vec<Value> =
                params.filter(|(_, arg)| aliases.contains(arg)).map(|(&param, _)| param).collect();
            let live = !passed.is_empty()
                || aliases.iter().any(|&alias| input.is_live_in(alias, edge.target));
            let repeats =
                loops.headed_by(edge.target).is_some_and(|around| loops.contains(around, join));
            // An object that the next iteration only reads is not needed there either.
            let read_later =
                repeats && passed.iter().any(|&param| !input.is_pinned_after(param, edge.target));
            pays |= !escapes && (!live || read_later);
            if (live && !escapes && !repeats) || matches!(data.term.exit, Exit::Try(_)) {
                aliases.extend(passed);
                pending.push(edge.target);
            }
        }
    }
    // Leaving a copied loop for the middle of its original would give that a second entry.
    let whole = |&block: &Block| {
        let members: &[Block] = loops.headed_by(block).map_or(&[], |copied| loops.blocks(copied));
        members.iter().all(|member| blocks.contains(member))
    };
    (pays && blocks.iter().all(whole)).then_some((blocks, size))
}

/// Whether `block` lets one of `aliases` escape. Adds the aliases that it makes.
fn escapes_in(block: &BlockData, aliases: &mut Vec<Value>) -> bool {
    for inst in &block.insts {
        let mut uses =
            (0..inst.args.len()).filter(|&index| aliases.contains(&inst.args[index])).peekable();
        let is_used = uses.peek().is_some();
        if uses.any(|index| lets_escape(inst, index)) {
            return true;
        }
        if is_used
            && matches!(
                inst.op,
                Op::SameAs | Op::CastPointer(_) | Op::CheckedCast(_) | Op::PtrAdd | Op::Select
            )
        {
            aliases.push(inst.results[0]);
        }
    }
    block.term.args.iter().any(|arg| aliases.contains(arg))
}

pub(super) fn apply(body: &mut Body, plans: &[Plan]) {
    for Plan { blocks, edges } in plans {
        let copies: FxHashMap<Block, Block> = blocks
            .iter()
            .map(|&block| (block, body.blocks.push(body.blocks[block].clone())))
            .collect();
        for copy in blocks.iter().map(|block| copies[block]) {
            for edge in &mut body.blocks[copy].term.edges {
                edge.target = copies.get(&edge.target).copied().unwrap_or(edge.target);
            }
        }
        for &Incoming { from, index } in edges {
            body.blocks[from].term.edges[index as usize].target = copies[&blocks[0]];
        }
    }
    body.form = Form::Locals;
}
