//! The analyses of one control-flow graph that passes which move code consult together.

use crate::analysis::{Cfg, Dominators, Frequencies, Loops};
use crate::ir::Body;

/// Valid for as long as no block and no edge changes.
pub(super) struct Shape {
    pub(super) cfg: Cfg,
    pub(super) dominators: Dominators,
    pub(super) loops: Loops,
    pub(super) frequencies: Frequencies,
}

impl Shape {
    pub(super) fn compute(body: &Body) -> Self {
        let cfg: Cfg = Cfg::compute(body);
        let dominators: Dominators = Dominators::compute(&cfg);
        let loops: Loops = Loops::compute(&cfg, &dominators);
        let frequencies: Frequencies = Frequencies::compute(body, &cfg, &dominators, &loops);
        Self { cfg, dominators, loops, frequencies }
    }
}
