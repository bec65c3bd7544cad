//! Operations on many elements at once. A short one need not make a virtual array real.

use super::engine::{Bulk, Element, Engine};
use super::step::Step;
use crate::ir::{HeapType, Op, Value, ValueData, Values};

impl<E: Engine> Step<'_, '_, E> {
    /// The array that an element and a length in `args` make, if its elements can be listed.
    pub fn list(&mut self, ty: HeapType, args: &[Value], data: ValueData) -> Option<Value> {
        let length: usize = self.at.out.int(args[1])?.try_into().ok()?;
        if length > self.at.input.cx.budgets.walk.listed {
            return None;
        }
        Some(self.allocate(Op::NewArray(ty), &vec![args[0]; length], data))
    }

    /// Fills an array of type `to`, or copies into it from one of type `from`, by the stores that
    /// the engine makes of that, if any. They have no results.
    ///
    /// The whole operation traps before it writes anything. So no store may trap, and all loads
    /// come first. Those trap just if it does, unless there are none. Where the stores may be out of
    /// bounds, the first and the last place are loaded too.
    pub fn split(
        &mut self,
        args: &[Value],
        to: HeapType,
        from: Option<HeapType>,
    ) -> Option<Values> {
        let (array, source) = (args[0], args[2]);
        let count = self.at.out.int(args[args.len() - 1])?;
        let spares_source = from.is_some() && self.at.is_virtual(source);
        let is_exact = from.is_none() || count > 0 || self.holds(source, args[3], count);
        let fits = self.holds(array, args[1], count);
        let pays = fits && self.at.is_virtual(array) || spares_source && (fits || count > 0);
        if !pays || !is_exact {
            return None;
        }
        let element = self.at.module().types.element(from.unwrap_or(to))?.ty;
        let stores =
            self.engine.split(&mut self.at, Bulk { is_copy: from.is_some(), args, element })?;
        // No array is so long that both ends are in it and the indices between them wrap.
        if !fits && !self.at.module().target.unchecked {
            for &(end, _) in stores.first().into_iter().chain(stores.last()) {
                self.load(Op::GetItem(to), &[array, end], None);
            }
        }
        let value = |&(_, element): &(Value, Element)| match element {
            Element::Given(value) => value,
            Element::Loaded(index) => {
                self.load(Op::GetItem(from.unwrap_or(to)), &[source, index], None)
            }
        };
        let values: Values = stores.iter().map(value).collect();
        for (&(index, _), value) in stores.iter().zip(values) {
            self.store(Op::SetItem(to), &[array, index, value]);
        }
        Some(Values::new())
    }

    /// Whether `array` is known to have `count` elements from `index` on.
    fn holds(&self, array: Value, index: Value, count: i64) -> bool {
        let known = self.at.out.int(index).zip(self.at.refs.length(array));
        known.is_some_and(|(index, length)| {
            index >= 0 && count >= 0 && index + count <= length.into()
        })
    }
}
