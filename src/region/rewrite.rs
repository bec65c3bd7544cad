//! Rules as [`egg::Rewrite`]s. Heap rules, shipped rules and users' rules all take this one path.

use std::sync::Arc;

use egg::{Applier, Id, PatternAst, SearchMatches, Searcher, Subst, Symbol, Var};

use super::analysis::{Analysis, are_alike};
use super::justify::justify;
use super::language::{Apply, Node, Terms};
use super::matcher::{Match, Matcher, Piece, Vars};
use super::sieve::{Shapes, Sieve};
use super::trace::Label;
use super::{EGraph, Rewrite};
use crate::ir::Effects;
use crate::rules::{NanChoice, Operator, Rule, RuleSet};

/// One rewrite for each rule, under the rule's name.
///
/// A right side is not added if the module's target cannot run it, or if it allows fewer NaNs there
/// than the left side. The terms of a class are equal wherever none of their inputs is `undef`.
pub fn rewrites(rules: &RuleSet) -> Vec<Rewrite> {
    rules.iter().enumerate().map(|rule| Index::new([rule]).rewrite(rule.1.name())).collect()
}

fn var(index: usize) -> Var {
    Var::from_u32(index as u32)
}

/// A match carries the number of its case in this variable.
fn case_var() -> Var {
    Var::from_u32(u32::MAX)
}

/// One case of a rule.
pub(super) struct Entry {
    /// The rule's place in its set.
    pub rule: usize,
    pub matcher: Matcher,
    pub is_shipped: bool,
    pub label: Label,
}

impl Entry {
    /// Whether its left side could match operands of these shapes.
    pub fn fits(&self, [a, b]: [Shapes; 2]) -> bool {
        let [x, y] = self.matcher.shapes;
        a & x != 0 && b & y != 0
            || a & y != 0 && b & x != 0 && self.matcher.operator.is_commutative()
    }
}

/// The cases of some rules, by the index of their root operator.
#[derive(Clone)]
pub(super) struct Index(Arc<[Rooted]>);

/// The cases of one operator in priority order, with a sieve for each group of them.
struct Rooted {
    entries: Vec<Entry>,
    sieves: Vec<Sieve>,
}

impl Index {
    /// Indexes `rules`, each with its place in its set.
    pub fn new<'a>(rules: impl IntoIterator<Item = (usize, &'a Rule)>) -> Self {
        let mut by_root: Vec<Vec<Entry>> = (0..Operator::INDICES).map(|_| Vec::new()).collect();
        for (place, rule) in rules {
            let (is_shipped, label) = (rule.is_shipped(), Label::of(rule));
            for case in rule.cases() {
                let Some(matcher) = Matcher::compile(case) else { continue };
                let entries = &mut by_root[matcher.operator.index()];
                entries.push(Entry { rule: place, matcher, is_shipped, label: label(case) });
            }
        }
        let sieve = |cases: &[Entry]| {
            Sieve::new(cases.iter().map(|it| (it.matcher.shapes, it.matcher.hints)))
        };
        let rooted = |entries: Vec<Entry>| Rooted {
            sieves: entries.chunks(Sieve::CASES).map(sieve).collect(),
            entries,
        };
        Self(by_root.into_iter().map(rooted).collect())
    }

    /// All its cases as one rewrite.
    pub fn rewrite(&self, name: &str) -> Rewrite {
        Rewrite::new(name, self.clone(), self.clone()).expect("it declares no variables")
    }

    pub fn rooted_at(&self, operator: Operator) -> &[Entry] {
        &self.0[operator.index()].entries
    }

    /// The cases that may match `root`, in order, each with its place among those of its operator.
    #[inline]
    pub fn candidates<'i>(
        &'i self,
        root: &Apply,
        terms: &impl Terms,
    ) -> impl Iterator<Item = (usize, &'i Entry)> {
        let Rooted { entries, sieves } = &self.0[root.operator().index()];
        let places = sieves.iter().enumerate().flat_map(|(group, sieve)| {
            sieve.sift(root, terms).map(move |place| group * Sieve::CASES + place)
        });
        // Users' operators share one index.
        places
            .map(|place| (place, &entries[place]))
            .filter(|it| it.1.matcher.operator == root.operator())
    }

    /// The cases of each operator, in the order of [`Operator::index`].
    pub fn by_root(&self) -> impl Iterator<Item = &[Entry]> {
        self.0.iter().map(|rooted| &rooted.entries[..])
    }

    /// The case that `subst` is a match of.
    pub fn entry(&self, subst: &Subst) -> &Entry {
        let number: usize = subst[case_var()].into();
        &self.0[number % Operator::INDICES].entries[number / Operator::INDICES]
    }

    /// Applies a match of `eclass`, and gives the class of the right side if that was another.
    pub fn apply(&self, egraph: &mut EGraph, eclass: Id, subst: &Subst) -> Option<Id> {
        let Entry { matcher, label, .. } = self.entry(subst);
        let vars = matcher.vars_in(subst);
        let right = matcher.instantiate(egraph, eclass, vars.clone())?;
        if !egraph.are_explanations_enabled() {
            let is_new = egraph.union_trusted(eclass, right, label.rule);
            return if is_new { Some(right) } else { None };
        }
        if egraph.find(eclass) == egraph.find(right) {
            return None;
        }
        justify(egraph, (matcher, label), &vars, [eclass, right]);
        Some(right)
    }
}

