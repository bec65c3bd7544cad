//! The allocations that stay, ranked, each with where its object escapes and what stopped us.

use rustc_hash::FxHashSet;

use super::Explanation;
use super::escapes::{Crossing, Escape, Place, Tracker, Trail, places};
use super::executions::{Executions, calibrate};
use super::story;
use crate::budgets::Budgets;
use crate::flow::{Reason, place_phis_to_read};
use crate::formats::Copied;
use crate::ir::check::counted;
use crate::ir::{Body, Func, Module, Op, Pos};

/// How many allocations the text leads with, and how many escapes it shows for each.
const MOST_SURVIVORS: usize = 20;
const MOST_ESCAPES: usize = 3;

/// An allocation that is still in the optimized program.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Survivor {
    /// The function that holds it, after any inlining.
    pub function: &'static str,
    /// Where it is in the input.
    pub pos: Pos,
    /// The name of the type that it allocates, or `an array` if that has none.
    pub ty: &'static str,
    /// How often it is expected to run in the runs of the profile. Without one it is a guess from
    /// the loops and the calls around it, which only ranks.
    pub weight: f64,
    /// The places where the object escapes, nearest first, each as a clause.
    pub escapes: Vec<String>,
    /// The decision that kept it, as a clause.
    pub obstacle: String,
}

struct Ranking {
    first: Vec<Survivor>,
    /// How many there are to rank.
    sites: usize,
    /// The weight of those in the whole module.
    left: f64,
}

