//! Which immutable slots no call can change.
//!
//! An immutable field may get its one initializing store late, even in a callee. Only where every
//! such store goes to an object that the same frame allocated does the field survive all calls.

use cranelift_entity::EntitySet;
use rustc_hash::FxHashSet;

use crate::ir::{Body, Module, Slot, Value};

/// The immutable slots that some code initializes in an object that another frame may already see.
pub(super) fn initialized_late(module: &Module) -> FxHashSet<Slot> {
    let mut late = FxHashSet::default();
    if !module.target.initializing_stores {
        return late;
    }
    for (func, body) in module.bodies() {
        let mut foreign = None;
        for inst in body.insts().filter(|inst| inst.op.is_store()) {
            let slot = inst.op.slot(&module.types);
            let Some(slot) = slot.filter(|&slot| !module.storage(slot).mutable) else { continue };
            let foreign = foreign.get_or_insert_with(|| foreign_values(body));
            if module.funcs[func].generator || foreign.contains(inst.args[0]) {
                late.insert(slot);
            }
        }
    }
    late
}

/// The values that may hold something other than an object which `body` allocated itself.
fn foreign_values(body: &Body) -> EntitySet<Value> {
    let mut foreign = EntitySet::new();
    let constants = body.values.keys().filter(|&value| body.as_const(value).is_some());
    let params = body.blocks.values().flat_map(|block| &block.params).chain(&body.params);
    let others = body.insts().filter(|inst| !inst.op.is_allocation());
    foreign.extend(constants.chain(params.chain(others.flat_map(|inst| &inst.results)).copied()));
    foreign
}
