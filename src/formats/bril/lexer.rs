//! The tokens of Bril's text form. It never fails: a stray character is a token of its own.

use crate::formats::text::{Unread, continues_word, span};
use crate::ir::Pos;

/// The characters that are written with a backslash, and the letter for each.
pub(super) const ESCAPES: [(char, char); 8] = [
    ('\0', '0'),
    ('\x07', 'a'),
    ('\x08', 'b'),
    ('\t', 't'),
    ('\n', 'n'),
    ('\x0b', 'v'),
    ('\x0c', 'f'),
    ('\r', 'r'),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Word,
    Func,
    Label,
    Number,
    Char(char),
    Sign(char),
    End,
}

#[derive(Clone, Copy)]
pub(super) struct Token<'a> {
    pub kind: Kind,
    /// Its spelling, with any sigil.
    pub text: &'a str,
    pub pos: Pos,
}

pub(super) fn next_token<'a>(rest: &mut Unread<'a>) -> Token<'a> {
    rest.skip_while(char::is_whitespace);
    while rest.text.starts_with('#') {
        rest.skip_while(|c| c != '\n' && c != '\r');
        rest.skip_while(char::is_whitespace);
    }
    let (kind, length) = classify(rest.text);
    Token { kind, pos: rest.pos, text: rest.take(length) }
}

/// The kind and the length in bytes of the token that `text` starts with.
fn classify(text: &str) -> (Kind, usize) {
    let Some(first) = text.chars().next() else { return (Kind::End, 0) };
    let sigil = |kind: Kind| Some((kind, 1 + word(&text[1..])?));
    let found = match first {
        '@' => sigil(Kind::Func),
        '.' => sigil(Kind::Label),
        '\'' => character(text),
        _ => word(text).map(|length| (Kind::Word, length)),
    };
    let numeric = || number(text).map(|length| (Kind::Number, length));
    found.or_else(numeric).unwrap_or((Kind::Sign(first), first.len_utf8()))
}

fn word(text: &str) -> Option<usize> {
    let starts = text.starts_with(|c: char| c.is_alphabetic() || matches!(c, '_' | '%'));
    starts.then(|| span(text, |c| continues_word(c) || matches!(c, '%' | '.')))
}

fn character(text: &str) -> Option<(Kind, usize)> {
    let mut chars = text.chars().skip(1);
    match (chars.next()?, chars.next()?, chars.next()) {
        ('\n', ..) => None,
        (plain, '\'', _) => Some((Kind::Char(plain), plain.len_utf8() + 2)),
        ('\\', letter, Some('\'')) => {
            ESCAPES.iter().find(|escape| escape.1 == letter).map(|escape| (Kind::Char(escape.0), 4))
        }
        _ => None,
    }
}

fn number(text: &str) -> Option<usize> {
    fn after_digits(text: &str) -> &str {
        text.trim_start_matches(|c: char| c.is_ascii_digit())
    }
    fn after_sign(text: &str) -> &str {
        text.strip_prefix(['+', '-']).unwrap_or(text)
    }
    let starts_with_digit = |text: &str| after_digits(text).len() < text.len();

    let unsigned = after_sign(text);
    if !starts_with_digit(unsigned.strip_prefix('.').unwrap_or(unsigned)) {
        return None;
    }
    let mut rest = after_digits(unsigned);
    rest = rest.strip_prefix('.').map_or(rest, after_digits);
    let exponent = rest.strip_prefix(['e', 'E']).map(after_sign);
    rest = exponent.filter(|&digits| starts_with_digit(digits)).map_or(rest, after_digits);
    Some(text.len() - rest.len())
}
