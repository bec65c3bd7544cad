//! The code on both sides of an unboxed call. Each side takes objects apart and rebuilds them, and
//! the next walk over the regions removes what it has rebuilt.

use rustc_hash::FxHashMap;

use super::code::Code;
use super::either::Spread;
use super::key::{Key, Part, Passing, Rest, either_types, storage};
use crate::analysis::webs::Shape;
use crate::calls::Site;
use crate::calls::diamond::{Arm, choose};
use crate::ir::{Block, Body, Const, Exit, Func, Inst, Module, Op, Pos, Type, Value, Values};

/// Makes `body`, a copy of the callee's, take what `key` says. Returns its former parameters.
pub(super) fn wrap_params(body: &mut Body, key: &Key, module: &Module) -> Vec<Value> {
    let wholes = std::mem::take(&mut body.params);
    let mut code = Code::new(body, module, module.funcs[key.callee].pos);
    for (&passing, &whole) in key.args.iter().zip(&wholes) {
        let parts = receive(&mut code, passing, whole, &wholes);
        code.body.params.extend(parts);
    }
    let entry = code.body.entry();
    code.body.blocks[entry].insts.splice(..0, code.insts);
    wholes
}

/// Makes `body` return what `key` says. `wholes` are its former parameters, and `either` has the
/// values for a result that is passed in that way.
pub(super) fn wrap_returns(
    body: &mut Body,
    key: &Key,
    module: &Module,
    wholes: &[Value],
    either: &Spread,
) {
    for block in body.blocks.keys() {
        let term = body.blocks[block].term.clone();
        if term.exit != Exit::Return {
            continue;
        }
        let mut code = Code::new(body, module, term.pos);
        let mut values = Values::new();
        for (&passing, &whole) in key.results.iter().zip(&term.args) {
            match passing {
                Passing::Either(..) => values.extend(either[&block].iter().copied()),
                _ => values.extend(send(&mut code, &[passing], &[whole])),
            }
        }
        values.extend(key.written.iter().map(|it| code.load(wholes[it.arg], it.shape, it.index)));
        let data = &mut code.body.blocks[block];
        data.insts.append(&mut code.insts);
        (data.term.args, data.term.implicit) = (values, false);
    }
}

/// Runs `edit` while each return uses the arguments that [`wrap_returns`] is yet to read there.
pub(super) fn with_written_live<T>(
    body: &mut Body,
    key: &Key,
    wholes: &[Value],
    edit: impl FnOnce(&mut Body) -> T,
) -> T {
    fn returned(body: &mut Body) -> impl Iterator<Item = &mut Values> {
        let terms = body.blocks.values_mut().map(|block| &mut block.term);
        terms.filter(|term| term.exit == Exit::Return).map(|term| &mut term.args)
    }
    returned(body).for_each(|args| args.extend(key.written.iter().map(|it| wholes[it.arg])));
    let result = edit(body);
    returned(body).for_each(|args| args.truncate(key.results.len()));
    result
}

/// Makes each of `calls`, which are in layout order, call the given copy.
pub(crate) fn redirect_calls(body: &mut Body, calls: &[(Site, Key, Func)], module: &Module) {
    let mut landings = Vec::new();
    let code = Code::new(body, module, Pos::default());
    let mut caller = Caller { code, choices: FxHashMap::default() };
    for in_block in calls.chunk_by(|a, b| a.0.block == b.0.block) {
        let block = in_block[0].0.block;
        let mut old = std::mem::take(&mut caller.code.body.blocks[block].insts).into_iter();
        let mut passed = 0;
        for (site, key, copy) in in_block {
            caller.code.insts.extend(old.by_ref().take(site.index - passed));
            passed = site.index + 1;
            match old.next() {
                Some(call) => caller.redirect_instruction(&call, key, *copy),
                None => landings.extend(caller.redirect_terminator(block, key, *copy)),
            }
        }
        caller.code.insts.extend(old);
        caller.code.body.blocks[block].insts = std::mem::take(&mut caller.code.insts);
    }
    let mut choices = caller.choices;
    for (landing, insts) in landings {
        body.blocks[landing].insts.splice(..0, insts);
    }
    for block in body.blocks.keys() {
        for index in (0..body.blocks[block].insts.len()).rev() {
            let result = body.blocks[block].insts[index].results.first();
            if let Some((flag, arms)) = result.and_then(|result| choices.remove(result)) {
                choose(body, block, index, flag, arms);
            }
        }
    }
}

struct Caller<'a> {
    code: Code<'a>,
    /// The results that need a branch, with its condition and arms. Until then, a placeholder
    /// defines each.
    choices: FxHashMap<Value, (Value, [Arm; 2])>,
}

