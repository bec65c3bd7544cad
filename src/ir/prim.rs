//! The scalar operators, each described once: name, types, traits, cost and meaning.
//!
//! The parsers, the verifier, the interpreter, the folding rules and the rule checker all read
//! this table. Integers wrap and shift counts are masked. Float arithmetic gives the canonical NaN
//! whenever it gives a NaN, so that results are the same on every machine.

use super::constant::Const;
use super::types::{Type, TypeSet};

/// Why an operation stopped the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum Trap {
    /// The divisor was zero.
    #[error("division by zero")]
    DivisionByZero,
    /// A checked operation overflowed, and had no overflow edge.
    #[error("integer overflow")]
    Overflow,
    /// An integer is no Unicode scalar value.
    #[error("the value is not a character")]
    NotACharacter,
    /// An index is negative, or not below the length.
    #[error("index out of bounds")]
    OutOfBounds,
    /// A null reference was dereferenced or called.
    #[error("null reference")]
    Null,
    /// An array was asked for with fewer than no elements.
    #[error("negative array length")]
    NegativeLength,
    /// A checked cast was given a value of another type.
    #[error("failed cast")]
    FailedCast,
    /// Control reached `unreachable`.
    #[error("reached `unreachable`")]
    Unreachable,
    /// An exception left the outermost function.
    #[error("uncaught exception")]
    UncaughtException,
    /// A generator was resumed or closed from inside itself.
    #[error("the generator is already running")]
    GeneratorRunning,
    /// A generator was resumed after it had returned, raised or been closed.
    #[error("the generator has finished")]
    GeneratorFinished,
    /// An operand was undefined, or not of the operator's type.
    #[error("use of an undefined value")]
    Undefined,
}

/// The type of an operand or result in a [`Scheme`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// The type that the operator is used at, which is also that of its first operand.
    Same,
    /// Always this type.
    Fixed(Type),
}

impl Role {
    /// The type in this role when the operator is used at `ty`.
    pub fn at(self, ty: Type) -> Type {
        match self {
            Self::Same => ty,
            Self::Fixed(fixed) => fixed,
        }
    }
}

/// The types of a scalar operator: `arity` operands of one type from `domain`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Scheme {
    /// The types that the operands may have.
    pub domain: TypeSet,
    /// How many operands it takes.
    pub arity: usize,
    /// The type of the result.
    pub result: Role,
}

const fn closed(domain: TypeSet, arity: usize) -> Scheme {
    Scheme { domain, arity, result: Role::Same }
}

const fn compares(domain: TypeSet) -> Scheme {
    Scheme { domain, arity: 2, result: Role::Fixed(Type::Bool) }
}

const fn converts(domain: TypeSet, to: Type) -> Scheme {
    Scheme { domain, arity: 1, result: Role::Fixed(to) }
}

const INT: TypeSet = TypeSet::INT;
const FLOAT: TypeSet = TypeSet::FLOAT;
const BITS: TypeSet = INT.union(TypeSet::BOOL);
const ORDERED: TypeSet = INT.union(TypeSet::CHAR);
const EQUATABLE: TypeSet = ORDERED.union(TypeSet::BOOL);
const I32: TypeSet = TypeSet::of(Type::I32);
const I64: TypeSet = TypeSet::of(Type::I64);
const F32: TypeSet = TypeSet::of(Type::F32);
const F64: TypeSet = TypeSet::of(Type::F64);

const PLAIN: u8 = 0;
const COMMUTES: u8 = 1;
const TRAPS: u8 = 2;
const OVERFLOWS: u8 = 4 | TRAPS;

/// A scalar operand, seen in the ways that meanings need.
#[derive(Clone, Copy)]
struct Scalar {
    ty: Type,
    /// The value sign-extended, or the bits of a float.
    int: i64,
}

type Outcome = Result<Const, Trap>;

impl Scalar {
    #[inline]
    fn of(constant: Const) -> Option<Self> {
        let (ty, int) = match constant {
            Const::Bool(value) => (Type::Bool, value.into()),
            Const::I32(value) => (Type::I32, value.into()),
            Const::I64(value) => (Type::I64, value),
            Const::F32(bits) => (Type::F32, bits.into()),
            Const::F64(bits) => (Type::F64, bits as i64),
            Const::Char(value) => (Type::Char, value as i64),
            _ => return None,
        };
        Some(Self { ty, int })
    }

    fn width(self) -> u32 {
        if matches!(self.ty, Type::I32 | Type::F32) { 32 } else { 64 }
    }

