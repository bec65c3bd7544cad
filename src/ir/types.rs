//! Value types, and the table of heap types with their subtyping.

use std::ops::Index;

use cranelift_entity::{EntityRef, PrimaryMap};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Symbol;
use super::entities::{Field, HeapType};

/// The type of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Type {
    /// `true` or `false`.
    Bool,
    /// A wrapping 32-bit integer.
    I32,
    /// A wrapping 64-bit integer.
    I64,
    /// An IEEE 754 single.
    F32,
    /// An IEEE 754 double.
    F64,
    /// A Unicode scalar value.
    Char,
    /// A reference that may be null.
    Ref(HeapType),
    /// A reference that is never null.
    NonNull(HeapType),
    /// An element pointer: an unmanaged array of this array type, and an offset into it.
    Ptr(HeapType),
    /// A value that only opaque operators understand, named by an abstract heap type.
    Opaque(HeapType),
}

impl Type {
    /// A reference to anything, and the type of what `throw` throws.
    pub fn any() -> Self {
        Self::Ref(Types::any())
    }

    /// What this points at, if it is a reference.
    pub fn referent(self) -> Option<HeapType> {
        match self {
            Self::Ref(heap) | Self::NonNull(heap) => Some(heap),
            _ => None,
        }
    }

    /// Whether this is a reference or an element pointer.
    pub fn is_pointer(self) -> bool {
        matches!(self, Self::Ref(_) | Self::NonNull(_) | Self::Ptr(_))
    }

    /// This type with null allowed.
    pub fn nullable(self) -> Self {
        self.referent().map_or(self, Self::Ref)
    }

    /// This type with null ruled out.
    pub fn non_null(self) -> Self {
        self.referent().map_or(self, Self::NonNull)
    }
}

/// A set of types, in which all references count as one, and so do all element pointers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TypeSet(u16);

impl TypeSet {
    /// No type.
    pub const EMPTY: Self = Self(0);
    /// `bool`.
    pub const BOOL: Self = Self::of(Type::Bool);
    /// `i32` and `i64`.
    pub const INT: Self = Self::of(Type::I32).union(Self::of(Type::I64));
    /// `f32` and `f64`.
    pub const FLOAT: Self = Self::of(Type::F32).union(Self::of(Type::F64));
    /// `char`.
    pub const CHAR: Self = Self::of(Type::Char);
    /// References.
    pub const REF: Self = Self(1 << 6);
    /// Element pointers.
    pub const PTR: Self = Self(1 << 7);
    /// Every type.
    pub const ALL: Self = Self((1 << 9) - 1);

    /// The smallest set that holds `ty`.
    pub const fn of(ty: Type) -> Self {
        Self(
            1 << match ty {
                Type::Bool => 0,
                Type::I32 => 1,
                Type::I64 => 2,
                Type::F32 => 3,
                Type::F64 => 4,
                Type::Char => 5,
                Type::Ref(_) | Type::NonNull(_) => 6,
                Type::Ptr(_) => 7,
                Type::Opaque(_) => 8,
            },
        )
    }

    /// The types in either set.
    pub const fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// The types in both sets.
    pub const fn intersection(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    /// Whether `ty` is in the set.
    pub const fn contains(self, ty: Type) -> bool {
        self.0 & Self::of(ty).0 != 0
    }

    /// The members that are not pointers or opaque.
    pub fn scalars(self) -> impl Iterator<Item = Type> {
        [Type::Bool, Type::I32, Type::I64, Type::F32, Type::F64, Type::Char]
            .into_iter()
            .filter(move |&ty| self.contains(ty))
    }
}

/// How an integer is narrowed when stored and widened when loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Packing {
    /// 8 bits, sign-extended.
    I8,
    /// 8 bits, zero-extended.
    U8,
    /// 16 bits, sign-extended.
    I16,
    /// 16 bits, zero-extended.
    U16,
}

impl Packing {
    /// What a load gives after `value` was stored.
    pub fn narrow(self, value: i64) -> i64 {
        match self {
            Self::I8 => (value as i8).into(),
            Self::U8 => (value as u8).into(),
            Self::I16 => (value as i16).into(),
            Self::U16 => (value as u16).into(),
        }
    }
}

