//! Loads a span, with the earlier computations that matter to it.
//!
//! Most come along as *context*. Rules can see into them, and their values cost nothing more, but
//! they are never changed. One that only this span needs is *borrowed* instead, and priced as if it
//! stood here. That is how `a*b + a*c` is factored when the products come before a branch.

use super::function::Function;
use super::load::{Loader, Traps};
use super::terms::{Span, is_computation, is_pure};
use super::window::Window;
use crate::ir::{Block, Body, Inst, Module, Value};
use crate::region::{Analysis, EGraph};

/// How many instructions and blocks before a window are searched.
const LOOK_BACK: usize = 32;
const MOST_TAKEN: usize = 8;

pub(super) struct Surroundings<'a> {
    span: &'a Span,
    body: &'a Body,
    module: &'a Module,
    function: &'a Function,
    earlier: Vec<(Block, &'a Inst)>,
    borrowed: Vec<Value>,
}

impl<'a> Surroundings<'a> {
    pub fn find(
        span: &'a Span,
        body: &'a Body,
        module: &'a Module,
        function: &'a Function,
    ) -> Self {
        let earlier = earlier(span, body, module, function);
        let borrowed = borrowed(span, &earlier, body, module, function);
        Self { span, body, module, function, earlier, borrowed }
    }

    /// The earlier instructions, and then those of the span.
    pub fn insts(&self) -> impl Iterator<Item = &'a Inst> + Clone {
        self.earlier.iter().map(|it| it.1).chain(self.span.insts(self.body))
    }

    /// Whether the span is in a loop, and some computation has an operand from before that.
    pub fn reads_invariant(&self) -> bool {
        let Self { span, body, module, function, .. } = *self;
        let Some((around, _)) = function.way_out(span.block) else { return false };
        let computations = self.insts().filter(|inst| is_computation(inst, body, module));
        let operands = computations.flat_map(|inst| &inst.args).map(|&arg| function.resolve(arg));
        operands
            .filter(|&it| body.as_const(it).is_none())
            .any(|it| function.is_invariant(it, around))
    }

    /// The window of the span, and its graph.
    pub fn load(&self, analysis: Analysis) -> (Window, EGraph) {
        let Self { span, body, module, function, .. } = *self;
        let resolve = |value: Value| function.resolve(value);
        let mut loader = Loader::new(module, body, span.block, analysis, Traps::Opaque, &resolve);
        for &(_, inst) in &self.earlier {
            if self.borrowed.contains(&inst.results[0]) {
                loader.add_borrowed(span.range.start, inst);
            } else {
                loader.add_context(inst);
            }
        }
        span.range.clone().zip(span.insts(body)).for_each(|(index, inst)| loader.add(index, inst));
        let (window, egraph, _) = loader.finish();
        (window, egraph)
    }
}

/// The earlier computations that define an operand in `span`, or that read only what those read.
/// Each comes with its block, and after the ones that it reads.
fn earlier<'a>(
    span: &Span,
    body: &'a Body,
    module: &Module,
    function: &Function,
) -> Vec<(Block, &'a Inst)> {
    let dominators = function.flow.dominators();
    let insts = |block: Block| {
        &body.blocks[block].insts
            [..if block == span.block { span.range.start } else { body.blocks[block].insts.len() }]
    };
    let blocks = std::iter::successors(Some(span.block), |&block| dominators.parent(block));
    let before = blocks
        .take(LOOK_BACK)
        .flat_map(|block| insts(block).iter().rev().map(move |inst| (block, inst)));
    let is_usable = |(_, inst): &(Block, &Inst)| {
        is_computation(inst, body, module) && !function.is_removed(inst.results[0])
    };
    let mut found: Vec<_> =
        before.take(LOOK_BACK).filter(is_usable).map(|it| (it, false)).collect();
    let reads = |inst: &'a Inst| inst.args.iter().map(|&arg| function.resolve(arg));
    let mut known: Vec<Value> = span.insts(body).iter().flat_map(reads).collect();
    let mut room = MOST_TAKEN;
    for ((_, inst), taken) in &mut found {
        if room > MOST_TAKEN / 2 && known.contains(&inst.results[0]) {
            known.extend(reads(inst));
            (*taken, room) = (true, room - 1);
        }
    }
    found.reverse();
    for ((_, inst), taken) in found.iter_mut().filter(|(_, taken)| !taken) {
        if room > 0 && reads(inst).all(|it| body.as_const(it).is_some() || known.contains(&it)) {
            known.push(inst.results[0]);
            (*taken, room) = (true, room - 1);
        }
    }
    found.into_iter().filter(|it| it.1).map(|it| it.0).collect()
}

/// The results among `earlier` that nothing on a path through `span` needs, but for its computations.
fn borrowed(
    span: &Span,
    earlier: &[(Block, &Inst)],
    body: &Body,
    module: &Module,
    function: &Function,
) -> Vec<Value> {
    let flow = &function.flow;
    let own = span.insts(body).iter();
    let mut readers: Vec<&Inst> = own.filter(|inst| is_computation(inst, body, module)).collect();
    let mut borrowed = Vec::new();
    for &(home, inst) in earlier.iter().rev() {
        let value = inst.results[0];
        let count =
            |inst: &Inst| inst.args.iter().filter(|&&arg| function.resolve(arg) == value).count();
        let here: usize = readers.iter().map(|inst| count(inst)).sum();
        // Sinking will move it to the other arms of a branch, if they still need it.
        let is_arm = |block: Block| flow.cfg().predecessors(block).eq([home]);
        let others = body.blocks[home]
            .term
            .successors()
            .take(2)
            .filter(|&it| it != span.block && is_arm(it) && is_arm(span.block));
        let aside: usize =
            others.flat_map(|it| body.blocks[it].insts.iter().take(LOOK_BACK)).map(count).sum();
        let is_read_by_context =
            || earlier.iter().any(|it| count(it.1) > 0 && !borrowed.contains(&it.1.results[0]));
        if here > 0
            && function.uses[value] as usize <= here + aside
            && is_pure(inst, body, module)
            && flow.loops().innermost(home) == flow.loops().innermost(span.block)
            && !is_read_by_context()
        {
            borrowed.push(value);
            readers.push(inst);
        }
    }
    borrowed
}
