//! Shapes a body for structured control flow.
//!
//! Afterwards every loop has one entry, equal failure landings are one block, and a block has
//! parameters only where their values can arrive on the operand stack: at landings, at joins
//! that are reached by forward edges alone, and after a test of a reference.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::joins::pass_values_to_joins;
use super::narrowing::{Narrowings, Tests, fuse_tests};
use super::reducible::make_reducible;
use super::rethrows::resolve;
use super::select::Unwritable;
use super::switches::split_long_switches;
use super::zeros::rely_on_zeros;
use crate::analysis::{Cfg, ControlFlow};
use crate::formats::wasm::origin::Origin;
use crate::ir::{Block, BlockData, Body, Catch, Exit, Inst, Module, Op, Type, Value, Values};

/// What is known of a body once it has its shape.
pub(super) struct Prepared {
    pub flow: ControlFlow,
    /// The variables that must start as zero.
    pub zeroed: Vec<Value>,
    /// It has a legacy `rethrow`.
    pub rethrows: bool,
    /// The branches that test a reference themselves.
    pub narrowings: Narrowings,
}

pub(super) fn prepare(
    body: &mut Body,
    module: &Module,
    origin: &Origin,
) -> Result<Prepared, Unwritable> {
    copy_edge_arguments(body);
    let mut flow = make_reducible(body);
    let zeroed = rely_on_zeros(body, &flow);
    skip_empty_blocks(body);
    split_long_switches(body);
    flow = ControlFlow::of(body);
    let mut rethrows = false;
    if body.blocks.values().any(|data| data.catch.is_some()) {
        share_landings(body, flow.cfg());
        rethrows = resolve(body, &Cfg::compute(body), origin)?;
        flow = ControlFlow::of(body);
    }
    let blocks = body.blocks.len();
    pass_values_to_joins(&Tests::new(module, origin, body), body, flow.cfg());
    if body.blocks.len() > blocks {
        flow = ControlFlow::of(body);
    }
    let narrowings = fuse_tests(&Tests::new(module, origin, body), body, &flow, &zeroed);
    if narrowings.values().any(Option::is_some) {
        flow = ControlFlow::of(body);
    }
    Ok(Prepared { flow, zeroed, rethrows, narrowings })
}

/// A body that has left SSA has no edge arguments; any other gets plain copies for them.
fn copy_edge_arguments(body: &mut Body) {
    let mut targets = Vec::new();
    for block in body.blocks.keys().collect::<Vec<Block>>() {
        for index in 0..body.blocks[block].term.edges.len() {
            if body.blocks[block].term.edges[index].args.is_empty() {
                continue;
            }
            let jumps = body.blocks[block].term.exit == Exit::Jump;
            let home = if jumps { block } else { body.split_edge(block, index) };
            let edge = &mut body.blocks[home].term.edges[0];
            let (target, args) = (edge.target, std::mem::take(&mut edge.args));
            let params = body.blocks[target].params.clone();
            let held: Values = params.iter().map(|&to| body.add_value(body.ty(to), None)).collect();
            let moves = args.iter().zip(&held).chain(held.iter().zip(&params).rev());
            let BlockData { insts, term, .. } = &mut body.blocks[home];
            insts.extend(moves.map(|(&from, &to)| Inst::new(Op::SameAs, &[from], &[to], term.pos)));
            targets.push(target);
        }
    }
    targets.into_iter().for_each(|target| body.blocks[target].params.clear());
}

/// Leads edges past blocks that only jump. The edges of a `Try` keep their landings.
fn skip_empty_blocks(body: &mut Body) {
    let mut destination: SecondaryMap<Block, Option<Block>> = SecondaryMap::new();
    let mut path = Vec::new();
    for start in body.blocks.keys() {
        let mut block = start;
        while destination[block].is_none() {
            // Provisional, so that a walk around an empty loop stops.
            destination[block] = Some(block);
            let BlockData { insts, params, term, .. } = &body.blocks[block];
            if insts.is_empty() && params.is_empty() && term.exit == Exit::Jump {
                path.push(block);
                block = term.edges[0].target;
            }
        }
        let end = destination[block];
        path.drain(..).for_each(|passed| destination[passed] = end);
    }
    for data in body.blocks.values_mut().filter(|data| !matches!(data.term.exit, Exit::Try(_))) {
        for edge in &mut data.term.edges {
            edge.target = destination[edge.target].unwrap_or(edge.target);
        }
    }
}

/// Where a landing puts one value of its payload.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Receiver {
    Variable(Value),
    /// A variable that nothing outside the landing reads.
    Private(usize, Type),
}

/// All that a landing does, if it only copies values and jumps.
type Behaviour = (Catch, Vec<Receiver>, Vec<(Receiver, Value)>, Block);

/// The calls of one handled region have a landing each, and most of them do the same.
fn share_landings(body: &mut Body, cfg: &Cfg) {
    let mut reads: SecondaryMap<Value, usize> = SecondaryMap::new();
    body.blocks.values().flat_map(BlockData::uses).for_each(|value| reads[value] += 1);
    let behaviour = |data: &BlockData| -> Option<Behaviour> {
        let copies = |inst: &Inst| matches!(inst.op, Op::SameAs | Op::Const);
        if data.term.exit != Exit::Jump || !data.insts.iter().all(copies) {
            return None;
        }
        let receiver = |value: Value| match data.params.iter().position(|&param| param == value) {
            Some(at) if reads[value] == data.uses().filter(|&used| used == value).count() => {
                Receiver::Private(at, body.ty(value))
            }
            _ => Receiver::Variable(value),
        };
        let params: Vec<Receiver> = data.params.iter().map(|&param| receiver(param)).collect();
        let moves = data.insts.iter().map(|inst| (receiver(inst.args[0]), inst.results[0]));
        Some((data.catch?, params, moves.collect(), data.term.edges[0].target))
    };
    let mut first = FxHashMap::default();
    let mut shared = SecondaryMap::new();
    for (block, data) in
        body.blocks.iter().filter(|&(block, data)| data.catch.is_some() && cfg.is_reachable(block))
    {
        // One landing for calls before a loop and in it would become that loop's header.
        let repeats = data.term.successors().any(|to| cfg.is_retreating(block, to));
        shared[block] = behaviour(data).map(|does| *first.entry((does, repeats)).or_insert(block));
    }
    for edge in body.blocks.values_mut().flat_map(|data| &mut data.term.edges) {
        edge.target = shared[edge.target].unwrap_or(edge.target);
    }
}
