//! What is known about references: is one null, what is its type, where does it come from?
//!
//! The walk passes a reference around under one name, whatever casts it has been through, so that
//! all facts about an object meet in one place. An operation that needs a narrower static type
//! gets a *view*: a cast that the program made anyway, or else a new unchecked one.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use smallvec::smallvec;

use super::object::{Blueprint, Layout};
use super::output::Output;
use super::scoped::Scoped;
use crate::ir::{Const, HeapType, Op, Pos, Type, Value, ValueData, side_table};

/// Where an object comes from, as far as that tells it from others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Origin {
    #[default]
    Unknown,
    /// An allocating instruction.
    Site,
    /// Virtual objects that met at a join or a header.
    Merge,
}

/// What holds of a reference wherever it can be used.
#[derive(Clone, Copy, Default)]
struct Known {
    origin: Origin,
    nonnull: bool,
    /// The length of an array, if it is known and small.
    length: Option<u8>,
    exact: PackedOption<HeapType>,
}

/// What holds of a reference on some paths.
#[derive(Clone, Copy, Debug)]
pub(super) enum Fact {
    /// It is this constant: null, or a prebuilt object.
    Is(Value),
    NonNull,
    /// `is_instance` with this type gives this answer.
    Instance(Type, bool),
    /// The same reference under another static type. An unchecked cast proves nothing more.
    View(Value),
}

pub(super) struct References {
    known: SecondaryMap<Value, Known>,
    facts: Scoped<Fact>,
}

impl References {
    /// Nothing known, with room for so many `values`.
    pub fn new(values: usize) -> Self {
        Self { known: side_table(values), facts: Scoped::new(values) }
    }

    /// A variable for an object of type `ty`, in place of the one that `like` describes.
    pub fn name_object(
        &mut self,
        out: &mut Output<'_>,
        ty: HeapType,
        like: ValueData,
        origin: Origin,
        shape: Option<Blueprint>,
    ) -> Value {
        let static_type = match like.ty {
            Type::Ref(_) => Type::Ref(ty),
            Type::NonNull(_) => Type::NonNull(ty),
            pointer => pointer,
        };
        let name = out.add_value(static_type, like.name);
        let exact = if origin == Origin::Unknown { None } else { Some(ty) };
        let length = shape.filter(|it| it.layout == Layout::Array).map(|it| it.len as u8);
        self.known[name] = Known { origin, nonnull: true, length, exact: exact.into() };
        name
    }

    pub fn set_nonnull(&mut self, value: Value) {
        self.known[value].nonnull = true;
    }

    pub fn learn(&mut self, out: &Output<'_>, value: Value, fact: Fact) {
        self.facts.learn(out, value, fact);
    }

    pub fn origin(&self, value: Value) -> Origin {
        self.known[value].origin
    }

    pub fn length(&self, value: Value) -> Option<u8> {
        self.known[value].length
    }

    /// The constant that a branch has shown `value` to be, if there is one.
    pub fn as_constant(&self, out: &Output<'_>, value: Value) -> Option<Value> {
        self.facts
            .of(out, value)
            .find_map(|it| if let Fact::Is(constant) = it { Some(constant) } else { None })
    }

    pub fn is_nonnull(&self, out: &Output<'_>, value: Value) -> bool {
        self.known[value].nonnull
            || matches!(out.ty(value), Type::NonNull(_))
            || self.facts.of(out, value).any(|fact| match fact {
                Fact::NonNull => true,
                // Null passes every test for a nullable type, and fails every other.
                Fact::Instance(ty, truth) => truth == matches!(ty, Type::NonNull(_)),
                _ => false,
            })
    }

    fn exact_type(&self, out: &Output<'_>, value: Value) -> Option<HeapType> {
        match out.as_const(value) {
            Some(Const::Object(object)) => Some(out.module().prebuilt[object].ty),
            // A function from outside the module may be of a subtype of the one declared.
            Some(_) => None,
            None => self.known[value].exact.expand(),
        }
    }

    /// The result of `is_instance value, ty`, if it is known.
    pub fn is_instance(&self, out: &Output<'_>, value: Value, ty: Type) -> Option<bool> {
        let types = &out.module().types;
        let (heap, admits_null) = (ty.referent()?, matches!(ty, Type::Ref(_)));
        if out.as_const(value) == Some(Const::Null) {
            return Some(admits_null);
        }
        if let Some(exact) = self.exact_type(out, value) {
            return Some(types.extends(exact, heap));
        }
        let nonnull = self.is_nonnull(out, value);
        let (null_passes, null_fails) = (nonnull || admits_null, nonnull || !admits_null);
        let tested = self.facts.of(out, value).filter_map(|fact| match fact {
            Fact::Instance(ty, truth) => Some((ty, truth)),
            _ => None,
        });
        // The static type is one more test that has passed.
        tested.chain([(out.ty(value), true)]).find_map(|(known, passed)| {
            let bound = known.referent()?;
            if passed && types.extends(bound, heap) {
                return if null_passes { Some(true) } else { None };
            }
            // It failed a wider test, or passed one on another branch of the tree of types.
            if types.extends(heap, bound) != passed && null_fails { Some(false) } else { None }
        })
    }

    /// The static type of `value`, and those of its views.
    pub fn types(&self, out: &Output<'_>, value: Value) -> impl Iterator<Item = Type> {
        let view = |fact: Fact| if let Fact::View(view) = fact { Some(view) } else { None };
        [value].into_iter().chain(self.facts.of(out, value).filter_map(view)).map(|it| out.ty(it))
    }

    /// The real `value` under a static type that fits `ty`. A cast for that is put at `pos`.
    pub fn view(&mut self, out: &mut Output<'_>, value: Value, ty: Type, pos: Pos) -> Value {
        let fits = |value: Value| out.module().types.is_subtype(out.ty(value), ty);
        if fits(value) {
            return value;
        }
        for fact in self.facts.of(out, value) {
            if let Fact::View(view) = fact
                && fits(view)
            {
                return view;
            }
        }
        match (out.as_const(value), ty) {
            (Some(constant @ Const::Undef), _) | (Some(constant @ Const::Null), Type::Ref(_)) => {
                out.constant(ty, constant)
            }
            _ => {
                let view = out.add_value(ty, out.body().values[value].name);
                out.push(Op::CastPointer(ty), smallvec![value], &[view], false, pos);
                self.learn(out, value, Fact::View(view));
                view
            }
        }
    }
}