impl Explanation<'_> {
    /// The `most` allocations of the output that are expected to run most often.
    pub fn survivors(&self, most: usize) -> Vec<Survivor> {
        self.ranked(most).first
    }

    /// The share of the allocations in the [profile](crate::Optimizer::profile) that the output is
    /// estimated to do without, from 0 to 1. There is none without a profile that has some.
    pub fn removed_share(&self) -> Option<f64> {
        self.share_without(self.ranked(0).left)
    }

    fn share_without(&self, left: f64) -> Option<f64> {
        let total = self.output.heat.as_ref()?.profile.total_allocations() as f64;
        if total > 0.0 { Some((1.0 - left / total).max(0.0)) } else { None }
    }

    /// The same as text, which is empty if no allocation stays and there is no profile.
    pub(super) fn survivors_text(&self) -> String {
        let Ranking { first: survivors, sites, left } = self.ranked(MOST_SURVIVORS);
        let total = self.output.heat.as_ref().map(|heat| heat.profile.total_allocations());
        let mut text = String::new();
        if let Some((total, share)) = total.zip(self.share_without(left)) {
            let percent = share * 100.0;
            text +=
                &format!("of the {total} allocations in the profile, about {percent:.0}% went\n\n");
        }
        if sites == 0 {
            return text;
        }
        let order = if total.is_some() { "hottest" } else { "likely hottest" };
        text +=
            &format!("allocations that stay, {order} first ({} of {sites}):\n", survivors.len());
        for (rank, survivor) in (1..).zip(survivors) {
            let Survivor { function, pos, ty, weight, escapes, obstacle } = survivor;
            let runs =
                if total.is_some() { format!(", about {weight:.0} times") } else { String::new() };
            text += &format!("{rank:>3}. {ty}{} in @{function}{runs}\n", self.at(pos));
            text.extend(escapes.iter().take(MOST_ESCAPES).map(|it| format!("       {it}\n")));
            if escapes.len() > MOST_ESCAPES {
                let more = counted(escapes.len() - MOST_ESCAPES, "more place");
                text += &format!("       and escapes in {more}\n");
            }
            text += &format!("       stays because {obstacle}\n");
        }
        text + "\n"
    }

    /// The output with the code that was written for it, in SSA form so that a variable is one object.
    fn shipped(&self) -> Module {
        let mut module = self.output.clone();
        if let Some(written) = self.written {
            written.left_out.iter().for_each(|&func| module.funcs[func].body = None);
            for &func in written.old_code.keys() {
                let mut body = self.input.funcs[func].body.clone();
                if let (Some(heat), Some(body)) = (&module.heat, &mut body) {
                    heat.annotate(body);
                }
                module.funcs[func].body = body;
            }
        }
        module.funcs.values_mut().flat_map(|it| &mut it.body).for_each(place_phis_to_read);
        module
    }

    /// Why `func` was written with its old code, if its new code did without the allocation at `pos`.
    fn taken_back(&self, func: Func, pos: Pos) -> Option<String> {
        let (written, name) = (self.written?, self.name(func));
        if !written.old_code.get(&func)?.contains(&pos) {
            return None;
        }
        Some(match written.copied.iter().find(|it| it.function == name) {
            Some(Copied { reason, .. }) => format!("@{name} could not be rewritten: {reason}"),
            None => format!("removing it from @{name} was not worth the bytes"),
        })
    }

    /// The first survivors, up to the `most`.
    fn ranked(&self, most: usize) -> Ranking {
        let module = &self.shipped();
        let mut tracker = Tracker::new(module);
        let runs = match &module.heat {
            Some(heat) => Executions::counted(module, &tracker, self.input, &heat.profile),
            None => Executions::guessed(module, &tracker),
        };
        let mut sites: Vec<(f64, Place, &Body)> = Vec::new();
        for (func, body) in module.bodies() {
            let is_site =
                |it: &Place| it.operation(body).0.is_some_and(|op| allocates(module, op, it.pos));
            let weighed = |it: Place| (runs.of(func, it.block), it, body);
            sites.extend(places(func, body).filter(is_site).map(weighed));
        }
        if let Some(heat) = &module.heat {
            let weights = sites.iter_mut().map(|(weight, place, _)| (place.pos, weight));
            calibrate(weights.collect(), &heat.profile, &self.report.stats.remarks);
        }
        let left = sites.iter().map(|site| site.0).sum();
        sites.retain(|(_, place, _)| self.only.is_none_or(|it| it == place.func));
        sites.sort_by(|a, b| b.0.total_cmp(&a.0));

        let describe = |&(weight, place, body): &(f64, Place, &Body)| {
            let (Some(op), _, &[object, ..]) = place.operation(body) else { return None };
            let trail = tracker.follow(place.func, object);
            let name = op.allocated().and_then(|ty| module.types[ty].name);
            // Copies of one operation read alike.
            let mut told = FxHashSet::default();
            let escapes = trail.escapes.iter().map(|&(at, how)| self.escape(at, how));
            Some(Survivor {
                function: self.name(place.func),
                pos: place.pos,
                ty: name.map_or("an array", |name| name.as_str()),
                weight,
                escapes: escapes.filter(|clause| told.insert(clause.clone())).collect(),
                obstacle: self.obstacle(place.func, place.pos, &trail),
            })
        };
        let first = sites.iter().take(most).filter_map(describe).collect();
        Ranking { first, sites: sites.len(), left }
    }

    /// ` at` and `pos`, if that is known.
    fn at(&self, pos: Pos) -> String {
        #[cfg(feature = "wasm")]
        if pos.line == 0
            && let Some(place) = self.source_map.and_then(|map| map.locate(pos.column))
        {
            return format!(" at {place}");
        }
        if pos.is_known() { format!(" at {pos}") } else { String::new() }
    }

    fn escape(&self, place: Place, escape: Escape) -> String {
        let what = match escape {
            Escape::Stored => "is stored".to_owned(),
            Escape::Held => "is put into another object".to_owned(),
            Escape::Thrown => "is thrown".to_owned(),
            Escape::IndirectCall => "is passed to an indirect call".to_owned(),
            Escape::Import(func) => format!("is passed to the external @{}", self.name(func)),
            Escape::Operator(op) => format!("is passed to `{}`", op.name(self.output)),
            Escape::UnknownCaller => "is returned to an indirect or outside caller".to_owned(),
        };
        format!("{what}{} in @{}", self.at(place.pos), self.name(place.func))
    }

    fn obstacle(&self, func: Func, pos: Pos, trail: &Trail) -> String {
        if self.output.funcs[func].skip {
            return format!("@{} is skipped", self.name(func));
        }
        if let Some(clause) = self.taken_back(func, pos) {
            return clause;
        }
        let is_real = |it: Escape| !matches!(it, Escape::IndirectCall | Escape::UnknownCaller);
        let nearest = trail.escapes.first().map(|&(place, escape)| (place.func, is_real(escape)));
        // A caller or a callee that does not let it escape could still do without it.
        let refusal = || {
            let leaks = |it: &Crossing| trail.escapes.iter().any(|(at, _)| at.func == it.call.func);
            let mut callers = trail.crossings.iter().map(|it| it.call.func);
            if let Some(clause) = callers.find_map(|caller| self.taken_back(caller, pos)) {
                return Some(clause);
            }
            let harmless = trail.crossings.iter().filter(|it| !leaks(it));
            harmless.filter_map(|it| self.refusal(it)).min_by_key(|it| it.0).map(|it| it.1)
        };
        match nearest {
            Some((_, false)) => "eggress does not follow objects through indirect calls".to_owned(),
            Some((holder, true)) if holder == func => "it escapes".to_owned(),
            Some(_) => {
                refusal().map_or("it escapes".to_owned(), |it| format!("it escapes, and {it}"))
            }
            None => refusal().unwrap_or_else(|| self.local_obstacle(func, pos, trail)),
        }
    }

    /// Why the callee was neither inlined nor copied, as far as that shows in the output. It comes
    /// with whether a copy was still allowed, in which case the refusal may not be what mattered.
    fn refusal(&self, &Crossing { call, callee }: &Crossing) -> Option<(bool, String)> {
        let Budgets { inline, unbox, .. } = Budgets::new(self.report.level?, self.output);
        let (function, name) = (&self.output.funcs[callee], self.name(callee));
        let size = function.body.as_ref()?.size();
        let copied = unbox.callees.into_iter().max()?;
        let hint = self.output.inline_hint(call.pos, callee);
        let calls_itself = function.body.as_ref()?.insts().any(|it| it.op == Op::Call(callee));
        let clause = if function.skip {
            format!("@{name} is skipped")
        } else if size > copied {
            format!("@{name} is too large to copy, by {}", counted(size - copied, "operation"))
        } else if function.noinline || hint == Some(false) {
            format!("@{name} must not be inlined")
        } else if calls_itself {
            format!("@{name} calls itself, and so is not inlined")
        } else {
            let excess = inline.for_object.excess(size)?;
            format!("@{name} is too large to inline, by {}", counted(excess, "operation"))
        };
        Some((!function.skip && size <= copied, clause))
    }

    /// What keeps an object that does not escape, and that no call was refused for.
    fn local_obstacle(&self, func: Func, pos: Pos, trail: &Trail) -> String {
        let remarks = self.report.stats.remarks.iter();
        let causes =
            remarks.filter(|it| it.func == func && it.pos == pos).flat_map(|it| &it.causes);
        let telling = causes.min_by_key(|cause| matches!(cause.reason, Reason::Operation(_)));
        match (telling, trail.crossings.first()) {
            _ if trail.is_cut_short => "it goes through too many functions to follow".to_owned(),
            (Some(cause), _) if !matches!(cause.reason, Reason::Operation(_)) => {
                story::reason(cause.reason, "")
            }
            (_, Some(Crossing { callee, .. })) => format!(
                "the call of @{} stays: its object meets others, or the room for growth ran out",
                self.name(*callee)
            ),
            (Some(cause), None) => story::reason(cause.reason, "") + &self.at(cause.pos),
            (None, None) => "no pass tried to remove it".to_owned(),
        }
    }
}

/// A profile also knows which of a format's own operators allocate.
fn allocates(module: &Module, op: Op, pos: Pos) -> bool {
    let is_counted =
        module.heat.as_ref().is_some_and(|it| it.profile.allocations.contains_key(&pos));
    op.is_allocation() || is_counted && matches!(op, Op::Opaque(_))
}
