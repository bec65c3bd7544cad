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
        let before = insts.len();
        insts.retain_mut(|inst| {
            inst.args.iter_mut().for_each(|arg| update(&replacements, arg));
            let [result] = inst.results[..] else { return true };
            visit(body, block, inst).map(|value| replacements[result] = value.into()).is_none()
        });
        changed |= insts.len() < before;
        body.blocks[block].insts = insts;
        body.blocks[block].term.uses_mut().for_each(|used| update(&replacements, used));
    }
    changed
}
