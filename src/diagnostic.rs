//! Messages about bad input: where it is, what is wrong, and how to mend it.

use std::fmt;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

/// A place in an input file. The default is "nowhere", for code that was built and not read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
#[non_exhaustive]
pub struct Pos {
    /// The line, from 1. It is 0 in a binary file.
    pub line: u32,
    /// The column in characters, from 1. In a binary file, the byte offset.
    pub column: u32,
}

impl Pos {
    /// Where a text starts.
    pub(crate) const START: Self = Self::new(1, 1);

    /// The position at `line` and `column`, both counted from 1.
    pub const fn new(line: u32, column: u32) -> Self {
        Self { line, column }
    }

    /// Whether this names a place at all.
    pub fn is_known(self) -> bool {
        self != Self::default()
    }

    /// Where `text` ends if it starts here. A line ends with LF, CRLF or CR.
    pub(crate) fn after(mut self, text: &str) -> Self {
        let mut previous = 0;
        for byte in text.bytes() {
            match byte {
                b'\n' if previous == b'\r' => {}
                b'\n' | b'\r' => self = Self::new(self.line.saturating_add(1), 1),
                // The rest of a character.
                0x80..0xc0 => {}
                _ => self.column = self.column.saturating_add(1),
            }
            previous = byte;
        }
        self
    }
}

impl fmt::Display for Pos {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 if self.column == 0 => f.write_str("?"),
            0 => write!(f, "{:#x}", self.column),
            line => write!(f, "{line}:{}", self.column),
        }
    }
}

/// One fault in an input.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Diagnostic {
    /// Where it is.
    pub pos: Pos,
    /// What is wrong.
    pub message: String,
    /// A fix, where one is known.
    pub help: Option<String>,
}

impl Diagnostic {
    /// A fault at `pos`.
    pub fn new(pos: Pos, message: impl Into<String>) -> Self {
        Self { pos, message: shortened(message.into()), help: None }
    }

    /// Adds a fix.
    pub fn with_help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(shortened(help.into()));
        self
    }

    /// Suggests the name in `known` that is nearest to `typed`, if any is near.
    pub fn suggesting<'a>(self, typed: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        let reach = typed.chars().count().div_ceil(3).min(4);
        let nearest = known
            .into_iter()
            .filter(|name| name.len().abs_diff(typed.len()) <= reach && name.len() <= 200)
            .map(|name| (strsim::osa_distance(typed, name), name))
            .min();
        match nearest {
            Some((distance, name)) if distance <= reach => {
                self.with_help(format!("did you mean `{name}`?"))
            }
            _ => self,
        }
    }
}

/// Messages hold names from the input, which can be of any length.
fn shortened(message: String) -> String {
    if message.len() <= LONGEST_QUOTE {
        return message;
    }
    let head = message.floor_char_boundary(LONGEST_QUOTE / 2);
    let tail = message.floor_char_boundary(message.len() - LONGEST_QUOTE / 4);
    format!("{}...{}", &message[..head], &message[tail..])
}

/// Whether a reader has found so many `faults` that it should look no further.
pub(crate) fn are_too_many(faults: &[Diagnostic]) -> bool {
    faults.len() >= MOST_SOUGHT
}

/// All the faults of one input. Its `Display` form quotes the lines once the text is attached.
///
/// ```
/// use eggress::diagnostic::{Diagnostic, Diagnostics, Pos};
///
/// let fault = Diagnostic::new(Pos::new(1, 5), "unknown operator `ad`").suggesting("ad", ["add"]);
/// let shown = Diagnostics::from(fault).in_file("a.eir").with_text("x = ad y, z").to_string();
/// assert!(shown.contains("a.eir:1:5") && shown.contains("did you mean `add`?"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", self.render(false))]
pub struct Diagnostics {
    file: Option<String>,
    faults: Vec<Diagnostic>,
    /// The reader may have given up before the end.
    is_partial: bool,
    /// The source line of each fault that is shown.
    quotes: Vec<Option<String>>,
}

