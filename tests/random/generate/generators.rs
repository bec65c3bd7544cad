//! Generators.

use super::Statement;
use super::writer::Writer;

pub const STATEMENTS: &[Statement] = &[];

impl Writer<'_> {
    pub fn yield_forever(&mut self) {
        self.leave();
    }
}
