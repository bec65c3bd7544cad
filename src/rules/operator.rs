//! The operators and predicates that rules can name.
//!
//! Rules see memory as a value. A *heap* maps an object and a *key* to a value, where a key is a
//! field, an index or an offset. So structs, arrays, unmanaged cells and globals share one set of
//! rules. Heap terms are only knowledge, and are never extracted.
//!
//! Removal works through *lazy twins*: `virtual` and `vset` mean just what `malloc` and `setfield`
//! mean, but emit nothing until the object is needed. Every rule is thus a true equality.

use crate::ir::{Intrinsic, Prim, Symbol};

macro_rules! operators {
    ($($(#[$doc:meta])* $variant:ident $name:literal;)*) => {
        /// The head of a term in a rule.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Operator {
            /// A scalar operator of the IR.
            Prim(Prim),
            $($(#[$doc])* $variant,)*
            /// The module's opaque operator of this name, which a rule file or a library user declared.
            Custom(Symbol),
            /// A call of the function that a rule file declared under this name, `@` included.
            Call(Symbol),
        }

        impl Operator {
            const NAMED: &[Self] = &[$(Self::$variant),*];

            /// Its name in rule files.
            pub fn name(self) -> &'static str {
                match self {
                    Self::Prim(prim) => prim.name(),
                    $(Self::$variant => $name,)*
                    Self::Custom(name) | Self::Call(name) => name.as_str(),
                }
            }

            /// A small number for tables. All declared operators and calls share one.
            #[inline]
            pub(crate) fn index(self) -> usize {
                enum Numbered { $($variant,)* }
                match self {
                    $(Self::$variant => Numbered::$variant as usize,)*
                    Self::Custom(_) | Self::Call(_) => Self::NAMED.len(),
                    Self::Prim(prim) => Self::NAMED.len() + 1 + prim as usize,
                }
            }
        }
    };
}

operators! {
    /// `(same_as value)`.
    SameAs "same_as";
    /// `(select condition value value)`.
    Select "select";
    /// `(ptradd pointer offset)`.
    PtrAdd "ptradd";
    /// `(ptr_eq reference reference)`.
    PtrEq "ptr_eq";
    /// `(cast_pointer reference type)`.
    CastPointer "cast_pointer";
    /// `(checked_cast reference type)`.
    CheckedCast "checked_cast";
    /// `(is_instance reference type)`.
    IsInstance "is_instance";

    /// `(malloc site)`: the object that any allocating instruction makes.
    Malloc "malloc";
    /// `(virtual site)`: the lazy twin of `malloc`.
    Virtual "virtual";
    /// `(fresh object)`: a heap in which the object is as yet unwritten.
    Fresh "fresh";
    /// `(getfield heap object key)`: any load.
    GetField "getfield";
    /// `(setfield heap object key value)`: the heap after any store.
    SetField "setfield";
    /// `(vset heap object key value)`: the lazy twin of `setfield`.
    VSet "vset";
    /// `(known heap object key value)`: a heap known to hold the value there, from an earlier load,
    /// a join or a constant object. It means what `setfield` means.
    Known "known";
    /// `(free heap object)`: the heap afterwards.
    Free "free";
    /// `(vfree heap object)`: the lazy twin of `free`.
    VFree "vfree";
    /// `(incref heap object)`: the heap afterwards.
    IncRef "incref";
    /// `(vincref heap object)`: the lazy twin of `incref`.
    VIncRef "vincref";
    /// `(decref heap object)`: the heap afterwards.
    DecRef "decref";
    /// `(vdecref heap object)`: the lazy twin of `decref`.
    VDecRef "vdecref";
    /// `(keepalive heap object)`: the heap afterwards.
    KeepAlive "keepalive";
    /// `(vkeepalive heap object)`: the lazy twin of `keepalive`.
    VKeepAlive "vkeepalive";

    /// `(length array)`.
    Length "length";
    /// `(malloc_array type length)`: a new array of zeros.
    MallocArray "malloc_array";
    /// `(getfield _ object field)` on a right side: a load from memory as it is then.
    LoadField "getfield";
    /// `(nothing)`: what stands for a call that has no result and need not run.
    Nothing "nothing";
    /// The operands of a term after its third, where it has more than four. Rules never write it.
    Rest "and the rest";

    /// `(ref.i31 integer)`.
    RefI31 "ref.i31";
    /// `(i31.get_s reference)`.
    I31GetS "i31.get_s";
    /// `(i31.get_u reference)`.
    I31GetU "i31.get_u";
    /// `(extern.convert_any reference)`.
    Externalize "extern.convert_any";
    /// `(any.convert_extern reference)`.
    Internalize "any.convert_extern";
    /// `(array.new type element length)`.
    ArrayNew "array.new";
    /// `(array.fill heap array index element count)`: the heap afterwards.
    ArrayFill "array.fill";
    /// `(array.copy heap array index source index count)`: the heap afterwards.
    ArrayCopy "array.copy";
    /// `(memory.load heap address key)`, where the key is the memory, the offset and the type.
    MemoryLoad "memory.load";
    /// `(memory.store heap address key value)`: linear memory afterwards.
    MemoryStore "memory.store";
}

impl Operator {
    /// Every operator that is not a user's own.
    pub fn built_in() -> impl Iterator<Item = Self> {
        Prim::ALL.iter().copied().map(Self::Prim).chain(Self::NAMED.iter().copied())
    }

    /// The most operands that an e-node can have.
    pub(crate) const MOST_OPERANDS: usize = 4;

    /// One more than the largest [`Operator::index`].
    pub(crate) const INDICES: usize = Self::NAMED.len() + 1 + Prim::ALL.len();

    /// Whether it may trap, as far as rules can tell.
    pub(crate) fn can_trap(self) -> bool {
        matches!(self, Self::Prim(prim) if prim.can_trap())
            || matches!(self, Self::CheckedCast | Self::I31GetS | Self::I31GetU)
    }

    /// Whether its term stands for one run of it, which may depend on memory or change it.
    pub(crate) fn is_run(self) -> bool {
        use Operator::*;
        matches!(self, Custom(_) | Call(_) | MallocArray | ArrayNew | LoadField)
    }

    /// Whether it is the lazy twin of an operator on a heap.
    pub(super) fn is_lazy(self) -> bool {
        matches!(self, Self::VSet | Self::VFree | Self::VIncRef | Self::VDecRef | Self::VKeepAlive)
    }

    /// Whether a library user may take its name, as programs could before it had one.
    pub(super) fn may_be_hidden(self) -> bool {
        (Self::Length.index()..Self::NAMED.len()).contains(&self.index())
    }

    /// What rules call `intrinsic`.
    pub(crate) fn of(intrinsic: Intrinsic) -> Self {
        match intrinsic {
            Intrinsic::Tag => Self::RefI31,
            Intrinsic::UntagSigned => Self::I31GetS,
            Intrinsic::UntagUnsigned => Self::I31GetU,
            Intrinsic::Externalize => Self::Externalize,
            Intrinsic::Internalize => Self::Internalize,
            Intrinsic::ArrayNew(_) => Self::ArrayNew,
            Intrinsic::ArrayFill(_) => Self::ArrayFill,
            Intrinsic::ArrayCopy { .. } => Self::ArrayCopy,
            Intrinsic::Load(_) => Self::MemoryLoad,
            Intrinsic::Store(_) => Self::MemoryStore,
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
    /// `subtype(a, b)`: every value of the type `a` is one of `b`.
    Subtype,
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
