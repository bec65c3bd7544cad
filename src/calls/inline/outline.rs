//! The hot part of a function, for inlining: a copy that calls others in place of its rare paths.
//!
//! A *cold part* is a rare block with all that it dominates. So nothing that it defines is used
//! outside, but by way of an edge. It has one way out: to one block, or out of the function.

use cranelift_entity::{EntityRef, SecondaryMap};

use crate::analysis::possibly_undefined;
use crate::analysis::{ControlFlow, Dominators};
use crate::budgets::Budgets;
use crate::calls::Program;
use crate::ir::{
    Block, BlockData, Body, Edge, Exit, Form, Func, Inst, Module, Op, Signature, Terminator, Type,
    Value, Values,
};

pub(in crate::calls) struct ColdPart {
    /// The first dominates the others.
    blocks: Vec<Block>,
    /// The variables that it uses and does not define, and the parameters of its first block.
    inputs: Vec<Value>,
    way_out: WayOut,
    /// By how many operations a call is shorter.
    pub spared: usize,
}

enum WayOut {
    /// It ends in a trap or an exception.
    None,
    Return,
    /// A call that is not a tail call would make the stack grow where it did not.
    TailCall,
    /// Each argument for this block is a value from outside the part, or else one of its results.
    Join(Block, Vec<Option<Value>>),
}

/// The cold parts of `body`, the code of `func`. None lies in another.
pub(in crate::calls) fn cold_parts(
    func: Func,
    body: &Body,
    module: &Module,
    budgets: &Budgets,
) -> Vec<ColdPart> {
    let is_hot = module.entries(func).is_some_and(|entries| entries > 0.0);
    if !is_hot || module.funcs[func].generator || !budgets.profiled.outlined.admits(body.size()) {
        return Vec::new();
    }
    let (flow, undefined) = (ControlFlow::of(body), possibly_undefined(body));
    // Not every value that a variable can hold may be passed, and a call would have to own a count.
    let can_cross = |value: &Value| {
        let ty = body.ty(*value);
        !undefined.contains(value)
            && !matches!(ty, Type::Opaque(_))
            && ty.referent().is_none_or(|heap| !module.types[heap].counted)
    };
    let (mut parts, mut rest) = (Vec::new(), &flow.dominators().preorder()[1..]);
    while let Some(&head) = rest.first() {
        let mut skipped = 1;
        if flow.frequencies().block(head) < budgets.profiled.cold
            && let Some(part) = ColdPart::at(body, flow.dominators(), head)
            && let results = part.results(body)
            && part.spared >= budgets.profiled.least_spared
            && part.inputs.iter().chain(&results).all(can_cross)
            && part.inputs.len().max(results.len()) <= budgets.unbox.values
            && (results.len() < 2 || module.target.multiple_results)
        {
            skipped = part.blocks.len();
            parts.push(part);
        }
        rest = &rest[skipped..];
    }
    parts
}

impl ColdPart {
    fn at(body: &Body, dominators: &Dominators, head: Block) -> Option<Self> {
        let blocks = dominators.subtree(head).to_vec();
        let data = || blocks.iter().map(|&block| &body.blocks[block]);
        let mut is_own: SecondaryMap<Value, bool> = SecondaryMap::new();
        data().flat_map(BlockData::defs).for_each(|value| is_own[value] = true);
        let is_inside = |edge: &Edge| dominators.dominates(head, edge.target);
        let exits: Vec<&Edge> =
            data().flat_map(|it| &it.term.edges).filter(|edge| !is_inside(edge)).collect();
        let ends = |exit: fn(Exit) -> bool| data().any(|it| exit(it.term.exit));
        let (returns, tail_calls) =
            (ends(|it| it == Exit::Return), ends(|it| matches!(it, Exit::TailCall(_))));
        let way_out = match exits.first() {
            None if tail_calls => WayOut::TailCall,
            None if returns => WayOut::Return,
            None => WayOut::None,
            Some(first)
                if returns || tail_calls || exits.iter().any(|it| it.target != first.target) =>
            {
                return None;
            }
            Some(first) => {
                let common = |(at, &arg): (usize, &Value)| {
                    (!is_own[arg] && exits.iter().all(|it| it.args[at] == arg)).then_some(arg)
                };
                WayOut::Join(first.target, first.args.iter().enumerate().map(common).collect())
            }
        };
        let mut inputs = Vec::new();
        for BlockData { insts, term, .. } in data() {
            inputs.extend(insts.iter().flat_map(|inst| &inst.args).chain(&term.args));
            for edge in &term.edges {
                inputs.extend(if is_inside(edge) {
                    edge.args.clone()
                } else {
                    way_out.given(&edge.args)
                });
            }
        }
        inputs.retain(|&value| !is_own[value] && body.as_const(value).is_none());
        inputs.extend(&body.blocks[head].params);
        inputs.sort_unstable();
        inputs.dedup();
        let size: usize = data().map(|it| it.insts.len() + 1).sum();
        let spared = size.saturating_sub(2 + inputs.len());
        Some(Self { blocks, inputs, way_out, spared })
    }

