//! Finds the rules that can never fire, whatever the program, and says why.

use super::operator::Operator;
use super::pattern::{Case, Pattern, Sort};
use super::rule::Rule;
use crate::ir::{Effects, TypeSet};

/// Why no case of `rule` can fire, if none can. `all` are the rules in priority order.
pub(super) fn why_idle(rule: &Rule, all: &[&Rule]) -> Option<String> {
    let why = |case: &Case| out_of_reach(rule, case).or_else(|| forestalled(rule, case, all));
    rule.cases().iter().map(why).collect::<Option<Vec<String>>>()?.into_iter().next()
}

/// Why `case` is never asked, or its answer never taken.
fn out_of_reach(rule: &Rule, case: &Case) -> Option<String> {
    use Operator::*;
    let root = case.left.operators().next()?;
    let answer = case.right.operators().next();
    let is_counting = |it: Operator| matches!(it, IncRef | DecRef | KeepAlive);
    let is_lazy = |it: Operator| it.is_lazy() && it != VSet;
    let needs_walk = |&operator: &Operator| match rule.vocabulary.declaration(operator) {
        Some(declared) => {
            let types = || declared.signature.params.iter().chain(&declared.signature.results);
            declared.effects != Effects::NONE
                || declared.signature.params.len() > Operator::MOST_OPERANDS
                || types().any(|ty| ty.referent().is_some())
        }
        None => operator.may_be_hidden() && operator != Length,
    };
    if is_counting(root) && !answer.is_some_and(is_lazy) {
        let name = root.name();
        Some(format!("`{name}` is only asked whether it can wait, and the answer is `v{name}`"))
    } else if let Some(inner) = case.left.operators().skip(1).find(|&it| is_counting(it)) {
        Some(format!("no heap term holds an earlier `{}`", inner.name()))
    } else if case.left.operators().any(is_lazy) {
        Some("the lazy twins of counting and freeing are only ever answers".to_owned())
    } else if case.right.operators().any(|it| it == ArrayNew) {
        Some("a rule cannot bring in `array.new`; `malloc_array` it can".to_owned())
    } else if !rule.is_eager()
        && let Some(unseen) = case.operators().find(needs_walk)
    {
        let name = unseen.name();
        Some(format!(
            "saturation has no terms with effects, references or over four operands, such as \
             `{name}`; write `=>`"
        ))
    } else {
        None
    }
}

/// Which rule always rewrites the left side of `case`, or a part of it, before `case` is tried.
fn forestalled(rule: &Rule, case: &Case, all: &[&Rule]) -> Option<String> {
    let place = all.iter().position(|other| other.name() == rule.name())?;
    let is_made = |operator: Operator| {
        let cases = all.iter().flat_map(|other| other.cases());
        cases.flat_map(|it| it.right.operators()).any(|made| made == operator)
    };
    for (depth, part) in case.left.parts().enumerate() {
        let &Pattern::Apply(operator, _) = part else { continue };
        let is_in_line = depth == 0 && rule.is_eager();
        let rivals = if is_in_line { &all[..place] } else { all };
        let takes = |other: &Case| {
            // A `=>` rule still sees the old spelling, and saturation may come upon it again.
            // Some shipped rules are there for just that.
            let is_gone = is_in_line && !rule.is_shipped()
                || !matches!(other.right, Pattern::Apply(..))
                || !(rule.is_eager() && other.is_reversible() || is_made(operator));
            let mut bound = vec![None; other.vars.len()];
            other.guard.is_none()
                && !other.right.parts().any(|it| matches!(it, Pattern::Computed(_)))
                && covers((other, &other.left), (case, part), &mut bound)
                && is_gone
        };
        let is_rival = |other: &&&Rule| other.is_eager() && other.name() != rule.name();
        let mut rivals = rivals.iter().filter(is_rival);
        if let Some(first) = rivals.find(|it| it.cases().iter().any(takes)) {
            let (own, name, text) = (operator.name(), first.name(), first.text());
            return Some(format!(
                "in a program, its `{own}` is always rewritten first, by `{name}`: {text}"
            ));
        }
    }
    None
}

/// Whether the pattern of the `wide` case matches all that the one of the `narrow` case does.
fn covers<'a>(
    (wide, pattern): (&Case, &Pattern),
    (narrow, term): (&Case, &'a Pattern),
    bound: &mut Vec<Option<&'a Pattern>>,
) -> bool {
    match (pattern.unnamed(), term.unnamed()) {
        (&Pattern::Var(var), term) => {
            let info = &wide.vars[var];
            let (types, is_constant) = match *term {
                Pattern::Var(own) if info.is_declared => return narrow.vars[own] == *info,
                Pattern::Var(own) => (values(narrow.vars[own].sort), narrow.vars[own].constant),
                _ => (narrow.root, matches!(term, Pattern::Literal(..))),
            };
            let is_typed = values(info.sort).intersection(types) == types;
            is_typed
                && !info.is_declared
                && (is_constant || !info.constant)
                && *bound[var].get_or_insert(term) == term
        }
        (Pattern::Literal(a, _), Pattern::Literal(b, _)) => a == b,
        (Pattern::Apply(head, patterns), Pattern::Apply(own, terms)) if head == own => {
            let mut in_order = |terms: Vec<&'a Pattern>| {
                let mut tried = bound.clone();
                let mut pairs = patterns.iter().zip(terms);
                let fits = pairs.all(|(a, b)| covers((wide, a), (narrow, b), &mut tried));
                if fits {
                    *bound = tried;
                }
                fits
            };
            in_order(terms.iter().collect())
                || head.is_commutative() && in_order(terms.iter().rev().collect())
        }
        _ => false,
    }
}

fn values(sort: Sort) -> TypeSet {
    if let Sort::Value(types) = sort { types } else { TypeSet::ALL }
}
