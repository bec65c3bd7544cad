//! The words that rules can use, with their types: the built-in ones and a library user's own.

use std::sync::Arc;

use super::declarations::{Callable, Declarations};
use super::function::UserFunction;
use super::kinds::{Kinds, members};
use super::measure::Measure;
use super::operator::{Operator, Predicate};
use super::own_analysis::OwnFact;
use super::pattern::Literal;
use crate::ir::{Prim, Role, Type, TypeSet};

/// The sort of an operand or a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum SortRole {
    /// The one sort that all such roles of this use of the operator have.
    Shared,
    /// Any of these.
    Within(Kinds),
    /// What is stored under the operand that is a key.
    Content,
}

/// The sorts that an operator takes and gives.
pub(super) struct SortScheme {
    /// What [`SortRole::Shared`] may be.
    pub shared: Kinds,
    pub operands: Vec<SortRole>,
    pub result: SortRole,
}

impl SortScheme {
    pub fn of_prim(prim: Prim) -> Self {
        let result = match prim.scheme().result {
            Role::Same => SortRole::Shared,
            Role::Fixed(ty) => SortRole::Within(Kinds::of(ty)),
        };
        let operands = vec![SortRole::Shared; prim.scheme().arity];
        Self { shared: Kinds::values(prim.scheme().domain), operands, result }
    }

    pub fn of_signature(params: &[Type], result: Option<Type>) -> Self {
        let operands = params.iter().map(|&ty| SortRole::Within(Kinds::of(ty))).collect();
        let result = SortRole::Within(result.map_or(Kinds::NOTHING, Kinds::of));
        Self { shared: Kinds::VALUE, operands, result }
    }

    pub fn of_function(function: &UserFunction) -> Self {
        Self::of_signature(&function.params, Some(function.result))
    }
}

pub(super) const PREDICATES: [(&str, Predicate, &[Kinds]); 13] = {
    const REF: Kinds = Kinds::values(TypeSet::REF);
    const INT: Kinds = Kinds::values(TypeSet::INT);
    const ORDERED: Kinds = Kinds::values(TypeSet::INT.union(TypeSet::CHAR));
    [
        ("private", Predicate::Private, &[Kinds::HEAP]),
        ("removable", Predicate::Removable, &[Kinds::SITE]),
        ("distinct", Predicate::Distinct, &[Kinds::ANY, Kinds::ANY]),
        ("nonnull", Predicate::NonNull, &[REF]),
        ("is_a", Predicate::IsA, &[REF, Kinds::TYPE]),
        ("is_not_a", Predicate::IsNotA, &[REF, Kinds::TYPE]),
        ("nonneg", Predicate::NonNeg, &[INT]),
        ("nonzero", Predicate::NonZero, &[INT]),
        ("below", Predicate::Below, &[ORDERED, ORDERED]),
        ("at_most", Predicate::AtMost, &[ORDERED, ORDERED]),
        ("below_u", Predicate::BelowU, &[INT, INT]),
        ("at_most_u", Predicate::AtMostU, &[INT, INT]),
        ("subtype", Predicate::Subtype, &[Kinds::TYPE, Kinds::TYPE]),
    ]
};

/// Functions of one integer that stand for short formulas.
pub(super) const SHORTHANDS: [&str; 2] = ["log2", "pow2"];

/// The smaller or the larger of two integers, by the comparison that prefers the first.
pub(super) const EXTREMES: [(&str, Prim); 4] =
    [("min", Prim::Le), ("max", Prim::Ge), ("min_u", Prim::LeU), ("max_u", Prim::GeU)];

/// The number that `digits` spell, with a minus sign before them if `negated`.
pub(super) fn number(digits: &str, negated: bool) -> Option<Literal> {
    let digits = digits.replace('_', "");
    let magnitude = if let Some(hex) = digits.strip_prefix("0x") {
        u64::from_str_radix(hex, 16).ok()?
    } else if digits.bytes().all(|digit| digit.is_ascii_digit()) {
        digits.parse().ok()?
    } else {
        return digits.parse().ok().map(|x: f64| Literal::Float(if negated { -x } else { x }));
    };
    let value =
        if negated { 0_i64.checked_sub_unsigned(magnitude) } else { Some(magnitude as i64) };
    value.map(Literal::Int)
}

