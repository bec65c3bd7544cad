//! A rule once it is parsed and typed: patterns, a guard and computed constants.
//!
//! The parser limits how deep these trees are, so they may be walked recursively.

use std::fmt;

use super::function::UserFunction;
use super::measure::Measure;
use super::operator::{Operator, Predicate};
use super::own_analysis::OwnFact;
use crate::ir::{Bounds, Const, Prim, Symbol, Type, TypeSet};

/// A pattern variable: an index into [`Case::vars`].
pub type Var = usize;

/// What kind of thing a term is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sort {
    /// A run-time value of one of these types.
    Value(TypeSet),
    /// A version of memory.
    Heap,
    /// A field, an index or an offset.
    Key,
    /// An allocating instruction.
    Site,
    /// The type in a cast or a type test.
    Type,
    /// What a call without a result gives.
    Nothing,
}

/// What a pattern variable may stand for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VarInfo {
    /// Its name as written; `_` for a wildcard.
    pub name: Symbol,
    /// What it matches, inferred from both sides and the guard.
    pub sort: Sort,
    /// It matches constants only.
    pub constant: bool,
    /// Its name is that of a declared type or field, and it matches only that.
    pub is_declared: bool,
}

/// Where a new constant gets its type from once the left side has matched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypeOf {
    /// It is always this.
    Fixed(Type),
    /// It is that of this variable.
    Var(Var),
    /// It is that of the whole left side.
    Root,
}

/// A constant as written, which may fit several types.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Literal {
    /// An integer, wrapped to the width that it is used at.
    Int(i64),
    /// A float.
    Float(f64),
    /// `true` or `false`.
    Bool(bool),
    /// `null`.
    Null,
    /// `zero`: what zero-filled storage of any type holds.
    Zero,
    /// `min`: the most negative integer.
    Min,
    /// `max`: the largest integer.
    Max,
    /// `width`: the number of bits in the integer type.
    Width,
}

pub(super) const NAMED_LITERALS: [(&str, Literal); 9] = [
    ("true", Literal::Bool(true)),
    ("false", Literal::Bool(false)),
    ("null", Literal::Null),
    ("zero", Literal::Zero),
    ("min", Literal::Min),
    ("max", Literal::Max),
    ("width", Literal::Width),
    ("inf", Literal::Float(f64::INFINITY)),
    ("nan", Literal::Float(f64::NAN)),
];

impl fmt::Display for Literal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(value) => write!(f, "{value}"),
            Self::Float(value) => f.write_str(&format!("{value:?}").to_lowercase()),
            _ => f.write_str(NAMED_LITERALS.iter().find(|n| n.1 == *self).map_or("", |n| n.0)),
        }
    }
}

impl Literal {
    /// The constant that it is at type `ty`, if it fits that type.
    #[inline]
    pub fn at(self, ty: Type) -> Option<Const> {
        let narrow = ty == Type::I32;
        match (self, ty) {
            (Self::Int(value), _) => Const::int(ty, value),
            (Self::Min, _) => Const::int(ty, if narrow { i32::MIN.into() } else { i64::MIN }),
            (Self::Max, _) => Const::int(ty, if narrow { i32::MAX.into() } else { i64::MAX }),
            (Self::Width, _) => Const::int(ty, if narrow { 32 } else { 64 }),
            (Self::Float(value), Type::F32) => Some(Const::f32(value as f32)),
            (Self::Float(value), Type::F64) => Some(Const::f64(value)),
            (Self::Bool(value), Type::Bool) => Some(Const::Bool(value)),
            (Self::Null, Type::Ref(_)) => Some(Const::Null),
            (Self::Zero, _) => Some(Const::zero(ty)),
            _ => None,
        }
    }
}

/// One side of a rule.
#[derive(Clone, Debug, PartialEq)]
pub enum Pattern {
    /// A variable. Its second appearance on the left must match the same term as its first.
    Var(Var),
    /// A constant. On the left it matches at whatever type it meets.
    Literal(Literal, TypeOf),
    /// `{expression}`: a constant computed from the match. Only on the right.
    Computed(Expr),
    /// An operator and its operands.
    Apply(Operator, Vec<Pattern>),
    /// `?name @ (operator operands)`. Only on the left, and below its root.
    Named(Var, Box<Pattern>),
}

impl Pattern {
    /// Itself and all its parts, in reading order.
    pub fn parts(&self) -> impl Iterator<Item = &Self> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let next = pending.pop()?;
            match next {
                Self::Apply(_, operands) => pending.extend(operands.iter().rev()),
                Self::Named(_, inner) => pending.push(inner),
                _ => {}
            }
            Some(next)
        })
    }

    /// Its operators, in reading order.
    pub fn operators(&self) -> impl Iterator<Item = Operator> {
        self.parts().filter_map(|it| if let Self::Apply(head, _) = it { Some(*head) } else { None })
    }

    /// What is under its name, if it has one.
    pub fn unnamed(&self) -> &Self {
        if let Self::Named(_, inner) = self { inner.unnamed() } else { self }
    }
}