/// What a field, an array element or a global holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Storage {
    /// The type that is loaded and stored.
    pub ty: Type,
    /// How an integer is narrowed, if it is.
    pub packing: Option<Packing>,
    /// False if it is set once: by `new`, or by one initializing store.
    pub mutable: bool,
}

impl Storage {
    /// Mutable, unpacked storage for a `ty`.
    pub fn of(ty: Type) -> Self {
        Self { ty, packing: None, mutable: true }
    }

    /// The same storage, narrowing the integers that it is given.
    pub fn packed(self, packing: Packing) -> Self {
        Self { packing: Some(packing), ..self }
    }

    /// The same storage, set only once.
    pub fn immutable(self) -> Self {
        Self { mutable: false, ..self }
    }
}

/// A struct field.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FieldData {
    /// Its name within the struct.
    pub name: Symbol,
    /// The struct that declares it.
    pub owner: HeapType,
    /// Its place among the fields of the owner and of every subtype.
    pub index: u32,
    /// What it holds.
    pub storage: Storage,
}

/// What a function takes and gives.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Signature {
    /// The parameter types.
    pub params: Vec<Type>,
    /// The result types.
    pub results: Vec<Type>,
}

impl Signature {
    /// The signature from `params` to `results`.
    pub fn new(params: impl Into<Vec<Type>>, results: impl Into<Vec<Type>>) -> Self {
        Self { params: params.into(), results: results.into() }
    }
}

/// The layout of a heap type.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum HeapKind {
    /// No layout: a supertype of others, or a type that only opaque operators make.
    Abstract,
    /// No objects: a subtype of everything that descends from this root.
    Bottom(HeapType),
    /// Fields, the inherited ones first.
    Struct(Vec<Field>),
    /// Elements, and a length that never changes.
    Array(Storage),
    /// A function.
    Func(Signature),
    /// A suspended generator.
    Generator {
        /// What each `yield` hands out.
        yields: Type,
        /// What each `resume` sends in, if anything.
        receives: Option<Type>,
    },
}

/// A heap type.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HeapTypeData {
    /// The name of a nominal type. Structural types have none.
    pub name: Option<Symbol>,
    /// The direct supertype.
    pub parent: Option<HeapType>,
    /// The layout.
    pub kind: HeapKind,
    /// Objects have a finalizer, so allocating one is observable.
    pub finalized: bool,
    /// Objects carry a reference count, which starts at 1.
    pub counted: bool,
}

/// The heap types of a module. Structural types are interned: equal descriptions give one id.
#[derive(Clone, Debug)]
pub struct Types {
    heap: PrimaryMap<HeapType, HeapTypeData>,
    fields: PrimaryMap<Field, FieldData>,
    interned: FxHashMap<HeapKind, HeapType>,
    /// The fields that narrow another, and those that they narrow.
    narrowed: FxHashSet<Field>,
}

impl Default for Types {
    fn default() -> Self {
        let mut types: Self = Self {
            heap: PrimaryMap::new(),
            fields: PrimaryMap::new(),
            interned: FxHashMap::default(),
            narrowed: FxHashSet::default(),
        };
        types.declare("any", None);
        types
    }
}

impl Types {
    /// The most supertypes that a type may have.
    pub const DEEPEST: usize = 256;

    /// The abstract supertype of all structs, arrays, functions and generators.
    pub fn any() -> HeapType {
        HeapType::new(0)
    }

    /// Adds a nominal type. It is abstract until it is given a layout, so types can be recursive.
    pub fn declare(&mut self, name: impl Into<Symbol>, parent: Option<HeapType>) -> HeapType {
        self.push(Some(name.into()), parent, HeapKind::Abstract)
    }

    /// Lays out `ty` as a struct: its parent's fields, which must be defined, and then `own`.
    pub fn define_struct(
        &mut self,
        ty: HeapType,
        own: impl IntoIterator<Item = (Symbol, Storage)>,
    ) {
        let mut fields: Vec<Field> =
            self[ty].parent.map_or(Vec::new(), |parent| self.fields(parent).to_vec());
        for (name, storage) in own {
            let index: u32 = fields.len() as u32;
            fields.push(self.add_field(FieldData { name, owner: ty, index, storage }));
        }
        self.heap[ty].kind = HeapKind::Struct(fields);
    }

