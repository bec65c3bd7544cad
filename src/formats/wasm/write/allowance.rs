//! Keeps the output within its budgets, by giving functions their old code back.
//!
//! Passes count operations; only here are the bytes known. One budget is for the code as it is, and
//! one for the compressed module. Those functions go first that pay most for what they gain.
//! Compressing is slow, so cuts go by estimated prices, and a compressor only checks the result.

use std::sync::OnceLock;

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashSet;

use super::download::{compressed_size, prices};
use super::gains::Gain;
use super::plan::{Chosen, Plan};
use super::twins::in_order;
use crate::formats::wasm::custom;
use crate::formats::wasm::origin::{Code, Origin};
use crate::ir::{Func, Module};
use crate::workers::Workers;

/// The code may grow by this share of the input, in percent, or by `LEAST_ROOM` bytes.
const ROOM_PERCENT: usize = 9;
const LEAST_ROOM: usize = 4000;
/// The same for the compressed module, if any allocation goes.
const DOWNLOAD_PERCENT: f64 = 4.6;
/// A profile finds more to gain in fewer bytes, and its branch hints take some too.
const PROFILED_DOWNLOAD_PERCENT: f64 = 3.25;
const LEAST_DOWNLOAD_ROOM: f64 = 600.0;
/// Compressors differ a little, so a module that must not grow has to shrink by this share.
const MARGIN_PERCENT: f64 = 0.05;
/// Servers use both. The slow one differs little, and only matters where there is no room at all.
const GZIP_LEVELS: [u8; 2] = [6, 9];
/// A cut changes the prices of what is left, so the first ones aim short of the excess.
const AIMS: [f64; 3] = [0.6, 0.7, 0.9];
/// Each later cut aims farther by this share of the module, so that few are needed. Giving up one
/// user of a shared copy saves less than its price, and a larger step would take far too much.
const LATE_STEP: f64 = 2e-5;
/// Estimates err by some hundredths of what is cut. So an excess of more than `FAR` of the download
/// is measured again when this share of it seems to be left.
const CHECKPOINT: f64 = 0.2;
const FAR: f64 = 0.01;

type Prices = SecondaryMap<Func, f64>;

pub(super) struct Allowance<'m> {
    module: &'m Module,
    origin: &'m Origin,
    workers: Workers,
    /// The compressed sizes of the input, and the share of each function in it.
    old_downloads: [OnceLock<usize>; GZIP_LEVELS.len()],
    old_prices: OnceLock<Prices>,
    /// What prices leave out for each byte of new code, as of the last measurement.
    bias: Option<f64>,
    /// The estimated excess at which the plan is measured again.
    checkpoint: f64,
    /// The plan is the one that was last measured.
    is_measured: bool,
    /// Its prices, until it changes.
    prices: Option<Prices>,
    cuts: usize,
    /// All the new code that is left has to stay.
    is_stuck: bool,
}

impl<'m> Allowance<'m> {
    pub(super) fn new(module: &'m Module, origin: &'m Origin, workers: Workers) -> Self {
        let (old_downloads, old_prices) = Default::default();
        Self {
            module,
            origin,
            workers,
            old_downloads,
            old_prices,
            bias: None,
            checkpoint: 0.0,
            is_measured: false,
            prices: None,
            cuts: 0,
            is_stuck: false,
        }
    }

    /// Takes some new code out of `plan`, if that is expected to be too large. Returns whether it did.
    pub(super) fn trim(&mut self, plan: &mut Plan<'m>) -> bool {
        let new = match self.prices.take() {
            None if self.bias.is_some() => self.compressed(self.new_code(plan)),
            known => known.unwrap_or_default(),
        };
        let (mut costs, excess) = match self.bias {
            None if self.has_download_budget() => return false,
            Some(bias)
                if let growth = self.priced_growth(&new) + bias * new_bytes(plan)
                    && let excess = growth - self.download_room(plan)
                    && excess > 0.0 =>
            {
                if excess < self.checkpoint {
                    return false;
                }
                (self.costs(plan, self.old_prices(), &new), self.aim(excess))
            }
            _ => {
                let excess = self.code_excess(plan);
                if excess <= 0.0 {
                    return false;
                }
                let (old, new) = (plain(self.old_code()), plain(self.new_code(plan)));
                (self.costs(plan, &old, &new), self.aim(excess).max(excess))
            }
        };
        let target = &self.module.target;
        if !target.for_size && target.max_growth.is_none() {
            costs.retain(|&(_, gain, _)| gain != Gain::Asked);
        }
        // What seems to cost nothing goes only if a measurement shows that it must: renumbering has
        // a price too.
        if costs.iter().any(|&(.., cost)| cost > 0.0) {
            costs.retain(|&(.., cost)| cost > 0.0);
        } else if !self.is_measured {
            return false;
        }
        self.is_stuck = costs.is_empty();
        (self.cuts, self.is_measured) = (self.cuts + 1, false);
        self.cut(plan, costs, excess);
        !self.is_stuck
    }

