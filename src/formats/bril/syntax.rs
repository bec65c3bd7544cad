//! A Bril program as it is written, whether as text or as JSON. Nothing in it is resolved yet.

use std::fmt;

use smallvec::SmallVec;

use super::operators::unsupported;
use crate::diagnostic::Diagnostic;
use crate::ir::{Const, Pos, Symbol, Type, Types};

pub(super) type Program = Vec<Function>;

pub(super) struct Function {
    pub name: Name,
    pub params: Vec<(Name, Ty)>,
    pub result: Option<Ty>,
    pub lines: Vec<Line>,
}

pub(super) enum Line {
    Label(Name),
    Instr(Instr),
}

/// A name without its sigil, and where it stands.
#[derive(Clone, Copy)]
pub(super) struct Name {
    pub text: Symbol,
    pub pos: Pos,
}

impl Name {
    pub fn new(text: impl Into<Symbol>, pos: Pos) -> Self {
        Self { text: text.into(), pos }
    }

    /// The fault for using this name of a `kind` of thing, when only those in `known` exist.
    pub fn unknown<'a>(
        self,
        kind: &str,
        sigil: &str,
        known: impl ExactSizeIterator<Item = &'a Symbol>,
    ) -> Diagnostic {
        // Each fault searches all names for a similar one, which a huge function cannot afford.
        let searched = if known.len() <= 1000 { known.len() } else { 0 };
        Diagnostic::new(self.pos, format!("undefined {kind} `{sigil}{self}`"))
            .suggesting(self.text.as_str(), known.take(searched).map(|name| name.as_str()))
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text.as_str())
    }
}

pub(super) struct Instr {
    pub op: Name,
    pub dest: Option<Name>,
    pub ty: Option<Ty>,
    pub args: SmallVec<[Name; 2]>,
    pub funcs: Vec<Name>,
    pub labels: Vec<Name>,
    pub value: Option<Const>,
}

impl Instr {
    /// `op` with no destination and no operands.
    pub fn new(op: Name) -> Self {
        let (funcs, labels) = (Vec::new(), Vec::new());
        Self { op, dest: None, ty: None, args: SmallVec::new(), funcs, labels, value: None }
    }

    /// Where it starts.
    pub fn pos(&self) -> Pos {
        self.dest.unwrap_or(self.op).pos
    }

    pub fn is(&self, op: &str) -> bool {
        self.op.text.as_str() == op
    }
}

/// A scalar type inside some number of `ptr<...>`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Ty {
    pub scalar: Type,
    pub pointers: u8,
}

const SCALARS: [(&str, Type); 4] =
    [("int", Type::I64), ("bool", Type::Bool), ("float", Type::F64), ("char", Type::Char)];

impl Ty {
    /// JSON readers recurse on types, and commonly give up at a depth of 128.
    const DEEPEST: usize = 100;

    pub const fn of(scalar: Type) -> Self {
        Self { scalar, pointers: 0 }
    }

    /// The scalar type called `name`, inside `pointers` levels of `ptr`.
    pub fn named(name: &str, pointers: usize, pos: Pos) -> Result<Self, Diagnostic> {
        let Some(&(_, scalar)) = SCALARS.iter().find(|(known, _)| *known == name) else {
            return Err(unsupported(name, pos).unwrap_or_else(|| {
                Diagnostic::new(pos, format!("unknown type `{name}`"))
                    .with_help("the types are `int`, `bool`, `float`, `char` and `ptr<T>`")
                    .suggesting(name, SCALARS.map(|(known, _)| known))
            }));
        };
        if pointers > Self::DEEPEST {
            let message = format!("this type nests over {} pointers", Self::DEEPEST);
            return Err(Diagnostic::new(pos, message));
        }
        Ok(Self { scalar, pointers: pointers as u8 })
    }

    /// Bril's type for `ty`, if it has one.
    pub fn from_ir(mut ty: Type, types: &Types) -> Option<Self> {
        for pointers in 0..=Self::DEEPEST as u8 {
            let Type::Ptr(cells) = ty else {
                let exists = SCALARS.iter().any(|&(_, scalar)| scalar == ty);
                return exists.then_some(Self { scalar: ty, pointers });
            };
            ty = types.element(cells).filter(|element| element.packing.is_none())?.ty;
        }
        None
    }

    pub fn to_ir(self, types: &mut Types) -> Type {
        (0..self.pointers).fold(self.scalar, |element, _| types.ptr(element))
    }

    /// What it points at, if it is a pointer.
    pub fn pointee(self) -> Option<Self> {
        Some(Self { pointers: self.pointers.checked_sub(1)?, ..self })
    }

    pub fn scalar_name(self) -> &'static str {
        SCALARS.iter().find(|&&(_, scalar)| scalar == self.scalar).map_or("", |&(name, _)| name)
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let depth: usize = self.pointers.into();
        write!(f, "{}{}{}", "ptr<".repeat(depth), self.scalar_name(), ">".repeat(depth))
    }
}

/// The constant that the number `digits` spells, where a `ty` is declared. Integers are exact.
/// An `int` with a point or an exponent is rounded down, as upstream's interpreter does.
pub(super) fn number(digits: &str, ty: Option<Ty>, pos: Pos) -> Result<Const, Diagnostic> {
    let too_large = |ty: &str| Diagnostic::new(pos, format!("this number does not fit in {ty}"));
    let no_int = || too_large("the 64 bits of an `int`");
    if ty != Some(Ty::of(Type::F64)) && !digits.contains(['.', 'e', 'E']) {
        return digits.parse().map(Const::I64).map_err(|_| no_int());
    }
    let value = digits.parse().ok().filter(|value: &f64| value.is_finite());
    if ty == Some(Ty::of(Type::I64)) {
        let whole = value.ok_or_else(no_int)?.floor() as i128;
        return whole.try_into().map(Const::I64).map_err(|_| no_int());
    }
    value.map(Const::f64).ok_or_else(|| too_large("a `float`"))
}