impl Caller<'_> {
    fn redirect_instruction(&mut self, call: &Inst, key: &Key, copy: Func) {
        self.code.pos = call.pos;
        let args = send(&mut self.code, &key.args, &call.args);
        let at = self.code.insts.len();
        self.code.emit(Op::Call(copy), &args, &[]);
        self.code.insts[at].results = self.take_results(key, &call.args, &call.results);
    }

    /// Returns the success landing, if there is one, and what it has to begin with.
    fn redirect_terminator(
        &mut self,
        block: Block,
        key: &Key,
        copy: Func,
    ) -> Option<(Block, Vec<Inst>)> {
        self.code.pos = self.code.body.blocks[block].term.pos;
        let wholes = self.code.body.blocks[block].term.args.clone();
        let args = send(&mut self.code, &key.args, &wholes);
        let term = &mut self.code.body.blocks[block].term;
        term.args = args;
        if let Exit::Try(op) | Exit::TailCall(op) = &mut term.exit {
            *op = Op::Call(copy);
        }
        let landing = term.successors().next()?;
        let at = self.code.insts.len();
        let results = std::mem::take(&mut self.code.body.blocks[landing].params);
        self.code.body.blocks[landing].params = self.take_results(key, &wholes, &results).to_vec();
        Some((landing, self.code.insts.split_off(at)))
    }

    /// Rebuilds `results` and updates `args` from new variables, which it returns.
    fn take_results(&mut self, key: &Key, args: &[Value], results: &[Value]) -> Values {
        let mut received = Values::new();
        let declared = &self.code.module.signature(key.callee).results;
        for ((&passing, &whole), &ty) in key.results.iter().zip(results).zip(declared) {
            received.extend(match passing {
                Passing::Either(shape, rest) => self.take_either(shape, rest, ty, whole),
                _ => receive(&mut self.code, passing, whole, args),
            });
        }
        for &Part { arg, shape, index } in &key.written {
            let value = self.code.part_variable(shape, index);
            self.code.store(args[arg], shape, index, value);
            received.push(value);
        }
        received
    }

    /// Defines `whole`, which is declared as a `ty`, from the variables that it returns.
    fn take_either(&mut self, shape: Shape, rest: Rest, ty: Type, whole: Value) -> Values {
        let code = &mut self.code;
        let types = either_types(code.module, shape, rest, ty);
        let received: Values = types.iter().map(|&ty| code.body.add_value(ty, None)).collect();
        let parts = &received[types.len() - shape.parts..];
        if rest == Rest::Nothing {
            code.allocate(shape, parts, whole);
            return received;
        }
        let start = code.insts.len();
        let narrow = |(index, &part): (usize, &Value)| {
            code.cast(part, storage(code.module, shape, index).ty)
        };
        let parts: Values = parts.iter().enumerate().map(narrow).collect();
        let value = code.body.import(code.body.values[whole]);
        code.allocate(shape, &parts, value);
        let made = Arm { insts: code.insts.split_off(start), value };
        let value = match rest {
            Rest::Any => code.cast(received[1], ty),
            _ => code.body.constant(ty, Const::zero(ty)),
        };
        let other = Arm { insts: code.insts.split_off(start), value };
        code.emit(Op::SameAs, &[value], &[whole]);
        self.choices.insert(whole, (received[0], [made, other]));
        received
    }
}

/// The values to pass for `wholes`.
fn send(code: &mut Code<'_>, passings: &[Passing], wholes: &[Value]) -> Values {
    let mut sent = Values::new();
    for (&passing, &whole) in passings.iter().zip(wholes) {
        match passing {
            Passing::Whole | Passing::Either(..) => sent.push(whole),
            Passing::Parts(shape, _) => {
                sent.extend((0..shape.parts).map(|index| code.load(whole, shape, index)));
            }
            Passing::SameAs(_) => {}
        }
    }
    sent
}

/// Defines `whole` from the variables that it returns, or from one of `args`.
fn receive(code: &mut Code<'_>, passing: Passing, whole: Value, args: &[Value]) -> Values {
    let mut parts = Values::new();
    match passing {
        Passing::Whole | Passing::Either(..) => parts.push(whole),
        Passing::Parts(shape, _) => {
            parts.extend((0..shape.parts).map(|index| code.part_variable(shape, index)));
            code.allocate(shape, &parts, whole);
        }
        Passing::SameAs(arg) => {
            code.emit(Op::CastPointer(code.body.ty(whole)), &[args[arg]], &[whole]);
        }
    }
    parts
}
