//! Which calls are worth inlining. A call is refused if no [`Reason`] applies at its callee's size,
//! as the table of budgets has it, or later if better wishes have used up the module's room.

use super::subjects::Subjects;
use crate::analysis::webs::{Traits, Webs, fails};
use crate::calls::{Program, Site};
use crate::flow::{Context, is_renewed_in_loop};
use crate::ir::{Body, Func, Op, Value};

/// Why a call is inlined. Earlier reasons get their share of the budget first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reason {
    /// The input asks for it.
    Hinted,
    /// The module gets no larger.
    Free,
    /// A user's rule may then apply.
    Rule,
    /// An object would vanish.
    Object,
    /// The call is in a loop.
    Loop,
    /// The callee is small.
    Small,
    /// The callee makes an object whose methods are called, and those would then be known.
    Class,
}

/// A call that should be inlined if there is room.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Wish {
    pub(super) site: Site,
    pub(super) reason: Reason,
    /// By how much the module would grow.
    pub(super) growth: usize,
    /// How many allocations it would spare, or else calls, by a profile. Without one, it is 1.
    pub(super) stake: f64,
}

impl Wish {
    pub(super) fn price(&self) -> f64 {
        self.growth as f64 / self.stake
    }
}

/// The calls in `body` that are worth inlining, among those whose callee `considers` accepts.
pub(crate) fn wishes(
    body: &Body,
    cx: Context<'_>,
    program: &Program<'_>,
    considers: impl Fn(Func) -> bool,
) -> Vec<Wish> {
    let (ledger, largest) = (&program.ledger, &cx.budgets.inline);
    let hint = |site: &Site| cx.module.inline_hint(site.pos(body), site.callee);
    let is_wanted = |site: &Site| is_possible(body, *site, cx, program) && considers(site.callee);
    let sites: Vec<Site> = Site::all(body).filter(is_wanted).collect();
    if sites.is_empty() {
        return Vec::new();
    }
    let webs = cx.webs(body);
    let flow = if largest.in_loop.admits_any() { Some(cx.flow.of(body)) } else { None };
    let subjects = Subjects::new(body, cx.module);
    let wish = |site: Site| {
        let args = site.args(body);
        let is_only_call = ledger.has_one_use(site.callee) && site.callee != cx.func;
        let size = program.inlined_size(site.callee);
        // The call, its operands and the return all go.
        let growth = if is_only_call { 0 } else { size.saturating_sub(2 + args.len() / 2) };
        let fails = fails(body, site.block);
        let freed = if fails { None } else { freed_objects(body, site, &webs, cx) };
        let frees_object = freed.is_some_and(|objects| cx.affords(objects, growth));
        let runs = webs.runs(site.block);
        // A profile has shown what the object is worth, if it is not a rare call that takes it.
        let is_hot = cx.module.heat.is_some()
            && freed.is_some_and(|it| runs >= it * cx.budgets.profiled.cold);
        let for_speed = cx.budgets.for_speed && cx.affords(runs, 0);
        let constants = args.iter().filter(|&&arg| body.as_const(arg).is_some()).count();
        let folded = size.saturating_sub(constants * largest.per_constant);
        let is_in_loop = flow.as_ref().is_some_and(|flow| flow.loops().depth(site.block) > 0);
        let hides_object = || {
            largest.factory.admits(size)
                && cx.affords(runs, growth)
                && (subjects.converts_at(site) || subjects.catches_at(site))
        };
        let reason = if site.callee == cx.func {
            if !largest.into_itself.admits(size) || !cx.affords(runs, 0) {
                return None;
            }
            Reason::Small
        } else if hint(&site) == Some(true) {
            Reason::Hinted
        } else if growth == 0
            && (frees_object
                || for_speed
                || largest.for_object.admits(size) && subjects.untags_at(site))
        {
            Reason::Free
        } else if largest.for_object.admits(size) && subjects.meet_at(site) {
            Reason::Rule
        } else if frees_object && (is_hot || largest.for_object.admits(size)) || hides_object() {
            Reason::Object
        } else if for_speed && is_in_loop && largest.in_loop.admits(folded) {
            Reason::Loop
        } else if for_speed && !fails && largest.elsewhere.admits(folded) {
            Reason::Small
        } else {
            return None;
        };
        let stake = cx.runs(if reason == Reason::Object { freed.unwrap_or(runs) } else { runs });
        Some(Wish { site, reason, growth, stake: stake.map_or(1.0, |it| it.max(1.0)) })
    };
    sites.into_iter().filter_map(wish).collect()
}

/// The calls in `body` of small functions that make the receivers of its indirect calls, or of
/// those in its callees.
pub(crate) fn factories(body: &Body, cx: Context<'_>, program: &Program<'_>) -> Vec<Wish> {
    let ledger = &program.ledger;
    let is_factory = |site: &Site| {
        let made = cx.summaries.of(Op::Call(site.callee)).and_then(|it| it.results.first());
        made.is_some_and(|made| made.could_vanish() && made.new_shape().is_some())
            && cx.budgets.inline.factory.admits(ledger.size(site.callee))
            && is_possible(body, *site, cx, program)
            && site.callee != cx.func
            && !ledger.calls_itself(site.callee)
    };
    let mut sites: Vec<Site> = Site::all(body).filter(is_factory).collect();
    if !sites.is_empty() {
        let webs = cx.webs(body);
        sites.retain(|site| {
            let web = site.results(body).first().map(|&result| webs.of(result));
            web.is_some_and(|web| {
                web.goes_to_its_method()
                    && web.could_vanish_if_known()
                    && web.is_new()
                    && !web.traits.intersects(Traits::RETURNED)
                    && cx.affords(webs.runs(site.block), ledger.size(site.callee))
            })
        });
    }
    let wish = |site: Site| Wish {
        site,
        reason: Reason::Class,
        growth: ledger.size(site.callee),
        stake: 1.0,
    };
    sites.into_iter().map(wish).collect()
}

fn is_possible(body: &Body, site: Site, cx: Context<'_>, program: &Program<'_>) -> bool {
    let callee = &cx.module.funcs[site.callee];
    callee.body.is_some()
        && !callee.noinline
        && !callee.skip
        && cx.module.inline_hint(site.pos(body), site.callee) != Some(false)
        && !callee.generator
        && cx.budgets.inline.only_call.admits(program.inlined_size(site.callee))
}

/// How many objects could go in each call of `body`, if the call at `site` is among the last things
/// that keep an argument or its result in memory.
pub(in crate::calls) fn freed_objects(
    body: &Body,
    site: Site,
    webs: &Webs,
    cx: Context<'_>,
) -> Option<f64> {
    let stays_here = |value: Value| {
        body.as_const(value).is_none()
            && webs.of(value).could_vanish()
            && (cx.budgets.for_speed || !webs.of(value).traits.intersects(Traits::RETURNED))
    };
    let made = cx.summaries.of(Op::Call(site.callee)).into_iter().flat_map(|it| &it.results);
    let args = site.args(body).iter().filter(|&&arg| stays_here(arg)).map(|&arg| webs.made(arg));
    let results = site.results(body).iter().zip(made).filter(|&(&it, made)| {
        made.could_vanish() && (stays_here(it) || is_renewed_in_loop(body, site.block, it, cx))
    });
    args.chain(results.map(|_| webs.runs(site.block))).reduce(|a, b| a + b)
}
