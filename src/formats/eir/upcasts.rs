//! Makes every conversion to a supertype a `same_as`, so that all other types agree exactly.

use super::infer::exit_types;
use crate::ir::{Block, Body, Exit, Func, Inst, Module, Op, Pos, Type, Value, Values};

/// The same program, in which only `same_as` gives or takes a value under a wider type.
pub(super) fn spelled_out(module: &Module) -> Module {
    let mut exact = module.clone();
    for (func, function) in &mut exact.funcs {
        let Some(body) = &mut function.body else { continue };
        for block in body.blocks.keys() {
            Upcasts { module, func, body, insts: Vec::new() }.add_to(block);
        }
        for block in body.blocks.keys() {
            Upcasts { module, func, body, insts: Vec::new() }.add_after_try(block);
        }
    }
    exact
}

struct Upcasts<'a> {
    module: &'a Module,
    func: Func,
    body: &'a mut Body,
    /// The new code of the block.
    insts: Vec<Inst>,
}

impl Upcasts<'_> {
    fn add_to(mut self, block: Block) {
        for mut inst in std::mem::take(&mut self.body.blocks[block].insts) {
            if matches!(inst.op, Op::SameAs | Op::Const) {
                self.insts.push(inst);
                continue;
            }
            let given = self.operands(inst.op, &mut inst.args, inst.pos);
            let widenings = self.narrow(&mut inst.results, &given, inst.pos);
            self.insts.push(inst);
            self.insts.extend(widenings);
        }
        let mut term = std::mem::take(&mut self.body.blocks[block].term);
        match term.op() {
            Some(op) => drop(self.operands(op, &mut term.args, term.pos)),
            None if term.exit == Exit::Return => {
                let wanted = exit_types(term.exit, self.module, self.func);
                self.widen(&mut term.args, &wanted, term.pos);
            }
            None => {}
        }
        for edge in &mut term.edges {
            let wanted = self.body.types_of(&self.body.blocks[edge.target].params);
            self.widen(&mut edge.args, &wanted, term.pos);
        }
        let data = &mut self.body.blocks[block];
        (data.insts, data.term) = (self.insts, term);
    }

    /// The results of a `try` are the parameters of its first landing.
    fn add_after_try(mut self, block: Block) {
        let term = &self.body.blocks[block].term;
        let Exit::Try(op) = term.exit else { return };
        let Ok(types) = op.types(self.module, self.func, &self.body.types_of(&term.args)) else {
            return;
        };
        let (landing, pos) = (term.edges[0].target, term.pos);
        let mut params = std::mem::take(&mut self.body.blocks[landing].params);
        let widenings = self.narrow(&mut params, &types.results, pos);
        self.body.blocks[landing].params = params;
        self.body.blocks[landing].insts.splice(..0, widenings);
    }

    /// Gives `args` the types that `op` takes, and returns those of its results.
    fn operands(&mut self, op: Op, args: &mut Values, pos: Pos) -> Vec<Type> {
        let Ok(types) = op.types(self.module, self.func, &self.body.types_of(args)) else {
            return Vec::new();
        };
        // A cast or a test takes any reference as it is.
        if !matches!(op, Op::CastPointer(_) | Op::CheckedCast(_) | Op::IsInstance(_)) {
            self.widen(args, &types.operands, pos);
        }
        types.results.to_vec()
    }

    fn widen(&mut self, args: &mut [Value], wanted: &[Type], pos: Pos) {
        for (arg, &ty) in args.iter_mut().zip(wanted) {
            if self.body.ty(*arg) != ty {
                let wide = self.body.add_value(ty, None);
                self.insts.push(Inst::new(Op::SameAs, &[*arg], &[wide], pos));
                *arg = wide;
            }
        }
    }

    /// Replaces `results` with variables of the `given` types, and returns the copies to the old ones.
    fn narrow(&mut self, results: &mut [Value], given: &[Type], pos: Pos) -> Vec<Inst> {
        let mut widenings = Vec::new();
        for (result, &ty) in results.iter_mut().zip(given) {
            if self.body.ty(*result) != ty {
                let exact = self.body.add_value(ty, self.body.values[*result].name);
                widenings.push(Inst::new(Op::SameAs, &[exact], &[*result], pos));
                *result = exact;
            }
        }
        widenings
    }
}
