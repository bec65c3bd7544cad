//! The words that start a statement.

use crate::ir::{Op, Prim};

/// The operators that take only operands.
#[rustfmt::skip]
pub(super) const PLAIN: [Op; 17] = [
    Op::Const, Op::SameAs, Op::Select, Op::Length, Op::PtrAdd, Op::Free, Op::PtrEq,
    Op::IdentityHash, Op::KeepAlive, Op::IncRef, Op::DecRef, Op::Print, Op::Yield, Op::Resume,
    Op::ResumeThrow, Op::Close, Op::FailResume,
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
    let others = PLAIN.map(Op::keyword).into_iter().chain(SPECIAL).chain(ENDINGS);
    Prim::ALL.iter().map(|prim| prim.name()).chain(others).map(|word| -> &str { word })
}

/// Whether `word` starts a statement of the language itself.
pub(super) fn is_builtin(word: &str) -> bool {
    builtins().any(|builtin| builtin == word)
}
