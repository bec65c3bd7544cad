//! Literals: which type a bare one takes from its context, and how numbers are spelled.

use smallvec::SmallVec;

use crate::ir::{Const, Func, Module, Op, OpTypes, Role, Scheme, Type, TypeError};

/// A constant as written, before its type is known.
#[derive(Clone, Copy, Debug)]
pub(super) enum Literal<'a> {
    Number(&'a str),
    Other(Const),
}

/// What an operand says about its own type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TypeClue {
    Typed(Type),
    Integer,
    Float,
    Null,
    Undef,
}

impl TypeClue {
    /// What `constant` says when it is written without a type.
    pub fn bare(constant: Const, module: &Module) -> Self {
        match constant {
            Const::I32(_) | Const::I64(_) => Self::Integer,
            Const::F32(_) | Const::F64(_) => Self::Float,
            Const::Null => Self::Null,
            _ => module.type_of(constant).map_or(Self::Undef, Self::Typed),
        }
    }

    /// Its type in a place that wants a `wanted`, or nothing in particular.
    pub fn resolve(self, wanted: Option<Type>) -> Type {
        match (self, wanted) {
            (Self::Typed(ty), _) | (_, Some(ty)) => ty,
            (Self::Integer | Self::Undef, None) => Type::I64,
            (Self::Float, None) => Type::F64,
            (Self::Null, None) => Type::any(),
        }
    }

    pub fn own_type(self) -> Option<Type> {
        match self {
            Self::Typed(ty) => Some(ty),
            _ => None,
        }
    }
}

/// The types of `op` on operands that give these `clues`. `result` is the declared type of its result.
pub(super) fn op_types(
    op: Op,
    module: &Module,
    within: Func,
    clues: &[TypeClue],
    result: Option<Type>,
) -> Result<OpTypes, TypeError> {
    let peer = |from: usize| clues.iter().skip(from).find_map(|clue| clue.own_type());
    let context = match op {
        Op::Prim(prim) => {
            let Scheme { domain, result: role, .. } = prim.scheme();
            let same = if role == Role::Same { result } else { None };
            let is_float = clues.contains(&TypeClue::Float) && domain.contains(Type::F64);
            let widest = || domain.scalars().max_by_key(|&ty| matches!(ty, Type::I64 | Type::F64));
            peer(0).or(same).or_else(|| if is_float { Some(Type::F64) } else { widest() })
        }
        Op::Select => peer(1).map(Type::nullable).or(result),
        Op::PtrEq => peer(0).map(Type::nullable),
        Op::Const | Op::SameAs => result,
        _ => None,
    };
    let guesses: SmallVec<[Type; 4]> = clues.iter().map(|clue| clue.resolve(context)).collect();
    op.types(module, within, &guesses)
}

impl Literal<'_> {
    pub fn clue(self, module: &Module) -> TypeClue {
        match self {
            Self::Number(text) if integer(text).is_some() => TypeClue::Integer,
            Self::Number(_) => TypeClue::Float,
            Self::Other(constant) => TypeClue::bare(constant, module),
        }
    }

    /// Its value as a `ty`, or why it has none.
    pub fn at(self, ty: Type, module: &Module) -> Result<Const, String> {
        let shown = || module.types.show(ty);
        match self {
            Self::Number(text) => {
                number(text, ty).ok_or_else(|| format!("`{text:.40}` is no value of `{}`", shown()))
            }
            Self::Other(constant) => module.check_constant(constant, ty).map(|()| constant),
        }
    }
}

fn split_sign(text: &str) -> (bool, &str) {
    text.strip_prefix('-').map_or((false, text), |rest| (true, rest))
}

fn integer(text: &str) -> Option<i128> {
    let (negative, digits) = split_sign(text);
    let (radix, digits) = digits.strip_prefix("0x").map_or((10, digits), |d| (16, d));
    let mut digits = digits.chars().filter(|&c| c != '_').peekable();
    digits.peek()?;
    let magnitude = digits.try_fold(0, |sum: i128, digit| {
        Some(sum.saturating_mul(radix.into()).saturating_add(digit.to_digit(radix)?.into()))
    })?;
    Some(if negative { -magnitude } else { magnitude })
}

/// A hexadecimal integer gives bits, so it may also fill the unsigned range.
fn number(text: &str, ty: Type) -> Option<Const> {
    let bits = text.starts_with("0x");
    match ty {
        Type::I32 if bits => Some(Const::I32(u32::try_from(integer(text)?).ok()? as i32)),
        Type::I64 if bits => Some(Const::I64(u64::try_from(integer(text)?).ok()? as i64)),
        Type::I32 => integer(text)?.try_into().ok().map(Const::I32),
        Type::I64 => integer(text)?.try_into().ok().map(Const::I64),
        Type::F32 if text.contains("nan") => SINGLE.nan(text).map(|bits| Const::F32(bits as u32)),
        Type::F64 if text.contains("nan") => DOUBLE.nan(text).map(Const::F64),
        Type::F32 => text.replace('_', "").parse().ok().map(Const::f32),
        Type::F64 => text.replace('_', "").parse().ok().map(Const::f64),
        _ => None,
    }
}

/// The spelling of a scalar constant, of null or of an undefined value.
pub(super) fn spell(constant: Const) -> String {
    match constant {
        Const::F32(bits) if f32::from_bits(bits).is_nan() => SINGLE.spell_nan(bits.into()),
        Const::F64(bits) if f64::from_bits(bits).is_nan() => DOUBLE.spell_nan(bits),
        _ => constant.to_string(),
    }
}

/// The sign bit and the mantissa bits of a float format.
struct FloatLayout {
    sign: u64,
    mantissa: u64,
}

const SINGLE: FloatLayout = FloatLayout { sign: 1 << 31, mantissa: (1 << 23) - 1 };
const DOUBLE: FloatLayout = FloatLayout { sign: 1 << 63, mantissa: (1 << 52) - 1 };

impl FloatLayout {
    fn canonical_payload(&self) -> u64 {
        self.mantissa / 2 + 1
    }

    fn nan(&self, text: &str) -> Option<u64> {
        let (negative, text) = split_sign(text);
        let payload = match text {
            "nan" => self.canonical_payload(),
            _ => integer(text.strip_prefix("nan:")?)?.try_into().ok()?,
        };
        let high = (self.sign - 1 - self.mantissa) | if negative { self.sign } else { 0 };
        if (1..=self.mantissa).contains(&payload) { Some(high | payload) } else { None }
    }

    fn spell_nan(&self, bits: u64) -> String {
        let sign = if bits & self.sign == 0 { "" } else { "-" };
        match bits & self.mantissa {
            payload if payload == self.canonical_payload() => format!("{sign}nan"),
            payload => format!("{sign}nan:{payload:#x}"),
        }
    }
}
