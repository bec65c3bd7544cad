//! Judging unboxed code once it is simplified: whether its objects are gone, or at least rarer.

use rustc_hash::FxHashMap;

use super::key::{Escape, Key, Passing};
use super::plan::Reach;
use crate::analysis::webs::{Traits, Webs, fails};
use crate::calls::Site;
use crate::flow::Context;
use crate::ir::{Body, Func, HeapType, Op, Pos};

/// Whether `body` allocates an object of a `wanted` type that never leaves it. An object that was
/// put in only to be taken apart never escapes, so one that is left is among these.
pub(in crate::calls) fn has_private(
    body: &Body,
    cx: Context<'_>,
    wanted: impl Fn(HeapType) -> bool,
) -> bool {
    let mut sites = body.insts().filter(|inst| inst.op.allocated().is_some_and(&wanted)).peekable();
    sites.peek().is_some() && {
        let webs = cx.webs(body);
        let leaves = Traits::ESCAPES | Traits::RETURNED;
        sites.any(|inst| !webs.of(inst.results[0]).traits.intersects(leaves))
    }
}

/// Whether `body` makes or is given a new object of type `ty` that has none of the traits `excuses`,
/// other than on the way to an error.
fn has_needless(body: &Body, cx: Context<'_>, webs: &Webs, ty: HeapType, excuses: Traits) -> bool {
    let is_needless = |value| !webs.of(value).traits.intersects(excuses);
    let blocks = body.blocks.iter().filter(|&(block, _)| !fails(body, block));
    let mut insts = blocks.flat_map(|(_, data)| &data.insts);
    let is_given = |site: Site| {
        let made = cx.summaries.of(Op::Call(site.callee)).into_iter().flat_map(|it| &it.results);
        let mut results = site.results(body).iter().zip(made);
        results.any(|(&it, made)| made.shape.is_some_and(|it| it.ty == ty) && is_needless(it))
    };
    insts.any(|inst| inst.op.allocated() == Some(ty) && is_needless(inst.results[0]))
        || Site::all(body).any(is_given)
}

/// Whether `body`, the copy for `key`, does without its objects as far as the key says.
pub(super) fn keeps_promise(body: &Body, cx: Context<'_>, key: &Key) -> bool {
    let (webs, lasts) = (cx.webs(body), Traits::OUTLIVES | Traits::RETURNED);
    let is_gone = |ty: HeapType| !has_private(body, cx, |it| it == ty);
    let is_rare = |ty: HeapType| {
        let rebuilt = (ty, cx.module.funcs[key.callee].pos);
        runs(body, cx, None).get(&rebuilt).is_none_or(|&runs| runs < cx.budgets.unbox.rarer)
    };
    let takes = |passing: &Passing| match *passing {
        Passing::Parts(shape, Escape::Never) => is_gone(shape.ty),
        Passing::Parts(shape, Escape::OnError) => {
            !has_needless(body, cx, &webs, shape.ty, lasts) && is_rare(shape.ty)
        }
        Passing::Parts(shape, Escape::Anywhere) => is_rare(shape.ty),
        _ => true,
    };
    let gives = |passing: &Passing| match *passing {
        Passing::Parts(shape, _) => {
            is_gone(shape.ty) && !has_needless(body, cx, &webs, shape.ty, lasts | Traits::ESCAPES)
        }
        Passing::Either(shape, _) => {
            // What is returned whole may share a web with the new object, and is no excuse.
            let webs = Webs::compute(body, 0, cx.module, cx.summaries);
            let mut made = body.insts().filter(|inst| inst.op.allocated() == Some(shape.ty));
            made.all(|inst| webs.of(inst.results[0]).traits.intersects(Traits::ESCAPES))
        }
        _ => true,
    };
    key.args.iter().all(takes) && key.results.iter().all(gives)
}

/// The types of the objects that `body` still makes, though the calls with `keys` make them again
/// where they are kept.
fn made_twice<'k>(
    body: &Body,
    cx: Context<'_>,
    keys: impl Iterator<Item = &'k Key>,
) -> Vec<HeapType> {
    let mut types: Vec<HeapType> = keys.flat_map(Key::handed_over).collect();
    types.sort_unstable();
    types.dedup();
    if !types.is_empty() {
        let webs = cx.webs(body);
        types.retain(|&ty| has_needless(body, cx, &webs, ty, Traits::OUTLIVES | Traits::RETURNED));
    }
    types
}

