//! Which indirect calls are worth guarding: those with few targets, or with one or two that a
//! profile shows to be dominant, where an object could then go.

use rustc_hash::FxHashSet;

use super::edit::{Guard, Guarded, Test};
use super::targets::{Finder, Targets};
use crate::analysis::call_graph::operators;
use crate::analysis::definitions::Definitions;
use crate::analysis::dispatch::is_dispatch;
use crate::analysis::webs::{Traits, Webs, fails};
use crate::calls::{Program, Site};
use crate::flow::Context;
use crate::ir::{Body, Func, Op, Pos, Value};

/// A comparison, a branch, a call and a jump.
const GUARD_SIZE: usize = 4;

/// The calls of `body` to guard, in layout order, but for those that were guarded `already`.
pub(crate) fn guarded_calls(
    body: &Body,
    cx: Context<'_>,
    program: &Program<'_>,
    targets: &Targets,
    already: &FxHashSet<(Pos, Op)>,
) -> Vec<Guarded> {
    if cx.is_cold() || !operators(body).any(|op| is_dispatch(op, cx.module)) {
        return Vec::new();
    }
    let (definitions, webs) = (Definitions::compute(body), cx.webs(body));
    let judge = Judge { body, cx, program, definitions: &definitions, webs: &webs };
    let finder = Finder { targets, body, definitions: &definitions, cx };
    let mut calls = Vec::new();
    for (block, data) in body.blocks.iter().filter(|&(block, _)| !fails(body, block)) {
        for (index, (op, args)) in data.operations().enumerate() {
            let mut call = Guarded { block, index, guards: Vec::new() };
            let site = call.site(cx.func);
            if !is_dispatch(op, cx.module)
                || already.contains(&(site.pos(body), op))
                || !judge.has_prospect(site)
            {
                continue;
            }
            let selector = args[args.len() - 1];
            call.guards = match &cx.module.heat {
                Some(heat) => {
                    let likely = finder.likely_guards(op, selector, &heat.profile, site.pos(body));
                    judge.among_likely(site, likely)
                }
                None => judge.among_all(site, finder.guards(op, selector)),
            };
            if !call.guards.is_empty() {
                calls.push(call);
            }
        }
    }
    calls
}

/// The `wished` calls for which the module has room. They are added to those guarded `already`.
pub(crate) fn grant(
    program: &mut Program<'_>,
    mut wished: Vec<(Func, Vec<Guarded>)>,
    already: &mut FxHashSet<(Pos, Op)>,
) -> Vec<(Func, Vec<Guarded>)> {
    let mut room = program.ledger.room();
    for (func, calls) in &mut wished {
        calls.retain(|call| room.take(call.guards.len() * GUARD_SIZE));
        let Some(body) = &program.module.funcs[*func].body else { continue };
        for call in calls {
            let op = body.blocks[call.block].operations().nth(call.index);
            let pos = call.site(*func).pos(body);
            already.extend(op.map(|(op, _)| (pos, op)));
            program.module.guarded.insert(pos, call.guards.iter().map(|it| it.target).collect());
        }
    }
    wished.retain(|(_, calls)| !calls.is_empty());
    wished
}

struct Judge<'a> {
    body: &'a Body,
    cx: Context<'a>,
    program: &'a Program<'a>,
    definitions: &'a Definitions,
    webs: &'a Webs,
}

impl Judge<'_> {
    /// The guards that pay at `site`, of the `known` ones for all its targets.
    fn among_all(&self, site: Site, known: Vec<Guard>) -> Vec<Guard> {
        if known.len() > self.cx.budgets.guard.targets {
            return Vec::new();
        }
        let mut guards = known.clone();
        guards.retain(|guard| self.frees_object(Site { callee: guard.target, ..site }));
        // That the rest is one function follows only from all the tests before.
        let needs_all = guards.last().is_some_and(|it| matches!(it.test, Test::NotNull(_)));
        if needs_all { known } else { guards }
    }

    /// The same, of those for its `likely` targets.
    fn among_likely(&self, site: Site, mut likely: Vec<Guard>) -> Vec<Guard> {
        let mut earlier = 0;
        likely.retain_mut(|Guard { target, taken, .. }| {
            let Some([passes, fails]) = taken else { return false };
            let runs =
                self.webs.runs(site.block) * *passes as f64 / (*passes as f64 + *fails as f64);
            let size = GUARD_SIZE + self.program.inlined_size(*target);
            let pays =
                self.cx.affords(runs, size) && self.frees_object(Site { callee: *target, ..site });
            if pays {
                *fails = fails.saturating_sub(std::mem::replace(&mut earlier, *passes));
            }
            pays
        });
        likely
    }

    /// Whether any callee at all could let an object go at `site`.
    fn has_prospect(&self, site: Site) -> bool {
        site.args(self.body).iter().any(|&arg| self.is_made_for(site, arg))
            || site.results(self.body).iter().any(|&result| self.stays_here(result))
    }

    fn frees_object(&self, site: Site) -> bool {
        let callee = &self.cx.module.funcs[site.callee];
        let Some(summary) = self.cx.summaries.of(Op::Call(site.callee)) else { return false };
        let mut args = site.args(self.body).iter().zip(&summary.params);
        let mut results = site.results(self.body).iter().zip(&summary.results);
        let spares = |traits: &Traits| !traits.intersects(Traits::KEPT);
        !callee.skip
            && self.cx.budgets.guard.callee.admits(self.program.ledger.size(site.callee))
            && (args.any(|(&arg, traits)| spares(traits) && self.is_made_for(site, arg))
                || results.any(|(&result, made)| made.could_vanish() && self.stays_here(result)))
    }

    /// Whether `arg` is a new object that nothing but the call at `site` seems to need.
    fn is_made_for(&self, site: Site, arg: Value) -> bool {
        let web = self.webs.of(arg);
        if self.body.as_const(arg).is_some()
            || !web.traits.intersects(Traits::ALLOCATED)
            || web.traits.intersects(Traits::RETURNED)
        {
            return false;
        }
        // An object is made just before the first operation that needs it.
        let is_made_here = self.definitions.block(arg) == Some(site.block)
            && self.definitions.inst(self.body, arg).is_some_and(|it| it.op.is_allocation());
        !web.traits.intersects(Traits::KEPT)
            || is_made_here && self.webs.times_kept(arg) == 1
            || self.webs.is_rarely_lost_but_in(arg, site.block)
    }

    fn stays_here(&self, result: Value) -> bool {
        let traits = self.webs.of(result).traits;
        self.body.ty(result).referent().is_some()
            && !traits.intersects(Traits::ESCAPES_OFTEN | Traits::RETURNED)
    }
}
