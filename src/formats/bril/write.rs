//! From a module to the syntax tree.
//!
//! After leaving SSA, each operation becomes one instruction, and implicit terminators become
//! none. Constant operands and block parameters are written too, at the price of more
//! instructions, so any body will do.

use cranelift_entity::{EntityRef, EntitySet};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::names::{Names, Spelling};
use super::operators::{name_of, target};
use super::syntax::{Function, Instr, Line, Name, Program, Ty};
use crate::analysis::verify;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::ir::{
    Block, BlockData, Body, Const, Edge, Exit, Func, Inst, Module, Op, Pos, Symbol, Terminator,
    Type, Value, reached_from,
};

type Written<T> = Result<T, Diagnostic>;

const INT: Ty = Ty::of(Type::I64);

/// The tree for `module`, or the first thing in each function that Bril cannot hold.
pub(super) fn program(module: &Module, spelling: Spelling) -> Result<Program, Diagnostics> {
    verify(module)?;
    let wishes = module.funcs.iter().map(|(func, function)| (func, Some(function.name)));
    let mut names = Names::new(spelling, wishes);
    let mut funcs: Vec<Symbol> =
        module.funcs.iter().map(|(f, it)| names.of(f, Some(it.name), "f")).collect();
    let displaced =
        module.func_named("main").filter(|&it| !module.signature(it).results.is_empty());
    if let Some(main) = displaced {
        funcs[main.index()] = names.fresh("main");
    }
    let mut functions = Vec::new();
    let mut faults = Vec::new();
    for func in module.funcs.keys().filter(|&func| !module.funcs[func].removed) {
        match function(module, func, &funcs, spelling) {
            Ok(function) if displaced == Some(func) => {
                functions.extend([main_that_calls(&function, spelling), function]);
            }
            Ok(function) => functions.push(function),
            Err(fault) => faults.push(fault),
        }
    }
    Diagnostics::check(faults)?;
    Ok(functions)
}

/// Bril's `@main` has no result. So one that has gets another name, and this takes its place.
fn main_that_calls(callee: &Function, spelling: Spelling) -> Function {
    let name = |text: Symbol| Name::new(text, callee.name.pos);
    let params = callee.params.iter().map(|param| param.0);
    let taken = params.clone().enumerate().map(|(at, it)| (Value::new(at), Some(it.text)));
    let mut variables = Names::new(spelling, taken);
    let call = Instr {
        dest: Some(name(variables.fresh("result"))),
        ty: callee.result,
        args: params.collect(),
        funcs: vec![callee.name],
        ..Instr::new(name("call".into()))
    };
    let (params, lines) = (callee.params.clone(), vec![Line::Instr(call)]);
    Function { name: name("main".into()), params, result: None, lines }
}

fn function(
    module: &Module,
    func: Func,
    funcs: &[Symbol],
    spelling: Spelling,
) -> Written<Function> {
    let declared = &module.funcs[func];
    let refuse = |what: &str| {
        Diagnostic::new(declared.pos, format!("Bril has no {what}, such as `@{}`", declared.name))
    };
    let body = declared.body.as_ref().ok_or_else(|| refuse("functions without code"))?;
    let results = &module.signature(func).results;
    if declared.generator {
        return Err(refuse("generators"));
    }
    if results.len() > 1 {
        return Err(refuse("functions with several results"));
    }
    let assigned =
        || body.params.iter().copied().chain(body.blocks.values().flat_map(BlockData::defs));
    let values = assigned().map(|value| (value, body.values[value].name));
    let mut writer = Writer {
        module,
        body,
        funcs,
        variables: Names::new(spelling, values),
        labels: Names::new(spelling, body.blocks.iter().map(|(block, data)| (block, data.name))),
        assigned: assigned().collect(),
        inspected: inspected_pointers(body),
        lines: Vec::with_capacity(body.size()),
        pos: declared.pos,
    };
    let param = |&value: &Value| Ok((writer.variable(value), writer.ty(body.ty(value))?));
    let params = body.params.iter().map(param).collect::<Written<_>>()?;
    let result = results.first().map(|&ty| writer.ty(ty)).transpose()?;
    writer.blocks(result)?;
    let name = Name::new(funcs[func.index()], declared.pos);
    Ok(Function { name, params, result, lines: writer.lines })
}

/// The pointers that are offset, stored, passed or returned, directly or after being copied. The
/// optimizer may do that to an undefined pointer, and Bril allows only copies of `undef`.
fn inspected_pointers(body: &Body) -> FxHashSet<Value> {
    let mut pending = Vec::new();
    let mut sources: FxHashMap<Value, Vec<Value>> = FxHashMap::default();
    let is_pointer = |value: &Value| body.ty(*value).is_pointer();
    for block in body.blocks.values() {
        for Inst { op, args, results, .. } in &block.insts {
            match op {
                Op::SameAs if is_pointer(&args[0]) => {
                    sources.entry(results[0]).or_default().push(args[0]);
                }
                Op::Store(_) => pending.extend(args.last().copied().filter(is_pointer)),
                Op::PtrAdd | Op::Call(_) => pending.extend(args.iter().copied().filter(is_pointer)),
                _ => {}
            }
        }
        pending.extend(block.term.args.iter().copied().filter(is_pointer));
        body.passed_by(block).for_each(|(param, arg)| sources.entry(param).or_default().push(arg));
    }
    reached_from(pending, |value| sources.remove(&value).unwrap_or_default())
}

