//! Runs a rule's `test` lines: applies the rule once, at the root of the term.

use super::stated::Stated;
use crate::diagnostic::Diagnostic;
use crate::ir::{Bounds, Const, Symbol, Type};
use crate::rules::operator::{Operator, Predicate};
use crate::rules::own_analysis::OwnFact;
use crate::rules::pattern::{Bindings, Case, Pattern, Sort, TypeOf, Var, VarInfo};
use crate::rules::rule::{Example, Rule};

#[derive(Clone, Debug)]
struct ExampleTerm {
    head: Head,
    operands: Vec<ExampleTerm>,
    /// Its type, if it is a value.
    ty: Option<Type>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Head {
    /// A variable of the example.
    Name(Var),
    Const(Const),
    Operator(Operator),
    /// A declared type or field that only the rule names.
    Declared(Symbol),
}

impl PartialEq for ExampleTerm {
    fn eq(&self, other: &Self) -> bool {
        let swapped = || {
            matches!(self.head, Head::Operator(operator) if operator.is_commutative())
                && self.operands.iter().eq(other.operands.iter().rev())
        };
        self.head == other.head && (self.operands == other.operands || swapped())
    }
}

impl ExampleTerm {
    fn leaf(head: Head, ty: Option<Type>) -> Self {
        Self { head, operands: Vec::new(), ty }
    }

    fn name(&self) -> Option<Var> {
        if let Head::Name(var) = self.head { Some(var) } else { None }
    }

    /// What is known of it, from the `stated` bounds of its unknowns.
    fn bounds(&self, stated: &Stated) -> Bounds {
        let ty = self.ty.unwrap_or(Type::I64);
        match self.head {
            Head::Name(var) => stated.bounds[var],
            Head::Const(constant) => Bounds::of_const(constant, ty),
            Head::Operator(Operator::Prim(prim)) => {
                let of: Vec<Bounds> = self.operands.iter().map(|it| it.bounds(stated)).collect();
                prim.bounds(self.operands[0].ty.unwrap_or(ty), of[0], of[of.len() - 1])
            }
            Head::Operator(_) | Head::Declared(_) => Bounds::of_type(ty),
        }
    }

    fn show(&self, example: &Example) -> String {
        match self.head {
            Head::Name(var) => example.case.vars[var].name.to_string(),
            Head::Const(constant) => super::counterexample::show(constant),
            Head::Declared(name) => name.to_string(),
            Head::Operator(operator) => {
                let operands = self.operands.iter().map(|term| format!(" {}", term.show(example)));
                format!("({}{})", operator.name(), operands.collect::<String>())
            }
        }
    }
}

/// A match of a case against an example's term.
#[derive(Clone)]
struct Match<'a> {
    stated: &'a Stated,
    root: Option<Type>,
    vars: Vec<Option<&'a ExampleTerm>>,
}

impl Bindings for Match<'_> {
    fn constant(&self, var: Var) -> Option<Const> {
        if let Head::Const(constant) = self.vars[var]?.head { Some(constant) } else { None }
    }

    fn type_of(&self, of: TypeOf) -> Option<Type> {
        match of {
            TypeOf::Fixed(ty) => Some(ty),
            TypeOf::Var(var) => self.vars[var]?.ty,
            TypeOf::Root => self.root,
        }
    }

    fn holds(&self, predicate: Predicate, vars: &[Var]) -> bool {
        let terms: Vec<&ExampleTerm> = vars.iter().flat_map(|&var| self.vars[var]).collect();
        let is_stated = |predicate: Predicate, terms: &[&ExampleTerm]| {
            let names: Option<Vec<Var>> = terms.iter().map(|term| term.name()).collect();
            names.is_some_and(|names| self.stated.facts.contains(&(predicate, names)))
        };
        let bounds = |term: &ExampleTerm| term.bounds(self.stated);
        let is_nonzero = |a: &ExampleTerm, b: &ExampleTerm| {
            bounds(b) == Bounds::exactly(0) && is_stated(Predicate::NonZero, &[a])
        };
        let follows = match (predicate, terms.as_slice()) {
            (Predicate::NonNeg, [a]) => bounds(a).lowest() >= 0,
            (Predicate::NonZero, [a]) => !bounds(a).contains(0),
            (Predicate::Distinct, &[a, b]) => match (a.head, b.head) {
                (Head::Const(a), Head::Const(b)) => a != b,
                _ if is_nonzero(a, b) || is_nonzero(b, a) => true,
                _ => is_stated(predicate, &[b, a]) || bounds(a).excludes(bounds(b)),
            },
            (_, [a, b]) => are_ordered(predicate, a.ty.unwrap_or(Type::I64), bounds(a), bounds(b)),
            _ => false,
        };
        follows || is_stated(predicate, &terms)
    }

    fn bounds(&self, var: Var) -> Bounds {
        self.vars[var].map_or(Bounds::ALL, |term| term.bounds(self.stated))
    }

    fn knows(&self, fact: &OwnFact, vars: &[Var]) -> bool {
        let names: Option<Vec<Var>> = vars.iter().map(|&var| self.vars[var]?.name()).collect();
        let constants: Option<Vec<Const>> = vars.iter().map(|&var| self.constant(var)).collect();
        names.is_some_and(|names| self.stated.own.contains(&(fact.clone(), names)))
            || constants.is_some_and(|it| fact.function.call(&it) == Some(Const::Bool(true)))
    }
}

