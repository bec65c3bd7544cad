//! Writes the code of a function. A type is written only where the reader would infer another.

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;

use super::draft::{assigned_type, implied_type, pointee};
use super::infer::{exit_types, is_polymorphic};
use super::literal::{TypeClue, op_types};
use super::names::{Namer, OPERAND_WORDS, quoted, without_version};
use super::spelling::{Spelling, commas};
use crate::ir::{
    Block, BlockData, Body, Catch, Const, Edge, Exit, Func, Inst, Module, Op, Terminator, Type,
    Value,
};

/// Stands on both sides of a marked variable. Names and literals only ever have it escaped.
pub(super) const MARK: char = '\0';

pub(super) struct BodyPrinter<'p> {
    spelling: &'p Spelling<'p>,
    module: &'p Module,
    func: Func,
    body: &'p Body,
    /// Empty for a variable that is never assigned.
    names: SecondaryMap<Value, String>,
    labels: Vec<String>,
    /// The variables whose type the reader knows from the lines so far.
    settled: SecondaryMap<Value, bool>,
    /// The variables whose type is written somewhere, and so is not inferred.
    declared: SecondaryMap<Value, bool>,
}

impl<'p> BodyPrinter<'p> {
    pub fn new(spelling: &'p Spelling<'p>, func: Func, body: &'p Body) -> Self {
        let mut seen = SecondaryMap::new();
        let variables: Vec<Value> = (body.params.iter().copied())
            .chain(body.blocks.values().flat_map(BlockData::defs))
            .filter(|&value| !std::mem::replace(&mut seen[value], true))
            .collect();
        let wish = |&value: &Value| Some(without_version(body.values[value].name?.as_str()));
        let mut names = SecondaryMap::new();
        for (&value, name) in variables.iter().zip(Namer::all(variables.iter().map(wish), "v")) {
            names[value] = quoted(name, |word| OPERAND_WORDS.contains(&word));
        }
        let wishes = body.blocks.iter().map(|(block, data)| match data.name {
            Some(name) => Some(name.as_str()),
            None if block == body.entry() => Some("entry"),
            None => None,
        });
        let labels = Namer::all(wishes, "b").into_iter().map(|it| quoted(it, |_| false)).collect();
        let mut declared = SecondaryMap::new();
        for &param in body.blocks.values().flat_map(|block| &block.params).chain(&body.params) {
            declared[param] = true;
        }
        let settled = declared.clone();
        Self { spelling, module: spelling.module, func, body, names, labels, settled, declared }
    }

    /// Writes each variable as its number, a space and its name, between two marks.
    pub fn marking_variables(mut self) -> Self {
        for (value, name) in self.names.iter_mut().filter(|(_, name)| !name.is_empty()) {
            *name = format!("{MARK}{} {name}{MARK}", value.index());
        }
        self
    }

    pub fn blocks(&mut self, text: &mut String) {
        for (block, data) in &self.body.blocks {
            *text += &self.heading(block);
            for inst in &data.insts {
                text.extend(["\n  ", &self.inst(inst)]);
            }
            text.extend(["\n  ", &self.terminator(&data.term), "\n"]);
        }
    }

    pub fn params(&self, params: &[Value]) -> Vec<String> {
        params.iter().map(|&param| self.with_type(param)).collect()
    }

    fn with_type(&self, value: Value) -> String {
        format!("{}: {}", self.names[value], self.spelling.ty(self.body.ty(value)))
    }

    pub fn heading(&self, block: Block) -> String {
        let BlockData { params, catch, .. } = &self.body.blocks[block];
        let mut text = self.labels[block.index()].clone();
        if !params.is_empty() || catch.is_some() {
            text += &format!("({})", commas(self.params(params)));
        }
        if let Some(Catch { tag, with_exception }) = *catch {
            text += &format!(" catches {}", tag.map_or("all".to_owned(), |tag| tag.to_string()));
            text += if with_exception { " with_exception" } else { "" };
        }
        text + ":"
    }

    pub fn inst(&mut self, inst: &Inst) -> String {
        let Inst { op, ref args, ref results, .. } = *inst;
        let operation = self.operation(op, args, false);
        if results.is_empty() {
            return operation;
        }
        // An operand that is assigned only further down may in turn depend on this result.
        let inferable = !(is_polymorphic(op) || implied_type(op, args.len()).is_some())
            || args.iter().all(|&arg| self.settled[arg] || self.literal(arg).is_some());
        let given = op.types(self.module, self.func, &self.body.types_of(args));
        let given = given.map(|found| found.results).unwrap_or_default();
        let targets = commas(results.iter().enumerate().map(|(at, &result)| {
            let inferred = given.get(at).map(|&ty| assigned_type(op, ty));
            let founded = std::mem::replace(&mut self.settled[result], true) || inferable;
            let is_known =
                self.declared[result] || founded && inferred == Some(self.body.ty(result));
            if is_known && !self.spelling.is_explicit {
                return self.names[result].clone();
            }
            self.declared[result] = true;
            self.with_type(result)
        }));
        format!("{targets} = {operation}")
    }

