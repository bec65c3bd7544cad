//! A place in the token stream. It is `Copy`, so looking ahead and coming back later are free.

use std::borrow::Cow;

use super::lexer::{Kind, Token, next_token, unescape};
use crate::diagnostic::Diagnostic;
use crate::formats::text::Unread;
use crate::ir::Pos;

pub(super) type Parsed<T> = Result<T, Diagnostic>;

/// A name without its sigil and quotes, and where it stands.
#[derive(Clone, Debug)]
pub(super) struct Name<'a> {
    pub text: Cow<'a, str>,
    pub pos: Pos,
}

#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    rest: Unread<'a>,
    /// The next token.
    pub token: Token<'a>,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut rest = Unread::new(text);
        Self { token: next_token(&mut rest), rest }
    }

    pub fn advance(&mut self) -> Token<'a> {
        std::mem::replace(&mut self.token, next_token(&mut self.rest))
    }

    /// The place one token further on.
    pub fn ahead(mut self) -> Self {
        self.advance();
        self
    }

    /// Whether the next token is this keyword or mark.
    pub fn at(&self, text: &str) -> bool {
        self.token.text == text
    }

    pub fn at_name(&self) -> bool {
        matches!(self.token.kind, Kind::Word | Kind::Quoted)
    }

    pub fn at_line_end(&self) -> bool {
        matches!(self.token.kind, Kind::Newline | Kind::End)
    }

    /// Whether a function starts here, which shows that the one before lacks its closing brace.
    pub fn at_function(mut self) -> bool {
        while matches!(self.token.text, "export" | "extern" | "noinline" | "generic") {
            self.advance();
        }
        (self.eat("func") || self.eat("generator")) && self.token.kind == Kind::Func
    }

    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.at(text);
        if found {
            self.advance();
        }
        found
    }

    pub fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.eat(text) { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    pub fn expect_line_end(&self) -> Parsed<()> {
        if self.at_line_end() { Ok(()) } else { Err(self.expected("the end of the line")) }
    }

    /// The fault of finding the next token in place of `wanted`.
    pub fn expected(&self, wanted: &str) -> Diagnostic {
        let Token { kind, text, pos } = self.token;
        let found = match kind {
            Kind::Newline => "the end of the line".to_owned(),
            Kind::End => "the end of the file".to_owned(),
            Kind::Bad if text.contains(['"', '\'']) => "a quote that is never closed".to_owned(),
            Kind::Bad => format!("`{}`", text.escape_debug()),
            _ => format!("`{text:.40}`"),
        };
        let fault = Diagnostic::new(pos, format!("expected {wanted}, found {found}"));
        match text {
            "#" | ";" | "/" => fault.with_help("comments start with `//`"),
            _ => fault,
        }
    }

    pub fn skip_newlines(&mut self) {
        while self.token.kind == Kind::Newline {
            self.advance();
        }
    }

    pub fn skip_line(&mut self) {
        while !self.at_line_end() {
            self.advance();
        }
    }

    /// An identifier or a quoted name, which messages call `what`.
    pub fn name(&mut self, what: &str) -> Parsed<Name<'a>> {
        if self.at_name() { self.unquoted(0) } else { Err(self.expected(what)) }
    }

    /// A name with the sigil of `kind`.
    pub fn sigil_name(&mut self, kind: Kind) -> Parsed<Name<'a>> {
        match kind {
            _ if self.token.kind == kind => self.unquoted(1),
            Kind::Func => Err(self.expected("a function name such as `@f`")),
            _ => Err(self.expected("an object name such as `$k`")),
        }
    }

    /// Takes the next token, less `sigil` bytes and any quotes.
    pub fn unquoted(&mut self, sigil: usize) -> Parsed<Name<'a>> {
        let Token { text, pos, .. } = self.advance();
        let text = &text[sigil..];
        if !text.starts_with(['"', '\'']) {
            return Ok(Name { text: text.into(), pos });
        }
        let malformed = || {
            Diagnostic::new(pos, "malformed escape")
                .with_help(r#"the escapes are \n \r \t \0 \\ \" \' and \u{1F600}"#)
        };
        Ok(Name { text: unescape(&text[1..text.len() - 1]).ok_or_else(malformed)?.into(), pos })
    }

    /// Items between `open` and `close`, parted by commas. The list may span lines.
    pub fn list<T>(
        &mut self,
        [open, close]: [&str; 2],
        mut item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        self.expect(open)?;
        self.skip_newlines();
        while !self.eat(close) {
            items.push(item(self)?);
            // A failure is reported where the list broke off, not on some later line.
            let mut after = *self;
            after.skip_newlines();
            if !after.eat(",") && !after.at(close) {
                return Err(self.expected(&format!("`,` or `{close}`")));
            }
            after.skip_newlines();
            *self = after;
        }
        Ok(items)
    }
}

pub(super) const PARENS: [&str; 2] = ["(", ")"];
pub(super) const BRACES: [&str; 2] = ["{", "}"];