    /// Declares and defines a struct of mutable fields in one step.
    pub fn add_struct(&mut self, name: &str, fields: &[(&str, Type)]) -> HeapType {
        let ty: HeapType = self.declare(name, Some(Self::any()));
        self.define_struct(ty, fields.iter().map(|&(name, ty)| (name.into(), Storage::of(ty))));
        ty
    }

    /// Adds a field for a layout made by hand. A subtype may list one in place of an inherited
    /// immutable field, to narrow its type.
    pub(crate) fn add_field(&mut self, field: FieldData) -> Field {
        let parent: Option<HeapType> = self[field.owner].parent;
        let inherited: Option<Field> =
            parent.and_then(|parent| self.fields(parent).get(field.index as usize).copied());
        let field: Field = self.fields.push(field);
        self.narrowed.extend(inherited.into_iter().flat_map(|inherited| [inherited, field]));
        field
    }

    /// Whether `field` narrows an inherited field, or a subtype narrows it. Only `new` can set such
    /// a field: it has two names, and a store through the wider could break the narrower's type.
    pub(crate) fn is_narrowed(&self, field: Field) -> bool {
        self.narrowed.contains(&field)
    }

    /// The structural type with this layout.
    pub fn intern(&mut self, kind: HeapKind) -> HeapType {
        if let Some(&ty) = self.interned.get(&kind) {
            return ty;
        }
        let ty: HeapType = self.push(None, Some(Self::any()), kind.clone());
        self.interned.insert(kind, ty);
        ty
    }

    /// The structural type of arrays whose elements are a mutable `element`.
    pub fn array(&mut self, element: Type) -> HeapType {
        self.intern(HeapKind::Array(Storage::of(element)))
    }

    /// The type of pointers to unmanaged cells that hold an `element`.
    pub fn ptr(&mut self, element: Type) -> Type {
        Type::Ptr(self.array(element))
    }

    fn push(&mut self, name: Option<Symbol>, parent: Option<HeapType>, kind: HeapKind) -> HeapType {
        self.heap.push(HeapTypeData { name, parent, kind, finalized: false, counted: false })
    }

    /// A nominal type, to finish its definition.
    pub fn edit(&mut self, ty: HeapType) -> &mut HeapTypeData {
        &mut self.heap[ty]
    }

