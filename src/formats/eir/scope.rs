//! The module being read with its names, and the syntax that refers to them: types and literals.

use std::borrow::Cow;
use std::cell::Cell;

use rustc_hash::FxHashMap;

use super::cursor::{Cursor, Name, PARENS, Parsed};
use super::lexer::Kind;
use super::literal::Literal;
use super::names::TYPE_WORDS;
use super::templates::Generics;
use crate::diagnostic::Diagnostic;
use crate::ir::{
    Const, Field, Func, Global, HeapKind, HeapType, Module, Opaque, Packing, Prebuilt, Signature,
    Storage, Symbol, Type, TypeSet, Types,
};

/// How deeply types may nest in one spelling.
pub(super) const DEEPEST_TYPE: usize = 200;
/// A suggestion looks at every name, so a file with a fault on every line gets only so many.
const MOST_SUGGESTIONS: usize = 50;

pub(super) const PACKINGS: [(&str, Packing); 4] =
    [("i8", Packing::I8), ("u8", Packing::U8), ("i16", Packing::I16), ("u16", Packing::U16)];

/// One namespace.
pub(super) struct Table<'a, T> {
    what: &'static str,
    entries: FxHashMap<Cow<'a, str>, T>,
    suggestions: Cell<usize>,
}

impl<'a, T: Copy> Table<'a, T> {
    pub fn new(what: &'static str) -> Self {
        Self { what, entries: FxHashMap::default(), suggestions: Cell::new(0) }
    }

    pub fn define(&mut self, name: &Name<'a>, entry: T) -> Parsed<()> {
        if self.entries.contains_key(&name.text) {
            let message = format!("{} `{}` is defined twice", self.what, name.text);
            return Err(Diagnostic::new(name.pos, message));
        }
        self.entries.insert(name.text.clone(), entry);
        Ok(())
    }

    pub fn get(&self, name: &str) -> Option<T> {
        self.entries.get(name).copied()
    }

    pub fn get_or_define(&mut self, name: &Name<'a>, make: impl FnOnce() -> T) -> T {
        *self.entries.entry(name.text.clone()).or_insert_with(make)
    }

    pub fn find(&self, name: &Name<'_>) -> Parsed<T> {
        self.get(&name.text).ok_or_else(|| self.unknown(name, [], |_| true))
    }

    /// The fault of using `name`, with a suggestion from `others` and the entries that are `real`.
    pub fn unknown<'s>(
        &'s self,
        name: &Name<'_>,
        others: impl IntoIterator<Item = &'s str>,
        real: impl Fn(T) -> bool,
    ) -> Diagnostic {
        let fault = Diagnostic::new(name.pos, format!("unknown {} `{:.80}`", self.what, name.text));
        if self.suggestions.replace(self.suggestions.get() + 1) >= MOST_SUGGESTIONS {
            return fault;
        }
        let own = self.entries.iter().filter(|&(_, &entry)| real(entry)).map(|(text, _)| &**text);
        fault.suggesting(&name.text, own.chain(others))
    }
}

pub(super) struct Scope<'a> {
    pub module: Module,
    pub types: Table<'a, HeapType>,
    pub funcs: Table<'a, Func>,
    pub globals: Table<'a, Global>,
    pub objects: Table<'a, Prebuilt>,
    pub operators: Table<'a, Opaque>,
    pub fields: FxHashMap<(HeapType, Symbol), Field>,
    pub generics: Generics<'a>,
    nesting: usize,
}

impl<'a> Scope<'a> {
    pub fn new() -> Self {
        let mut types = Table::new("type");
        types.entries.insert("any".into(), Types::any());
        Self {
            module: Module::default(),
            types,
            funcs: Table::new("function"),
            globals: Table::new("global"),
            objects: Table::new("object"),
            operators: Table::new("operator"),
            fields: FxHashMap::default(),
            generics: Generics::default(),
            nesting: 0,
        }
    }

    /// Whether a value type comes next.
    pub fn at_type(&self, cursor: &Cursor<'a>) -> bool {
        TYPE_WORDS.contains(&cursor.token.text)
            || self.generics.bound.types.contains_key(cursor.token.text)
    }