/// The types that `literal` can have. An integer that needs over 32 bits is an `i64`.
pub(super) fn literal_types(literal: Literal) -> TypeSet {
    match literal {
        Literal::Int(value) if !(-(1 << 31)..1 << 32).contains(&value) => TypeSet::of(Type::I64),
        Literal::Int(_) | Literal::Min | Literal::Max | Literal::Width => TypeSet::INT,
        Literal::Float(_) => TypeSet::FLOAT,
        Literal::Bool(_) => TypeSet::BOOL,
        Literal::Null => TypeSet::REF,
        Literal::Zero => TypeSet::ALL,
    }
}

/// The words that may follow a colon, other than `const`.
pub(super) fn annotations() -> impl Iterator<Item = (&'static str, TypeSet)> {
    let single = members(TypeSet::ALL).map(|ty| (ty.keyword(), TypeSet::of(ty)));
    single.chain([("int", TypeSet::INT), ("float", TypeSet::FLOAT)])
}

/// The operator that a prefix or infix `sign` stands for. Integer operators are the signed ones.
pub(super) fn sign_meaning(sign: &str, arity: usize, on_floats: bool) -> Prim {
    let (int, float) = match (sign, arity) {
        ("-", 1) => (Prim::Neg, Prim::Fneg),
        (_, 1) => (Prim::Not, Prim::Not),
        ("+", _) => (Prim::Add, Prim::Fadd),
        ("-", _) => (Prim::Sub, Prim::Fsub),
        ("*", _) => (Prim::Mul, Prim::Fmul),
        ("/", _) => (Prim::Div, Prim::Fdiv),
        ("%", _) => (Prim::Rem, Prim::Rem),
        ("==", _) => (Prim::Eq, Prim::Feq),
        ("!=", _) => (Prim::Ne, Prim::Fne),
        ("<", _) => (Prim::Lt, Prim::Flt),
        ("<=", _) => (Prim::Le, Prim::Fle),
        (">", _) => (Prim::Gt, Prim::Fgt),
        (">=", _) => (Prim::Ge, Prim::Fge),
        ("<<", _) => (Prim::Shl, Prim::Shl),
        (">>", _) => (Prim::Shr, Prim::Shr),
        ("^", _) => (Prim::Xor, Prim::Xor),
        ("&" | "&&" | "and", _) => (Prim::And, Prim::And),
        _ => (Prim::Or, Prim::Or),
    };
    if on_floats { float } else { int }
}

/// What a library user, and the file that is being read, have added to the language.
#[derive(Clone, Debug, Default)]
pub(super) struct Vocabulary {
    pub functions: Vec<UserFunction>,
    pub facts: Vec<OwnFact>,
    pub declared: Arc<Declarations>,
}

impl Vocabulary {
    pub fn function(&self, name: &str) -> Option<&UserFunction> {
        self.functions.iter().find(|function| function.name.as_str() == name)
    }

    pub fn fact(&self, name: &str) -> Option<&OwnFact> {
        self.facts.iter().find(|fact| fact.function.name.as_str() == name)
    }

    /// The declaration of `operator`, unless a library user has given it a meaning.
    pub fn declaration(&self, operator: Operator) -> Option<&Callable> {
        if self.function(operator.name()).is_some_and(|it| it.is_operator) {
            return None;
        }
        self.declared.callables.iter().find(|it| it.operator == operator)
    }

    /// Every operator. One hides any later one of the same name.
    pub fn operators(&self) -> impl Iterator<Item = Operator> {
        let own = self.functions.iter().filter(|function| function.is_operator);
        (own.map(|function| Operator::Custom(function.name)))
            .chain(self.declared.callables.iter().map(|it| it.operator))
            .chain(Operator::built_in().filter(|&it| it != Operator::Rest))
    }

    pub fn operator(&self, name: &str) -> Option<Operator> {
        let prim = Prim::named(name).map(Operator::Prim);
        prim.or_else(|| self.operators().find(|operator| operator.name() == name))
    }

