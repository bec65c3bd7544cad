//! Which functions are written, and which of them with new code.
//!
//! Old and new code are both always right, because passes add functions and never change what an
//! existing one takes or does. New code is taken if it is shorter, or if it gains something and
//! the module can afford it. Passes count operations; only here are the bytes known.

use std::collections::BTreeMap;

use cranelift_entity::{EntityRef, SecondaryMap};

use super::function::compile;
use super::select::Unwritable;
use super::type_table::TypeTable;
use crate::formats::wasm::origin::{Code, Origin, Original};
use crate::formats::wasm::profile::Profile;
use crate::ir::{Func, Module};

/// The code may grow by this share of the input, in percent, or by `LEAST_ROOM` bytes.
const ROOM_PERCENT: usize = 9;
const LEAST_ROOM: usize = 4000;

/// Which functions get new code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rewrite {
    /// Those that gained something. The others keep their original bytes.
    #[default]
    Improved,
    /// All that can be handled, which puts the writer itself to the test.
    All,
}

/// The code that a function is written with.
pub(super) enum Chosen<'a> {
    /// New code, and what it gains.
    New(Code, f64),
    /// It gained nothing, or too little.
    Kept(&'a Code),
    /// It could not be handled, for this reason.
    Copied(&'a Code, String),
}

impl Chosen<'_> {
    pub(super) fn code(&self) -> &Code {
        match self {
            Self::New(code, _) => code,
            Self::Kept(code) | Self::Copied(code, _) => code,
        }
    }

    pub(super) fn is_new(&self) -> bool {
        matches!(self, Self::New(..))
    }
}

pub(super) struct Planner<'a, 'm> {
    pub module: &'m Module,
    pub origin: &'m Origin,
    pub table: &'a mut TypeTable<'m>,
    pub rewrite: Rewrite,
    /// The added functions that cannot be written, with the reasons.
    pub unwritable: BTreeMap<Func, String>,
}

type Plan<'m> = BTreeMap<Func, Chosen<'m>>;

impl<'m> Planner<'_, 'm> {
    /// The code of each function that can still be reached.
    pub(super) fn run(mut self) -> Plan<'m> {
        let origin = self.origin;
        let before: usize = origin.functions.iter().map(|original| original.code.bytes.len()).sum();
        let limit = before + LEAST_ROOM.max(origin.bytes.len() / 100 * ROOM_PERCENT);
        let mut plan = Plan::new();
        loop {
            self.complete(&mut plan);
            if self.avoid_unwritable(&mut plan) {
                continue;
            }
            let size: usize = plan.values().map(|chosen| chosen.code().bytes.len()).sum();
            if self.rewrite == Rewrite::All || size <= limit || !self.cut(&mut plan, size - limit) {
                return plan;
            }
        }
    }

    /// Makes `plan` hold exactly the writable functions that its code reaches.
    fn complete(&mut self, plan: &mut Plan<'m>) {
        let mut seen: SecondaryMap<Func, bool> = SecondaryMap::new();
        let mut pending: Vec<Func> =
            self.origin.roots.iter().copied().chain(self.origin.start).collect();
        while let Some(func) = pending.pop() {
            if func.index() >= self.origin.imports
                && !std::mem::replace(&mut seen[func], true)
                && let Some(chosen) = plan.remove(&func).or_else(|| self.choose(func))
            {
                pending.extend(chosen.code().mentions.iter().map(|mention| mention.func));
                plan.insert(func, chosen);
            }
        }
        plan.retain(|&func, _| seen[func]);
    }

    /// Takes new code away from the functions that need an unwritable one. Returns whether any did.
    fn avoid_unwritable(&mut self, plan: &mut Plan<'m>) -> bool {
        let blocked = |(&func, chosen): (&Func, &Chosen<'m>)| {
            let mut mentions = chosen.code().mentions.iter();
            Some((func, mentions.find_map(|it| self.unwritable.get(&it.func))?.clone()))
        };
        let blocked: Vec<(Func, String)> = plan.iter().filter_map(blocked).collect();
        let any = !blocked.is_empty();
        for (func, reason) in blocked {
            if let Some(original) = self.origin.original(func) {
                plan.insert(func, Chosen::Copied(&original.code, reason));
            } else {
                plan.remove(&func);
                self.unwritable.insert(func, reason);
            }
        }
        any
    }

    /// Gives old code back to the functions that pay most for their gain, until `excess` bytes are
    /// saved. Returns whether there was any.
    fn cut(&self, plan: &mut Plan<'m>, mut excess: usize) -> bool {
        let grown = |(&func, chosen): (&Func, &Chosen<'m>)| {
            let (Chosen::New(new, gain), Some(old)) = (chosen, self.origin.original(func)) else {
                return None;
            };
            let growth = new.bytes.len().saturating_sub(old.code.bytes.len());
            if growth == 0 {
                return None;
            }
            Some((growth as f64 / gain, growth, func, &old.code))
        };
        let mut candidates: Vec<(f64, usize, Func, &'m Code)> =
            plan.iter().filter_map(grown).collect();
        candidates.sort_by(|a, b| b.0.total_cmp(&a.0));
        for &(_, growth, func, old) in &candidates {
            plan.insert(func, Chosen::Kept(old));
            excess = excess.saturating_sub(growth);
            if excess == 0 {
                break;
            }
        }
        !candidates.is_empty()
    }

    fn choose(&mut self, func: Func) -> Option<Chosen<'m>> {
        match self.origin.original(func) {
            Some(original) => Some(self.old_or_new(func, original)),
            None if self.unwritable.contains_key(&func) => None,
            None => {
                let Self { module, origin, .. } = *self;
                let body = module.funcs[func].body.as_ref();
                let code = body
                    .ok_or(Unwritable::Bodiless)
                    .and_then(|body| compile(module, origin, self.table, func, body));
                let refuse = |why: Unwritable| {
                    let reason = format!("it needs `{}`, and {why}", module.funcs[func].name);
                    self.unwritable.insert(func, reason)
                };
                code.map_err(refuse).ok().map(|code| Chosen::New(code, 0.0))
            }
        }
    }

    fn old_or_new(&mut self, func: Func, original: &'m Original) -> Chosen<'m> {
        let Self { module, origin, .. } = *self;
        let Original { code: old, profile, .. } = original;
        let (before, body) = match (profile, &module.funcs[func].body) {
            (Ok(before), Some(body)) => (before, body),
            (Err(reason), _) => return Chosen::Copied(old, reason.to_string()),
            (_, None) => return Chosen::Kept(old),
        };
        let after = Profile::of(body);
        let gain = after.gain(before);
        let may_grow = self.rewrite == Rewrite::All || gain > 0.0;
        if !may_grow && !after.may_be_shorter(before) {
            return Chosen::Kept(old);
        }
        match compile(module, origin, self.table, func, body) {
            Ok(new) if may_grow || new.bytes.len() < old.bytes.len() => Chosen::New(new, gain),
            Ok(_) => Chosen::Kept(old),
            Err(reason) => Chosen::Copied(old, reason.to_string()),
        }
    }
}
