//! Merges two classes in a way that egg can explain.
//!
//! A match names classes, but a step of a proof is between two terms. So both sides of the rule are
//! looked up in their classes, and spelled out with one term for each variable.

use egg::{Id, Language};

use super::EGraph;
use super::language::Node;
use super::matcher::{Build, Match, Matcher, Vars};
use super::trace::{Application, Label};
use crate::ir::{Const, Type};
use crate::rules::Expr;

/// Merges the `classes` of the two sides of a case, and adds that to the graph's applications.
pub(super) fn justify(
    egraph: &mut EGraph,
    (matcher, label): (&Matcher, &Label),
    vars: &[Id],
    classes: [Id; 2],
) {
    let vars = exact_vars(egraph, label, vars);
    let root = egraph[classes[0]].data.ty;
    let mut speller = Speller { egraph, vars, root, parts: Vec::new() };
    let sides = speller.sides(matcher, classes).or_else(|| {
        // Earlier merges of this round can hide a node from look-ups.
        speller.egraph.rebuild();
        speller.sides(matcher, classes)
    });
    let Speller { vars, parts, .. } = speller;
    let sides = sides.unwrap_or(classes);
    if egraph.find(sides[0]) != egraph.find(sides[1]) {
        egraph.union_trusted(sides[0], sides[1], label.rule);
    }
    egraph.analysis.applications.push(Application { label: label.clone(), vars, sides, parts });
}

/// `vars`, with the constant itself for each one that matches only constants.
fn exact_vars(egraph: &mut EGraph, label: &Label, vars: &[Id]) -> Vars {
    let exact = |(&class, &(_, is_constant)): (&Id, &(_, bool))| {
        if is_constant { constant_term(egraph, class).unwrap_or(class) } else { class }
    };
    // The matcher may have variables of its own, after those of the rule.
    let own = vars.iter().skip(label.vars.len()).copied();
    vars.iter().zip(&label.vars).map(exact).chain(own).collect()
}

/// The constant in `class`, as a term of its own.
pub(super) fn constant_term(egraph: &mut EGraph, class: Id) -> Option<Id> {
    let node = *egraph[class].iter().find(|node| node.constant().is_some())?;
    Some(egraph.add_uncanonical(node))
}

struct Speller<'a> {
    egraph: &'a mut EGraph,
    vars: Vars,
    /// The type of the left side.
    root: Option<Type>,
    /// The terms that stand for operators of the rule.
    parts: Vec<Id>,
}

impl Speller<'_> {
    fn sides(&mut self, matcher: &Matcher, [left, right]: [Id; 2]) -> Option<[Id; 2]> {
        Some([self.term(&matcher.left, left)?, self.term(&matcher.right, right)?])
    }

    /// The term in `class` that is an instance of `pattern`. The parser limits how deep that is.
    fn term(&mut self, pattern: &[Build], class: Id) -> Option<Id> {
        let (root, below) = pattern.split_last()?;
        let class = self.egraph.find(class);
        let operator = match *root {
            Build::Var(var) => {
                return Some(self.vars[var]).filter(|&it| self.egraph.find(it) == class);
            }
            Build::Constant(ref expr) => {
                self.value(expr, class)
                    .filter(|&it| self.egraph[class].data.constant == Some(it))?;
                return constant_term(self.egraph, class);
            }
            Build::Apply(operator, _) => operator,
        };
        let operands = operands(below);
        let has_operator = |node: &&Node| node.operator() == Some(operator);
        for node in self.egraph[class].iter().filter(has_operator).copied().collect::<Vec<Node>>() {
            let mut found = self.over(node, operands.iter());
            if found.is_none() && operator.is_commutative() {
                found = self.over(node, operands.iter().rev());
            }
            if let Some(found) = found
                && self.egraph.lookup(found) == Some(class)
            {
                let term = self.egraph.add_uncanonical(found);
                self.parts.push(term);
                return Some(term);
            }
        }
        None
    }

    /// `node` over the instances of `patterns` in the classes of its operands.
    fn over<'p>(
        &mut self,
        mut node: Node,
        patterns: impl Iterator<Item = &'p &'p [Build]>,
    ) -> Option<Node> {
        for (child, pattern) in node.children_mut().iter_mut().zip(patterns) {
            *child = self.term(pattern, *child)?;
        }
        Some(node)
    }

    fn value(&self, expr: &Expr, class: Id) -> Option<Const> {
        if let Expr::Literal(literal, _) = expr {
            return literal.at(self.egraph[class].data.ty?);
        }
        expr.eval(&Match { terms: &*self.egraph, vars: self.vars.clone(), root: self.root })
    }
}

/// The patterns that stand one after another in `postfix`.
fn operands(postfix: &[Build]) -> Vec<&[Build]> {
    let mut starts: Vec<usize> = Vec::new();
    for (at, step) in postfix.iter().enumerate() {
        match *step {
            Build::Apply(_, arity @ 1..) => starts.truncate(starts.len() + 1 - arity),
            _ => starts.push(at),
        }
    }
    starts.push(postfix.len());
    starts.windows(2).map(|pair| &postfix[pair[0]..pair[1]]).collect()
}
