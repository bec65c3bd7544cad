//! Splits `.eir` text into tokens. It never fails: what it cannot read becomes a `Bad` token.

use crate::formats::text::{Unread, continues_word, span};
use crate::ir::Pos;

/// The class of a token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// An identifier, which may be a keyword.
    Word,
    /// A name in double quotes, which never is a keyword.
    Quoted,
    /// `@` and a name.
    Func,
    /// `$` and a name.
    Object,
    Number,
    Char,
    /// A punctuation mark, or `->`.
    Mark,
    Newline,
    End,
    Bad,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub kind: Kind,
    /// As written, with any sigil and quotes.
    pub text: &'a str,
    pub pos: Pos,
}

pub(super) fn next_token<'a>(rest: &mut Unread<'a>) -> Token<'a> {
    rest.skip_while(|c| c.is_whitespace() && !is_line_end(c));
    if rest.text.starts_with("//") {
        rest.skip_while(|c| !is_line_end(c));
    }
    let (kind, length) = classify(rest.text);
    Token { kind, pos: rest.pos, text: rest.take(length) }
}

/// The class and the length in bytes of the token that `text` starts with.
fn classify(text: &str) -> (Kind, usize) {
    let Some(first) = text.chars().next() else { return (Kind::End, 0) };
    match first {
        '\r' if text.starts_with("\r\n") => (Kind::Newline, 2),
        '\n' | '\r' => (Kind::Newline, 1),
        '-' if text.starts_with("->") => (Kind::Mark, 2),
        '-' | '0'..='9' => (Kind::Number, number_length(text)),
        ',' | ':' | '=' | '(' | ')' | '{' | '}' | '[' | ']' | '.' => (Kind::Mark, 1),
        '"' => quoted(Kind::Quoted, text, 0),
        '\'' => quoted(Kind::Char, text, 0),
        '@' | '$' => {
            let kind = if first == '@' { Kind::Func } else { Kind::Object };
            match span(&text[1..], continues_sigil_name) {
                0 if text[1..].starts_with('"') => quoted(kind, text, 1),
                0 => (Kind::Bad, 1),
                length => (kind, 1 + length),
            }
        }
        'n' if text.starts_with("nan:0x") => (Kind::Number, number_length(text)),
        _ => match word_length(text) {
            0 => (Kind::Bad, first.len_utf8()),
            length => (Kind::Word, length),
        },
    }
}

fn is_line_end(c: char) -> bool {
    c == '\n' || c == '\r'
}

/// Whether `c` may stand unquoted after `@` or `$`.
pub(super) fn continues_sigil_name(c: char) -> bool {
    continues_word(c) || c == '.'
}

/// The length of the identifier that `text` starts with. `x.1` is one, and `Point.x` is two.
pub(super) fn word_length(text: &str) -> usize {
    if !text.starts_with(|c: char| c.is_alphabetic() || c == '_') {
        return 0;
    }
    let mut length = span(text, continues_word);
    while let [b'.', b'0'..=b'9', ..] = text.as_bytes()[length..] {
        length += 1 + span(&text[length + 1..], continues_word);
    }
    length
}

fn number_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let continues = |at: usize| match bytes[at] {
        b'+' | b'-' => matches!(bytes[at - 1], b'e' | b'E'),
        b':' => text[..at].ends_with("nan"),
        byte => byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'.',
    };
    (1..bytes.len()).find(|&at| !continues(at)).unwrap_or(bytes.len())
}

/// A token whose opening quote is at `start`. Without a closing one the rest of the line is bad.
fn quoted(kind: Kind, text: &str, start: usize) -> (Kind, usize) {
    let bytes = text.as_bytes();
    let mut escaped = false;
    for (at, &byte) in bytes.iter().enumerate().skip(start + 1) {
        if is_line_end(byte.into()) {
            return (Kind::Bad, at);
        }
        if byte == bytes[start] && !escaped {
            return (kind, at + 1);
        }
        escaped = byte == b'\\' && !escaped;
    }
    (Kind::Bad, bytes.len())
}

/// What the text between a pair of quotes stands for, unless an escape in it is malformed.
pub(crate) fn unescape(mut inner: &str) -> Option<String> {
    let mut text = String::new();
    while let Some((plain, escape)) = inner.split_once('\\') {
        text.push_str(plain);
        inner = escape.get(1..)?;
        text.push(match escape.as_bytes()[0] {
            b'n' => '\n',
            b'r' => '\r',
            b't' => '\t',
            b'0' => '\0',
            byte @ (b'\\' | b'"' | b'\'') => byte.into(),
            b'u' => {
                let (digits, rest) = inner.strip_prefix('{')?.split_once('}')?;
                inner = rest;
                char::from_u32(u32::from_str_radix(digits, 16).ok()?)?
            }
            _ => return None,
        });
    }
    Some(text + inner)
}
