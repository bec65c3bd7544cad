//! How often each block of a module is expected to run.

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::escapes::Tracker;
use crate::analysis::ControlFlow;
use crate::analysis::rarity::damping;
use crate::flow::{Fate, Remark};
use crate::ir::{Block, Body, Func, Module, Op, Pos};
use crate::profile::{Callee, Profile};

/// How many callers up the loops around an allocation are counted. This ends recursion too.
const CALL_DEPTH: usize = 3;
/// The most that one call or allocation is taken to run in a call of its function.
const MOST_RUNS: f64 = 64.0;
/// How often counts are handed down from callers to callees.
const SWEEPS: usize = 32;

pub(super) struct Executions {
    calls: SecondaryMap<Func, f64>,
    per_call: SecondaryMap<Func, SecondaryMap<Block, f64>>,
}

impl Executions {
    pub fn of(&self, func: Func, block: Block) -> f64 {
        self.calls[func] * self.per_call[func][block]
    }

    /// From the loops and the calls around each block. The figures only rank.
    pub fn guessed(module: &Module, tracker: &Tracker<'_>) -> Self {
        let per_call = |(func, body): (Func, &Body)| {
            let flow = ControlFlow::of(body);
            let damping = damping(body, &flow);
            let runs = |it: Block| flow.frequencies().block(it).min(MOST_RUNS) * damping[it];
            (func, flow.cfg().order().iter().map(|&block| (block, runs(block))).collect())
        };
        let per_call = module.bodies().map(per_call).collect();
        let mut found = Self { calls: SecondaryMap::with_default(1.0), per_call };
        for _ in 0..CALL_DEPTH {
            let calls = |func: Func| {
                found.direct_calls(func, tracker) + f64::from(tracker.is_exposed[func])
            };
            found.calls = module.funcs.keys().map(|func| (func, calls(func))).collect();
        }
        found
    }

    /// For the runs that `profile` counted of `input`, which `module` was made from.
    ///
    /// A function's entries are shared out anew: some calls were inlined, and some go to its copies.
    pub fn counted(
        module: &Module,
        tracker: &Tracker<'_>,
        input: &Module,
        profile: &Profile,
    ) -> Self {
        let per_call = |(func, body): (Func, &Body)| {
            let flow = ControlFlow::of(body);
            let runs = |&block: &Block| (block, flow.frequencies().block(block));
            (func, flow.cfg().order().iter().map(runs).collect())
        };
        let entries = |func: Func| module.entries(func).unwrap_or(0.0);
        let calls = module.funcs.keys().map(|func| (func, entries(func))).collect();
        let mut found = Self { calls, per_call: module.bodies().map(per_call).collect() };
        let others = other_entries(module, input, profile);
        for _ in 0..SWEEPS {
            let mut totals: FxHashMap<Pos, f64> = FxHashMap::default();
            for (func, _) in module.bodies() {
                found.calls[func] = found.direct_calls(func, tracker) + others[func];
                if !module.funcs[func].cold {
                    *totals.entry(module.funcs[func].pos).or_default() += found.calls[func];
                }
            }
            for (func, _) in module.bodies().filter(|&(func, _)| !module.funcs[func].cold) {
                let total = totals[&module.funcs[func].pos];
                if total > entries(func) {
                    found.calls[func] *= entries(func) / total;
                }
            }
        }
        found
    }

    fn direct_calls(&self, func: Func, tracker: &Tracker<'_>) -> f64 {
        tracker.callers[func].iter().map(|call| self.of(call.func, call.block)).sum()
    }
}

/// Scales the `weights` of the copies of each allocation to its count in `profile`: exactly if no
/// remark says that any was put off, and else only down.
///
/// Odds do not know which branches go together, so what follows from them can be far off.
pub(super) fn calibrate(weights: Vec<(Pos, &mut f64)>, profile: &Profile, remarks: &[Remark]) {
    let spared = remarks.iter().filter(|remark| remark.fate != Fate::Kept);
    let spared: FxHashSet<Pos> = spared.map(|remark| remark.pos).collect();
    let mut totals: FxHashMap<Pos, f64> = FxHashMap::default();
    weights.iter().for_each(|(pos, weight)| *totals.entry(*pos).or_default() += **weight);
    for (pos, weight) in weights {
        let (total, counted) = (totals[&pos], profile.allocations.get(&pos).copied().unwrap_or(0));
        if total > 0.0 && (total > counted as f64 || !spared.contains(&pos)) {
            *weight *= counted as f64 / total;
        }
    }
}

/// How often each function of `input` is entered from outside, or by a call that is still indirect.
fn other_entries(module: &Module, input: &Module, profile: &Profile) -> SecondaryMap<Func, f64> {
    let mut entries: SecondaryMap<Func, f64> =
        input.funcs.keys().map(|func| (func, module.entries(func).unwrap_or(0.0))).collect();
    let mut take = |func: Func, runs: u64| entries[func] = (entries[func] - runs as f64).max(0.0);
    let is_indirect = |it: &(Op, Pos)| !matches!(it.0, Op::Call(_));
    let indirect: FxHashSet<Pos> = operations(module).filter(is_indirect).map(|it| it.1).collect();
    let guarded =
        |pos: Pos, func: Func| module.guarded.get(&pos).is_some_and(|it| it.contains(&func));
    for (op, pos) in operations(input) {
        if let Op::Call(callee) = op {
            take(callee, profile.calls.get(&pos).copied().unwrap_or(0));
        }
        for (callee, runs) in profile.commonest_targets(pos) {
            let target = match callee {
                Callee::Function(index) => input.funcs.keys().nth(index as usize),
                Callee::TableEntry(index) => input.table_call(op).and_then(|it| it.0.get(index)),
            };
            let Some(func) = target else { continue };
            if !indirect.contains(&pos) || guarded(pos, func) {
                take(func, runs);
            }
        }
    }
    entries
}

fn operations(module: &Module) -> impl Iterator<Item = (Op, Pos)> {
    module.bodies().flat_map(|(_, body)| body.blocks.values()).flat_map(|it| it.placed_operators())
}
