//! The operators that take Wasm more than an instruction or two, as small functions.
//!
//! Every module gets all of them, and the writer drops those that nothing calls.

use crate::ir::{Prim, Type};

/// A function of the runtime.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Helper {
    /// This operator on this type. A checked one gives whether it overflows.
    Scalar(Prim, Type),
    /// Traps if its operand is not zero.
    TrapIf,
    /// An `i64` index or length as an `i32` that is out of range if the `i64` is.
    Narrow,
    Throw,
    /// Imported: writes one value of this type, where all references count as `any`.
    Print(Type),
    /// Imported: ends a line.
    PrintLine,
}

/// Functions of one or two operands of the integer type `T`.
const ON_INTEGERS: [(Prim, &str); 5] = [
    (
        Prim::Div,
        "(param T T) (result T)
         (if (result T) (T.eq (local.get 1) (T.const -1))
           (then (T.sub (T.const 0) (local.get 0)))
           (else (T.div_s (local.get 0) (local.get 1))))",
    ),
    (
        Prim::Abs,
        "(param T) (result T)
         (select (T.sub (T.const 0) (local.get 0)) (local.get 0) (T.lt_s (local.get 0) (T.const 0)))",
    ),
    (
        Prim::AddOvf,
        "(param T T) (result i32)
         (i32.ne (T.lt_s (T.add (local.get 0) (local.get 1)) (local.get 0))
                 (T.lt_s (local.get 1) (T.const 0)))",
    ),
    (
        Prim::SubOvf,
        "(param T T) (result i32)
         (i32.ne (T.gt_s (T.sub (local.get 0) (local.get 1)) (local.get 0))
                 (T.lt_s (local.get 1) (T.const 0)))",
    ),
    (
        Prim::MulOvf,
        "(param T T) (result i32)
         (if (T.eqz (local.get 1)) (then (return (i32.const 0))))
         (if (T.eq (local.get 1) (T.const -1))
           (then (return (T.lt_s (T.and (local.get 0) (T.sub (T.const 0) (local.get 0))) (T.const 0)))))
         (T.ne (T.div_s (T.mul (local.get 0) (local.get 1)) (local.get 1)) (local.get 0))",
    ),
];

const INT_TO_CHAR: &str = "(param i64) (result i32)
    (if (i32.or (i64.gt_u (local.get 0) (i64.const 0x10ffff))
                (i64.eq (i64.shr_u (local.get 0) (i64.const 11)) (i64.const 0x1b)))
      (then unreachable))
    (i32.wrap_i64 (local.get 0))";

const NARROW: &str = "(param i64) (result i32)
    (select (i32.wrap_i64 (local.get 0)) (i32.const -1) (i64.le_u (local.get 0) (i64.const 0xffffffff)))";

/// Each defined helper with its name and its text. `throw` needs the module to have a tag.
pub(super) fn definitions(has_tag: bool) -> Vec<(Helper, String, String)> {
    let mut all = Vec::new();
    let mut add =
        |helper: Helper, name: &str, text: &str| all.push((helper, name.into(), text.into()));
    for (ty, spelled) in [(Type::I32, "i32"), (Type::I64, "i64")] {
        for (prim, text) in ON_INTEGERS {
            let name = format!("{}_{spelled}", prim.name());
            add(Helper::Scalar(prim, ty), &name, &text.replace('T', spelled));
        }
    }
    add(Helper::Scalar(Prim::IntToChar, Type::I64), "int_to_char", INT_TO_CHAR);
    add(Helper::TrapIf, "trap_if", "(param i32) (if (local.get 0) (then unreachable))");
    add(Helper::Narrow, "narrow", NARROW);
    if has_tag {
        add(Helper::Throw, "throw", "(param eqref) (throw 0 (local.get 0))");
    }
    all
}

/// The name and the parameters of the import that prints a `ty`.
pub(super) fn printer(ty: Type) -> (&'static str, &'static str) {
    match ty {
        Type::Bool => ("print_bool", "i32"),
        Type::I32 => ("print_i32", "i32"),
        Type::I64 | Type::Ptr(_) => ("print_i64", "i64"),
        Type::F32 => ("print_f32", "f32"),
        Type::F64 => ("print_f64", "f64"),
        Type::Char => ("print_char", "i32"),
        Type::Ref(_) | Type::NonNull(_) | Type::Opaque(_) => ("print_is_null", "i32"),
    }
}

/// The helper that prints a `ty`.
pub(super) fn print(ty: Type) -> Helper {
    Helper::Print(if matches!(printer(ty).0, "print_is_null") { Type::any() } else { ty })
}