    pub fn terminator(&self, term: &Terminator) -> String {
        let (word, ..) = term.exit.syntax();
        let edges = term.edges.iter().map(|edge| self.edge(edge));
        let operands = match term.op() {
            Some(op) => self.operation(op, &term.args, true),
            None if term.exit == Exit::Jump => return spaced(word, &commas(edges)),
            None => commas(self.passed(&term.args, &exit_types(term.exit, self.module, self.func))),
        };
        commas([spaced(word, &operands)].into_iter().chain(edges))
    }

    fn edge(&self, edge: &Edge) -> String {
        let label = &self.labels[edge.target.index()];
        if edge.args.is_empty() {
            return label.clone();
        }
        let wanted = self.body.types_of(&self.body.blocks[edge.target].params);
        format!("{label}({})", commas(self.passed(&edge.args, &wanted)))
    }

    fn operation(&self, op: Op, args: &[Value], parenthesized: bool) -> String {
        let Spelling { heaps, fields, funcs, globals, operators, .. } = self.spelling;
        let name = match op {
            Op::Opaque(opaque) => &operators[opaque],
            _ => op.name(self.module),
        };
        let mut parts = self.operands(op, args);
        let second = parts.len().min(1);
        let mut applied = None;
        match op {
            Op::Const if args.len() == 1 => match (self.literal(args[0]), self.body.ty(args[0])) {
                (Some(Const::Null), Type::Ref(heap)) if !self.spelling.is_explicit => {
                    return spaced("null", &heaps[heap]);
                }
                _ => parts[0] = self.operand(args[0], true),
            },
            Op::Malloc(ty) | Op::MallocArray(ty) => parts.insert(0, heaps[ty].clone()),
            Op::Alloc(ty) => parts.insert(0, self.spelling.cells(ty).to_owned()),
            Op::GetGlobal(it) | Op::SetGlobal(it) => parts.insert(0, globals[it].clone()),
            Op::GetField(field) | Op::SetField(field) => {
                let owner = &heaps[self.module.types[field].owner];
                parts.insert(second, format!("{owner}.{}", fields[field]));
            }
            Op::CastPointer(to) | Op::CheckedCast(to) | Op::IsInstance(to) => {
                parts.push(match to {
                    Type::Ref(heap) => heaps[heap].clone(),
                    _ => self.spelling.ty(to),
                })
            }
            Op::New(ty) | Op::NewArray(ty) => applied = Some(heaps[ty].clone()),
            Op::Call(func) => applied = Some(funcs[func].clone()),
            Op::CallIndirect(_) => applied = parts.pop(),
            _ if parenthesized => return format!("{name}({})", commas(parts)),
            _ => {}
        }
        let text = match applied {
            Some(callee) => format!("{name} {callee}({})", commas(parts)),
            None => spaced(name, &commas(parts)),
        };
        let implies = |&arg: &Value| pointee(self.clue(arg).resolve(None), self.module);
        match implied_type(op, args.len()) {
            Some((ty, at))
                if self.spelling.is_explicit || args.get(at).and_then(implies) != Some(ty) =>
            {
                format!("{text} as {}", heaps[ty])
            }
            _ => text,
        }
    }

    /// The operands of `op`. Writing the type of one literal can change the context of another, so
    /// this goes on until all come out right.
    fn operands(&self, op: Op, args: &[Value]) -> Vec<String> {
        let mut clues: SmallVec<[TypeClue; 4]> = args.iter().map(|&arg| self.clue(arg)).collect();
        let exact = |arg: Value| TypeClue::Typed(self.body.ty(arg));
        let mut changed = args.iter().any(|&arg| self.literal(arg).is_some());
        while std::mem::take(&mut changed) {
            let wanted = op_types(op, self.module, self.func, &clues, None);
            let wanted = wanted.map(|it| it.operands).unwrap_or_default();
            for (at, &arg) in args.iter().enumerate() {
                if clues[at].resolve(wanted.get(at).copied()) != self.body.ty(arg) {
                    (clues[at], changed) = (exact(arg), true);
                }
            }
        }
        let written = |(&arg, clue): (&Value, TypeClue)| self.operand(arg, clue != self.clue(arg));
        args.iter().zip(clues).map(written).collect()
    }

    /// Values in places that want these types.
    fn passed(&self, args: &[Value], wanted: &[Type]) -> impl Iterator<Item = String> {
        args.iter().enumerate().map(|(at, &arg)| {
            self.operand(arg, self.clue(arg).resolve(wanted.get(at).copied()) != self.body.ty(arg))
        })
    }

    /// What `value` is written as, if not as a name. A variable that nothing assigns is undefined.
    fn literal(&self, value: Value) -> Option<Const> {
        match self.body.as_const(value) {
            None if self.names[value].is_empty() => Some(Const::Undef),
            constant => constant,
        }
    }

    fn clue(&self, value: Value) -> TypeClue {
        let bare = |constant: Const| TypeClue::bare(constant, self.module);
        self.literal(value).map_or(TypeClue::Typed(self.body.ty(value)), bare)
    }

    pub fn operand(&self, value: Value, typed: bool) -> String {
        match self.literal(value).map(|constant| self.spelling.constant(constant)) {
            Some(literal) if typed || self.spelling.is_explicit => {
                spaced(&self.spelling.ty(self.body.ty(value)), &literal)
            }
            Some(literal) => literal,
            None => self.names[value].clone(),
        }
    }
}

fn spaced(word: &str, rest: &str) -> String {
    if rest.is_empty() { word.to_owned() } else { [word, " ", rest].concat() }
}
