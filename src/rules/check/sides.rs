//! The two sides of a case as functions of a program, on constants.

use rustc_hash::FxHashMap;

use crate::ir::{Appender, Body, Bounds, Const, Entity, Func, Module, Op, Type, Value};
use crate::rules::operator::{Operator, Predicate};
use crate::rules::own_analysis::OwnFact;
use crate::rules::pattern::{Bindings, Case, Pattern, TypeOf, Var};

/// The values of a case's variables in a linked module. Of constants, everything is known.
pub(super) struct Inputs<'a> {
    pub module: &'a Module,
    pub case: &'a Case,
    pub values: Vec<Option<Const>>,
    /// The type of the left side, once that is built.
    pub root: Option<Type>,
}

impl Inputs<'_> {
    fn type_in(&self, var: Var) -> Option<Type> {
        type_named(self.module, self.case, &Pattern::Var(var))
    }

    fn fact(&self, predicate: Predicate, vars: &[Var]) -> Option<bool> {
        let (types, [a, b]) = (&self.module.types, [vars[0], vars[vars.len() - 1]]);
        let is_instance = || match self.values[a]? {
            Const::Null => Some(matches!(self.type_in(b)?, Type::Ref(_))),
            value => Some(types.is_subtype(self.module.type_of(value)?, self.type_in(b)?)),
        };
        Some(match predicate {
            Predicate::Subtype => types.is_subtype(self.type_in(a)?, self.type_in(b)?),
            Predicate::IsA => is_instance()?,
            Predicate::IsNotA => !is_instance()?,
            Predicate::Distinct => self.values[a]? != self.values[b]?,
            Predicate::NonNull => self.values[a]? != Const::Null,
            Predicate::NonNeg => self.values[a]?.as_int()? >= 0,
            Predicate::NonZero => self.values[a]?.as_int()? != 0,
            _ => {
                predicate.order()?.eval(&[self.values[a]?, self.values[b]?]).ok()?
                    == Const::Bool(true)
            }
        })
    }
}

impl Bindings for Inputs<'_> {
    fn constant(&self, var: Var) -> Option<Const> {
        self.values[var]
    }

    fn type_of(&self, of: TypeOf) -> Option<Type> {
        match of {
            TypeOf::Fixed(ty) => Some(ty),
            TypeOf::Var(var) => Some(self.module.type_of(self.values[var]?).unwrap_or(Type::any())),
            TypeOf::Root => self.root,
        }
    }

    fn holds(&self, predicate: Predicate, vars: &[Var]) -> bool {
        self.fact(predicate, vars) == Some(true)
    }

    fn bounds(&self, var: Var) -> Bounds {
        self.values[var].and_then(Const::as_int).map_or(Bounds::ALL, Bounds::exactly)
    }

    fn knows(&self, fact: &OwnFact, vars: &[Var]) -> bool {
        let values: Option<Vec<Const>> = vars.iter().map(|&var| self.values[var]).collect();
        values.is_some_and(|values| fact.function.call(&values) == Some(Const::Bool(true)))
    }
}

/// The type or the field of `module` that `pattern` names.
fn entity(module: &Module, case: &Case, pattern: &Pattern) -> Option<Entity> {
    let &Pattern::Var(var) = pattern else { return None };
    Some(module.links.entities.iter().find(|it| it.0 == case.vars[var].name)?.1)
}

fn type_named(module: &Module, case: &Case, pattern: &Pattern) -> Option<Type> {
    if let Entity::Type(ty) = entity(module, case, pattern)? { Some(ty) } else { None }
}

/// The operator of `module` that computes a term, and those of the term's `operands` that it takes.
pub(super) fn operation<'p>(
    module: &Module,
    case: &Case,
    operator: Operator,
    operands: &'p [Pattern],
) -> Option<(Op, &'p [Pattern])> {
    let named = |at: usize| entity(module, case, operands.get(at)?);
    let ty = |at: usize| type_named(module, case, operands.get(at)?);
    let field = |at: usize| if let Entity::Field(it) = named(at)? { Some(it) } else { None };
    Some(match operator {
        Operator::Prim(prim) => (Op::Prim(prim), operands),
        Operator::SameAs => (Op::SameAs, operands),
        Operator::Select => (Op::Select, operands),
        Operator::PtrEq => (Op::PtrEq, operands),
        Operator::Length => (Op::Length, operands),
        Operator::CastPointer => (Op::CastPointer(ty(1)?), &operands[..1]),
        Operator::CheckedCast => (Op::CheckedCast(ty(1)?), &operands[..1]),
        Operator::IsInstance => (Op::IsInstance(ty(1)?), &operands[..1]),
        Operator::MallocArray => (Op::MallocArray(ty(0)?.referent()?), &operands[1..]),
        Operator::LoadField => (Op::GetField(field(1)?), &operands[..1]),
        Operator::GetField if matches!(operands[0], Pattern::Var(_)) => {
            (Op::GetField(field(2)?), &operands[1..2])
        }
        Operator::Custom(name) | Operator::Call(name) => {
            (*module.links.ops.iter().find(|(_, link)| link.name == name)?.0, operands)
        }
        _ => return None,
    })
}

