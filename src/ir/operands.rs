//! What the builder takes as operands, so that `(x, 1)` needs no ceremony.

use super::constant::Const;
use super::entities::Value;

/// A value, or a constant that has a type of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Operand {
    /// A variable or a constant of the function.
    Value(Value),
    /// A constant. Rust's integers and floats become `i64` and `f64`.
    Const(Const),
}

macro_rules! operands_from {
    ($($ty:ty => $convert:expr;)*) => {$(
        impl From<$ty> for Operand {
            fn from(it: $ty) -> Self {
                $convert(it).into()
            }
        }
    )*};
}

operands_from! {
    bool => Const::Bool;
    char => Const::Char;
    i64 => Const::I64;
    f64 => Const::f64;
}

impl From<Value> for Operand {
    fn from(value: Value) -> Self {
        Self::Value(value)
    }
}

impl From<Const> for Operand {
    fn from(constant: Const) -> Self {
        Self::Const(constant)
    }
}

/// A list of operands: `()`, a single one, a tuple of up to four, or a slice.
pub trait Operands {
    /// The operands in order.
    fn into_list(self) -> Vec<Operand>;
}

impl<T: Into<Operand>> Operands for T {
    fn into_list(self) -> Vec<Operand> {
        vec![self.into()]
    }
}

impl<T: Into<Operand> + Copy> Operands for &[T] {
    fn into_list(self) -> Vec<Operand> {
        self.iter().map(|&operand| operand.into()).collect()
    }
}

macro_rules! tuples {
    ($(($($ty:ident $index:tt),*))*) => {$(
        impl<$($ty: Into<Operand>),*> Operands for ($($ty,)*) {
            fn into_list(self) -> Vec<Operand> {
                vec![$(self.$index.into()),*]
            }
        }
    )*};
}

tuples! { () (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) }
