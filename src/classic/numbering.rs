//! Value numbering over the dominator tree, as in Briggs, Cooper and Simpson's "Value Numbering".
//!
//! Blocks are visited in preorder, so an entry that does not dominate the current block never will
//! again. It is overwritten, and no scope has to be popped.

use std::collections::hash_map::Entry;

use cranelift_entity::packed_option::PackedOption;
use rustc_hash::FxHashMap;

use super::substitute::substitute;
use crate::analysis::Dominators;
use crate::ir::{Block, Body, Module, Op, Value};

/// An operator and up to three operands.
type Expression = (Op, [PackedOption<Value>; 3]);

/// Replaces each operation by an equal one that dominates it, and returns whether there were any.
pub(super) fn number_values(body: &mut Body, module: &Module, dominators: &Dominators) -> bool {
    let mut computed: FxHashMap<Expression, (Value, Block)> = FxHashMap::default();
    computed.reserve(body.size());
    substitute(body, dominators, |body, block, inst| {
        if inst.args.len() > 3 || !inst.op.effects(module).is_functional() {
            return None;
        }
        let mut operands = std::array::from_fn(|at| inst.args.get(at).copied().into());
        if inst.op.is_commutative() && inst.args[0] > inst.args[1] {
            operands.swap(0, 1);
        }
        let result = inst.results[0];
        match computed.entry((inst.op, operands)) {
            Entry::Occupied(entry)
                if dominators.dominates(entry.get().1, block)
                    && body.ty(entry.get().0) == body.ty(result) =>
            {
                Some(entry.get().0)
            }
            entry => {
                entry.insert_entry((result, block));
                None
            }
        }
    })
}
