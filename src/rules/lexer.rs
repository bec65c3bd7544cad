//! Cuts a rule file into tokens. It never fails: what it cannot read is left to the parser.

use crate::diagnostic::Pos;
use crate::formats::text::{continues_word, span};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// A keyword, an operator, a type or a named constant.
    Word,
    /// What follows `rule`. It may hold hyphens.
    RuleName,
    /// `?name`.
    Var,
    Number,
    /// Punctuation, or any character that has no meaning here.
    Sign,
    End,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub pos: Pos,
    /// Where it starts, in bytes.
    pub offset: usize,
    /// The comments and white space before it.
    pub trivia: &'a str,
}

impl Token<'_> {
    /// The text of the `///` comments before it, as one line.
    pub fn doc(&self) -> String {
        let lines =
            self.trivia.split(['\n', '\r']).filter_map(|line| line.trim().strip_prefix("///"));
        lines.flat_map(str::split_whitespace).collect::<Vec<&str>>().join(" ")
    }
}

const LONG_SIGNS: [&str; 11] = ["<=>", "=>", "==", "!=", "<=", ">=", "<<", ">>", "&&", "||", "~>"];

/// The tokens of `text`. The last is [`Kind::End`].
pub(super) fn tokens(text: &str) -> Vec<Token<'_>> {
    let mut tokens: Vec<Token> = Vec::new();
    let mut pos = Pos::START;
    let mut rest = text;
    loop {
        let (trivia, after) = rest.split_at(trivia_length(rest));
        let names_rule: bool =
            tokens.last().is_some_and(|last| last.kind == Kind::Word && last.text == "rule");
        let (kind, length) = next(after, names_rule);
        // The end of the file is reported where the last token stops.
        if kind != Kind::End {
            pos = pos.after(trivia);
        }
        let offset = text.len() - after.len();
        tokens.push(Token { kind, text: &after[..length], pos, offset, trivia });
        if kind == Kind::End {
            return tokens;
        }
        pos = pos.after(&after[..length]);
        rest = &after[length..];
    }
}

fn trivia_length(text: &str) -> usize {
    let mut rest = text.trim_start();
    while rest.starts_with("//") {
        rest = rest.trim_start_matches(|c| c != '\n' && c != '\r').trim_start();
    }
    text.len() - rest.len()
}

fn next(text: &str, names_rule: bool) -> (Kind, usize) {
    let in_word = |c: char| continues_word(c) || c == '.';
    let run = |from: usize| from + span(&text[from..], in_word);
    match text.chars().next() {
        None => (Kind::End, 0),
        Some(c) if names_rule && (in_word(c) || c == '{') => {
            (Kind::RuleName, span(text, |c| in_word(c) || "-{}".contains(c)))
        }
        Some('?') if text[1..].starts_with(in_word) => (Kind::Var, run(1)),
        Some('0'..='9') => {
            let end = run(0);
            let signed_exponent = text[..end].ends_with(['e', 'E'])
                && !text.starts_with("0x")
                && text[end..].starts_with(['+', '-']);
            (Kind::Number, if signed_exponent { run(end + 1) } else { end })
        }
        Some(c) if in_word(c) => (Kind::Word, run(0)),
        Some(c) => {
            let long = LONG_SIGNS.iter().find(|&sign| text.starts_with(sign));
            (Kind::Sign, long.map_or(c.len_utf8(), |sign| sign.len()))
        }
    }
}