/// How often each allocation of `body` is guessed to run. With `webs`, those are left out that only
/// calls still need, since those will be unboxed in turn.
fn runs(body: &Body, cx: Context<'_>, webs: Option<&Webs>) -> FxHashMap<(HeapType, Pos), f64> {
    let flow = cx.flow.of(body);
    let is_passed = |webs: &Webs, web: usize| {
        Site::all(body).any(|site| site.args(body).iter().any(|&arg| webs.id(arg) == web))
    };
    let mut runs: FxHashMap<(HeapType, Pos), f64> = FxHashMap::default();
    for &block in flow.cfg().order() {
        for inst in &body.blocks[block].insts {
            let Some(ty) = inst.op.allocated() else { continue };
            let will_go = webs.is_some_and(|webs| {
                let web = webs.of(inst.results[0]);
                web.private_shape().is_some()
                    && !web.traits.intersects(Traits::RETURNED)
                    && is_passed(webs, webs.id(inst.results[0]))
            });
            if !will_go {
                *runs.entry((ty, inst.pos)).or_default() += flow.frequencies().block(block);
            }
        }
    }
    runs
}

/// A caller whose calls were redirected, and what has to become of its objects.
pub(crate) struct Trial<'k> {
    keys: Vec<&'k Key>,
    /// The allocations that rebuild a result which may have been an argument. The input has none
    /// there, so they must go entirely.
    rebuilt: Vec<(HeapType, Pos)>,
    /// How often each allocation ran, if it is only hoped that they get rarer.
    before: Option<FxHashMap<(HeapType, Pos), f64>>,
}

impl<'k> Trial<'k> {
    /// The trial of `body`, whose `calls` have been redirected and which is not simplified yet.
    pub fn new(body: &Body, cx: Context<'_>, calls: &'k [(Site, Key, Func)], reach: Reach) -> Self {
        let may_return_argument = |(_, key, _): &&(Site, Key, Func)| {
            let params =
                cx.summaries.of(Op::Call(key.callee)).into_iter().flat_map(|it| &it.params);
            let mut passed = params.zip(&key.args);
            passed
                .any(|(traits, &how)| how != Passing::Whole && traits.intersects(Traits::RETURNED))
        };
        let doubtful: FxHashMap<Func, &Key> =
            calls.iter().filter(may_return_argument).map(|(_, key, copy)| (*copy, key)).collect();
        let mut rebuilt = Vec::new();
        for site in Site::all(body) {
            for result in doubtful.get(&site.callee).into_iter().flat_map(|key| &key.results) {
                if let Passing::Parts(shape, _) = result {
                    rebuilt.push((shape.ty, site.pos(body)));
                }
            }
        }
        rebuilt.sort_unstable();
        let before = if reach == Reach::Hopeful { Some(runs(body, cx, None)) } else { None };
        Self { keys: calls.iter().map(|(_, key, _)| key).collect(), rebuilt, before }
    }

    /// The types of the objects for which the simplified `body` is no better.
    pub fn failures(&self, body: &Body, cx: Context<'_>) -> Vec<HeapType> {
        let made = body.insts().filter_map(|inst| Some((inst.op.allocated()?, inst.pos)));
        let left = made.filter(|site| self.rebuilt.binary_search(site).is_ok());
        let mut failures: Vec<HeapType> = left.map(|site| site.0).collect();
        failures.extend(made_twice(body, cx, self.keys.iter().copied()));
        if let Some(before) = &self.before {
            let after = runs(body, cx, Some(&cx.webs(body)));
            let is_rarer = |ty: HeapType| {
                before.iter().any(|(site, &before)| {
                    let left = after.get(site).copied().unwrap_or(0.0);
                    site.0 == ty && left < before * cx.budgets.unbox.rarer
                })
            };
            let shapes = self.keys.iter().flat_map(|key| key.shapes());
            failures.extend(shapes.map(|it| it.ty).filter(|&it| !is_rarer(it)));
        }
        failures
    }
}
