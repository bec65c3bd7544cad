//! Keeps the output within its budgets, by giving functions their old code back.
//!
//! Passes count operations; only here are the bytes known. One budget is for the code as it is, and
//! one for the compressed module. Those functions go first that pay most for what they gain.

use std::cell::OnceCell;

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashSet;

use super::download::{compressed_size, prices};
use super::gains::Gain;
use super::plan::{Chosen, Plan};
use super::twins::in_order;
use crate::formats::wasm::custom;
use crate::formats::wasm::origin::{Code, Origin};
use crate::ir::{Func, Module};

/// The code may grow by this share of the input, in percent, or by `LEAST_ROOM` bytes.
const ROOM_PERCENT: usize = 9;
const LEAST_ROOM: usize = 4000;
/// The same for the compressed module, if any allocation goes.
const DOWNLOAD_PERCENT: f64 = 4.8;
const LEAST_DOWNLOAD_ROOM: f64 = 600.0;
/// Compressors differ a little, so a module that must not grow has to shrink by this share.
const MARGIN_PERCENT: f64 = 0.05;
/// Servers use both. The quick one comes first, and settles most rounds.
const GZIP_LEVELS: [u8; 2] = [6, 9];
/// Prices are estimates, so the first cuts aim short of the excess.
const AIMS: [f64; 5] = [0.7, 0.9, 1.0, 1.3, 2.0];
/// Each later cut aims farther by this share of the module. Giving up one user of a shared copy
/// saves less than its price, so several cuts may fail, and a larger step would then take far too much.
const LATE_STEP: f64 = 1e-4;

type Prices = SecondaryMap<Func, f64>;

pub(super) struct Allowance<'m> {
    module: &'m Module,
    origin: &'m Origin,
    /// The compressed sizes of the input, and the share of each function in it.
    old_downloads: [OnceCell<usize>; GZIP_LEVELS.len()],
    old_prices: OnceCell<Prices>,
    cuts: usize,
}

impl<'m> Allowance<'m> {
    pub(super) fn new(module: &'m Module, origin: &'m Origin) -> Self {
        let (old_downloads, old_prices) = Default::default();
        Self { module, origin, old_downloads, old_prices, cuts: 0 }
    }

    /// Whether `binary`, which was made from `plan`, is small enough. If not, `plan` loses some of
    /// its new code.
    pub(super) fn admits(&mut self, plan: &mut Plan<'m>, binary: &[u8]) -> bool {
        let order = in_order(self.module, self.origin, plan);
        let new = || order.iter().map(|&func| (func, plan[&func].code()));
        let old = || {
            let originals = (self.origin.imports..).zip(&self.origin.functions);
            originals.map(|(index, original)| (Func::new(index), &original.code))
        };
        let (code, download) = (self.code_excess(plan), self.download_excess(plan, binary));
        let (costs, excess) = if download > 0.0 {
            let old = self.old_prices.get_or_init(|| compressed(old()));
            (self.costs(plan, old, &compressed(new())), self.aim(download, binary.len()))
        } else if code > 0.0 {
            (self.costs(plan, &plain(old()), &plain(new())), self.aim(code, binary.len()).max(code))
        } else {
            return true;
        };
        self.cuts += 1;
        self.cut(plan, costs, excess)
    }

    /// How many bytes the next cut is meant to save, in a module of `size` bytes.
    fn aim(&self, excess: f64, size: usize) -> f64 {
        match AIMS.get(self.cuts) {
            Some(&aim) => excess * aim,
            None => excess + (self.cuts + 1 - AIMS.len()) as f64 * size as f64 * LATE_STEP,
        }
    }

    fn code_excess(&self, plan: &Plan<'m>) -> f64 {
        let before: usize = self.origin.functions.iter().map(|it| it.code.bytes.len()).sum();
        let after: usize = plan.values().map(|chosen| chosen.code().bytes.len()).sum();
        let room = match self.module.target.max_growth {
            Some(percent) => before as f64 * f64::from(percent) / 100.0,
            None => LEAST_ROOM.max(self.origin.bytes.len() / 100 * ROOM_PERCENT) as f64,
        };
        after as f64 - before as f64 - room
    }