    /// The variables of the join that it gives values to.
    fn results(&self, body: &Body) -> Values {
        match self.way_out {
            WayOut::Join(join, _) => self.way_out.given(&body.blocks[join].params),
            _ => Values::new(),
        }
    }

    /// Its blocks as the code of a function.
    fn to_body(&self, from: &Body) -> Body {
        let mut body = Body::default();
        body.form = Form::Ssa;
        let mut places: SecondaryMap<Block, Option<Block>> = SecondaryMap::new();
        (1..).zip(&self.blocks).for_each(|(at, &block)| places[block] = Some(Block::new(at)));
        let mut renamed: SecondaryMap<Value, Option<Value>> = SecondaryMap::new();
        let head = &from.blocks[self.blocks[0]];
        let mut start = Edge::from(Block::new(1));
        body.params = self.inputs.iter().map(|&input| body.import(from.values[input])).collect();
        for (&input, &param) in self.inputs.iter().zip(&body.params) {
            if !head.params.contains(&input) {
                renamed[input] = Some(param);
            }
        }
        let passed = head.params.iter().filter_map(|param| self.inputs.binary_search(param).ok());
        start.args = passed.map(|at| body.params[at]).collect();
        let entry = body.add_block(None);
        body.blocks[entry].term = Terminator::jump(start, head.term.pos);

        let exit = Block::new(self.blocks.len() + 1);
        let mut blocks: Vec<BlockData> =
            self.blocks.iter().map(|&block| from.blocks[block].clone()).collect();
        blocks[0].catch = None;
        for edge in blocks.iter_mut().flat_map(|block| &mut block.term.edges) {
            match places[edge.target] {
                Some(place) => edge.target = place,
                None => *edge = Edge::new(exit, &self.way_out.given(&edge.args)),
            }
        }
        blocks.into_iter().for_each(|block| body.import_block(block, from, &mut renamed));
        if let WayOut::Join(..) = self.way_out {
            let params: Vec<Value> =
                self.results(from).iter().map(|&it| body.import(from.values[it])).collect();
            let term = Terminator::new(Exit::Return, &params, [], head.term.pos);
            body.blocks.push(BlockData { params, term, ..BlockData::default() });
        }
        body
    }

    /// Replaces it with a call of `cold`, which gives values of the types `results`.
    fn replace(&self, body: &mut Body, cold: Func, results: &[Type]) {
        let results: Values = results.iter().map(|&ty| body.add_value(ty, None)).collect();
        let head = &mut body.blocks[self.blocks[0]];
        let (op, pos) = (Op::Call(cold), head.insts.first().map_or(head.term.pos, |it| it.pos));
        head.insts = vec![Inst::new(op, &self.inputs, &results, pos)];
        head.term = match &self.way_out {
            WayOut::None => Terminator::new(Exit::Unreachable, &[], [], pos),
            WayOut::Return => Terminator::new(Exit::Return, &results, [], pos),
            WayOut::TailCall => {
                head.insts.clear();
                Terminator::new(Exit::TailCall(op), &self.inputs, [], pos)
            }
            WayOut::Join(join, common) => {
                let mut results = results.into_iter();
                let args: Values =
                    common.iter().filter_map(|it| it.or_else(|| results.next())).collect();
                Terminator::jump(Edge::new(*join, &args), pos)
            }
        };
    }
}

impl WayOut {
    /// Those of `values`, one for each parameter of the join, that are results of the part.
    fn given(&self, values: &[Value]) -> Values {
        let Self::Join(_, common) = self else { return Values::new() };
        values
            .iter()
            .zip(common)
            .filter(|(_, common)| common.is_none())
            .map(|(&it, _)| it)
            .collect()
    }
}

/// Adds the hot part of `func` to the program, and a function for each of its cold parts.
pub(in crate::calls) fn outline(program: &mut Program<'_>, func: Func) -> Option<Func> {
    let whole = program.module.funcs[func].body.clone()?;
    let (mut hot, name) = (whole.clone(), program.module.funcs[func].name);
    let signature = program.module.signature(func).clone();
    let mut is_dropped: SecondaryMap<Block, bool> = SecondaryMap::new();
    for part in cold_parts(func, &whole, program.module, program.budgets) {
        let results = match part.way_out {
            WayOut::Return | WayOut::TailCall => signature.results.clone(),
            _ => whole.types_of(&part.results(&whole)).to_vec(),
        };
        let own = Signature::new(whole.types_of(&part.inputs).to_vec(), results.clone());
        let cold = program.declare_copy(func, &format!("{name}.cold"), own);
        let function = &mut program.module.funcs[cold];
        (function.cold, function.noinline) = (true, true);
        program.install(cold, part.to_body(&whole));
        part.replace(&mut hot, cold, &results);
        part.blocks[1..].iter().for_each(|&block| is_dropped[block] = true);
    }
    hot.reorder(&whole.blocks.keys().filter(|&block| !is_dropped[block]).collect::<Vec<Block>>());
    let copy = program.declare_copy(func, &format!("{name}.hot"), signature);
    program.install(copy, hot);
    Some(copy)
}
