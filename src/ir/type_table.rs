//! The heap types of a module, with their layouts and their subtyping.

use std::ops::Index;

use cranelift_entity::PrimaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Symbol;
use super::entities::{Field, HeapType};
use super::types::{Signature, Storage, Type};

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
    #[non_exhaustive]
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

/// Why a type cannot be given a layout, a count or a finalizer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot define `{ty}`: {cause}")]
pub struct LayoutError {
    ty: String,
    cause: &'static str,
}

/// The heap types of a module. Structural types are interned: equal descriptions give one id.
#[derive(Clone, Debug)]
pub struct Types {
    heap: PrimaryMap<HeapType, HeapTypeData>,
    fields: PrimaryMap<Field, FieldData>,
    interned: FxHashMap<HeapKind, HeapType>,
    /// The fields that narrow another, and those that they narrow.
    narrowed: FxHashSet<Field>,
    /// The types that some layout has been built on.
    extended: FxHashSet<HeapType>,
}

impl Default for Types {
    fn default() -> Self {
        let mut types = Self {
            heap: PrimaryMap::new(),
            fields: PrimaryMap::new(),
            interned: FxHashMap::default(),
            narrowed: FxHashSet::default(),
            extended: FxHashSet::default(),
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
        HeapType::ANY
    }

    /// Adds a nominal type, which is counted or finalized if its parent is. It is abstract until it
    /// is given a layout, so types can be recursive.
    ///
    /// The parent of an ordinary type is [`Types::any`]. One with no parent starts a hierarchy of its
    /// own, whose objects cannot be thrown or passed as `any`.
    pub fn declare(&mut self, name: impl Into<Symbol>, parent: Option<HeapType>) -> HeapType {
        let ty = self.push(Some(name.into()), parent, HeapKind::Abstract);
        if let Some(above) = parent.and_then(|parent| self.heap.get(parent)) {
            (self.heap[ty].counted, self.heap[ty].finalized) = (above.counted, above.finalized);
        }
        ty
    }

    /// Lays out the declared `ty` as a struct: its parent's fields, and then `own`.
    ///
    /// A type is defined once, and before its subtypes are.
    pub fn define_struct(
        &mut self,
        ty: HeapType,
        own: &[(&str, Storage)],
    ) -> Result<(), LayoutError> {
        self.check_undefined(ty)?;
        self.lay_out(ty, own.iter().map(|&(name, storage)| (name.into(), storage)));
        Ok(())
    }

    /// Gives the declared `ty` the layout of the array, function or generator type `model`.
    pub fn define_like(&mut self, ty: HeapType, model: HeapType) -> Result<(), LayoutError> {
        self.check_undefined(ty)?;
        match self.heap.get(model).map(|data| data.kind.clone()) {
            Some(kind @ (HeapKind::Array(_) | HeapKind::Func(_) | HeapKind::Generator { .. })) => {
                self.define(ty, kind);
                Ok(())
            }
            _ => Err(self.refusal(ty, "its model is no array, function or generator type")),
        }
    }

    /// Declares and defines a struct of mutable fields in one step.
    pub fn add_struct(&mut self, name: &str, fields: &[(&str, Type)]) -> HeapType {
        self.add_substruct(name, Self::any(), fields)
    }

    /// Does the same for a struct that starts with the fields of `parent`.
    pub fn add_substruct(
        &mut self,
        name: &str,
        parent: HeapType,
        own: &[(&str, Type)],
    ) -> HeapType {
        let ty = self.declare(name, Some(parent));
        self.lay_out(ty, own.iter().map(|&(name, ty)| (name.into(), Storage::of(ty))));
        ty
    }

    /// Says whether the objects of the nominal type `ty` carry a reference count.
    pub fn set_counted(&mut self, ty: HeapType, counted: bool) -> Result<(), LayoutError> {
        self.check_nominal(ty).map(|()| self.heap[ty].counted = counted)
    }

    /// Says whether the objects of the nominal type `ty` have a finalizer.
    pub fn set_finalized(&mut self, ty: HeapType, finalized: bool) -> Result<(), LayoutError> {
        self.check_nominal(ty).map(|()| self.heap[ty].finalized = finalized)
    }

    fn refusal(&self, ty: HeapType, cause: &'static str) -> LayoutError {
        let name = self.heap.get(ty).and_then(|data| data.name);
        LayoutError { ty: name.map_or(ty.to_string(), |name| name.to_string()), cause }
    }

    fn check_nominal(&self, ty: HeapType) -> Result<(), LayoutError> {
        match self.heap.get(ty) {
            None => Err(self.refusal(ty, "it belongs to another module")),
            Some(data) if data.name.is_none() || ty == Self::any() => {
                Err(self.refusal(ty, "only a declared type can be changed"))
            }
            Some(_) => Ok(()),
        }
    }

    fn check_undefined(&self, ty: HeapType) -> Result<(), LayoutError> {
        self.check_nominal(ty)?;
        match self[ty].kind {
            HeapKind::Abstract if !self.extended.contains(&ty) => Ok(()),
            HeapKind::Abstract => Err(self.refusal(ty, "a subtype of it was defined first")),
            _ => Err(self.refusal(ty, "it is already defined")),
        }
    }

    /// [`Types::define_struct`] for a type that has just been declared.
    pub(crate) fn lay_out(
        &mut self,
        ty: HeapType,
        own: impl IntoIterator<Item = (Symbol, Storage)>,
    ) {
        let parent = self[ty].parent.filter(|&it| self.heap.is_valid(it));
        let mut fields = parent.map_or(Vec::new(), |it| self.fields(it).to_vec());
        for (name, storage) in own {
            let index = fields.len() as u32;
            fields.push(self.fields.push(FieldData { name, owner: ty, index, storage }));
        }
        self.define(ty, HeapKind::Struct(fields));
    }

    fn define(&mut self, ty: HeapType, kind: HeapKind) {
        self.heap[ty].kind = kind;
        let mut above = self[ty].parent;
        while let Some(parent) = above.filter(|&parent| self.extended.insert(parent)) {
            above = self.heap.get(parent).and_then(|data| data.parent);
        }
    }

    /// Adds a field for a layout made by hand. A subtype may list one in place of an inherited
    /// immutable field, to narrow its type.
    pub(crate) fn add_field(&mut self, field: FieldData) -> Field {
        let inherited = self.inherited(field.owner).get(field.index as usize).copied();
        let field = self.fields.push(field);
        self.narrowed.extend(inherited.into_iter().flat_map(|inherited| [inherited, field]));
        field
    }

    /// Whether `field` narrows an inherited field, or a subtype narrows it. Only `new` can set such
    /// a field: it has two names, and a store through the wider could break the narrower's type.
    pub(crate) fn is_narrowed(&self, field: Field) -> bool {
        self.narrowed.contains(&field)
    }

    /// The inherited field that `field` narrows, or else `field`.
    pub(crate) fn widest(&self, field: Field) -> Field {
        if !self.is_narrowed(field) {
            return field;
        }
        let FieldData { owner, index, .. } = self[field];
        let inherited = self.ancestors(owner).filter_map(|ty| self.fields(ty).get(index as usize));
        inherited.last().copied().unwrap_or(field)
    }

    /// Whether a `narrow` value can be an operand in place of a `wide` one. It must keep the layout
    /// and the count that an operator may read from its type.
    pub(crate) fn can_stand_in(&self, narrow: Type, wide: Type) -> bool {
        let is_bottom = |heap: HeapType| matches!(self[heap].kind, HeapKind::Bottom(_));
        narrow == wide
            || self.is_subtype(narrow, wide)
                && self.is_counted(narrow) == self.is_counted(wide)
                && !narrow.referent().is_some_and(is_bottom)
    }

    /// The structural type with this layout.
    pub fn intern(&mut self, kind: HeapKind) -> HeapType {
        if let Some(&ty) = self.interned.get(&kind) {
            return ty;
        }
        let ty = self.push(None, Some(Self::any()), kind.clone());
        self.interned.insert(kind, ty);
        ty
    }

    /// The structural type of arrays whose elements are a mutable `element`.
    pub fn array(&mut self, element: Type) -> HeapType {
        self.intern(HeapKind::Array(Storage::of(element)))
    }

    /// The structural type of generators that hand out a `yields`, and are sent a `receives`.
    pub fn generator(&mut self, yields: Type, receives: Option<Type>) -> HeapType {
        self.intern(HeapKind::Generator { yields, receives })
    }

    /// The type of pointers to unmanaged cells that hold an `element`.
    pub fn ptr(&mut self, element: Type) -> Type {
        Type::Ptr(self.array(element))
    }

    fn push(&mut self, name: Option<Symbol>, parent: Option<HeapType>, kind: HeapKind) -> HeapType {
        self.heap.push(HeapTypeData { name, parent, kind, finalized: false, counted: false })
    }

    /// A nominal type, to finish its definition.
    pub(crate) fn edit(&mut self, ty: HeapType) -> &mut HeapTypeData {
        &mut self.heap[ty]
    }

    /// Every heap type, in order of declaration.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (HeapType, &HeapTypeData)> {
        self.heap.iter()
    }