struct Writer<'a> {
    module: &'a Module,
    body: &'a Body,
    funcs: &'a [Symbol],
    variables: Names<Value>,
    labels: Names<Block>,
    assigned: FxHashSet<Value>,
    inspected: FxHashSet<Value>,
    lines: Vec<Line>,
    /// Where the operation that is being written came from.
    pos: Pos,
}

impl Writer<'_> {
    fn refuse(&self, what: String) -> Diagnostic {
        Diagnostic::new(self.pos, format!("Bril has no {what}"))
    }

    fn ty(&self, ty: Type) -> Written<Ty> {
        let types = &self.module.types;
        Ty::from_ir(ty, types).ok_or_else(|| self.refuse(format!("type `{}`", types.show(ty))))
    }

    /// What `value` always holds. Bril cannot name a variable that nothing assigns.
    fn constant(&self, value: Value) -> Option<Const> {
        match self.body.as_const(value) {
            None if !self.assigned.contains(&value) => Some(Const::Undef),
            constant => constant,
        }
    }

    fn variable(&mut self, value: Value) -> Name {
        Name::new(self.variables.of(value, self.body.values[value].name, "v"), self.pos)
    }

    fn temporary(&mut self) -> Name {
        Name::new(self.variables.fresh("t"), self.pos)
    }

    fn label(&mut self, block: Block) -> Name {
        Name::new(self.labels.of(block, self.body.blocks[block].name, "b"), self.pos)
    }

    fn instr(&self, op: &str, dest: Option<(Name, Ty)>, args: &[Name]) -> Instr {
        let (dest, ty): (Option<Name>, Option<Ty>) = dest.unzip();
        Instr { dest, ty, args: args.into(), ..Instr::new(Name::new(op, self.pos)) }
    }

    fn emit(&mut self, op: &str, dest: Option<(Name, Ty)>, args: &[Name]) {
        self.lines.push(Line::Instr(self.instr(op, dest, args)));
    }

    fn emit_const(&mut self, dest: Name, ty: Ty, value: Const) {
        let instr = Instr { value: Some(value), ..self.instr("const", Some((dest, ty)), &[]) };
        self.lines.push(Line::Instr(instr));
    }

    fn emit_jump(&mut self, op: &str, args: &[Name], labels: Vec<Name>) {
        self.lines.push(Line::Instr(Instr { labels, ..self.instr(op, None, args) }));
    }

    /// Puts some real value in `dest`. A dangling pointer is one, and is no leak.
    fn emit_anything(&mut self, dest: Name, ty: Ty) {
        if ty.pointers == 0 {
            return self.emit_const(dest, ty, Const::zero(ty.scalar));
        }
        let one = self.temporary();
        self.emit_const(one, INT, Const::I64(1));
        self.emit("alloc", Some((dest, ty)), &[one]);
        self.emit("free", None, &[dest]);
    }

    /// Puts `value`, a variable or a constant, in `dest`.
    fn copy(&mut self, dest: Name, value: Value, inspected: bool) -> Written<()> {
        let ty = self.ty(self.body.ty(value))?;
        match self.constant(value) {
            None => {
                let source = self.variable(value);
                self.emit("id", Some((dest, ty)), &[source]);
            }
            Some(Const::Undef) if ty.pointers == 0 || inspected => self.emit_anything(dest, ty),
            Some(Const::Undef) => self.emit("undef", Some((dest, ty)), &[]),
            Some(constant) if (target().has_const)(constant) => self.emit_const(dest, ty, constant),
            Some(_) => return Err(self.refuse("literal for a NaN or an infinity".to_owned())),
        }
        Ok(())
    }

    fn operands(&mut self, values: &[Value]) -> Written<SmallVec<[Name; 2]>> {
        let operand = |&value: &Value| {
            let name = self.variable(value);
            if self.constant(value).is_some() {
                self.copy(name, value, true)?;
            }
            Ok(name)
        };
        values.iter().map(operand).collect()
    }

    fn blocks(&mut self, result: Option<Ty>) -> Written<()> {
        let body = self.body;
        let returns = |data: &BlockData| matches!(data.term.exit, Exit::Return | Exit::TailCall(_));
        let has_ret = body.blocks.values().any(returns);
        let written = body.blocks.iter().filter(|&(block, _)| !body.falls_through(block));
        let mut named = EntitySet::new();
        named.extend(written.flat_map(|(_, data)| data.term.successors()));
        for (block, data) in body.blocks.iter() {
            if named.contains(block) {
                let label = self.label(block);
                self.lines.push(Line::Label(label));
            }
            data.insts.iter().try_for_each(|inst| self.inst(inst))?;
            let term = &data.term;
            let is_last = block.index() + 1 == body.blocks.len();
            self.pos = term.pos;
            match term.exit {
                Exit::Jump if body.falls_through(block) => self.pass(&term.edges[0])?,
                Exit::Return if body.falls_through(block) && term.args.is_empty() => {}
                // Running off the end is an error where a result is due.
                Exit::Unreachable if is_last && result.is_some() && has_ret => {}
                _ => self.terminator(term)?,
            }
        }
        // Upstream's checker demands a `ret` where a result is due, even one that never runs.
        if !has_ret && let Some(ty) = result {
            let value = self.temporary();
            self.emit_anything(value, ty);
            self.emit("ret", None, &[value]);
        }
        Ok(())
    }

    fn inst(&mut self, inst: &Inst) -> Written<()> {
        self.pos = inst.pos;
        if let (Op::Const | Op::SameAs, &[result]) = (inst.op, &inst.results[..]) {
            let dest = self.variable(result);
            return self.copy(dest, inst.args[0], self.inspected.contains(&result));
        }
        let dest = inst.results.first().map(|&result| self.variable(result));
        let ty = inst.results.first().map(|&result| self.body.ty(result));
        self.operation(inst.op, &inst.args, dest.zip(ty))
    }

    fn operation(&mut self, op: Op, args: &[Value], dest: Option<(Name, Type)>) -> Written<()> {
        let first = args.first().map_or(Type::Bool, |&arg| self.body.ty(arg));
        let name = name_of(op, first).ok_or_else(|| {
            let (name, ty) = (op.name(self.module), self.module.types.show(first));
            let on = if let Op::Prim(_) = op { format!(" on `{ty}`") } else { String::new() };
            self.refuse(format!("operator `{name}`{on}"))
        })?;
        let ty = dest.map(|(_, ty)| self.ty(ty)).transpose()?;
        let args = self.operands(args)?;
        let mut instr = self.instr(name, dest.map(|(name, _)| name).zip(ty), &args);
        if let Op::Call(func) = op {
            instr.funcs.push(Name::new(self.funcs[func.index()], self.pos));
        }
        self.lines.push(Line::Instr(instr));
        Ok(())
    }

    fn terminator(&mut self, term: &Terminator) -> Written<()> {
        match term.exit {
            Exit::Jump => self.jump(&term.edges[0])?,
            Exit::Branch => self.branch(term)?,
            Exit::Return => {
                let args = self.operands(&term.args)?;
                self.emit("ret", None, &args);
            }
            Exit::Unreachable => {
                let zero = self.temporary();
                self.emit_const(zero, INT, Const::I64(0));
                self.emit("div", Some((zero, INT)), &[zero, zero]);
            }
            Exit::TailCall(op) => {
                let ty = match op {
                    Op::Call(func) => self.module.signature(func).results.first().copied(),
                    _ => None,
                };
                let result = ty.map(|_| self.temporary());
                self.operation(op, &term.args, result.zip(ty))?;
                self.emit("ret", None, result.as_slice());
            }
            Exit::Switch => return Err(self.refuse("`switch`".to_owned())),
            Exit::Throw => return Err(self.refuse("`throw`".to_owned())),
            Exit::Try(_) => return Err(self.refuse("exception or overflow edges".to_owned())),
        }
        Ok(())
    }

    fn jump(&mut self, edge: &Edge) -> Written<()> {
        self.pass(edge)?;
        let label = self.label(edge.target);
        self.emit_jump("jmp", &[], vec![label]);
        Ok(())
    }

    /// An edge with arguments goes through a block of its own.
    fn branch(&mut self, term: &Terminator) -> Written<()> {
        let args = self.operands(&term.args)?;
        let label = |edge: &Edge| match edge.args[..] {
            [] => self.label(edge.target),
            _ => Name::new(self.labels.fresh("edge"), self.pos),
        };
        let labels: Vec<Name> = term.edges.iter().map(label).collect();
        self.emit_jump("br", &args, labels.clone());
        for (edge, label) in term.edges.iter().zip(labels).filter(|(e, _)| !e.args.is_empty()) {
            self.lines.push(Line::Label(label));
            self.jump(edge)?;
        }
        Ok(())
    }

    /// Assigns the parameters that `edge` leads to, in parallel.
    fn pass(&mut self, edge: &Edge) -> Written<()> {
        let params = &self.body.blocks[edge.target].params;
        let assigned: FxHashSet<Value> = params.iter().copied().collect();
        let mut delayed = Vec::new();
        let overlaps = edge.args.iter().any(|arg| assigned.contains(arg));
        for (&param, &arg) in params.iter().zip(&edge.args) {
            let dest = if overlaps { self.temporary() } else { self.variable(param) };
            self.copy(dest, arg, self.inspected.contains(&param))?;
            if overlaps {
                delayed.push((param, dest));
            }
        }
        for (param, temporary) in delayed {
            let dest = (self.variable(param), self.ty(self.body.ty(param))?);
            self.emit("id", Some(dest), &[temporary]);
        }
        Ok(())
    }
}
