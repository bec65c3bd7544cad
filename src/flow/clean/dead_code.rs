//! Dead code, by mark and sweep, so that values which only feed each other go too.
//!
//! Every terminator stays, and with it every loop. So do the parameters of landings.

use cranelift_entity::EntityRef;

use super::params::retain_params;
use crate::analysis::Cfg;
use crate::analysis::summaries::cannot_trap;
use crate::ir::{Block, Body, Exit, Inst, Module, Op, Value};

/// Removes the instructions and parameters that nothing observable depends on, and returns whether
/// there were any. Every block must be reachable.
pub(crate) fn remove_dead_code(body: &mut Body, module: &Module, cfg: &Cfg) -> bool {
    sweep(body, cfg, |body, inst| must_run(body, module, inst))
}

/// Whether `inst` has to run even if its results are unused.
#[inline]
pub(crate) fn must_run(body: &Body, module: &Module, inst: &Inst) -> bool {
    inst.effects(module).is_observable()
        && !(matches!(inst.op, Op::Prim(_)) && cannot_trap(body, inst.op, &inst.args))
}

/// What else becomes live with a value.
#[derive(Clone, Copy)]
enum Source {
    Nothing,
    Inst(Block, u32),
    Param(Block, u32),
}

struct Marks {
    live: Vec<bool>,
    sources: Vec<Source>,
    pending: Vec<Source>,
}

impl Marks {
    #[inline]
    fn mark(&mut self, value: Value) {
        if !std::mem::replace(&mut self.live[value.index()], true) {
            match self.sources[value.index()] {
                Source::Nothing => {}
                source => self.pending.push(source),
            }
        }
    }

    /// Marks the operands of `inst` if it has a live result, or else remembers it for later.
    #[inline]
    fn visit(&mut self, inst: &Inst, is_root: impl FnOnce() -> bool, source: Source) {
        if inst.results.iter().any(|result| self.live[result.index()]) || is_root() {
            inst.args.iter().for_each(|&arg| self.mark(arg));
        } else {
            inst.results.iter().for_each(|result| self.sources[result.index()] = source);
        }
    }

    fn mark_args(&mut self, body: &Body, cfg: &Cfg, block: Block, at: u32) {
        for edge in cfg.incoming(block) {
            let args = &edge.edge(body).args;
            if let Some(&arg) = args.get(at as usize) {
                self.mark(arg);
            }
        }
    }
}

/// Removes what no terminator and no instruction chosen by `is_root` depends on.
pub(crate) fn sweep(body: &mut Body, cfg: &Cfg, is_root: impl Fn(&Body, &Inst) -> bool) -> bool {
    let mut marks = Marks {
        live: vec![false; body.values.len()],
        sources: vec![Source::Nothing; body.values.len()],
        pending: Vec::new(),
    };
    // Going backwards meets most uses before their definitions, which spares them the worklist.
    let mut doubtful = Vec::new();
    for &block in cfg.order().iter().rev() {
        let data = &body.blocks[block];
        data.term.args.iter().for_each(|&arg| marks.mark(arg));
        if let Exit::Try(_) = data.term.exit {
            let landed = data.term.successors().flat_map(|landing| &body.blocks[landing].params);
            landed.for_each(|&param| marks.mark(param));
        }
        let mut in_doubt = false;
        for (at, inst) in data.insts.iter().enumerate().rev() {
            let is_root = || {
                let stays = is_root(body, inst);
                in_doubt |= !stays;
                stays
            };
            marks.visit(inst, is_root, Source::Inst(block, at as u32));
        }
        if in_doubt {
            doubtful.push(block);
        }
        for (at, param) in (0..).zip(&data.params) {
            if marks.live[param.index()] {
                marks.mark_args(body, cfg, block, at);
            } else {
                marks.sources[param.index()] = Source::Param(block, at);
            }
        }
    }
    while let Some(source) = marks.pending.pop() {
        match source {
            Source::Nothing => {}
            Source::Param(block, at) => marks.mark_args(body, cfg, block, at),
            Source::Inst(block, at) => {
                body.blocks[block].insts[at as usize].args.iter().for_each(|&arg| marks.mark(arg));
            }
        }
    }

    let is_live = |value: Value| marks.live[value.index()];
    let mut changed = retain_params(body, cfg, is_live);
    for block in doubtful {
        let mut insts = std::mem::take(&mut body.blocks[block].insts);
        let before = insts.len();
        insts.retain(|inst| inst.results.iter().copied().any(is_live) || is_root(body, inst));
        changed |= insts.len() < before;
        body.blocks[block].insts = insts;
    }
    changed
}
