//! Explanations as plain text.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::Explanation;
use super::story::{self, Change, Index, distinct};
use crate::ir::check::counted;
use crate::ir::{Func, Pos};
use crate::region::{Event, Verdict};
use crate::rules::{Rule, RuleError};

/// Most operations with a rule's operator do not match it, and a few show how they differ.
const MOST_MISMATCHES: usize = 10;

/// `pos` in a column of its own, and then `text`.
fn placed(pos: Pos, text: &str) -> String {
    let pos = if pos.is_known() { pos.to_string() } else { "?".to_owned() };
    format!("  {pos:<8} {text}").trim_end().to_owned() + "\n"
}

fn detail(text: &str) -> String {
    format!("{:13}{text}\n", "")
}

impl Explanation<'_> {
    /// First the [`survivors`](Self::survivors). Then for each function: the chain of rules behind
    /// each changed operation, and what became of each allocation.
    pub fn text(&self) -> String {
        let index = self.index();
        let parts: Vec<String> =
            self.funcs.keys().map(|&func| self.function(func, &index)).collect();
        self.survivors_text() + &parts.join("\n")
    }

    /// How the size of `func` changed, in words.
    pub(super) fn sizes(&self, func: Func) -> String {
        let [before, after] = [self.input, self.output]
            .map(|module| Some(module.funcs.get(func)?.body.as_ref()?.size()));
        match (before, after) {
            (Some(before), Some(after)) => format!("{} -> {after}", counted(before, "operation")),
            (None, Some(after)) => format!("a new copy with {}", counted(after, "operation")),
            (_, None) => "removed, since nothing calls it any more".to_owned(),
        }
    }

    fn function(&self, func: Func, index: &Index<'_>) -> String {
        let mut text = format!("@{}: {}\n", self.name(func), self.sizes(func));
        let changes = self.changes(func, index);
        text += if changes.is_empty() { "" } else { "rules:\n" };
        for Change { pos, source, steps, now } in changes {
            text += &placed(pos, source);
            text.extend(steps.iter().map(|(rule, deed)| detail(&format!("{rule}: {deed}"))));
            text.extend(now.iter().map(|line| detail(&format!("now {line}"))));
        }
        let remarks = index.remarks(self.name(func));
        text += if remarks.is_empty() { "" } else { "allocations:\n" };
        for remark in remarks {
            let (site, fate) = (story::site(remark, index), story::fate(remark.fate));
            text += &placed(remark.pos, &format!("{site}: {fate}"));
            text.extend(remark.causes.iter().map(|cause| detail(&story::cause(cause, index))));
        }
        text
    }

    /// Where the rule called `name` fired. If the run was told to
    /// [`watch`](crate::Optimizer::watch) it, also where it did not, and why.
    pub fn rule(&self, name: &str) -> Result<String, RuleError> {
        let rule = self.rule_set.named(name)?;
        let mut text =
            format!("rule {name}: {}\n  at {}:{}\n", rule.text(), rule.file(), rule.pos());
        let Some(place) = self.rules.iter().position(|rule| rule.name() == name) else {
            return Ok(text + "\nIt is disabled.\n");
        };
        let mut met = Vec::new();
        for (&func, record) in &self.funcs {
            met.extend(distinct(record.events).filter(|it| it.rule == place).map(|it| (func, it)));
        }
        if met.is_empty() {
            return Ok(text + "\n" + &never_offered(rule));
        }
        met.sort_by_key(|&(func, event)| (heading(&event.verdict), func, event.pos));
        // A later round often gets further with an operation than the first did.
        let mut told: FxHashSet<(Func, Pos)> = Default::default();
        met.retain(|&(func, event)| {
            told.insert((func, event.pos))
                || !matches!(event.verdict, Verdict::NoMatch | Verdict::GuardFalse)
        });
        for group in met.chunk_by(|a, b| heading(&a.1.verdict) == heading(&b.1.verdict)) {
            let verdict = &group[0].1.verdict;
            text += &format!("\n{} ({}):\n", heading(verdict).1, group.len());
            let most = if *verdict == Verdict::NoMatch { MOST_MISMATCHES } else { usize::MAX };
            text.extend(group.iter().take(most).map(|&(func, event)| self.meeting(func, event)));
            if group.len() > most {
                text += &format!("  and {} more\n", group.len() - most);
            }
        }
        Ok(text)
    }

    fn meeting(&self, func: Func, event: &Event) -> String {
        let more = match &event.verdict {
            Verdict::Fired(result) | Verdict::LostOnCost(result) => format!(" => {result}"),
            Verdict::Preempted(first) => format!(" went to {}", self.rules[*first].name()),
            _ => String::new(),
        };
        placed(event.pos, &format!("in @{}: {}{more}", self.name(func), event.term))
    }
}

/// The place and the title of the section for `verdict`. The nearer to firing, the earlier.
fn heading(verdict: &Verdict) -> (u8, &'static str) {
    match verdict {
        Verdict::Fired(_) => (0, "fired"),
        Verdict::CausedSearch => (1, "caused a search in which other rules gained"),
        Verdict::LostOnCost(_) => (2, "lost on cost"),
        Verdict::OutOfBudget => (3, "out of budget"),
        Verdict::Preempted(_) => (4, "an earlier rule applied"),
        Verdict::Unwritable => (5, "the right side has no value, or the output format lacks it"),
        Verdict::GuardFalse => (6, "guard false, or not known to hold"),
        Verdict::NoMatch => (7, "no match"),
    }
}

fn never_offered(rule: &Rule) -> String {
    let roots = rule.cases().iter().filter_map(|case| case.left.operators().next());
    let roots: BTreeSet<String> = roots.map(|root| format!("`{}`", root.name())).collect();
    let tier = if rule.is_eager() { "the rules" } else { "saturation, which runs from -O2" };
    format!("no match: no {} reached {tier}\n", Vec::from_iter(roots).join(" or "))
}
