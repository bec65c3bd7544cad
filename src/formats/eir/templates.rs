//! What the reader remembers of generic functions: a template is only its place in the text.

use rustc_hash::FxHashMap;

use super::cursor::{Cursor, Name};
use super::draft::Operand;
use super::literal::TypeClue;
use crate::ir::staging::{Argument, Copies};
use crate::ir::{Func, Pos, Symbol, Type};

#[derive(Clone, Copy)]
pub(super) enum ParamKind<'a> {
    /// `T: type`.
    Type,
    /// `x: T`, where `T` is whatever the argument has.
    Open(&'a str),
    /// `x: ref [T]`, with the place of the type.
    Stated(Cursor<'a>),
    /// `rest: ...`, any number of further arguments.
    Rest,
}

#[derive(Clone)]
pub(super) struct Param<'a> {
    pub name: Name<'a>,
    pub is_const: bool,
    pub kind: ParamKind<'a>,
}

#[derive(Clone)]
pub(super) struct Template<'a> {
    pub noinline: bool,
    pub params: Vec<Param<'a>>,
    /// After the parameters.
    pub cursor: Cursor<'a>,
}

/// What the parameters of a template stand for in one copy.
#[derive(Default)]
pub(super) struct Bindings<'a> {
    pub types: FxHashMap<String, Type>,
    pub constants: FxHashMap<String, Operand<'a>>,
    /// The name of the `...` parameter, and the names of its members.
    pub rest: Option<(String, Vec<Name<'a>>)>,
}

/// A call of a generic function.
pub(super) struct Call<'a> {
    pub name: Symbol,
    pub args: Vec<(Operand<'a>, TypeClue)>,
    pub pos: Pos,
}

/// A call that is matched to a template.
pub(super) struct Matched<'a> {
    pub key: Vec<Argument>,
    pub results: Vec<Type>,
    pub noinline: bool,
    pub bindings: Bindings<'a>,
    pub params: Vec<Name<'a>>,
    /// Before the opening brace.
    pub cursor: Cursor<'a>,
}

/// A copy whose code has not been read yet.
pub(super) struct Pending<'a> {
    pub func: Func,
    pub matched: Matched<'a>,
    pub depth: usize,
    pub needed_at: Pos,
}

/// The templates of a file, and their copies.
#[derive(Default)]
pub(super) struct Generics<'a> {
    pub templates: FxHashMap<Symbol, Vec<Template<'a>>>,
    pub copies: Copies,
    pub unread: Vec<Pending<'a>>,
    /// How many copies led to the function that is being read.
    pub depth: usize,
    pub bound: Bindings<'a>,
}

impl Generics<'_> {
    pub fn has(&self, name: &str) -> bool {
        !self.templates.is_empty() && self.templates.contains_key(&name.into())
    }
}
