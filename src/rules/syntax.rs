//! Parses a rule file into trees whose names are not yet resolved.
//!
//! A fault skips to the next rule, so one run reports a fault in every rule that has one. Trees
//! are limited in depth and size, so later stages may recurse on them.

use std::ops::Range;

use super::lexer::{Kind, Token, tokens};
use crate::diagnostic::{Diagnostic, Pos, are_too_many};

const MOST_NESTING: usize = 32;
const MOST_TERMS: usize = 200;
const MOST_FAMILY_NAMES: usize = 32;

/// Infix operators from the loosest to the tightest, as in Rust.
const LEVELS: [&[&str]; 9] = [
    &["or", "||"],
    &["and", "&&"],
    &["==", "!=", "<", "<=", ">", ">="],
    &["|"],
    &["^"],
    &["&"],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];
const COMPARISONS: usize = 2;

/// The words that start a declaration, and those that only a program can start one with.
const DECLARING: [&str; 9] =
    ["struct", "array", "abstract", "type", "operator", "extern", "finalized", "counted", "root"];
const DEFINING: [&str; 5] = ["func", "export", "global", "object", "generator"];

/// A word, a variable or a number.
#[derive(Clone, Copy, Debug)]
pub(super) struct Atom<'a> {
    pub token: Token<'a>,
    /// A minus sign stands before it.
    pub negated: bool,
}

/// A pattern or an expression.
#[derive(Clone, Debug)]
pub(super) enum Tree<'a> {
    /// An atom, and the words after its colons.
    Leaf(Atom<'a>, Vec<Token<'a>>),
    /// `(head operands)` in a pattern, `head(operands)` in an expression.
    Apply(Token<'a>, Vec<Tree<'a>>),
    /// A prefix or infix operator.
    Sign(Token<'a>, Vec<Tree<'a>>),
    /// `{expression}`.
    Computed(Pos, Box<Tree<'a>>),
    /// `?name @ pattern`.
    Named(Token<'a>, Box<Tree<'a>>),
}

impl Tree<'_> {
    pub fn pos(&self) -> Pos {
        match self {
            Self::Leaf(Atom { token, .. }, _)
            | Self::Apply(token, _)
            | Self::Sign(token, _)
            | Self::Named(token, _) => token.pos,
            Self::Computed(pos, _) => *pos,
        }
    }
}

/// `for (names) in [rows]`. Every row is as long as `names`.
pub(super) struct Family<'a> {
    pub names: Vec<Token<'a>>,
    pub rows: Vec<Vec<Atom<'a>>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Arrow {
    /// `=>`
    OneWay,
    /// `~>`
    Search,
    /// `<=>`
    TwoWay,
    /// Only in a test, whose right side is then its left.
    Stays,
}

/// The body of a rule or of a test.
pub(super) struct Equation<'a> {
    pub left: Tree<'a>,
    pub arrow: Arrow,
    pub right: Tree<'a>,
    pub guard: Option<Tree<'a>>,
    /// How many terms the sides and the guard have.
    pub terms: usize,
    /// As written.
    pub text: &'a str,
}

pub(super) struct RuleSyntax<'a> {
    pub name: Token<'a>,
    pub doc: String,
    pub families: Vec<Family<'a>>,
    /// The families as written.
    pub header: &'a str,
    pub equation: Equation<'a>,
    pub tests: Vec<Equation<'a>>,
}

type Parsed<T> = Result<T, Diagnostic>;

/// A declaration, which is left for the reader of `.eir`.
pub(super) struct DeclarationSyntax<'a> {
    pub name: Token<'a>,
    /// Where it is in the text, in bytes.
    pub range: Range<usize>,
}

/// The rules of `text` that are well formed, and its declarations. The rest adds to `faults`.
pub(super) fn parse<'a>(
    text: &'a str,
    faults: &mut Vec<Diagnostic>,
) -> (Vec<RuleSyntax<'a>>, Vec<DeclarationSyntax<'a>>) {
    let mut parser = Parser { text, tokens: tokens(text), next: 0, terms: 0 };
    let (mut rules, mut declarations) = (Vec::new(), Vec::new());
    while parser.peek().kind != Kind::End && !are_too_many(faults) {
        let read = if parser.at_declaration() {
            parser.declaration().map(|it| declarations.push(it))
        } else {
            parser.rule(faults).map(|it| rules.push(it))
        };
        if let Err(fault) = read {
            faults.push(fault);
            parser.skip_to(&["rule"]);
        }
    }
    (rules, declarations)
}

struct Parser<'a> {
    text: &'a str,
    tokens: Vec<Token<'a>>,
    next: usize,
    /// How many terms the current equation has.
    terms: usize,
}

