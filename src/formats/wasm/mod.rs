//! WebAssembly 3.0, binary and text.
//!
//! A module that is [`read`] remembers its input, and [`write()`] gives that input back with new
//! code for the functions that gained something.
//!
//! ```
//! use eggress::formats::wasm;
//!
//! let module = wasm::parse(r#"(module (func (export "one") (result i32) i32.const 1))"#)?;
//! let written = wasm::write(&module, wasm::Rewrite::Improved)?;
//! assert!(written.bytes.starts_with(b"\0asm") && written.kept == 1);
//! # Ok::<(), eggress::diagnostic::Diagnostics>(())
//! ```

mod added_objects;
mod custom;
mod dialect;
mod instrument;
mod limits;
mod lower;
mod moves;
mod origin;
mod read;
mod resolved;
mod scalars;
mod sketch;
mod source_map;
mod symbol_map;
mod text;
mod types;
mod write;

use self::origin::origin_of;
pub use self::source_map::SourceMap;
pub use self::text::{assemble, print};
pub use self::write::{Rewrite, WriteOptions};
use super::{Copied, Written};
use crate::analysis::verify;
use crate::diagnostic::{Diagnostic, Diagnostics, Pos};
use crate::ir::Module;

/// Reads a binary. An invalid one is refused with the offset and the cause.
pub fn read(bytes: &[u8]) -> Result<Module, Diagnostics> {
    Ok(read::read(bytes)?)
}

/// Reads the text format. Positions in the module are offsets into its binary form.
pub fn parse(text: &str) -> Result<Module, Diagnostics> {
    read(&assemble(text)?)
}

/// Gives the counting form of a binary. It has the same imports and behaviour, and one more export:
/// the memory `eggress.profile`, whose bytes are a [profile](crate::profile::Profile::read).
///
/// ```
/// use eggress::formats::wasm;
///
/// let counting = wasm::instrument(&wasm::assemble(r#"(func (export "f"))"#)?)?;
/// assert!(wasm::print(&counting)?.contains(r#"(export "eggress.profile" (memory 0))"#));
/// # Ok::<(), eggress::diagnostic::Diagnostics>(())
/// ```
pub fn instrument(bytes: &[u8]) -> Result<Vec<u8>, Diagnostics> {
    // What cannot be optimized is refused now, and in the same words.
    read(bytes)?;
    Ok(instrument::instrument(bytes)?)
}

/// Writes a binary, and validates it. Bodies give the shortest code once they have left SSA.
///
/// A module that was not read from Wasm is written as Wasm GC, unless it has an operation with no
/// meaning there. `docs/wasm.md` lists what it then imports and exports.
///
/// Custom sections are brought up to date, or dropped with one of the [`Written::warnings`]:
///
/// ```
/// use eggress::formats::wasm::{self, Rewrite};
///
/// let module = wasm::parse(r#"(func (export "f")) (@custom "build_id" "\01x")"#)?;
/// let written = wasm::write(&module, Rewrite::All)?;
/// assert!(written.warnings[0].starts_with("dropped the section `build_id`"));
/// # Ok::<(), eggress::diagnostic::Diagnostics>(())
/// ```
pub fn write(module: &Module, rewrite: Rewrite) -> Result<Written, Diagnostics> {
    write_with(module, &WriteOptions::new().rewrite(rewrite))
}

/// Writes a binary as [`write()`] does, and carries a source map over to it.
///
/// ```
/// use eggress::formats::wasm::{self, SourceMap, WriteOptions};
///
/// let module = wasm::parse(r#"(func $stop (export "stop") unreachable)"#)?;
/// let map = br#"{"version": 3, "sources": ["a.c"], "names": [], "mappings": "AAEA"}"#;
/// let options = WriteOptions::new().source_map(SourceMap::read(map)?).source_map_url("a.map");
/// let written = wasm::write_with(&module, &options)?;
/// let map = SourceMap::read(written.source_map.unwrap().as_bytes())?;
/// assert_eq!(map.locate(33).as_deref(), Some("a.c:3:1"));
/// assert_eq!(written.symbol_map, "0:stop\n");
/// # Ok::<(), eggress::diagnostic::Diagnostics>(())
/// ```
pub fn write_with(module: &Module, options: &WriteOptions) -> Result<Written, Diagnostics> {
    if let Some(origin) = origin_of(module) {
        return Ok(write::write(module, &origin, options)?);
    }
    if options.source_map.is_some() {
        let message = "a source map needs an input in WebAssembly";
        return Err(Diagnostic::new(Pos::default(), message).into());
    }
    verify(module)?;
    let written = write_with(&lower::lower(module)?, &options.clone().rewrite(Rewrite::All))?;
    // Here there is no original code to fall back on.
    let refuse = |Copied { function, reason }: &Copied| {
        let pos = module.func_named(function).map_or(Pos::default(), |it| module.funcs[it].pos);
        Diagnostic::new(pos, format!("cannot write `@{function}`: {reason}"))
    };
    Diagnostics::check(written.copied.iter().map(refuse).collect())?;
    // These name functions of the lowered module.
    Ok(Written { left_out: Vec::new(), ..written })
}

/// The compressed size of what [`write()`] makes of `module`, without custom sections.
pub(super) fn download_size(module: &Module) -> Option<usize> {
    let written = write(module, Rewrite::Improved).ok()?;
    Some(write::compressed_size(&custom::without(&written.bytes, |_| true), 9))
}
