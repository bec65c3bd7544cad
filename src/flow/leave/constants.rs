//! `const` instructions, for targets on which an operand cannot be a constant.
//!
//! Every use of a constant needs a `const` in a block that dominates it, and the cheapest set of
//! such blocks is found bottom-up in the dominator tree: a subtree is served from its root if that
//! runs less often than serving its parts would. So constants are shared and leave loops, but stay
//! off paths that do not need them. Only the using blocks and their common dominators are visited.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, SecondaryMap};

use crate::analysis::{ControlFlow, Dominators, is_less};
use crate::ir::{Block, BlockData, Body, Inst, Op, Pos, Value};

/// Replaces each constant operand by a variable. The arguments of edges stay constants, since a
/// `const` can write the parameter directly.
pub(super) fn place(body: &mut Body, flow: &ControlFlow) {
    let dominators = flow.dominators();
    let mut uses = Vec::new();
    for &block in dominators.preorder() {
        let BlockData { insts, term, .. } = &body.blocks[block];
        let operands =
            insts.iter().filter(|inst| needs_variables(inst)).flat_map(|inst| &inst.args);
        let constants = operands.chain(&term.args).filter(|&&arg| body.as_const(arg).is_some());
        uses.extend(constants.map(|&constant| (constant, block)));
    }
    uses.sort_by_key(|&(constant, _)| constant);
    uses.dedup();
    let mut placed: SecondaryMap<Block, Vec<Value>> = SecondaryMap::new();
    let mut cover = Cover { flow, open: Vec::new(), chosen: Vec::new() };
    for uses in uses.chunk_by(|a, b| a.0 == b.0) {
        for &block in cover.cheapest(uses.iter().map(|&(_, block)| block)) {
            placed[block].push(uses[0].0);
        }
    }
    rewrite(body, dominators, &placed);
}

fn needs_variables(inst: &Inst) -> bool {
    !matches!(inst.op, Op::Const | Op::SameAs)
}

/// A block on the path to the latest use, with what is known of the uses that it dominates.
struct Subtree {
    root: Block,
    /// What serving them costs with the blocks `chosen[first..]`. Infinite if the root has one.
    cost: f64,
    first: usize,
}

struct Cover<'a> {
    flow: &'a ControlFlow,
    open: Vec<Subtree>,
    chosen: Vec<Block>,
}

impl Cover<'_> {
    /// The cheapest blocks that between them dominate all of `uses`, which come in preorder.
    fn cheapest(&mut self, uses: impl Iterator<Item = Block>) -> &[Block] {
        let dominators = self.flow.dominators();
        self.chosen.clear();
        for block in uses {
            if let Some(previous) = self.open.last() {
                self.close_below(Some(dominators.common(previous.root, block)));
            }
            self.open.push(Subtree { root: block, cost: f64::INFINITY, first: self.chosen.len() });
        }
        self.close_below(None);
        &self.chosen
    }

    /// Settles the subtrees strictly below `fork`, and leaves `fork` as the innermost open one.
    fn close_below(&mut self, fork: Option<Block>) {
        let (dominators, frequencies) = (self.flow.dominators(), self.flow.frequencies());
        let is_below = |top: Option<Block>, block: Block| {
            top.is_none_or(|top| dominators.depth(top) < dominators.depth(block))
        };
        while let Some(Subtree { root, mut cost, first }) =
            self.open.pop_if(|subtree| is_below(fork, subtree.root))
        {
            let outer = self.open.last().map(|outer| outer.root);
            if let Some(fork) = fork.filter(|&fork| is_below(outer, fork)) {
                self.open.push(Subtree { root: fork, cost: 0.0, first });
            }
            let outer = self.open.last().map(|outer| outer.root);
            let coldest = frequencies.coldest_above(root, |above| is_below(outer, above));
            if !is_less(cost, frequencies.block(coldest)) {
                cost = frequencies.block(coldest);
                self.chosen.truncate(first);
                self.chosen.push(coldest);
            }
            if let Some(outer) = self.open.last_mut() {
                outer.cost += cost;
            }
        }
    }
}

/// Puts each `const` before its first use in its block, or else last. No block chosen for a
/// constant dominates another, so in preorder the latest variable is always the right one.
fn rewrite(body: &mut Body, dominators: &Dominators, placed: &SecondaryMap<Block, Vec<Value>>) {
    let mut variables: Vec<PackedOption<Value>> = vec![None.into(); body.values.len()];
    for &block in dominators.preorder() {
        placed[block].iter().for_each(|constant| variables[constant.index()] = None.into());
        let mut data = std::mem::take(&mut body.blocks[block]);
        let (old, term) = (data.insts, &mut data.term);
        let mut insts = Vec::with_capacity(old.len() + placed[block].len());
        let mut load = |value: Value, pos: Pos, insts: &mut Vec<Inst>| {
            if body.as_const(value).is_none() {
                return value;
            }
            variables[value.index()].expand().unwrap_or_else(|| {
                let variable = body.add_value(body.ty(value), None);
                insts.push(Inst::new(Op::Const, &[value], &[variable], pos));
                variables[value.index()] = variable.into();
                variable
            })
        };
        for mut inst in old {
            if needs_variables(&inst) {
                inst.args.iter_mut().for_each(|arg| *arg = load(*arg, inst.pos, &mut insts));
            }
            insts.push(inst);
        }
        term.args.iter_mut().for_each(|arg| *arg = load(*arg, term.pos, &mut insts));
        placed[block].iter().for_each(|&constant| _ = load(constant, term.pos, &mut insts));
        body.blocks[block] = BlockData { insts, ..data };
    }
}
