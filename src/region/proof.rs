//! Why two terms of an e-graph are equal, by rule and guard.

use std::collections::BTreeSet;
use std::fmt;

use egg::{Id, Language};

use super::EGraph;
use super::derivation::{Derivation, Merge, Reader};
use super::language::Node;
use super::names::Names;
use super::trace::{Application, applied};
use crate::ir::{Body, Module};

/// A longer operand is abbreviated, since a term can be exponentially larger than its graph.
const LONGEST_OPERAND: usize = 40;

/// A copy of `egraph`, with the same ids, in which egg's explanations are enabled.
///
/// egg can only enable them in an empty graph, so its own `with_explanations_enabled` panics on
/// one that is loaded. On the copy it does nothing, and [`Proof::of`] and egg's `explain_` methods
/// work. egg recurses on the depth of terms there, and in a debug build its `Runner` writes each
/// one out in full, so keep the block short.
///
/// # Panics
///
/// If classes of `egraph` have been merged without explanations. Call it before any rule runs.
pub fn with_explanations(egraph: &EGraph) -> EGraph {
    if egraph.are_explanations_enabled() {
        return egraph.clone();
    }
    let is_unmerged = egraph.number_of_classes() == egraph.nodes().len();
    assert!(is_unmerged, "enable explanations before any classes are merged");
    let mut copy = EGraph::new(egraph.analysis.clone()).with_explanations_enabled();
    for &node in egraph.nodes() {
        let class = copy.add(node);
        copy[class].data.clone_from(&egraph[class].data);
    }
    copy.rebuild();
    copy
}

/// Why two terms are equal. Its [`Display`](fmt::Display) has a line for each step.
///
/// The equality follows from those of the steps, by putting equals for equals. The operands of a
/// commutative operator stand in the order that the graph has them in.
///
/// ```
/// use eggress::region::{self, BlockGraph, Proof};
/// use eggress::{egg::Runner, formats::eir, rules::RuleSet};
///
/// let module = eir::parse("func @f(x: i64) -> i64 {\n  y = add x, 0\n  return y\n}")?;
/// let (_, body) = module.bodies().next().unwrap();
/// let graph = BlockGraph::load(&module, body, body.entry());
/// let y = body.blocks[body.entry()].term.args[0];
/// let terms = [y, body.params[0]].map(|value| graph.class_of(value).unwrap());
///
/// let runner = Runner::<_, _>::default().with_egraph(region::with_explanations(&graph.egraph));
/// let mut egraph = runner.with_iter_limit(1).run(&region::rewrites(&RuleSet::shipped())).egraph;
/// let proof = Proof::of(&mut egraph, terms, &module, body)?;
/// assert_eq!(proof.steps[0].to_string(), "(add x 0) = x  by add-zero");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Proof {
    /// The two terms.
    pub terms: [String; 2],
    /// Each once, in the order that leads from the first term to the second.
    pub steps: Vec<ProofStep>,
    /// What each abbreviation, such as `&12`, stands for.
    pub abbreviations: Vec<(String, String)>,
}

/// One instance of a rule.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ProofStep {
    /// The rule's name, or the reason that egg was given for a merge of one's own.
    pub rule: String,
    /// The rule's guard, with terms for its variables. The facts of their classes made it true.
    pub guard: Option<String>,
    /// The term that the rule matched, and the one that it gave.
    pub sides: [String; 2],
    /// The same two, for [`egg::EGraph::id_to_expr`].
    pub ids: [Id; 2],
}

/// Why there is no [`Proof`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Unproved {
    /// The graph did not come from [`with_explanations`].
    #[error("the e-graph keeps no explanations; pass it through `with_explanations` first")]
    NoExplanations,
    /// The graph has no such term.
    #[error("the e-graph has no term {0}")]
    NoSuchTerm(Id),
    /// The terms are in different classes.
    #[error("the rules have not shown the two terms to be equal")]
    NotEqual,
}

impl Proof {
    /// Proves two `terms` of `egraph` equal, with the names of the `body` that it was loaded from.
    pub fn of(
        egraph: &mut EGraph,
        terms: [Id; 2],
        module: &Module,
        body: &Body,
    ) -> Result<Self, Unproved> {
        if !egraph.are_explanations_enabled() {
            return Err(Unproved::NoExplanations);
        }
        if let Some(&term) = terms.iter().find(|&&it| usize::from(it) >= egraph.nodes().len()) {
            return Err(Unproved::NoSuchTerm(term));
        }
        egraph.rebuild();
        if egraph.find(terms[0]) != egraph.find(terms[1]) {
            return Err(Unproved::NotEqual);
        }
        let derivation = Reader::default().derive(egraph, terms);
        Ok(Writer::new(egraph, &mut Names::new(module, body)).proof(terms, &derivation))
    }
}

