//! Checks of one body: each operation on its own, the landings, and the promises of SSA form.

use cranelift_entity::SecondaryMap;

use super::declarations::check_value_type;
use crate::analysis::ownership::Ownership;
use crate::analysis::{Cfg, Dominators};
use crate::diagnostic::Diagnostic;
use crate::ir::check::{Checked, Code, require};
use crate::ir::{Block, BlockData, Body, Exit, Form, Module, Pos, Value};

pub(super) fn faults(code: Code<'_>) -> Vec<Diagnostic> {
    let Code { module, func, body } = code;
    let mut verifier = Verifier { code, faults: Vec::new() };
    if let Some(what) = dangling(module, body) {
        verifier.report(module.funcs[func].pos, Err(format!("{what} belongs somewhere else")));
        return verifier.faults;
    }
    verifier.report(module.funcs[func].pos, header(code));
    let cfg = Cfg::compute(body);
    body.blocks.values().for_each(|block| verifier.block(block));
    cfg.order().iter().for_each(|&block| verifier.landings(block, &cfg));
    if body.form == Form::Ssa && !body.blocks.is_empty() {
        verifier.ssa(&cfg);
    }
    if verifier.faults.is_empty() {
        verifier.faults.extend(Ownership::infer(module, func, body).err());
    }
    verifier.faults
}

/// The first thing that `body` mentions and that does not exist.
fn dangling(module: &Module, body: &Body) -> Option<String> {
    // Values are far fewer than their uses, so they are looked at first.
    let all_sound = body.values.values().all(|data| module.has_value(data));
    let exists =
        |it: Value| body.values.get(it).is_some_and(|it| all_sound || module.has_value(it));
    let in_block = |block: &BlockData| -> Option<String> {
        let value = block.defs().chain(block.uses()).find(|&it| !exists(it));
        let op = block.operations().map(|(op, _)| op).find(|&op| !module.has_op(op));
        let target = block.term.successors().find(|&target| !body.blocks.is_valid(target));
        (value.map(|value| format!("the value `{value}`")))
            .or(op.map(|op| format!("the operator `{op:?}`")))
            .or(target.map(|target| format!("the block `{target}`")))
    };
    let param = body.params.iter().find(|&&param| !exists(param));
    param.map(|it| format!("the value `{it}`")).or_else(|| body.blocks.values().find_map(in_block))
}

fn header(code: Code<'_>) -> Checked {
    let Code { module, func, body } = code;
    let fits =
        module.types.are_subtypes(&module.signature(func).params, &body.types_of(&body.params));
    require!(fits, "the parameters of the body differ from the signature")?;
    code.check_variables(&body.params)?;
    let entry = body.blocks.get(body.entry()).ok_or("the body has no block")?;
    require!(entry.params.is_empty(), "the first block cannot have parameters")
}

/// Where a value is assigned: its block, and how many instructions of it have run by then.
type Definition = Option<(Block, usize)>;

struct Verifier<'a> {
    code: Code<'a>,
    faults: Vec<Diagnostic>,
}

impl Verifier<'_> {
    fn report(&mut self, mut pos: Pos, outcome: Checked) {
        let Err(mut message) = outcome else { return };
        if pos.line == 0 {
            let function = &self.code.module.funcs[self.code.func];
            (pos, message) = (pos.max(function.pos), format!("in `@{}`: {message}", function.name));
        }
        self.faults.push(Diagnostic::new(pos, message));
    }

    fn block(&mut self, block: &BlockData) {
        let code = self.code;
        let check_type = |&it: &Value| check_value_type(&code.module.types, code.body.ty(it));
        let well_typed = |variables: &[Value]| variables.iter().try_for_each(check_type);
        let start = block.insts.first().map_or(block.term.pos, |inst| inst.pos);
        self.report(start, code.check_variables(&block.params).and(well_typed(&block.params)));
        for inst in &block.insts {
            self.report(inst.pos, code.check_inst(inst).and(well_typed(&inst.results)));
        }
        self.report(block.term.pos, code.check_terminator(&block.term));
    }

    fn landings(&mut self, block: Block, cfg: &Cfg) {
        let body = self.code.body;
        let term = &body.blocks[block].term;
        let shared = |&landing: &Block| landing == body.entry() || cfg.incoming(landing).len() > 1;
        if let (Exit::Try(_), Some(landing)) = (term.exit, term.successors().find(shared)) {
            let name = body.blocks[landing].name.map_or(landing.to_string(), |it| it.to_string());
            self.report(term.pos, Err(format!("the landing `{name}` has another way in")));
        }
    }

    /// Unreachable blocks contribute nothing, so they promise nothing either.
    fn ssa(&mut self, cfg: &Cfg) {
        let body = self.code.body;
        let mut definitions: SecondaryMap<Value, Definition> = SecondaryMap::new();
        let mut define = |values: &[Value], block: Block, after: usize| {
            values.iter().try_for_each(|&value| {
                let first = definitions[value].replace((block, after)).is_none();
                require!(first, "`{}` is assigned twice in SSA form", body.name_of(value))
            })
        };
        let unentered = cfg.incoming(body.entry()).is_empty();
        self.report(Pos::default(), require!(unentered, "an edge leads to the entry in SSA form"));
        self.report(Pos::default(), define(&body.params, body.entry(), 0));
        for &block in cfg.order() {
            let BlockData { params, insts, term, .. } = &body.blocks[block];
            self.report(term.pos, define(params, block, 0));
            for (at, inst) in insts.iter().enumerate() {
                self.report(inst.pos, define(&inst.results, block, at + 1));
            }
        }
        let dominators = Dominators::compute(cfg);
        for &block in cfg.order() {
            let available = |value: Value, at: usize| -> Checked {
                let reaches = match definitions[value] {
                    Some((home, after)) if home == block => after <= at,
                    Some((home, _)) => dominators.dominates(home, block),
                    None => body.as_const(value).is_some(),
                };
                require!(reaches, "no definition of `{}` dominates this use", body.name_of(value))
            };
            let BlockData { insts, term, .. } = &body.blocks[block];
            for (at, inst) in insts.iter().enumerate() {
                self.report(inst.pos, inst.args.iter().try_for_each(|&arg| available(arg, at)));
            }
            self.report(term.pos, term.uses().try_for_each(|arg| available(arg, insts.len())));
        }
    }
}
