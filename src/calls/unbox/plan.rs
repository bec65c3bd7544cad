//! Choosing the arguments and results to unbox.
//!
//! An object is unboxed at all the calls that it takes part in or at none, since a single call
//! that takes it whole makes it exist anyway.

use std::cell::OnceCell;

use rustc_hash::FxHashSet;

use super::key::{Escape, Key, Passing, Passings, Rest, slot, storage};
use crate::analysis::Liveness;
use crate::analysis::definitions::Definitions;
use crate::analysis::dispatch::uncast;
use crate::analysis::summaries::Summary;
use crate::analysis::webs::{Shape, Traits, Web, Webs, fails};
use crate::calls::Site;
use crate::flow::Context;
use crate::ir::{Body, Const, Effects, Exit, HeapType, Op, Signature, Type, Value};

/// Which objects a plan is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reach {
    /// Those that never escape and meet no others, and so are sure to go.
    Sure,
    /// Also those that only some paths need. The outcome has to be [judged](super::Trial).
    Hopeful,
}

/// The calls of one body that involve an object which could go.
pub(crate) struct Planner {
    reach: Reach,
    webs: Webs,
    live: OnceCell<Liveness>,
    sites: Vec<Site>,
    /// The webs that stay boxed.
    boxed: FxHashSet<usize>,
    /// The types that an earlier trial has failed for.
    hopeless: Vec<HeapType>,
    /// The results that the body returns in turn, as [`Passing::Either`] with this shape.
    passed_on: (Vec<Value>, Option<Shape>),
    worth: f64,
}

impl Planner {
    /// The planner for `body`, unless there is nothing to unbox in it.
    pub(crate) fn new(
        body: &Body,
        cx: Context<'_>,
        reach: Reach,
        hopeless: &[HeapType],
    ) -> Option<Self> {
        if cx.is_cold() {
            return None;
        }
        let mut planner = Self::passing_on(body, cx, reach, hopeless, (Vec::new(), None))?;
        if cx.module.heat.is_some() {
            planner.appraise(body, cx);
        }
        Some(planner)
    }

    /// The same, for a body that takes apart the objects of a shape among some values.
    pub(super) fn passing_on(
        body: &Body,
        cx: Context<'_>,
        reach: Reach,
        hopeless: &[HeapType],
        passed_on: (Vec<Value>, Option<Shape>),
    ) -> Option<Self> {
        if !Webs::may_have_shape(body, cx.summaries) {
            return None;
        }
        let has_references = |site: &Site| {
            let mut values = site.args(body).iter().chain(site.results(body));
            values.any(|&it| body.ty(it).referent().is_some())
                // An error can afford its objects.
                && (reach == Reach::Sure || !fails(body, site.block))
        };
        let sites: Vec<Site> = Site::all(body).filter(has_references).collect();
        if sites.is_empty() {
            return None;
        }
        let (webs, hopeless, (live, boxed)) =
            (cx.webs(body), hopeless.to_vec(), Default::default());
        let mut planner = Self { reach, webs, live, sites, boxed, hopeless, passed_on, worth: 0.0 };
        planner.sites.retain(|site| {
            let mut values = site.args(body).iter().chain(site.results(body));
            values.any(|&value| planner.webs.of(value).shape.is_some())
        });
        planner.sites = planner.keys(body, cx).into_iter().map(|(site, _)| site).collect();
        if planner.sites.is_empty() { None } else { Some(planner) }
    }

    /// Leaves the objects boxed that a profile shows to be too few for the copies that they need.
    fn appraise(&mut self, body: &Body, cx: Context<'_>) {
        for site in self.sites.clone() {
            let size = cx.module.funcs[site.callee].body.as_ref().map_or(0, Body::size);
            let args = site.args(body).iter().filter(|&&arg| self.shape(arg).is_some());
            let objects =
                args.map(|&arg| self.webs.made(arg)).fold(self.webs.runs(site.block), f64::max);
            if cx.affords(objects, size) {
                self.worth = self.worth.max(cx.runs(objects).unwrap_or(0.0) / size as f64);
            } else {
                let values = site.args(body).iter().chain(site.results(body));
                self.boxed.extend(values.map(|&value| self.webs.id(value)));
            }
        }
    }

