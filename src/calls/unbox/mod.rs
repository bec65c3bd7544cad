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

use self::key::Key;
use super::{Program, Site};
use crate::analysis::FlowCache;
use crate::analysis::webs::Traits;
use crate::flow::Context;
use crate::ir::staging::FreshNames;
use crate::ir::{Body, Func, Function, HeapType, Op};

pub(crate) use self::boxes::redirect_calls;
pub(super) use self::boxes::{blank_object, copy_object};
pub(crate) use self::plan::Planner;

/// A call, its key, and the copy that it will call.
pub(crate) type Redirect = (Site, Key, Func);

/// Simplifies a new copy, which is not in the module yet.
pub(crate) type Simplify<'a> = &'a dyn Fn(&Program<'_>, Func, &mut Body);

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
    names: FreshNames,
    largest_callee: usize,
    /// The size of the copies that nothing calls yet.
    unbooked: usize,
}

impl<'a> Unboxer<'a> {
    pub fn new(simplify: Simplify<'a>) -> Self {
        let (states, made, names) = Default::default();
        Self { simplify, states, made, names, largest_callee: 0, unbooked: 0 }
    }

    /// Makes the copies that `planners` ask for, and returns the calls to redirect in each function.
    pub fn make_copies(
        &mut self,
        program: &mut Program<'_>,
        planners: Vec<(Func, Planner)>,
        largest_callee: usize,
    ) -> Vec<(Func, Vec<Redirect>)> {
        (self.largest_callee, self.unbooked) = (largest_callee, 0);
        let mut changes = Vec::new();
        for (func, planner) in planners {
            let Some(body) = program.module.funcs[func].body.clone() else { continue };
            let calls = self.resolve(program, func, &body, planner, 0);
            if !calls.is_empty() {
                changes.push((func, calls));
            }
        }
        changes
    }

    /// The calls of `body` to redirect, with the copy for each.
    fn resolve(
        &mut self,
        program: &mut Program<'_>,
        func: Func,
        body: &Body,
        mut planner: Planner,
        depth: usize,
    ) -> Vec<Redirect> {
        for _ in 0..program.budgets.unbox.attempts {
            let keys = planner.keys(body, program.context(func, &FlowCache::default()));
            let wanted = keys.len();
            let mut calls = Vec::new();
            for (site, key) in keys {
                match self.copy_for(program, &key, depth) {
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

    fn copy_for(&mut self, program: &mut Program<'_>, key: &Key, depth: usize) -> Option<Func> {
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
        let copy = self.declare(program, key);
        self.states.insert(key.clone(), State::Pending { copy, needed: false });
        if self.define(program, key, copy, depth) {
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

    fn declare(&mut self, program: &mut Program<'_>, key: &Key) -> Func {
        let Program { module, summaries, .. } = program;
        let copy = self.names.declare(module, &key.name(module), key.signature(module));
        let Function { noinline, pos, .. } = module.funcs[key.callee];
        (module.funcs[copy].noinline, module.funcs[copy].pos) = (noinline, pos);
        if let Some(summary) = summaries.of(Op::Call(key.callee)) {
            summaries.assume(copy, key.summary(summary));
        }
        copy
    }

    /// Gives `copy` its code, and tells whether that does without the objects.
    fn define(&mut self, program: &mut Program<'_>, key: &Key, copy: Func, depth: usize) -> bool {
        let Some(mut body) = program.module.funcs[key.callee].body.clone() else {
            return false;
        };
        boxes::wrap_callee(&mut body, key, program.module);
        if let Some(planner) = Planner::new(&body, program.context(copy, &FlowCache::default())) {
            let calls = self.resolve(program, copy, &body, planner, depth + 1);
            boxes::redirect_calls(&mut body, &calls, program.module);
        }
        (self.simplify)(program, copy, &mut body);

        let is_box = |ty: HeapType| key.shapes().any(|shape| shape.ty == ty);
        let is_unboxed = !has_private(&body, program.context(copy, &FlowCache::default()), is_box);
        program.install(copy, body);
        is_unboxed
    }
}

/// Whether `body` allocates an object of a `wanted` type that never leaves it. An object that was
/// put in only to be taken apart never escapes, so one that is left is among these.
pub(super) fn has_private(body: &Body, cx: Context<'_>, wanted: impl Fn(HeapType) -> bool) -> bool {
    let mut sites = body.insts().filter(|inst| inst.op.allocated().is_some_and(&wanted)).peekable();
    sites.peek().is_some() && {
        let webs = cx.webs(body);
        let leaves = Traits::ESCAPES | Traits::RETURNED;
        sites.any(|inst| !webs.of(inst.results[0]).traits.intersects(leaves))
    }
}