    fn sign_bit(self) -> i64 {
        1 << (self.width() - 1)
    }

    fn unsigned(self) -> u64 {
        self.int as u64 & (u64::MAX >> (64 - self.width()))
    }

    fn count(self) -> u32 {
        self.int as u32 & (self.width() - 1)
    }

    /// A double has over twice the digits of a single, so computing in doubles and rounding once
    /// more gives the single's own result for `+ - * /` and the square root.
    fn float(self) -> f64 {
        match self.ty {
            Type::F32 => f32::from_bits(self.int as u32).into(),
            _ => f64::from_bits(self.int as u64),
        }
    }

    fn divisor(self) -> Result<Self, Trap> {
        if self.int == 0 { Err(Trap::DivisionByZero) } else { Ok(self) }
    }

    /// A value of this type with the low bits of `bits`.
    fn with(self, bits: i64) -> Outcome {
        Ok(match self.ty {
            Type::Bool => Const::Bool(bits & 1 == 1),
            Type::I32 => Const::I32(bits as i32),
            Type::F32 => Const::F32(bits as u32),
            Type::F64 => Const::F64(bits as u64),
            _ => Const::I64(bits),
        })
    }

    /// An integer of this type, if `exact` fits in one.
    fn fitting(self, exact: Option<i64>) -> Outcome {
        let fits = |&value: &i64| self.width() == 64 || i32::try_from(value).is_ok();
        self.with(exact.filter(fits).ok_or(Trap::Overflow)?)
    }

    fn rotated_left(self, by: u32) -> Outcome {
        let back = (self.width() - by) % self.width();
        self.with((self.unsigned() << (by % self.width()) | self.unsigned() >> back) as i64)
    }

    fn rounded(self, value: f64) -> Outcome {
        rounded_to(self.ty, value)
    }

    /// The smaller or larger float: NaN wins, and `-0.0` is below `0.0`.
    fn extreme(self, other: Self, larger: bool) -> Outcome {
        let (a, b) = (self.float(), other.float());
        let chosen = if a.total_cmp(&b).is_gt() == larger { a } else { b };
        self.rounded(if a.is_nan() || b.is_nan() { f64::NAN } else { chosen })
    }
}

fn rounded_to(ty: Type, value: f64) -> Outcome {
    Ok(match (ty, value.is_nan()) {
        (Type::F32, true) => Const::F32(0x7fc0_0000),
        (Type::F32, false) => Const::f32(value as f32),
        (_, true) => Const::F64(0x7ff8_0000_0000_0000),
        (_, false) => Const::f64(value),
    })
}

fn truth(value: bool) -> Outcome {
    Ok(Const::Bool(value))
}

macro_rules! prims {
    (|$a:ident, $b:ident| $(
        #[doc = $doc:literal]
        $variant:ident $name:literal, $scheme:expr, $traits:expr, $cost:literal => $meaning:expr;
    )*) => {
        /// An operator on scalars, with no effect other than a possible trap.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Prim {
            $(#[doc = $doc] $variant,)*
        }

        impl Prim {
            /// Every operator; `ALL[prim as usize]` is `prim`.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Its name in `.eir` and rule files.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// The operator called `name`.
            pub fn named(name: &str) -> Option<Self> {
                match name { $($name => Some(Self::$variant),)* _ => None }
            }

            /// Its operand and result types.
            #[inline]
            pub fn scheme(self) -> Scheme {
                const SCHEMES: &[Scheme] = &[$($scheme),*];
                SCHEMES[self as usize]
            }

            /// Its rough latency, where an addition costs 1.
            pub fn cost(self) -> u32 {
                match self { $(Self::$variant => $cost,)* }
            }

            #[inline]
            fn traits(self) -> u8 {
                match self { $(Self::$variant => $traits,)* }
            }

            #[inline]
            fn apply(self, $a: Scalar, $b: Scalar) -> Outcome {
                match self { $(Self::$variant => $meaning,)* }
            }
        }
    };
}

