//! Which functions are written, and which of them with new code.
//!
//! Old and new code are both always right, because passes add functions and never change what an
//! existing one takes or does. New code is taken if it is shorter, or if it gains something and
//! the module can afford it. Passes count operations; only here are the bytes known.

use std::collections::BTreeMap;

use cranelift_entity::{EntityRef, SecondaryMap};

use super::function::compile;
use super::type_table::TypeTable;
use crate::diagnostic::Diagnostic;
use crate::formats::wasm::Rewrite;
use crate::formats::wasm::origin::{Code, Origin, Original};
use crate::formats::wasm::profile::Profile;
use crate::ir::{Func, Module};

/// The code may grow by this share of the input, in percent, or by `LEAST_ROOM` bytes.
const ROOM_PERCENT: usize = 9;
const LEAST_ROOM: usize = 4000;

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
}

type Plan<'m> = BTreeMap<Func, Chosen<'m>>;

impl<'m> Planner<'_, 'm> {
    /// The code of each function that can still be reached.
    pub(super) fn run(mut self) -> Result<Plan<'m>, Diagnostic> {
        let origin: &'m Origin = self.origin;
        let before: usize = origin.functions.iter().map(|original| original.code.bytes.len()).sum();
        let limit: usize = before + LEAST_ROOM.max(origin.bytes.len() / 100 * ROOM_PERCENT);
        let mut plan: Plan<'m> = Plan::new();
        loop {
            self.complete(&mut plan)?;
            let size: usize = plan.values().map(|chosen| chosen.code().bytes.len()).sum();
            if self.rewrite == Rewrite::All || size <= limit || !self.cut(&mut plan, size - limit) {
                return Ok(plan);
            }
        }
    }

    /// Makes `plan` hold exactly the functions that its code reaches.
    fn complete(&mut self, plan: &mut Plan<'m>) -> Result<(), Diagnostic> {
        let mut seen: SecondaryMap<Func, bool> = SecondaryMap::new();
        let mut pending: Vec<Func> =
            self.origin.roots.iter().copied().chain(self.origin.start).collect();
        while let Some(func) = pending.pop() {
            if func.index() >= self.origin.imports && !std::mem::replace(&mut seen[func], true) {
                let chosen: Chosen<'m> =
                    plan.remove(&func).map_or_else(|| self.choose(func), Ok)?;
                pending.extend(chosen.code().mentions.iter().map(|mention| mention.func));
                plan.insert(func, chosen);
            }
        }
        plan.retain(|&func, _| seen[func]);
        Ok(())
    }

    /// Gives old code back to the functions that pay most for their gain, until `excess` bytes are
    /// saved. Returns whether there was any.
    fn cut(&self, plan: &mut Plan<'m>, mut excess: usize) -> bool {
        let grown = |(&func, chosen): (&Func, &Chosen<'m>)| {
            let (Chosen::New(new, gain), Some(old)) = (chosen, self.origin.original(func)) else {
                return None;
            };
            let growth: usize = new.bytes.len().saturating_sub(old.code.bytes.len());
            (growth > 0).then_some((growth as f64 / gain, growth, func, &old.code))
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

    fn choose(&mut self, func: Func) -> Result<Chosen<'m>, Diagnostic> {
        let Self { module, origin, .. } = *self;
        let declared = &module.funcs[func];
        let refuse = |reason: &dyn std::fmt::Display| {
            Diagnostic::new(declared.pos, format!("cannot write `@{}`: {reason}", declared.name))
        };
        let Some(Original { code: old, profile, .. }) = origin.original(func) else {
            let body = declared.body.as_ref().ok_or_else(|| refuse(&"it has no code"))?;
            let code: Code =
                compile(module, origin, self.table, func, body).map_err(|why| refuse(&why))?;
            return Ok(Chosen::New(code, 0.0));
        };
        let (before, body): (&Profile, _) = match (profile, &declared.body) {
            (Ok(before), Some(body)) => (before, body),
            (Err(reason), _) => return Ok(Chosen::Copied(old, reason.to_string())),
            (_, None) => return Ok(Chosen::Kept(old)),
        };
        let after: Profile = Profile::of(body);
        let gain: f64 = after.gain(before);
        let may_grow: bool = self.rewrite == Rewrite::All || gain > 0.0;
        if !may_grow && !after.may_be_shorter(before) {
            return Ok(Chosen::Kept(old));
        }
        Ok(match compile(module, origin, self.table, func, body) {
            Ok(new) if may_grow || new.bytes.len() < old.bytes.len() => Chosen::New(new, gain),
            Ok(_) => Chosen::Kept(old),
            Err(reason) => Chosen::Copied(old, reason.to_string()),
        })
    }
}
