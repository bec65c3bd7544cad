//! Bril's text form: parsing it to the syntax tree, and printing the tree as upstream does.

use std::fmt;

use super::lexer::{ESCAPES, Kind, Token, next_token};
use super::operators::unsupported;
use super::syntax::{Function, Instr, Line, Name, Program, Ty, number};
use crate::diagnostic::{Diagnostic, Diagnostics, are_too_many};
use crate::formats::text::Unread;
use crate::ir::Const;

/// The tree of `source`. After a faulty instruction, parsing goes on with the next one.
pub(super) fn parse(source: &str) -> Result<Program, Diagnostics> {
    let mut rest = Unread::new(source);
    let mut parser = Parser { next: next_token(&mut rest), rest, faults: Vec::new() };
    let mut functions = Vec::new();
    while parser.next.kind != Kind::End {
        match parser.function() {
            Ok(function) => functions.push(function),
            Err(fault) => {
                parser.faults.push(fault);
                break;
            }
        }
    }
    Diagnostics::check(parser.faults)?;
    Ok(functions)
}

struct Parser<'a> {
    rest: Unread<'a>,
    next: Token<'a>,
    faults: Vec<Diagnostic>,
}

type Parsed<T> = Result<T, Diagnostic>;

impl<'a> Parser<'a> {
    fn bump(&mut self) -> Token<'a> {
        std::mem::replace(&mut self.next, next_token(&mut self.rest))
    }

    fn eat(&mut self, sign: char) -> bool {
        let found = self.next.kind == Kind::Sign(sign);
        if found {
            self.bump();
        }
        found
    }

    fn expected(&self, what: &str) -> Diagnostic {
        let found = match self.next.kind {
            Kind::End => "the end of the file".to_owned(),
            Kind::Sign(c) if c.is_control() => format!("`{}`", c.escape_default()),
            _ => format!("`{}`", self.next.text),
        };
        Diagnostic::new(self.next.pos, format!("expected {what}, found {found}"))
    }

    /// Like `expected`, where an extension may have put a word of its own.
    fn expected_or_unsupported(&self, what: &str) -> Diagnostic {
        unsupported(self.next.text, self.next.pos).unwrap_or_else(|| self.expected(what))
    }

    fn expect(&mut self, sign: char) -> Parsed<()> {
        if self.eat(sign) { Ok(()) } else { Err(self.expected(&format!("`{sign}`"))) }
    }

    fn name(&mut self, kind: Kind, what: &str) -> Parsed<Name> {
        if self.next.kind == kind { Ok(self.take_name()) } else { Err(self.expected(what)) }
    }

    fn take_name(&mut self) -> Name {
        let Token { kind, text, pos } = self.bump();
        Name::new(&text[usize::from(kind != Kind::Word)..], pos)
    }

    fn function(&mut self) -> Parsed<Function> {
        if self.next.kind != Kind::Func {
            return Err(self.expected_or_unsupported("a function, such as `@main`"));
        }
        let name = self.take_name();
        let mut params = Vec::new();
        if self.eat('(') {
            while !self.eat(')') {
                if !params.is_empty() && !self.eat(',') {
                    return Err(self.expected("`,` or `)`"));
                }
                let param = self.name(Kind::Word, "a parameter")?;
                self.expect(':')?;
                params.push((param, self.ty()?));
            }
        }
        let result = self.annotation()?;
        self.expect('{')?;
        let mut lines = Vec::new();
        while !self.eat('}') {
            if matches!(self.next.kind, Kind::End | Kind::Func) {
                return Err(self.expected(&format!("`}}` to close `@{name}`")));
            }
            match self.line() {
                Ok(line) => lines.push(line),
                Err(fault) if are_too_many(&self.faults) => return Err(fault),
                Err(fault) => self.recover(fault),
            }
        }
        Ok(Function { name, params, result, lines })
    }

    fn recover(&mut self, fault: Diagnostic) {
        self.faults.push(fault);
        while !self.eat(';') && !matches!(self.next.kind, Kind::End | Kind::Sign('}')) {
            self.bump();
        }
    }

    fn annotation(&mut self) -> Parsed<Option<Ty>> {
        if self.eat(':') { self.ty().map(Some) } else { Ok(None) }
    }

    fn ty(&mut self) -> Parsed<Ty> {
        let mut pointers = 0;
        while self.next.text == "ptr" {
            self.bump();
            self.expect('<')?;
            pointers += 1;
        }
        let name = self.name(Kind::Word, "a type")?;
        let ty = Ty::named(name.text.as_str(), pointers, name.pos)?;
        (0..pointers).try_for_each(|_| self.expect('>'))?;
        Ok(ty)
    }

    fn line(&mut self) -> Parsed<Line> {
        if self.next.kind == Kind::Label {
            let label = self.take_name();
            self.expect(':')?;
            return Ok(Line::Label(label));
        }
        let mut instr = Instr::new(self.name(Kind::Word, "an instruction or a label")?);
        if matches!(self.next.kind, Kind::Sign(':' | '=')) {
            instr.dest = Some(instr.op);
            instr.ty = self.annotation()?;
            self.expect('=')?;
            instr.op = self.name(Kind::Word, "an operator")?;
        }
        if instr.is("const") {
            instr.value = Some(self.literal(instr.ty)?);
            self.expect(';')?;
        } else {
            self.operands(&mut instr)?;
        }
        Ok(Line::Instr(instr))
    }

    fn operands(&mut self, instr: &mut Instr) -> Parsed<()> {
        while !self.eat(';') {
            match self.next.kind {
                Kind::Word => instr.args.push(self.take_name()),
                Kind::Func => instr.funcs.push(self.take_name()),
                Kind::Label => instr.labels.push(self.take_name()),
                Kind::Number | Kind::Char(_) => {
                    let help = "put the literal in a variable with `const` first";
                    return Err(self.expected("a variable").with_help(help));
                }
                _ if self.next.pos.line > instr.op.pos.line => {
                    let message = format!("this `{}` has no `;` at its end", instr.op);
                    return Err(Diagnostic::new(instr.op.pos, message));
                }
                _ => return Err(self.expected("an operand or `;`")),
            }
        }
        Ok(())
    }

    fn literal(&mut self, ty: Option<Ty>) -> Parsed<Const> {
        let value = match (self.next.kind, self.next.text) {
            (Kind::Word, "true") => Const::Bool(true),
            (Kind::Word, "false") => Const::Bool(false),
            (Kind::Char(c), _) => Const::Char(c),
            // It is an integer literal, so even as a float it has no sign.
            (Kind::Number, "-0") => number("0", ty, self.next.pos)?,
            (Kind::Number, digits) => number(digits, ty, self.next.pos)?,
            _ => return Err(self.expected_or_unsupported("a number, a character or a boolean")),
        };
        self.bump();
        Ok(value)
    }
}

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "@{}", self.name)?;
        if !self.params.is_empty() {
            let params = self.params.iter().map(|(name, ty)| format!("{name}: {ty}"));
            write!(f, "({})", params.collect::<Vec<String>>().join(", "))?;
        }
        if let Some(ty) = self.result {
            write!(f, ": {ty}")?;
        }
        writeln!(f, " {{")?;
        for line in &self.lines {
            match line {
                Line::Label(label) => writeln!(f, ".{label}:")?,
                Line::Instr(instr) => writeln!(f, "  {instr};")?,
            }
        }
        writeln!(f, "}}")
    }
}

impl fmt::Display for Instr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let (Some(dest), Some(ty)) = (self.dest, self.ty) {
            write!(f, "{dest}: {ty} = ")?;
        }
        self.op.fmt(f)?;
        self.funcs.iter().try_for_each(|func| write!(f, " @{func}"))?;
        self.args.iter().try_for_each(|arg| write!(f, " {arg}"))?;
        self.labels.iter().try_for_each(|label| write!(f, " .{label}"))?;
        match self.value {
            Some(Const::Char(c)) => match ESCAPES.iter().find(|escape| escape.0 == c) {
                Some((_, letter)) => write!(f, " '\\{letter}'"),
                None => write!(f, " '{c}'"),
            },
            // A float has the shortest digits that read back exactly, and never those of an integer.
            Some(value) => write!(f, " {value}"),
            None => Ok(()),
        }
    }
}
