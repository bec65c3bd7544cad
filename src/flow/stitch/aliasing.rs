//! Whether two references are one object, and whether two addresses are one location.
//!
//! Values are numbered in the order they are made, and of two that are both in scope the smaller
//! was computed first. So a new object differs from every value with a smaller number. A virtual
//! object, unless it mirrors a real one, differs from every other value, since nothing else has it.

use super::objects::Objects;
use super::output::Output;
use super::ranges::Ranges;
use super::references::{Origin, References};
use super::versions::Address;
use crate::ir::{Const, Op, Prim, Slot, Value};

#[derive(Clone, Copy)]
pub(super) struct Aliasing<'w, 'a> {
    pub out: &'w Output<'a>,
    pub refs: &'w References,
    pub ranges: &'w Ranges,
    pub objects: &'w Objects<'a>,
}

impl Aliasing<'_, '_> {
    /// Whether two references surely differ, two pointers are into different objects, or two
    /// integers are unequal.
    pub fn are_distinct(&self, a: Value, b: Value) -> bool {
        if !self.out.ty(a).is_pointer() {
            let ((x, i), (y, j)) = (self.displaced(a), self.displaced(b));
            if x == y {
                return i != j;
            }
            return Ranges::covers(self.out.ty(a))
                && self.ranges.order(self.out, a, b).implies(Prim::Ne);
        }
        let (a, b) = (self.out.base(a), self.out.base(b));
        let is_mirror =
            |value: Value| self.objects.get(value).is_some_and(|object| object.mirror.is_some());
        let is_new = |value: Value| self.refs.origin(value) != Origin::Unknown;
        match (self.out.as_const(a), self.out.as_const(b)) {
            _ if a == b => false,
            (Some(Const::Undef), _) | (_, Some(Const::Undef)) => false,
            (Some(x), Some(y)) => x != y,
            (Some(Const::Null), _) => self.refs.is_nonnull(self.out, b),
            (_, Some(Const::Null)) => self.refs.is_nonnull(self.out, a),
            _ if is_mirror(a) || is_mirror(b) => false,
            (Some(_), _) => is_new(b),
            (_, Some(_)) => is_new(a),
            _ => is_new(a.max(b)) || self.objects.get(a.min(b)).is_some(),
        }
    }

    /// An integer as a value, or none, plus a constant.
    fn displaced(&self, value: Value) -> (Option<Value>, Option<Const>) {
        match (self.out.as_const(value), self.out.definition(value)) {
            (Some(constant), _) if constant != Const::Undef => (None, Some(constant)),
            (_, Some((Op::Prim(Prim::Add), a, b))) if self.out.int(b).is_some() => {
                (Some(a), self.out.as_const(b))
            }
            (_, Some((Op::Prim(Prim::Add), a, b))) if self.out.int(a).is_some() => {
                (Some(b), self.out.as_const(a))
            }
            _ => (Some(value), Some(Const::zero(self.out.ty(value)))),
        }
    }

    /// Whether two addresses in one slot may be the same location.
    pub fn may_alias(&self, a: Address, b: Address) -> bool {
        let differ = |x: Option<Value>, y: Option<Value>| {
            x.zip(y).is_some_and(|(x, y)| self.are_distinct(x, y))
        };
        // Two pointers may be into one array at different offsets, so their indices do not compare.
        let comparable = a.object == b.object || !matches!(a.slot, Slot::Cell(_));
        !(differ(a.object.expand(), b.object.expand())
            || comparable && differ(a.index.expand(), b.index.expand()))
    }
}
