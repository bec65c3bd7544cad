//! Choosing the arguments and results to unbox.
//!
//! An object is unboxed at all the calls that it takes part in or at none, since a single call
//! that takes it whole makes it exist anyway.

use rustc_hash::FxHashSet;

use super::key::{Key, Passing};
use crate::analysis::summaries::Summary;
use crate::analysis::webs::{Shape, Traits, Webs};
use crate::calls::Site;
use crate::flow::Context;
use crate::ir::{Body, Const, Effects, Exit, Op, Signature, Type, Value};

/// The calls of one body that involve a private object.
pub(crate) struct Planner {
    webs: Webs,
    sites: Vec<Site>,
    /// The webs that stay boxed.
    boxed: FxHashSet<usize>,
}

impl Planner {
    /// The planner for `body`, unless there is nothing to unbox in it.
    pub(crate) fn new(body: &Body, cx: Context<'_>) -> Option<Self> {
        let has_references = |site: &Site| {
            site.args(body)
                .iter()
                .chain(site.results(body))
                .any(|&it| body.ty(it).referent().is_some())
        };
        let sites: Vec<Site> = Site::all(body).filter(has_references).collect();
        if sites.is_empty() {
            return None;
        }
        let mut planner = Self { webs: cx.webs(body), sites, boxed: FxHashSet::default() };
        planner.sites = planner.keys(body, cx).into_iter().map(|(site, _)| site).collect();
        if planner.sites.is_empty() { None } else { Some(planner) }
    }

    /// The calls to specialize, in layout order.
    pub(super) fn keys(&mut self, body: &Body, cx: Context<'_>) -> Vec<(Site, Key)> {
        loop {
            let boxed_before = self.boxed.len();
            let mut keys = Vec::new();
            for site in self.sites.clone() {
                match self.key(body, site, cx) {
                    Some(key)
                        if key.args.iter().chain(&key.results).all(|&it| it == Passing::Whole) => {}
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
        let unboxes_result = site.results(body).iter().any(|&it| self.shape(it).is_some());
        let values = if unboxes_result { site.results(body) } else { site.args(body) };
        self.boxed.extend(values.iter().map(|&value| self.webs.id(value)));
    }

    fn shape(&self, value: Value) -> Option<Shape> {
        let web = self.webs.of(value);
        let is_kept =
            web.traits.intersects(Traits::RETURNED) || self.boxed.contains(&self.webs.id(value));
        if is_kept { None } else { web.private_shape() }
    }

    /// The key for `site`, or `None` if its objects cannot be unboxed.
    fn key(&self, body: &Body, site: Site, cx: Context<'_>) -> Option<Key> {
        let Context { module, summaries, .. } = cx;
        let summary = summaries.of(Op::Call(site.callee))?;
        let callee = module.funcs[site.callee].body.as_ref()?;
        let signature = module.signature(site.callee);
        let args = (0..site.args(body).len()).map(|at| self.argument(body, site, at, summary, cx));
        let args = args.collect::<Option<_>>()?;
        let result = |at: usize| {
            let wanted = site.results(body).get(at).and_then(|&it| self.shape(it));
            match wanted {
                Some(shape)
                    if summary.results[at].private_shape() == wanted
                        && module
                            .types
                            .is_subtype(Type::NonNull(shape.ty), signature.results[at]) =>
                {
                    Some(Passing::Parts(shape))
                }
                Some(_) => None,
                None => Some(Passing::Whole),
            }
        };
        let results = (0..signature.results.len()).map(result).collect::<Option<_>>()?;
        let key = Key::new(site.callee, summary, (args, results), module, summaries);

        let is_tail_call = |exit: Exit| matches!(exit, Exit::TailCall(_));
        let may_raise =
            summaries.effects(Op::Call(site.callee), module).intersects(Effects::THROWS);
        let loses_writes = site.exit(body).is_some_and(|exit| may_raise || is_tail_call(exit));
        let Signature { params, results } = key.signature(module);
        let is_possible = (key.written.is_empty() || !loses_writes)
            // Work after a tail call would make the stack grow where it did not.
            && !(key.has_epilogue() && callee.blocks.values().any(|it| is_tail_call(it.term.exit)))
            && params.len() <= cx.budgets.unbox.values.max(signature.params.len())
            && results.len() <= if module.target.multiple_results { cx.budgets.unbox.values } else { 1 }.max(signature.results.len());
        if is_possible { Some(key) } else { None }
    }

    fn argument(
        &self,
        body: &Body,
        site: Site,
        at: usize,
        summary: &Summary,
        cx: Context<'_>,
    ) -> Option<Passing> {
        let args = site.args(body);
        let is_called = summary.params[at].intersects(Traits::CALLED)
            && cx.budgets.for_speed
            && !self.boxed.contains(&self.webs.id(args[at]));
        let shape = match (body.as_const(args[at]), self.shape(args[at])) {
            (Some(constant @ Const::Func(_)), _) if is_called => {
                return Some(Passing::Constant(constant));
            }
            (None, Some(shape)) => shape,
            _ => return Some(Passing::Whole),
        };
        let param = cx.module.signature(site.callee).params[at];
        // Two variables of one web may or may not be one object, so the callee must not care.
        let cares = |it: usize| summary.params[it].intersects(Traits::WRITTEN | Traits::COMPARED);
        let may_alias =
            |it: usize| args[it] != args[at] && self.webs.id(args[it]) == self.webs.id(args[at]);
        if !cx.module.types.is_subtype(Type::NonNull(shape.ty), param)
            || cares(at) && (0..args.len()).any(may_alias)
        {
            return None;
        }
        Some(
            args[..at]
                .iter()
                .position(|&it| it == args[at])
                .map_or(Passing::Parts(shape), Passing::SameAs),
        )
    }
}