    /// Whether `binary`, which was made from `plan`, is as small as it has to be or can be.
    pub(super) fn admits(&mut self, plan: &Plan<'m>, binary: &[u8]) -> bool {
        if self.is_stuck {
            return true;
        }
        self.is_measured = true;
        let fits = self.code_excess(plan) <= 0.0;
        if !self.has_download_budget() {
            return fits;
        }
        let room = self.download_room(plan);
        let growth_at =
            |at: usize| compressed_size(binary, GZIP_LEVELS[at]) as f64 - self.old_download(at);
        let mut growth = growth_at(0);
        if growth <= room && room <= 0.0 {
            growth = growth.max(growth_at(1));
        }
        if fits && growth <= room {
            return true;
        }
        // Half a byte keeps rounding from hiding the excess.
        let prices = self.compressed(self.new_code(plan));
        let missed = growth + 0.5 - self.priced_growth(&prices);
        (self.bias, self.prices) = (Some(missed / new_bytes(plan)), Some(prices));
        let is_far = growth - room > self.old_download(0) * FAR;
        self.checkpoint = if is_far { (growth - room) * CHECKPOINT } else { 0.0 };
        false
    }

    /// Measures the input, which is most likely going to be needed.
    pub(super) fn look_ahead(&self) {
        if self.has_download_budget() {
            self.old_download(0);
        }
    }

    fn compressed<'c>(&self, functions: impl Iterator<Item = (Func, &'c Code)>) -> Prices {
        let (funcs, pieces): (Vec<Func>, Vec<&[u8]>) =
            functions.map(|(func, code)| (func, &code.bytes[..])).unzip();
        funcs.into_iter().zip(prices(&pieces, self.workers)).collect()
    }

    fn priced_growth(&self, new: &Prices) -> f64 {
        new.values().sum::<f64>() - self.old_prices().values().sum::<f64>()
    }

    fn old_prices(&self) -> &Prices {
        self.old_prices.get_or_init(|| self.compressed(self.old_code()))
    }

    /// The compressed size of the input, at the level with this index.
    fn old_download(&self, at: usize) -> f64 {
        let shipped = || custom::without(&self.origin.bytes, |_| true);
        *self.old_downloads[at].get_or_init(|| compressed_size(&shipped(), GZIP_LEVELS[at])) as f64
    }

    fn new_code<'p>(&self, plan: &'p Plan<'m>) -> impl Iterator<Item = (Func, &'p Code)> {
        in_order(self.module, self.origin, plan).into_iter().map(|func| (func, plan[&func].code()))
    }

    fn old_code(&self) -> impl Iterator<Item = (Func, &'m Code)> {
        let originals = (self.origin.imports..).zip(&self.origin.functions);
        originals.map(|(index, original)| (Func::new(index), &original.code))
    }

    /// How many bytes the next cut is meant to save.
    fn aim(&self, excess: f64) -> f64 {
        let size = self.origin.bytes.len();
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

    fn has_download_budget(&self) -> bool {
        self.module.target.for_size || self.module.target.max_growth.is_none()
    }

    /// By how many bytes the compressed module may grow.
    fn download_room(&self, plan: &Plan<'m>) -> f64 {
        let before = self.old_download(0);
        let is_worth_room =
            |it: &Chosen<'_>| matches!(it, Chosen::New(_, Gain::Allocations(_) | Gain::Asked));
        if !self.module.target.for_size && plan.values().any(is_worth_room) {
            let is_profiled = self.module.heat.is_some();
            let percent = if is_profiled { PROFILED_DOWNLOAD_PERCENT } else { DOWNLOAD_PERCENT };
            LEAST_DOWNLOAD_ROOM.max(before * percent / 100.0)
        } else {
            -(before * MARGIN_PERCENT / 100.0).floor()
        }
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

    /// Gives functions their old code back until `excess` bytes are saved.
    fn cut(&self, plan: &mut Plan<'m>, mut costs: Vec<(Func, Gain, f64)>, mut excess: f64) {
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
        let mut victims: Vec<(Func, f64)> = Vec::new();
        for (func, _, cost) in costs {
            if excess > 0.0 {
                victims.push((func, cost.abs().max(1.0)));
                excess -= cost.abs().max(1.0);
            }
        }
        // A large last one may have made room for some of those before it.
        for (func, saving) in victims.into_iter().rev() {
            if excess + saving <= 0.0 {
                excess += saving;
            } else if let Some(original) = self.origin.original(func) {
                plan.insert(func, Chosen::Kept(&original.code));
            }
        }
    }
}

fn new_bytes(plan: &Plan<'_>) -> f64 {
    plan.values().filter(|it| it.is_new()).map(|it| it.code().bytes.len() as f64).sum()
}

fn plain<'c>(functions: impl Iterator<Item = (Func, &'c Code)>) -> Prices {
    functions.map(|(func, code)| (func, code.bytes.len() as f64)).collect()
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
