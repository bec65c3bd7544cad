//! The solver behind type inference: sets of possible sorts, in a union-find.

use super::pattern::Sort;
use crate::ir::{Type, TypeSet, Types};

/// A set of sorts that a term may still have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Kinds {
    pub values: TypeSet,
    /// A bit for each of [`OTHERS`].
    others: u8,
}

const OTHERS: [(Sort, &str); 5] = [
    (Sort::Heap, "a heap"),
    (Sort::Key, "a key"),
    (Sort::Site, "an allocation site"),
    (Sort::Type, "a type"),
    (Sort::Nothing, "no result"),
];

/// One type for each member of `set`, the widths that examples default to first.
pub(super) fn members(set: TypeSet) -> impl Iterator<Item = Type> {
    let scalars = [Type::I64, Type::I32, Type::F64, Type::F32, Type::Bool, Type::Char];
    let others = [Type::any(), Type::Ptr(Types::any()), Type::Opaque(Types::any())];
    scalars.into_iter().chain(others).filter(move |&ty| set.contains(ty))
}

impl Kinds {
    pub const ANY: Self = Self { values: TypeSet::ALL, others: 0b1_1111 };
    pub const VALUE: Self = Self::values(TypeSet::ALL);
    pub const OBJECT: Self = Self::values(TypeSet::REF.union(TypeSet::PTR));
    pub const HEAP: Self = Self { values: TypeSet::EMPTY, others: 0b0001 };
    /// An index or an offset is a key too.
    pub const KEY: Self = Self { values: TypeSet::INT, others: 0b0010 };
    pub const KEY_OR_CHAR: Self = Self { values: TypeSet::INT.union(TypeSet::CHAR), ..Self::KEY };
    pub const SITE: Self = Self { values: TypeSet::EMPTY, others: 0b0100 };
    pub const TYPE: Self = Self { values: TypeSet::EMPTY, others: 0b1000 };
    pub const FIELD: Self = Self { values: TypeSet::EMPTY, ..Self::KEY };
    pub const NOTHING: Self = Self { values: TypeSet::EMPTY, others: 0b1_0000 };

    pub const fn values(values: TypeSet) -> Self {
        Self { values, others: 0 }
    }

    pub const fn of(ty: Type) -> Self {
        Self::values(TypeSet::of(ty))
    }

    /// What is in both, unless that is nothing.
    pub fn meet(self, other: Self) -> Option<Self> {
        let values = self.values.intersection(other.values);
        let both = Self { values, others: self.others & other.others };
        (both != Self::values(TypeSet::EMPTY)).then_some(both)
    }

    pub fn is_within(self, other: Self) -> bool {
        self.meet(other) == Some(self)
    }

    fn other(self) -> Option<(Sort, &'static str)> {
        OTHERS.get(self.others.trailing_zeros() as usize).copied()
    }

    pub fn sort(self) -> Sort {
        self.other().map_or(Sort::Value(self.values), |(sort, _)| sort)
    }

    /// A phrase for messages.
    pub fn describe(self) -> String {
        match self.other() {
            Some((_, phrase)) => phrase.to_owned(),
            None if self == Self::VALUE => "a value".to_owned(),
            None => members(self.values).map(Type::keyword).collect::<Vec<&str>>().join(" or "),
        }
    }
}

/// The unknown sort of one or more terms.
pub(super) type Unknown = usize;

#[derive(Clone, Debug, Default)]
pub(super) struct Unifier {
    parents: Vec<Unknown>,
    kinds: Vec<Kinds>,
}

impl Unifier {
    pub fn fresh(&mut self, kinds: Kinds) -> Unknown {
        self.parents.push(self.parents.len());
        self.kinds.push(kinds);
        self.parents.len() - 1
    }

    pub fn find(&self, mut unknown: Unknown) -> Unknown {
        while self.parents[unknown] != unknown {
            unknown = self.parents[unknown];
        }
        unknown
    }

    pub fn kinds(&self, unknown: Unknown) -> Kinds {
        self.kinds[self.find(unknown)]
    }

    /// Narrows `unknown` to `kinds`. If nothing would be left, it changes nothing and says no.
    pub fn narrow(&mut self, unknown: Unknown, kinds: Kinds) -> bool {
        let root = self.find(unknown);
        self.kinds[root].meet(kinds).map(|both| self.kinds[root] = both).is_some()
    }

    /// A copy for each type in `among` that `unknown` may be, or one copy if it is no value.
    pub fn split(&self, unknown: Unknown, among: TypeSet) -> Vec<Self> {
        let Sort::Value(types) = self.kinds(unknown).sort() else { return vec![self.clone()] };
        let narrowed = |ty: Type| -> Self {
            let mut copy = self.clone();
            copy.narrow(unknown, Kinds::of(ty));
            copy
        };
        members(types.intersection(among)).map(narrowed).collect()
    }

    /// Makes `a` and `b` one sort, if they can be.
    pub fn unify(&mut self, a: Unknown, b: Unknown) -> bool {
        let (a, b) = (self.find(a), self.find(b));
        let possible = self.narrow(a, self.kinds[b]);
        if possible {
            self.parents[b] = a;
        }
        possible
    }
}

/// Which terms of a case share a type. Matching needs only the types of the variables; checking
/// needs them all.
#[derive(Clone, Debug)]
pub(super) struct Typing {
    pub unifier: Unifier,
    pub vars: Vec<Unknown>,
    /// The result of each operator, in reading order. The first is the whole left side.
    pub applications: Vec<Unknown>,
}

impl Typing {
    /// The first type that `unknown` may have, if it is a value.
    pub fn first_type(&self, unknown: Unknown) -> Option<Type> {
        match self.unifier.kinds(unknown).sort() {
            Sort::Value(types) => members(types).next(),
            _ => None,
        }
    }
}