/// A file of the wrong kind has a fault on every line; the first ones tell the story.
const MOST_SHOWN: usize = 50;
const MOST_SOUGHT: usize = 1000;
const LONGEST_QUOTE: usize = 400;

impl Diagnostics {
    /// `Ok` if there are no `faults`, and otherwise all of them in source order.
    pub fn check(mut faults: Vec<Diagnostic>) -> Result<(), Self> {
        if faults.is_empty() {
            return Ok(());
        }
        let is_partial = are_too_many(&faults);
        faults.sort_by_key(|fault| fault.pos);
        faults.dedup();
        Err(Self { file: None, faults, is_partial, quotes: Vec::new() })
    }

    /// Names the file that the faults are in.
    pub fn in_file(mut self, name: impl Into<String>) -> Self {
        self.file = Some(name.into());
        self
    }

    /// Takes the lines to quote from the file's `text`.
    pub fn with_text(mut self, text: &str) -> Self {
        let (mut rest, mut number) = (text, 1);
        let quote = |fault: &Diagnostic| -> Option<String> {
            while number < fault.pos.line {
                let end = &rest[rest.find(['\n', '\r'])?..];
                (rest, number) = (end.strip_prefix("\r\n").unwrap_or(&end[1..]), number + 1);
            }
            let near = &rest[..rest.ceil_char_boundary(LONGEST_QUOTE + 1)];
            let line = near.split(['\n', '\r']).next()?;
            (number == fault.pos.line && line.len() <= LONGEST_QUOTE).then(|| line.to_owned())
        };
        self.quotes = self.faults.iter().take(MOST_SHOWN).map(quote).collect();
        self
    }

    /// The faults, in source order.
    pub fn faults(&self) -> &[Diagnostic] {
        &self.faults
    }

    /// The messages as text, with terminal colours if `colour` is set.
    pub fn render(&self, colour: bool) -> String {
        let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
        let mut parts: Vec<String> = (0..self.faults.len().min(MOST_SHOWN))
            .map(|index| self.render_one(&renderer, index))
            .collect();
        if self.is_partial {
            parts.push("and many more errors".to_owned());
        } else if self.faults.len() > MOST_SHOWN {
            parts.push(format!("and {} more errors", self.faults.len() - MOST_SHOWN));
        }
        parts.join("\n")
    }

    fn render_one(&self, renderer: &Renderer, index: usize) -> String {
        let Diagnostic { pos, message, help } = &self.faults[index];
        let file = self.file.as_deref().unwrap_or("<input>");
        let title = Level::ERROR.primary_title(message.as_str());
        let group = match self.quotes.get(index).and_then(Option::as_deref) {
            Some(line) => title.element(
                Snippet::source(line)
                    .path(file)
                    .line_start(pos.line as usize)
                    .annotation(AnnotationKind::Primary.span(word_at(line, pos.column))),
            ),
            None if pos.is_known() => title.element(Origin::path(format!("{file}:{pos}"))),
            None if self.file.is_some() => title.element(Origin::path(file)),
            None => Group::with_title(title),
        };
        renderer.render(&[group.elements(help.iter().map(|help| Level::HELP.message(help)))])
    }
}

/// The bytes of the word that starts at `column`.
fn word_at(line: &str, column: u32) -> std::ops::Range<usize> {
    let skipped = (column as usize).saturating_sub(1);
    let start = line.char_indices().nth(skipped).map_or(line.len(), |(at, _)| at);
    let mut rest = line[start..].char_indices().skip(1);
    let end = rest.find(|&(_, c)| !c.is_alphanumeric() && c != '_');
    start..end.map_or(line.len(), |(at, _)| start + at)
}

impl From<Diagnostic> for Diagnostics {
    fn from(fault: Diagnostic) -> Self {
        Self { file: None, faults: vec![fault], is_partial: false, quotes: Vec::new() }
    }
}
