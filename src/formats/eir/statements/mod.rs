//! Reads the lines of a function into a [`Draft`]. A bad line is reported and skipped.

mod operations;

use smallvec::smallvec;

use super::cursor::{Cursor, Name, PARENS, Parsed};
use super::draft::{Draft, DraftBlock, DraftEdge, Ending, Operands, Variable};
use super::infer;
use super::keywords::ENDINGS;
use super::lexer::Kind;
use super::names::OPERAND_WORDS;
use super::scope::{Scope, Table};
use crate::diagnostic::{Diagnostic, are_too_many};
use crate::ir::{Block, Body, Catch, Exit, Func, Pos, Type, Value, Values};

/// Reads from after the opening brace to after the closing one.
pub(super) fn read_body<'a>(
    scope: &mut Scope<'a>,
    func: Func,
    params: &[Name<'a>],
    cursor: &mut Cursor<'a>,
    faults: &mut Vec<Diagnostic>,
) -> Parsed<Body> {
    let (start, earlier_faults) = (scope.module.funcs[func].pos, faults.len());
    let types = scope.module.signature(func).params.clone();
    let mut reader = Statements {
        scope,
        draft: Draft::default(),
        variables: Table::new("variable"),
        labels: Table::new("label"),
        open: None,
        failure_landings: Vec::new(),
        after_fault: false,
        faults,
    };
    for (name, ty) in params.iter().zip(types) {
        let param = reader.assign(name.clone(), Some(ty));
        reader.draft.params.push(param);
    }
    loop {
        cursor.skip_newlines();
        if cursor.token.kind == Kind::End || cursor.at_function() {
            return Err(Diagnostic::new(start, "this function has no closing `}`"));
        }
        if cursor.at("}") {
            break;
        }
        let outcome = reader.line(cursor);
        reader.after_fault = outcome.is_err();
        if let Err(fault) = outcome {
            if are_too_many(reader.faults) {
                return Err(fault);
            }
            reader.faults.push(fault);
            cursor.skip_line();
        }
    }
    let draft = reader.finish(cursor.advance().pos);
    let clean = faults.len() == earlier_faults;
    Ok(infer::build(draft, scope, func, clean, faults))
}

struct Statements<'r, 'a> {
    scope: &'r mut Scope<'a>,
    draft: Draft<'a>,
    variables: Table<'a, Value>,
    labels: Table<'a, Block>,
    /// The block that takes the next statement, until it has an ending.
    open: Option<Block>,
    failure_landings: Vec<Block>,
    /// The last line was bad. It may have been a label or an ending, so neither is missed.
    after_fault: bool,
    faults: &'r mut Vec<Diagnostic>,
}