    /// Everything that an expression can call.
    pub fn callable(&self) -> impl Iterator<Item = &'static str> {
        (Prim::ALL.iter().map(|prim| prim.name()))
            .chain(PREDICATES.map(|(name, ..)| name))
            .chain(SHORTHANDS)
            .chain(EXTREMES.map(|(name, _)| name))
            .chain(self.facts.iter().map(|fact| fact.function.name.as_str()))
            .chain(Measure::ALL.map(Measure::name))
            .chain(self.functions.iter().map(|function| function.name.as_str()))
    }

    /// Whether a user's function cannot be called `name`. One may hide the later additions to the
    /// language, since programs that use those names for their own functions have to keep working.
    pub fn is_taken(&self, name: &str) -> bool {
        let is_late = |it: Predicate| it.order().is_some() || it == Predicate::Subtype;
        let may_be_hidden = PREDICATES.iter().any(|named| named.0 == name && is_late(named.1))
            || Measure::named(name).is_some()
            || EXTREMES.iter().any(|named| named.0 == name)
            || self.operator(name).is_some_and(Operator::may_be_hidden);
        if may_be_hidden {
            return self.function(name).is_some() || self.fact(name).is_some();
        }
        self.operator(name).is_some() || self.callable().any(|known| known == name)
    }

    pub fn scheme(&self, operator: Operator) -> SortScheme {
        use Operator::*;
        use SortRole::{Content, Shared, Within};
        const HEAP: SortRole = Within(Kinds::HEAP);
        const OBJECT: SortRole = Within(Kinds::OBJECT);
        const KEY: SortRole = Within(Kinds::KEY);
        const TYPE: SortRole = Within(Kinds::TYPE);
        const REF: SortRole = Within(Kinds::values(TypeSet::REF));
        const BOOL: SortRole = Within(Kinds::of(Type::Bool));
        const I32: SortRole = Within(Kinds::of(Type::I32));
        const INT: SortRole = Within(Kinds::values(TypeSet::INT));
        const PTR: SortRole = Within(Kinds::values(TypeSet::PTR));

        let (operands, result): (&[SortRole], SortRole) = match operator {
            Prim(prim) => return SortScheme::of_prim(prim),
            _ if let Some(Callable { signature, .. }) = self.declaration(operator) => {
                let result = signature.results.first().copied();
                return SortScheme::of_signature(&signature.params, result);
            }
            Custom(name) | Call(name) => {
                let function = self.function(name.as_str());
                return SortScheme::of_function(
                    function.expect("operators come from this vocabulary"),
                );
            }
            SameAs => (&[Shared], Shared),
            Select => (&[BOOL, Shared, Shared], Shared),
            PtrAdd => (&[PTR, Within(Kinds::of(Type::I64))], PTR),
            PtrEq => (&[REF, REF], BOOL),
            CastPointer | CheckedCast => (&[REF, TYPE], REF),
            IsInstance => (&[REF, TYPE], BOOL),
            Malloc | Virtual => (&[Within(Kinds::SITE)], OBJECT),
            Fresh => (&[OBJECT], HEAP),
            GetField => (&[HEAP, OBJECT, KEY], Content),
            SetField | VSet | Known => (&[HEAP, OBJECT, KEY, Content], HEAP),
            Free | VFree | IncRef | VIncRef | DecRef | VDecRef | KeepAlive | VKeepAlive => {
                (&[HEAP, OBJECT], HEAP)
            }
            Length => (&[REF], INT),
            MallocArray => (&[TYPE, INT], REF),
            LoadField => (&[REF, KEY], Content),
            Nothing | Rest => (&[], Within(Kinds::NOTHING)),
            RefI31 => (&[I32], REF),
            I31GetS | I31GetU => (&[REF], I32),
            Externalize | Internalize => (&[REF], REF),
            ArrayNew => (&[TYPE, Shared, I32], REF),
            ArrayFill => (&[HEAP, REF, I32, Shared, I32], HEAP),
            ArrayCopy => (&[HEAP, REF, Shared, REF, Shared, Shared], HEAP),
            MemoryLoad => (&[HEAP, INT, KEY], Content),
            MemoryStore => (&[HEAP, INT, KEY, Content], HEAP),
        };
        let shared = match operator {
            MemoryLoad | MemoryStore => Kinds::values(TypeSet::INT.union(TypeSet::FLOAT)),
            ArrayCopy => Kinds::values(TypeSet::INT),
            _ => Kinds::VALUE,
        };
        SortScheme { shared, operands: operands.to_vec(), result }
    }
}
