//! The terms of one span as an e-graph.
//!
//! Some earlier terms come along as *context*. Rules can see into them, and their values cost
//! nothing more, but they are never changed.

use egg::Id;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::function::Function;
use super::terms::{Span, is_term};
use crate::ir::{Block, Body, Inst, Module, Value};
use crate::region::{Analysis, Apply, EGraph, Node};

/// How many instructions and blocks before a window are searched for context.
const LOOK_BACK: usize = 32;
const MOST_CONTEXT: usize = 8;

/// An instruction of the window.
pub(super) struct Member {
    /// Its place in the block.
    pub index: usize,
    pub value: Value,
    pub class: Id,
    pub operands: SmallVec<[(Value, Id); 3]>,
    /// Something other than a term of the window reads it.
    pub is_root: bool,
}

/// A value that the window can read without computing it.
pub(super) struct Input {
    pub value: Value,
    pub class: Id,
    /// The first place in the block where it may be read.
    pub ready: usize,
    /// The last place where it can be read without a copy, since a loop variable shares a local
    /// with its next value.
    pub expires: usize,
}

pub(super) struct Window {
    pub block: Block,
    pub terms: Vec<Member>,
    pub inputs: Vec<Input>,
}

struct Loader<'a> {
    body: &'a Body,
    module: &'a Module,
    function: &'a Function,
    egraph: EGraph,
    classes: FxHashMap<Value, Id>,
    inputs: Vec<Input>,
}

impl Window {
    pub fn load(
        span: &Span,
        body: &Body,
        module: &Module,
        function: &Function,
        analysis: Analysis,
    ) -> (Self, EGraph) {
        let insts = &body.blocks[span.block].insts;
        let own = || span.range.clone().filter(|&at| is_term(&insts[at], body, module));
        let mut loader = Loader {
            body,
            module,
            function,
            egraph: EGraph::new(analysis),
            classes: FxHashMap::default(),
            inputs: Vec::new(),
        };
        for inst in loader.context(span, own().map(|at| &insts[at])) {
            let (class, _) = loader.add(inst);
            loader.inputs.push(Input::new(inst.results[0], class));
        }
        let mut inner_uses: FxHashMap<Value, u32> = FxHashMap::default();
        let mut terms = Vec::new();
        for index in own() {
            let (class, operands) = loader.add(&insts[index]);
            operands.iter().for_each(|&(value, _)| *inner_uses.entry(value).or_default() += 1);
            terms.push(Member {
                index,
                value: insts[index].results[0],
                class,
                operands,
                is_root: true,
            });
        }
        for term in &mut terms {
            term.is_root = function.uses[term.value] > *inner_uses.get(&term.value).unwrap_or(&0);
        }
        let Loader { mut egraph, inputs, .. } = loader;
        let mut window = Self { block: span.block, terms, inputs };
        window.time_inputs(function);
        egraph.rebuild();
        (window, egraph)
    }

    fn time_inputs(&mut self, function: &Function) {
        let place = |value: Value| -> Option<usize> {
            let home = function.definitions.block(value)?;
            let index = function.definitions.index(value).filter(|_| home == self.block)?;
            Some(index)
        };
        for input in &mut self.inputs {
            let reads =
                |term: &&Member| term.operands.iter().any(|operand| operand.0 == input.value);
            let readers = || self.terms.iter().filter(reads).map(|term| term.index);
            input.ready = place(input.value).map_or(0, |index| index + 1);
            if function.doubtful.contains(&input.value) {
                input.ready = readers().next().unwrap_or(input.ready);
            }
            if let Some(&next) = function.successors.get(&input.value)
                && let Some(home) = function.definitions.block(next)
                && function.flow.dominators().dominates(home, self.block)
            {
                input.expires = readers().chain(place(next)).max().unwrap_or(0);
            }
        }
    }
}

impl Input {
    fn new(value: Value, class: Id) -> Self {
        Self { value, class, ready: 0, expires: usize::MAX }
    }
}

impl<'a> Loader<'a> {
    /// The earlier terms that define an operand of the window's `own`, or that read only what
    /// those read. Each comes after the ones that it reads.
    fn context(&self, span: &Span, own: impl Iterator<Item = &'a Inst>) -> Vec<&'a Inst> {
        let Self { body, module, function, .. } = *self;
        let dominators = function.flow.dominators();
        let above = std::iter::successors(dominators.parent(span.block), |&b| dominators.parent(b));
        let earlier = (body.blocks[span.block].insts[..span.range.start].iter().rev())
            .chain(above.take(LOOK_BACK).flat_map(|block| body.blocks[block].insts.iter().rev()))
            .take(LOOK_BACK)
            .filter(|inst| is_term(inst, body, module) && function.is_intact(inst));
        let mut earlier: Vec<(&Inst, bool)> = earlier.map(|inst| (inst, false)).collect();

        let reads = |inst: &'a Inst| inst.args.iter().map(|&arg| function.resolve(arg));
        let mut known: Vec<Value> = own.flat_map(reads).collect();
        let mut room = MOST_CONTEXT;
        for (inst, taken) in &mut earlier {
            if room > MOST_CONTEXT / 2 && known.contains(&inst.results[0]) {
                known.extend(reads(inst));
                (*taken, room) = (true, room - 1);
            }
        }
        earlier.reverse();
        for (inst, taken) in earlier.iter_mut().filter(|(_, taken)| !taken) {
            if room > 0 && reads(inst).all(|v| body.as_const(v).is_some() || known.contains(&v)) {
                known.push(inst.results[0]);
                (*taken, room) = (true, room - 1);
            }
        }
        earlier.into_iter().filter_map(|(inst, taken)| taken.then_some(inst)).collect()
    }

    fn class(&mut self, value: Value) -> Id {
        *self.classes.entry(value).or_insert_with(|| {
            let ty = self.body.ty(value);
            if let Some(constant) = self.body.as_const(value) {
                return self.egraph.add(Node::Const(constant, ty));
            }
            let class = self.egraph.add(Node::Value(value, ty));
            self.inputs.push(Input::new(value, class));
            class
        })
    }

    /// Adds a term, and gives its class and its operands.
    fn add(&mut self, inst: &Inst) -> (Id, SmallVec<[(Value, Id); 3]>) {
        let operands: SmallVec<[(Value, Id); 3]> = (inst.args.iter())
            .map(|&arg| self.function.resolve(arg))
            .map(|value| (value, self.class(value)))
            .collect();
        let classes: SmallVec<[Id; 3]> = operands.iter().map(|operand| operand.1).collect();
        let result = inst.results[0];
        let apply =
            Apply::of_op(inst.op, &classes, self.body.ty(result), self.module, |_| classes[0])
                .expect("every term has an operator");
        let class = self.egraph.add(Node::Apply(apply.canonical()));
        self.classes.insert(result, class);
        (class, operands)
    }
}