/// Builds a body of one block.
pub(super) struct Side<'a> {
    inputs: &'a Inputs<'a>,
    pub code: Appender<Body>,
    /// The value of each named subpattern.
    pub named: FxHashMap<Var, Value>,
    /// The operands of the left side, which have run.
    done: Vec<(&'a Pattern, Value)>,
}

impl<'a> Side<'a> {
    /// A side that has run the operands of the left side.
    pub fn new(inputs: &'a Inputs<'a>) -> Option<Self> {
        let (named, done) = Default::default();
        let mut side = Self { inputs, code: Appender::start(), named, done };
        let Pattern::Apply(_, operands) = &inputs.case.left else { return None };
        for operand in operands.iter().filter(|it| matches!(it.unnamed(), Pattern::Apply(..))) {
            let value = side.value(operand)?;
            side.done.push((operand, value));
        }
        Some(side)
    }

    /// The body, and the types of what it returns: `values`, or what `observer` makes of them.
    pub fn finish(
        mut self,
        observer: Option<Op>,
        mut values: Vec<Value>,
    ) -> Option<(Body, Vec<Type>)> {
        if let Some(op) = observer {
            values = self.run(op, values)?;
        }
        let types = self.code.body.types_of(&values).to_vec();
        Some((self.code.returning(&values), types))
    }

    fn value(&mut self, pattern: &'a Pattern) -> Option<Value> {
        self.results(pattern)?.pop()
    }

    /// Runs `pattern`, and gives its result if it has one.
    pub fn results(&mut self, pattern: &'a Pattern) -> Option<Vec<Value>> {
        let Inputs { module, case, .. } = *self.inputs;
        let constant = match pattern {
            _ if let Some(done) = self.done.iter().find(|it| std::ptr::eq(it.0, pattern)) => {
                return Some(vec![done.1]);
            }
            Pattern::Var(var) if let Some(&value) = self.named.get(var) => {
                return Some(vec![value]);
            }
            Pattern::Var(var) => self.inputs.values[*var]?,
            Pattern::Literal(literal, of) => literal.at(self.inputs.type_of(*of)?)?,
            Pattern::Computed(expr) => expr.eval(self.inputs)?,
            Pattern::Named(var, inner) => {
                let value = self.value(inner)?;
                self.named.insert(*var, value);
                return Some(vec![value]);
            }
            Pattern::Apply(Operator::Nothing, _) => return Some(Vec::new()),
            Pattern::Apply(operator, operands) => {
                let (op, operands) = operation(module, case, *operator, operands)?;
                let args: Option<Vec<Value>> = operands.iter().map(|it| self.value(it)).collect();
                return self.run(op, args?);
            }
        };
        Some(vec![
            self.code.body.constant(module.type_of(constant).unwrap_or(Type::any()), constant),
        ])
    }

    /// Emits `op`. A reference is cast to the type that it takes, and the side traps if it is none.
    fn run(&mut self, op: Op, mut args: Vec<Value>) -> Option<Vec<Value>> {
        let module = self.inputs.module;
        let types = op.types(module, Func::from_u32(0), &self.code.body.types_of(&args)).ok()?;
        for (arg, &ty) in args.iter_mut().zip(&types.operands) {
            if !module.types.is_subtype(self.code.body.ty(*arg), ty) {
                ty.referent().and(self.code.body.ty(*arg).referent())?;
                *arg = self.code.compute(Op::CheckedCast(ty), &[*arg], ty);
            }
        }
        let results: Vec<Value> =
            types.results.iter().map(|&ty| self.code.body.add_value(ty, None)).collect();
        self.code.emit(op, &args, &results);
        Some(results)
    }
}
