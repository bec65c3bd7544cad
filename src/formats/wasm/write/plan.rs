//! Which functions are written, and which of them with new code.
//!
//! Old and new code are both always right, because passes add functions and never change what an
//! existing one takes or does. New code is proposed if it gains something or is clearly shorter.

use std::collections::BTreeMap;

use cranelift_entity::{EntityRef, SecondaryMap};

use super::function::compile;
use super::gains::{Gain, Gains};
use super::options::Rewrite;
use super::select::Unwritable;
use super::type_table::TypeTable;
use crate::formats::wasm::origin::{Code, Origin, Original};
use crate::formats::wasm::sketch::Sketch;
use crate::ir::{Func, Module, Pos};
use crate::workers::Workers;

/// The most bytes that new code may have, in percent of the old, if it gains nothing else. For
/// size, any saving is wanted: it pays for the allocations that go elsewhere.
const CLEARLY_SHORTER: usize = 90;
/// The same, if its gain is that work has left a loop.
const HARDLY_LONGER: usize = 110;

/// The code that a function is written with.
pub(super) enum Chosen<'a> {
    /// New code, and what it gains.
    New(Code, Gain),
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

pub(super) struct Planner<'m> {
    module: &'m Module,
    origin: &'m Origin,
    pub table: TypeTable<'m>,
    chooser: Chooser<'m>,
    /// For each function that gains by allocations, the positions of those that go.
    pub removed: BTreeMap<Func, Vec<Pos>>,
    /// The choices that were made before they were needed.
    ready: BTreeMap<Func, Choice<'m>>,
    /// The added functions that cannot be written, with the reasons.
    unwritable: BTreeMap<Func, String>,
}

/// The code of a function or why it has none, and the allocations that its new code would not make.
type Choice<'m> = (Result<Chosen<'m>, Unwritable>, Vec<Pos>);

pub(super) type Plan<'m> = BTreeMap<Func, Chosen<'m>>;

impl<'m> Planner<'m> {
    pub(super) fn new(
        module: &'m Module,
        origin: &'m Origin,
        table: TypeTable<'m>,
        rewrite: Rewrite,
    ) -> Self {
        let chooser = Chooser { module, origin, rewrite, gains: Gains::new(module, origin) };
        let (removed, ready, unwritable) = Default::default();
        Self { module, origin, table, chooser, removed, ready, unwritable }
    }

    /// Chooses for all functions at once. Code that needs a new type is left for later, since those
    /// are numbered as they are reached.
    pub(super) fn look_ahead(&mut self, workers: Workers) {
        let funcs = self.module.bodies().map(|(func, _)| func).collect();
        let choices = workers.map(funcs, |func| {
            let mut table = TypeTable::new(&self.module.types, self.origin);
            let choice = self.chooser.choice(func, &mut table);
            if table.added.is_empty() { Some((func, choice)) } else { None }
        });
        self.ready = choices.into_iter().flatten().collect();
    }

    /// Makes `plan` hold the code of exactly the functions that can be reached.
    pub(super) fn complete(&mut self, plan: &mut Plan<'m>) {
        self.reach(plan);
        while self.avoid_unwritable(plan) {
            self.reach(plan);
        }
    }

    /// Makes `plan` hold exactly the writable functions that its code reaches.
    fn reach(&mut self, plan: &mut Plan<'m>) {
        let mut seen = SecondaryMap::new();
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

    fn choose(&mut self, func: Func) -> Option<Chosen<'m>> {
        if self.unwritable.contains_key(&func) {
            return None;
        }
        let ready = self.ready.remove(&func);
        let (chosen, removed) = ready.unwrap_or_else(|| self.chooser.choice(func, &mut self.table));
        if !removed.is_empty() {
            self.removed.insert(func, removed);
        }
        let refuse = |why: Unwritable| {
            let reason = format!("it needs `{}`, and {why}", self.module.funcs[func].name);
            self.unwritable.insert(func, reason)
        };
        chosen.map_err(refuse).ok()
    }
}

/// Chooses for one function, whatever becomes of the others.
struct Chooser<'m> {
    module: &'m Module,
    origin: &'m Origin,
    rewrite: Rewrite,
    gains: Gains<'m>,
}

impl<'m> Chooser<'m> {
    fn choice(&self, func: Func, table: &mut TypeTable<'m>) -> Choice<'m> {
        let mut removed = Vec::new();
        let chosen = match (self.origin.original(func), &self.module.funcs[func].body) {
            (Some(original), _) => Ok(self.old_or_new(func, original, table, &mut removed)),
            (None, Some(body)) => compile(self.module, self.origin, table, func, body)
                .map(|code| Chosen::New(code, Gain::Bytes)),
            (None, None) => Err(Unwritable::Bodiless),
        };
        (chosen, removed)
    }

    fn old_or_new(
        &self,
        func: Func,
        original: &'m Original,
        table: &mut TypeTable<'m>,
        removed: &mut Vec<Pos>,
    ) -> Chosen<'m> {
        let Self { module, origin, .. } = *self;
        let Original { code: old, sketch, .. } = original;
        let body = match (sketch, &module.funcs[func].body) {
            _ if module.funcs[func].skip => return Chosen::Kept(old),
            (Ok(_), Some(body)) => body,
            (Err(reason), _) => return Chosen::Copied(old, reason.to_string()),
            (_, None) => return Chosen::Kept(old),
        };
        let gain = if self.rewrite == Rewrite::All {
            Some(Gain::Asked)
        } else {
            self.gains.of(func, &Sketch::of(body), removed)
        };
        let Some(gain) = gain else { return Chosen::Kept(old) };
        let shorter = if module.target.for_size { 100 } else { CLEARLY_SHORTER };
        let longest = match gain {
            Gain::Bytes => old.bytes.len() * shorter / 100,
            Gain::LoopWork => old.bytes.len() * HARDLY_LONGER / 100,
            Gain::Allocations(_) | Gain::Asked => usize::MAX,
        };
        match compile(module, origin, table, func, body) {
            Ok(new) if new.bytes.len() <= longest => Chosen::New(new, gain),
            Ok(_) => Chosen::Kept(old),
            Err(reason) => Chosen::Copied(old, reason.to_string()),
        }
    }
}