/// Puts the derivations in one graph into words.
pub(super) struct Writer<'a> {
    egraph: &'a EGraph,
    /// The head of each term.
    heads: Vec<String>,
    /// How each term reads as an operand, unless it is abbreviated.
    operands: Vec<Option<String>>,
    /// The abbreviations that have been used and not yet defined.
    used: BTreeSet<Id>,
}

impl<'a> Writer<'a> {
    pub fn new(egraph: &'a EGraph, names: &mut Names<'_>) -> Self {
        let heads: Vec<String> = egraph.nodes().iter().map(|&node| names.head(node)).collect();
        let mut operands: Vec<Option<String>> = Vec::new();
        for (node, head) in egraph.nodes().iter().zip(&heads) {
            let below = node.children().iter().map(|&child| operands[usize::from(child)].clone());
            let text = below.collect::<Option<Vec<String>>>().map(|below| applied(head, below));
            let short = text.filter(|text| text.len() <= LONGEST_OPERAND);
            operands.push(if node.is_leaf() { Some(head.clone()) } else { short });
        }
        Self { egraph, heads, operands, used: BTreeSet::new() }
    }

    pub fn proof(&mut self, terms: [Id; 2], derivation: &Derivation) -> Proof {
        let terms = terms.map(|term| self.whole(term, &[]));
        let steps = derivation.merges.iter().map(|merge| self.step(merge)).collect();
        let mut abbreviations = Vec::new();
        // A term is younger than its operands, so none is defined twice.
        while let Some(term) = self.used.pop_last() {
            abbreviations.push((format!("&{term}"), self.whole(term, &[])));
        }
        Proof { terms, steps, abbreviations }
    }

    fn operand(&mut self, term: Id) -> String {
        self.operands[usize::from(term)].clone().unwrap_or_else(|| {
            self.used.insert(term);
            format!("&{term}")
        })
    }

    /// `term`, and those of its operands that are among the `parts` of a rule, written out.
    fn whole(&mut self, term: Id, parts: &[Id]) -> String {
        let (node, head) = (self.egraph.id_to_node(term), self.heads[usize::from(term)].clone());
        let operand = |&child: &Id| {
            if parts.contains(&child) { self.whole(child, parts) } else { self.operand(child) }
        };
        if node.is_leaf() { head } else { applied(&head, node.children().iter().map(operand)) }
    }

    fn step(&mut self, merge: &Merge) -> ProofStep {
        let application = merge.application.map(|at| &self.egraph.analysis.applications[at]);
        let (ids, parts) = application.map_or((merge.sides, &[][..]), |it| (it.sides, &it.parts));
        ProofStep {
            rule: merge.reason.to_string(),
            guard: application.and_then(|it| self.guard(it)),
            sides: ids.map(|side| self.whole(side, parts)),
            ids,
        }
    }

    fn guard(&mut self, Application { label, vars, .. }: &Application) -> Option<String> {
        let mut pieces = label.guard?.as_str().split('?');
        let mut text = pieces.next()?.to_owned();
        for piece in pieces {
            let end = piece.find(|it: char| !it.is_alphanumeric() && it != '_');
            let (name, rest) = piece.split_at(end.unwrap_or(piece.len()));
            let var =
                label.vars.iter().position(|it| it.0.as_str().strip_prefix('?') == Some(name));
            text += &var.map_or_else(|| format!("?{name}"), |var| self.operand(vars[var]));
            text += rest;
        }
        Some(text)
    }
}

/// egg prints its explanations only for a language that has this. It refuses every text, since a
/// node has a type and refers to a program. Patterns are written as [rules](crate::rules::RuleSet).
impl egg::FromOp for Node {
    type Error = egg::FromOpError;

    fn from_op(op: &str, children: Vec<Id>) -> Result<Self, Self::Error> {
        Err(egg::FromOpError::new(op, children))
    }
}

impl fmt::Display for ProofStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} = {}  by {}", self.sides[0], self.sides[1], self.rule)?;
        self.guard.iter().try_for_each(|guard| write!(f, ", since {guard}"))
    }
}

impl fmt::Display for Proof {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{} = {}", self.terms[0], self.terms[1])?;
        self.steps.iter().try_for_each(|step| writeln!(f, "  {step}"))?;
        self.abbreviations.iter().try_for_each(|(name, term)| writeln!(f, "  {name} is {term}"))
    }
}