    pub fn value_type(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Type> {
        if let Some(&ty) = self.generics.bound.types.get(cursor.token.text) {
            cursor.advance();
            return Ok(ty);
        }
        if !TYPE_WORDS.contains(&cursor.token.text) {
            let (fault, word) = (cursor.expected("a type"), cursor.token.text);
            return Err(match self.types.get(word) {
                Some(_) => fault.with_help(format!("did you mean `ref {word}`?")),
                None => fault.suggesting(word, TYPE_WORDS.iter().copied()),
            });
        }
        if self.nesting == DEEPEST_TYPE {
            let message = format!("types nest more than {DEEPEST_TYPE} deep");
            return Err(Diagnostic::new(cursor.token.pos, message));
        }
        self.nesting += 1;
        let ty = match cursor.advance().text {
            word if let Some(ty) = TypeSet::ALL.scalars().find(|ty| ty.keyword() == word) => Ok(ty),
            "ref" => self.heap_type(cursor).map(Type::Ref),
            "nonnull" => self.heap_type(cursor).map(Type::NonNull),
            "ptr" => self.cells(cursor).map(Type::Ptr),
            _ => self.named_type(cursor).map(Type::Opaque),
        };
        self.nesting -= 1;
        ty
    }

    /// The array type behind a pointer: the type of its cells, or the array type itself.
    pub fn cells(&mut self, cursor: &mut Cursor<'a>) -> Parsed<HeapType> {
        if !self.at_type(cursor) {
            return self.heap_type(cursor);
        }
        let cell = self.value_type(cursor)?;
        Ok(self.module.types.array(cell))
    }

    /// The target of a cast, where `T` is short for `ref T`.
    pub fn cast_target(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Type> {
        if self.at_type(cursor) {
            return self.value_type(cursor);
        }
        self.heap_type(cursor).map(Type::Ref)
    }

    pub fn named_type(&self, cursor: &mut Cursor<'a>) -> Parsed<HeapType> {
        let name = cursor.name("the name of a type")?;
        let Some(&bound) = self.generics.bound.types.get(&*name.text) else {
            return self.types.find(&name);
        };
        bound.referent().ok_or_else(|| {
            let message =
                format!("`{}` is `{}`, not a reference", name.text, self.module.types.show(bound));
            Diagnostic::new(name.pos, message)
        })
    }

    pub fn heap_type(&mut self, cursor: &mut Cursor<'a>) -> Parsed<HeapType> {
        match self.layout(cursor)? {
            Some(kind) => Ok(self.module.types.intern(kind)),
            None => self.named_type(cursor),
        }
    }

    /// A structural heap type, if one comes next.
    pub fn layout(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Option<HeapKind>> {
        let kind = if cursor.eat("[") {
            let mutable = !cursor.eat("immutable");
            let element = self.storage(cursor, mutable)?;
            cursor.expect("]")?;
            HeapKind::Array(element)
        } else if cursor.eat("func") {
            HeapKind::Func(self.signature(cursor)?)
        } else if cursor.eat("generator") {
            cursor.expect("(")?;
            let yields = self.value_type(cursor)?;
            let receives = if cursor.eat(",") { Some(self.value_type(cursor)?) } else { None };
            cursor.expect(")")?;
            HeapKind::Generator { yields, receives }
        } else if cursor.eat("none") {
            let root = if cursor.eat("of") { self.named_type(cursor)? } else { Types::any() };
            HeapKind::Bottom(root)
        } else {
            return Ok(None);
        };
        Ok(Some(kind))
    }

    pub fn signature(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Signature> {
        let params = cursor.list(PARENS, |cursor| self.value_type(cursor))?;
        Ok(Signature { params, results: self.results(cursor)? })
    }

    /// Nothing, `-> T` or `-> (T, U)`.
    pub fn results(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Vec<Type>> {
        if !cursor.eat("->") {
            Ok(Vec::new())
        } else if cursor.at("(") {
            cursor.list(PARENS, |cursor| self.value_type(cursor))
        } else {
            Ok(vec![self.value_type(cursor)?])
        }
    }

    pub fn storage(&mut self, cursor: &mut Cursor<'a>, mutable: bool) -> Parsed<Storage> {
        let packing =
            PACKINGS.iter().find(|(word, _)| cursor.eat(word)).map(|&(_, packing)| packing);
        let plain = packing.is_none() || cursor.eat("as");
        let ty = if plain { self.value_type(cursor)? } else { Type::I64 };
        Ok(Storage { ty, packing, mutable })
    }

    /// The field of `owner` whose name comes next.
    pub fn field(&self, cursor: &mut Cursor<'a>, owner: HeapType) -> Parsed<Field> {
        let name = cursor.name("the name of a field")?;
        let (types, symbol) = (&self.module.types, Symbol::from(&*name.text));
        let found = types.ancestors(owner).find_map(|ty| self.fields.get(&(ty, symbol)));
        found.copied().ok_or_else(|| {
            let owner_name = types[owner].name.map_or("", |name| name.as_str());
            let known = types.fields(owner).iter().take(1000).map(|&f| types[f].name.as_str());
            Diagnostic::new(name.pos, format!("`{owner_name}` has no field `{}`", name.text))
                .suggesting(&name.text, known)
        })
    }

    /// A literal, if one comes next.
    pub fn literal(&self, cursor: &mut Cursor<'a>) -> Parsed<Option<Literal<'a>>> {
        let constant = match (cursor.token.kind, cursor.token.text) {
            (Kind::Number, _) | (_, "nan" | "inf") => {
                return Ok(Some(Literal::Number(cursor.advance().text)));
            }
            (Kind::Func, text) if self.generics.has(&text[1..]) => {
                let message = format!("`{text}` is generic, so it can only be called");
                return Err(Diagnostic::new(cursor.token.pos, message));
            }
            (Kind::Func, _) => Const::Func(self.funcs.find(&cursor.unquoted(1)?)?),
            (Kind::Object, _) => Const::Object(self.objects.find(&cursor.unquoted(1)?)?),
            (Kind::Char, _) => {
                let Name { text, pos } = cursor.unquoted(0)?;
                let several = |_| Diagnostic::new(pos, "single quotes hold exactly one character");
                Const::Char(text.parse().map_err(several)?)
            }
            _ if cursor.eat("true") => Const::Bool(true),
            _ if cursor.eat("false") => Const::Bool(false),
            _ if cursor.eat("null") => Const::Null,
            _ if cursor.eat("undef") => Const::Undef,
            _ => return Ok(None),
        };
        Ok(Some(Literal::Other(constant)))
    }

    /// A literal of type `ty`.
    pub fn constant(&self, cursor: &mut Cursor<'a>, ty: Type) -> Parsed<Const> {
        let start = *cursor;
        let literal = self.literal(cursor)?.ok_or_else(|| start.expected("a constant"))?;
        literal.at(ty, &self.module).map_err(|message| Diagnostic::new(start.token.pos, message))
    }
}
