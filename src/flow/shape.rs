//! The analyses of one control-flow graph that passes which move code consult together.

use crate::analysis::{Cfg, Dominators, Frequencies, Loops};
use crate::ir::Body;

/// Valid for as long as no block and no edge changes.
pub(crate) struct Shape {
    pub(crate) cfg: Cfg,
    pub(crate) dominators: Dominators,
    pub(crate) loops: Loops,
    pub(crate) frequencies: Frequencies,
}

impl Shape {
    pub(crate) fn compute(body: &Body) -> Self {
        let cfg = Cfg::compute(body);
        let dominators = Dominators::compute(&cfg);
        let loops = Loops::compute(&cfg, &dominators);
        let frequencies = Frequencies::compute(body, &cfg, &dominators, &loops);
        Self { cfg, dominators, loops, frequencies }
    }
}