prims! { |a, b|
    /// Wrapping sum.
    Add "add", closed(INT, 2), COMMUTES, 1 => a.with(a.int.wrapping_add(b.int));
    /// Wrapping difference.
    Sub "sub", closed(INT, 2), PLAIN, 1 => a.with(a.int.wrapping_sub(b.int));
    /// Wrapping product.
    Mul "mul", closed(INT, 2), COMMUTES, 3 => a.with(a.int.wrapping_mul(b.int));
    /// Truncating quotient. Traps on zero; `MIN / -1` is `MIN`.
    Div "div", closed(INT, 2), TRAPS, 20 => a.with(a.int.wrapping_div(b.divisor()?.int));
    /// Truncating quotient that also traps on `MIN / -1`.
    DivStrict "div_strict", closed(INT, 2), TRAPS, 20
        => a.fitting(a.int.checked_div(b.divisor()?.int));
    /// Unsigned quotient. Traps on zero.
    DivU "div_u", closed(INT, 2), TRAPS, 20
        => a.with((a.unsigned() / b.divisor()?.unsigned()) as i64);
    /// Remainder, with the sign of the dividend. Traps on zero.
    Rem "rem", closed(INT, 2), TRAPS, 20 => a.with(a.int.wrapping_rem(b.divisor()?.int));
    /// Unsigned remainder. Traps on zero.
    RemU "rem_u", closed(INT, 2), TRAPS, 20
        => a.with((a.unsigned() % b.divisor()?.unsigned()) as i64);
    /// Wrapping negation.
    Neg "neg", closed(INT, 1), PLAIN, 1 => a.with(a.int.wrapping_neg());
    /// Wrapping absolute value.
    Abs "abs", closed(INT, 1), PLAIN, 2 => a.with(a.int.wrapping_abs());
    /// Checked sum: takes its overflow edge, or traps without one.
    AddOvf "add_ovf", closed(INT, 2), COMMUTES | OVERFLOWS, 2 => a.fitting(a.int.checked_add(b.int));
    /// Checked difference.
    SubOvf "sub_ovf", closed(INT, 2), OVERFLOWS, 2 => a.fitting(a.int.checked_sub(b.int));
    /// Checked product.
    MulOvf "mul_ovf", closed(INT, 2), COMMUTES | OVERFLOWS, 4 => a.fitting(a.int.checked_mul(b.int));
    /// The first operand, an index. Traps unless it is, unsigned, below the second.
    CheckIndex "check_index", closed(INT, 2), TRAPS, 2
        => if a.unsigned() < b.unsigned() { a.with(a.int) } else { Err(Trap::OutOfBounds) };

    /// Bitwise or logical and.
    And "and", closed(BITS, 2), COMMUTES, 1 => a.with(a.int & b.int);
    /// Bitwise or logical or.
    Or "or", closed(BITS, 2), COMMUTES, 1 => a.with(a.int | b.int);
    /// Bitwise or logical exclusive or.
    Xor "xor", closed(BITS, 2), COMMUTES, 1 => a.with(a.int ^ b.int);
    /// Bitwise or logical complement.
    Not "not", closed(BITS, 1), PLAIN, 1 => a.with(!a.int);
    /// Left shift.
    Shl "shl", closed(INT, 2), PLAIN, 1 => a.with(a.int << b.count());
    /// Arithmetic right shift.
    Shr "shr", closed(INT, 2), PLAIN, 1 => a.with(a.int >> b.count());
    /// Logical right shift.
    ShrU "shr_u", closed(INT, 2), PLAIN, 1 => a.with((a.unsigned() >> b.count()) as i64);
    /// Left rotation.
    Rotl "rotl", closed(INT, 2), PLAIN, 1 => a.rotated_left(b.count());
    /// Right rotation.
    Rotr "rotr", closed(INT, 2), PLAIN, 1 => a.rotated_left(a.width() - b.count());
    /// Leading zero bits.
    Clz "clz", closed(INT, 1), PLAIN, 2
        => a.with((a.unsigned().leading_zeros() + a.width() - 64).into());
    /// Trailing zero bits.
    Ctz "ctz", closed(INT, 1), PLAIN, 2 => a.with(a.int.trailing_zeros().min(a.width()).into());
    /// One bits.
    Popcnt "popcnt", closed(INT, 1), PLAIN, 2 => a.with(a.unsigned().count_ones().into());

    /// Equal.
    Eq "eq", compares(EQUATABLE), COMMUTES, 1 => truth(a.int == b.int);
    /// Not equal.
    Ne "ne", compares(EQUATABLE), COMMUTES, 1 => truth(a.int != b.int);
    /// Less.
    Lt "lt", compares(ORDERED), PLAIN, 1 => truth(a.int < b.int);
    /// Less or equal.
    Le "le", compares(ORDERED), PLAIN, 1 => truth(a.int <= b.int);
    /// Greater.
    Gt "gt", compares(ORDERED), PLAIN, 1 => truth(a.int > b.int);
    /// Greater or equal.
    Ge "ge", compares(ORDERED), PLAIN, 1 => truth(a.int >= b.int);
    /// Less, unsigned.
    LtU "lt_u", compares(INT), PLAIN, 1 => truth(a.unsigned() < b.unsigned());
    /// Less or equal, unsigned.
    LeU "le_u", compares(INT), PLAIN, 1 => truth(a.unsigned() <= b.unsigned());
    /// Greater, unsigned.
    GtU "gt_u", compares(INT), PLAIN, 1 => truth(a.unsigned() > b.unsigned());
    /// Greater or equal, unsigned.
    GeU "ge_u", compares(INT), PLAIN, 1 => truth(a.unsigned() >= b.unsigned());

    /// Float sum.
    Fadd "fadd", closed(FLOAT, 2), COMMUTES, 3 => a.rounded(a.float() + b.float());
    /// Float difference.
    Fsub "fsub", closed(FLOAT, 2), PLAIN, 3 => a.rounded(a.float() - b.float());
    /// Float product.
    Fmul "fmul", closed(FLOAT, 2), COMMUTES, 4 => a.rounded(a.float() * b.float());
    /// Float quotient.
    Fdiv "fdiv", closed(FLOAT, 2), PLAIN, 15 => a.rounded(a.float() / b.float());
    /// The smaller float, or NaN if either is.
    Fmin "fmin", closed(FLOAT, 2), COMMUTES, 3 => a.extreme(b, false);
    /// The larger float, or NaN if either is.
    Fmax "fmax", closed(FLOAT, 2), COMMUTES, 3 => a.extreme(b, true);
    /// Square root.
    Fsqrt "fsqrt", closed(FLOAT, 1), PLAIN, 15 => a.rounded(a.float().sqrt());
    /// Rounds up.
    Fceil "fceil", closed(FLOAT, 1), PLAIN, 4 => a.rounded(a.float().ceil());
    /// Rounds down.
    Ffloor "ffloor", closed(FLOAT, 1), PLAIN, 4 => a.rounded(a.float().floor());
    /// Rounds towards zero.
    Ftrunc "ftrunc", closed(FLOAT, 1), PLAIN, 4 => a.rounded(a.float().trunc());
    /// Rounds to the nearest integer, ties to even.
    Fnearest "fnearest", closed(FLOAT, 1), PLAIN, 4 => a.rounded(a.float().round_ties_even());
    /// Flips the sign bit, also of a NaN.
    Fneg "fneg", closed(FLOAT, 1), PLAIN, 1 => a.with(a.int ^ a.sign_bit());
    /// Clears the sign bit, also of a NaN.
    Fabs "fabs", closed(FLOAT, 1), PLAIN, 1 => a.with(a.int & !a.sign_bit());
    /// The first operand with the sign bit of the second.
    Fcopysign "fcopysign", closed(FLOAT, 2), PLAIN, 2
        => a.with(a.int & !a.sign_bit() | b.int & a.sign_bit());
    /// Equal floats; false for NaN.
    Feq "feq", compares(FLOAT), COMMUTES, 2 => truth(a.float() == b.float());
    /// Unequal floats; true for NaN.
    Fne "fne", compares(FLOAT), COMMUTES, 2 => truth(a.float() != b.float());
    /// Less; false for NaN.
    Flt "flt", compares(FLOAT), PLAIN, 2 => truth(a.float() < b.float());
    /// Less or equal; false for NaN.
    Fle "fle", compares(FLOAT), PLAIN, 2 => truth(a.float() <= b.float());
    /// Greater; false for NaN.
    Fgt "fgt", compares(FLOAT), PLAIN, 2 => truth(a.float() > b.float());
    /// Greater or equal; false for NaN.
    Fge "fge", compares(FLOAT), PLAIN, 2 => truth(a.float() >= b.float());

    /// Sign-extends the low 8 bits.
    Extend8 "extend8", closed(INT, 1), PLAIN, 1 => a.with((a.int as i8).into());
    /// Sign-extends the low 16 bits.
    Extend16 "extend16", closed(INT, 1), PLAIN, 1 => a.with((a.int as i16).into());
    /// Sign-extends the low 32 bits.
    Extend32 "extend32", closed(I64, 1), PLAIN, 1 => a.with((a.int as i32).into());
    /// Widens with the sign.
    Extend "extend", converts(I32, Type::I64), PLAIN, 1 => Ok(Const::I64(a.int));
    /// Widens with zeros.
    ExtendU "extend_u", converts(I32, Type::I64), PLAIN, 1 => Ok(Const::I64(a.unsigned() as i64));
    /// Keeps the low 32 bits.
    Wrap "wrap", converts(I64, Type::I32), PLAIN, 1 => Ok(Const::I32(a.int as i32));
    /// 1 for true and 0 for false.
    BoolToI32 "bool_to_i32", converts(TypeSet::BOOL, Type::I32), PLAIN, 1
        => Ok(Const::I32(a.int as i32));
    /// The code point of a character.
    CharToInt "char_to_int", converts(TypeSet::CHAR, Type::I64), PLAIN, 1 => Ok(Const::I64(a.int));
    /// The character at a code point. Traps if there is none.
    IntToChar "int_to_char", converts(I64, Type::Char), TRAPS, 2
        => u32::try_from(a.int).ok().and_then(char::from_u32).map(Const::Char).ok_or(Trap::NotACharacter);
    /// The nearest `f32` to an integer.
    ToF32 "to_f32", converts(INT, Type::F32), PLAIN, 4 => Ok(Const::f32(a.int as f32));
    /// The nearest `f64` to an integer.
    ToF64 "to_f64", converts(INT, Type::F64), PLAIN, 4 => Ok(Const::f64(a.int as f64));
    /// Truncates a float, saturating; NaN gives 0.
    ToI32 "to_i32", converts(FLOAT, Type::I32), PLAIN, 4 => Ok(Const::I32(a.float() as i32));
    /// Truncates a float, saturating; NaN gives 0.
    ToI64 "to_i64", converts(FLOAT, Type::I64), PLAIN, 4 => Ok(Const::I64(a.float() as i64));
    /// Widens a float.
    Promote "promote", converts(F32, Type::F64), PLAIN, 2 => rounded_to(Type::F64, a.float());
    /// Narrows a float.
    Demote "demote", converts(F64, Type::F32), PLAIN, 2 => rounded_to(Type::F32, a.float());
    /// The bits of an `f32`.
    F32ToBits "f32_to_bits", converts(F32, Type::I32), PLAIN, 1 => Ok(Const::I32(a.int as i32));
    /// The bits of an `f64`.
    F64ToBits "f64_to_bits", converts(F64, Type::I64), PLAIN, 1 => Ok(Const::I64(a.int));
    /// The `f32` with these bits.
    BitsToF32 "bits_to_f32", converts(I32, Type::F32), PLAIN, 1 => Ok(Const::F32(a.int as u32));
    /// The `f64` with these bits.
    BitsToF64 "bits_to_f64", converts(I64, Type::F64), PLAIN, 1 => Ok(Const::F64(a.int as u64));
}

