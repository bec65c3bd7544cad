//! Text as people save it, which every reader of text takes in the same way.

use std::borrow::Cow;

use crate::diagnostic::{Diagnostic, Diagnostics, Pos};

/// The text of a file in UTF-8, or in UTF-16 with a byte-order mark.
///
/// ```
/// assert_eq!(eggress::formats::decode(b"\xff\xfeo\0k\0").unwrap(), "ok");
/// assert!(eggress::formats::decode(b"caf\xe9").is_err());
/// ```
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Diagnostics> {
    let (text, encoding, malformed) = encoding_rs::UTF_8.decode(bytes);
    let (at, message) = match text.find('\0') {
        Some(at) => (at, "a zero byte: this is binary, or UTF-16 with no byte-order mark".into()),
        None if malformed => (
            text.find(char::REPLACEMENT_CHARACTER).unwrap_or_default(),
            format!("the text is not valid {}", encoding.name()),
        ),
        None => return Ok(text),
    };
    let fault = Diagnostic::new(Pos::START.after(&text[..at]), message);
    Err(Diagnostics::from(fault.with_help("save the file as UTF-8 text")).with_text(&text))
}

/// The lines of `text`, less a byte-order mark. Each ends with LF, CRLF or CR.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.trim_start_matches('\u{feff}').split("\r\n").flat_map(|part| part.split(['\r', '\n']))
}

/// The part of a text that a lexer has not taken yet.
#[derive(Clone, Copy)]
pub(crate) struct Unread<'a> {
    pub text: &'a str,
    /// Where it starts.
    pub pos: Pos,
}

impl<'a> Unread<'a> {
    /// All of `text`, less a byte-order mark.
    pub fn new(text: &'a str) -> Self {
        Self { text: text.trim_start_matches('\u{feff}'), pos: Pos::START }
    }

    /// Takes the first `length` bytes, which must not end between a CR and its LF.
    pub fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.text.split_at(length);
        (self.text, self.pos) = (rest, self.pos.after(taken));
        taken
    }

    /// Takes the characters at the start that `holds` accepts.
    pub fn skip_while(&mut self, holds: impl Fn(char) -> bool) {
        self.take(span(self.text, holds));
    }
}

/// The length in bytes of the characters at the start of `text` that `holds` accepts.
pub(crate) fn span(text: &str, holds: impl Fn(char) -> bool) -> usize {
    text.find(|c| !holds(c)).unwrap_or(text.len())
}

/// Whether `c` is a letter, a digit or `_`. Combining accents count as letters, since some systems
/// save `é` as two characters.
pub(crate) fn continues_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || ('\u{300}'..='\u{36f}').contains(&c)
}

/// Refuses a file of more than `most` bytes.
pub(crate) fn check_size(bytes: usize, most: usize) -> Result<(), Diagnostic> {
    if bytes <= most {
        return Ok(());
    }
    Err(Diagnostic::new(Pos::default(), format!("the file is larger than {} MiB", most >> 20)))
}
