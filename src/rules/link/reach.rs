//! Where a rule may bring in a call.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

use crate::analysis::call_graph::{addresses, operators, static_addresses};
use crate::ir::{Effects, Func, Module, Op};

/// The functions that cannot run during a call of one of `pending`, unless the host calls them.
pub(super) fn beyond_reach(module: &Module, mut pending: Vec<Func>) -> SecondaryMap<Func, bool> {
    let mut is_beyond = SecondaryMap::new();
    if pending.is_empty() {
        return is_beyond;
    }
    module.funcs.keys().for_each(|func| is_beyond[func] = true);
    // Whatever a table holds counts as exported.
    let exported = module.funcs.keys().filter(|&func| module.funcs[func].exported);
    let taken = module.bodies().flat_map(|(_, body)| addresses(body));
    let exposed: Vec<Func> = taken.chain(static_addresses(module)).chain(exported).collect();
    let mut followed = FxHashSet::default();
    while let Some(func) = pending.pop() {
        let is_new = std::mem::take(&mut is_beyond[func]);
        let (true, Some(body)) = (is_new, &module.funcs[func].body) else { continue };
        for op in operators(body).filter(|&op| followed.insert(op)) {
            match op {
                Op::Call(callee) => pending.push(callee),
                _ if Op::ON_GENERATORS.contains(&op) => {
                    pending.extend(module.funcs.keys().filter(|&it| module.funcs[it].generator));
                }
                _ if op.effects(module) != Effects::ALL => {}
                Op::CallIndirect(ty) => {
                    pending.extend(exposed.iter().filter(|&&it| module.may_reach(ty, it)))
                }
                Op::Opaque(opaque) => {
                    let operands = module.opaques[opaque].signature.params.len();
                    let fits = |it: &&Func| module.signature(**it).params.len() + 1 == operands;
                    pending.extend(exposed.iter().filter(fits));
                }
                _ => {}
            }
        }
    }
    is_beyond
}