impl Prim {
    /// Whether swapping the operands changes nothing.
    pub fn is_commutative(self) -> bool {
        self.traits() & COMMUTES != 0
    }

    /// Whether some operands make it trap.
    pub fn can_trap(self) -> bool {
        self.traits() & TRAPS != 0
    }

    /// Whether it may have an overflow edge, which it then takes in place of trapping.
    pub fn is_checked(self) -> bool {
        self.traits() & OVERFLOWS == OVERFLOWS
    }

    /// Whether it can trap on operands of which only some are known.
    pub fn can_trap_on(self, known: &[Option<Const>]) -> bool {
        match (self, known) {
            (_, &[Some(a)]) => self.eval(&[a]).is_err(),
            (_, &[Some(a), Some(b)]) => self.eval(&[a, b]).is_err(),
            (Self::Div | Self::DivU | Self::Rem | Self::RemU, &[_, Some(divisor)]) => {
                matches!(divisor.as_int(), None | Some(0))
            }
            (Self::DivStrict, &[_, Some(divisor)]) => {
                matches!(divisor.as_int(), None | Some(0 | -1))
            }
            _ => self.can_trap(),
        }
    }

    /// Its result on `operands`.
    ///
    /// ```
    /// use eggress::ir::{Const, Prim, Trap};
    ///
    /// assert_eq!(Prim::Shl.eval(&[Const::I32(1), Const::I32(33)]), Ok(Const::I32(2)));
    /// assert_eq!(Prim::Div.eval(&[Const::I64(1), Const::I64(0)]), Err(Trap::DivisionByZero));
    /// ```
    #[inline]
    pub fn eval(self, operands: &[Const]) -> Result<Const, Trap> {
        let scheme = self.scheme();
        let scalar = |operand: Option<&Const>| operand.copied().and_then(Scalar::of);
        match (scalar(operands.first()), scalar(operands.last())) {
            (Some(a), Some(b))
                if operands.len() == scheme.arity
                    && a.ty == b.ty
                    && scheme.domain.contains(a.ty) =>
            {
                self.apply(a, b)
            }
            _ => Err(Trap::Undefined),
        }
    }
}
