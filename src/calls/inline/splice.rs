//! Putting a copy of a callee in the place of a call. SSA is kept throughout.
//!
//! Under a handler, whatever may raise in the copy gets that handler, and a `throw` becomes a jump
//! to it.

use std::ops::Range;

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;

use crate::analysis::Summaries;
use crate::calls::Site;
use crate::flow::loops::landing_for;
use crate::ir::{
    Block, BlockData, Body, Edge, Effects, Exit, Inst, Module, Terminator, Type, Value, Values,
};

/// Inlines the calls at `sites`, which are in layout order.
pub(crate) fn inline_calls(
    body: &mut Body,
    sites: &[Site],
    module: &Module,
    summaries: &Summaries,
) {
    let original_blocks = body.blocks.len();
    let mut added: SecondaryMap<Block, Vec<Range<usize>>> = SecondaryMap::new();
    // Going backwards keeps the places of the other sites valid, and moves each instruction once.
    for site in sites.iter().rev() {
        let Some(callee) = &module.funcs[site.callee].body else { continue };
        let first = body.blocks.len();
        let results = &module.signature(site.callee).results;
        Splice { body, module, summaries, results, onward: None, handlers: SmallVec::new() }
            .run(site, callee);
        added[site.block].push(first..body.blocks.len());
    }
    let with_added = |block: usize| {
        std::iter::once(block).chain(added[Block::new(block)].iter().rev().cloned().flatten())
    };
    body.reorder(
        &(0..original_blocks).flat_map(with_added).map(Block::new).collect::<Vec<Block>>(),
    );
}

struct Splice<'a> {
    body: &'a mut Body,
    module: &'a Module,
    summaries: &'a Summaries,
    /// The callee's result types.
    results: &'a [Type],
    /// Where the results go, unless the site is a tail call.
    onward: Option<Block>,
    /// The failure landings of the site.
    handlers: SmallVec<[Block; 2]>,
}

impl Splice<'_> {
    fn run(mut self, site: &Site, callee: &Body) {
        let first = self.body.blocks.len();
        self.copy(callee);
        let end = self.body.blocks.len();

        let caller = &mut self.body.blocks[site.block];
        let mut rest = caller.insts.split_off(site.index).into_iter();
        let term = std::mem::take(&mut caller.term);
        let (args, pos) = match rest.next() {
            Some(call) => {
                let (params, insts) = (call.results.to_vec(), rest.collect());
                self.onward = Some(self.body.blocks.push(BlockData {
                    params,
                    insts,
                    term,
                    ..BlockData::default()
                }));
                (call.args, call.pos)
            }
            None => {
                self.onward = term.successors().next();
                self.handlers = term.successors().skip(1).collect();
                (term.args, term.pos)
            }
        };
        self.body.blocks[site.block].term =
            Terminator::jump(Edge { target: Block::new(first), args }, pos);

        (first..end).map(Block::new).for_each(|block| self.connect(block));
        self.handlers.iter().for_each(|&handler| self.body.blocks[handler].catch = None);
    }

    /// Appends the blocks of `callee` with fresh values. The first takes the arguments.
    fn copy(&mut self, callee: &Body) {
        let first = self.body.blocks.len();
        let mut renamed: SecondaryMap<Value, Option<Value>> = SecondaryMap::new();
        for (block, data) in &callee.blocks {
            let mut copy = data.clone();
            if block == callee.entry() {
                copy.params.clone_from(&callee.params);
            }
            copy.term
                .edges
                .iter_mut()
                .for_each(|it| it.target = Block::new(first + it.target.index()));
            self.body.import_block(copy, callee, &mut renamed);
        }
    }

    /// Leads the ways out of a copied `block` into the caller.
    fn connect(&mut self, block: Block) {
        let Some(onward) = self.onward else { return };
        let mut term = std::mem::take(&mut self.body.blocks[block].term);
        let catch_all =
            self.handlers.iter().find(|&&handler| self.body.blocks[handler].catches_all());
        match (term.exit, catch_all) {
            (Exit::Return, _) => {
                term = Terminator::jump(Edge { target: onward, args: term.args }, term.pos)
            }
            (Exit::TailCall(op), _) => {
                let args: Values =
                    self.results.iter().map(|&ty| self.body.add_value(ty, None)).collect();
                self.body.blocks[block].insts.push(Inst::new(op, &term.args, &args, term.pos));
                term = Terminator::jump(Edge { target: onward, args }, term.pos);
            }
            (Exit::Throw, Some(&target)) => {
                term.args.truncate(self.body.blocks[target].params.len());
                term = Terminator::jump(Edge { target, args: term.args }, term.pos);
            }
            (Exit::Try(_), _)
                if !term.successors().skip(1).any(|it| self.body.blocks[it].catches_all()) =>
            {
                term.edges.extend(self.new_landings());
            }
            _ => {}
        }
        self.body.blocks[block].term = term;
        if !self.handlers.is_empty() {
            self.guard_instructions(block);
        }
    }

    /// Splits `block` at each instruction that may raise, and gives that the site's handlers.
    fn guard_instructions(&mut self, block: Block) {
        let (module, summaries) = (self.module, self.summaries);
        let may_raise =
            |inst: &Inst| summaries.effects(inst.op, module).intersects(Effects::THROWS);
        while let Some(at) = self.body.blocks[block].insts.iter().rposition(may_raise) {
            let data = &mut self.body.blocks[block];
            let insts = data.insts.split_off(at + 1);
            let Inst { op, args, results, pos, .. } = data.insts.remove(at);
            let term = std::mem::take(&mut data.term);
            let success =
                BlockData { params: results.to_vec(), insts, term, ..BlockData::default() };
            let success: Edge = self.body.blocks.push(success).into();
            let edges = std::iter::once(success).chain(self.new_landings());
            self.body.blocks[block].term = Terminator::new(Exit::Try(op), &args, edges, pos);
        }
    }

    fn new_landings(&mut self) -> SmallVec<[Edge; 2]> {
        self.handlers.iter().map(|&handler| landing_for(self.body, handler).into()).collect()
    }
}
