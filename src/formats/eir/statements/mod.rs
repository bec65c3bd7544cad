//! Reads the lines of a function into a [`Draft`]. A bad line is reported and skipped.

mod operations;
mod state;

use smallvec::smallvec;

use self::state::Statements;
use super::cursor::{Cursor, Name, PARENS, Parsed};
use super::draft::{Draft, DraftEdge, Ending, Operands};
use super::infer;
use super::keywords::ENDINGS;
use super::lexer::Kind;
use super::names::OPERAND_WORDS;
use super::scope::{Scope, Table};
use crate::diagnostic::{Diagnostic, are_too_many};
use crate::ir::{Body, Catch, Exit, Func, Type, Values};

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

    fn label(&mut self, cursor: &mut Cursor<'a>) -> Parsed<()> {
        let name = cursor.name("a label")?;
        self.close_block(name.pos);
        let block = self.block_named(name.clone());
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
        let target = self.block_named(cursor.name("a label")?);
        let args = if cursor.at("(") { self.arguments(cursor)? } else { Operands::new() };
        Ok(DraftEdge { target, args })
    }
}
