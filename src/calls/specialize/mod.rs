//! Specializing: calling a copy of the callee that knows the class of an argument, or the code of
//! a closure, so that its indirect calls on that are direct.
//!
//! A copy takes and gives what its original does. Its summary is sharper, and that is what lets
//! inlining and unboxing remove the object afterwards.

mod facts;

use rustc_hash::{FxHashMap, FxHashSet};

use self::facts::{Fact, Finder};
use super::inline::freed_objects;
use super::program::Simplify;
use super::{Program, Site};
use crate::analysis::FlowCache;
use crate::analysis::call_graph::operators;
use crate::analysis::definitions::Definitions;
use crate::analysis::dispatch::is_dispatch;
use crate::analysis::webs::{Traits, fails};
use crate::flow::Context;
use crate::ir::{Body, Const, Field, Func, Module, Op};

pub(crate) use self::facts::selecting_fields;

/// A call that a copy could serve better.
pub(crate) struct Request {
    site: Site,
    facts: Vec<Fact>,
    /// The arguments that were made in the caller, and that this call may be the one to keep.
    fresh: Vec<usize>,
}

/// The calls of `body` that know something about what selects their callee's indirect calls.
/// `given` holds of its own parameters.
pub(crate) fn requests(
    body: &Body,
    cx: Context<'_>,
    fields: &FxHashSet<Field>,
    given: &[Fact],
) -> Vec<Request> {
    let dispatches = |site: &Site| {
        let summary = cx.summaries.of(Op::Call(site.callee));
        summary.is_some_and(|it| it.params.iter().any(|it| it.intersects(Traits::SELECTS)))
    };
    let sites: Vec<Site> = Site::all(body).filter(dispatches).collect();
    if sites.is_empty() {
        return Vec::new();
    }
    let finder = Finder { body, cx, definitions: Definitions::compute(body), fields, given };
    let mut webs = None;
    let mut requests = Vec::new();
    for site in sites.into_iter().filter(|site| !fails(body, site.block)) {
        let facts = finder.facts(site);
        if facts.is_empty() {
            continue;
        }
        let (webs, args) = (webs.get_or_insert_with(|| cx.webs(body)), site.args(body));
        let is_fresh = |&at: &usize| {
            let traits = webs.of(args[at]).traits;
            body.as_const(args[at]).is_none()
                && traits.intersects(Traits::ALLOCATED)
                && !traits.intersects(Traits::ESCAPES_HERE | Traits::RETURNED)
        };
        let fresh: Vec<usize> = (0..args.len()).filter(is_fresh).collect();
        let has_constant = facts.iter().any(|fact| fact.field.is_none());
        let size = cx.module.funcs[site.callee].body.as_ref().map_or(0, Body::size);
        let has_prospect = cx.budgets.for_speed || has_constant || !fresh.is_empty();
        if has_prospect && cx.affords(webs.runs(site.block), size) || !given.is_empty() {
            requests.push(Request { site, facts, fresh });
        }
    }
    requests
}

/// Makes each of `calls` call the given copy.
pub(crate) fn retarget(body: &mut Body, calls: &[(Site, Func)]) {
    for &(site, copy) in calls {
        if let Some(op) = site.op_mut(body) {
            *op = Op::Call(copy);
        }
    }
}

/// A copy in which some indirect call became direct.
#[derive(Clone, Copy)]
struct Made {
    copy: Func,
    /// That lets it do without an object of its own.
    frees_object: bool,
}

/// The copies that have been made or tried so far.
pub(crate) struct Specializer<'a> {
    simplify: Simplify<'a>,
    copies: FxHashMap<(Func, Vec<Fact>), Option<Made>>,
    /// The size of the copies that nothing calls yet.
    unbooked: usize,
}

impl<'a> Specializer<'a> {
    pub fn new(simplify: Simplify<'a>) -> Self {
        Self { simplify, copies: FxHashMap::default(), unbooked: 0 }
    }

    /// Makes the copies that are `requested`, and returns the calls to retarget in each function.
    pub fn make_copies(
        &mut self,
        program: &mut Program<'_>,
        fields: &FxHashSet<Field>,
        requested: Vec<(Func, Vec<Request>)>,
    ) -> Vec<(Func, Vec<(Site, Func)>)> {
        self.unbooked = 0;
        let mut changes = Vec::new();
        for (func, requests) in requested {
            let mut calls = Vec::new();
            for request in requests {
                let unbooked = self.unbooked;
                match self.copy_for(program, fields, &request, 0) {
                    Some(made) if pays(program, &request, made) => {
                        calls.push((request.site, made.copy));
                    }
                    _ => self.unbooked = unbooked,
                }
            }
            if !calls.is_empty() {
                changes.push((func, calls));
            }
        }
        changes
    }

