//! Reads egg's explanations, which are trees of terms, as lists of merges.

use std::rc::Rc;

use egg::{Id, Language, Symbol, TreeTerm};
use rustc_hash::{FxHashMap, FxHashSet};

use super::EGraph;
use super::language::Node;

/// A merge that a proof rests on.
pub(super) struct Merge {
    pub reason: Symbol,
    /// The left side and the right side.
    pub sides: [Id; 2],
    /// Its place among the graph's applications, unless something other than a rule made it.
    pub application: Option<usize>,
}

#[derive(Default)]
pub(super) struct Derivation {
    /// Each once, in the order that leads from the first term to the second.
    pub merges: Vec<Merge>,
    /// Every term on the way, and every part of one.
    pub terms: Vec<Id>,
}

/// The terms of a graph that has explanations. One may have several ids, and is known by the first.
#[derive(Default)]
pub(super) struct Reader {
    first: Vec<Id>,
    ids: FxHashMap<Node, Id>,
    applications: FxHashMap<(Symbol, [Id; 2]), usize>,
    applications_read: usize,
}

type Term = Rc<TreeTerm<Node>>;

impl Reader {
    /// Why `a` and `b`, which are in one class of a clean graph, are equal.
    pub fn derive(&mut self, egraph: &mut EGraph, [a, b]: [Id; 2]) -> Derivation {
        self.catch_up(egraph);
        let explanation = egraph.explain_id_equivalence(a, b);
        let mut derivation = Derivation::default();
        let mut told = FxHashSet::default();
        // The term that each tree ends as. Trees are shared, so each is read once.
        let mut ends: FxHashMap<*const TreeTerm<Node>, Id> = FxHashMap::default();
        let mut pending: Vec<(Option<&Term>, &Term, bool)> = Vec::new();
        push_chain(&mut pending, &explanation.explanation_trees);
        while let Some((before, tree, is_finished)) = pending.pop() {
            let end_of = |tree: &Term| ends[&Rc::as_ptr(tree)];
            if is_finished {
                let mut node = tree.node;
                for (child, chain) in node.children_mut().iter_mut().zip(&tree.child_proofs) {
                    *child = end_of(&chain[chain.len() - 1]);
                }
                derivation.terms.extend([self.id(tree.node), self.id(node)]);
                ends.insert(Rc::as_ptr(tree), self.id(node));
            } else if !ends.contains_key(&Rc::as_ptr(tree)) {
                if let Some((before, reason)) = before.zip(tree.forward_rule.or(tree.backward_rule))
                {
                    let mut sides = [end_of(before), self.id(tree.node)];
                    if tree.backward_rule.is_some() {
                        sides.reverse();
                    }
                    if told.insert(sides) {
                        let application = self.applications.get(&(reason, sides)).copied();
                        derivation.merges.push(Merge { reason, sides, application });
                    }
                }
                pending.push((None, tree, true));
                tree.child_proofs.iter().rev().for_each(|chain| push_chain(&mut pending, chain));
            }
        }
        derivation
    }

    fn id(&self, node: Node) -> Id {
        self.ids[&node.map_children(|child| self.first[usize::from(child)])]
    }

    fn catch_up(&mut self, egraph: &EGraph) {
        for (at, node) in egraph.nodes().iter().enumerate().skip(self.first.len()) {
            let node = node.map_children(|child| self.first[usize::from(child)]);
            self.first.push(*self.ids.entry(node).or_insert(Id::from(at)));
        }
        let all = &egraph.analysis.applications;
        for (at, application) in all.iter().enumerate().skip(self.applications_read) {
            let sides = application.sides.map(|side| self.first[usize::from(side)]);
            self.applications.entry((application.label.rule, sides)).or_insert(at);
        }
        self.applications_read = all.len();
    }
}

/// Queues each tree of `chain` with the one before it, so that the first comes off first.
fn push_chain<'a>(pending: &mut Vec<(Option<&'a Term>, &'a Term, bool)>, chain: &'a [Term]) {
    pending.extend((0..chain.len()).rev().map(|at| (chain[..at].last(), &chain[at], false)));
}