    /// The most allocations that a profile expects it to spare for an operation that is copied.
    pub(super) fn worth(&self) -> f64 {
        self.worth
    }

    pub(super) fn reach(&self) -> Reach {
        self.reach
    }

    /// The calls to specialize, in layout order.
    pub(super) fn keys(&mut self, body: &Body, cx: Context<'_>) -> Vec<(Site, Key)> {
        loop {
            let boxed_before = self.boxed.len();
            let mut keys = Vec::new();
            for at in 0..self.sites.len() {
                let site = self.sites[at];
                let passings = self.passings(body, site, cx);
                if passings.as_ref().is_some_and(|it| are_whole(&it.0) && are_whole(&it.1)) {
                    continue;
                }
                match passings.and_then(|passings| key(body, site, passings, cx)) {
                    Some(key) => keys.push((site, key)),
                    None => self.give_up(body, site),
                }
            }
            if self.boxed.len() == boxed_before {
                return keys;
            }
        }
    }

    /// Asks for less at `site`: leaves its results boxed, or if they are already, its arguments.
    pub(super) fn give_up(&mut self, body: &Body, site: Site) {
        let is_unboxed = |&it: &Value| match self.reach {
            Reach::Sure => self.shape(it).is_some(),
            Reach::Hopeful => self.open_web(it).is_some_and(|web| web.shape.is_some()),
        };
        let unboxes_result = site.results(body).iter().any(is_unboxed);
        let values = if unboxes_result { site.results(body) } else { site.args(body) };
        self.boxed.extend(values.iter().map(|&value| self.webs.id(value)));
    }

    fn open_web(&self, value: Value) -> Option<Web> {
        let web = self.webs.of(value);
        let is_hopeless = web.shape.is_some_and(|shape| self.hopeless.contains(&shape.ty));
        if is_hopeless || self.boxed.contains(&self.webs.id(value)) { None } else { Some(web) }
    }

    /// The one shape of the objects in `value`, if they are new and could go.
    fn shape(&self, value: Value) -> Option<Shape> {
        let web = self.open_web(value)?;
        match self.reach {
            _ if web.traits.intersects(Traits::RETURNED) => None,
            Reach::Sure => web.private_shape(),
            Reach::Hopeful => web.new_shape(),
        }
    }

    /// Whether only the arguments of direct calls, and errors, let the objects in `value` escape.
    fn is_owned(&self, value: Value) -> bool {
        !self.webs.of(value).traits.intersects(Traits::ESCAPES_HERE | Traits::KEPT)
    }

    /// How to pass the arguments and the results of `site`, unless its objects cannot be unboxed.
    fn passings(&self, body: &Body, site: Site, cx: Context<'_>) -> Option<Passings> {
        let summary = cx.summaries.of(Op::Call(site.callee))?;
        let callee = cx.module.funcs[site.callee].body.as_ref()?;
        let signature = cx.module.signature(site.callee);
        let call = Call { planner: self, body, cx, site, callee, summary };
        let (mut args, mut results) = Passings::default();
        for at in 0..signature.params.len() {
            args.push(call.argument(at)?);
        }
        for at in 0..signature.results.len() {
            results.push(call.result(at)?);
        }
        Some((args, results))
    }
}

fn are_whole(passings: &[Passing]) -> bool {
    passings.iter().all(|&it| it == Passing::Whole)
}

/// The key for `site`, if a copy can do with these `passings`.
fn key(body: &Body, site: Site, passings: Passings, cx: Context<'_>) -> Option<Key> {
    let Context { module, summaries, .. } = cx;
    let summary = summaries.of(Op::Call(site.callee))?;
    let callee = module.funcs[site.callee].body.as_ref()?;
    let signature = module.signature(site.callee);
    let key = Key::new(site.callee, summary, passings, module, summaries);

    let is_tail_call = |exit: Exit| matches!(exit, Exit::TailCall(_));
    let may_raise = summaries.effects(Op::Call(site.callee), module).intersects(Effects::THROWS);
    let loses_writes = site.exit(body).is_some_and(|exit| may_raise || is_tail_call(exit));
    let Signature { params, results } = key.signature(module);
    let most_results = if module.target.multiple_results { cx.budgets.unbox.values } else { 1 };
    let is_possible = (key.written.is_empty() || !loses_writes)
        // Work after a tail call would make the stack grow where it did not.
        && !(key.has_epilogue() && callee.blocks.values().any(|it| is_tail_call(it.term.exit)))
        && key.results.iter().filter(|it| matches!(it, Passing::Either(..))).count() < 2
        && params.len() <= cx.budgets.unbox.values.max(signature.params.len())
        && results.len() <= most_results.max(signature.results.len());
    if is_possible { Some(key) } else { None }
}

