//! The text form of the IR. `docs/eir.md` has the grammar.
//!
//! Whatever [`print()`] writes, [`parse`] reads back as the same program. Both ask `literal.rs`
//! which type a bare literal has, so they cannot disagree about it.

mod cursor;
mod declarations;
mod draft;
mod generics;
mod infer;
mod keywords;
mod lexer;
mod literal;
mod names;
mod print_body;
mod print_module;
mod printer;
mod scope;
mod spelling;
mod statements;
mod templates;

use crate::diagnostic::Diagnostics;
use crate::ir::Module;
use crate::profile::Fingerprint;
pub(crate) use lexer::unescape;
pub use printer::Printer;
pub(crate) use printer::{Line, Listing};
use spelling::Spelling;

/// Reads and verifies a program. The error holds every fault that was found.
///
/// ```
/// use eggress::formats::eir;
///
/// let text = "func @twice(x: i64) -> i64 {\nentry:\n  y = mul x, 2\n  return y\n}\n";
/// assert_eq!(eir::print(&eir::parse(text)?), text);
/// # Ok::<(), eggress::diagnostic::Diagnostics>(())
/// ```
pub fn parse(text: &str) -> Result<Module, Diagnostics> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let module = declarations::read(text).map_err(|faults| faults.with_text(text))?;
    Ok(Module { fingerprint: Some(Fingerprint::of_text(text)), ..module })
}

/// Writes a program.
pub fn print(module: &Module) -> String {
    Spelling::new(module).print_module()
}
