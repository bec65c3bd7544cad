//! The operators and predicates that rules can name.
//!
//! Rules see memory as a value. A *heap* maps an object and a *key* to a value, where a key is a
//! field, an index or an offset. So structs, arrays, unmanaged cells and globals share one set of
//! rules. Heap terms are only knowledge, and are never extracted.
//!
//! Removal works through *lazy twins*: `virtual` and `vset` mean just what `malloc` and `setfield`
//! mean, but emit nothing until the object is needed. Every rule is thus a true equality.

use crate::ir::{Prim, Symbol};

/// The head of a term in a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Operator {
    /// A scalar operator of the IR.
    Prim(Prim),
    /// `(same_as value)`.
    SameAs,
    /// `(select condition value value)`.
    Select,
    /// `(ptradd pointer offset)`.
    PtrAdd,
    /// `(ptr_eq reference reference)`.
    PtrEq,
    /// `(cast_pointer reference type)`.
    CastPointer,
    /// `(checked_cast reference type)`.
    CheckedCast,
    /// `(is_instance reference type)`.
    IsInstance,

    /// `(malloc site)`: the object that any allocating instruction makes.
    Malloc,
    /// `(virtual site)`: the lazy twin of `malloc`.
    Virtual,
    /// `(fresh object)`: a heap in which the object is as yet unwritten.
    Fresh,
    /// `(getfield heap object key)`: any load.
    GetField,
    /// `(setfield heap object key value)`: the heap after any store.
    SetField,
    /// `(vset heap object key value)`: the lazy twin of `setfield`.
    VSet,
    /// `(known heap object key value)`: a heap known to hold the value there, from an earlier load,
    /// a join or a constant object. It means what `setfield` means.
    Known,
    /// `(free heap object)`: the heap afterwards.
    Free,
    /// `(vfree heap object)`: the lazy twin of `free`.
    VFree,
    /// `(incref heap object)`: the heap afterwards.
    IncRef,
    /// `(vincref heap object)`: the lazy twin of `incref`.
    VIncRef,
    /// `(decref heap object)`: the heap afterwards.
    DecRef,
    /// `(vdecref heap object)`: the lazy twin of `decref`.
    VDecRef,
    /// `(keepalive heap object)`: the heap afterwards.
    KeepAlive,
    /// `(vkeepalive heap object)`: the lazy twin of `keepalive`.
    VKeepAlive,

    /// A library user's pure operator, which stands for the opaque operator of this name.
    Custom(Symbol),
}

impl Operator {
    const NAMED: [(&str, Self); 22] = [
        ("same_as", Self::SameAs),
        ("select", Self::Select),
        ("ptradd", Self::PtrAdd),
        ("ptr_eq", Self::PtrEq),
        ("cast_pointer", Self::CastPointer),
        ("checked_cast", Self::CheckedCast),
        ("is_instance", Self::IsInstance),
        ("malloc", Self::Malloc),
        ("virtual", Self::Virtual),
        ("fresh", Self::Fresh),
        ("getfield", Self::GetField),
        ("setfield", Self::SetField),
        ("vset", Self::VSet),
        ("known", Self::Known),
        ("free", Self::Free),
        ("vfree", Self::VFree),
        ("incref", Self::IncRef),
        ("vincref", Self::VIncRef),
        ("decref", Self::DecRef),
        ("vdecref", Self::VDecRef),
        ("keepalive", Self::KeepAlive),
        ("vkeepalive", Self::VKeepAlive),
    ];

    /// Every operator that is not a user's own.
    pub fn built_in() -> impl Iterator<Item = Self> {
        Prim::ALL.iter().copied().map(Self::Prim).chain(Self::NAMED.map(|(_, operator)| operator))
    }

    /// Its name in rule files.
    pub fn name(self) -> &'static str {
        match self {
            Self::Prim(prim) => prim.name(),
            Self::Custom(name) => name.as_str(),
            _ => Self::NAMED.iter().find(|named| named.1 == self).map_or("", |named| named.0),
        }
    }

    /// The most operands that a term can have.
    pub(crate) const MOST_OPERANDS: usize = 4;

    /// One more than the largest [`Operator::index`].
    pub(crate) const INDICES: usize = Self::NAMED.len() + 1 + Prim::ALL.len();

    /// A small number for tables. All custom operators share one.
    #[inline]
    pub(crate) fn index(self) -> usize {
        match self {
            Self::SameAs => 0,
            Self::Select => 1,
            Self::PtrAdd => 2,
            Self::PtrEq => 3,
            Self::CastPointer => 4,
            Self::CheckedCast => 5,
            Self::IsInstance => 6,
            Self::Malloc => 7,
            Self::Virtual => 8,
            Self::Fresh => 9,
            Self::GetField => 10,
            Self::SetField => 11,
            Self::VSet => 12,
            Self::Known => 13,
            Self::Free => 14,
            Self::VFree => 15,
            Self::IncRef => 16,
            Self::VIncRef => 17,
            Self::DecRef => 18,
            Self::VDecRef => 19,
            Self::KeepAlive => 20,
            Self::VKeepAlive => 21,
            Self::Custom(_) => Self::NAMED.len(),
            Self::Prim(prim) => Self::NAMED.len() + 1 + prim as usize,
        }
    }

    /// Whether patterns match its two operands in either order.
    pub fn is_commutative(self) -> bool {
        match self {
            Self::Prim(prim) => prim.is_commutative(),
            _ => self == Self::PtrEq,
        }
    }
}

/// A fact about matched terms that a guard can ask for. "Not known" counts as false.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Predicate {
    /// `private(heap)`: it is the memory of an object that has not been allocated yet.
    Private,
    /// `removable(site)`: nothing can observe that the allocation happens.
    Removable,
    /// `distinct(a, b)`: two pointers are to different objects, or two keys, integers or
    /// characters differ.
    Distinct,
    /// `nonnull(reference)`.
    NonNull,
    /// `is_a(reference, type)`: `is_instance` is surely true.
    IsA,
    /// `is_not_a(reference, type)`: `is_instance` is surely false.
    IsNotA,
    /// `nonneg(integer)`: its sign bit is clear.
    NonNeg,
    /// `nonzero(integer)`.
    NonZero,
    /// `below(a, b)`: `a < b`, for two signed integers or two characters.
    Below,
    /// `at_most(a, b)`: `a <= b`, for two signed integers or two characters.
    AtMost,
    /// `below_u(a, b)`: `a < b`, for two unsigned integers.
    BelowU,
    /// `at_most_u(a, b)`: `a <= b`, for two unsigned integers.
    AtMostU,
}

impl Predicate {
    /// The comparison that it knows to be true, if it is one of the four orders.
    pub(crate) fn order(self) -> Option<Prim> {
        match self {
            Self::Below => Some(Prim::Lt),
            Self::AtMost => Some(Prim::Le),
            Self::BelowU => Some(Prim::LtU),
            Self::AtMostU => Some(Prim::LeU),
            _ => None,
        }
    }
}
