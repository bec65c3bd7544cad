//! Values that are known before the program runs.

use super::entities::{Func, Prebuilt};
use super::types::Type;

/// A constant. Floats are kept as bits, so `0.0` and `-0.0` differ and a NaN equals itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Const {
    /// A `bool`.
    Bool(bool),
    /// An `i32`.
    I32(i32),
    /// An `i64`.
    I64(i64),
    /// The bits of an `f32`.
    F32(u32),
    /// The bits of an `f64`.
    F64(u64),
    /// A `char`.
    Char(char),
    /// The null reference.
    Null,
    /// A reference to a function.
    Func(Func),
    /// A reference to a prebuilt object.
    Object(Prebuilt),
    /// What a variable holds on a path that never assigned it. It may be passed on but not observed.
    Undef,
}

impl Const {
    /// An `f32`.
    pub fn f32(value: f32) -> Self {
        Self::F32(value.to_bits())
    }

    /// An `f64`.
    pub fn f64(value: f64) -> Self {
        Self::F64(value.to_bits())
    }

    /// `value` wrapped to `ty`, if that is an integer type.
    pub fn int(ty: Type, value: i64) -> Option<Self> {
        match ty {
            Type::I32 => Some(Self::I32(value as i32)),
            Type::I64 => Some(Self::I64(value)),
            _ => None,
        }
    }

    /// What zero-filled storage of `ty` holds. Types with no zero give [`Const::Undef`].
    pub fn zero(ty: Type) -> Self {
        match ty {
            Type::Bool => Self::Bool(false),
            Type::I32 => Self::I32(0),
            Type::I64 => Self::I64(0),
            Type::F32 => Self::F32(0),
            Type::F64 => Self::F64(0),
            Type::Char => Self::Char('\0'),
            Type::Ref(_) => Self::Null,
            Type::NonNull(_) | Type::Ptr(_) | Type::Opaque(_) => Self::Undef,
        }
    }

    /// The value of an integer, sign-extended.
    pub fn as_int(self) -> Option<i64> {
        match self {
            Self::I32(value) => Some(value.into()),
            Self::I64(value) => Some(value),
            _ => None,
        }
    }

    /// The value of a float, widened.
    pub fn as_float(self) -> Option<f64> {
        match self {
            Self::F32(bits) => Some(f32::from_bits(bits).into()),
            Self::F64(bits) => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    /// The type, for constants that have only one.
    pub fn scalar_type(self) -> Option<Type> {
        match self {
            Self::Bool(_) => Some(Type::Bool),
            Self::I32(_) => Some(Type::I32),
            Self::I64(_) => Some(Type::I64),
            Self::F32(_) => Some(Type::F32),
            Self::F64(_) => Some(Type::F64),
            Self::Char(_) => Some(Type::Char),
            Self::Null | Self::Func(_) | Self::Object(_) | Self::Undef => None,
        }
    }
}

/// For messages. Functions and objects show as their ids, since names are the module's.
impl std::fmt::Display for Const {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match *self {
            Self::Bool(value) => write!(f, "{value}"),
            Self::I32(value) => write!(f, "{value}"),
            Self::I64(value) => write!(f, "{value}"),
            Self::F32(bits) => write!(f, "{:?}", f32::from_bits(bits)),
            Self::F64(bits) => write!(f, "{:?}", f64::from_bits(bits)),
            Self::Char(value) => write!(f, "{value:?}"),
            Self::Null => f.write_str("null"),
            Self::Func(func) => write!(f, "@{func}"),
            Self::Object(object) => write!(f, "${object}"),
            Self::Undef => f.write_str("undef"),
        }
    }
}