/// A guard or a computed constant. If it has no value, the rule does not apply.
#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    /// The constant that a variable matched. It has no value if that is not a constant.
    Var(Var),
    /// A constant.
    Literal(Literal, TypeOf),
    /// A scalar operator. It has no value where it traps.
    Prim(Prim, Vec<Expr>),
    /// A library user's predicate or operator, on constants.
    Call(UserFunction, Vec<Expr>),
    /// Part of what is known of the integer that a variable matched.
    Measure(Measure, Var),
    /// A fact about matched terms.
    Holds(Predicate, Vec<Var>),
    /// A fact of a library user's analysis about matched terms.
    Own(OwnFact, Vec<Var>),
    /// The first of two integers if it compares so with the second, and otherwise the second.
    Extreme(Prim, Vec<Expr>),
    /// True if both are.
    And(Box<Expr>, Box<Expr>),
    /// True if either is, even if the other has no value.
    Or(Box<Expr>, Box<Expr>),
}

/// What a match tells an [`Expr`].
pub trait Bindings {
    /// The constant that `var` matched, if it is one. [`Const::Undef`] does not count.
    fn constant(&self, var: Var) -> Option<Const>;
    /// The type that `of` names.
    fn type_of(&self, of: TypeOf) -> Option<Type>;
    /// Whether `predicate` is known to hold of `vars`.
    fn holds(&self, predicate: Predicate, vars: &[Var]) -> bool;
    /// What is known of the integer that `var` matched.
    fn bounds(&self, var: Var) -> Bounds;
    /// Whether a user's analysis knows `fact` to hold of `vars`.
    fn knows(&self, fact: &OwnFact, vars: &[Var]) -> bool;
}

impl Expr {
    /// Its value under `bindings`.
    pub fn eval(&self, bindings: &impl Bindings) -> Option<Const> {
        let all = |operands: &[Self]| -> Option<smallvec::SmallVec<[Const; 2]>> {
            operands.iter().map(|operand| operand.eval(bindings)).collect()
        };
        match self {
            Self::Var(var) => bindings.constant(*var),
            Self::Literal(literal, of) => literal.at(bindings.type_of(*of)?),
            Self::Prim(prim, operands) => match &operands[..] {
                [a, b] => prim.eval(&[a.eval(bindings)?, b.eval(bindings)?]).ok(),
                _ => prim.eval(&[operands.first()?.eval(bindings)?]).ok(),
            },
            Self::Call(function, operands) => function.call(&all(operands)?),
            Self::Measure(measure, var) => {
                measure.of(bindings.bounds(*var), bindings.type_of(TypeOf::Var(*var))?)
            }
            Self::Extreme(order, operands) => {
                let both = all(operands)?;
                Some(both[usize::from(order.eval(&both) != Ok(Const::Bool(true)))])
            }
            Self::Holds(..) | Self::Own(..) | Self::And(..) | Self::Or(..) => {
                Some(Const::Bool(self.is_true(bindings)))
            }
        }
    }

    /// Whether it has the value `true` under `bindings`.
    pub fn is_true(&self, bindings: &impl Bindings) -> bool {
        match self {
            Self::Holds(predicate, vars) => bindings.holds(*predicate, vars),
            Self::Own(fact, vars) => bindings.knows(fact, vars),
            Self::And(a, b) => a.is_true(bindings) && b.is_true(bindings),
            Self::Or(a, b) => a.is_true(bindings) || b.is_true(bindings),
            _ => self.eval(bindings) == Some(Const::Bool(true)),
        }
    }
}

/// One direction of one member of a rule's family: `left => right if guard`.
///
/// The operands of the left side have been computed when it matches, so they did not trap. The
/// right side gives the same value as the left side's root, and traps exactly when that does.
#[derive(Clone, Debug, PartialEq)]
pub struct Case {
    /// What to look for. Always a [`Pattern::Apply`].
    pub left: Pattern,
    /// What it equals.
    pub right: Pattern,
    /// What must hold of the match.
    pub guard: Option<Expr>,
    /// The variables of the left side.
    pub vars: Vec<VarInfo>,
    /// The types that the left side may have, if it is a value.
    pub root: TypeSet,
}

impl Case {
    /// The operators of both sides.
    pub fn operators(&self) -> impl Iterator<Item = Operator> {
        self.left.operators().chain(self.right.operators())
    }

    /// Whether both sides read the same variables, and do nothing but compute from them. A side
    /// that dropped one could be wanted where that is not available, or is `undef`.
    pub fn is_reversible(&self) -> bool {
        let is_plain = |operator: Operator| match operator {
            Operator::Prim(prim) => !prim.can_trap(),
            _ => operator == Operator::PtrAdd,
        };
        let is_kept = |var: Var| self.right.parts().any(|part| *part == Pattern::Var(var));
        matches!(self.right, Pattern::Apply(..))
            && self.operators().all(is_plain)
            && (0..self.vars.len()).all(|var| self.vars[var].constant || is_kept(var))
    }
}
