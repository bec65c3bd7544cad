//! Turning a function's last call of itself into a jump to its start.
//!
//! The call may be followed by one associative and commutative operation, as in `n * f(n - 1)`.
//! The other operands then gather in an accumulator, which every return applies.

use crate::flow::Context;
use crate::ir::{
    Block, BlockData, Body, Const, Edge, Effects, Exit, Inst, Op, Prim, Terminator, Type, Value,
    Values,
};

/// A block that ends in a call of its own function.
struct Site {
    block: Block,
    /// The place of the call among the instructions, unless it is the terminator.
    call: Option<usize>,
    /// The instruction that combines the result with another value, its operator and that value.
    combine: Option<(usize, Prim, Value)>,
}

/// Makes a loop of tail recursion.
pub(crate) fn loop_tail_recursion(body: &mut Body, cx: Context<'_>) -> bool {
    if cx.module.funcs[cx.func].generator {
        return false;
    }
    let mut sites: Vec<Site> = body.blocks.keys().filter_map(|b| site(body, b, cx)).collect();
    // Nothing can be applied to the result of another function's tail call.
    let leaves = |exit: Exit| matches!(exit, Exit::TailCall(op) if op != Op::Call(cx.func));
    let operator = if body.blocks.values().any(|block| leaves(block.term.exit)) {
        None
    } else {
        sites.iter().find_map(|site| Some(site.combine?.1))
    };
    sites.retain(|site| site.combine.is_none_or(|(_, prim, _)| Some(prim) == operator));
    if sites.is_empty() {
        return false;
    }

    let mut params = std::mem::take(&mut body.params);
    body.params = params.iter().map(|&param| body.import(body.values[param])).collect();
    let mut start: Values = body.params[..].into();
    let accumulator = operator.map(|prim| {
        let ty = cx.module.signature(cx.func).results[0];
        start.push(body.constant(ty, identity(prim, ty)));
        params.push(body.add_value(ty, Some("accumulator".into())));
        (prim, params[params.len() - 1])
    });
    let header = body.entry();
    body.blocks[header].params = params;
    for site in &sites {
        jump_back(body, site, accumulator);
    }
    if let Some(accumulator) = accumulator {
        for block in body.blocks.keys() {
            if body.blocks[block].term.exit == Exit::Return {
                let result = body.blocks[block].term.args[0];
                body.blocks[block].term.args[0] = accumulate(body, block, accumulator, result);
            }
        }
    }
    let (entry, header) = (body.entry(), body.add_entry());
    let pos = body.blocks[header].term.pos;
    body.blocks[entry].term = Terminator::jump(Edge { target: header, args: start }, pos);
    true
}

fn site(body: &Body, block: Block, cx: Context<'_>) -> Option<Site> {
    let BlockData { insts, term, .. } = &body.blocks[block];
    let own_call = Op::Call(cx.func);
    if term.exit == Exit::TailCall(own_call) {
        return Some(Site { block, call: None, combine: None });
    }
    let returned = returned(body, term)?;
    let call = insts.iter().rposition(|inst| inst.op.effects(cx.module) != Effects::NONE)?;
    let results = &insts[call].results;
    if insts[call].op != own_call {
        return None;
    }
    let mut users =
        (call + 1..insts.len()).filter(|&at| insts[at].args.iter().any(|it| results.contains(it)));
    let Some(user) = users.next() else {
        return (returned == *results).then_some(Site { block, call: Some(call), combine: None });
    };
    let Inst { op: Op::Prim(prim), args, results: combined, .. } = &insts[user] else {
        return None;
    };
    let other = *args.iter().find(|it| !results.contains(it))?;
    let is_last = user + 1 == insts.len() && returned == *combined && results.len() == 1;
    (is_last && matches!(prim, Prim::Add | Prim::Mul | Prim::And | Prim::Or | Prim::Xor))
        .then_some(Site { block, call: Some(call), combine: Some((user, *prim, other)) })
}

/// What is returned after `term`, if nothing else happens first.
fn returned(body: &Body, term: &Terminator) -> Option<Values> {
    match term.exit {
        Exit::Return => Some(term.args.clone()),
        Exit::Jump => {
            let Edge { target, args } = &term.edges[0];
            let BlockData { params, insts, term, .. } = &body.blocks[*target];
            let passed =
                |it: &Value| params.iter().position(|p| p == it).map_or(*it, |at| args[at]);
            (insts.is_empty() && term.exit == Exit::Return)
                .then(|| term.args.iter().map(passed).collect())
        }
        _ => None,
    }
}

fn jump_back(body: &mut Body, site: &Site, accumulator: Option<(Prim, Value)>) {
    let data = &mut body.blocks[site.block];
    if let Some((at, ..)) = site.combine {
        data.insts.remove(at);
    }
    let (mut args, pos) = match site.call.map(|at| data.insts.remove(at)) {
        Some(call) => (call.args, call.pos),
        None => (data.term.args.clone(), data.term.pos),
    };
    args.extend(accumulator.map(|accumulator| match site.combine {
        Some((.., other)) => accumulate(body, site.block, accumulator, other),
        None => accumulator.1,
    }));
    body.blocks[site.block].term = Terminator::jump(Edge { target: body.entry(), args }, pos);
}

fn accumulate(body: &mut Body, block: Block, (prim, sum): (Prim, Value), other: Value) -> Value {
    let result = body.import(body.values[sum]);
    let data = &mut body.blocks[block];
    data.insts.push(Inst::new(prim, &[sum, other], &[result], data.term.pos));
    result
}

/// The operand that makes `prim` give its other operand.
fn identity(prim: Prim, ty: Type) -> Const {
    let bits = match prim {
        Prim::Mul => 1,
        Prim::And => -1,
        _ => 0,
    };
    Const::int(ty, bits).unwrap_or(Const::Bool(bits != 0))
}
