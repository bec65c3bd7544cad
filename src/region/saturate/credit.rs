//! Finds the steps of a search that the new code could not do without.
//!
//! Explanations would slow every search down, and few searches change any code. So the steps of
//! one that did are played again in a graph that keeps them, and the new code is proved equal to
//! the old. A step is credited if a proof uses it, if it made a term that a proof passes through,
//! or if it brought a fact that the guard of a credited step needed.

use std::collections::BTreeSet;

use egg::{Analysis as _, Id, Language};
use rustc_hash::FxHashSet;

use super::choices::Source;
use super::extraction::Extraction;
use super::search::{SearchRules, Trace};
use super::window::{Effect, Window};
use crate::ir::{Pos, Slot};
use crate::region::derivation::Reader;
use crate::region::justify::{constant_term, justify};
use crate::region::matcher::{Match, Vars};
use crate::region::names::Names;
use crate::region::proof::Writer;
use crate::region::{Analysis, EGraph, Node, Proof};
use crate::rules::Operator;

/// Two terms of a [`Replay`] whose equality the code at `pos` rests on.
pub(super) struct Claim {
    terms: [Id; 2],
    pos: Pos,
}

/// The steps behind one claim that no earlier claim needed.
pub(super) struct Credit {
    pub pos: Pos,
    /// Places in the trace, in order.
    pub steps: BTreeSet<usize>,
    terms: [Id; 2],
}

/// A search over again, with explanations.
pub(super) struct Replay<'a> {
    rules: &'a SearchRules,
    trace: &'a Trace,
    egraph: EGraph,
    reader: Reader,
    /// The term here of each node of the searched graph.
    copies: Vec<Id>,
    /// The step that made each term, if one did.
    makers: Vec<Option<usize>>,
    /// The terms with no merges, to tell which facts rest on none. It is filled on demand.
    unmerged: (EGraph, Vec<Id>),
}

impl<'a> Replay<'a> {
    /// Plays the `trace` of the search that gave `searched`.
    pub fn new(rules: &'a SearchRules, trace: &'a Trace, searched: &EGraph) -> Self {
        let empty = EGraph::new(searched.analysis.clone());
        let mut replay = Self {
            rules,
            trace,
            egraph: (empty.clone().with_explanations_enabled())
                .without_explanation_length_optimization(),
            reader: Reader::default(),
            copies: Vec::new(),
            makers: Vec::new(),
            unmerged: (empty, Vec::new()),
        };
        let mut round = 0;
        for (at, step) in trace.steps.iter().enumerate() {
            if std::mem::replace(&mut round, step.round) != step.round {
                replay.egraph.rebuild();
            }
            replay.copy(&searched.nodes()[..step.added.start], None);
            replay.copy(&searched.nodes()[..step.added.end], Some(at));
            let entry = rules.entry(step);
            let vars: Vars =
                entry.matcher.vars_in(&step.subst).iter().map(|&it| replay.term(it)).collect();
            let classes = [step.class, step.right].map(|it| replay.term(it));
            justify(&mut replay.egraph, (&entry.matcher, &entry.label), &vars, classes);
        }
        replay.copy(searched.nodes(), None);
        replay.egraph.rebuild();
        replay
    }

    /// Adds those of the searched graph's first `nodes` that are not here yet.
    fn copy(&mut self, nodes: &[Node], maker: Option<usize>) {
        for node in &nodes[self.copies.len()..] {
            self.makers.resize(self.egraph.nodes().len(), None);
            let term = self.egraph.add_uncanonical(node.map_children(|child| self.term(child)));
            self.makers.resize(self.egraph.nodes().len(), maker);
            self.copies.push(term);
        }
    }

    fn term(&self, searched: Id) -> Id {
        self.copies[usize::from(searched)]
    }

    /// The terms in the class of `term` among the first `count` of the searched graph.
    fn equals(&self, term: Id, count: usize) -> impl Iterator<Item = Id> {
        let class = self.egraph.find(term);
        self.copies[..count].iter().copied().filter(move |&it| self.egraph.find(it) == class)
    }

    /// The claim that two terms of the searched graph are equal.
    pub fn claim(&self, terms: [Id; 2], pos: Pos) -> Claim {
        Claim { terms: terms.map(|it| self.term(it)), pos }
    }

    /// What `extraction` took from the graph.
    pub fn claims(&mut self, extraction: &Extraction) -> Vec<Claim> {
        let Extraction { removed, window, choices, ways } = extraction;
        let mut claims = Vec::new();
        for &(effect, pos) in removed {
            let grounds = self.grounds(effect, window);
            claims.extend(grounds.into_iter().map(|terms| Claim { terms, pos }));
        }
        // How the new code's users of each class know it. That of an old operation has its own claim.
        let mut known_as = vec![Id::from(0); choices.ways.len()];
        let mut computed = Vec::new();
        for &(class, way) in ways.iter().flatten() {
            let way = &choices.ways[class][way];
            let term = if let Source::Input(index) = way.source {
                self.term(window.inputs[index].class)
            } else {
                let operand = |child: Id| {
                    let child = self.egraph.find(self.term(child));
                    let mut terms = way.operands.iter().map(|&operand| known_as[operand]);
                    terms.find(|&it| self.egraph.find(it) == child).unwrap_or(child)
                };
                self.egraph.add_uncanonical(way.node.map_children(operand))
            };
            let members = window.members.iter().zip(&choices.terms).filter(|it| *it.1 == class);
            let first = computed.len();
            computed.extend(members.map(|(it, _)| (self.term(it.class), term, it.pos)));
            known_as[class] = match computed.get(first) {
                Some(&(old, ..)) if !way.operands.is_empty() => old,
                _ => term,
            };
        }
        claims.extend(computed.into_iter().map(|(old, new, pos)| Claim { terms: [old, new], pos }));
        self.egraph.rebuild();
        claims
    }

