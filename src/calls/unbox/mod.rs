//! Unboxing: calling a copy of the callee that takes the fields of an object in place of the
//! object, and returns fields in place of a new object or of writing an argument.
//!
//! A copy is made, simplified and then looked at. It is used only if its objects are really gone,
//! so no path allocates more than it did. Copies are made one at a time in a fixed order, which
//! keeps their ids and names the same for any number of threads.

mod boxes;
mod code;
mod either;
mod key;
mod leftovers;
mod plan;

use rustc_hash::FxHashMap;

use self::either::{Sources, Spread, split};
use self::key::Key;
use self::leftovers::keeps_promise;
use super::program::Simplify;
use super::{Program, Site};
use crate::analysis::FlowCache;
use crate::ir::{Body, Func, Op};

pub(crate) use self::boxes::redirect_calls;
pub(super) use self::code::{blank_object, copy_object};
pub(crate) use self::leftovers::Trial;
pub(super) use self::leftovers::has_private;
pub(crate) use self::plan::{Planner, Reach};

/// A call, its key, and the copy that it will call.
pub(crate) type Redirect = (Site, Key, Func);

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

/// The copies that have been made or tried so far.
pub(crate) struct Unboxer<'a> {
    simplify: Simplify<'a>,
    states: FxHashMap<Key, State>,
    /// The keys whose copies were made, in order.
    made: Vec<Key>,
    largest_callee: usize,
    /// The size of the copies that nothing calls yet.
    unbooked: usize,
}

impl<'a> Unboxer<'a> {
    pub fn new(simplify: Simplify<'a>) -> Self {
        let (states, made) = Default::default();
        Self { simplify, states, made, largest_callee: 0, unbooked: 0 }
    }

    /// Makes the copies that `planners` ask for, and returns the calls to redirect in each function.
    pub fn make_copies(
        &mut self,
        program: &mut Program<'_>,
        mut planners: Vec<(Func, Planner)>,
        largest_callee: usize,
    ) -> Vec<(Func, Vec<Redirect>)> {
        (self.largest_callee, self.unbooked) = (largest_callee, 0);
        planners.sort_by(|a, b| b.1.worth().total_cmp(&a.1.worth()));
        let mut changes = Vec::new();
        for (func, planner) in planners {
            let calls = self.resolve(program, func, None, planner, 0);
            if !calls.is_empty() {
                changes.push((func, calls));
            }
        }
        changes.sort_by_key(|&(func, _)| func);
        changes
    }

    /// The calls of `func` to redirect, with the copy for each. The `draft` is its code, if that is
    /// not in the module yet.
    fn resolve(
        &mut self,
        program: &mut Program<'_>,
        func: Func,
        draft: Option<&Body>,
        mut planner: Planner,
        depth: usize,
    ) -> Vec<Redirect> {
        for _ in 0..program.budgets.unbox.attempts {
            let reach = planner.reach();
            let Some(body) = draft.or(program.module.funcs[func].body.as_ref()) else { break };
            let keys = planner.keys(body, program.context(func, &FlowCache::default()));
            let wanted = keys.len();
            let mut calls = Vec::new();
            for (site, key) in keys {
                if let Some(copy) = self.copy_for(program, &key, reach, depth) {
                    calls.push((site, key, copy));
                } else if let Some(body) = draft.or(program.module.funcs[func].body.as_ref()) {
                    planner.give_up(body, site);
                }
            }
            if calls.len() == wanted {
                return calls;
            }
        }
        Vec::new()
    }

    fn copy_for(
        &mut self,
        program: &mut Program<'_>,
        key: &Key,
        reach: Reach,
        depth: usize,
    ) -> Option<Func> {
        match self.states.get_mut(key) {
            Some(State::Pending { copy, needed }) => {
                *needed = true;
                return Some(*copy);
            }
            Some(State::Made(copy)) => return Some(*copy),
            Some(State::Failed) => return None,
            None => {}
        }
        let ledger = &program.ledger;
        let size = ledger.size(key.callee);
        let growth = if depth == 0 && ledger.has_one_use(key.callee) { 0 } else { size };
        if depth == program.budgets.unbox.nesting
            || size > self.largest_callee
            || program.module.funcs[key.callee].skip
            || !ledger.room().take(self.unbooked + growth)
        {
            return None;
        }
        let (made_before, unbooked_before) = (self.made.len(), self.unbooked);
        self.unbooked += growth;
        let module = &*program.module;
        let summary = key.summary(program.summaries.of(Op::Call(key.callee))?, module);
        let copy = program.declare_copy(key.callee, &key.name(module), key.signature(module));
        program.summaries.assume(copy, summary);
        self.states.insert(key.clone(), State::Pending { copy, needed: false });
        if self.define(program, key, copy, reach, depth) {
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

    /// Gives `copy` its code, and tells whether that does without the objects.
    fn define(
        &mut self,
        program: &mut Program<'_>,
        key: &Key,
        copy: Func,
        reach: Reach,
        depth: usize,
    ) -> bool {
        let mut body = program.module.funcs[key.callee].body.clone().unwrap_or_default();
        let wholes = boxes::wrap_params(&mut body, key, program.module);
        // An argument that may escape can only be handed on in hope too.
        let reach = if key.handed_over().next().is_some() { reach } else { Reach::Sure };
        let mut nest = |program: &mut Program<'_>, body: &mut Body, passed_on| {
            let flow = FlowCache::default();
            let planner =
                Planner::passing_on(body, program.context(copy, &flow), reach, &[], passed_on);
            let calls = planner.map(|it| self.resolve(program, copy, Some(body), it, depth + 1));
            boxes::redirect_calls(body, calls.as_deref().unwrap_or_default(), program.module);
            calls.unwrap_or_default()
        };
        let calls = match key.either() {
            None => {
                boxes::wrap_returns(&mut body, key, program.module, &wholes, &Spread::default());
                nest(program, &mut body, (Vec::new(), None))
            }
            Some((at, shape, rest)) => {
                let leaves = Sources::of(&body, at).leaves;
                let calls = boxes::with_written_live(&mut body, key, &wholes, |body| {
                    nest(program, body, (leaves, Some(shape)))
                });
                let (ty, flow) =
                    (program.module.signature(key.callee).results[at], FlowCache::default());
                let Some(spread) =
                    split(&mut body, program.context(copy, &flow), (at, ty), shape, rest)
                else {
                    program.abandon(copy);
                    return false;
                };
                boxes::wrap_returns(&mut body, key, program.module, &wholes, &spread);
                calls
            }
        };
        let flow = FlowCache::default();
        let trial = Trial::new(&body, program.context(copy, &flow), &calls, Reach::Sure);
        (self.simplify)(program, copy, &mut body);

        let cx = program.context(copy, &flow);
        let is_unboxed = keeps_promise(&body, cx, key) && trial.failures(&body, cx).is_empty();
        program.install(copy, body);
        is_unboxed
    }
}