/// Whether `predicate` is an order that holds between all of `a` and all of `b`.
fn are_ordered(predicate: Predicate, ty: Type, a: Bounds, b: Bounds) -> bool {
    match predicate {
        Predicate::Below => a.highest() < b.lowest(),
        Predicate::AtMost => a.highest() <= b.lowest(),
        Predicate::BelowU => a.unsigned(ty).1 < b.unsigned(ty).0,
        Predicate::AtMostU => a.unsigned(ty).1 <= b.unsigned(ty).0,
        _ => false,
    }
}

impl<'a> Match<'a> {
    /// Every way to extend this match so that `pattern` stands for `term`.
    fn extended(mut self, case: &Case, pattern: &Pattern, term: &'a ExampleTerm) -> Vec<Self> {
        let fits: bool = match pattern {
            &Pattern::Var(var) => {
                let first: &ExampleTerm = self.vars[var].get_or_insert(term);
                let typed: bool = match case.vars[var].sort {
                    Sort::Value(types) => term.ty.is_some_and(|ty| types.contains(ty)),
                    _ => true,
                };
                first == term && typed && (!case.vars[var].constant || self.constant(var).is_some())
            }
            Pattern::Named(var, inner) => {
                self.vars[*var] = Some(term);
                return self.extended(case, inner, term);
            }
            Pattern::Literal(literal, _) => {
                term.ty.and_then(|ty| literal.at(ty)).map(Head::Const) == Some(term.head)
            }
            Pattern::Apply(operator, patterns) if term.head == Head::Operator(*operator) => {
                let in_order = |terms: Vec<&'a ExampleTerm>| -> Vec<Self> {
                    patterns.iter().zip(terms).fold(vec![self.clone()], |found, (pattern, term)| {
                        found.into_iter().flat_map(|m| m.extended(case, pattern, term)).collect()
                    })
                };
                let mut found = in_order(term.operands.iter().collect());
                if operator.is_commutative() && term.operands[0] != term.operands[1] {
                    found.extend(in_order(term.operands.iter().rev().collect()));
                }
                found.truncate(MOST_MATCHES);
                return found;
            }
            _ => false,
        };
        if fits { vec![self] } else { Vec::new() }
    }

    /// The term for `pattern`. Its operators take their `types` in reading order.
    fn build(
        &self,
        pattern: &Pattern,
        types: &mut dyn Iterator<Item = Option<Type>>,
    ) -> Option<ExampleTerm> {
        match pattern {
            Pattern::Var(var) | Pattern::Named(var, _) => self.vars[*var].cloned(),
            Pattern::Literal(literal, of) => {
                let ty = self.type_of(*of)?;
                Some(ExampleTerm::leaf(Head::Const(literal.at(ty)?), Some(ty)))
            }
            Pattern::Computed(expr) => Some(ExampleTerm::leaf(Head::Const(expr.eval(self)?), None)),
            Pattern::Apply(operator, patterns) => {
                let ty = types.next().flatten();
                let operands: Option<Vec<ExampleTerm>> =
                    patterns.iter().map(|pattern| self.build(pattern, types)).collect();
                Some(ExampleTerm { head: Head::Operator(*operator), operands: operands?, ty })
            }
        }
    }
}

const MOST_MATCHES: usize = 256;

/// Why `example` is not what `rule` does, if it is not.
pub(super) fn run(rule: &Rule, example: &Example) -> Option<Diagnostic> {
    let fails = |why: &str| {
        Some(Diagnostic::new(example.pos, format!("the test `{}` fails: {why}", example.text)))
    };
    let stated = &match Stated::of(example) {
        Ok(stated) => stated,
        Err(why) => return fails(why),
    };
    let typing = &example.typing;
    let name = |var: Var| ExampleTerm::leaf(Head::Name(var), typing.first_type(typing.vars[var]));
    let names: Vec<ExampleTerm> = (0..typing.vars.len()).map(name).collect();
    let root = typing.first_type(typing.applications[0]);
    let itself = Match { stated, root, vars: names.iter().map(Some).collect() };
    let mut types = typing.applications.iter().map(|&sort| typing.first_type(sort));
    let input = itself.build(&example.case.left, &mut types)?;
    let expected = itself.build(&example.case.right, &mut types)?;

    let mut outputs = Vec::new();
    for case in rule.cases().iter().filter(|case| root.is_none_or(|ty| case.root.contains(ty))) {
        let declared = |var: &VarInfo| {
            let own = example.case.vars.iter().position(|it| it.name == var.name && it.is_declared);
            let head = own.map_or(Head::Declared(var.name), Head::Name);
            if var.is_declared { Some(ExampleTerm::leaf(head, None)) } else { None }
        };
        let declared: Vec<Option<ExampleTerm>> = case.vars.iter().map(declared).collect();
        let blank = Match { stated, root, vars: declared.iter().map(Option::as_ref).collect() };
        let mut matches = blank.extended(case, &case.left, &input);
        matches.retain(|found| case.guard.as_ref().is_none_or(|guard| guard.is_true(found)));
        let build = |found: &Match| found.build(&case.right, &mut std::iter::empty());
        outputs.extend(matches.iter().filter_map(build));
    }
    let did = match outputs.first() {
        None if example.stays => return None,
        Some(_) if !example.stays && outputs.contains(&expected) => return None,
        None => "does not apply".to_owned(),
        Some(output) => format!("gives {}", output.show(example)),
    };
    fails(&format!("the rule {did}"))
}