    /// The equalities that the removal of the effect which was loaded as `effect` may have used.
    fn grounds(&mut self, effect: Id, window: &Window) -> Vec<[Id; 2]> {
        let own = self.term(effect);
        let node = *self.egraph.id_to_node(own);
        let twin = match node.operator() {
            Some(Operator::Malloc) => Some(Operator::Virtual),
            Some(Operator::SetField) => Some(Operator::VSet),
            Some(Operator::Free) => Some(Operator::VFree),
            _ => None,
        };
        let is_twin = |&it: &Id| twin.is_some() && self.egraph.id_to_node(it).operator() == twin;
        let twin = self.equals(own, self.copies.len()).find(is_twin);
        let mut grounds: Vec<[Id; 2]> = twin.map(|twin| [own, twin]).into_iter().collect();
        // Its checks pass if an earlier access had equal operands.
        let is_value = |&it: &Id| self.egraph[it].data.ty.is_some();
        let operands: Vec<Id> = node.children().iter().copied().filter(is_value).collect();
        for term in [own].into_iter().chain(operands) {
            match constant_term(&mut self.egraph, term) {
                Some(constant) => grounds.push([term, constant]),
                None => grounds.extend(self.equals(term, effect.into()).map(|it| [term, it])),
            }
        }
        // An array goes only if its length is not negative.
        for (_, other) in &window.effects {
            if let Effect::Allocate { object, contents } = other
                && *object == effect
                && let Some(length) = contents.last()
                && *self.egraph.id_to_node(self.term(length.location[1])) == Node::Key(Slot::Length)
            {
                grounds.extend(self.facts_of(&[self.term(length.class)], self.copies.len()));
            }
        }
        grounds
    }

    /// The steps behind each of `claims`, leaving out those that need no further step.
    pub fn credit(&mut self, claims: Vec<Claim>) -> Vec<Credit> {
        let mut is_credited = vec![false; self.trace.steps.len()];
        let mut credits = Vec::new();
        for Claim { terms, pos } in claims {
            let (mut pending, mut steps) = (vec![terms], BTreeSet::new());
            while let Some([a, b]) = pending.pop() {
                if a == b || self.egraph.find(a) != self.egraph.find(b) {
                    continue;
                }
                let derivation = self.reader.derive(&mut self.egraph, [a, b]);
                let used = derivation.merges.iter().filter_map(|merge| merge.application);
                let maker = |&term: &Id| *self.makers.get(usize::from(term))?;
                let needed: Vec<usize> =
                    used.chain(derivation.terms.iter().filter_map(maker)).collect();
                for step in needed {
                    if !std::mem::replace(&mut is_credited[step], true) {
                        steps.insert(step);
                        pending.extend(self.premises(step));
                    }
                }
            }
            if !steps.is_empty() {
                credits.push(Credit { pos, steps, terms });
            }
        }
        credits
    }

    /// The equalities without which the step at `at` would not have matched.
    fn premises(&mut self, at: usize) -> Vec<[Id; 2]> {
        let step = &self.trace.steps[at];
        let application = &self.egraph.analysis.applications[at];
        let (left, vars) = (application.sides[0], application.vars.clone());
        let (unmerged, ids) = &mut self.unmerged;
        for node in &self.egraph.nodes()[ids.len()..] {
            ids.push(unmerged.add(node.map_children(|child| ids[usize::from(child)])));
        }
        let (matcher, root) = (&self.rules.entry(step).matcher, self.egraph[left].data.ty);
        let outcome = |terms: &EGraph, vars: Vars| {
            let matched = Match { terms, vars, root };
            matcher
                .constants(&matched, &terms.analysis.target)
                .filter(|_| matcher.guard_holds(&matched))
        };
        let alone = outcome(unmerged, vars.iter().map(|&it| ids[usize::from(it)]).collect());
        let mut premises = vec![[left, self.term(step.class)]];
        if alone.is_none() || alone != outcome(&self.egraph, vars.clone()) {
            premises.extend(self.facts_of(&vars, step.added.start));
        }
        premises
    }

    /// The equalities, with the first `count` nodes, by which more is known of `terms` than of
    /// their own nodes.
    fn facts_of(&mut self, terms: &[Id], count: usize) -> Vec<[Id; 2]> {
        let (mut pending, mut seen) = (terms.to_vec(), FxHashSet::default());
        let mut equalities = Vec::new();
        while let Some(term) = pending.pop() {
            if !seen.insert(term) {
                continue;
            }
            let node = *self.egraph.id_to_node(term);
            pending.extend(node.children());
            let mut known = Analysis::make(&mut self.egraph, &node, term);
            for other in self.equals(term, count).collect::<Vec<Id>>() {
                let node = *self.egraph.id_to_node(other);
                let more = Analysis::make(&mut self.egraph, &node, other);
                if self.egraph.analysis.merge(&mut known, more).0 {
                    equalities.push([term, other]);
                    pending.extend(node.children());
                }
            }
        }
        equalities
    }

    /// The claim of each of `credits`, proved in full.
    pub fn proofs(&mut self, credits: &[Credit], names: &mut Names<'_>) -> Vec<Proof> {
        let derive = |it: &Credit| (it.terms, self.reader.derive(&mut self.egraph, it.terms));
        let derivations: Vec<_> = credits.iter().map(derive).collect();
        let mut writer = Writer::new(&self.egraph, names);
        derivations.iter().map(|(terms, derivation)| writer.proof(*terms, derivation)).collect()
    }
}
