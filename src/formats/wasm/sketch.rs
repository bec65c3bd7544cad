//! A few figures about a body, to tell whether optimizing it gained anything.
//!
//! They ignore copies, jumps and the way variables are named, so a body that only went through
//! SSA and back has the sketch that it was read with.

use cranelift_entity::SecondaryMap;

use crate::analysis::ControlFlow;
use crate::analysis::rarity::damping;
use crate::ir::{Body, Func, Op, Pos, Prim};
use crate::profile::Profile;

#[derive(Clone, Debug, Default)]
pub(super) struct Sketch {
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

impl Sketch {
    pub(super) fn of(body: &Body) -> Self {
        let flow = ControlFlow::of(body);
        let mut sketch = Self::default();
        // Counts from a profile need no correcting.
        let is_counted = body.blocks.values().any(|block| block.term.taken.is_some());
        let damping =
            if is_counted { SecondaryMap::with_default(1.0) } else { damping(body, &flow) };
        for &block in flow.cfg().order() {
            for (op, pos) in body.blocks[block].placed_operators() {
                if matches!(op, Op::SameAs | Op::Const | Op::Prim(Prim::BoolToI32)) {
                    continue;
                }
                sketch.operations += 1;
                if is_real_work(op) && flow.loops().depth(block) > 0 {
                    sketch.work_in_loops += 1;
                }
                let callee = if let Op::Call(callee) = op { Some(callee) } else { None };
                if callee.is_some() || op.is_allocation() {
                    let runs = flow.frequencies().block(block) * damping[block];
                    sketch.sites.push(Site { pos, callee, runs });
                }
            }
        }
        sketch
    }

    /// The same, of code as it was read, with how often `profile` saw each site run in so many `entries`.
    pub(super) fn counted(&self, profile: &Profile, entries: f64) -> Self {
        let counted = |&site: &Site| {
            let counts = if site.callee.is_some() { &profile.calls } else { &profile.allocations };
            Site {
                runs: counts.get(&site.pos).map_or(0.0, |&runs| runs as f64 / entries.max(1.0)),
                ..site
            }
        };
        Self { sites: self.sites.iter().map(counted).collect(), ..*self }
    }
}

fn is_real_work(op: Op) -> bool {
    match op {
        Op::Prim(prim) => prim.can_trap(),
        _ => matches!(op, Op::Call(_) | Op::CallIndirect(_)) || op.is_load(),
    }
}
