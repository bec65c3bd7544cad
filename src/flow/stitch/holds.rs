//! The operands of a `yield`. Holding a virtual object is no reason to allocate it.
//!
//! A `yield` lists the references that closing the generator there would release. Releasing a
//! virtual object only releases its fields, so the generator can hold those in its place.

use rustc_hash::FxHashMap;

use super::region::Region;
use crate::ir::{Type, Value, Values};

impl Region<'_> {
    /// The yielded value and the held references, all real.
    pub(super) fn yield_operands(&mut self, args: &[Value]) -> Values {
        let yields = self.cx.module.generator_types(self.cx.func).map(|it| it.0);
        let mut operands: Values = yields.map(|ty| self.operand(args[0], ty)).into_iter().collect();
        let types = self.written_types.iter().copied();
        let listed: Vec<(Value, Type)> = args.iter().copied().zip(types).skip(1).collect();
        for (held, ty) in self.real_holds(&listed).unwrap_or(listed) {
            if self.body.as_const(held).is_none() {
                operands.push(self.operand(held, ty));
            }
        }
        operands
    }

    /// What releasing `holds` would release for real, each with the type that it is held
    /// at. There is no such list if a virtual object would outlive that.
    fn real_holds(&self, holds: &[(Value, Type)]) -> Option<Vec<(Value, Type)>> {
        let mut pending: Vec<(Value, Type)> = holds.iter().rev().copied().collect();
        let mut real: Vec<(Value, Type)> = Vec::new();
        let mut counts: FxHashMap<Value, u32> = FxHashMap::default();
        while let Some((held, ty)) = pending.pop() {
            let Some(object) = self.object(held) else {
                real.push((held, ty));
                continue;
            };
            let count = counts.entry(held).or_insert(object.count);
            *count = count.checked_sub(1).filter(|_| object.mirror.is_none())?;
            for (index, part) in object.parts.iter().enumerate().rev().filter(|_| *count == 0) {
                let ty = self.storage_of(object.shape, index).ty;
                let owned = part.value().filter(|_| self.cx.module.types.is_counted(ty));
                pending.extend(owned.map(|value| (value, ty)));
            }
        }
        counts.values().all(|&count| count == 0).then_some(real)
    }
}
