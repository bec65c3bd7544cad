//! The types of values, and of what holds or takes them.

use super::entities::HeapType;

/// The type of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Type {
    /// `true` or `false`.
    Bool,
    /// A wrapping 32-bit integer.
    I32,
    /// A wrapping 64-bit integer.
    I64,
    /// An IEEE 754 single.
    F32,
    /// An IEEE 754 double.
    F64,
    /// A Unicode scalar value.
    Char,
    /// A reference that may be null.
    Ref(HeapType),
    /// A reference that is never null.
    NonNull(HeapType),
    /// An element pointer: an unmanaged array of this array type, and an offset into it.
    Ptr(HeapType),
    /// A value that only opaque operators understand, named by an abstract heap type.
    Opaque(HeapType),
}

impl Type {
    /// A reference to anything, and the type of what `throw` throws.
    pub fn any() -> Self {
        Self::Ref(HeapType::ANY)
    }

    /// What this points at, if it is a reference.
    pub fn referent(self) -> Option<HeapType> {
        match self {
            Self::Ref(heap) | Self::NonNull(heap) => Some(heap),
            _ => None,
        }
    }

    /// Whether this is a reference or an element pointer.
    pub fn is_pointer(self) -> bool {
        matches!(self, Self::Ref(_) | Self::NonNull(_) | Self::Ptr(_))
    }

    /// The word that its spelling starts with.
    pub(crate) fn keyword(self) -> &'static str {
        match self {
            Self::Bool => "bool",
            Self::I32 => "i32",
            Self::I64 => "i64",
            Self::F32 => "f32",
            Self::F64 => "f64",
            Self::Char => "char",
            Self::Ref(_) => "ref",
            Self::NonNull(_) => "nonnull",
            Self::Ptr(_) => "ptr",
            Self::Opaque(_) => "opaque",
        }
    }

    /// This type with null allowed.
    pub fn nullable(self) -> Self {
        self.referent().map_or(self, Self::Ref)
    }

    /// This type with null ruled out.
    pub fn non_null(self) -> Self {
        self.referent().map_or(self, Self::NonNull)
    }
}

/// A set of types, in which all references count as one, and so do all element pointers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TypeSet(u16);

impl TypeSet {
    /// No type.
    pub const EMPTY: Self = Self(0);
    /// `bool`.
    pub const BOOL: Self = Self::of(Type::Bool);
    /// `i32` and `i64`.
    pub const INT: Self = Self::of(Type::I32).union(Self::of(Type::I64));
    /// `f32` and `f64`.
    pub const FLOAT: Self = Self::of(Type::F32).union(Self::of(Type::F64));
    /// `char`.
    pub const CHAR: Self = Self::of(Type::Char);
    /// References.
    pub const REF: Self = Self(1 << 6);
    /// Element pointers.
    pub const PTR: Self = Self(1 << 7);
    /// Every type.
    pub const ALL: Self = Self((1 << 9) - 1);

    /// The smallest set that holds `ty`.
    pub const fn of(ty: Type) -> Self {
        Self(
            1 << match ty {
                Type::Bool => 0,
                Type::I32 => 1,
                Type::I64 => 2,
                Type::F32 => 3,
                Type::F64 => 4,
                Type::Char => 5,
                Type::Ref(_) | Type::NonNull(_) => 6,
                Type::Ptr(_) => 7,
                Type::Opaque(_) => 8,
            },
        )
    }

    /// The types in either set.
    pub const fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// The types in both sets.
    pub const fn intersection(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    /// Whether `ty` is in the set.
    pub const fn contains(self, ty: Type) -> bool {
        self.0 & Self::of(ty).0 != 0
    }

    /// The members that are not pointers or opaque.
    pub fn scalars(self) -> impl Iterator<Item = Type> {
        [Type::Bool, Type::I32, Type::I64, Type::F32, Type::F64, Type::Char]
            .into_iter()
            .filter(move |&ty| self.contains(ty))
    }
}

/// How an integer is narrowed when stored and widened when loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Packing {
    /// 8 bits, sign-extended.
    I8,
    /// 8 bits, zero-extended.
    U8,
    /// 16 bits, sign-extended.
    I16,
    /// 16 bits, zero-extended.
    U16,
}

impl Packing {
    /// What a load gives after `value` was stored.
    pub fn narrow(self, value: i64) -> i64 {
        match self {
            Self::I8 => (value as i8).into(),
            Self::U8 => (value as u8).into(),
            Self::I16 => (value as i16).into(),
            Self::U16 => (value as u16).into(),
        }
    }
}

/// What a field, an array element or a global holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Storage {
    /// The type that is loaded and stored.
    pub ty: Type,
    /// How an integer is narrowed, if it is.
    pub packing: Option<Packing>,
    /// False if it is set once: by `new`, or by one initializing store.
    pub mutable: bool,
}

impl Storage {
    /// Mutable, unpacked storage for a `ty`.
    pub fn of(ty: Type) -> Self {
        Self { ty, packing: None, mutable: true }
    }

    /// The same storage, narrowing the integers that it is given.
    pub fn packed(self, packing: Packing) -> Self {
        Self { packing: Some(packing), ..self }
    }

    /// The same storage, set only once.
    pub fn immutable(self) -> Self {
        Self { mutable: false, ..self }
    }
}

/// What a function takes and gives.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Signature {
    /// The parameter types.
    pub params: Vec<Type>,
    /// The result types.
    pub results: Vec<Type>,
}

impl Signature {
    /// The signature from `params` to `results`.
    pub fn new(params: impl Into<Vec<Type>>, results: impl Into<Vec<Type>>) -> Self {
        Self { params: params.into(), results: results.into() }
    }
}