    /// Every heap type, in order of declaration.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (HeapType, &HeapTypeData)> {
        self.heap.iter()
    }

    /// The fields of `ty`: none unless it is a struct.
    pub fn fields(&self, ty: HeapType) -> &[Field] {
        match &self[ty].kind {
            HeapKind::Struct(fields) => fields,
            _ => &[],
        }
    }

    /// Whether `field` is one of this table.
    pub(crate) fn has_field(&self, field: Field) -> bool {
        self.fields.is_valid(field)
    }

    /// The field of `ty` called `name`, inherited or its own.
    pub fn field_named(&self, ty: HeapType, name: &str) -> Option<Field> {
        let name: Symbol = name.into();
        self.fields(ty).iter().copied().find(|&field| self[field].name == name)
    }

    /// The elements of `ty`, if it is an array.
    pub fn element(&self, ty: HeapType) -> Option<Storage> {
        match self[ty].kind {
            HeapKind::Array(element) => Some(element),
            _ => None,
        }
    }

    /// The signature of `ty`, if it is a function type.
    pub fn signature(&self, ty: HeapType) -> Option<&Signature> {
        match &self[ty].kind {
            HeapKind::Func(signature) => Some(signature),
            _ => None,
        }
    }

    /// `ty` and then its supertypes, nearest first.
    pub fn ancestors(&self, ty: HeapType) -> impl Iterator<Item = HeapType> {
        std::iter::successors(Some(ty), |&ty| self[ty].parent)
    }

    /// The generator type that `ty` is, or that it is a frame of.
    pub(crate) fn generator_of(&self, ty: HeapType) -> Option<HeapType> {
        self.ancestors(ty).find(|&ty| matches!(self[ty].kind, HeapKind::Generator { .. }))
    }

    /// Whether every object of `sub` is also one of `sup`.
    pub fn extends(&self, sub: HeapType, sup: HeapType) -> bool {
        match self[sub].kind {
            HeapKind::Bottom(root) if sub != sup => self.ancestors(sup).any(|ty| ty == root),
            _ => self.ancestors(sub).any(|ty| ty == sup),
        }
    }

    /// Whether a value of `sub` can stand where a `sup` is expected.
    #[inline]
    pub fn is_subtype(&self, sub: Type, sup: Type) -> bool {
        sub == sup
            || match (sub, sup) {
                (Type::Ref(a) | Type::NonNull(a), Type::Ref(b))
                | (Type::NonNull(a), Type::NonNull(b)) => self.extends(a, b),
                _ => false,
            }
    }

    /// The narrowest type that holds both `a` and `b`, if there is one.
    pub fn join(&self, a: Type, b: Type) -> Option<Type> {
        let (Some(x), Some(y)) = (a.referent(), b.referent()) else {
            return (a == b).then_some(a);
        };
        let heap: HeapType = if self.extends(x, y) {
            y
        } else {
            self.ancestors(x).find(|&ty| self.extends(y, ty))?
        };
        Some(match (a, b) {
            (Type::NonNull(_), Type::NonNull(_)) => Type::NonNull(heap),
            _ => Type::Ref(heap),
        })
    }

    /// Whether values of `ty` point at objects with a reference count.
    pub fn is_counted(&self, ty: Type) -> bool {
        ty.referent().is_some_and(|heap| self[heap].counted)
    }

    /// `ty` as `.eir` spells it. Types share their parts, so a spelling can be exponentially long:
    /// it breaks off after 1,000 bytes.
    pub fn show(&self, ty: Type) -> String {
        enum Part {
            Text(&'static str),
            Value(Type),
            Heap(HeapType),
        }
        fn list(types: &[Type]) -> impl Iterator<Item = Part> {
            types.iter().flat_map(|&ty| [Part::Text(", "), Part::Value(ty)]).skip(1)
        }
        use Part::{Heap, Text, Value};

        let mut shown: String = String::new();
        let mut pending: Vec<Part> = vec![Value(ty)];
        while let Some(part) = pending.pop() {
            if shown.len() > 1000 {
                return shown + "...";
            }
            let parts: Vec<Part> = match part {
                Text(text) => {
                    shown.push_str(text);
                    continue;
                }
                Value(Type::Bool) => vec![Text("bool")],
                Value(Type::I32) => vec![Text("i32")],
                Value(Type::I64) => vec![Text("i64")],
                Value(Type::F32) => vec![Text("f32")],
                Value(Type::F64) => vec![Text("f64")],
                Value(Type::Char) => vec![Text("char")],
                Value(Type::Ref(heap)) => vec![Text("ref "), Heap(heap)],
                Value(Type::NonNull(heap)) => vec![Text("nonnull "), Heap(heap)],
                Value(Type::Opaque(heap)) => vec![Text("opaque "), Heap(heap)],
                Value(Type::Ptr(heap)) => {
                    vec![Text("ptr "), self.element(heap).map_or(Heap(heap), |e| Value(e.ty))]
                }
                Heap(heap) => match (self[heap].name, &self[heap].kind) {
                    (Some(name), _) => vec![Text(name.as_str())],
                    (_, HeapKind::Array(element)) => vec![Text("["), Value(element.ty), Text("]")],
                    (_, HeapKind::Func(Signature { params, results })) => {
                        let mut parts: Vec<Part> = vec![Text("func(")];
                        parts.extend(list(params).chain([Text(") -> (")]));
                        parts.extend(list(results).chain([Text(")")]));
                        parts
                    }
                    (_, &HeapKind::Generator { yields, receives }) => {
                        let sent = receives.into_iter().flat_map(|ty| [Text(", "), Value(ty)]);
                        let start: [Part; 2] = [Text("generator("), Value(yields)];
                        start.into_iter().chain(sent).chain([Text(")")]).collect()
                    }
                    _ => vec![Text("none")],
                },
            };
            pending.extend(parts.into_iter().rev());
        }
        shown
    }
}

impl Index<HeapType> for Types {
    type Output = HeapTypeData;

    fn index(&self, ty: HeapType) -> &HeapTypeData {
        &self.heap[ty]
    }
}

impl Index<Field> for Types {
    type Output = FieldData;

    fn index(&self, field: Field) -> &FieldData {
        &self.fields[field]
    }
}