impl Searcher<Node, Analysis> for Index {
    fn search_eclass_with_limit(
        &self,
        egraph: &EGraph,
        eclass: Id,
        limit: usize,
    ) -> Option<SearchMatches<'_, Node>> {
        let mut substs = Vec::new();
        for node in &egraph[eclass].nodes {
            let Node::Apply(root) = node else { continue };
            for (place, entry) in self.candidates(root, egraph) {
                if substs.len() < limit {
                    let number = place * Operator::INDICES + root.operator().index();
                    entry.matcher.find(egraph, root, &mut |matched| {
                        let mut subst = Subst::with_capacity(matched.vars.len() + 1);
                        subst.insert(case_var(), Id::from(number));
                        for (index, &class) in matched.vars.iter().enumerate() {
                            subst.insert(var(index), class);
                        }
                        substs.push(subst);
                        substs.len() >= limit
                    });
                }
            }
        }
        if substs.is_empty() { None } else { Some(SearchMatches { eclass, substs, ast: None }) }
    }

    fn vars(&self) -> Vec<Var> {
        Vec::new()
    }
}

impl Applier<Node, Analysis> for Index {
    fn apply_one(
        &self,
        egraph: &mut EGraph,
        eclass: Id,
        subst: &Subst,
        _: Option<&PatternAst<Node>>,
        _: Symbol,
    ) -> Vec<Id> {
        if self.apply(egraph, eclass, subst).is_some() { vec![eclass] } else { Vec::new() }
    }
}

impl Matcher {
    pub(super) fn vars_in(&self, subst: &Subst) -> Vars {
        (0..self.var_count()).map(|index| subst[var(index)]).collect()
    }

    /// Adds the right side for a match of `eclass`, if the target can run it and it is an equal there.
    pub(super) fn instantiate(&self, egraph: &mut EGraph, eclass: Id, vars: Vars) -> Option<Id> {
        let root = egraph[eclass].data.ty;
        let matched = Match { terms: egraph, vars: vars.clone(), root };
        let narrows = |choice: &NanChoice| !choice.is_kept(&matched);
        if egraph.analysis.target.open_nans && self.nan_choice.as_ref().is_some_and(narrows) {
            return None;
        }
        let constants = self.constants(&matched, &egraph.analysis.target)?;
        let right = self.build(&vars, constants, |piece| match piece {
            Piece::Constant(node) => Some(egraph.add(node)),
            Piece::Apply(operator, operands, is_root) => {
                let apply = egraph.analysis.apply(egraph, operator, operands, root)?;
                // What follows from a new operation's success could be used to drop the very trap.
                let assumes = !is_root && operator.can_trap() && self.operator.can_trap();
                if assumes
                    || !is_timeless(&egraph.analysis, operator)
                    || !egraph.analysis.allows(egraph, &apply)
                {
                    return None;
                }
                Some(egraph.add(Node::Apply(apply.canonical())))
            }
        })?;
        let types = root.zip(egraph[right].data.ty);
        if types.is_none_or(|(a, b)| are_alike(a, b)) { Some(right) } else { None }
    }
}

/// Whether the terms of `operator` mean the same wherever they stand. Saturation has no others.
fn is_timeless(analysis: &Analysis, operator: Operator) -> bool {
    use Operator::*;
    match operator {
        Length | LoadField | MallocArray | Rest => false,
        Call(_) => analysis.linked.callables[&operator].effects == Effects::NONE,
        Custom(_) => analysis.linked.callables[&operator].effects.is_functional(),
        _ => true,
    }
}