/// One call that is being planned.
struct Call<'a> {
    planner: &'a Planner,
    body: &'a Body,
    cx: Context<'a>,
    site: Site,
    callee: &'a Body,
    summary: &'a Summary,
}

impl Call<'_> {
    fn argument(&self, at: usize) -> Option<Passing> {
        let (args, webs) = (self.site.args(self.body), &self.planner.webs);
        let (None, Some(shape)) = (self.body.as_const(args[at]), self.planner.shape(args[at]))
        else {
            return Some(Passing::Whole);
        };
        let mut traits = Traits::default();
        for same in (0..args.len()).filter(|&it| args[it] == args[at]) {
            traits |= self.summary.params[same];
        }
        // Two variables of one web may or may not be one object, so the callee must not care.
        let cares = traits.intersects(Traits::WRITTEN | Traits::COMPARED | Traits::ESCAPES);
        let may_alias = |&it: &Value| it != args[at] && webs.id(it) == webs.id(args[at]);
        let param = self.cx.module.signature(self.site.callee).params[at];
        if !self.fits(shape, param) || cares && args.iter().any(may_alias) {
            return None;
        }
        let escape = if !self.planner.is_owned(args[at]) {
            // Others may have the object by now, so the callee has to be content with a snapshot.
            let is_only_read =
                !cares && !traits.intersects(Traits::RETURNED) && !self.may_change(shape);
            if !is_only_read || !self.is_spared(args[at]) {
                return None;
            }
            Escape::Never
        } else if !traits.intersects(Traits::ESCAPES) {
            Escape::Never
        } else if traits.intersects(Traits::RETURNED) || !self.can_be_rebuilt(shape) {
            return None;
        } else if !traits.intersects(Traits::OUTLIVES) && self.site.exit(self.body).is_none() {
            Escape::OnError
        } else if !self.is_used_later(args[at]) {
            Escape::Anywhere
        } else {
            return None;
        };
        let earlier = args[..at].iter().position(|&it| it == args[at]);
        Some(earlier.map_or(Passing::Parts(shape, escape), Passing::SameAs))
    }

    fn result(&self, at: usize) -> Option<Passing> {
        let Some(&value) = self.site.results(self.body).get(at) else {
            return Some(Passing::Whole);
        };
        let (args, webs) = (self.site.args(self.body), &self.planner.webs);
        let ty = self.cx.module.signature(self.site.callee).results[at];
        let Some(shape) = self.planner.shape(value) else {
            return Some(self.either(at, value, ty).unwrap_or(Passing::Whole));
        };
        let is_returned = |&it: &usize| {
            self.summary.params[it].intersects(Traits::RETURNED)
                && webs.id(args[it]) == webs.id(value)
        };
        let returned = (0..args.len()).find(is_returned);
        if !self.fits(shape, ty) {
            return None;
        }
        let Some(arg) = returned else {
            if !self.summary.results[at].traits.intersects(Traits::ALLOCATED) {
                return None;
            }
            if webs.of(value).private_shape().is_some() {
                return Some(Passing::Parts(shape, Escape::Never));
            }
            return self.either(at, value, ty);
        };
        webs.of(value).private_shape()?;
        if self.always_returns(arg, at) {
            return Some(Passing::SameAs(arg));
        }
        // The result becomes an object of its own, even where it was the argument.
        let cares = webs.of(value).traits.intersects(Traits::WRITTEN | Traits::COMPARED);
        let mut results = self.site.results(self.body).iter();
        let has_twin = results.any(|&it| it != value && webs.id(it) == webs.id(value));
        if cares && (has_twin || self.is_used_later(value)) {
            None
        } else {
            Some(Passing::Parts(shape, Escape::Never))
        }
    }

    /// How to pass a result that is a new object at times, or that the caller needs at times.
    fn either(&self, at: usize, value: Value, ty: Type) -> Option<Passing> {
        let Planner { reach, passed_on, .. } = self.planner;
        let (made, web) = (self.summary.results[at], self.planner.open_web(value)?);
        let shape = made.shape.filter(|_| made.could_vanish())?;
        let is_passed_on = passed_on.1 == Some(shape) && passed_on.0.contains(&value);
        let could_go = || {
            *reach == Reach::Hopeful
                && !web.traits.intersects(Traits::RETURNED)
                && self.is_spared(value)
        };
        let returns_argument = self.summary.params.iter().any(|it| it.intersects(Traits::RETURNED));
        let rest = if returns_argument
            || made.traits.intersects(Traits::FOREIGN | Traits::ESCAPES | Traits::PINNED)
        {
            Rest::Any
        } else if made.traits.intersects(Traits::NULL) {
            Rest::Null
        } else {
            Rest::Nothing
        };
        let has_zero = |index: usize| {
            Const::zero(storage(self.cx.module, shape, index).ty.nullable()) != Const::Undef
        };
        let is_possible = self.fits(shape, ty)
            && self.can_be_rebuilt(shape)
            && (0..shape.parts).all(has_zero)
            && !self.planner.hopeless.contains(&shape.ty);
        if is_possible && (is_passed_on || could_go()) {
            Some(Passing::Either(shape, rest))
        } else {
            None
        }
    }

    /// Whether some path from the call seems to do without the objects in `value`.
    fn is_spared(&self, value: Value) -> bool {
        let webs = &self.planner.webs;
        let web = webs.of(value);
        !web.goes_to_its_method()
            && (web.traits.intersects(Traits::KEPT) || !web.traits.intersects(Traits::ESCAPES_HERE))
            && !webs.is_always_kept(self.body, self.site.block, value)
    }

    fn fits(&self, shape: Shape, ty: Type) -> bool {
        self.cx.module.types.is_subtype(Type::NonNull(shape.ty), ty)
    }

    /// An object that is made from its parts cannot take an initializing store afterwards.
    fn can_be_rebuilt(&self, shape: Shape) -> bool {
        let Context { module, summaries, .. } = self.cx;
        (0..shape.parts).all(|index| {
            storage(module, shape, index).mutable
                || summaries.is_frozen(slot(module, shape, index), module)
        })
    }

    fn may_change(&self, shape: Shape) -> bool {
        let Context { module, summaries, .. } = self.cx;
        let call = Op::Call(self.site.callee);
        (0..shape.parts).any(|index| summaries.may_write(call, slot(module, shape, index), module))
    }

    fn always_returns(&self, arg: usize, result: usize) -> bool {
        let (callee, definitions) = (self.callee, Definitions::compute(self.callee));
        let mut returns = callee.blocks.values().filter(|data| data.term.exit == Exit::Return);
        returns.all(|it| uncast(callee, &definitions, it.term.args[result]) == callee.params[arg])
    }

    /// Whether a variable of the web of `value` is live across the call.
    fn is_used_later(&self, value: Value) -> bool {
        let (body, Site { block, index, .. }) = (self.body, self.site);
        let webs = &self.planner.webs;
        let live = self.planner.live.get_or_init(|| {
            let has_shape = |value: Value| webs.of(value).shape.is_some();
            Liveness::compute_for(body, self.cx.flow.of(body).cfg(), has_shape)
        });
        let data = &body.blocks[block];
        let mut later: Vec<Value> = live.live_out(block).to_vec();
        if index < data.insts.len() {
            later.extend(data.term.uses());
            later.extend(data.insts[index + 1..].iter().flat_map(|inst| &inst.args));
        }
        let is_new = |it: Value| data.insts[index..].iter().any(|inst| inst.results.contains(&it));
        later.into_iter().any(|it| webs.id(it) == webs.id(value) && !is_new(it))
    }
}
