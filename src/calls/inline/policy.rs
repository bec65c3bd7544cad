//! Which calls are worth inlining.

use crate::analysis::webs::{Traits, Webs};
use crate::analysis::{Cfg, Dominators, Loops};
use crate::calls::{Ledger, Site};
use crate::flow::loops::Scope;
use crate::ir::{Body, Exit, Op, Value};

/// The largest callees, in operations, that are inlined for each reason.
const FOR_OBJECT: usize = 48;
const FOR_ONLY_CALL: usize = 400;
const FOR_SPEED: usize = 24;
const IN_LOOP: usize = 64;
const PER_CONSTANT_ARGUMENT: usize = 8;
const INTO_ITSELF: usize = 32;

/// Why a call is inlined. Earlier reasons get their share of the budget first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reason {
    /// The module gets no larger.
    Free,
    /// An object would vanish.
    Object,
    /// The call is in a loop.
    Loop,
    /// The callee is small.
    Small,
}

/// A call that should be inlined if there is room.
#[derive(Clone, Copy, Debug)]
pub(super) struct Wish {
    pub(super) site: Site,
    pub(super) reason: Reason,
    /// By how much the module would grow.
    pub(super) growth: usize,
}

/// The calls in `body` that are worth inlining, among those that `considers` accepts.
pub(super) fn wishes(
    body: &Body,
    scope: &Scope<'_>,
    ledger: &Ledger,
    considers: impl Fn(Site) -> bool,
) -> Vec<Wish> {
    let is_possible = |site: &Site| {
        let callee = &scope.module.funcs[site.callee];
        callee.body.is_some()
            && !callee.noinline
            && !callee.generator
            && ledger.size(site.callee) <= FOR_ONLY_CALL * scope.effort
            && considers(*site)
    };
    let sites: Vec<Site> = Site::all(body).filter(is_possible).collect();
    if sites.is_empty() {
        return Vec::new();
    }
    let webs = scope.webs(body);
    let loops = scope.for_speed().then(|| {
        let cfg = Cfg::compute(body);
        Loops::compute(&cfg, &Dominators::compute(&cfg))
    });
    let wish = |site: Site| {
        let args = site.args(body);
        let size = ledger.size(site.callee);
        let fits = |limit: usize| size <= limit * scope.effort;
        let is_only_call = ledger.has_one_use(site.callee) && site.callee != scope.func;
        // The call, its operands and the return all go.
        let growth = if is_only_call { 0 } else { size.saturating_sub(2 + args.len() / 2) };
        let fails = matches!(body.blocks[site.block].term.exit, Exit::Throw | Exit::Unreachable);
        let frees_object = !fails && frees_object(body, site, &webs, scope);
        let constants = args.iter().filter(|&&arg| body.as_const(arg).is_some()).count();
        let bonus = constants * PER_CONSTANT_ARGUMENT;
        let reason = match &loops {
            _ if site.callee == scope.func => fits(INTO_ITSELF).then_some(Reason::Small)?,
            _ if growth == 0 && (frees_object || scope.for_speed()) => Reason::Free,
            _ if frees_object && fits(FOR_OBJECT) => Reason::Object,
            Some(loops) if loops.depth(site.block) > 0 && fits(IN_LOOP + bonus) => Reason::Loop,
            Some(_) if !fails && fits(FOR_SPEED + bonus) => Reason::Small,
            _ => return None,
        };
        Some(Wish { site, reason, growth })
    };
    sites.into_iter().filter_map(wish).collect()
}

/// Whether the call is among the last things that keep an argument or its result in memory.
fn frees_object(body: &Body, site: Site, webs: &Webs, scope: &Scope<'_>) -> bool {
    let stays_here = |value: Value| {
        body.as_const(value).is_none()
            && webs.of(value).could_vanish()
            && (scope.for_speed() || !webs.of(value).traits.intersects(Traits::RETURNED))
    };
    let made = scope.summaries.of(Op::Call(site.callee)).into_iter().flat_map(|it| &it.results);
    site.args(body).iter().any(|&arg| stays_here(arg))
        || site
            .results(body)
            .iter()
            .zip(made)
            .any(|(&it, made)| made.could_vanish() && stays_here(it))
}