    fn download_excess(&self, plan: &Plan<'m>, binary: &[u8]) -> f64 {
        let target = &self.module.target;
        if target.max_growth.is_some() && !target.for_size {
            return 0.0;
        }
        let is_worth_room =
            |it: &Chosen<'_>| matches!(it, Chosen::New(_, Gain::Allocations(_) | Gain::Asked));
        let may_grow = !target.for_size && plan.values().any(is_worth_room);
        for (level, old) in GZIP_LEVELS.into_iter().zip(&self.old_downloads) {
            let shipped = || compressed_size(&custom::without(&self.origin.bytes, |_| true), level);
            let before = *old.get_or_init(shipped) as f64;
            let room = if may_grow {
                LEAST_DOWNLOAD_ROOM.max(before * DOWNLOAD_PERCENT / 100.0)
            } else {
                -(before * MARGIN_PERCENT / 100.0).floor()
            };
            let excess = compressed_size(binary, level) as f64 - before - room;
            if excess > 0.0 {
                return excess;
            }
        }
        0.0
    }

    /// What each rewritten function adds to the module. It pays its share of the copies that it
    /// needs, and is paid its share of the functions that only its old code needs.
    fn costs(&self, plan: &Plan<'m>, old: &Prices, new: &Prices) -> Vec<(Func, Gain, f64)> {
        let mut users: SecondaryMap<Func, f64> = SecondaryMap::new();
        let mut rewritten = Vec::new();
        for (&func, chosen) in plan {
            let (Chosen::New(code, gain), Some(original)) = (chosen, self.origin.original(func))
            else {
                continue;
            };
            let added = reached(code, |it| match self.origin.original(it) {
                None => plan.get(&it).map(Chosen::code),
                Some(_) => None,
            });
            let dropped = reached(&original.code, |it| match plan.get(&it) {
                None => self.origin.original(it).map(|original| &original.code),
                Some(_) => None,
            });
            added.iter().chain(&dropped).for_each(|&it| users[it] += 1.0);
            rewritten.push((func, *gain, added, dropped));
        }
        let share = |funcs: Vec<Func>, prices: &Prices| -> f64 {
            funcs.into_iter().map(|it| prices[it] / users[it]).sum()
        };
        let cost = |(func, gain, added, dropped): (Func, Gain, Vec<Func>, Vec<Func>)| {
            (func, gain, new[func] - old[func] + share(added, new) - share(dropped, old))
        };
        rewritten.into_iter().map(cost).collect()
    }

    /// Takes new code away until `excess` bytes are saved. Returns whether all of it had to stay.
    fn cut(&self, plan: &mut Plan<'m>, mut costs: Vec<(Func, Gain, f64)>, mut excess: f64) -> bool {
        let target = &self.module.target;
        if !target.for_size && target.max_growth.is_none() {
            costs.retain(|&(_, gain, _)| gain != Gain::Asked);
        }
        // What seems to cost nothing goes last. It does go if nothing else helps, because
        // renumbering has a price too.
        let urgency = |&(_, gain, cost): &(Func, Gain, f64)| match gain {
            _ if cost <= 0.0 => (0, cost),
            Gain::Asked => (1, cost),
            Gain::Allocations(saved) => (2, cost / saved),
            Gain::LoopWork => (3, cost),
            Gain::Bytes => (4, cost),
        };
        costs.sort_by(|a, b| {
            let (a, b) = (urgency(a), urgency(b));
            b.0.cmp(&a.0).then(b.1.total_cmp(&a.1))
        });
        let any_pays =
            self.cuts <= AIMS.len() && costs.first().is_some_and(|&(.., cost)| cost > 0.0);
        for &(func, _, cost) in &costs {
            if excess <= 0.0 || any_pays && cost <= 0.0 {
                break;
            }
            if let Some(original) = self.origin.original(func) {
                plan.insert(func, Chosen::Kept(&original.code));
            }
            excess -= cost.abs().max(1.0);
        }
        costs.is_empty()
    }
}

fn plain<'c>(functions: impl Iterator<Item = (Func, &'c Code)>) -> Prices {
    functions.map(|(func, code)| (func, code.bytes.len() as f64)).collect()
}

fn compressed<'c>(functions: impl Iterator<Item = (Func, &'c Code)>) -> Prices {
    let (funcs, pieces): (Vec<Func>, Vec<&[u8]>) =
        functions.map(|(func, code)| (func, &code.bytes[..])).unzip();
    funcs.into_iter().zip(prices(&pieces)).collect()
}

/// The functions that `start` leads to, by way of those that `code_of` has code for.
fn reached<'c>(start: &'c Code, code_of: impl Fn(Func) -> Option<&'c Code>) -> Vec<Func> {
    let mut seen = FxHashSet::default();
    let (mut found, mut pending) = (Vec::new(), vec![start]);
    while let Some(code) = pending.pop() {
        for func in code.mentions.iter().map(|mention| mention.func) {
            if let Some(code) = code_of(func)
                && seen.insert(func)
            {
                found.push(func);
                pending.push(code);
            }
        }
    }
    found
}
