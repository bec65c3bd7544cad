//! Values as text: what `print` writes, and the arguments of a run.

use super::heap::Datum;
use crate::ir::check::counted;
use crate::ir::{Const, Func, Module, Symbol, Type};

/// Why some words are not the arguments of a function.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ArgumentError {
    /// There are too many or too few.
    #[error("`@{func}` takes {}, not {given}", counted(*wanted, "argument"))]
    #[non_exhaustive]
    Count {
        /// The function.
        func: Symbol,
        /// How many parameters it has.
        wanted: usize,
        /// How many words there were.
        given: usize,
    },
    /// One does not spell a value of its parameter's type.
    #[error("the argument `{word}` is not a valid `{ty}`")]
    #[non_exhaustive]
    Value {
        /// The word.
        word: String,
        /// The type, as `.eir` spells it.
        ty: String,
    },
}

/// Reads `words` as the arguments of `func`.
///
/// Scalars are spelled as `print` writes them. A reference is `null`, or the name of a prebuilt
/// object or a function, with or without its sigil.
pub fn parse_arguments(
    module: &Module,
    func: Func,
    words: &[impl AsRef<str>],
) -> Result<Vec<Const>, ArgumentError> {
    let params = &module.signature(func).params;
    if words.len() != params.len() {
        let func = module.funcs[func].name;
        return Err(ArgumentError::Count { func, wanted: params.len(), given: words.len() });
    }
    let parse_one = |(word, &ty): (&str, &Type)| {
        let invalid = || ArgumentError::Value { word: word.to_owned(), ty: module.types.show(ty) };
        parse(module, word, ty).ok_or_else(invalid)
    };
    words.iter().map(AsRef::as_ref).zip(params).map(parse_one).collect()
}

fn parse(module: &Module, word: &str, ty: Type) -> Option<Const> {
    match ty {
        Type::Bool => word.parse().ok().map(Const::Bool),
        Type::I32 => word.parse().ok().map(Const::I32),
        Type::I64 => word.parse().ok().map(Const::I64),
        Type::F32 => word.parse().ok().map(Const::f32),
        Type::F64 => word.parse().ok().map(Const::f64),
        Type::Char => word.parse().ok().map(Const::Char),
        Type::Ref(_) if word == "null" => Some(Const::Null),
        Type::Ref(_) | Type::NonNull(_) => {
            let name = word.trim_start_matches(['@', '$']);
            let prebuilt = module.prebuilt.iter().find(|(_, data)| data.name.as_str() == name);
            let object = prebuilt.map(|(prebuilt, _)| Const::Object(prebuilt));
            let named = object.or_else(|| module.func_named(name).map(Const::Func))?;
            module.types.is_subtype(module.type_of(named)?, ty).then_some(named)
        }
        Type::Ptr(_) | Type::Opaque(_) => None,
    }
}

/// What `print` writes for `datum`. It says nothing about which object a reference points at.
pub(super) fn show(datum: Datum) -> String {
    match datum {
        Datum::Const(constant) if let Some(value) = constant.as_float() => show_float(value),
        Datum::Const(Const::Char(value)) => value.to_string(),
        Datum::Const(Const::Func(_) | Const::Object(_)) | Datum::Ref(_) => "<ref>".to_owned(),
        Datum::Ptr(..) => "<pointer>".to_owned(),
        Datum::Const(constant) => constant.to_string(),
        Datum::Unassigned => "undef".to_owned(),
    }
}

const DECIMALS: usize = 17;
/// Enough decimals to write any double exactly.
const ALL_DECIMALS: usize = 1074;

/// Bril's form: 17 decimals, with an exponent from 10 powers of ten either way.
fn show_float(value: f64) -> String {
    if !value.is_finite() {
        return value.to_string().replace("inf", "Infinity");
    }
    if value == 0.0 || value.abs().log10().abs() < 10.0 {
        return ties_up(|decimals| format!("{value:.decimals$}"));
    }
    let parts = |decimals: usize| -> (String, i32) {
        let shown = format!("{value:.decimals$e}");
        let (digits, exponent) = shown.split_once('e').unwrap_or((&shown, "0"));
        (digits.to_owned(), exponent.parse().unwrap_or(0))
    };
    format!("{}e{:+}", ties_up(|decimals| parts(decimals).0), parts(DECIMALS).1)
}

/// Rust rounds a tie to even. Where that is down the last digit is even, so one more never carries.
fn ties_up(with_decimals: impl Fn(usize) -> String) -> String {
    let mut rounded = with_decimals(DECIMALS);
    let is_half_above = |longer: String| {
        longer.strip_prefix(&rounded).is_some_and(|rest| rest.trim_end_matches('0') == "5")
    };
    if is_half_above(with_decimals(DECIMALS + 1))
        && is_half_above(with_decimals(ALL_DECIMALS))
        && let Some(last) = rounded.pop()
    {
        rounded.push(char::from(last as u8 + 1));
    }
    rounded
}

#[cfg(test)]
mod tests {
    use super::show_float;

    #[test]
    fn floats_print_as_in_bril() {
        for (value, shown) in [
            (0.1, "0.10000000000000001"),
            (-0.0, "-0.00000000000000000"),
            (1.0 / 262144.0, "0.00000381469726563"),
            (-1.0 / 262144.0, "-0.00000381469726563"),
            (3.0 / 262144.0, "0.00001144409179688"),
            (9999999999.0, "9999999999.00000000000000000"),
            (1e10, "1.00000000000000000e+10"),
            (1e10 + 1.0 / 256.0, "1.00000000000039063e+10"),
            (-1e-10, "-1.00000000000000004e-10"),
            (f64::NEG_INFINITY, "-Infinity"),
            (f64::NAN, "NaN"),
        ] {
            assert_eq!(show_float(value), shown);
        }
    }
}
