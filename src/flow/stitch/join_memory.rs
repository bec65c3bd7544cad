//! What is known about real objects after a join: the cells that every edge knows.
//!
//! If one arm stores 1 in `p.x` and the other 2, then `p.x` holds a new parameter, to which they pass
//! 1 and 2. Most such parameters are never read, and go with the dead code.

use super::engine::Engine;
use super::guesses::Route;
use super::memory::{Cell, Memory};
use super::merge::{Merge, Tuple};
use super::versions::Address;
use super::walk::Arrival;
use crate::ir::{Effects, Op, Value, ValueData};

impl<E: Engine> Merge<'_, '_, '_, E> {
    /// If the block starts with a load whose answer some edges know, runs it on the other edges.
    pub fn anticipate_loads(&mut self) {
        let (input, module) = (self.walk.input, self.walk.out.module());
        let insts =
            input.body.blocks[self.block].insts.iter().take(input.cx.budgets.walk.look_ahead);
        for inst in insts.take_while(|inst| !inst.op.effects(module).intersects(Effects::WRITES)) {
            let (Op::GetField(_), &[old]) = (inst.op, &inst.args[..]) else { continue };
            let Some(object) = self.walk.visited_value(old) else { continue };
            let at = self.walk.step(self.source).address(inst.op, &[object]);
            let knows = |edge: &Arrival| edge.state.memory.get(at).is_some();
            if self.state.objects.contains_key(&object)
                || !self.edges.iter().any(knows)
                || input.may_be_undefined(old)
            {
                continue;
            }
            let mut others = self.edges.iter_mut().filter(|edge| !knows(edge));
            if others.all(|edge| self.walk.on_edge(edge, |walk| walk.is_nonnull(object))) {
                for edge in self.edges.iter_mut().filter(|edge| !knows(edge)) {
                    self.walk.on_edge(edge, |walk| {
                        walk.step(self.source).load(inst.op, &[object], None)
                    });
                }
            }
        }
    }

    /// The cells that every edge knows, also those of objects that became a parameter.
    pub fn merge_memory(&mut self) -> Memory {
        let first = self.edges[0].state.memory.clone();
        let mut renamed = self.params.clone();
        renamed.retain(|(_, tuple)| self.walk.out.ty(tuple[0]).referent().is_some());
        if renamed.is_empty()
            && self.edges.iter().all(|edge| edge.state.memory.is_shared_with(&first))
        {
            return first;
        }
        let mut cells = Vec::with_capacity(first.cells().len());
        for cell in first.cells() {
            cells.extend(self.merge_cell(cell, cell.at, |_| cell.at));
            for (param, tuple) in
                renamed.iter().filter(|(_, tuple)| cell.at.object == tuple[0].into())
            {
                let of = |object: Value| Address { object: object.into(), ..cell.at };
                cells.extend(self.merge_cell(cell, of(*param), |edge| of(tuple[edge])));
            }
        }
        let clock = self.edges.iter().fold(first.clock, |all, it| all.meet(it.state.memory.clock));
        first.with(cells, clock, |slot, head| {
            self.edges.iter().all(|it| it.state.memory.head(slot) == Some(head))
        })
    }

    fn merge_cell(
        &mut self,
        first: &Cell,
        at: Address,
        on_edge: impl Fn(usize) -> Address,
    ) -> Option<Cell> {
        let others = self.edges.iter().enumerate().skip(1);
        let mut tuple = Tuple::from_elem(first.value, 1);
        let mut is_one_store = at == first.at;
        for (index, edge) in others {
            let cell = edge.state.memory.get(on_edge(index))?;
            tuple.push(cell.value);
            is_one_store &= cell.store == first.store;
        }
        let like = ValueData {
            ty: self.walk.out.module().storage(at.slot).ty,
            name: None,
            constant: None,
        };
        let value = self.merge(tuple, like, Route::of(first.value), true)?;
        let store = if is_one_store { first.store } else { None.into() };
        Some(Cell { at, value, store, age: first.age })
    }
}
