//! Unboxing: calling a copy of the callee that takes the fields of an object in place of the
//! object, and returns fields in place of a new object or of writing an argument.
//!
//! A copy is made, simplified and then looked at. It is used only if its objects are really gone,
//! so no path allocates more than it did. Copies are made one at a time in a fixed order, which
//! keeps their ids and names the same for any number of threads.

mod boxes;
mod key;
mod plan;

use rustc_hash::FxHashMap;

pub(super) use self::boxes::{blank_object, copy_object};
use self::key::Key;
use self::plan::Planner;
use super::{Program, Site, Step};
use crate::analysis::webs::Traits;
use crate::flow::loops::Scope;
use crate::ir::staging::FreshNames;
use crate::ir::{Body, Func, Function, HeapType, Op};

/// A call, its key, and the copy that it will call.
type Redirect = (Site, Key, Func);

/// The largest callee that is copied in each round. Small ones get the budget first, and each
/// round can unbox the objects that the one before took out of others.
const LARGEST_CALLEES: [usize; 4] = [100, 400, 1000, 1000];
/// How many copies may wait for the copies of their own callees.
const DEEPEST_NESTING: usize = 12;
/// How often the plan for one body is made anew after a copy failed.
const ATTEMPTS: usize = 4;

#[derive(Clone, Copy)]
enum State {
    /// It is being made, and is taken to succeed. `needed` says that something relies on that.
    Pending {
        copy: Func,
        needed: bool,
    },
    Made(Func),
    Failed,
}

struct Unboxer<'p, 'a> {
    program: &'p mut Program<'a>,
    states: FxHashMap<Key, State>,
    /// The keys whose copies were made, in order.
    made: Vec<Key>,
    names: FreshNames,
    largest_callee: usize,
    /// The size of the copies that nothing calls yet.
    unbooked: usize,
}

impl Program<'_> {
    /// Specializes callees on the shapes of the private objects that they take and return.
    pub(super) fn unbox(&mut self) {
        let names = FreshNames::default();
        let mut funcs = self.open_functions();
        let (states, made) = (FxHashMap::default(), Vec::new());
        let mut unboxer =
            Unboxer { program: self, states, made, names, largest_callee: 0, unbooked: 0 };
        for largest in LARGEST_CALLEES {
            unboxer.largest_callee = largest * unboxer.program.effort;
            funcs = unboxer.round(&funcs);
        }
    }
}

impl Unboxer<'_, '_> {
    /// Returns the functions that are worth another look.
    fn round(&mut self, funcs: &[Func]) -> Vec<Func> {
        let first_copy = self.program.module.funcs.len();
        let planners = self.program.survey(funcs, Planner::new);
        let mut again: Vec<Func> = planners.iter().map(|&(func, _)| func).collect();
        let mut changes: Vec<(Func, Vec<Redirect>)> = Vec::new();
        self.unbooked = 0;
        for (func, planner) in planners {
            let Some(body) = self.program.module.funcs[func].body.clone() else { continue };
            let calls = self.resolve(func, &body, planner, 0);
            changes.extend((!calls.is_empty()).then_some((func, calls)));
        }
        self.program.rewrite(&changes, |work, calls| {
            work.apply(Step::Unbox, |body, scope| {
                boxes::redirect_calls(body, calls, scope.module);
                true
            });
            work.settle();
        });
        again.extend(self.program.module.funcs.keys().skip(first_copy));
        again
    }

    /// The calls of `body` to redirect, with the copy for each.
    fn resolve(
        &mut self,
        func: Func,
        body: &Body,
        mut planner: Planner,
        depth: usize,
    ) -> Vec<Redirect> {
        for _ in 0..ATTEMPTS {
            let keys = planner.keys(body, &self.program.scope(func));
            let wanted = keys.len();
            let mut calls = Vec::new();
            for (site, key) in keys {
                match self.copy_for(&key, depth) {
                    Some(copy) => calls.push((site, key, copy)),
                    None => planner.give_up(body, site),
                }
            }
            if calls.len() == wanted {
                return calls;
            }
        }
        Vec::new()
    }

    fn copy_for(&mut self, key: &Key, depth: usize) -> Option<Func> {
        match self.states.get_mut(key) {
            Some(State::Pending { copy, needed }) => {
                *needed = true;
                return Some(*copy);
            }
            Some(State::Made(copy)) => return Some(*copy),
            Some(State::Failed) => return None,
            None => {}
        }
        let ledger = &self.program.ledger;
        let size = ledger.size(key.callee);
        let growth = if depth == 0 && ledger.has_one_use(key.callee) { 0 } else { size };
        if depth == DEEPEST_NESTING
            || size > self.largest_callee
            || !ledger.room().take(self.unbooked + growth)
        {
            return None;
        }
        let (made_before, unbooked_before) = (self.made.len(), self.unbooked);
        self.unbooked += growth;
        let copy = self.declare(key);
        self.states.insert(key.clone(), State::Pending { copy, needed: false });
        if self.define(key, copy, depth) {
            self.states.insert(key.clone(), State::Made(copy));
            self.made.push(key.clone());
            return Some(copy);
        }
        self.unbooked = unbooked_before;
        if let Some(State::Pending { needed: true, .. }) =
            self.states.insert(key.clone(), State::Failed)
        {
            self.states.extend(self.made.drain(made_before..).map(|key| (key, State::Failed)));
        }
        None
    }

    fn declare(&mut self, key: &Key) -> Func {
        let Program { module, summaries, .. } = &mut *self.program;
        let copy = self.names.declare(module, &key.name(module), key.signature(module));
        let Function { noinline, pos, .. } = module.funcs[key.callee];
        (module.funcs[copy].noinline, module.funcs[copy].pos) = (noinline, pos);
        if let Some(summary) = summaries.of(Op::Call(key.callee)) {
            summaries.assume(copy, key.summary(summary));
        }
        copy
    }

    /// Gives `copy` its code, and tells whether that does without the objects.
    fn define(&mut self, key: &Key, copy: Func, depth: usize) -> bool {
        let Some(mut body) = self.program.module.funcs[key.callee].body.clone() else {
            return false;
        };
        boxes::wrap_callee(&mut body, key, self.program.module);
        if let Some(planner) = Planner::new(&body, &self.program.scope(copy)) {
            let calls = self.resolve(copy, &body, planner, depth + 1);
            boxes::redirect_calls(&mut body, &calls, self.program.module);
        }
        let mut work = self.program.work(copy, body);
        work.apply(Step::Unbox, |_, _| true);
        work.settle();
        let body = work.finish();

        let is_box = |ty: HeapType| key.shapes().any(|shape| shape.ty == ty);
        let is_unboxed = !has_private(&body, &self.program.scope(copy), is_box);
        self.program.install(copy, body);
        is_unboxed
    }
}

/// Whether `body` allocates an object of a `wanted` type that never leaves it. An object that was
/// put in only to be taken apart never escapes, so one that is left is among these.
pub(super) fn has_private(
    body: &Body,
    scope: &Scope<'_>,
    wanted: impl Fn(HeapType) -> bool,
) -> bool {
    let mut sites = body.insts().filter(|inst| inst.op.allocated().is_some_and(&wanted)).peekable();
    sites.peek().is_some() && {
        let webs = scope.webs(body);
        let leaves = Traits::ESCAPES | Traits::RETURNED;
        sites.any(|inst| !webs.of(inst.results[0]).traits.intersects(leaves))
    }
}
