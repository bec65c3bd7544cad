//! Assigns a local its initial value once, where SSA spelled it out on edge after edge.
//!
//! A variable that starts as a constant passes that constant on every edge by which a join is
//! reached before the variable is assigned. With many such variables and many early exits, those
//! assignments are most of the code. One at the entry does for all that no other can precede.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

use crate::analysis::Cfg;
use crate::budgets::linear::REPEATED_CONSTANTS;
use crate::ir::{Block, Body, Const, Inst, Op, Value};

/// For each local, the constant that it may be given at the entry.
type Initial = SecondaryMap<Value, Option<Value>>;

/// `body` has just left SSA. It changes only if that saves much code, since some paths get longer.
pub(super) fn share_initial_values(body: &mut Body) {
    let most = REPEATED_CONSTANTS.of(body.size());
    if body.insts().filter(|inst| inst.op == Op::Const).count() <= most {
        return;
    }
    let initial = repeated_constants(body);
    let needless = needless_assignments(body, &initial);
    let mut counts: SecondaryMap<Value, usize> = body.value_table();
    needless.iter().for_each(|&(block, at)| counts[body.blocks[block].insts[at].results[0]] += 1);
    if counts.values().map(|count| count.saturating_sub(1)).sum::<usize>() <= most {
        return;
    }
    for (block, data) in &mut body.blocks {
        let mut is_needless = (0..).map(|at| needless.contains(&(block, at)));
        data.insts.retain(|inst| is_needless.next() == Some(false) || counts[inst.results[0]] == 1);
    }
    let entry = body.entry();
    let pos = body.blocks[entry].term.pos;
    let shared = counts.iter().filter(|&(_, &count)| count > 1);
    let assignments = shared
        .filter_map(|(local, _)| Some(Inst::new(Op::Const, &[initial[local]?], &[local], pos)));
    body.blocks[entry].insts.splice(..0, assignments);
}

/// The local that `inst` assigns and the constant that it gives it, if that is all it does.
fn assignment(body: &Body, inst: &Inst) -> Option<(Value, Value)> {
    match (inst.op, &inst.results[..], &inst.args[..]) {
        (Op::Const, &[local], &[constant]) if body.as_const(constant)? != Const::Undef => {
            Some((local, constant))
        }
        _ => None,
    }
}

/// The constant that each local is given most often, if that is more than once.
fn repeated_constants(body: &Body) -> Initial {
    let mut all: Vec<(Value, Value)> = body.insts().filter_map(|it| assignment(body, it)).collect();
    all.sort_unstable();
    let mut repeated: Vec<&[(Value, Value)]> =
        all.chunk_by(|a, b| a == b).filter(|same| same.len() > 1).collect();
    repeated.sort_by_key(|same| same.len());
    let mut initial: Initial = body.value_table();
    repeated.iter().for_each(|same| initial[same[0].0] = Some(same[0].1));
    body.params.iter().for_each(|&param| initial[param] = None);
    initial
}

/// The places where a local is given its `initial` value, and cannot have been given another.
fn needless_assignments(body: &Body, initial: &Initial) -> FxHashSet<(Block, usize)> {
    let cfg = Cfg::compute(body);
    let stages = stages(body, &cfg);
    let restores = |inst: &Inst| {
        assignment(body, inst).is_some_and(|(local, constant)| initial[local] == Some(constant))
    };
    // The first stage that changes each local, and the last up to each block that changes any.
    let mut first_change: SecondaryMap<Value, u32> = SecondaryMap::with_default(u32::MAX);
    let mut last_change: SecondaryMap<Block, u32> = body.block_table();
    let mut candidates = Vec::new();
    for &block in cfg.order() {
        let (data, Stage { number, repeats }) = (&body.blocks[block], stages[block]);
        let before = cfg.predecessors(block).map(|from| last_change[from]).max().unwrap_or(0);
        last_change[block] = if repeats { number } else { before };
        let mut change = |locals: &[Value], last: &mut u32| {
            for &local in locals.iter().filter(|&&local| initial[local].is_some()) {
                first_change[local] = first_change[local].min(number);
                *last = number;
            }
        };
        change(&data.params, &mut last_change[block]);
        for (at, inst) in data.insts.iter().enumerate() {
            if restores(inst) {
                candidates.push((block, at, inst.results[0], last_change[block]));
            } else {
                change(&inst.results, &mut last_change[block]);
            }
        }
    }
    candidates.retain(|&(.., local, last)| first_change[local] > last);
    candidates.into_iter().map(|(block, at, ..)| (block, at)).collect()
}

/// A block leads only to blocks of a later stage, or of its own if that `repeats`.
#[derive(Clone, Copy, Default)]
struct Stage {
    number: u32,
    repeats: bool,
}

/// Numbered from 1, in reverse postorder. Retreating edges that overlap make one stage.
fn stages(body: &Body, cfg: &Cfg) -> SecondaryMap<Block, Stage> {
    let mut stages: SecondaryMap<Block, Stage> = body.block_table();
    let (mut stage, mut end) = (Stage::default(), 0);
    for (rank, &block) in (0..).zip(cfg.order()) {
        if rank >= end {
            stage = Stage { number: rank + 1, repeats: cfg.is_header(block) };
        }
        end = cfg.predecessors(block).map(|from| cfg.rank(from) + 1).fold(end, u32::max);
        stages[block] = stage;
    }
    stages
}