impl<'a> Parser<'a> {
    fn peek(&self) -> Token<'a> {
        self.tokens[self.next]
    }

    fn at(&self, texts: &[&str]) -> bool {
        self.peek().kind != Kind::RuleName && texts.contains(&self.peek().text)
    }

    fn take(&mut self) -> Token<'a> {
        let token = self.peek();
        self.next += usize::from(token.kind != Kind::End);
        token
    }

    fn eat(&mut self, text: &str) -> bool {
        let found = self.at(&[text]);
        self.next += usize::from(found);
        found
    }

    fn at_line_start(&self) -> bool {
        self.next == 0 || self.peek().trivia.contains(['\n', '\r'])
    }

    fn at_declaration(&self) -> bool {
        self.at_line_start() && (self.at(&DECLARING) || self.at(&DEFINING))
    }

    fn skip_to(&mut self, texts: &[&str]) {
        while self.peek().kind != Kind::End && !self.at(texts) && !self.at_declaration() {
            self.take();
        }
    }

    fn expected(&self, what: &str) -> Diagnostic {
        let token = self.peek();
        let found = match token.kind {
            Kind::End => "the end of the file".to_owned(),
            _ => format!("`{}`", token.text.escape_debug()),
        };
        let fault = Diagnostic::new(token.pos, format!("expected {what}, found {found}"));
        match token.text {
            ";" | "#" => fault.with_help("comments start with `//`"),
            _ => fault,
        }
    }

    fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.eat(text) { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    fn word(&mut self, what: &str) -> Parsed<Token<'a>> {
        if self.peek().kind != Kind::Word || self.at(&["rule", "test", "if"]) {
            return Err(self.expected(what));
        }
        Ok(self.take())
    }

    /// Items up to `close`, with commas between them.
    fn list<T>(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            if !self.eat(",") && !self.at(&[close]) {
                return Err(self.expected(&format!("`,` or `{close}`")));
            }
        }
        Ok(items)
    }

    /// Takes a line, and those that its brackets run on to.
    fn declaration(&mut self) -> Parsed<DeclarationSyntax<'a>> {
        let (start, mut open) = (self.next, 0_usize);
        loop {
            match self.take().text {
                "(" | "{" => open += 1,
                ")" | "}" => open = open.saturating_sub(1),
                _ => {}
            }
            let is_rule = self.at(&["rule"]) && self.tokens[self.next + 1].kind == Kind::RuleName;
            let ends = self.at_line_start() && (is_rule || open == 0 && !self.at(&["{"]));
            if ends || self.peek().kind == Kind::End {
                break;
            }
        }
        let words = &self.tokens[start..self.next];
        let first = words[0];
        let is_function = words.get(1).is_some_and(|it| it.text == "func");
        if DEFINING.contains(&first.text) || first.text == "extern" && !is_function {
            let message = "a rule file declares only types, operators and functions";
            let help = "a function is declared as in `extern func @f(i64) -> i64`";
            return Err(Diagnostic::new(first.pos, message).with_help(help));
        }
        let is_name = |it: &&Token| !DECLARING.contains(&it.text) && it.text != "func";
        let name = *words.iter().find(is_name).unwrap_or(&first);
        let end = self.peek().offset - self.peek().trivia.len();
        Ok(DeclarationSyntax { name, range: first.offset..end })
    }

    fn rule(&mut self, faults: &mut Vec<Diagnostic>) -> Parsed<RuleSyntax<'a>> {
        let doc = self.peek().doc();
        self.expect("rule")?;
        if self.peek().kind != Kind::RuleName {
            return Err(self.expected("a name for the rule"));
        }
        let name = self.take();
        let mut families = Vec::new();
        let start = self.peek().offset;
        while self.eat("for") {
            families.push(self.family()?);
            if families.iter().map(|it| it.names.len().max(1)).sum::<usize>() > MOST_FAMILY_NAMES {
                let message = format!("its `for` binds more than {MOST_FAMILY_NAMES} names");
                return Err(Diagnostic::new(name.pos, message));
            }
        }
        let header = &self.text[start..self.peek().offset];
        self.expect(":")?;
        let equation = self.equation(false)?;
        let mut tests = Vec::new();
        while !are_too_many(faults) && self.eat("test") {
            match self.equation(true) {
                Ok(test) => tests.push(test),
                Err(fault) => {
                    faults.push(fault);
                    self.skip_to(&["rule", "test"]);
                }
            }
        }
        Ok(RuleSyntax { name, doc, families, header, equation, tests })
    }

    fn family(&mut self) -> Parsed<Family<'a>> {
        let names = self.one_or_several(|parser| parser.word("a name"))?;
        self.expect("in")?;
        let start = self.peek().pos;
        self.expect("[")?;
        let rows = self.list("]", |parser| {
            let pos = parser.peek().pos;
            let row = parser.one_or_several(|parser| parser.atom("a member"))?;
            if row.len() != names.len() {
                let (wanted, found) = (names.len(), row.len());
                let message = format!("this member has {found} parts, not {wanted}");
                return Err(Diagnostic::new(pos, message));
            }
            Ok(row)
        })?;
        if rows.is_empty() {
            return Err(Diagnostic::new(start, "this family has no members"));
        }
        Ok(Family { names, rows })
    }

    fn one_or_several<T>(&mut self, item: impl Fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        if self.eat("(") { self.list(")", item) } else { Ok(vec![item(self)?]) }
    }

    fn equation(&mut self, is_test: bool) -> Parsed<Equation<'a>> {
        self.terms = 0;
        let start = self.peek().offset;
        let left = self.pattern(0)?;
        let (arrow, right) = if self.eat("=>") {
            (Arrow::OneWay, self.pattern(0)?)
        } else if !is_test && self.eat("~>") {
            (Arrow::Search, self.pattern(0)?)
        } else if !is_test && self.eat("<=>") {
            (Arrow::TwoWay, self.pattern(0)?)
        } else if is_test && self.eat("stays") {
            (Arrow::Stays, left.clone())
        } else {
            let arrows = if is_test { "`=>` or `stays`" } else { "`=>`, `~>` or `<=>`" };
            return Err(self.expected(arrows));
        };
        let guard = if self.eat("if") { Some(self.infix(0, 0)?) } else { None };
        if self.peek().kind != Kind::End && !self.at(&["rule", "test"]) && !self.at_declaration() {
            let what = if guard.is_some() { "an operator" } else { "`if`" };
            return Err(self.expected(&format!("{what}, `test` or the next rule")));
        }
        let text = &self.text[start..self.peek().offset - self.peek().trivia.len()];
        Ok(Equation { left, arrow, right, guard, terms: self.terms, text })
    }

    /// Counts one more term, at `depth`.
    fn count(&mut self, depth: usize) -> Parsed<()> {
        self.terms += 1;
        let message = if depth > MOST_NESTING {
            format!("terms are nested more than {MOST_NESTING} deep")
        } else if self.terms > MOST_TERMS {
            format!("the rule has more than {MOST_TERMS} terms")
        } else {
            return Ok(());
        };
        Err(Diagnostic::new(self.peek().pos, message).with_help("split it into smaller rules"))
    }

    fn atom(&mut self, what: &str) -> Parsed<Atom<'a>> {
        let negated = self.eat("-");
        let token = match self.peek().kind {
            Kind::Number => self.take(),
            _ if negated && !self.at(&["inf"]) => return Err(self.expected("a number")),
            Kind::Var => self.take(),
            _ => self.word(what)?,
        };
        Ok(Atom { token, negated })
    }

    fn pattern(&mut self, depth: usize) -> Parsed<Tree<'a>> {
        self.count(depth)?;
        let pos = self.peek().pos;
        if self.eat("{") {
            let expression = self.infix(0, depth + 1)?;
            self.expect("}")?;
            return Ok(Tree::Computed(pos, Box::new(expression)));
        }
        if self.eat("(") {
            let head = self.word("an operator")?;
            let mut operands = Vec::new();
            while !self.eat(")") {
                if self.peek().kind == Kind::End
                    || self.at(&["=>", "~>", "<=>", "if", "test", "rule"])
                {
                    return Err(Diagnostic::new(pos, "this `(` is never closed"));
                }
                operands.push(self.pattern(depth + 1)?);
            }
            return Ok(Tree::Apply(head, operands));
        }
        let atom = self.atom("a term")?;
        if atom.token.kind == Kind::Var && self.eat("@") {
            if !self.at(&["("]) {
                return Err(self.expected("`(`"));
            }
            return Ok(Tree::Named(atom.token, Box::new(self.pattern(depth + 1)?)));
        }
        let mut notes = Vec::new();
        while self.eat(":") {
            notes.push(self.word("`const` or a type")?);
            if notes.len() > 2 {
                self.count(depth)?;
            }
        }
        Ok(Tree::Leaf(atom, notes))
    }

    fn infix(&mut self, level: usize, depth: usize) -> Parsed<Tree<'a>> {
        let Some(signs) = LEVELS.get(level) else { return self.prefix(depth) };
        if level == COMPARISONS && self.at(&["not"]) && self.tokens[self.next + 1].text != "(" {
            self.count(depth)?;
            return Ok(Tree::Sign(self.take(), vec![self.infix(level, depth + 1)?]));
        }
        let mut tree = self.infix(level + 1, depth)?;
        while self.at(signs) {
            tree = Tree::Sign(self.take(), vec![tree, self.infix(level + 1, depth)?]);
        }
        Ok(tree)
    }

    fn prefix(&mut self, depth: usize) -> Parsed<Tree<'a>> {
        self.count(depth)?;
        let negates = self.at(&["-"]) && self.tokens[self.next + 1].kind != Kind::Number;
        if negates || self.at(&["!", "~"]) {
            return Ok(Tree::Sign(self.take(), vec![self.prefix(depth + 1)?]));
        }
        if self.eat("(") {
            let tree = self.infix(0, depth + 1)?;
            self.expect(")")?;
            return Ok(tree);
        }
        let atom = self.atom("a value")?;
        if atom.token.kind == Kind::Word && self.eat("(") {
            let operands = self.list(")", |parser| parser.infix(0, depth + 1))?;
            return Ok(Tree::Apply(atom.token, operands));
        }
        if self.at(&[":"]) && self.tokens[self.next + 1].text == "nonnull" {
            self.take();
            return Ok(Tree::Leaf(atom, vec![self.take()]));
        }
        Ok(Tree::Leaf(atom, Vec::new()))
    }
}
