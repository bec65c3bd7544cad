//! Cuts a rule file into tokens. It never fails: what it cannot read is left to the parser.

use crate::diagnostic::Pos;
use crate::formats::eir::unescape;
use crate::formats::text::{continues_word, span};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// A keyword, an operator, `@function`, a type, a field or a named constant. Parts of it may be
    /// in double quotes.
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

fn in_word(c: char) -> bool {
    continues_word(c) || c == '.'
}

fn word_length(text: &str) -> usize {
    let mut end = span(text, in_word);
    while let Some(quoted) = quoted_length(&text[end..]) {
        end += quoted + span(&text[end + quoted..], in_word);
    }
    end
}

/// The length of the quoted text that `text` starts with, if that ends on the same line.
fn quoted_length(text: &str) -> Option<usize> {
    let mut rest = text.strip_prefix('"')?.char_indices();
    loop {
        match rest.next()? {
            (at, '"') => return Some(at + 2),
            (_, '\\') => _ = rest.next(),
            (_, '\n' | '\r') => return None,
            _ => {}
        }
    }
}

/// The name that a [`Kind::Word`] spells, without its quotes and escapes.
pub(super) fn spelled(mut word: &str) -> String {
    let mut name = String::new();
    while let Some(start) = word.find('"')
        && let Some(length) = quoted_length(&word[start..])
    {
        let quoted = &word[start + 1..start + length - 1];
        name = name + &word[..start] + unescape(quoted).as_deref().unwrap_or(quoted);
        word = &word[start + length..];
    }
    name + word
}

fn next(text: &str, names_rule: bool) -> (Kind, usize) {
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
        Some('@') if word_length(&text[1..]) > 0 => (Kind::Word, 1 + word_length(&text[1..])),
        _ if word_length(text) > 0 => (Kind::Word, word_length(text)),
        Some(c) => {
            let long = LONG_SIGNS.iter().find(|&sign| text.starts_with(sign));
            (Kind::Sign, long.map_or(c.len_utf8(), |sign| sign.len()))
        }
    }
}
