//! What the builder hands out, and what it takes as operands, so that `(x, 1)` needs no ceremony.

use crate::ir::{Block, Const, Value};

/// Tells builders apart, so that what one of them made is refused by all others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Owner(pub u64);

/// A variable, a result or a constant of the function that is being built.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Var {
    pub(super) owner: Owner,
    pub(super) value: Value,
}

/// A block of the function that is being built.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label {
    pub(super) owner: Owner,
    pub(super) block: Block,
}

/// A value, or a constant that has a type of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Operand {
    /// A variable or a constant of the function.
    Var(Var),
    /// A constant. A Rust `bool`, `char`, `i64` or `f64` converts to one.
    Const(Const),
}

/// Implements `From` for `$to`, by each function that is listed with the type it takes.
macro_rules! conversions {
    ($to:ty { $($from:ty => $convert:expr,)* }) => {$(
        impl From<$from> for $to {
            fn from(it: $from) -> Self {
                $convert(it).into()
            }
        }
    )*};
}
pub(in crate::ir) use conversions;

conversions!(Operand {
    Var => Operand::Var,
    Const => Operand::Const,
    bool => Const::Bool,
    char => Const::Char,
    i64 => Const::I64,
    f64 => Const::f64,
});

/// A list of operands: `()`, a single one, a tuple of up to four, or a slice, array or vector.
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

impl<T: Into<Operand>, const N: usize> Operands for [T; N] {
    fn into_list(self) -> Vec<Operand> {
        self.into_iter().map(Into::into).collect()
    }
}

impl<T: Into<Operand>> Operands for Vec<T> {
    fn into_list(self) -> Vec<Operand> {
        self.into_iter().map(Into::into).collect()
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
