//! Makes a failing program small, by any edit after which it still fails in the same way.

use eggress::analysis::Cfg;
use eggress::formats::eir;
use eggress::ir::{Block, Body, Const, Exit, Func, Inst, Op, Terminator, Value};

use crate::generate::Program;

/// `fails` must reject a program that is ill-formed or faults, since edits do not take care.
pub fn shrink(mut program: Program, fails: impl Fn(&Program) -> bool) -> Program {
    for input in program.inputs.clone() {
        let single = Program { module: program.module.clone(), inputs: vec![input] };
        if fails(&single) {
            program = single;
            break;
        }
    }
    let mut shrinker = Shrinker { program, fails: &fails, changed: true };
    while std::mem::take(&mut shrinker.changed) {
        let funcs: Vec<Func> = shrinker.program.module.bodies().map(|(func, _)| func).collect();
        for func in funcs.into_iter().rev() {
            shrinker.function(func);
        }
    }
    shrinker.program
}

struct Shrinker<'a> {
    program: Program,
    fails: &'a dyn Fn(&Program) -> bool,
    changed: bool,
}

impl Shrinker<'_> {
    fn body(&self, func: Func) -> &Body {
        self.program.module.funcs[func].body.as_ref().unwrap()
    }

    fn keep_if_failing(&mut self, candidate: Program) -> bool {
        let failing = (self.fails)(&candidate);
        if failing {
            (self.program, self.changed) = (candidate, true);
        }
        failing
    }

    /// `edit` says whether it changed anything.
    fn attempt(&mut self, func: Func, edit: impl FnOnce(&mut Body) -> bool) -> bool {
        let mut candidate = self.program.clone();
        edit(candidate.module.funcs[func].body.as_mut().unwrap()) && self.keep_if_failing(candidate)
    }

    fn function(&mut self, func: Func) {
        let name = format!("@{}", self.program.module.funcs[func].name);
        if name != "@main" && eir::print(&self.program.module).matches(&name).count() == 1 {
            let mut candidate = self.program.clone();
            let function = &mut candidate.module.funcs[func];
            (function.removed, function.body) = (true, None);
            if self.keep_if_failing(candidate) {
                return;
            }
        }
        let mut at = 0;
        while let Some(block) = self.body(func).blocks.keys().nth(at) {
            at += usize::from(!self.exit(func, block));
        }
        for block in self.body(func).blocks.keys().rev() {
            self.instructions(func, block);
        }
    }

    fn exit(&mut self, func: Func, block: Block) -> bool {
        let term = self.body(func).blocks[block].term.clone();
        let replace = |body: &mut Body, term: Terminator| {
            body.blocks[block].term = term;
            let mut reachable = Cfg::compute(body).order().to_vec();
            reachable.sort();
            body.reorder(&reachable);
            true
        };
        let stop = Terminator::default();
        if term.exit != Exit::Unreachable && self.attempt(func, |body| replace(body, stop)) {
            return true;
        }
        match term.exit {
            Exit::Branch | Exit::Switch => term
                .successors()
                .any(|to| self.attempt(func, |body| replace(body, Terminator::jump(to, term.pos)))),
            Exit::Try(op) => self.attempt(func, |body| {
                let success = term.edges[0].target;
                let results = std::mem::take(&mut body.blocks[success].params);
                body.blocks[block].insts.push(Inst::new(op, &term.args, &results, term.pos));
                replace(body, Terminator::jump(success, term.pos))
            }),
            Exit::Jump => self.attempt(func, |body| {
                let next = body.blocks[term.edges[0].target].clone();
                let is_only_way = Cfg::compute(body).incoming(term.edges[0].target).len() == 1;
                body.blocks[block].insts.extend(next.insts);
                is_only_way && replace(body, next.term)
            }),
            _ => false,
        }
    }

    fn instructions(&mut self, func: Func, block: Block) {
        self.attempt(func, |body| !std::mem::take(&mut body.blocks[block].insts).is_empty());
        for at in (0..self.body(func).blocks[block].insts.len()).rev() {
            let inst = self.body(func).blocks[block].insts[at].clone();
            let remove = |body: &mut Body| {
                body.blocks[block].insts.remove(at);
                true
            };
            let substitute = |body: &mut Body, old: Value, new: Value| {
                let uses = body.blocks.values_mut().flat_map(|block| block.uses_mut());
                uses.filter(|used| **used == old).for_each(|used| *used = new);
                remove(body)
            };
            if self.attempt(func, remove) || inst.results.len() != 1 {
                continue;
            }
            let (result, ty) = (inst.results[0], self.body(func).ty(inst.results[0]));
            let simple = Const::int(ty, 1).unwrap_or(Const::zero(ty));
            let _ = inst.args.iter().any(|&arg| {
                self.body(func).ty(arg).nullable() == ty.nullable()
                    && self.attempt(func, |body| substitute(body, result, arg))
            }) || self.attempt(func, |body| {
                let constant = body.constant(ty, simple);
                body.blocks[block].insts[at] =
                    Inst::new(Op::Const, &[constant], &[result], inst.pos);
                inst.op != Op::Const && simple != Const::Undef
            });
        }
    }
}

/// The text of `program`, without the declarations that nothing mentions.
pub fn text(program: &Program) -> String {
    let mut lines: Vec<String> = eir::print(&program.module).lines().map(str::to_owned).collect();
    for at in (0..lines.len()).rev().chain((0..lines.len()).rev()) {
        let is_declaration =
            |line: &String| !line.starts_with([' ', '}']) && !line.ends_with([':', '{']);
        if lines.get(at).is_some_and(|line| is_declaration(line) && !line.is_empty()) {
            let line = lines.remove(at);
            if eir::parse(&lines.join("\n")).is_err() {
                lines.insert(at, line);
            }
        }
    }
    lines.dedup_by(|a, b| a.is_empty() && b.is_empty());
    lines.join("\n").trim().to_owned() + "\n"
}
