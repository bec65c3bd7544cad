//! The points where a generator is suspended, and the values that cross each.
//!
//! Every `yield` is made a `try`, so it ends a block and has a landing for each way to resume.
//! Creation is a suspension too: a `yield` of nothing that ends the entry block.
//!
//! Where very many values are live across very many blocks, those with long ranges are not
//! followed. Each is *homed*: it lives in its slot, whether it crosses a suspension or not.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

use super::edit::{Code, make_tries};
use super::slots::slot_type;
use crate::analysis::{Cfg, Liveness};
use crate::budgets::linear::SPILLED_RANGES;
use crate::ir::{
    Block, Body, Const, Exit, Func, Function, Inst, Module, Op, Terminator, Type, Types, Value,
    Values,
};

/// Makes creation a suspension, and ends a block at each. `body` is and stays in SSA form.
pub(super) fn end_blocks(body: &mut Body, module: &Module, func: Func) {
    let Function { pos, ref consumed, .. } = module.funcs[func];
    let (yields, receives) = module.generator_types(func).unwrap_or((Type::Bool, None));
    let start = body.add_entry();
    let mut args = Values::from_slice(&[body.constant(yields, Const::Undef)]);
    let ignored = receives.map(|ty| body.add_value(ty, None));
    let mut code = Code::new(body, &module.types, pos);
    for (at, param) in code.body.params.clone().into_iter().enumerate() {
        if module.types.is_counted(code.body.ty(param)) {
            args.push(param);
            if !consumed.contains(&at) {
                code.emit(Op::IncRef, &[param], &[]);
            }
        }
    }
    code.emit(Op::Yield, &args, ignored.as_slice());
    code.end(code.body.entry(), Exit::Jump, &[], vec![start.into()]);

    let release_holds = |inst: &Inst, exception: Value| {
        let release = |&held: &Value| Inst::new(Op::DecRef, &[held], &[], inst.pos);
        let raise = Terminator::new(Exit::Throw, &[exception], [], inst.pos);
        (inst.args[1..].iter().map(release).collect(), raise)
    };
    make_tries(body, |inst| inst.op == Op::Yield, release_holds);
}

/// Whether `block` ends in a suspension.
pub(super) fn suspends(body: &Body, block: Block) -> bool {
    body.blocks[block].term.exit == Exit::Try(Op::Yield)
}

/// The counted references that the generator owns while it is suspended at the end of `block`.
pub(super) fn holds(body: &Body, block: Block) -> &[Value] {
    &body.blocks[block].term.args[1..]
}

/// Sees to it that a held value is held exactly once at every suspension that it crosses, so that
/// one slot can both own it and carry it. Any other hold gets a copy of its own.
pub(super) fn separate_holds(body: &mut Body, types: &Types) {
    let suspensions = Suspensions::compute(body, types);
    let is_always_held = |value: &Value| {
        suspensions.crossed_by[*value].iter().all(|&block| holds(body, block).contains(value))
    };
    let held = suspensions.blocks.iter().flat_map(|&block| holds(body, block));
    let mut always_held: SecondaryMap<Value, Option<bool>> = SecondaryMap::new();
    held.for_each(|value| _ = always_held[*value].get_or_insert_with(|| is_always_held(value)));

    for &block in &suspensions.blocks {
        let mut args = Values::from_slice(&body.blocks[block].term.args[..1]);
        for value in holds(body, block).to_vec() {
            if body.as_const(value).is_some() {
                continue;
            }
            if always_held[value] == Some(true) && !args[1..].contains(&value) {
                args.push(value);
                continue;
            }
            let copy = body.values.push(body.values[value]);
            let data = &mut body.blocks[block];
            data.insts.push(Inst::new(Op::SameAs, &[value], &[copy], data.term.pos));
            args.push(copy);
        }
        body.blocks[block].term.args = args;
    }
}

pub(super) struct Suspensions {
    pub cfg: Cfg,
    pub liveness: Liveness,
    /// The blocks that end in a suspension. Creation is first.
    pub blocks: Vec<Block>,
    /// The suspensions that each value is live across or held at, in the order of `blocks`.
    pub crossed_by: SecondaryMap<Value, Vec<Block>>,
    /// The values that cross any, each after those whose definitions dominate its own.
    pub values: Vec<Value>,
    /// The values that are homed instead.
    pub homed: Vec<Value>,
}

impl Suspensions {
    pub fn compute(body: &Body, types: &Types) -> Self {
        let cfg = Cfg::compute(body);
        let blocks: Vec<Block> =
            cfg.order().iter().copied().filter(|&it| suspends(body, it)).collect();
        let held: FxHashSet<Value> =
            blocks.iter().flat_map(|&it| holds(body, it)).copied().collect();
        let mut liveness =
            Liveness::compute_within(body, &cfg, |_| true, SPILLED_RANGES.of(body.size()));
        let can_be_homed = |value: Value| {
            !held.contains(&value) && slot_type(types, body.ty(value), false).is_some()
        };
        let long = body.values.keys().filter(|&value| liveness.is_unknown(value));
        let (homed, others): (Vec<Value>, Vec<Value>) = long.partition(|&it| can_be_homed(it));
        if !others.is_empty() {
            liveness = Liveness::compute_for(body, &cfg, |it| homed.binary_search(&it).is_err());
        }
        let mut crossed_by: SecondaryMap<Value, Vec<Block>> = SecondaryMap::new();
        for &block in &blocks {
            for &value in liveness.live_out(block).iter().chain(holds(body, block)) {
                if crossed_by[value].last() != Some(&block) {
                    crossed_by[value].push(block);
                }
            }
        }
        let defined = cfg.order().iter().flat_map(|&block| body.blocks[block].defs());
        let defined = body.params.iter().copied().chain(defined);
        let values: Vec<Value> = defined.filter(|&value| !crossed_by[value].is_empty()).collect();
        Self { cfg, liveness, blocks, crossed_by, values, homed }
    }

    /// Whether `value` crosses the suspension that ends `block`.
    pub fn crosses(&self, value: Value, block: Block) -> bool {
        let rank = |block: &Block| self.cfg.rank(*block);
        self.crossed_by[value].binary_search_by_key(&rank(&block), rank).is_ok()
    }
}
