//! The walk that every scalar pass makes: definitions before uses, replacing as it goes.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;

use crate::analysis::Dominators;
use crate::ir::{Block, Body, Inst, Value};

/// Shows each instruction that has one result to `visit`, with its operands up to date. If that
/// answers with a value, the instruction goes and the value takes the place of its result.
///
/// Returns whether any instruction went.
pub(super) fn substitute(
    body: &mut Body,
    dominators: &Dominators,
    mut visit: impl FnMut(&mut Body, Block, &mut Inst) -> Option<Value>,
) -> bool {
    let mut replacements = body.value_table();
    let update = |replacements: &SecondaryMap<Value, PackedOption<Value>>, used: &mut Value| {
        *used = replacements[*used].expand().unwrap_or(*used);
    };
    let mut changed = false;
    for &block in dominators.preorder() {
        let mut insts = std::mem::take(&mut body.blocks[block].insts);
        insts.retain_mut(|inst| {
            if changed {
                inst.args.iter_mut().for_each(|arg| update(&replacements, arg));
            }
            let [result] = inst.results[..] else { return true };
            let Some(value) = visit(body, block, inst) else { return true };
            (replacements[result], changed) = (value.into(), true);
            false
        });
        body.blocks[block].insts = insts;
        if changed {
            body.blocks[block].term.uses_mut().for_each(|used| update(&replacements, used));
        }
    }
    changed
}
