//! The text form of the IR. `docs/eir.md` has the grammar.
//!
//! Whatever [`print()`] writes, [`parse`] reads back as the same program. Both ask `literal.rs`
//! which type a bare literal has, so they cannot disagree about it.

mod cursor;
mod declarations;
mod draft;
mod generics;
mod infer;
mod lexer;
mod listing;
mod literal;
mod names;
mod print_body;
mod print_module;
mod scope;
mod spelling;
mod statements;

use crate::diagnostic::Diagnostics;
use crate::ir::{Body, Func, Module};
pub(crate) use listing::{Line, Listing};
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
    let text: &str = text.strip_prefix('\u{feff}').unwrap_or(text);
    declarations::read(text).map_err(|faults| faults.with_text(text))
}

/// Writes a program.
pub fn print(module: &Module) -> String {
    Spelling::new(module).print_module()
}

/// Writes single functions, with the names that [`print()`] gives to what their module declares.
pub struct Printer<'m>(Spelling<'m>);

impl<'m> Printer<'m> {
    /// A printer for the functions of `module`.
    pub fn new(module: &'m Module) -> Self {
        Self(Spelling::new(module))
    }

    /// `func` with the code `body`, which may be a snapshot from some earlier pass.
    pub fn function(&self, func: Func, body: &Body) -> String {
        let mut text: String = String::new();
        self.0.print_function(func, body, &mut text);
        text
    }
}
