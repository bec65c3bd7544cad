//! What the new code of a function gains over the old.
//!
//! An allocation keeps its position wherever it is inlined or copied. So the old code is followed
//! into the calls that the new code no longer makes, the new code is followed into the copies that
//! it calls, and the allocations that the two meet are compared by position.

use std::borrow::Cow;
use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::formats::wasm::origin::Origin;
use crate::formats::wasm::resolved::resolved_callees;
use crate::formats::wasm::sketch::{Site, Sketch};
use crate::ir::{Func, Module, Pos};

/// How many calls deep code is followed, and into how many calls for each site of the function.
const DEEPEST: usize = 6;
const CALLS_PER_SITE: usize = 32;
/// Reshaped branches change the guesses, so an allocation must run clearly less often to count.
const CLEARLY_LESS: f64 = 0.6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Gain {
    /// There may be fewer bytes.
    Bytes,
    /// Loads, calls or divisions have left a loop.
    LoopWork,
    /// Allocations go. The figure only serves to compare functions.
    Allocations(f64),
    /// The user wants the new code.
    Asked,
}

pub(super) struct Gains<'m> {
    module: &'m Module,
    origin: &'m Origin,
    originals: FxHashMap<Func, Cow<'m, Sketch>>,
    copies: FxHashMap<Func, Sketch>,
    /// How often each function is called when all the others are called once.
    calls: SecondaryMap<Func, f64>,
}

impl<'m> Gains<'m> {
    pub(super) fn new(module: &'m Module, origin: &'m Origin) -> Self {
        let copies = module.bodies().filter(|&(func, _)| origin.original(func).is_none());
        let copies = copies.map(|(func, body)| (func, Sketch::of(body))).collect();
        let original = |func: Func| {
            let sketch = origin.original(func)?.sketch.as_ref().ok()?;
            Some(match module.heat.as_ref().zip(module.entries(func)) {
                Some((heat, entries)) => (func, Cow::Owned(sketch.counted(&heat.profile, entries))),
                None => (func, Cow::Borrowed(sketch)),
            })
        };
        let originals = module.funcs.keys().filter_map(original).collect();
        let mut calls: SecondaryMap<Func, f64> = SecondaryMap::new();
        for sketch in origin.functions.iter().flat_map(|original| &original.sketch) {
            for site in &sketch.sites {
                site.callee.into_iter().for_each(|callee| calls[callee] += weight(site.runs));
            }
        }
        Self { module, origin, originals, copies, calls }
    }

    /// What `func` gains if `after` is the sketch of its new code. The positions of the allocations
    /// that go are added to `removed`.
    pub(super) fn of(&self, func: Func, after: &Sketch, removed: &mut Vec<Pos>) -> Option<Gain> {
        let (before, entries) = (self.originals.get(&func)?, self.module.entries(func));
        let new = follow(after, |_, callee| self.copies.get(&callee));
        let still_called: FxHashSet<(Pos, Func)> =
            new.iter().filter_map(|site| Some((site.pos, site.callee?))).collect();
        let is_gone = |pos: Pos, callee: Func| !still_called.contains(&(pos, callee));
        let obeys_hint = |site: &Site| {
            site.callee.is_some_and(|callee| {
                is_gone(site.pos, callee) && self.module.inline_hint(site.pos, callee) == Some(true)
            })
        };
        if self.module.funcs[func].changed_by_user || before.sites.iter().any(obeys_hint) {
            return Some(Gain::Asked);
        }
        if self.module.is_cold(func) {
            return None;
        }
        let original = |func: Func| self.originals.get(&func).map(Cow::as_ref);
        let mut old = follow(
            before,
            |pos, callee| if is_gone(pos, callee) { original(callee) } else { None },
        );
        for (behind, calls) in resolved_callees(self.module, self.origin, func, &old, &new) {
            let sites = original(behind).into_iter().flat_map(|it| &it.sites);
            let allocations = sites.filter(|site| site.callee.is_none());
            old.extend(allocations.map(|&site| Site { runs: site.runs * calls, ..site }));
        }
        let (old, new) = (allocations(&old), allocations(&new));
        let mut saved = 0.0;
        for (pos, runs) in old {
            let left = new.get(&pos).copied().unwrap_or(0.0);
            if left < runs * CLEARLY_LESS {
                saved += match entries {
                    Some(entries) => (runs - left) * entries,
                    // Most loops run few times, so a deep nest is worth less than it seems.
                    None => weight(runs - left).sqrt(),
                };
                removed.push(pos);
            }
        }
        if saved > 0.0 && entries.is_some() {
            Some(Gain::Allocations(saved))
        } else if saved > 0.0 {
            // Many callers are only weak evidence that a function is hot.
            Some(Gain::Allocations(saved * (1.0 + self.calls[func]).sqrt().sqrt()))
        } else if after.work_in_loops * 4 < before.work_in_loops * 3 {
            Some(Gain::LoopWork)
        } else if after.operations < before.operations || self.module.target.for_size {
            Some(Gain::Bytes)
        } else {
            None
        }
    }
}

/// Guesses of how often code runs are too sure of themselves at both ends.
fn weight(runs: f64) -> f64 {
    runs.clamp(1e-5, 1e3)
}

/// The sites of `start`, and those of the callees that `enter` gives a sketch for.
fn follow<'p>(start: &'p Sketch, enter: impl Fn(Pos, Func) -> Option<&'p Sketch>) -> Vec<Site> {
    let mut found = Vec::new();
    let mut room = start.sites.len() * CALLS_PER_SITE;
    let mut level: Vec<(&Sketch, f64)> = vec![(start, 1.0)];
    for _ in 0..DEEPEST {
        for (sketch, calls) in std::mem::take(&mut level) {
            for site in &sketch.sites {
                let runs = site.runs * calls;
                found.push(Site { runs, ..*site });
                if let Some(callee) = site.callee.and_then(|callee| enter(site.pos, callee))
                    && room > 0
                {
                    room -= 1;
                    level.push((callee, runs));
                }
            }
        }
    }
    found
}

fn allocations(sites: &[Site]) -> BTreeMap<Pos, f64> {
    let mut runs: BTreeMap<Pos, f64> = BTreeMap::new();
    for site in sites.iter().filter(|site| site.callee.is_none()) {
        *runs.entry(site.pos).or_default() += site.runs;
    }
    runs
}
