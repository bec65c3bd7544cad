//! Questions about references: are two the same, is one null, what is its type?
//!
//! Values are numbered in the order they are made, and of two that are both in scope the smaller
//! was computed first. So a new object differs from every value with a smaller number.

use super::facts::Fact;
use super::memory::Address;
use super::region::{Origin, Region};
use crate::ir::{Const, HeapType, Op, Prim, Slot, Type, Value};

impl Region<'_> {
    pub fn is_nonnull(&self, value: Value) -> bool {
        self.info[value].nonnull
            || matches!(self.body.ty(value), Type::NonNull(_))
            || self.facts_of(value).any(|fact| match fact {
                Fact::NonNull => true,
                Fact::Instance(ty, truth) => truth == matches!(ty, Type::NonNull(_)),
                _ => false,
            })
    }

    pub(super) fn exact_type(&self, value: Value) -> Option<HeapType> {
        match self.body.as_const(value) {
            Some(Const::Object(object)) => Some(self.cx.module.prebuilt[object].ty),
            // A function from outside the module may be of a subtype of the one declared.
            Some(_) => None,
            None => self.info[value].exact.expand(),
        }
    }

    /// The result of `is_instance value, ty`, if it is known.
    pub fn is_instance(&self, value: Value, ty: Type) -> Option<bool> {
        let types = &self.cx.module.types;
        let (heap, admits_null) = (ty.referent()?, matches!(ty, Type::Ref(_)));
        if self.body.as_const(value) == Some(Const::Null) {
            return Some(admits_null);
        }
        if let Some(exact) = self.exact_type(value) {
            return Some(types.extends(exact, heap));
        }
        let nonnull = self.is_nonnull(value);
        let tested = self.facts_of(value).filter_map(|fact| match fact {
            Fact::Instance(ty, truth) => Some((ty, truth)),
            _ => None,
        });
        tested.chain([(self.body.ty(value), true)]).find_map(|(known, truth)| {
            let bound = known.referent()?;
            if !truth {
                (types.extends(heap, bound) && (nonnull || !admits_null)).then_some(false)
            } else if types.extends(bound, heap) {
                (nonnull || admits_null).then_some(true)
            } else {
                (!types.extends(heap, bound) && (nonnull || !admits_null)).then_some(false)
            }
        })
    }

    /// Whether two references surely differ, two pointers are into different objects, or two
    /// integers are unequal.
    pub fn are_distinct(&self, a: Value, b: Value) -> bool {
        if !self.body.ty(a).is_pointer() {
            return matches!((self.displaced(a), self.displaced(b)), ((x, i), (y, j)) if x == y && i != j);
        }
        let (a, b) = (self.base(a), self.base(b));
        let is_mirror =
            |value: Value| self.object(value).is_some_and(|object| object.mirror.is_some());
        let is_new = |value: Value| self.info[value].origin != Origin::Unknown;
        match (self.body.as_const(a), self.body.as_const(b)) {
            _ if a == b => false,
            (Some(Const::Undef), _) | (_, Some(Const::Undef)) => false,
            (Some(x), Some(y)) => x != y,
            (Some(Const::Null), _) => self.is_nonnull(b),
            (_, Some(Const::Null)) => self.is_nonnull(a),
            _ if is_mirror(a) || is_mirror(b) => false,
            (Some(_), _) => is_new(b),
            (_, Some(_)) => is_new(a),
            _ => is_new(a.max(b)) || self.object(a.min(b)).is_some(),
        }
    }

    /// An integer as a value, or none, plus a constant.
    fn displaced(&self, value: Value) -> (Option<Value>, Option<Const>) {
        match (self.body.as_const(value), self.info[value].definition) {
            (Some(constant), _) if constant != Const::Undef => (None, Some(constant)),
            (_, Some((Op::Prim(Prim::Add), a, b))) if self.int(b).is_some() => {
                (Some(a), self.body.as_const(b))
            }
            (_, Some((Op::Prim(Prim::Add), a, b))) if self.int(a).is_some() => {
                (Some(b), self.body.as_const(a))
            }
            _ => (Some(value), Some(Const::zero(self.body.ty(value)))),
        }
    }

    /// Whether two addresses in one slot may be the same location.
    pub(super) fn may_alias(&self, a: Address, b: Address) -> bool {
        let differ = |x: Option<Value>, y: Option<Value>| {
            x.zip(y).is_some_and(|(x, y)| self.are_distinct(x, y))
        };
        // Two pointers may be into one array at different offsets, so their indices do not compare.
        let comparable = a.object == b.object || !matches!(a.slot, Slot::Cell(_));
        !(differ(a.object.expand(), b.object.expand())
            || comparable && differ(a.index.expand(), b.index.expand()))
    }
}
