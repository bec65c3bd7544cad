//! [Bril](https://capra.cs.cornell.edu/bril/), as text and as JSON.
//!
//! Both spellings go through one syntax tree. A module that is read runs exactly as many
//! instructions as its source does, and so does the program that is written from a module.
//!
//! ```
//! use eggress::formats::bril;
//!
//! let text = "@main {\n  answer: int = const 42;\n  print answer;\n}\n";
//! let json = bril::print_json(&bril::parse_text(text)?)?;
//! assert_eq!(bril::print_text(&bril::parse_json(&json)?)?, text);
//! # Ok::<(), eggress::diagnostic::Diagnostics>(())
//! ```

mod json;
mod lexer;
mod names;
mod operators;
mod read;
mod syntax;
mod text;
mod write;

pub use operators::target;

use crate::diagnostic::Diagnostics;
use crate::ir::Module;
use crate::profile::Fingerprint;
use names::Spelling;

/// Reads a program in Bril's text form.
pub fn parse_text(source: &str) -> Result<Module, Diagnostics> {
    let module = read::module(&text::parse(source)?)?;
    Ok(Module { fingerprint: Some(Fingerprint::of_text(source)), ..module })
}

/// Reads a program in Bril's JSON form.
pub fn parse_json(source: &str) -> Result<Module, Diagnostics> {
    let module = read::module(&json::parse(source)?)?;
    Ok(Module { fingerprint: Some(Fingerprint::of_text(source)), ..module })
}

/// Writes `module` in Bril's text form, or says what Bril cannot hold.
pub fn print_text(module: &Module) -> Result<String, Diagnostics> {
    Ok(write::program(module, Spelling::Identifiers)?.iter().map(ToString::to_string).collect())
}

/// Writes `module` in Bril's JSON form, or says what Bril cannot hold.
pub fn print_json(module: &Module) -> Result<String, Diagnostics> {
    Ok(json::print(&write::program(module, Spelling::Any)?)?)
}
