//! Runs a rule's `test` lines: applies the rule once, at the root of the term.

use crate::diagnostic::Diagnostic;
use crate::ir::{Bounds, Const, Type};
use crate::rules::operator::{Operator, Predicate};
use crate::rules::pattern::{Bindings, Case, Expr, Pattern, Sort, TypeOf, Var};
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
    fn constant(constant: Const, ty: Option<Type>) -> Self {
        Self { head: Head::Const(constant), operands: Vec::new(), ty }
    }

    fn show(&self, example: &Example) -> String {
        match self.head {
            Head::Name(var) => example.case.vars[var].name.to_string(),
            Head::Const(constant) => super::counterexample::show(constant),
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
    example: &'a Example,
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
        let heads: Vec<Head> =
            vars.iter().flat_map(|&var| self.vars[var]).map(|t| t.head).collect();
        match (predicate, heads.as_slice()) {
            (Predicate::Distinct, [Head::Const(a), Head::Const(b)]) => a != b,
            (Predicate::NonNeg, [Head::Const(c)]) => c.as_int() >= Some(0),
            (Predicate::NonZero, [Head::Const(c)]) => c.as_int() != Some(0),
            _ => self.example.case.guard.as_ref().is_some_and(|g| gives(g, predicate, &heads)),
        }
    }

    fn bounds(&self, var: Var) -> Bounds {
        self.constant(var).and_then(Const::as_int).map_or(Bounds::ALL, Bounds::exactly)
    }
}

/// Whether an example's `if` states `predicate` of `heads`.
fn gives(given: &Expr, predicate: Predicate, heads: &[Head]) -> bool {
    match given {
        Expr::And(a, b) => gives(a, predicate, heads) || gives(b, predicate, heads),
        Expr::Holds(stated, vars) if *stated == predicate => {
            let names = || vars.iter().map(|&var| Head::Name(var));
            let heads = || heads.iter().copied();
            names().eq(heads()) || predicate == Predicate::Distinct && names().rev().eq(heads())
        }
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
            Pattern::Var(var) => self.vars[*var].cloned(),
            Pattern::Literal(literal, of) => {
                let ty = self.type_of(*of)?;
                Some(ExampleTerm::constant(literal.at(ty)?, Some(ty)))
            }
            Pattern::Computed(expr) => {
                expr.eval(self).map(|value| ExampleTerm::constant(value, None))
            }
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
    let typing = &example.typing;
    let name = |(var, &sort): (Var, &usize)| ExampleTerm {
        head: Head::Name(var),
        operands: Vec::new(),
        ty: typing.first_type(sort),
    };
    let names: Vec<ExampleTerm> = typing.vars.iter().enumerate().map(name).collect();
    let root = typing.first_type(typing.applications[0]);
    let itself = Match { example, root, vars: names.iter().map(Some).collect() };
    let mut types = typing.applications.iter().map(|&sort| typing.first_type(sort));
    let input = itself.build(&example.case.left, &mut types)?;
    let expected = itself.build(&example.case.right, &mut types)?;

    let mut outputs = Vec::new();
    for case in rule.cases().iter().filter(|case| root.is_none_or(|ty| case.root.contains(ty))) {
        let blank = Match { example, root, vars: vec![None; case.vars.len()] };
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
    Some(Diagnostic::new(example.pos, format!("the test `{}` fails: the rule {did}", example.text)))
}