    fn copy_for(
        &mut self,
        program: &mut Program<'_>,
        fields: &FxHashSet<Field>,
        Request { site, facts, .. }: &Request,
        depth: usize,
    ) -> Option<Made> {
        let (callee, budget) = (site.callee, &program.budgets.specialize);
        let key = (callee, facts.clone());
        if let Some(&known) = self.copies.get(&key) {
            return known;
        }
        let size = program.ledger.size(callee);
        let growth = if depth == 0 && program.ledger.has_one_use(callee) { 0 } else { size };
        let function = &program.module.funcs[callee];
        if depth == budget.nesting
            || !budget.callee.admits(size)
            || function.skip
            || !program.ledger.room().take(self.unbooked + growth)
        {
            return None;
        }
        let mut body = function.body.clone()?;
        self.unbooked += growth;
        let summary = program.summaries.of(Op::Call(callee))?.clone();
        let signature = program.module.signature(callee).clone();
        let copy = program.declare_copy(callee, &name(program.module, &key), signature);
        program.summaries.assume(copy, summary);
        let funcs = &mut program.module.funcs;
        (funcs[copy].ty, funcs[copy].consumed) = (funcs[callee].ty, funcs[callee].consumed.clone());
        // Recursion may use the copy before it is known to gain. It is right in any case.
        self.copies.insert(key.clone(), Some(Made { copy, frees_object: false }));

        let mut called: FxHashSet<Func> = Site::all(&body).map(|site| site.callee).collect();
        let indirect = indirect_calls(&body, program.module);
        facts::assume(&mut body, facts, program.module);
        (self.simplify)(program, copy, &mut body);
        let mut gains = indirect_calls(&body, program.module) < indirect;
        let flow = FlowCache::default();
        let cx = program.context(copy, &flow);
        let webs = cx.webs(&body);
        let mut resolved = Site::all(&body).filter(|site| called.insert(site.callee));
        let mut frees = resolved.any(|site| freed_objects(&body, site, &webs, cx).is_some());
        drop(resolved);
        for request in requests(&body, cx, fields, facts) {
            if let Some(inner) = self.copy_for(program, fields, &request, depth + 1) {
                retarget(&mut body, &[(request.site, inner.copy)]);
                gains |= inner.copy != copy;
                frees |= inner.frees_object;
            }
        }
        program.install(copy, body);
        let made = if gains { Some(Made { copy, frees_object: frees }) } else { None };
        self.copies.insert(key, made);
        made
    }
}

/// Whether the call of `request` should go to the copy that was `made` for it.
fn pays(program: &Program<'_>, request: &Request, made: Made) -> bool {
    let traits = |func: Func, at: usize| {
        program.summaries.of(Op::Call(func)).map_or(Traits::LOST, |it| it.params[at])
    };
    let is_spared = |&at: &usize| {
        let (before, after) = (traits(request.site.callee, at), traits(made.copy, at));
        let is_cheap =
            program.budgets.specialize.keeping_callee.admits(program.ledger.size(made.copy));
        let lasts = if is_cheap {
            Traits::KEPT | Traits::SELECTS
        } else {
            Traits::OUTLIVES | Traits::PINNED
        };
        before != after && !after.intersects(lasts)
    };
    program.budgets.for_speed || made.frees_object || request.fresh.iter().any(is_spared)
}

fn indirect_calls(body: &Body, module: &Module) -> usize {
    operators(body).filter(|&op| is_dispatch(op, module)).count()
}

/// A name for the copy, such as `show.with.square`.
fn name(module: &Module, (callee, facts): &(Func, Vec<Fact>)) -> String {
    let word = |fact: &Fact| match fact.constant {
        Const::Func(func) => module.funcs[func].name.to_string(),
        Const::Object(object) => module.prebuilt[object].name.to_string(),
        other => other.to_string(),
    };
    let words: Vec<String> = facts.iter().map(word).collect();
    format!("{}.with.{}", module.funcs[*callee].name, words.join("."))
}
