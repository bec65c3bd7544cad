//! What operations may do, given the whole module.

use cranelift_entity::EntitySet;
use rustc_hash::FxHashSet;

use crate::ir::{Body, Effects, Module, Op, Slot, Value};

/// The effects of a module's calls.
#[derive(Clone, Debug, Default)]
pub struct Summaries {
    /// Immutable slots that some code initializes in an object that another frame may already see.
    initialized_late: FxHashSet<Slot>,
}

impl Summaries {
    /// The summaries of `module`. They stay true as it is optimized.
    pub fn compute(module: &Module) -> Self {
        let mut initialized_late: FxHashSet<Slot> = FxHashSet::default();
        for (func, body) in module.bodies() {
            let mut foreign: Option<EntitySet<Value>> = None;
            for inst in body.insts().filter(|inst| inst.op.is_store()) {
                let Some(slot) = inst.op.slot(&module.types) else { continue };
                if !module.storage(slot).mutable
                    && (module.funcs[func].generator
                        || foreign
                            .get_or_insert_with(|| foreign_values(body))
                            .contains(inst.args[0]))
                {
                    initialized_late.insert(slot);
                }
            }
        }
        Self { initialized_late }
    }

    /// The most that `op` may do.
    pub fn effects(&self, module: &Module, op: Op) -> Effects {
        op.effects(module)
    }

    /// Whether `op`, a call or an opaque operator, may change `slot` in an object that exists
    /// before it runs.
    pub fn may_write(&self, module: &Module, op: Op, slot: Slot) -> bool {
        self.effects(module, op).intersects(Effects::WRITES) && !self.is_frozen(module, slot)
    }

    /// Whether `slot` is only ever written by the frame that allocated the object.
    pub fn is_frozen(&self, module: &Module, slot: Slot) -> bool {
        !module.storage(slot).mutable && !self.initialized_late.contains(&slot)
    }
}

/// The values that may hold something other than an object which `body` allocated itself.
fn foreign_values(body: &Body) -> EntitySet<Value> {
    let mut foreign: EntitySet<Value> = EntitySet::new();
    let constants = body.values.keys().filter(|&value| body.as_const(value).is_some());
    let params = body.blocks.values().flat_map(|block| &block.params).chain(&body.params);
    let results =
        body.insts().filter(|inst| !inst.op.is_allocation()).flat_map(|inst| &inst.results);
    for value in constants.chain(params.chain(results).copied()) {
        foreign.insert(value);
    }
    foreign
}
