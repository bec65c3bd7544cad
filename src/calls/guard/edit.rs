//! The tests and the direct calls that go before an indirect call. SSA is kept throughout.

use crate::calls::Site;
use crate::flow::loops::landing_for;
use crate::ir::{
    Block, BlockData, Body, Const, Edge, Exit, Func, Inst, Module, Op, Pos, Prim, Terminator, Type,
    Value, Values,
};

/// Something that, where it is true, shows which function is called.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Test {
    /// This value, such as a table index or a method table, is this constant.
    Equals(Value, Const),
    /// This parameter of this block was given the target as a constant.
    Passed(Block, usize),
    /// This value is not null. If it is, the call traps.
    NotNull(Value),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Guard {
    pub test: Test,
    pub target: Func,
    /// How often a profile expects the test to pass, and to fail.
    pub taken: Option<[u64; 2]>,
}

/// An indirect call, and the guards to try before it.
#[derive(Clone, Debug)]
pub(crate) struct Guarded {
    pub block: Block,
    /// Its place among the instructions; their number, if it is the terminator.
    pub index: usize,
    pub guards: Vec<Guard>,
}

impl Guarded {
    /// The call, as if it were one of `callee`. Its last argument is still the selector.
    pub(super) fn site(&self, callee: Func) -> Site {
        Site { block: self.block, index: self.index, callee }
    }
}

/// Guards `calls`, which are in layout order.
pub(crate) fn add_guards(body: &mut Body, calls: &[Guarded], module: &Module) {
    // Going backwards keeps the places of the other calls valid.
    for call in calls.iter().rev() {
        let (term, mut block) = (isolate(body, call), call.block);
        for guard in &call.guards {
            let condition = condition(body, block, guard, module, term.pos);
            let (direct, next) = (repeat(body, &term, Some(guard.target)), body.add_block(None));
            let edges = [direct.into(), next.into()];
            let mut branch = Terminator::new(Exit::Branch, &[condition], edges, term.pos);
            if let Some((heat, taken)) = module.heat.as_ref().zip(guard.taken) {
                heat.weigh(&mut branch, &taken);
            }
            body.blocks[block].term = branch;
            block = next;
        }
        let fallback = repeat(body, &term, None);
        body.blocks[block].term = Terminator::jump(fallback, term.pos);
        if call.guards.iter().any(|guard| matches!(guard.test, Test::NotNull(_))) {
            end_in_trap(body, fallback, module);
        }
        term.successors().for_each(|landing| body.blocks[landing].catch = None);
    }
}

/// Takes the call out of its block, as a `Try` or a tail call. An instruction becomes a `Try` with
/// no handler.
fn isolate(body: &mut Body, call: &Guarded) -> Terminator {
    if call.index == body.blocks[call.block].insts.len() {
        return std::mem::take(&mut body.blocks[call.block].term);
    }
    let rest = body.split_block(call.block, call.index + 1);
    let Inst { op, args, results, pos, .. } = body.blocks[call.block].insts.remove(call.index);
    body.blocks[rest].params = results.to_vec();
    Terminator::new(Exit::Try(op), &args, [rest.into()], pos)
}

/// A new block that makes `call`, to `target` if there is one, and goes on as that does.
fn repeat(body: &mut Body, call: &Terminator, target: Option<Func>) -> Block {
    let mut term = call.clone();
    if let (Some(target), Exit::Try(op) | Exit::TailCall(op)) = (target, &mut term.exit) {
        *op = Op::Call(target);
        term.args.pop();
    }
    if let (Exit::Try(op), [only]) = (term.exit, &term.edges[..]) {
        let block = landing_for(body, only.target);
        let data = &mut body.blocks[block];
        let results = std::mem::take(&mut data.params);
        data.insts.push(Inst::new(op, &term.args, &results, term.pos));
        data.term.pos = term.pos;
        return block;
    }
    for edge in &mut term.edges {
        edge.target = landing_for(body, edge.target);
    }
    body.blocks.push(BlockData { term, ..BlockData::default() })
}

/// Says that the call in `block` does not come back, so that it counts as an error.
fn end_in_trap(body: &mut Body, block: Block, module: &Module) {
    let pos = body.blocks[block].term.pos;
    let trap = Terminator::new(Exit::Unreachable, &[], [], pos);
    let term = std::mem::replace(&mut body.blocks[block].term, trap);
    if let Some(op @ Op::CallIndirect(ty)) = term.op() {
        let types = module.types.signature(ty).into_iter().flat_map(|it| &it.results);
        let results: Values = types.map(|&ty| body.add_value(ty, None)).collect();
        body.blocks[block].insts.push(Inst::new(op, &term.args, &results, pos));
    }
}

/// The outcome of the test of `guard`, at the end of `block`.
fn condition(body: &mut Body, block: Block, guard: &Guard, module: &Module, pos: Pos) -> Value {
    let outcome = body.add_value(Type::Bool, None);
    let (op, args): (Op, Values) = match guard.test {
        Test::Equals(value, constant) => {
            let ty = module.type_of(constant).unwrap_or(body.ty(value));
            let op = if ty.referent().is_some() { Op::PtrEq } else { Prim::Eq.into() };
            (op, [value, body.constant(ty, constant)][..].into())
        }
        Test::NotNull(value) => (Op::IsInstance(body.ty(value).non_null()), [value][..].into()),
        Test::Passed(join, at) => {
            let truths = [false, true].map(|it| body.constant(Type::Bool, Const::Bool(it)));
            let Body { blocks, values, .. } = body;
            for Edge { target, args } in blocks.values_mut().flat_map(|it| &mut it.term.edges) {
                if *target == join {
                    let is_target = values[args[at]].constant == Some(Const::Func(guard.target));
                    args.push(truths[usize::from(is_target)]);
                }
            }
            blocks[join].params.push(outcome);
            return outcome;
        }
    };
    body.blocks[block].insts.push(Inst::new(op, &args, &[outcome], pos));
    outcome
}
