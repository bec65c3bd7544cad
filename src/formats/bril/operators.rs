//! Bril's operators, what they are in the IR, and the limits that follow for the optimizer.

use crate::diagnostic::Diagnostic;
use crate::ir::{Const, Op, Pos, Prim, Target, Type};

/// Each scalar operator: its name, its meaning and the type of its operands.
const SCALAR: [(&str, Prim, Type); 30] = [
    ("add", Prim::Add, Type::I64),
    ("sub", Prim::Sub, Type::I64),
    ("mul", Prim::Mul, Type::I64),
    ("div", Prim::Div, Type::I64),
    ("eq", Prim::Eq, Type::I64),
    ("lt", Prim::Lt, Type::I64),
    ("le", Prim::Le, Type::I64),
    ("gt", Prim::Gt, Type::I64),
    ("ge", Prim::Ge, Type::I64),
    ("not", Prim::Not, Type::Bool),
    ("and", Prim::And, Type::Bool),
    ("or", Prim::Or, Type::Bool),
    ("fadd", Prim::Fadd, Type::F64),
    ("fsub", Prim::Fsub, Type::F64),
    ("fmul", Prim::Fmul, Type::F64),
    ("fdiv", Prim::Fdiv, Type::F64),
    ("feq", Prim::Feq, Type::F64),
    ("flt", Prim::Flt, Type::F64),
    ("fle", Prim::Fle, Type::F64),
    ("fgt", Prim::Fgt, Type::F64),
    ("fge", Prim::Fge, Type::F64),
    ("ceq", Prim::Eq, Type::Char),
    ("clt", Prim::Lt, Type::Char),
    ("cle", Prim::Le, Type::Char),
    ("cgt", Prim::Gt, Type::Char),
    ("cge", Prim::Ge, Type::Char),
    ("char2int", Prim::CharToInt, Type::Char),
    ("int2char", Prim::IntToChar, Type::I64),
    ("float2bits", Prim::F64ToBits, Type::F64),
    ("bits2float", Prim::BitsToF64, Type::I64),
];

const OTHERS: [&str; 17] = [
    "const", "id", "print", "nop", "call", "jmp", "br", "ret", "alloc", "free", "load", "store",
    "ptradd", "set", "get", "undef", "phi",
];

/// The meaning and operand type of the scalar operator called `name`.
pub(super) fn scalar_named(name: &str) -> Option<(Prim, Type)> {
    SCALAR.iter().find(|&&(known, ..)| known == name).map(|&(_, prim, ty)| (prim, ty))
}

/// Bril's name for `op` on a first operand of type `first`, if it has one.
pub(super) fn name_of(op: Op, first: Type) -> Option<&'static str> {
    Some(match op {
        Op::Prim(prim) => SCALAR.iter().find(|&&(_, known, ty)| (known, ty) == (prim, first))?.0,
        Op::Const => "const",
        Op::SameAs => "id",
        Op::Print => "print",
        Op::Call(_) => "call",
        Op::Alloc(_) => "alloc",
        Op::Free => "free",
        Op::Load(_) => "load",
        Op::Store(_) => "store",
        Op::PtrAdd => "ptradd",
        _ => return None,
    })
}

/// The refusal of `word`, if it belongs to an extension that is not supported.
pub(super) fn unsupported(word: &str, pos: Pos) -> Option<Diagnostic> {
    let extension = match word {
        "speculate" | "commit" | "guard" => "speculation",
        "from" | "imports" => "import",
        "any" => "dynamic types",
        "struct" | "structs" | "getmbr" | "isnull" | "nullptr" => "struct",
        _ => return None,
    };
    let message =
        format!("`{word}` belongs to Bril's {extension} extension, which is not supported");
    Some(Diagnostic::new(pos, message).with_help("memory, float, char, bitcast and SSA are"))
}

/// The fault for an operator that does not exist.
pub(super) fn unknown(name: &str, pos: Pos) -> Diagnostic {
    unsupported(name, pos).unwrap_or_else(|| {
        let known = SCALAR.iter().map(|&(known, ..)| known).chain(OTHERS);
        Diagnostic::new(pos, format!("unknown operator `{name}`")).suggesting(name, known)
    })
}

/// What Bril allows, and that every instruction costs the same. A module read from Bril has this
/// target. Give it to any other module before optimizing it for Bril output.
pub fn target() -> Target {
    Target {
        name: "Bril",
        has_op: |op, first| name_of(op, first).is_some(),
        has_const: |constant| match constant {
            Const::F64(bits) => f64::from_bits(bits).is_finite(),
            _ => matches!(constant, Const::I64(_) | Const::Bool(_) | Const::Char(_) | Const::Undef),
        },
        // The reference interpreter reads literals as doubles.
        largest_exact_int: 1 << 53,
        cost: |_| 1,
        immediates: false,
        multiple_results: false,
        most_results: 1,
        ssa: false,
        strict_undef: true,
        switch: false,
        ..Target::default()
    }
}
