//! Rules as [`egg::Rewrite`]s. Heap rules, shipped rules and users' rules all take this one path.

use egg::{Applier, Id, PatternAst, SearchMatches, Searcher, Subst, Symbol, Var};
use smallvec::SmallVec;

use super::analysis::Analysis;
use super::language::{Apply, Node};
use super::matcher::{Build, Match, Matcher};
use super::{EGraph, Rewrite};
use crate::ir::Type;
use crate::rules::RuleSet;

/// One rewrite for each case of each rule, under the rule's name.
///
/// A right side that the module's target cannot run is not added.
pub fn rewrites(rules: &RuleSet) -> Vec<Rewrite> {
    let cases =
        rules.iter().flat_map(|rule| rule.cases().iter().map(move |case| (rule.name(), case)));
    cases
        .filter_map(|(name, case)| {
            let matcher: Matcher = Matcher::compile(case)?;
            Rewrite::new(name, matcher.clone(), matcher).ok()
        })
        .collect()
}

fn var(index: usize) -> Var {
    Var::from_u32(index as u32)
}

impl Searcher<Node, Analysis> for Matcher {
    fn search_eclass_with_limit(
        &self,
        egraph: &EGraph,
        eclass: Id,
        limit: usize,
    ) -> Option<SearchMatches<'_, Node>> {
        let mut substs: Vec<Subst> = Vec::new();
        for node in &egraph[eclass].nodes {
            if let Node::Apply(root) = node
                && root.operator() == self.operator
                && substs.len() < limit
            {
                self.find(egraph, root, &mut |matched| {
                    let mut subst: Subst = Subst::with_capacity(matched.vars.len());
                    for (index, &class) in matched.vars.iter().enumerate() {
                        subst.insert(var(index), class);
                    }
                    substs.push(subst);
                    substs.len() >= limit
                });
            }
        }
        (!substs.is_empty()).then_some(SearchMatches { eclass, substs, ast: None })
    }

    fn search_with_limit(&self, egraph: &EGraph, mut limit: usize) -> Vec<SearchMatches<'_, Node>> {
        let classes = egraph.classes_for_op(&Some(self.operator)).into_iter().flatten();
        classes
            .filter_map(|class| {
                let found: SearchMatches<'_, Node> =
                    self.search_eclass_with_limit(egraph, class, limit)?;
                limit -= found.substs.len();
                Some(found)
            })
            .collect()
    }

    fn vars(&self) -> Vec<Var> {
        (0..self.var_count()).map(var).collect()
    }
}

impl Applier<Node, Analysis> for Matcher {
    fn apply_one(
        &self,
        egraph: &mut EGraph,
        eclass: Id,
        subst: &Subst,
        _: Option<&PatternAst<Node>>,
        name: Symbol,
    ) -> Vec<Id> {
        match self.instantiate(egraph, eclass, subst) {
            Some(right) if egraph.union_trusted(eclass, right, name) => vec![eclass],
            _ => Vec::new(),
        }
    }
}

impl Matcher {
    fn instantiate(&self, egraph: &mut EGraph, eclass: Id, subst: &Subst) -> Option<Id> {
        let vars: SmallVec<[Id; 8]> =
            (0..self.var_count()).map(|index| subst[var(index)]).collect();
        let root: Option<Type> = egraph[eclass].data.ty;
        let matched: Match<'_, EGraph> = Match { terms: egraph, vars: vars.clone(), root };
        let mut constants: SmallVec<[Node; 2]> =
            self.constants(&matched, &egraph.analysis.target)?;
        let mut built: SmallVec<[Id; 8]> = SmallVec::new();
        for step in &self.right {
            let class: Id = match *step {
                Build::Var(index) => vars[index],
                Build::Constant(_) => egraph.add(constants.pop()?),
                Build::Apply(operator, arity) => {
                    let first: usize = built.len() - arity;
                    let apply: Apply =
                        egraph.analysis.apply(egraph, operator, &built[first..], root)?;
                    built.truncate(first);
                    egraph
                        .analysis
                        .allows(egraph, &apply)
                        .then(|| egraph.add(Node::Apply(apply.canonical())))?
                }
            };
            built.push(class);
        }
        built.pop()
    }
}