impl<'a> Statements<'_, 'a> {
    fn line(&mut self, cursor: &mut Cursor<'a>) -> Parsed<()> {
        let second = cursor.ahead();
        let is_label = match second.token.text {
            ":" => second.ahead().at_line_end(),
            "(" => matches!(second.ahead().ahead().token.text, ":" | "catches"),
            _ => false,
        };
        if is_label {
            self.label(cursor)?;
        } else if matches!(second.token.text, "=" | "," | ":") {
            let results = self.results(cursor)?;
            self.instruction(cursor, results)?;
        } else if ENDINGS.contains(&cursor.token.text) {
            self.ending(cursor)?;
        } else {
            self.instruction(cursor, Values::new())?;
        }
        if cursor.at("}") { Ok(()) } else { cursor.expect_line_end() }
    }

    fn finish(mut self, end: Pos) -> Draft<'a> {
        if self.draft.layout.is_empty() {
            self.current(end);
        }
        self.close_block(end);
        let Self { mut draft, variables, labels, faults, .. } = self;
        draft.layout.extend(self.failure_landings);
        for Variable { name, .. } in draft.variables.values().filter(|it| !it.assigned) {
            let mut fault = variables.unknown(name, [], |other| draft.variables[other].assigned);
            fault.message = format!("`{:.80}` is read but never assigned", name.text);
            faults.push(fault);
        }
        for name in draft.blocks.values().filter(|it| !it.defined).flat_map(|it| &it.name) {
            faults.push(labels.unknown(name, [], |other| draft.blocks[other].defined));
        }
        draft
    }

    fn close_block(&mut self, pos: Pos) {
        if self.open.take().is_some() && !self.after_fault {
            let fault = Diagnostic::new(pos, "the block before this has no ending");
            self.faults.push(fault.with_help("end it with `jump`, `branch` or `return`"));
        }
    }

    fn start(&mut self, block: Block) -> Block {
        self.draft.blocks[block].defined = true;
        self.draft.layout.push(block);
        *self.open.insert(block)
    }

    fn unnamed_block(&mut self) -> Block {
        self.draft.blocks.push(DraftBlock { defined: true, ..DraftBlock::default() })
    }

    /// The block for a statement at `pos`. Only the first one needs no label.
    fn current(&mut self, pos: Pos) -> Block {
        if let Some(block) = self.open {
            return block;
        }
        if !self.draft.layout.is_empty() && !self.after_fault {
            let fault = Diagnostic::new(pos, "this comes after the end of its block");
            self.faults.push(fault.with_help("put a label before it"));
        }
        let block = self.unnamed_block();
        self.start(block)
    }

    fn block_named(&mut self, name: Name<'a>) -> Parsed<Block> {
        if let Some(block) = self.labels.get(&name.text) {
            return Ok(block);
        }
        self.labels.define(&name, self.draft.blocks.next_key())?;
        Ok(self.draft.blocks.push(DraftBlock { name: Some(name), ..DraftBlock::default() }))
    }

    fn label(&mut self, cursor: &mut Cursor<'a>) -> Parsed<()> {
        let name = cursor.name("a label")?;
        self.close_block(name.pos);
        let block = self.block_named(name.clone())?;
        if self.draft.blocks[block].defined {
            return self.labels.define(&name, block);
        }
        self.start(block);
        if cursor.at("(") {
            self.draft.blocks[block].params = cursor.list(PARENS, |cursor| {
                let name = cursor.name("the name of a parameter")?;
                self.assign(name.clone(), None);
                cursor.expect(":")?;
                let ty = self.scope.value_type(cursor)?;
                Ok(self.assign(name, Some(ty)))
            })?;
        }
        if cursor.eat("catches") {
            let number = cursor.token.text.parse().map_err(|_| cursor.expected("a tag or `all`"));
            let tag = if cursor.at("all") { None } else { Some(number?) };
            cursor.advance();
            let with_exception = cursor.eat("with_exception");
            self.draft.blocks[block].catch = Some(Catch { tag, with_exception });
        }
        cursor.expect(":")
    }

    fn variable(&mut self, name: Name<'a>) -> Value {
        self.variables.get_or_define(&name.clone(), || {
            self.draft.variables.push(Variable { name, ty: None, declared: false, assigned: false })
        })
    }

    fn assign(&mut self, name: Name<'a>, ty: Option<Type>) -> Value {
        let pos = name.pos;
        if self.scope.generics.bound.constants.contains_key(&*name.text) {
            self.faults.push(Diagnostic::new(pos, format!("`{}` is a constant here", name.text)));
        }
        let value = self.variable(name);
        let variable = &mut self.draft.variables[value];
        variable.assigned = true;
        match (variable.ty, ty) {
            (Some(old), Some(new)) if old != new => {
                let old = self.scope.module.types.show(old);
                let message = format!("`{}` was declared as `{old}` before", variable.name.text);
                self.faults.push(Diagnostic::new(pos, message));
            }
            (_, Some(_)) => (variable.ty, variable.declared) = (ty, true),
            _ => {}
        }
        value
    }

    fn results(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Values> {
        let mut results = Values::new();
        while results.is_empty() || cursor.eat(",") {
            if OPERAND_WORDS.contains(&cursor.token.text) {
                let fault = cursor.expected("the name of a variable");
                return Err(fault.with_help("put a reserved word in double quotes"));
            }
            let name = cursor.name("the name of a variable")?;
            results.push(self.assign(name.clone(), None));
            if cursor.eat(":") {
                let ty = self.scope.value_type(cursor)?;
                self.assign(name, Some(ty));
            }
        }
        cursor.expect("=").map(|()| results)
    }

    fn instruction(&mut self, cursor: &mut Cursor<'a>, results: Values) -> Parsed<()> {
        let pos = cursor.token.pos;
        let block = self.current(pos);
        let operation = self.operation(cursor, results, false)?;
        if !cursor.eat("catch") {
            self.draft.blocks[block].operations.push(operation);
            return Ok(());
        }
        let mut caught = Vec::new();
        if cursor.ahead().at(",") {
            caught.push(self.assign(cursor.name("the name of a variable")?, Some(Type::any())));
            cursor.advance();
        }
        let handler = self.edge(cursor)?;
        let landings = [self.unnamed_block(), self.unnamed_block()];
        let failure = &mut self.draft.blocks[landings[1]];
        failure.ending = Some(Ending::Plain(Exit::Jump, Operands::new(), pos));
        (failure.params, failure.edges) = (caught, vec![handler]);
        self.failure_landings.push(landings[1]);
        let edges = landings.map(|target| DraftEdge { target, args: Operands::new() });
        self.draft.blocks[block].edges = edges.into();
        self.draft.blocks[block].ending = Some(Ending::Catch(operation));
        self.start(landings[0]);
        Ok(())
    }

    fn ending(&mut self, cursor: &mut Cursor<'a>) -> Parsed<()> {
        let pos = cursor.token.pos;
        let block = self.current(pos);
        self.open = None;
        let mut edges = Vec::new();
        let plain = |exit: Exit, args: Operands<'a>| Ending::Plain(exit, args, pos);
        let ending = match cursor.advance().text {
            "jump" => {
                edges.push(self.edge(cursor)?);
                plain(Exit::Jump, Operands::new())
            }
            "branch" => plain(Exit::Branch, smallvec![self.operand(cursor)?]),
            "switch" => plain(Exit::Switch, smallvec![self.operand(cursor)?]),
            "return" => plain(Exit::Return, self.operands(cursor, false)?),
            "throw" => plain(Exit::Throw, self.operands(cursor, false)?),
            "tail" => Ending::Tail(self.operation(cursor, Values::new(), false)?),
            "try" => Ending::Try(self.operation(cursor, Values::new(), true)?),
            _ => plain(Exit::Unreachable, Operands::new()),
        };
        while cursor.eat(",") {
            edges.push(self.edge(cursor)?);
        }
        self.draft.blocks[block].ending = Some(ending);
        edges.shrink_to_fit();
        self.draft.blocks[block].edges = edges;
        Ok(())
    }

    fn edge(&mut self, cursor: &mut Cursor<'a>) -> Parsed<DraftEdge<'a>> {
        let target = self.block_named(cursor.name("a label")?)?;
        let args = if cursor.at("(") { self.arguments(cursor)? } else { Operands::new() };
        Ok(DraftEdge { target, args })
    }
}
