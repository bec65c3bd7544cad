//! The text format.

use wast::Wat;
use wast::lexer::Lexer;
use wast::parser::ParseBuffer;

use super::custom::text_hints::TextHints;
use crate::diagnostic::{Diagnostic, Diagnostics, Pos};

/// The binary form of a module in the text format. It is not validated.
pub fn assemble(text: &str) -> Result<Vec<u8>, Diagnostics> {
    let encode = || -> Result<Vec<u8>, wast::Error> {
        let mut lexer = Lexer::new(text);
        lexer.allow_confusing_unicode(true);
        let hints = TextHints::find(&lexer);
        let mut buffer = ParseBuffer::new_with_lexer(lexer)?;
        let mut wat: Wat<'_> = wast::parser::parse(buffer.track_instr_spans(true))?;
        let mut binary = wat.encode()?;
        hints.insert(&wat, &mut binary);
        Ok(binary)
    };
    encode().map_err(|error| {
        let before = text.get(..error.span().offset()).unwrap_or(text);
        Diagnostic::new(Pos::START.after(before), error.message()).into()
    })
}

/// The text form of a binary.
pub fn print(binary: &[u8]) -> Result<String, Diagnostics> {
    wasmprinter::print_bytes(binary)
        .map_err(|error| Diagnostic::new(Pos::default(), error.to_string()).into())
}