    /// The first nominal type that is called `name`.
    pub fn named(&self, name: &str) -> Option<HeapType> {
        let name: Symbol = name.into();
        self.iter().find(|(_, data)| data.name == Some(name)).map(|(ty, _)| ty)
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

    /// The fields of the parent of `ty`.
    pub(crate) fn inherited(&self, ty: HeapType) -> &[Field] {
        self[ty].parent.map_or(&[], |parent| self.fields(parent))
    }

    /// The field of `ty` called `name`: its own, or else the nearest inherited one.
    pub fn field_named(&self, ty: HeapType, name: &str) -> Option<Field> {
        let name: Symbol = name.into();
        self.fields(ty).iter().copied().rfind(|&field| self[field].name == name)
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

    /// The value types in the layout of `ty`.
    pub(crate) fn parts(&self, ty: HeapType) -> Vec<Type> {
        match &self[ty].kind {
            HeapKind::Abstract | HeapKind::Bottom(_) => Vec::new(),
            HeapKind::Struct(fields) => fields.iter().map(|&it| self[it].storage.ty).collect(),
            HeapKind::Array(element) => vec![element.ty],
            HeapKind::Func(Signature { params, results }) => [&params[..], results].concat(),
            HeapKind::Generator { yields, receives } => [&[*yields], receives.as_slice()].concat(),
        }
    }

    /// The same, less those of the fields that it inherits unchanged.
    pub(crate) fn own_parts(&self, ty: HeapType) -> Vec<Type> {
        let HeapKind::Struct(fields) = &self[ty].kind else { return self.parts(ty) };
        let inherited = self.inherited(ty);
        let own = fields.iter().enumerate().filter(|&(at, it)| inherited.get(at) != Some(it));
        own.map(|(_, &field)| self[field].storage.ty).collect()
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

    /// Whether one type is a subtype of the other, whatever each says of null.
    pub(crate) fn are_related(&self, a: Type, b: Type) -> bool {
        self.is_subtype(a.nullable(), b.nullable()) || self.is_subtype(b.nullable(), a.nullable())
    }

    /// Whether values of the types `subs` can be passed where `sups` are expected.
    pub(crate) fn are_subtypes(&self, subs: &[Type], sups: &[Type]) -> bool {
        subs.len() == sups.len() && subs.iter().zip(sups).all(|(&a, &b)| self.is_subtype(a, b))
    }

    /// The narrowest type that holds both `a` and `b`, if there is one.
    pub fn join(&self, a: Type, b: Type) -> Option<Type> {
        let (Some(x), Some(y)) = (a.referent(), b.referent()) else {
            return (a == b).then_some(a);
        };
        let heap = if self.extends(x, y) {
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
