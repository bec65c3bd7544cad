//! The words that start a statement.

use crate::ir::{Op, Prim};

/// The operators that take only operands.
pub(super) const PLAIN: [(&str, Op); 17] = [
    ("const", Op::Const),
    ("same_as", Op::SameAs),
    ("select", Op::Select),
    ("length", Op::Length),
    ("ptradd", Op::PtrAdd),
    ("free", Op::Free),
    ("ptr_eq", Op::PtrEq),
    ("identity_hash", Op::IdentityHash),
    ("keepalive", Op::KeepAlive),
    ("incref", Op::IncRef),
    ("decref", Op::DecRef),
    ("print", Op::Print),
    ("yield", Op::Yield),
    ("resume", Op::Resume),
    ("resume_throw", Op::ResumeThrow),
    ("close", Op::Close),
    ("fail_resume", Op::FailResume),
];

/// The words that start an operation with a syntax of its own.
#[rustfmt::skip]
pub(super) const SPECIAL: [&str; 19] = [
    "null", "malloc", "new", "getfield", "setfield", "malloc_array", "new_array", "getitem",
    "setitem", "alloc", "load", "store", "getglobal", "setglobal", "cast_pointer", "checked_cast",
    "is_instance", "call", "call_indirect",
];

pub(super) const ENDINGS: [&str; 8] =
    ["jump", "branch", "switch", "return", "throw", "unreachable", "tail", "try"];

pub(super) fn builtins<'s>() -> impl Iterator<Item = &'s str> {
    let prims = Prim::ALL.iter().map(|prim| prim.name());
    prims
        .chain(PLAIN.map(|(word, _)| word))
        .chain(SPECIAL)
        .chain(ENDINGS)
        .map(|word| -> &str { word })
}

/// Whether `word` starts a statement of the language itself.
pub(super) fn is_builtin(word: &str) -> bool {
    builtins().any(|builtin| builtin == word)
}
