//! Trivial block parameters: those that only one value can ever reach, even round a cycle.
//!
//! Each parameter starts as a stand-in for whatever its first edge brings. One that then receives
//! a second value is needed, and becomes a value in its own right. Nothing is marked as needed on
//! a guess, so what remains is minimal, in irreducible graphs too, unless loops nest very deeply.

use cranelift_entity::EntityRef;

use crate::analysis::{Cfg, Incoming};
use crate::ir::{Block, Body, Exit, Module, Type, Value};

/// A round learns about one more level of nested loops. Later rounds pass what they learn outwards
/// at once, which keeps the time linear but may keep a parameter that is not needed.
const EXACT_ROUNDS: usize = 16;

/// Replaces each trivial parameter by its value, and returns whether there were any. Every block
/// must be reachable.
pub(crate) fn remove_trivial_params(body: &mut Body, module: &Module, cfg: &Cfg) -> bool {
    remove_trivial_params_if(body, cfg, |param, value| module.types.can_stand_in(value, param))
}

/// Does the same where `fits` accepts the type of the parameter and that of its value.
pub(crate) fn remove_trivial_params_if(
    body: &mut Body,
    cfg: &Cfg,
    fits: impl Fn(Type, Type) -> bool,
) -> bool {
    let mut candidates: Vec<(Value, Block, u32)> = Vec::new();
    for &block in cfg.order() {
        let is_plain = |edge: &Incoming| !matches!(body.blocks[edge.from].term.exit, Exit::Try(_));
        let params = &body.blocks[block].params;
        if !params.is_empty() && cfg.incoming(block).first().is_some_and(is_plain) {
            candidates.extend((0..).zip(params).map(|(at, &param)| (param, block, at)));
        }
    }
    if candidates.is_empty() {
        return false;
    }
    let arg = |edge: &Incoming, at: u32| edge.edge(body).args[at as usize].index();
    let mut stands_for: Vec<Value> = body.values.keys().collect();
    let mut needed = Vec::new();
    for round in 0.. {
        candidates.retain(|&(param, block, at)| {
            let edges = cfg.incoming(block);
            let first = stands_for[arg(&edges[0], at)];
            let mut forward = edges.iter().take_while(|edge| !cfg.is_retreating(edge.from, block));
            let trivial = forward.all(|edge| stands_for[arg(edge, at)] == first)
                && fits(body.ty(param), body.ty(first));
            stands_for[param.index()] = if trivial { first } else { param };
            trivial
        });
        candidates.reverse();
        candidates.retain(|&(param, block, at)| {
            let agrees = |edge: &Incoming| stands_for[arg(edge, at)] == stands_for[param.index()];
            let trivial = cfg.incoming(block).iter().all(agrees);
            if !trivial {
                needed.push(param);
                if round >= EXACT_ROUNDS {
                    stands_for[param.index()] = param;
                }
            }
            trivial
        });
        candidates.reverse();
        if needed.is_empty() {
            break;
        }
        needed.drain(..).for_each(|param| stands_for[param.index()] = param);
    }
    if candidates.is_empty() {
        return false;
    }
    for block in body.blocks.values_mut() {
        block.uses_mut().for_each(|value| *value = stands_for[value.index()]);
    }
    retain_params(body, cfg, |param| stands_for[param.index()] == param)
}

/// Removes the parameters that `keep` rejects, with their arguments. Returns whether there were any.
pub(super) fn retain_params(body: &mut Body, cfg: &Cfg, keep: impl Fn(Value) -> bool) -> bool {
    let mut changed = false;
    for &block in cfg.order() {
        if body.blocks[block].params.iter().all(|&param| keep(param)) {
            continue;
        }
        changed = true;
        let mut params = std::mem::take(&mut body.blocks[block].params);
        for edge in cfg.incoming(block) {
            let mut kept = params.iter().map(|&param| keep(param));
            edge.edge_mut(body).args.retain(|_| kept.next() == Some(true));
        }
        params.retain(|&param| keep(param));
        body.blocks[block].params = params;
    }
    changed
}
