//! Checks every integer of a run against the bounds that the optimizer claims for it.

use eggress::Optimizer;
use eggress::ir::{Body, Bounds, Const, Func, Inst, Module, Op, Pos, Signature, Type, Value};

use crate::generate::WATCHERS;

/// A program as the optimizer rewrote it, in which each value that has bounds is shown to a watcher
/// together with the number of its claim.
pub struct Watched {
    pub module: Module,
    pub claims: Vec<Bounds>,
}

impl Watched {
    pub fn new(original: &Module, optimizer: &Optimizer) -> Self {
        let mut module = original.clone();
        let watchers = WATCHERS
            .map(|(name, ty)| (ty, module.declare(name, Signature::new([ty, Type::I64], []))));
        let mut claims = Vec::new();
        for func in module.bodies().map(|(func, _)| func).collect::<Vec<Func>>() {
            let (mut body, bounds) = optimizer.bounds(&module, func).unwrap();
            watch(&mut body, &watchers, |value| {
                claims.push(*bounds.get(&value)?);
                Some(claims.len() as i64 - 1)
            });
            module.funcs[func].body = Some(body);
        }
        Self { module, claims }
    }
}

/// Calls a watcher after the definition of each value that has a `claim`.
fn watch(body: &mut Body, watchers: &[(Type, Func)], mut claim: impl FnMut(Value) -> Option<i64>) {
    let mut calls = |body: &mut Body, values: &[Value]| -> Vec<Inst> {
        let call = |&value: &Value| {
            let watcher = watchers.iter().find(|it| it.0 == body.ty(value))?.1;
            let number = body.constant(Type::I64, Const::I64(claim(value)?));
            Some(Inst::new(Op::Call(watcher), &[value, number], &[], Pos::default()))
        };
        values.iter().filter_map(call).collect()
    };
    for block in body.blocks.keys() {
        let params = body.blocks[block].params.clone();
        let mut insts = calls(body, &params);
        for inst in std::mem::take(&mut body.blocks[block].insts) {
            let after = calls(body, &inst.results);
            insts.push(inst);
            insts.extend(after);
        }
        body.blocks[block].insts = insts;
    }
}
