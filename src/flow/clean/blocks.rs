//! Blocks and branches that do nothing: unreachable ones, empty ones, chains, and choices between
//! equal edges. Loop headers are never bypassed, so even an empty loop stays a loop.

use std::rc::Rc;

use cranelift_entity::EntityRef;

use crate::analysis::{Cfg, ControlFlow, FlowCache};
use crate::ir::{Block, BlockData, Body, Edge, Exit, Terminator, Value};

/// How many more arguments an edge may come to carry by skipping a block that other edges share.
const MAX_ADDED_ARGS: usize = 16;

/// Drops the blocks that no path reaches, and returns the control flow of the others.
pub(crate) fn remove_unreachable_blocks(body: &mut Body, cache: &FlowCache) -> Rc<ControlFlow> {
    let flow = cache.of(body);
    if flow.cfg().order().len() == body.blocks.len() {
        return flow;
    }
    let kept: Vec<Block> = body.blocks.keys().filter(|&it| flow.cfg().is_reachable(it)).collect();
    drop(flow);
    body.reorder(&kept);
    cache.of(body)
}

/// Bypasses empty blocks, turns branches between equal edges into jumps and merges chains. Returns
/// whether that may have made more code dead or more parameters trivial.
pub(crate) fn simplify_blocks(body: &mut Body, cfg: &Cfg, cache: &FlowCache) -> bool {
    let merged = merge_chains(body, cfg);
    let Bypassed { redirected, dropped_uses } = bypass_empty_blocks(body, cfg);
    if merged || redirected || dropped_uses {
        remove_unreachable_blocks(body, cache);
    }
    dropped_uses
}

/// Appends to each block those that only its jump leads to. They are left behind empty.
fn merge_chains(body: &mut Body, cfg: &Cfg) -> bool {
    let mut changed = false;
    for &block in cfg.order() {
        while let Terminator { exit: Exit::Jump, edges, .. } = &body.blocks[block].term
            && let next = edges[0].target
            && cfg.incoming(next).len() == 1
            && body.blocks[next].params.is_empty()
        {
            let BlockData { mut insts, term, .. } = std::mem::take(&mut body.blocks[next]);
            let data = &mut body.blocks[block];
            if data.insts.is_empty() {
                data.insts = insts;
            } else {
                data.insts.append(&mut insts);
            }
            data.term = term;
            changed = true;
        }
    }
    changed
}

#[derive(Default)]
struct Bypassed {
    redirected: bool,
    /// A branch became a jump.
    dropped_uses: bool,
}

/// Later blocks go first, so one step takes an edge past a whole run of empty blocks.
fn bypass_empty_blocks(body: &mut Body, cfg: &Cfg) -> Bypassed {
    let mut done = Bypassed::default();
    let mut passed_on = None;
    let mut skippable = vec![false; body.blocks.len()];
    for &block in cfg.order().iter().rev() {
        for at in 0..body.blocks[block].term.edges.len() {
            let term = &body.blocks[block].term;
            if skippable[term.edges[at].target.index()] && !matches!(term.exit, Exit::Try(_)) {
                let places = passed_on.as_deref().unwrap_or_default();
                body.blocks[block].term.edges[at] = follow(body, &term.edges[at], places);
                done.redirected = true;
            }
        }
        let term = &mut body.blocks[block].term;
        if matches!(term.exit, Exit::Branch | Exit::Switch)
            && term.edges[1..].iter().all(|edge| *edge == term.edges[0])
        {
            *term = Terminator::jump(term.edges.swap_remove(0), term.pos);
            done.dropped_uses = true;
        }
        let BlockData { params, insts, term, .. } = &body.blocks[block];
        skippable[block.index()] = insts.is_empty()
            && term.exit == Exit::Jump
            && !cfg.is_header(block)
            && (cfg.incoming(block).len() == 1
                || term.edges[0].args.len() <= params.len() + MAX_ADDED_ARGS)
            && params.iter().all(|param| {
                passed_on.get_or_insert_with(|| params_only_passed_on(body))[param.index()] != USED
            });
    }
    done
}

/// The edge that does what `edge` and then the jump of its empty target do.
fn follow(body: &Body, edge: &Edge, places: &[u32]) -> Edge {
    let BlockData { params, term, .. } = &body.blocks[edge.target];
    let substitute = |&arg: &Value| match places.get(arg.index()) {
        Some(&at) if params.get(at as usize) == Some(&arg) => edge.args[at as usize],
        _ => arg,
    };
    Edge { target: term.edges[0].target, args: term.edges[0].args.iter().map(substitute).collect() }
}

const USED: u32 = u32::MAX;

/// The place of each parameter that is read only by its own block's edges, and [`USED`] otherwise.
fn params_only_passed_on(body: &Body) -> Vec<u32> {
    let mut places = vec![USED; body.values.len()];
    for block in body.blocks.values() {
        (0..).zip(&block.params).for_each(|(at, param)| places[param.index()] = at);
    }
    for BlockData { params, insts, term, .. } in body.blocks.values() {
        let operands = insts.iter().flat_map(|inst| &inst.args).chain(&term.args);
        operands.for_each(|arg| places[arg.index()] = USED);
        for arg in term.edges.iter().flat_map(|edge| &edge.args) {
            if params.get(places[arg.index()] as usize) != Some(arg) {
                places[arg.index()] = USED;
            }
        }
    }
    places
}
