//! A few figures about a body, to tell whether optimizing it gained anything.
//!
//! They ignore copies, jumps and the way variables are named, so a body that only went through
//! SSA and back has the profile that it was read with.

use crate::analysis::ControlFlow;
use crate::analysis::rarity::damping;
use crate::ir::{BlockData, Body, Func, Op, Pos, Prim};

#[derive(Clone, Debug, Default)]
pub(super) struct Profile {
    /// The operations that cost something.
    pub operations: usize,
    /// The loads, calls and divisions that are in a loop.
    pub work_in_loops: usize,
    pub sites: Vec<Site>,
}

/// An allocation or a direct call.
#[derive(Clone, Copy, Debug)]
pub(super) struct Site {
    pub pos: Pos,
    pub callee: Option<Func>,
    /// How often it is guessed to run in one call of its function.
    pub runs: f64,
}

impl Profile {
    pub(super) fn of(body: &Body) -> Self {
        let flow = ControlFlow::of(body);
        let mut profile = Self::default();
        let damping = damping(body, &flow);
        for &block in flow.cfg().order() {
            let BlockData { insts, term, .. } = &body.blocks[block];
            let last = term.op().map(|op| (op, term.pos));
            for (op, pos) in insts.iter().map(|inst| (inst.op, inst.pos)).chain(last) {
                if matches!(op, Op::SameAs | Op::Const | Op::Prim(Prim::BoolToI32)) {
                    continue;
                }
                profile.operations += 1;
                if is_real_work(op) && flow.loops().depth(block) > 0 {
                    profile.work_in_loops += 1;
                }
                let callee = if let Op::Call(callee) = op { Some(callee) } else { None };
                if callee.is_some() || op.is_allocation() {
                    let runs = flow.frequencies().block(block) * damping[block];
                    profile.sites.push(Site { pos, callee, runs });
                }
            }
        }
        profile
    }
}

fn is_real_work(op: Op) -> bool {
    match op {
        Op::Prim(prim) => prim.can_trap(),
        _ => matches!(op, Op::Call(_) | Op::CallIndirect(_)) || op.is_load(),
    }
}
